"""Cancellable calls to code that cannot be interrupted. Has no heavy imports."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

ResultT = TypeVar("ResultT")
POLL_INTERVAL_SECONDS = 0.03


def call_cancellable(
    job: Callable[[], ResultT], raise_if_cancelled: Callable[[], object]
) -> ResultT:
    """Return the result of `job`, or abandon it as soon as `raise_if_cancelled` raises.

    `job` runs on a daemon thread, because it may be blocked in native code or on a hung server.
    """
    future = Future[ResultT]()

    def run_job() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run_job, name="cancellable-call", daemon=True).start()
    while not wait([future], POLL_INTERVAL_SECONDS).done:
        raise_if_cancelled()
    return future.result()
