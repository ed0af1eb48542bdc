"""An in-memory cache of the store's decisions and notes for the rows of one batch."""

from collections.abc import Collection, Iterable
from copy import copy
from typing import Self

import numpy as np

from triage_app.core.queue.decision_columns import DecisionColumns
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.joined_batch import list_source_paths
from triage_app.core.review.decision_history import find_disputes
from triage_app.core.review.diff import has_edited_extra_answer
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.review.late_carts import find_newly_flagged_rows, has_new_cart_details
from triage_app.core.review.match_cache import (
    MIN_CACHED_MATCHES,
    RowMatch,
    load_matches,
    save_matches,
)
from triage_app.core.review.matching import ApplicationMatcher
from triage_app.core.review.superseded import find_superseded_keys
from triage_app.core.storage import Decision
from triage_app.core.storage.contents import ApplicationContent, iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.repositories.applications import PendingInserts
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import generate_id
from triage_app.core.verdicts import ReviewStatus
from triage_model.array_types import IntArray
from triage_model.progress import NULL_PROGRESS, Progress


class DecisionCache:
    """Maps the batch's rows to stored applications, and caches their statuses and decisions.

    The cache reflects the log up to `last_entry_number`. `notes_by_key` holds the pending notes of
    all batches. `superseded_keys` and `superseded_decisions` are by row: see `superseded.py`.
    """

    def __init__(self, loaded_batch: LoadedBatch) -> None:
        self._loaded_batch = loaded_batch
        self.identities = BatchIdentities(loaded_batch)
        self.batch_id = self.identities.fingerprint
        self._series_ids: dict[str, str] = {}  # by the batch id of each file
        self._changed_rows: IntArray | None = None  # not yet matched since `extend_batch`
        self._saved_match_count: int | None = None  # None unless the matches are cached
        self.was_registered = False
        self.last_entry_number: int | None = None
        self.statuses = np.zeros(len(loaded_batch.batch), np.int8)
        self.decisions_by_row: dict[int, Decision] = {}
        self.columns = DecisionColumns(len(loaded_batch.batch))
        self.notes_by_key: dict[str, str] = {}
        self.rows_by_key: dict[str, int] = {}
        self.keys_by_row: dict[int, str] = {}
        self.superseded_keys: dict[int, str] = {}
        self.superseded_decisions: dict[int, Decision] = {}
        self._digests_by_row: dict[int, VersionDigest] = {}

    def register_batch(self, transaction: StoreTransaction, series_id: str | None) -> None:
        """Save the batch in `series_id` or, if that is None, in its previous or its own series.

        Each added file of a joined batch is saved in its previous or its own series.
        """
        self.was_registered = transaction.batches.get_series_id(self.batch_id) is not None
        paths = list_source_paths(self._loaded_batch)
        for batch_id, path in zip(self._list_batch_ids(), paths, strict=True):
            chosen_id = series_id if batch_id == self.batch_id else None
            chosen_id = chosen_id or transaction.batches.get_series_id(batch_id) or batch_id
            transaction.batches.save_batch(batch_id, path.name, chosen_id)
            self._series_ids[batch_id] = chosen_id

    def extend_batch(self, joined_batch: LoadedBatch, changed_rows: IntArray) -> Self:
        """Return a copy for `joined_batch`, which replaces or appends `changed_rows`.

        Its next `apply_new_entries` matches only those rows.
        """
        cache, added_count = copy(self), len(joined_batch.batch) - len(self.statuses)
        for name, value in vars(self).items():
            if isinstance(value, dict):
                setattr(cache, name, value.copy())
        cache._loaded_batch, cache.identities = joined_batch, BatchIdentities(joined_batch)
        cache._changed_rows, cache._saved_match_count = changed_rows, 0
        cache.columns = self.columns.copy_padded(added_count)
        cache.statuses = np.pad(self.statuses, (0, added_count))
        cache.statuses[changed_rows] = ReviewStatus.TO_REVIEW
        for row in self.keys_by_row.keys() & changed_rows.tolist():
            del cache.rows_by_key[cache.keys_by_row.pop(row)]
            cache.decisions_by_row.pop(row, None)
        return cache

    def apply_new_entries(
        self, transaction: StoreTransaction, progress: Progress = NULL_PROGRESS
    ) -> list[int]:
        """Apply the entries logged since the last call, and return the affected row indices."""
        if (changed_rows := self._changed_rows) is not None:
            stored_keys = transaction.applications.list_keys()
            self._match_applications(transaction, stored_keys - self.rows_by_key.keys(), progress)
            matched_rows = self.keys_by_row.keys() & changed_rows.tolist()
            self._load_statuses(transaction, [self.keys_by_row[row] for row in matched_rows])
            self._changed_rows = None
            self._load_superseded(transaction)
        previous_notes = self.notes_by_key
        self.notes_by_key = transaction.applications.load_pending_notes()
        if self.last_entry_number is not None and (
            unmatched_keys := self.notes_by_key.keys() - previous_notes - self.rows_by_key.keys()
        ):
            self._match_applications(transaction, unmatched_keys, progress)
        last_entry_number = transaction.log.get_last_entry_number()
        if last_entry_number == self.last_entry_number:
            return []
        if self.last_entry_number is not None:
            changed_keys = transaction.log.find_keys_changed_since(self.last_entry_number)
            unknown_keys = changed_keys - self.rows_by_key.keys()
            if has_unknown_keys := bool(unknown_keys):
                self._match_applications(transaction, unknown_keys, progress)
            keys: Collection[str] = [key for key in changed_keys if key in self.rows_by_key]
        else:
            self._match_applications(transaction, None, progress)
            keys, has_unknown_keys = self.rows_by_key, True
        self._load_statuses(transaction, keys)
        if has_unknown_keys:
            self._load_superseded(transaction)
        self.last_entry_number = last_entry_number
        self._save_new_matches()
        return sorted(self.rows_by_key[key] for key in keys)

    def _load_statuses(self, transaction: StoreTransaction, keys: Collection[str]) -> None:
        current_decisions = transaction.decisions.get_current(keys)
        unchanged_keys = self._find_unchanged_keys(transaction, current_decisions)
        disputes = find_disputes(transaction, current_decisions)
        for key in keys:
            row = self.rows_by_key[key]
            if decision := current_decisions.get(key):
                status = (
                    ReviewStatus.DISPUTED
                    if key in disputes
                    else ReviewStatus[decision.verdict.name]
                )
                self.decisions_by_row[row] = decision
                self.columns.set_decision(row, decision)
                # NumPy converts an enum member much more slowly than an int.
                self.statuses[row] = int(status if key in unchanged_keys else ReviewStatus.CHANGED)
            else:
                self.statuses[row] = ReviewStatus.TO_REVIEW
                self.decisions_by_row.pop(row, None)

    def _load_superseded(self, transaction: StoreTransaction) -> None:
        self.superseded_keys = keys = find_superseded_keys(
            transaction, self._loaded_batch, self._list_batch_ids(), self.rows_by_key
        )
        decisions = transaction.decisions.get_current(keys.values())
        self.superseded_decisions = {
            row: decisions[key] for row, key in keys.items() if key in decisions
        }

    def _save_new_matches(self) -> None:
        """Cache the matches once their number has grown by a tenth, to amortise the cost."""
        saved_count, match_count = self._saved_match_count, len(self.keys_by_row)
        if saved_count is not None and match_count >= 1.1 * saved_count + MIN_CACHED_MATCHES:
            matches = (
                (key, row, self._digests_by_row[row]) for row, key in self.keys_by_row.items()
            )
            save_matches(self._loaded_batch, self.identities, matches)
            self._saved_match_count = match_count

    def _load_cached_matches(self, transaction: StoreTransaction) -> set[str] | None:
        """Add the cached matches, and return the stored keys left to match; None means all."""
        stored_keys = transaction.applications.list_keys()
        if min(len(stored_keys), len(self.statuses)) >= MIN_CACHED_MATCHES:
            matches = load_matches(self._loaded_batch, self.identities)
            self.add_matches(match for match in matches if match[0] in stored_keys)
        self._saved_match_count = len(self.rows_by_key)
        return stored_keys - self.rows_by_key.keys() if self.rows_by_key else None

    def _list_batch_ids(self) -> list[str]:
        """Return the batch id of each of the batch's files."""
        return [source.fingerprint for source in self.identities.sources] or [self.batch_id]

    def get_pending_note(self, row: int) -> str:
        key = self.keys_by_row.get(row) or self.superseded_keys.get(row, "")
        return self.notes_by_key.get(key, "")

    def list_pending_note_rows(self) -> list[int]:
        """Return the rows that may have a pending note. It is safe during a write."""
        rows = (self.rows_by_key.get(key) for key in list(self.notes_by_key))
        return [*(row for row in rows if row is not None), *self.superseded_keys]

    def store_versions(
        self, transaction: StoreTransaction, contents_by_row: dict[int, ApplicationContent]
    ) -> list[tuple[RowMatch, str]]:
        """Insert any new applications and versions; return each row's match and version id.

        Pass the matches to `add_matches` after the transaction commits.
        """
        digests_by_key = transaction.applications.load_digests(
            [self.keys_by_row[row] for row in contents_by_row if row in self.keys_by_row]
        )
        pending, matches, batch_ids = PendingInserts(), [], self._list_batch_ids()
        for row, content in contents_by_row.items():
            key, digest = self.keys_by_row.get(row), VersionDigest.from_content(content)
            if key is None:
                pending.add_application(
                    key := generate_id(),
                    batch_ids[self.identities.source_indices[row]],
                    self.identities.get_identity(row, content),
                )
            digests = digests_by_key.get(key, {})
            # A compatible version with other questions would not record the current answers.
            version_ids = [
                id_
                for id_, stored in digests.items()
                if stored.is_superset_of(digest) and stored.text_digest == digest.text_digest
            ]
            if (decision := self.decisions_by_row.get(row)) and decision.version_id in version_ids:
                version_id = decision.version_id
            elif version_ids:
                version_id = version_ids[0]
            else:
                pending.add_version(version_id := generate_id(), key, digest, content)
            matches.append(((key, row, digest), version_id))
        transaction.applications.insert_pending(pending)
        return matches

    def add_matches(self, row_matches: Iterable[RowMatch]) -> None:
        for key, row, digest in row_matches:
            self.rows_by_key[key] = row
            self.keys_by_row[row] = key
            self._digests_by_row[row] = digest

    def _find_unchanged_keys(
        self, transaction: StoreTransaction, current_decisions: dict[str, Decision]
    ) -> set[str]:
        """Return the keys whose rows still match the version that was decided.

        A cart that was added later counts as a change only if it raises a new flag.
        """
        digests_by_key = transaction.applications.load_digests(current_decisions)
        unchanged_keys, late_decisions, remapped_rows = set(), {}, {}
        for key, decision in current_decisions.items():
            row = self.rows_by_key[key]
            decided, current = digests_by_key[key][decision.version_id], self._digests_by_row[row]
            if decided == current:
                unchanged_keys.add(key)
                continue
            if decided.is_compatible_with(current):
                unchanged_keys.add(key)
                if decided.text_digest != current.text_digest:
                    remapped_rows[decision.version_id] = row
            if has_new_cart_details(decided, current):
                late_decisions[row] = decision
        flagged_rows = find_newly_flagged_rows(
            transaction, self._loaded_batch.batch, late_decisions
        )
        edited_rows = self._find_edited_rows(transaction, remapped_rows)
        return unchanged_keys - {self.keys_by_row[row] for row in flagged_rows | edited_rows}

    def _find_edited_rows(
        self, transaction: StoreTransaction, rows_by_version: dict[str, int]
    ) -> set[int]:
        """Return the rows that have an edited answer which their version stored as `extra_*`."""
        if not rows_by_version:
            return set()
        stored = transaction.applications.load_contents(rows_by_version)
        stored_by_row = {rows_by_version[version_id]: stored[version_id] for version_id in stored}
        rows = sorted(stored_by_row)
        contents = iter_contents(self._loaded_batch.batch, np.array(rows, int))
        return {
            row
            for row, content in zip(rows, contents, strict=True)
            if has_edited_extra_answer(stored_by_row[row], content)
        }

    def _match_applications(
        self,
        transaction: StoreTransaction,
        application_keys: Collection[str] | None,
        progress: Progress,
    ) -> None:
        if application_keys is None:
            application_keys = self._load_cached_matches(transaction)
        is_unmatched = np.ones(len(self.statuses), bool)
        is_unmatched[list(self.keys_by_row)] = False
        matcher = ApplicationMatcher(
            transaction,
            self._loaded_batch.batch,
            self.identities,
            application_keys,
            is_unmatched,
            progress,
        )
        series_ids = [self._series_ids.get(id_, id_) for id_ in self._list_batch_ids()]
        rows_by_key = matcher.map_keys_to_rows(series_ids)
        self.add_matches(
            (key, row, matcher.digests_by_row[row]) for key, row in rows_by_key.items()
        )
