"""The keys assigned at publication, so that all members' decisions refer to the same rows."""

from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from triage_app.core.readers import LoadedBatch
from triage_app.core.review.decision_cache import DecisionCache
from triage_app.core.review.match_cache import RowMatch
from triage_app.core.storage import Decision, ReviewStore
from triage_app.core.storage.contents import ApplicationContent, iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.repositories.applications import PendingInserts
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.tables import applications_table
from triage_app.core.team.replica import UNSENT_CONDITION, outbox_table
from triage_app.core.verdicts import PENDING_STATUSES
from triage_model.array_types import BoolArray
from triage_model.progress import NULL_PROGRESS, Progress

KEY_DTYPE = np.dtype("S32")


# The Arrow columns and SQL parameters of the `PublishedKeys` fields, in field order.
KEY_COLUMNS = ("applications", "versions")


class PublishedKeys(NamedTuple):
    """Each row's application key and version id, as arrays of `KEY_DTYPE`."""

    application_keys: NDArray[np.bytes_]
    version_ids: NDArray[np.bytes_]

    def to_columns(self) -> dict[str, NDArray[np.bytes_]]:
        return dict(zip(KEY_COLUMNS, self, strict=True))

    def match_applications(self, keys: Collection[str]) -> BoolArray:
        return np.isin(self.application_keys, np.array(list(keys), KEY_DTYPE))


def compute_published_keys(
    store: ReviewStore, loaded_batch: LoadedBatch, progress: Progress
) -> tuple[str, PublishedKeys]:
    """Return the batch id and row keys. Applications already in `store` keep their keys."""
    decision_cache, row_count = DecisionCache(loaded_batch), len(loaded_batch.batch)
    with store.open_read_transaction() as transaction:
        decision_cache.apply_new_entries(transaction, progress.create_subrange(0, 0))
    keys = PublishedKeys(np.empty(row_count, KEY_DTYPE), np.empty(row_count, KEY_DTYPE))
    for row, content in enumerate(
        iter_contents(loaded_batch.batch, np.arange(row_count), progress)
    ):
        if not (key := decision_cache.keys_by_row.get(row)):
            source_id, *other_fields = decision_cache.identities.get_identity(row, content)
            key = _compute_key(source_id.lstrip("0"), other_fields)
            if decision_cache.identities.is_ambiguous[row] or key in decision_cache.rows_by_key:
                key = _compute_key(decision_cache.batch_id, row)
        keys.application_keys[row] = key
        is_new = decision_cache.statuses[row] in PENDING_STATUSES
        keys.version_ids[row] = (
            _compute_key(key, *VersionDigest.from_content(content))
            if is_new
            else decision_cache.decisions_by_row[row].version_id
        )
    return decision_cache.batch_id, keys


class PublishedDecisionCache(DecisionCache):
    """A cache that looks rows up by published key, because the admin's client has matched them."""

    def __init__(
        self, loaded_batch: LoadedBatch, published_keys: PublishedKeys, batch_id: str
    ) -> None:
        super().__init__(loaded_batch)
        self.batch_id = batch_id  # erasing rows changes the fingerprint, but not this id
        self._published_keys = published_keys
        self._key_sort_order = np.argsort(published_keys.application_keys)
        self._rejected_operation_ids: set[str] = set()

    def apply_new_entries(
        self, transaction: StoreTransaction, progress: Progress = NULL_PROGRESS
    ) -> list[int]:
        query = select(outbox_table.c.step).where(~UNSENT_CONDITION)
        rejected = set(transaction.connection.scalars(query))
        if not rejected <= self._rejected_operation_ids:
            self.last_entry_number = None  # rejection deletes entries, so reload the whole log
        self._rejected_operation_ids = rejected
        return super().apply_new_entries(transaction, progress)

    def store_versions(
        self, transaction: StoreTransaction, contents_by_row: dict[int, ApplicationContent]
    ) -> list[tuple[RowMatch, str]]:
        pending, matches = PendingInserts(), []
        for row, content in contents_by_row.items():
            key, version_id = (key_array[row].decode() for key_array in self._published_keys)
            digest = VersionDigest.from_content(content)
            pending.add_application(key, self.batch_id, self.identities.get_identity(row, content))
            pending.add_version(version_id, key, digest, content)
            matches.append(((key, row, digest), version_id))
        for table, rows in pending.items():
            transaction.connection.execute(insert(table).on_conflict_do_nothing(), rows)
        return matches

    def _find_unchanged_keys(
        self, transaction: StoreTransaction, current_decisions: dict[str, Decision]
    ) -> set[str]:
        version_ids = self._published_keys.version_ids
        return {
            key
            for key, decision in current_decisions.items()
            if version_ids[self.rows_by_key[key]].decode() == decision.version_id
        }

    def _match_applications(
        self,
        transaction: StoreTransaction,
        application_keys: Collection[str] | None,
        progress: Progress,
    ) -> None:
        stored_keys = list(
            transaction.connection.scalars(select(applications_table.c.id))
            if application_keys is None
            else application_keys
        )
        published_keys, stored_array = (
            self._published_keys.application_keys,
            np.array(stored_keys, KEY_DTYPE),
        )
        rows = self._key_sort_order.take(
            np.searchsorted(published_keys, stored_array, sorter=self._key_sort_order), mode="clip"
        )
        for index in np.flatnonzero(published_keys[rows] == stored_array):
            key, row = stored_keys[index], int(rows[index])
            self.rows_by_key[key], self.keys_by_row[row] = row, key


def _compute_key(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[: KEY_DTYPE.itemsize]
