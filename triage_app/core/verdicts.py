"""Verdicts, review statuses and their counts. Imported at start-up, so it has no heavy imports."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Verdict(StrEnum):
    """The outcome of a decision. The values are stored."""

    APPROVED = "approved"
    SENT_BACK = "sent back"
    UNSURE = "unsure"


# Cells of an export: the decision of a disputed row, and whether a decision was made in bulk.
DISPUTED_LABEL = "disputed"
BULK_CELLS = {True: "yes", False: "no"}


class ReviewStatus(IntEnum):
    """A row's state in the queue."""

    TO_REVIEW = 0
    APPROVED = 1
    SENT_BACK = 2
    UNSURE = 3
    CHANGED = 4  # edited since its decision, so it is in the queue again
    DISPUTED = 5  # approved by one reviewer and sent back by another, and not resolved


PENDING_STATUSES = (ReviewStatus.TO_REVIEW, ReviewStatus.CHANGED)


@dataclass(frozen=True)
class ReviewStatistics:
    """`decisions_per_hour` is the reviewer's recent rate, or None with too few decisions."""

    counts_by_status: dict[ReviewStatus, int]
    decisions_per_hour: float | None

    @property
    def total_count(self) -> int:
        return sum(self.counts_by_status.values())

    @property
    def pending_count(self) -> int:
        return (
            self.counts_by_status[ReviewStatus.TO_REVIEW]
            + self.counts_by_status[ReviewStatus.CHANGED]
        )

    @property
    def reviewed_count(self) -> int:
        return self.total_count - self.pending_count

    @property
    def remaining_hours(self) -> float | None:
        return self.pending_count / self.decisions_per_hour if self.decisions_per_hour else None
