"""The store's tables, in types common to SQLite and PostgreSQL. Any change needs a migration.

An `id` is a random UUID or a digest, so it stays unique when stores are merged. Times are Unix
seconds. Operations (table `steps`) are immutable, and only erasure modifies a decision.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def _create_id_column() -> Column[str]:
    return Column("id", Text, primary_key=True)


def _create_required_columns(column_type: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, column_type, nullable=False) for name in names]


def _create_foreign_key_column(name: str, table_name: str, **options: Any) -> Column[str]:
    return Column(name, Text, ForeignKey(f"{table_name}.id"), **{"nullable": False, **options})


# A batch's id is its fingerprint. Batches that continue one another share a `series`.
batches_table = Table(
    "batches",
    metadata,
    _create_id_column(),
    *_create_required_columns(Text, "name", "series"),
    *_create_required_columns(Double, "opened_at"),
)
# See `types.ApplicationIdentity`. `batch` is where it was first decided or given a note.
applications_table = Table(
    "applications",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("batch", "batches"),
    *_create_required_columns(Text, "given_id"),
    *_create_required_columns(Boolean, "has_id"),
    *_create_required_columns(Integer, "twin"),
    Column("teacher", Text, index=True),
    Column("minute", BigInteger),
)
# See `digests.VersionDigest`.
versions_table = Table(
    "versions",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("application", "applications", index=True),
    *_create_required_columns(Text, "text"),
    Column("cart", Text),
    Column("lines", Text),
    Column("quantity", Double),
    Column("cost", Double),
)
# Separate from `versions`, so that matching reads no essays and erasure deletes whole rows.
contents_table = Table(
    "contents",
    metadata,
    _create_foreign_key_column("version", "versions", primary_key=True),
    *_create_required_columns(Text, "title"),
    *_create_required_columns(JSON, "content"),
)
decisions_table = Table(
    "decisions",
    metadata,
    _create_id_column(),
    _create_foreign_key_column("version", "versions", index=True),
    _create_foreign_key_column("batch", "batches"),
    *_create_required_columns(Text, "verdict", "note", "reviewer", "model"),
    *_create_required_columns(JSON, "reasons"),
    *_create_required_columns(Double, "decided_at"),
    *_create_required_columns(Boolean, "blind", "bulk"),
    Column("score", Double),
    Column("letter", Text, nullable=False, server_default=""),
    Index("ix_decisions_order", "decided_at", "id"),
)
# One reviewer operation. `target` is the operation that an undo, redo or revert acts on.
operations_table = Table(
    "steps",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    _create_foreign_key_column("batch", "batches", nullable=True, index=True),
    _create_foreign_key_column("target", "steps", nullable=True),
    *_create_required_columns(Text, "action", "reviewer"),
    *_create_required_columns(Double, "at"),
)
# An operation's effect on one application. `repositories.decisions` derives the current decision.
entries_table = Table(
    "entries",
    metadata,
    Column("number", Integer, primary_key=True),
    _create_foreign_key_column("step", "steps", index=True),
    _create_foreign_key_column("application", "applications"),
    _create_foreign_key_column("decision", "decisions", nullable=True),
    _create_foreign_key_column("previous", "decisions", nullable=True),
    Index("ix_entries_application", "application", "number"),
)
# The note of an undecided application. Editing it is not an operation, so it is not logged.
notes_table = Table(
    "notes",
    metadata,
    _create_foreign_key_column("application", "applications", primary_key=True),
    *_create_required_columns(Text, "note"),
)
# A reviewer's last row in a batch, and the number of the last log entry when it was saved.
positions_table = Table(
    "positions",
    metadata,
    _create_foreign_key_column("batch", "batches", primary_key=True),
    Column("reviewer", Text, primary_key=True),
    *_create_required_columns(Integer, "row", "entry"),
)
policies_table = Table(
    "policies",
    metadata,
    Column("name", Text, primary_key=True),
    *_create_required_columns(JSON, "value"),
)
