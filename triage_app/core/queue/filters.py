"""Queue filters and their facet counts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from triage_app.core.checks.batch_flags import BatchFlags, list_flags
from triage_app.core.checks.findings import Lane, assign_lane
from triage_app.core.checks.flags import NO_FLAGS, CheckFlag
from triage_app.core.queue.decision_columns import DecisionColumns
from triage_app.core.verdicts import ReviewStatus
from triage_model.array_types import BoolArray, FloatArray, IntArray


class ValueRange(NamedTuple):
    """A closed interval. NaN is contained only in `UNBOUNDED_RANGE`."""

    low: float = -inf
    high: float = inf

    def contains_values(self, values: FloatArray) -> BoolArray:
        return ((values >= self.low) & (values <= self.high)) | (self == UNBOUNDED_RANGE)


UNBOUNDED_RANGE = ValueRange()


@dataclass(frozen=True)
class QueueFilter:
    """Criteria that a row must all satisfy.

    `probability_range` is within 0 to 1 and `cost_range` is in dollars. A collection matches if it
    is empty or contains any of the row's values; its options are the keys in `FacetCounts`.
    `categories` and `number_ranges` are by the key of a form's column.
    """

    search_query: str = ""
    probability_range: ValueRange = UNBOUNDED_RANGE
    cost_range: ValueRange = UNBOUNDED_RANGE
    statuses: Collection[ReviewStatus] = ()
    subjects: Collection[str] = ()
    grades: Collection[str] = ()
    states: Collection[str] = ()
    flags: Collection[CheckFlag] = ()
    lanes: Collection[Lane] = ()
    reviewers: Collection[str] = ()
    reasons: Collection[str] = ()
    categories: Mapping[str, Collection[str]] = field(default_factory=dict)
    number_ranges: Mapping[str, ValueRange] = field(default_factory=dict)


@dataclass(frozen=True)
class FacetCounts:
    """For each option of each facet, the number of rows that also pass all other criteria.

    Options are in display order. "" is an unknown subject, grade, state or reviewer.
    """

    statuses: dict[ReviewStatus, int]
    subjects: dict[str, int]
    grades: dict[str, int]
    states: dict[str, int]
    flags: dict[CheckFlag, int]
    lanes: dict[Lane, int]
    reviewers: dict[str, int]
    reasons: dict[str, int]
    categories: dict[str, dict[str, int]] = field(default_factory=dict)


class Facet:
    """One filterable attribute. `codes` has an index into `values_by_code` for each row."""

    def __init__(
        self, codes: IntArray, values_by_code: Sequence[Iterable[Any]], options: Sequence[Any]
    ) -> None:
        self._codes = codes
        self._code_count = len(values_by_code)
        self._index_by_option = {value: index for index, value in enumerate(options)}
        pairs = [
            (code, self._index_by_option[value])
            for code, values in enumerate(values_by_code)
            for value in values
        ]
        self._pair_codes, self._pair_option_indices = np.array(pairs, int).reshape(-1, 2).T

    def match_rows(self, selected_options: Collection[Any]) -> BoolArray:
        """Return a mask of rows with any selected option, or of all rows if none is selected."""
        if not selected_options:
            return np.ones(len(self._codes), bool)
        option_indices = [
            self._index_by_option[value]
            for value in selected_options
            if value in self._index_by_option
        ]
        is_selected_code = np.zeros(self._code_count, bool)
        is_selected_code[self._pair_codes[np.isin(self._pair_option_indices, option_indices)]] = (
            True
        )
        return is_selected_code[self._codes]

    def count_rows_by_option(self, row_mask: BoolArray) -> dict[Any, int]:
        """Return the number of rows in `row_mask` that have each option."""
        counts_by_code = np.bincount(self._codes[row_mask], minlength=self._code_count)
        totals = np.bincount(
            self._pair_option_indices, counts_by_code[self._pair_codes], len(self._index_by_option)
        )
        return dict(zip(self._index_by_option, totals.astype(int).tolist(), strict=True))


def build_status_facet(statuses: IntArray) -> Facet:
    """Build the facet of `statuses`, which has one `ReviewStatus` per row."""
    return Facet(statuses, [[status] for status in ReviewStatus], list(ReviewStatus))


def build_check_facets(flags: BatchFlags | None, row_count: int) -> dict[str, Facet]:
    """Build the flag and lane facets. If `flags` is None, no row matches any option."""
    if flags is None:
        codes: IntArray = np.zeros(row_count, np.int8)
        flag_values: list[list[CheckFlag]] = [[]]
        lane_values: list[list[Lane]] = [[]]
    else:
        codes, masks = flags.factorized_masks
        flag_values = [list_flags(mask) or [NO_FLAGS] for mask in masks]
        lane_values = [[assign_lane(mask)] for mask in masks]
    return {
        "flags": Facet(codes, flag_values, [*CheckFlag, NO_FLAGS]),
        "lanes": Facet(codes, lane_values, list(Lane)),
    }


def build_decision_facets(columns: DecisionColumns, statuses: IntArray) -> dict[str, Facet]:
    """Build the reviewer and send-back reason facets. A pending or disputed row has no option."""
    is_sent_back = statuses == ReviewStatus.SENT_BACK.value
    is_decided = is_sent_back | (statuses == ReviewStatus.APPROVED.value)
    is_decided |= statuses == ReviewStatus.UNSURE.value
    reviewer_codes, reviewers = columns.reviewers.take_snapshot()
    return {
        "reviewers": _build_masked_facet(
            reviewer_codes, [(name,) for name in reviewers], is_decided
        ),
        "reasons": _build_masked_facet(*columns.reasons.take_snapshot(), is_sent_back),
    }


def _build_masked_facet(
    codes: IntArray, values_by_code: Sequence[tuple[str, ...]], row_mask: BoolArray
) -> Facet:
    """Build a facet whose options are the values of the rows in `row_mask`."""
    is_used = np.bincount(codes[row_mask], minlength=len(values_by_code)) > 0
    used_values = [
        set(values if used else ()) for values, used in zip(values_by_code, is_used, strict=True)
    ]
    return Facet((codes + 1) * row_mask, [(), *used_values], _sort_options(used_values))


def _sort_options(values_by_code: Iterable[set[str]]) -> list[str]:
    return sorted(
        set().union(*values_by_code), key=lambda value: (not value, value.casefold(), value)
    )


def build_text_facet(column: "pd.Series[str]", separator: str | None = None) -> Facet:
    """Build a facet of a text column. With `separator`, a cell may hold several values."""
    codes, cells = pd.factorize(column)
    values_by_code = [set(cell.split(separator)) if separator else {cell} for cell in cells]
    return Facet(codes, values_by_code, _sort_options(values_by_code))
