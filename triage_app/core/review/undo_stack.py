"""A reviewer's undo and redo history in one batch."""

from typing import NamedTuple, Self

from triage_app.core.storage import OperationType
from triage_app.core.storage.repositories.event_log import Operation
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import LogEntry


class UndoResult(NamedTuple):
    """The type of the undone or redone operation, and the affected row indices.

    `skipped_count` applications were left unchanged, because they had since been decided elsewhere.
    """

    operation_type: OperationType
    rows: list[int]
    skipped_count: int


class UndoStack:
    """Stacks of operation types by id, and the timestamps of the individual decisions."""

    def __init__(self) -> None:
        self.undoable: dict[str, OperationType] = {}
        self.redoable: dict[str, OperationType] = {}
        self.decision_timestamps: list[float] = []

    @classmethod
    def from_log(cls, transaction: StoreTransaction, batch_id: str, reviewer: str) -> Self:
        """Replay the operations of `reviewer` in `batch_id`."""
        stack = cls()
        for operation in transaction.log.list_operations(batch_id, reviewer):
            stack.record_operation(operation)
        return stack

    def record_operation(self, operation: Operation) -> None:
        if operation.target_id is None:
            self.undoable[operation.id] = operation.type
            self.redoable.clear()
        else:
            is_undo = operation.type is OperationType.UNDO
            source = self.undoable if is_undo else self.redoable
            destination = self.redoable if is_undo else self.undoable
            if operation.target_id in source:  # another process may already have moved it
                destination[operation.target_id] = source.pop(operation.target_id)
        if operation.type is OperationType.DECIDE:
            self.decision_timestamps.append(operation.timestamp)


def build_reversal_entries(
    transaction: StoreTransaction, operation_id: str, operation_type: OperationType
) -> tuple[list[LogEntry], int]:
    """Return the entries that undo or redo `operation_id`, and the number that are superseded."""
    entries = transaction.log.list_entries(operation_id)
    if operation_type is OperationType.UNDO:
        entries = [LogEntry(key, previous, decision) for key, decision, previous in entries]
    active_ids = transaction.decisions.get_active_ids([entry.application_key for entry in entries])
    applicable = [
        entry
        for entry in entries
        if entry.previous_decision_id in active_ids.get(entry.application_key, [None])
    ]
    return applicable, len(entries) - len(applicable)
