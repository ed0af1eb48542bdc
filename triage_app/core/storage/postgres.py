"""The PostgreSQL backend, which keeps the tables in the schema `triage`. Needs the `team` extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg
from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError

from triage_app.core.storage.database import ENGINE_OPTIONS, Database, run_migrations
from triage_model.errors import TriageError

ConnectionFactory = Callable[[], psycopg.Connection[Any]]

# Settings last for one transaction, because a pooler may run the next on another connection.
# The timeouts disconnect a client that disappears while holding the write lock. Sequential scans
# are disabled because a plan cached for a small table would be reused after the table has grown.
TRANSACTION_SETUP_SQL = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL search_path = triage;
    SET LOCAL idle_in_transaction_session_timeout = '20s';
    SET LOCAL lock_timeout = '60s';
    SET LOCAL tcp_keepalives_idle = 10;
    SET LOCAL tcp_keepalives_interval = 5;
    SET LOCAL tcp_keepalives_count = 3;
    SET LOCAL jit = off;
    SET LOCAL enable_seqscan = off
"""
READ_SNAPSHOT_SQL = """
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = 0
"""


class ServerUnavailableError(TriageError):
    """The server is unreachable or busy; the request may succeed if retried."""


class TransactionRejectedError(TriageError):
    """The server rejected the transaction permanently; retrying does not help."""


class PostgresDatabase(Database):
    """Connects on first use, and reconnects after a failure. Errors quote `display_name`."""

    # Writers are serialised, so that log entries become visible in the order of their numbers.
    WRITE_LOCK_SQL = "SELECT pg_advisory_xact_lock(hashtext('triage'))"

    def __init__(self, connection_factory: ConnectionFactory, display_name: str) -> None:
        self.display_name, self._is_closed = display_name, False
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=partial(_open_session, connection_factory),
            pool_size=1,
            pool_pre_ping=True,
            use_native_hstore=False,
            **ENGINE_OPTIONS,
        )

    def close(self) -> None:
        """Close idle connections. A call in progress closes its own connection when it returns."""
        self._is_closed = True
        self._engine.pool.dispose()

    def create_tables(self, connection: Connection) -> None:
        """Create the schema if necessary, and migrate its tables to the latest revision."""
        if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
            raise TriageError(
                f"{self.display_name} cannot hold every text: create it with ENCODING 'UTF8'."
            )
        if not connection.exec_driver_sql("SELECT to_regnamespace('triage')").scalar():
            connection.exec_driver_sql("CREATE SCHEMA triage")
        run_migrations(connection)

    @contextmanager
    def open_read_transaction(self) -> Iterator[Connection]:
        with self.open_transaction(READ_SNAPSHOT_SQL) as connection:
            yield connection

    @contextmanager
    def open_write_transaction(self) -> Iterator[Connection]:
        with self.open_transaction() as connection:
            connection.exec_driver_sql(self.WRITE_LOCK_SQL)
            yield connection

    @contextmanager
    def open_transaction(self, settings_sql: str = "") -> Iterator[Connection]:
        """Open a transaction without the write lock. `settings_sql` overrides its settings."""
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(f"{TRANSACTION_SETUP_SQL}; {settings_sql}")
                yield connection
        except (DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if isinstance(cause, psycopg.Error) and (
                converted_error := self._convert_driver_error(cause)
            ):
                raise converted_error from error
            raise
        finally:
            if self._is_closed:
                self.close()

    def _convert_driver_error(self, error: psycopg.Error) -> TriageError | None:
        message = error.diag.message_primary
        if isinstance(error, psycopg.errors.RaiseException):
            return TransactionRejectedError(message)
        if isinstance(error, psycopg.IntegrityError | psycopg.DataError):
            return TransactionRejectedError(
                f"{self.display_name} did not accept the change: {message or error}."
            )
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return TriageError(f"{self.display_name} does not let your login do this: {message}.")
        if isinstance(error, psycopg.OperationalError | psycopg.InternalError):
            return ServerUnavailableError(
                f"{self.display_name} is not available: {message or 'the connection was lost'}."
            )
        return None


def get_driver_connection(connection: Connection) -> psycopg.Connection:
    """Return the psycopg connection that underlies the SQLAlchemy `connection`."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def _open_session(connection_factory: ConnectionFactory) -> psycopg.Connection[Any]:
    connection = connection_factory()
    connection.prepare_threshold = None  # A prepared statement is state in the connection too.
    return connection
