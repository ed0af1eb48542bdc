"""The stack of a store's imports, and undoing the most recent one."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from triage_app.core.formatting import format_count
from triage_app.core.storage import OperationType, ReviewStore
from triage_app.core.storage.repositories.event_log import NumberedEntry, Operation
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import LogEntry, generate_id, sanitize_text
from triage_model.errors import TriageError

_IMPORTS_POLICY = "imports"
_NO_IMPORT_MESSAGE = "There is no import to undo."


class UndoneImport(NamedTuple):
    """`skipped_count` applications changed after the import, and were not restored."""

    file_names: list[str]
    restored_count: int
    skipped_count: int

    @property
    def summary(self) -> str:
        text = (
            f"Undid the import of {', '.join(self.file_names)}: "
            f"restored {format_count(self.restored_count, 'application')}."
        )
        if self.skipped_count:
            text += f" Left {self.skipped_count:,} that changed after the import."
        return text


def record_import(
    transaction: StoreTransaction, paths: Sequence[Path], previous_entry_number: int
) -> None:
    """Record the entries after `previous_entry_number`, if there are any, as one import."""
    if (last_entry_number := transaction.log.get_last_entry_number()) > previous_entry_number:
        names = [sanitize_text(path.name) for path in paths]
        latest = {"files": names, "after": previous_entry_number, "last": last_entry_number}
        transaction.policies.set_value(_IMPORTS_POLICY, [*_load_imports(transaction), latest])


def get_last_import_files(store: ReviewStore) -> list[str]:
    """Return the file names of the last import. Raises `TriageError` if there is none."""
    with store.open_read_transaction() as transaction:
        if not (imports := _load_imports(transaction)):
            raise TriageError(_NO_IMPORT_MESSAGE)
        return list(imports[-1]["files"])


def undo_import(store: ReviewStore, reviewer: str) -> UndoneImport:
    """Restore the decisions and notes from before the last import.

    Call `refresh_decisions` on any open review afterwards.
    """
    with store.open_write_transaction() as transaction:
        if not (imports := _load_imports(transaction)):
            raise TriageError(_NO_IMPORT_MESSAGE)
        latest = imports.pop()
        histories = transaction.log.load_histories(latest["after"] + 1, latest["last"])
        reviewer, timestamp = sanitize_text(reviewer), time.time()
        operations: list[tuple[Operation, list[LogEntry]]] = []
        skipped_count = 0
        for key, history in histories.items():
            before = [entry for entry in history if entry.number <= latest["after"]]
            after = [entry for entry in history if entry.number <= latest["last"]]
            if set(_list_active_ids(after)) != set(_list_active_ids(history)):
                skipped_count += 1
                continue
            imported = after[len(before) :]
            removed_ids = dict.fromkeys([imported[0].decision_id, *_list_active_ids(history)])
            entries = [LogEntry(key, None, decision_id) for decision_id in removed_ids]
            entries += [
                LogEntry(key, decision_id, None) for decision_id in _list_active_ids(before)
            ]
            for target_id in dict.fromkeys(entry.operation_id for entry in imported):
                revert = Operation(
                    generate_id(), OperationType.REVERT, reviewer, timestamp, target_id=target_id
                )
                operations.append((revert, entries))
                entries = []  # reverting the first operation restores all the application's slots
        transaction.log.append_operations(operations)
        transaction.policies.set_value(_IMPORTS_POLICY, imports)
    return UndoneImport(latest["files"], len(histories) - skipped_count, skipped_count)


def _load_imports(transaction: StoreTransaction) -> list[dict[str, Any]]:
    return transaction.policies.get_value(_IMPORTS_POLICY) or []


def _list_active_ids(history: Sequence[NumberedEntry]) -> list[str]:
    """Return the ids of the decisions that are active after one application's `history`."""
    active_ids: list[str] = []
    for entry in history:
        active_ids = [id_ for id_ in active_ids if id_ != entry.previous_decision_id]
        if entry.decision_id:
            active_ids.append(entry.decision_id)
    return active_ids
