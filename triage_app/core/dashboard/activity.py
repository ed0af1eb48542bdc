"""Each reviewer's decisions in force, counted by day and by reviewer."""

from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.review.reader import ReviewReader
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus, Verdict
from triage_model.array_types import FloatArray, IntArray

# Every UTC offset is a multiple of this interval, so no interval spans a local midnight.
OFFSET_GRANULARITY_SECONDS = 15 * 60
# An imported time can be outside the range that the platform converts to a local date.
TIMESTAMP_RANGE = (2 * 86_400, 2**34)


class DecisionCounts(NamedTuple):
    """The individual decisions by verdict, and the number of decisions made in bulk."""

    approved_count: int = 0
    sent_back_count: int = 0
    unsure_count: int = 0
    bulk_count: int = 0

    @property
    def individual_count(self) -> int:
        return self.approved_count + self.sent_back_count + self.unsure_count


def build_activity_table(queue: ReviewQueue, review: ReviewReader | None) -> pd.DataFrame:
    """Return the columns reviewer, timestamp, status and is_bulk, with one row per decision.

    An application that several reviewers decided has a row for each, and none for its resolution.
    Undone, replaced and overruled decisions, and those on an earlier text, have no row.
    """
    columns, statuses = queue.decision_columns, queue.statuses.copy()
    shared_decisions = review.load_multi_reviewer_decisions() if review else {}
    is_included = ~np.isin(statuses, (*PENDING_STATUSES, ReviewStatus.DISPUTED))
    is_included[list(shared_decisions)] = False
    reviewer_codes, reviewers = columns.reviewers.take_snapshot()
    table = pd.DataFrame(
        {
            "reviewer": np.array(reviewers, object)[reviewer_codes[is_included]],
            "timestamp": columns.timestamps[is_included],
            "status": statuses[is_included],
            "is_bulk": columns.is_bulk[is_included],
        }
    )
    status_by_verdict = {verdict: ReviewStatus[verdict.name].value for verdict in Verdict}
    records = [
        (
            decision.reviewer,
            decision.decided_at,
            status_by_verdict[decision.verdict],
            decision.is_bulk,
        )
        for decisions in shared_decisions.values()
        for decision in decisions
        if decision.verdict
    ]
    return pd.concat([table, pd.DataFrame(records, columns=table.columns)]) if records else table


def count_by_day(activity: pd.DataFrame) -> dict[date, DecisionCounts]:
    """Return the counts of each day that has any, oldest first, in this computer's time zone."""
    ordinals = _to_local_ordinals(activity["timestamp"].to_numpy())
    counts = _count_by_key(activity, ordinals)
    return {date.fromordinal(ordinal): counts[ordinal] for ordinal in sorted(counts)}


def count_by_reviewer(activity: pd.DataFrame) -> dict[str, DecisionCounts]:
    """Return each reviewer's counts, by descending number of individual decisions."""
    counts = _count_by_key(activity, activity["reviewer"].to_numpy())
    return dict(sorted(counts.items(), key=lambda item: (-item[1].individual_count, item[0])))


def _count_by_key(activity: pd.DataFrame, keys: NDArray[Any]) -> dict[Any, DecisionCounts]:
    codes, distinct_keys = pd.factorize(keys)
    is_bulk, statuses = activity["is_bulk"].to_numpy(), activity["status"].to_numpy()
    masks = [
        ~is_bulk & (statuses == status.value)
        for status in (ReviewStatus.APPROVED, ReviewStatus.SENT_BACK, ReviewStatus.UNSURE)
    ]
    counts = [
        np.bincount(codes[mask], minlength=len(distinct_keys)).tolist()
        for mask in (*masks, is_bulk)
    ]
    return dict(zip(distinct_keys.tolist(), map(DecisionCounts, *counts), strict=True))


def _to_local_ordinals(timestamps: FloatArray) -> IntArray:
    intervals = np.clip(timestamps, *TIMESTAMP_RANGE) // OFFSET_GRANULARITY_SECONDS
    starts, indices = np.unique(intervals * OFFSET_GRANULARITY_SECONDS, return_inverse=True)
    return np.array([date.fromtimestamp(start).toordinal() for start in starts.tolist()], int)[
        indices
    ]
