"""Connection to a Dask scheduler, with a specific message for each kind of failure."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask
from distributed import Client
from distributed.versions import VersionMismatchWarning

from triage_model.errors import TriageError

CONNECT_TIMEOUT_SECONDS = 4
_CLOSE_TIMEOUT_SECONDS = 2


class _TimeoutClient(Client):
    def start(self, **options: Any) -> None:
        """Add a timeout for a server that accepts the connection and never responds."""
        try:
            super().start(callback_timeout=CONNECT_TIMEOUT_SECONDS, **options)  # type: ignore[no-untyped-call]
        except BaseException:
            self.close_quietly()
            raise

    def close_quietly(self) -> None:
        with suppress(OSError):
            self.close(_CLOSE_TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]


@contextmanager
def connect_to_scheduler(address: str) -> Iterator[Client]:
    """Yield a client for `address`. Closing it makes the scheduler drop its tasks and data."""
    with _disable_dask_logging():
        try:
            client = _TimeoutClient(  # type: ignore[no-untyped-call]
                address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        # A server that is not a scheduler can make Dask raise almost any exception.
        except Exception as error:
            raise TriageError(_describe_connection_error(address, error)) from error
        try:
            yield client
        finally:
            client.close_quietly()


def _describe_connection_error(address: str, error: Exception) -> str:
    if address.startswith("tls://"):
        return (
            f"No secure connection could be made to the scheduler at {address}: check that it "
            "is running, and the certificates under distributed.comm.tls in Dask's configuration."
        )
    if dask.config.get("distributed.comm.require-encryption"):
        return f"Dask's configuration requires encryption, which {address} lacks: use tls://."
    if isinstance(error, ImportError):
        return f"The scheduler at {address} runs a release of Dask that does not work with ours."
    return f"No Dask scheduler answered at {address}: check the address, and that it is running."


@contextmanager
def _disable_dask_logging() -> Iterator[None]:
    """Suppress Dask's logs and warnings: each condition is handled or raised as an error."""
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        logging.disable(logging.NOTSET)
