"""The pending applications, counted by their waiting time."""

from typing import NamedTuple

import numpy as np

from triage_app.core.queue.queue import ALL_ROWS, ReviewQueue

DEFAULT_UPPER_BOUNDS_DAYS = (7, 14, 30, 90)


class AgeBin(NamedTuple):
    """A closed range of days. `max_days` is None in the last bin."""

    min_days: int
    max_days: int | None
    row_count: int
    is_overdue: bool


class Backlog(NamedTuple):
    """The `undated_count` rows have no submission date, and are in no bin."""

    bins: list[AgeBin]
    undated_count: int
    deadline_days: int | None

    @property
    def overdue_count(self) -> int:
        return sum(age_bin.row_count for age_bin in self.bins if age_bin.is_overdue)


def compute_backlog(queue: ReviewQueue) -> Backlog:
    """Bin the pending rows. The deadline is an upper bound, so no bin is partly overdue."""
    deadline = queue.deadline_days
    upper_bounds = (
        DEFAULT_UPPER_BOUNDS_DAYS
        if deadline is None
        else sorted({deadline // 3, 2 * deadline // 3, deadline, 2 * deadline})
    )
    days = queue.get_days_waiting(ALL_ROWS)[queue.pending_mask]
    is_undated = np.isnan(days)
    counts = np.bincount(
        np.searchsorted(upper_bounds, days[~is_undated]), minlength=len(upper_bounds) + 1
    )
    lower_bounds = [0, *(bound + 1 for bound in upper_bounds)]
    bins = [
        AgeBin(low, high, count, deadline is not None and low > deadline)
        for low, high, count in zip(
            lower_bounds, [*upper_bounds, None], counts.tolist(), strict=True
        )
    ]
    return Backlog(bins, int(is_undated.sum()), deadline)
