"""The SQLite backend. In this package, only it and `backup` import `sqlite3`."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, Engine, QueuePool, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from triage_app.core.config.file_permissions import create_private_directory, restrict_to_owner
from triage_app.core.storage.backup import check_backup
from triage_app.core.storage.database import (
    ENGINE_OPTIONS,
    Database,
    get_current_revision,
    list_revisions,
    run_migrations,
)
from triage_app.core.storage.tables import metadata
from triage_model.errors import TriageError
from triage_model.io_utils import PRIVATE_MODE, open_atomic

PAGE_CACHE_KIB = 64_000
BUSY_TIMEOUT_SECONDS = 20.0
FILE_SUFFIXES = ("", "-wal", "-shm")
CORRUPT_MESSAGE = "is damaged: put a backup in its place, or move it away to start a new one"
NOT_A_STORE_MESSAGE = "is not a Triage review store: move it away to start a new one"
NEWER_VERSION_MESSAGE = "was saved by a newer release of Triage: update Triage to use it"
READ_ONLY_MESSAGE = "cannot be written: it or its folder is read-only"
NETWORK_PATH_MESSAGE = (
    "is on a network share, where it could be corrupted: set TRIAGE_HOME to a local directory"
)
BUSY_MESSAGE = "is busy in another copy of Triage: try again in a moment"
MESSAGES_BY_ERROR_CODE = {
    sqlite3.SQLITE_CORRUPT: CORRUPT_MESSAGE,
    sqlite3.SQLITE_NOTADB: CORRUPT_MESSAGE,
    sqlite3.SQLITE_READONLY: READ_ONLY_MESSAGE,
    sqlite3.SQLITE_BUSY: BUSY_MESSAGE,
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check that it is a file that you may write to",
    sqlite3.SQLITE_FULL: "cannot be written: the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk is full, failing or disconnected",
}


class SqliteDatabase(Database):
    """Opens, validates and migrates the file at `path`, creating it if necessary."""

    can_back_up = can_erase = True

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        if self.path.drive.startswith("\\\\"):  # a write-ahead log needs shared memory
            raise self._create_error(NETWORK_PATH_MESSAGE)
        self._engine = _create_sqlite_engine(self.path, "rw")
        try:
            with self._wrap_errors():
                self._open_and_migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def open_read_transaction(self) -> Iterator[Connection]:
        with self._wrap_errors(), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def open_write_transaction(self) -> Iterator[Connection]:
        with self._wrap_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def copy_to(self, path: Path) -> None:
        if str(path.resolve()) in {f"{self.path}{suffix}" for suffix in FILE_SUFFIXES}:
            raise TriageError(f"{path} is the review store itself: choose another name.")
        with (
            self._wrap_errors(f"The backup {path}"),
            open_atomic(path, private=True) as temporary_file,
            self._engine.connect() as connection,
        ):
            connection.exec_driver_sql("VACUUM INTO ?", (temporary_file.name,))
            check_backup(Path(temporary_file.name), path)

    def erase_deleted_bytes(self) -> None:
        """Rewrite the file and truncate its write-ahead log, removing deleted bytes from both."""
        with self._wrap_errors(), self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise self._create_error(BUSY_MESSAGE)

    def _open_and_migrate(self) -> None:
        try:
            create_private_directory(self.path.parent)
            exists = self.path.exists()
        except OSError as error:
            raise self._create_error(f"cannot be created: {error.strerror}") from error
        required_paths = [self.path.parent, self.path] if exists else [self.path.parent]
        if not all(os.access(path, os.W_OK) for path in required_paths):
            raise self._create_error(READ_ONLY_MESSAGE)

        # SQLite would create the file with mode 644. Journal files inherit this file's mode.
        with suppress(OSError):  # it exists, or connecting reports the failure
            self.path.touch(PRIVATE_MODE, exist_ok=False)
        for suffix in FILE_SUFFIXES:
            restrict_to_owner(Path(f"{self.path}{suffix}"))
        is_current = exists and self._validate_file()
        self._enable_write_ahead_log()
        if not is_current:
            with self.open_write_transaction() as connection:
                run_migrations(connection)

    def _validate_file(self) -> bool:
        """Return whether the file needs no migration; raise `TriageError` if it is unusable."""
        # Closing a read-write connection would checkpoint a crash's log into the file.
        engine = _create_sqlite_engine(
            self.path, "ro" if Path(f"{self.path}-wal").exists() else "rw"
        )
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    raise self._create_error(CORRUPT_MESSAGE)
                tables = set(inspect(connection).get_table_names())
                revision = get_current_revision(connection)
        finally:
            engine.dispose()
        if tables and not revision:
            raise self._create_error(NOT_A_STORE_MESSAGE)
        revisions = list_revisions()
        if revision and revision not in revisions:
            raise self._create_error(NEWER_VERSION_MESSAGE)
        is_current = revision == revisions[0]
        if is_current and not tables >= set(metadata.tables):
            raise self._create_error(CORRUPT_MESSAGE)
        return is_current

    def _enable_write_ahead_log(self) -> None:
        # SQLite ignores the busy timeout for this pragma when two processes start at once.
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        while True:
            try:
                with closing(_open_connection(self.path, "rw")) as connection:
                    connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.Error as error:
                if _get_error_message(error) != BUSY_MESSAGE or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    @contextmanager
    def _wrap_errors(self, subject: str | None = None) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            if cause := _get_error_message(getattr(error, "orig", error)):
                raise self._create_error(cause, subject) from error
            raise

    def _create_error(self, cause: str, subject: str | None = None) -> TriageError:
        return TriageError(f"{subject or f'The review store {self.path}'} {cause}.")


def _get_error_message(error: BaseException) -> str | None:
    return MESSAGES_BY_ERROR_CODE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)


def _create_sqlite_engine(path: Path, mode: str) -> Engine:
    return create_engine(
        "sqlite://",
        creator=partial(_open_connection, path, mode),
        poolclass=QueuePool,
        **ENGINE_OPTIONS,
    )


def _open_connection(path: Path, mode: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        BUSY_TIMEOUT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        # `fullfsync` is for macOS, whose plain fsync stops at the drive's cache.
        # Keys are random, so loading a batch's decisions reads index pages in no order.
        for pragma in (
            "synchronous = FULL",
            "fullfsync = ON",
            "foreign_keys = ON",
            f"cache_size = -{PAGE_CACHE_KIB}",
        ):
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
