"""The log of unexpected errors. It omits messages and values, which may quote an applicant."""

import logging
import platform
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from traceback import walk_tb

from triage_app.core.config.file_permissions import create_private_directory
from triage_app.core.config.paths import get_data_directory
from triage_model.errors import TriageError
from triage_model.io_utils import open_private

MAX_LOG_BYTES = 200_000
MAX_CAUSE_DEPTH = 8
MAX_TRACEBACK_FRAMES = 40


class _RedactingFormatter(logging.Formatter):
    """Formats the exception in `record.msg` as types and code locations only."""

    def format(self, record: logging.LogRecord) -> str:
        system = f"Python {platform.python_version()} on {platform.system()}"
        header = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%SZ}, {system}"
        return "\n".join([header, *_format_redacted_traceback(record.msg), ""])


class _PrivateFileHandler(RotatingFileHandler):
    """Creates owner-only files, and propagates write errors."""

    def _open(self) -> TextIOWrapper:
        return open(self.baseFilename, "a", encoding="utf-8", opener=open_private)

    def handleError(self, record: logging.LogRecord) -> None:
        raise  # the default would print the unredacted record to stderr


def log_error(error: BaseException) -> Path | None:
    """Append the redacted traceback of `error`. Return the log's path, or None if unwritable."""
    path = get_data_directory() / "errors.log"
    try:
        create_private_directory(path.parent)
        # One handler per entry: on Windows, an open file blocks rotation by another process.
        with closing(_PrivateFileHandler(path, maxBytes=MAX_LOG_BYTES, backupCount=1)) as handler:
            handler.namer = lambda _: str(path.with_suffix(".old.log"))
            handler.setFormatter(_RedactingFormatter())
            handler.handle(logging.makeLogRecord({"msg": error}))
    except OSError:
        return None
    return path


def log_and_describe_error(error: BaseException) -> str:
    """Return the message for the user. Any error but a `TriageError` is also logged."""
    if isinstance(error, TriageError):
        return str(error)
    cause = "Something unexpected went wrong in Triage"
    if isinstance(error, MemoryError):
        cause = "Triage ran out of memory"
    log_path = log_error(error)
    log_status = f"It is noted in {log_path}" if log_path else "The error log could not be written"
    return f"{cause}. Your files are unchanged, and you can go on. {log_status}."


def _format_redacted_traceback(error: object) -> Iterator[str]:
    for depth in range(MAX_CAUSE_DEPTH):
        if not isinstance(error, BaseException):
            return
        yield f"{'caused by ' if depth else ''}{type(error).__module__}.{type(error).__qualname__}"
        for frame, line_number in list(walk_tb(error.__traceback__))[-MAX_TRACEBACK_FRAMES:]:
            yield f"  {frame.f_globals.get('__name__')}:{line_number} in {frame.f_code.co_qualname}"
        error = error.__cause__ or error.__context__
