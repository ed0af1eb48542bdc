"""Matches a batch's rows to the applications in the store."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers import LoadedBatch
from triage_app.core.review.identity import (
    BatchIdentities,
    MatchCandidate,
    match_candidates,
    strip_leading_zeros,
)
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.tolerance import find_long_numbers
from triage_model.array_types import BoolArray
from triage_model.data.batch import Batch
from triage_model.progress import NULL_PROGRESS, Progress


@dataclass(frozen=True)
class EarlierBatch:
    """A series of batches that a file may continue.

    `match_count` of its stored applications match rows of the file, and `same_text_count` of those
    have the same text. `name` and `opened_at` belong to its latest file.
    """

    id: str
    name: str
    opened_at: datetime
    match_count: int
    same_text_count: int


def find_earlier_batches(
    store: ReviewStore, loaded_batch: LoadedBatch, progress: Progress = NULL_PROGRESS
) -> list[EarlierBatch]:
    """Return the batches that `loaded_batch` may continue, most likely first.

    The list is empty if no row is ambiguous, if the file was opened before, or if it has nothing in
    common with an earlier batch.
    """
    identities = BatchIdentities(loaded_batch)
    if not identities.is_ambiguous.any():
        return []
    with store.open_read_transaction() as transaction:
        batches = transaction.batches.list_batches()
        if any(batch.id == identities.fingerprint for batch in batches):
            return []
        matcher = ApplicationMatcher(transaction, loaded_batch.batch, identities, progress=progress)
    earlier_batches = []
    for series_id, latest in {batch.series_id: batch for batch in batches}.items():
        pairs = [
            pair
            for pair in matcher.match_within_series(series_id)
            if identities.is_ambiguous[int(pair[0].row_or_key)]
        ]
        if pairs:
            same_text_count = sum(row.text_digest == stored.text_digest for row, stored in pairs)
            opened_at = datetime.fromtimestamp(latest.opened_at, UTC)
            earlier_batches.append(
                EarlierBatch(series_id, latest.name, opened_at, len(pairs), same_text_count)
            )
    return sorted(
        earlier_batches, key=lambda batch: (batch.same_text_count, batch.match_count), reverse=True
    )


class ApplicationMatcher:
    """Matches the rows in `unmatched_mask` to `application_keys`; by default, all rows to all keys.

    Text is read only from rows that share an id, a title or a time with a stored application.
    """

    def __init__(
        self,
        transaction: StoreTransaction,
        batch: Batch,
        identities: BatchIdentities,
        application_keys: Collection[str] | None = None,
        unmatched_mask: BoolArray | bool = True,
        progress: Progress = NULL_PROGRESS,
    ) -> None:
        is_candidate_row, candidate_keys, needs_text_match = _filter_candidates_by_id(
            transaction, identities, application_keys
        )
        self._source_indices = identities.source_indices
        self._candidates_by_series: dict[str, list[MatchCandidate]] = defaultdict(list)
        versions = transaction.applications.iter_version_identities(candidate_keys)
        for key, series_id, text_digest, identity in versions:
            self._candidates_by_series[series_id].append(MatchCandidate(key, identity, text_digest))
        all_stored = [
            candidate for group in self._candidates_by_series.values() for candidate in group
        ]
        if needs_text_match:
            is_candidate_row |= identities.is_ambiguous & identities.match_title_or_time(all_stored)
        is_candidate_row |= identities.find_rounding_candidates(all_stored)

        row_indices = np.flatnonzero(is_candidate_row & unmatched_mask)
        self.digests_by_row: dict[int, VersionDigest] = {}
        self._row_candidates = []
        contents = iter_contents(batch, row_indices, progress)
        for row, content in zip(row_indices.tolist(), contents, strict=True):
            self.digests_by_row[row] = digest = VersionDigest.from_content(content)
            self._row_candidates.append(
                identities.build_candidate(row, content, digest.text_digest)
            )
        self._certain_pairs = match_candidates(
            self._row_candidates, all_stored, is_same_series=False
        )
        self._matched_rows_and_keys = {
            candidate.row_or_key for pair in self._certain_pairs for candidate in pair
        }

    def match_within_series(
        self, series_id: str, row_mask: BoolArray | None = None
    ) -> list[tuple[MatchCandidate, MatchCandidate]]:
        """Return the additional pairs if `row_mask`, by default every row, is in `series_id`."""
        stored = [
            candidate
            for candidate in self._candidates_by_series[series_id]
            if candidate.row_or_key not in self._matched_rows_and_keys
        ]
        rows = (
            [
                candidate
                for candidate in self._row_candidates
                if candidate.row_or_key not in self._matched_rows_and_keys
                and (row_mask is None or row_mask[int(candidate.row_or_key)])
            ]
            if stored
            else []
        )
        return match_candidates(rows, stored, is_same_series=True)

    def map_keys_to_rows(self, series_ids: Sequence[str]) -> dict[str, int]:
        """Return the row index of each matched application, by key.

        `series_ids` has the series of each of the batch's files.
        """
        pairs = self._certain_pairs.copy()
        for series_id in set(series_ids):
            is_in_series = (np.array(series_ids) == series_id)[self._source_indices]
            pairs += self.match_within_series(series_id, is_in_series)
        return {str(stored.row_or_key): int(row.row_or_key) for row, stored in pairs}


def _filter_candidates_by_id(
    transaction: StoreTransaction,
    identities: BatchIdentities,
    application_keys: Collection[str] | None,
) -> tuple[BoolArray, list[str], bool]:
    """Return a mask of candidate rows, the candidate keys, and whether ids can miss matches."""
    stored = transaction.applications.list_source_ids(application_keys)
    source_ids = [source_id for _, source_id, _ in stored]
    stored_ids = strip_leading_zeros(pa.array(source_ids, pa.large_string()))
    lacks_id = ~np.array([has_id for _, _, has_id in stored], bool)
    row_mask = np.array(pc.is_in(identities.normalized_ids, stored_ids))
    key_mask = np.array(pc.is_in(stored_ids, identities.normalized_ids.filter(row_mask)), bool)
    if identities.has_long_id.any():
        key_mask |= find_long_numbers(stored_ids)
    needs_text_match = (lacks_id | ~identities.has_id.any()) & identities.is_ambiguous.any()
    keys = [stored[index][0] for index in np.flatnonzero(key_mask | needs_text_match)]
    return row_mask, keys, bool(needs_text_match.any())
