"""The SQLite file of score exposures, which holds only 64-bit hashes and batch ids.

It is separate from the review stores, because an application seen in a file can be decided later
in a team's replica.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from triage_app.core.error_log import log_error

EXPOSURE_FILE_NAME = "exposures.sqlite"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS exposures (number INTEGER PRIMARY KEY, hashes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS tracked_batches (id TEXT PRIMARY KEY);
"""


@dataclass(frozen=True)
class ExposureLog:
    """Queries on an open exposure log. Each write is committed before it returns."""

    _connection: sqlite3.Connection

    def is_batch_tracked(self, batch_id: str) -> bool:
        query = "SELECT 1 FROM tracked_batches WHERE id = ?"
        return bool(self._connection.execute(query, [batch_id]).fetchone())

    def track_batch(self, batch_id: str) -> None:
        self._connection.execute("INSERT OR IGNORE INTO tracked_batches VALUES (?)", [batch_id])

    def append_hashes(self, blob: bytes) -> None:
        self._connection.execute("INSERT INTO exposures (hashes) VALUES (?)", [blob])

    def list_records_after(self, record_number: int) -> list[tuple[int, bytes]]:
        """Return the (number, hashes) of each record after `record_number`, in order."""
        query = "SELECT number, hashes FROM exposures WHERE number > ? ORDER BY number"
        return self._connection.execute(query, [record_number]).fetchall()


@contextmanager
def open_exposure_log(path: Path) -> Iterator[ExposureLog]:
    """Open the log at `path`, creating it with owner-only permissions if necessary."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(_SCHEMA)
        yield ExposureLog(connection)


@contextmanager
def log_io_errors() -> Iterator[None]:
    """Write file and SQLite errors to the error log, and suppress them."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        log_error(error)
