"""Records one reviewer's decisions, notes, undos and redos on one batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from threading import RLock
from typing import Any, Self

import numpy as np

from triage_app.core.after_commit import report_as_committed
from triage_app.core.checks.default_policy import select_reasons
from triage_app.core.letters import LetterTemplate
from triage_app.core.programme import Programme, detect_programme
from triage_app.core.readers import LoadedBatch
from triage_app.core.review.decision_cache import DecisionCache
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.review.match_cache import RowMatch
from triage_app.core.review.matching import EarlierBatch
from triage_app.core.review.reader import ReviewReader
from triage_app.core.review.statistics import compute_decisions_per_hour
from triage_app.core.review.undo_stack import UndoResult, UndoStack, build_reversal_entries
from triage_app.core.storage import Decision, OperationType, ReviewStore
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.repositories.base import KEYS_PER_QUERY
from triage_app.core.storage.repositories.decisions import DecisionValues, build_decision_values
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import LogEntry, generate_id, sanitize_text
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatistics, ReviewStatus, Verdict
from triage_model.array_types import FloatArray, IntArray
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress


class ReviewService(ReviewReader):
    """Attaches a batch to the store, loads the decisions on its applications, and records new ones.

    Call `find_earlier_batches` first, and pass the reviewer's choice as `earlier_batch`; it is
    stored. `reviewer`, `model_name` and `probabilities` are recorded with each decision, and may be
    reassigned at any time. A published batch supplies its own `decision_cache`.

    A method that writes returns after the commit. If it raises `TriageError`, nothing was written,
    unless the error is an `AfterCommitError`.

    It is thread-safe. Construct it, and make or undo bulk decisions, off the GUI thread.
    """

    def __init__(
        self,
        store: ReviewStore,
        loaded_batch: LoadedBatch,
        reviewer: str = "",
        model_name: str = "",
        probabilities: FloatArray | None = None,
        *,
        earlier_batch: EarlierBatch | None = None,
        decision_cache: DecisionCache | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> None:
        super().__init__(store, loaded_batch, decision_cache or DecisionCache(loaded_batch))
        self.reviewer, self.model_name, self.probabilities = reviewer, model_name, probabilities
        with store.open_write_transaction() as transaction:
            self._cache.register_batch(transaction, earlier_batch.id if earlier_batch else None)
        with store.open_read_transaction() as transaction:
            self._cache.apply_new_entries(transaction, progress)
            self._undo_stack = UndoStack.from_log(
                transaction, self._cache.batch_id, self._reviewer_name
            )

    def extend_batch(
        self, joined_batch: LoadedBatch, probabilities: FloatArray, changed_rows: IntArray
    ) -> Self:
        """Return a service for `joined_batch`, which replaces or appends `changed_rows`.

        It shares the undo history with this service, which stays usable.
        """
        with self._lock:
            cache = self._cache.extend_batch(joined_batch, changed_rows)
        with self.store.open_write_transaction() as transaction:
            cache.register_batch(transaction, None)
        service = copy(self)
        service.loaded_batch, service.probabilities = joined_batch, probabilities
        service._cache, service._lock = cache, RLock()
        service.refresh_decisions()
        return service

    @property
    def identities(self) -> BatchIdentities:
        return self._cache.identities

    def compute_statistics(self) -> ReviewStatistics:
        counts = {
            status: int(np.count_nonzero(self.statuses == status.value)) for status in ReviewStatus
        }
        return ReviewStatistics(
            counts, compute_decisions_per_hour(self._undo_stack.decision_timestamps)
        )

    def record_decision(
        self,
        row: int,
        verdict: Verdict,
        reasons: Iterable[str] = (),
        note: str = "",
        letter: str | None = None,
        *,
        is_blind: bool = False,
    ) -> None:
        """Record a decision on the current version of `row`, replacing any earlier one.

        Here and in the other methods, a send-back without a `letter` gets a drafted one.
        """
        values = build_decision_values(
            self._reviewer_name, verdict, reasons, note, is_blind=is_blind
        )
        self._insert_decisions(
            OperationType.DECIDE, np.array([row]), values, NULL_PROGRESS, letter=letter
        )

    def decide_each(
        self,
        rows: IntArray | Sequence[int],
        verdict: Verdict,
        reasons: Iterable[str] = (),
        note: str | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> None:
        """Record one individual decision per row, in one transaction and one undo step.

        If `note` is None, each row keeps its note. Otherwise `note` follows a pending note, and
        replaces the note of an earlier decision.
        """

        def get_note(row: int) -> str:
            is_kept = note is None or self.statuses[row] in PENDING_STATUSES
            return sanitize_text(f"{self.get_note(row) if is_kept else ''} {note or ''}")

        if len(rows):
            values = build_decision_values(self._reviewer_name, verdict, reasons, "")
            self._insert_decisions(
                OperationType.DECIDE, np.unique(rows), values, progress, get_note
            )

    def record_bulk_decision(
        self,
        rows: IntArray | Sequence[int],
        verdict: Verdict,
        reasons: Iterable[str] = (),
        note: str = "",
        progress: Progress = NULL_PROGRESS,
        *,
        require_undecided: bool = False,
    ) -> None:
        """Record a bulk decision on `rows`, in one transaction and one undo step.

        A row's pending note is kept, and `note` is appended to it. With `require_undecided`, raise
        `TriageError` if any row has a decision when the write lock is taken.
        """
        if len(rows):
            values = build_decision_values(
                self._reviewer_name, verdict, reasons, note, is_bulk=True
            )
            self._insert_decisions(
                OperationType.BULK,
                np.unique(rows),
                values,
                progress,
                require_undecided=require_undecided,
            )

    def replace_decision(
        self,
        decision: Decision,
        verdict: Verdict,
        reasons: Iterable[str] = (),
        note: str = "",
        letter: str | None = None,
    ) -> None:
        """Replace `decision`, which may belong to any batch, keeping its version."""
        values = build_decision_values(self._reviewer_name, verdict, reasons, note)
        values["letter"] = _choose_letter(
            self._load_letter_template(), values, letter, decision.title, decision
        )
        self._replace_current_decision(
            OperationType.CHANGE, decision, values | {"batch": self.batch_id}
        )

    def edit_note(self, decision: Decision, note: str) -> None:
        """Replace the note of `decision`, keeping its reviewer, time, score and flags."""
        self._replace_current_decision(OperationType.NOTE, decision, {"note": sanitize_text(note)})

    def save_note(self, row: int, note: str) -> None:
        """Save the note of `row` without deciding it."""
        with self._lock:
            self.refresh_decisions()
            if (note := sanitize_text(note)) == self.get_note(row):
                return
            # Someone else may have decided it while the note was being typed.
            if self.statuses[row] not in PENDING_STATUSES and self.store.can_change(
                self.get_decision(row)
            ):
                self.edit_note(self._cache.decisions_by_row[row], note)
                return
            (content,) = iter_contents(self.loaded_batch.batch, np.array([row]))
            with self.store.open_write_transaction() as transaction:
                self._cache.apply_new_entries(transaction)
                ((row_match, _),) = self._cache.store_versions(transaction, {row: content})
                transaction.applications.set_pending_note(row_match[0], note)
            self._cache.add_matches([row_match])
            with report_as_committed():
                self.refresh_decisions()

    def clear_decision(self, decision: Decision) -> None:
        """Withdraw `decision`, which returns its application to the queue."""
        self._replace_current_decision(OperationType.CLEAR, decision, None)

    @property
    def undoable_operation(self) -> OperationType | None:
        """The type of the operation that `undo_operation` would undo, from any earlier run too."""
        # Iterate over a copy, because another thread may be appending an operation.
        return next(reversed([*self._undo_stack.undoable.values()]), None)

    @property
    def redoable_operation(self) -> OperationType | None:
        return next(reversed([*self._undo_stack.redoable.values()]), None)

    def undo_operation(self) -> UndoResult | None:
        """Undo the reviewer's last operation in this batch. Return None if there is none."""
        return self._apply_undo_or_redo(OperationType.UNDO, self._undo_stack.undoable)

    def redo_operation(self) -> UndoResult | None:
        """Redo the last undone operation. Return None if there is none."""
        return self._apply_undo_or_redo(OperationType.REDO, self._undo_stack.redoable)

    def save_position(self, row: int) -> None:
        """Save `row` as the position from which `get_resume_row` resumes."""
        with self.store.open_write_transaction() as transaction:
            entry_number = transaction.log.get_last_entry_number()
            transaction.batches.save_position(
                self.batch_id, self._reviewer_name, int(row), entry_number
            )

    def get_resume_row(self) -> int | None:
        """Return the saved position or the reviewer's last decided row, whichever is later."""
        with self._lock, self.store.open_read_transaction() as transaction:
            row, entry_number = transaction.batches.get_position(self.batch_id, self._reviewer_name)
            keys = transaction.log.list_keys_decided_since(entry_number, self._reviewer_name)
            if row is not None and row >= len(self.statuses):  # saved in a longer, joined batch
                row = None
            rows_by_key = self._cache.rows_by_key
            return next((rows_by_key[key] for key in keys if key in rows_by_key), row)

    def erase_applications(self, application_keys: set[str]) -> None:
        """Call `ReviewStore.erase_applications`, then refresh the cached decisions and notes."""
        try:
            self.store.erase_applications(application_keys, self.reviewer)
        finally:
            self.refresh_decisions()

    @property
    def _reviewer_name(self) -> str:
        return self.store.login or sanitize_text(self.reviewer)

    def _load_letter_template(self) -> LetterTemplate:
        reasons = select_reasons(self.store.get_send_back_reasons(), self._programme)
        return LetterTemplate(self.store.get_letter_wording(), dict(reasons))

    @cached_property
    def _programme(self) -> Programme:
        return detect_programme(self.loaded_batch.batch)

    def _insert_decisions(
        self,
        operation_type: OperationType,
        rows: IntArray,
        values: dict[str, Any],
        progress: Progress,
        get_note: Callable[[int], str] | None = None,
        *,
        letter: str | None = None,
        require_undecided: bool = False,
    ) -> None:
        row_count = len(self.loaded_batch.batch)
        if rows[0] < 0 or rows[-1] >= row_count:
            raise IndexError(f"rows must be in [0, {row_count}); got {rows[0]} to {rows[-1]}")
        values = values | {"batch": self.batch_id, "model": sanitize_text(self.model_name)}
        template = self._load_letter_template()
        with self._record_operation(operation_type) as (transaction, entries, row_matches):
            if require_undecided and np.any(self.statuses[rows] != ReviewStatus.TO_REVIEW.value):
                raise TriageError("Nothing was recorded: an application was decided meanwhile.")
            for start in range(0, len(rows), KEYS_PER_QUERY):
                progress.report_stage("Saving the decisions", start / len(rows))
                block = rows[start : start + KEYS_PER_QUERY]
                contents = iter_contents(self.loaded_batch.batch, block)
                contents_by_row = dict(zip(block.tolist(), contents, strict=True))
                decisions = []
                for row_match, version_id in self._cache.store_versions(
                    transaction, contents_by_row
                ):
                    key, row, _ = row_match
                    score = None if self.probabilities is None else float(self.probabilities[row])
                    decision: DecisionValues = values | {
                        "id": generate_id(),
                        "version": version_id,
                        "score": score,
                    }
                    if get_note:
                        decision["note"] = get_note(row)
                    if key in self._cache.notes_by_key and operation_type is OperationType.DECIDE:
                        transaction.applications.delete_pending_note(key)
                    elif key in self._cache.notes_by_key and self.statuses[row] in PENDING_STATUSES:
                        decision["note"] = f"{self.get_note(row)} {values['note']}".strip()
                    previous = self.get_decision(row)
                    decision["letter"] = _choose_letter(
                        template,
                        values,
                        letter,
                        contents_by_row[row]["title"],
                        previous if previous and previous.version_id == version_id else None,
                    )
                    entries.append(LogEntry(key, decision["id"], previous.id if previous else None))
                    decisions.append(decision)
                    row_matches.append(row_match)
                transaction.decisions.insert_decisions(decisions)

    def _replace_current_decision(
        self, operation_type: OperationType, decision: Decision, values: dict[str, Any] | None
    ) -> None:
        key = decision.application_key
        with self._record_operation(operation_type) as (transaction, entries, _):
            current = transaction.decisions.get_current([key]).get(key)
            if current is None:
                raise TriageError(
                    f"The decision on “{decision.source_id}” has already been cleared."
                )
            new_id = (
                transaction.decisions.insert_amended_copy(current.id, values) if values else None
            )
            entries.append(LogEntry(key, new_id, current.id))

    def _apply_undo_or_redo(
        self, operation_type: OperationType, stack: dict[str, OperationType]
    ) -> UndoResult | None:
        with self._lock:
            if not stack:
                return None
            target_id, target_type = next(reversed(stack.items()))
            with self._record_operation(operation_type, target_id) as (transaction, entries, _):
                reversal_entries, skipped_count = build_reversal_entries(
                    transaction, target_id, operation_type
                )
                entries += reversal_entries
                if target_type is OperationType.DECIDE:
                    for entry in reversal_entries:
                        _restore_pending_note(transaction, entry)
            rows = (self._cache.rows_by_key.get(entry.application_key) for entry in entries)
            return UndoResult(
                target_type, sorted(row for row in rows if row is not None), skipped_count
            )

    @contextmanager
    def _record_operation(
        self, operation_type: OperationType, target_id: str | None = None
    ) -> Iterator[tuple[StoreTransaction, list[LogEntry], list[RowMatch]]]:
        """Run one operation in a transaction; the body appends to the two yielded lists.

        The cache and the undo stack are updated only after the commit.
        """
        entries: list[LogEntry] = []
        row_matches: list[RowMatch] = []
        with self._lock:
            with self.store.open_write_transaction() as transaction:
                self._cache.apply_new_entries(transaction)
                yield transaction, entries, row_matches
                self.store.authorize_operation(transaction, operation_type, entries)
                operation = transaction.log.append_operation(
                    operation_type, entries, self._reviewer_name, self.batch_id, target_id
                )
            self._undo_stack.record_operation(operation)
            self._cache.add_matches(row_matches)
            with report_as_committed():
                self.refresh_decisions()


def _choose_letter(
    template: LetterTemplate,
    values: DecisionValues,
    letter: str | None,
    title: str,
    replaced_decision: Decision | None,
) -> str:
    """Return `letter`, else that of `replaced_decision` if the reasons match, else a draft."""
    if values["verdict"] is not Verdict.SENT_BACK:
        return ""
    if letter is not None:
        return sanitize_text(letter)
    if (
        replaced_decision
        and replaced_decision.letter
        and set(replaced_decision.reasons) == set(values["reasons"])
    ):
        return replaced_decision.letter
    return template.draft_letter(values["reasons"], title)


def _restore_pending_note(transaction: StoreTransaction, reversed_entry: LogEntry) -> None:
    """Keep the note of an undone decision as the application's pending note."""
    if note := transaction.decisions.get_note(reversed_entry.previous_decision_id):
        transaction.applications.set_pending_note(reversed_entry.application_key, note)
