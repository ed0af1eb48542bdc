"""The reading time that fast track has saved."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from triage_app.core.fast_track_marker import has_fast_track_reason
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.review.statistics import MAX_INTERVAL_SECONDS
from triage_app.core.verdicts import ReviewStatus

MIN_MEASUREMENT_COUNT = 30
ASSUMED_READING_SECONDS = 120
# A shorter interval comes from a script or from one command that decides several applications.
MIN_READING_SECONDS = 2


class TimeSaving(NamedTuple):
    """`reading_seconds` is the median of `measurement_count` times, or assumed if that is 0.

    `fast_tracked_count` counts unread approvals only, so it is net of the audit's sample.
    """

    fast_tracked_count: int
    reading_seconds: float
    measurement_count: int

    @property
    def saved_seconds(self) -> float:
        return self.fast_tracked_count * self.reading_seconds


def estimate_time_saving(queue: ReviewQueue, activity: pd.DataFrame) -> TimeSaving:
    """Estimate it from `activity`, the result of `build_activity_table`.

    A reading time is the interval between an individual approval and the same reviewer's previous
    individual decision. Send-backs are not measured: they take longer, and are not fast-tracked.
    """
    codes, reason_lists = queue.decision_columns.reasons.take_snapshot()
    is_fast_tracked = np.array(list(map(has_fast_track_reason, reason_lists)))[codes]
    is_fast_tracked &= queue.decision_columns.is_bulk
    count = int(np.sum(is_fast_tracked & (queue.statuses == ReviewStatus.APPROVED.value)))

    decisions = activity[~activity["is_bulk"]].sort_values("timestamp", ignore_index=True)
    intervals = decisions.groupby("reviewer")["timestamp"].diff()
    intervals = intervals[
        intervals.between(MIN_READING_SECONDS, MAX_INTERVAL_SECONDS)
        & (decisions["status"] == ReviewStatus.APPROVED.value)
    ]
    if len(intervals) < MIN_MEASUREMENT_COUNT:
        return TimeSaving(count, ASSUMED_READING_SECONDS, 0)
    return TimeSaving(count, float(intervals.median()), len(intervals))
