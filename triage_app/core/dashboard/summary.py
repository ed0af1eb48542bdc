"""Everything that the dashboard displays. It names no application and uses no hidden score."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from triage_app.core.dashboard.activity import (
    DecisionCounts,
    build_activity_table,
    count_by_day,
    count_by_reviewer,
)
from triage_app.core.dashboard.backlog import Backlog, compute_backlog
from triage_app.core.dashboard.time_saving import TimeSaving, estimate_time_saving
from triage_app.core.queue.filters import build_decision_facets
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.review import ReviewService
from triage_app.core.verdicts import ReviewStatistics, ReviewStatus

HISTOGRAM_BIN_COUNT = 10


class ApprovedAmount(NamedTuple):
    """The total cost of the approved applications, of which `unknown_count` have no cost."""

    total: float
    unknown_count: int


@dataclass(frozen=True)
class Dashboard:
    """The statistics of a whole batch, whatever the queue's filters.

    `histogram` has the counts by status in equal bins of probability from 0 to 1, and omits the
    `hidden_count` rows whose score is hidden. `approved_amount` is None if no row has a cost.
    """

    statistics: ReviewStatistics
    counts_by_day: dict[date, DecisionCounts]
    counts_by_reviewer: dict[str, DecisionCounts]
    counts_by_reason: dict[str, int]
    backlog: Backlog
    approved_amount: ApprovedAmount | None
    time_saving: TimeSaving
    histogram: list[dict[ReviewStatus, int]]
    hidden_count: int


def compute_dashboard(queue: ReviewQueue, review: ReviewService | None = None) -> Dashboard:
    """Summarise `queue`. `review` is its service, or None if it is read-only. Reads the store."""
    activity = build_activity_table(queue, review)
    counts = np.bincount(queue.statuses, minlength=len(ReviewStatus)).tolist()
    rate = review.compute_statistics().decisions_per_hour if review else None
    return Dashboard(
        ReviewStatistics(dict(zip(ReviewStatus, counts, strict=True)), rate),
        count_by_day(activity),
        count_by_reviewer(activity),
        _count_by_reason(queue),
        compute_backlog(queue),
        _sum_approved_costs(queue),
        estimate_time_saving(queue, activity),
        _compute_histogram(queue),
        int(queue.hidden_score_mask.sum()),
    )


def _count_by_reason(queue: ReviewQueue) -> dict[str, int]:
    facet = build_decision_facets(queue.decision_columns, queue.statuses.copy())["reasons"]
    counts = facet.count_rows_by_option(np.ones(len(queue.statuses), bool))
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def _sum_approved_costs(queue: ReviewQueue) -> ApprovedAmount | None:
    costs = queue.scored_batch.batch.get_numeric_column("total_cost")
    is_known = np.isfinite(costs)
    if not is_known.any():
        return None
    is_approved = queue.statuses == ReviewStatus.APPROVED.value
    return ApprovedAmount(
        float(costs[is_approved & is_known].sum(dtype=np.float64)),
        int(np.sum(is_approved & ~is_known)),
    )


def _compute_histogram(queue: ReviewQueue) -> list[dict[ReviewStatus, int]]:
    is_visible = ~queue.hidden_score_mask
    bin_indices = (queue.scored_batch.probabilities[is_visible] * HISTOGRAM_BIN_COUNT).astype(int)
    counts = np.zeros((HISTOGRAM_BIN_COUNT, len(ReviewStatus)), int)
    np.add.at(
        counts, (bin_indices.clip(max=HISTOGRAM_BIN_COUNT - 1), queue.statuses[is_visible]), 1
    )
    return [dict(zip(ReviewStatus, bin_counts, strict=True)) for bin_counts in counts.tolist()]
