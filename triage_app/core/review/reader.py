"""The read-only view of one batch's decisions and notes."""

from collections.abc import Iterable, Mapping
from threading import RLock

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from triage_app.core.queue.decision_columns import DecisionColumns
from triage_app.core.readers import LoadedBatch
from triage_app.core.review.decision_cache import DecisionCache
from triage_app.core.review.decision_history import ReviewerDecision, iter_version_decisions
from triage_app.core.review.diff import FieldDiff, compute_field_diffs
from triage_app.core.review.export_record import append_export_records
from triage_app.core.review.late_carts import find_late_cart_rows
from triage_app.core.review.statistics import build_decision_table
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.store import ReviewStore
from triage_app.core.storage.types import Decision, sanitize_text
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus


class ReviewReader:
    """The queries of `ReviewService`. Rows are indices into `loaded_batch.batch`."""

    def __init__(
        self, store: ReviewStore, loaded_batch: LoadedBatch, decision_cache: DecisionCache
    ) -> None:
        self.store, self.loaded_batch, self._cache = store, loaded_batch, decision_cache
        self._lock = RLock()

    @property
    def statuses(self) -> NDArray[np.int8]:
        """Each row's `ReviewStatus`, as a read-only view that reflects later changes."""
        view = self._cache.statuses.view()
        view.flags.writeable = False
        return view

    @property
    def decision_columns(self) -> DecisionColumns:
        return self._cache.columns

    @property
    def batch_id(self) -> str:
        return self._cache.batch_id

    @property
    def was_opened_here(self) -> bool:
        """Whether this computer opened the batch before. A replica also lists other members'."""
        return self._cache.was_registered and not self.store.login

    def was_decided_before(self, row: int) -> bool:
        """Return whether `row` has any logged decision, even an undone one.

        In a team, only this login's decisions count.
        """
        key = self._cache.keys_by_row.get(row, "")
        with self.store.open_read_transaction() as transaction:
            return transaction.log.has_entries(key, self.store.login)

    def find_late_cart_rows(self) -> list[int]:
        """Return the rows that are `CHANGED` only because a cart was added after the decision."""
        with self._lock, self.store.open_read_transaction() as transaction:
            rows = np.flatnonzero(self.statuses == ReviewStatus.CHANGED.value).tolist()
            decisions_by_row = {row: self._cache.decisions_by_row[row] for row in rows}
            return find_late_cart_rows(transaction, self.loaded_batch.batch, decisions_by_row)

    def get_decision(self, row: int) -> Decision | None:
        """Return the current decision of `row`. For a changed row, it is on the earlier text."""
        return self._cache.decisions_by_row.get(row)

    def get_earlier_decision(self, row: int) -> Decision | None:
        """Return the decision on an earlier version of `row`, if `row` is pending."""
        if self.statuses[row] not in PENDING_STATUSES:
            return None
        return self.get_decision(row) or self._cache.superseded_decisions.get(row)

    def list_superseding_rows(self) -> list[int]:
        """Return the rows that were resubmitted with a new time after a decision."""
        return list(self._cache.superseded_decisions)

    def get_note(self, row: int) -> str:
        """Return the note of the decision on `row`, or its pending note if it is undecided."""
        decision = None if self.statuses[row] in PENDING_STATUSES else self.get_decision(row)
        return decision.note if decision else self._cache.get_pending_note(row)

    def collect_notes(self, draft_notes: dict[int, str]) -> dict[int, str]:
        """Return the result of `get_note` for every row that has a note, or its `draft_notes`.

        It reads copies and takes no lock, so that a search does not wait for a write.
        """
        notes_by_row = self._cache.columns.notes_by_row.copy()
        rows = np.fromiter(notes_by_row, np.int64)
        for row in rows[np.isin(self.statuses[rows], PENDING_STATUSES)].tolist():
            del notes_by_row[row]
        notes_by_row |= {row: self.get_note(row) for row in self._cache.list_pending_note_rows()}
        return notes_by_row | {row: sanitize_text(note) for row, note in draft_notes.copy().items()}

    def load_multi_reviewer_decisions(self) -> dict[int, list[ReviewerDecision]]:
        """Return each reviewer's decision in force, for the decided rows with several reviewers."""
        with self._lock, self.store.open_read_transaction() as transaction:
            rows_by_key = {
                key: row
                for key in transaction.history.list_multi_reviewer_keys()
                if (row := self._cache.rows_by_key.get(key)) is not None
                and int(self._cache.statuses[row]) not in PENDING_STATUSES
            }
            decisions_by_row = {}
            for version in iter_version_decisions(transaction, rows_by_key):
                row = rows_by_key[version.application_key]
                if version.has_version(self._cache.decisions_by_row[row].version_id):
                    decisions_by_row[row] = version.reviewer_decisions
            return decisions_by_row

    def find_row(self, decision: Decision) -> int | None:
        """Return the row index of the application of `decision`, or None if it has none."""
        return self._cache.rows_by_key.get(decision.application_key)

    def find_rows(self, application_keys: Iterable[str]) -> set[int]:
        """Return the row indices of those `application_keys` that are in this batch."""
        with self._lock:
            return {
                self._cache.rows_by_key[key]
                for key in application_keys
                if key in self._cache.rows_by_key
            }

    def compute_diffs(self, row: int) -> list[FieldDiff]:
        """Return the fields changed since the decision on `row`; none if its text was erased."""
        decision = self.get_decision(row) or self.get_earlier_decision(row)
        before = self.store.load_content(decision) if decision else None
        (after,) = iter_contents(self.loaded_batch.batch, np.array([row]))
        return compute_field_diffs(before, after) if before else []

    def build_export_table(self, draft_notes: Mapping[int, str] | None = None) -> pa.Table:
        """Return the export's decision columns, aligned with the rows.

        `draft_notes` are unsaved notes by row index, which override the stored ones.
        """
        with self._lock:
            notes_by_row = {row: self.get_note(row) for row in self._cache.list_pending_note_rows()}
            notes_by_row |= {row: sanitize_text(note) for row, note in (draft_notes or {}).items()}
            table = build_decision_table(self.statuses, self._cache.decisions_by_row, notes_by_row)
            with self.store.open_read_transaction() as transaction:
                return append_export_records(table, transaction, self._cache)

    def refresh_decisions(self) -> list[int]:
        """Load changes made elsewhere, and return the affected rows. Every write also does this."""
        with self._lock, self.store.open_read_transaction() as transaction:
            return self._cache.apply_new_entries(transaction)

    def find_applicant_keys(self, row: int) -> set[str]:
        """Return the keys of the application of `row`, its earlier one and the teacher's others."""
        keys = self.store.find_keys_by_teacher(
            self.loaded_batch.batch.applications["teacher"].iloc[row]
        )
        superseded_keys = filter(None, [self._cache.superseded_keys.get(row)])
        return keys.union(superseded_keys, self.get_application_keys([row]))

    def get_application_keys(self, rows: Iterable[int]) -> set[str]:
        """Return the application keys of those `rows` that are in the store."""
        with self._lock:
            return {self._cache.keys_by_row[row] for row in rows if row in self._cache.keys_by_row}
