"""Sorting and filtering of one batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.findings import Lane
from triage_app.core.config.preferences import SortOrder
from triage_app.core.form_fields import get_sort_values
from triage_app.core.queue.decision_columns import DecisionColumns
from triage_app.core.queue.filters import (
    Facet,
    FacetCounts,
    QueueFilter,
    build_check_facets,
    build_decision_facets,
    build_status_facet,
    build_text_facet,
)
from triage_app.core.queue.sampling import hash_ids_to_unit_interval
from triage_app.core.queue.search_index import TextSearch
from triage_app.core.scoring.batch_scoring import ScoredBatch, compute_ranks
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus
from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.schema import ColumnKind
from triage_model.progress import NULL_PROGRESS, Progress

SCORE_SORT_KEYS = ("rank", "certainty")
PRECOMPUTED_SORT_KEYS = ("title", "id", "submitted", "total_cost")
DEFAULT_SORT_ORDER = SortOrder()
EMPTY_FILTER = QueueFilter()
RowSelector = int | slice
ALL_ROWS = slice(None)
_IS_PENDING_BY_STATUS = np.isin(np.arange(max(ReviewStatus) + 1), PENDING_STATUSES)


@dataclass(frozen=True, eq=False)
class QueueResult:
    """The result of a queue query.

    `rows` are batch row indices in display order, of which the first `overdue_count` are overdue.
    `withheld_count` rows are excluded only because the probability filter would disclose their
    hidden score. `revealed_rows` have their score implied by the sort order or the probability
    filter, even when they are not on screen.
    """

    rows: IntArray
    facet_counts: FacetCounts
    overdue_count: int
    withheld_count: int
    revealed_rows: IntArray


class ReviewQueue:
    """Sorts and filters one scored batch.

    These attributes may be reassigned between queries: `statuses` (a `ReviewStatus` per row) and
    `decision_columns` (both normally the review service's live arrays), `collect_notes` (returns
    the notes to search, by row), `flags` (None until the checks finish), `blind_mask` (rows to
    review without their score), `audit_mask` (blind rows that the score orders list first) and
    `deadline_days` (the maximum waiting time, or None).

    Construction is cheap. `build_indexes` and `query_rows` are slow and may run concurrently.
    """

    def __init__(self, scored_batch: ScoredBatch) -> None:
        self.scored_batch = scored_batch
        self.statuses: IntArray = np.zeros(len(scored_batch.batch), np.int8)
        self.flags: BatchFlags | None = None
        self.blind_mask: BoolArray = np.zeros(len(scored_batch.batch), bool)
        self.audit_mask: BoolArray = np.zeros(len(scored_batch.batch), bool)
        self.deadline_days: int | None = None
        self.decision_columns = DecisionColumns(len(scored_batch.batch))
        self.collect_notes: Callable[[], Mapping[int, str]] = dict
        self._applications = scored_batch.batch.applications
        self._submission_dates = self._applications["submitted"].to_numpy().astype("datetime64[D]")
        self._text_search = TextSearch(scored_batch.batch)
        self._dense_rank_cache: dict[str, IntArray] = {}

    @property
    def pending_mask(self) -> BoolArray:
        return self.is_pending(ALL_ROWS)

    @property
    def hidden_score_mask(self) -> BoolArray:
        return self.is_score_hidden(ALL_ROWS)

    @property
    def overdue_mask(self) -> BoolArray:
        return self.is_overdue(ALL_ROWS)

    def is_pending(self, rows: RowSelector) -> BoolArray:
        """Return whether each of `rows` still needs a decision."""
        # Unlike `take`, indexing by one row keeps the GIL, so a repaint does not wait for it.
        return np.asarray(_IS_PENDING_BY_STATUS[self.statuses[rows]])

    def is_score_hidden(self, rows: RowSelector) -> BoolArray:
        """Return whether each of `rows` is blind and pending, so its score must not be shown."""
        return np.asarray((self.blind_mask[rows] | self.audit_mask[rows]) & self.is_pending(rows))

    def get_days_waiting(self, rows: RowSelector) -> FloatArray:
        """Return the calendar days since submission; NaN if unknown or the row is decided."""
        days = (np.datetime64(date.today()) - self._submission_dates[rows]) / np.timedelta64(1, "D")
        return np.where(self.is_pending(rows), np.maximum(days, 0), np.nan)

    def is_overdue(self, rows: RowSelector) -> BoolArray:
        """Return whether each of `rows` has waited longer than `deadline_days`."""
        if self.deadline_days is None:
            return np.zeros_like(self.statuses[rows], bool)
        return self.get_days_waiting(rows) > self.deadline_days

    def get_lane(self, row: int) -> Lane | None:
        """Return the lane of `row`, or None until the checks finish."""
        return self.flags.get_lane(row) if self.flags else None

    def build_indexes(self, progress: Progress = NULL_PROGRESS) -> None:
        """Precompute the sort and search indexes. This affects speed only, not results."""
        for key in PRECOMPUTED_SORT_KEYS:
            progress.raise_if_cancelled()
            self._get_dense_ranks(key)
        progress.raise_if_cancelled()
        _ = self._shuffled_rows
        self._text_search.build_index(progress)

    def query_rows(
        self,
        sort_order: SortOrder = DEFAULT_SORT_ORDER,
        queue_filter: QueueFilter = EMPTY_FILTER,
        progress: Progress = NULL_PROGRESS,
    ) -> QueueResult:
        """Return the rows that match `queue_filter`, overdue rows first, oldest to newest.

        `sort_order.key` is "rank" (highest probability first), "certainty" (nearest 50% first) or a
        batch column such as "submitted". Unknown values sort last, and ties are broken by rank.
        """
        query = queue_filter.search_query
        notes_by_row = self.collect_notes() if query else {}
        is_match = self._text_search.find_matching_rows(query, notes_by_row, progress)
        is_match = is_match & queue_filter.cost_range.contains_values(
            self.scored_batch.batch.get_numeric_column("total_cost")
        )
        for key, value_range in queue_filter.number_ranges.items():
            numbers = self.scored_batch.batch.extra_numbers[key].to_numpy(float)
            is_match &= value_range.contains_values(numbers)
        is_hidden = self.hidden_score_mask
        filters_by_score = (
            queue_filter.probability_range.low > 0 or queue_filter.probability_range.high < 1
        )
        is_withheld = is_hidden & filters_by_score
        is_in_range = (
            is_match
            & queue_filter.probability_range.contains_values(self.scored_batch.probabilities)
            & ~is_withheld
        )

        statuses = self.statuses.copy()
        facets = self._text_facets | {
            "statuses": build_status_facet(statuses),
            **build_decision_facets(self.decision_columns, statuses),
            **build_check_facets(self.flags, len(is_match)),
        }
        facet_masks = {
            name: facet.match_rows(getattr(queue_filter, name)) for name, facet in facets.items()
        }
        for key, facet in self._category_facets.items():
            facets[key] = facet
            facet_masks[key] = facet.match_rows(queue_filter.categories.get(key, ()))
        failed_facet_counts = np.sum(
            [~mask for mask in facet_masks.values()], axis=0, dtype=np.int16
        )
        counts = {
            name: facet.count_rows_by_option(
                is_in_range & (failed_facet_counts == ~facet_masks[name])
            )
            for name, facet in facets.items()
        }

        category_counts = {key: counts.pop(key) for key in self._category_facets}

        rows = self._sort_rows(
            np.flatnonzero(is_in_range & (failed_facet_counts == 0)), sort_order, is_hidden
        )
        is_overdue = self.overdue_mask[rows]
        if is_overdue.any():
            overdue_rows = _sort_rows_by_rank(rows[is_overdue], self._get_dense_ranks("submitted"))
            rows = np.concatenate([overdue_rows, rows[~is_overdue]])
        is_excluded = is_match & is_withheld & (failed_facet_counts == 0)
        revealed_rows = rows[
            ~is_hidden[rows] & (filters_by_score or sort_order.key in SCORE_SORT_KEYS)
        ]
        return QueueResult(
            rows,
            FacetCounts(**counts, categories=category_counts),
            int(is_overdue.sum()),
            int(is_excluded.sum()),
            revealed_rows,
        )

    def _sort_rows(
        self, rows: IntArray, sort_order: SortOrder, hidden_score_mask: BoolArray
    ) -> IntArray:
        sorts_by_score = sort_order.key in SCORE_SORT_KEYS
        positions = (
            self._certainty_positions
            if sort_order.key == "certainty"
            else self.scored_batch.ranks - 1
        )
        if sorts_by_score and sort_order.descending:
            positions = len(positions) - 1 - positions
        if hidden_score_mask.any():
            # A row with a hidden score gets a pseudorandom position, just before the row that has
            # that rank. These positions are evenly spaced and stable across decisions, so every
            # blind row is eventually reached.
            blind_rows = self._shuffled_rows[self.blind_mask[self._shuffled_rows]]
            decoy_positions = np.zeros_like(positions)
            decoy_positions[blind_rows] = (
                (np.arange(len(blind_rows)) + 0.5) * len(positions) / len(blind_rows)
            )
            positions = np.where(hidden_score_mask, 2 * decoy_positions, 2 * positions + 1)
            audit_rows = self._shuffled_rows[self.audit_mask[self._shuffled_rows]]
            positions += len(audit_rows)
            positions[audit_rows] = np.arange(len(audit_rows))
        rows = _sort_rows_by_rank(rows, positions)
        if sorts_by_score:
            return rows
        dense_ranks = self._get_dense_ranks(sort_order.key)
        if sort_order.descending:
            dense_ranks = np.where(
                dense_ranks < len(dense_ranks), len(dense_ranks) - 1 - dense_ranks, dense_ranks
            )
        return _sort_rows_by_rank(rows, dense_ranks)

    def _get_dense_ranks(self, sort_key: str) -> IntArray:
        """Return each row's zero-based dense rank in a column, or the row count if unknown."""
        if sort_key not in self._dense_rank_cache:
            column = pa.table({sort_key: get_sort_values(self.scored_batch.batch, sort_key)})[
                sort_key
            ]
            encoded = column.combine_chunks().dictionary_encode()
            values = encoded.dictionary
            if pa.types.is_large_string(values.type):
                values = pc.utf8_lower(pc.utf8_ltrim(values, " \"'“("))
                values = pc.if_else(pc.equal(values, ""), None, values)
            ranks = pc.if_else(values.is_valid(), pc.rank(values, tiebreaker="dense"), None)
            dense_ranks = ranks.take(encoded.indices).fill_null(len(encoded) + 1)
            self._dense_rank_cache[sort_key] = dense_ranks.to_numpy().astype(np.int64) - 1
        return self._dense_rank_cache[sort_key]

    @cached_property
    def _certainty_positions(self) -> IntArray:
        return compute_ranks(-np.abs(self.scored_batch.probabilities - 0.5)) - 1

    @cached_property
    def _shuffled_rows(self) -> IntArray:
        return np.argsort(hash_ids_to_unit_interval(self.scored_batch.batch), kind="stable")

    @cached_property
    def _category_facets(self) -> dict[str, Facet]:
        columns = self.scored_batch.batch.schema.get_columns(ColumnKind.CATEGORY)
        return {column.key: build_text_facet(self._applications[column.key]) for column in columns}

    @cached_property
    def _text_facets(self) -> dict[str, Facet]:
        return {
            "subjects": build_text_facet(self._applications["subjects"], ", "),
            "grades": build_text_facet(self._applications["grade"]),
            "states": build_text_facet(self._applications["state"]),
        }


def _sort_rows_by_rank(rows: IntArray, ranks: IntArray) -> IntArray:
    """Sort `rows` stably. Packing rank and position in one integer is faster than `argsort`."""
    packed = ranks[rows] << 32 | np.arange(len(rows))
    positions: IntArray = np.sort(packed) & 0xFFFFFFFF
    return rows[positions]
