"""Distinguishes a failure after a commit from a failure to commit."""

from collections.abc import Iterator
from contextlib import contextmanager

from triage_app.core.error_log import log_error
from triage_model.errors import TriageError


class AfterCommitError(TriageError):
    """The change is committed, so it must be neither retried nor reported as unsaved."""


@contextmanager
def report_as_committed(
    summary: str = "That was saved, but it could not be read back.",
) -> Iterator[None]:
    """Wrap the code after a commit, converting any error to `AfterCommitError` with `summary`."""
    try:
        yield
    except AfterCommitError:
        raise
    except TriageError as error:
        raise AfterCommitError(f"{summary} {error}") from error
    except Exception as error:
        log_error(error)
        raise AfterCommitError(f"{summary} The cause is in the error log.") from error
