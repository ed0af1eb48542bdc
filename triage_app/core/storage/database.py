"""The database interface of a store, and its migrations. See `sqlite` and `postgres`."""

import json
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

MIGRATIONS_DIRECTORY = Path(__file__).parent / "migrations"
ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,  # errors may be logged, and must not contain applicants' text
    "json_serializer": partial(json.dumps, ensure_ascii=False, allow_nan=False),
}


class Database(ABC):
    """Provides transactions to any thread, and converts driver errors to `TriageError`.

    `path` and `copy_to` require `can_back_up`; `erase_deleted_bytes` requires `can_erase`.
    """

    can_back_up = can_erase = False
    path: Path

    @abstractmethod
    def open_read_transaction(self) -> AbstractContextManager[Connection]:
        """Open a consistent snapshot that does not block writers."""

    @abstractmethod
    def open_write_transaction(self) -> AbstractContextManager[Connection]:
        """Open an exclusive write transaction, which commits atomically and durably."""

    @abstractmethod
    def close(self) -> None: ...

    def copy_to(self, path: Path) -> None:
        """Atomically replace `path` with a validated copy of the database."""
        raise NotImplementedError

    def erase_deleted_bytes(self) -> None:
        """Remove the remains of deleted rows from the disk."""
        raise NotImplementedError


def get_current_revision(connection: Connection) -> str | None:
    """Return the last Alembic revision applied to the database, or None if there is none."""
    return MigrationContext.configure(connection).get_current_revision()


@cache
def list_revisions() -> list[str]:
    """Return this release's Alembic revisions, newest first."""
    return [
        script.revision
        for script in ScriptDirectory.from_config(_create_alembic_config()).walk_revisions()
    ]


def run_migrations(connection: Connection) -> None:
    """Upgrade the database to the latest revision, in the transaction of `connection`."""
    config = _create_alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def _create_alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    return config
