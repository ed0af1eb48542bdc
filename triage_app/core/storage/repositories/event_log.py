"""Queries on the append-only log of operations and their entries."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select

from triage_app.core.storage.digests import DIGEST_COLUMNS
from triage_app.core.storage.repositories.base import Query, Repository, insert_rows
from triage_app.core.storage.tables import (
    decisions_table,
    entries_table,
    operations_table,
    versions_table,
)
from triage_app.core.storage.types import (
    ENTRY_COLUMNS,
    IMPORT_OPERATIONS,
    LogEntry,
    OperationType,
    generate_id,
)

_REPLAY_QUERY: Query = (
    select(
        *entries_table.c["application", "decision", "previous"],
        func.coalesce(operations_table.c.target, operations_table.c.id),
        *operations_table.c["action", "reviewer", "at"],
        *decisions_table.c["version", "reviewer", "verdict", "reasons"],
        *decisions_table.c["note", "decided_at", "model", "score", "blind", "bulk", "id"],
        decisions_table.c.letter,
        *versions_table.c[DIGEST_COLUMNS],
    )
    .join_from(entries_table, operations_table)
    .join(
        decisions_table,
        decisions_table.c.id == func.coalesce(entries_table.c.decision, entries_table.c.previous),
    )
    .join(versions_table, versions_table.c.id == decisions_table.c.version)
    .where(operations_table.c.action != OperationType.ERASE)
    .order_by(entries_table.c.application, entries_table.c.number)
)
_REVERTED_IDS_QUERY = select(operations_table.c.target).where(
    operations_table.c.action == OperationType.REVERT
)
_UNREVERTED_AUTHORS_QUERY = (
    select(decisions_table.c.reviewer)
    .select_from(entries_table.join(operations_table))
    .outerjoin(decisions_table, decisions_table.c.id == entries_table.c.decision)
    .where(
        operations_table.c.action != OperationType.REVERT,
        operations_table.c.id.not_in(_REVERTED_IDS_QUERY),
    )
)


class Operation(NamedTuple):
    """A logged operation. `timestamp` is in Unix seconds; an undo, redo or revert has a target."""

    id: str
    type: OperationType
    reviewer: str
    timestamp: float
    batch_id: str | None = None
    target_id: str | None = None


class NumberedEntry(NamedTuple):
    """A log entry of one application, with its position in the log."""

    number: int
    operation_id: str
    decision_id: str | None
    previous_decision_id: str | None


# The SQL columns of the `Operation` fields, in field order.
_OPERATION_COLUMNS = ("id", "action", "reviewer", "at", "batch", "target")


class EventLogRepository(Repository):
    """Queries on the tables `steps` (operations) and `entries`."""

    def append_operation(
        self,
        operation_type: OperationType,
        entries: Sequence[LogEntry],
        reviewer: str,
        batch_id: str | None = None,
        target_id: str | None = None,
    ) -> Operation:
        """Log and return one operation, performed now, with its `entries`."""
        operation = Operation(
            generate_id(), operation_type, reviewer, time.time(), batch_id, target_id
        )
        self.append_operations([(operation, entries)])
        return operation

    def append_operations(self, operations: Sequence[tuple[Operation, Sequence[LogEntry]]]) -> None:
        """Log each operation with its entries, in order."""
        rows = [dict(zip(_OPERATION_COLUMNS, pair[0], strict=True)) for pair in operations]
        insert_rows(self._connection, operations_table, rows)
        rows = [
            {"step": operation.id, **entry.to_row()}
            for operation, entries in operations
            for entry in entries
        ]
        insert_rows(self._connection, entries_table, rows)

    def list_operations(self, batch_id: str, reviewer: str) -> list[Operation]:
        """Return the operations of `reviewer` in `batch_id`, oldest first."""
        query = (
            select(*operations_table.c[_OPERATION_COLUMNS])
            .filter_by(batch=batch_id, reviewer=reviewer)
            .order_by(operations_table.c.number)
        )
        rows = self._connection.execute(query)
        return [Operation(row[0], OperationType(row[1]), *row[2:]) for row in rows]

    def list_entries(self, operation_id: str) -> list[LogEntry]:
        query = select(*entries_table.c[ENTRY_COLUMNS]).filter_by(step=operation_id)
        return [LogEntry(*row) for row in self._connection.execute(query)]

    def get_last_entry_number(self) -> int:
        """Return the number of the last entry, or 0 if the log is empty."""
        return self._connection.scalar(select(func.max(entries_table.c.number))) or 0

    def has_entries(self, application_key: str, reviewer: str | None) -> bool:
        """Return whether the application has an entry by `reviewer`, or by anyone if it is None."""
        query = select(entries_table.c.number).filter_by(application=application_key)
        if reviewer:
            query = query.join(operations_table).where(operations_table.c.reviewer == reviewer)
        return self._connection.scalar(query.limit(1)) is not None

    def find_keys_changed_since(self, entry_number: int) -> set[str]:
        query = select(entries_table.c.application).where(entries_table.c.number > entry_number)
        return set(self._connection.scalars(query))

    def list_keys_decided_since(self, entry_number: int, reviewer: str) -> list[str]:
        """Return the keys that `reviewer` decided singly after `entry_number`, latest first."""
        query = (
            select(entries_table.c.application)
            .join(operations_table)
            .where(entries_table.c.number > entry_number, operations_table.c.reviewer == reviewer)
            .where(operations_table.c.action == OperationType.DECIDE)
            .order_by(entries_table.c.number.desc())
        )
        return list(self._connection.scalars(query))

    def load_histories(self, first_number: int, last_number: int) -> dict[str, list[NumberedEntry]]:
        """Return all entries, in order, of each application with an entry in the closed range."""
        changed_keys = select(entries_table.c.application).where(
            entries_table.c.number.between(first_number, last_number)
        )
        query = (
            select(*entries_table.c["application", "number", "step", "decision", "previous"])
            .where(entries_table.c.application.in_(changed_keys))
            .order_by(entries_table.c.number)
        )
        histories = defaultdict(list)
        for key, *fields in self._connection.execute(query):
            histories[key].append(NumberedEntry(*fields))
        return histories

    def iter_replay_rows(self, keys: Collection[str] | None) -> Iterable[Any]:
        """Return the entries of `keys` (None for all) with their operation, decision and digest.

        Rows are ordered by application and entry number, with the columns of `_REPLAY_QUERY`.
        """
        return self._select(_REPLAY_QUERY, entries_table.c.application, keys)

    def iter_unreverted_entries(self, keys: Collection[str]) -> Iterable[Any]:
        """Return the entries of `keys`, in order, excluding reverted imports.

        Each row is (decision's author, decided_at, key, operation type, actor, timestamp).
        """
        query = _UNREVERTED_AUTHORS_QUERY.add_columns(
            decisions_table.c.decided_at,
            entries_table.c.application,
            *operations_table.c["action", "reviewer", "at"],
        ).order_by(entries_table.c.number)
        return self._select(query, entries_table.c.application, keys)

    def find_reviewers(self, operation_types: Collection[OperationType]) -> set[str]:
        """Return the reviewers who have performed any of `operation_types`."""
        query = select(operations_table.c.reviewer).distinct()
        query = query.where(operations_table.c.action.in_(operation_types))
        return set(self._connection.scalars(query))

    def find_imported_reviewers(self) -> set[str]:
        """Return the authors of the imported decisions, excluding reverted imports."""
        query = _UNREVERTED_AUTHORS_QUERY.where(
            operations_table.c.action.in_(IMPORT_OPERATIONS), decisions_table.c.id.is_not(None)
        )
        return set(self._connection.scalars(query.distinct()))

    def get_local_reviewer_ids(self) -> dict[str, str]:
        """Return the id of each reviewer, by name, which distinguishes namesakes across stores.

        The id is the UUID of the reviewer's first operation, so every store already has one.
        """
        operations = operations_table.c
        first_numbers = select(func.min(operations.number)).group_by(operations.reviewer)
        query = select(*operations["reviewer", "id"]).where(operations.number.in_(first_numbers))
        return dict(self._connection.execute(query).all())
