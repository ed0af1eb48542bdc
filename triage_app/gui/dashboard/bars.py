"""Converts the dashboard's statistics to labelled bars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.dashboard.bar_charts import Bar, abbreviate_count

if TYPE_CHECKING:
    from triage_app.core.dashboard.activity import DecisionCounts
    from triage_app.core.dashboard.backlog import AgeBin, Backlog

MAX_DAY_COUNT = 12
# The order of a bar's segments, from its baseline.
STACKING_ORDER = (
    *(status for status in ReviewStatus if status is not ReviewStatus.TO_REVIEW),
    ReviewStatus.TO_REVIEW,
)
LEGEND_LABELS = formatting.STATUS_LABELS | {ReviewStatus.CHANGED: "Changed"}


def build_day_bars(counts_by_day: Mapping[date, DecisionCounts]) -> list[Bar]:
    """Return `MAX_DAY_COUNT` bars, for consecutive days if these cover all decisions.

    Otherwise, the days without decisions are omitted, and the bars are for the latest of the rest.
    """
    from triage_app.core.dashboard.activity import DecisionCounts  # imports pandas

    days = list(counts_by_day)[-MAX_DAY_COUNT:]
    if (days[-1] - days[0]).days < MAX_DAY_COUNT and len(days) == len(counts_by_day):
        days = [days[-1] - timedelta(offset) for offset in reversed(range(MAX_DAY_COUNT))]
    return [
        _build_decision_bar(
            f"{day.day} {day:%b}",
            f"{day:%A} {day.day} {day:%B %Y}",
            counts_by_day.get(day, DecisionCounts()),
        )
        for day in days
    ]


def build_reviewer_bars(counts_by_reviewer: Mapping[str, DecisionCounts]) -> list[Bar]:
    return [
        _build_decision_bar(name or "No name", name or "No name", counts)
        for name, counts in counts_by_reviewer.items()
    ]


def build_reason_bars(counts_by_reason: Mapping[str, int], sent_back_count: int) -> list[Bar]:
    return [
        Bar(
            reason,
            {ReviewStatus.SENT_BACK: count},
            f"{reason}: {count:,} of {sent_back_count:,} sent back",
        )
        for reason, count in counts_by_reason.items()
    ]


def build_backlog_bars(backlog: Backlog) -> list[Bar]:
    """Return one bar per age bin. Overdue bins have the warning colour of a send-back."""
    entries = [
        (_format_age_bin(age_bin), age_bin.row_count, age_bin.is_overdue)
        for age_bin in backlog.bins
    ]
    if backlog.undated_count:
        entries.append(("No date", backlog.undated_count, False))
    return [
        Bar(
            label,
            {ReviewStatus.SENT_BACK if is_overdue else ReviewStatus.TO_REVIEW: count},
            f"{label}: {formatting.format_count(count, 'application')}",
        )
        for label, count, is_overdue in entries
    ]


def build_score_bars(histogram: Sequence[Mapping[ReviewStatus, int]]) -> list[Bar]:
    bars = []
    for index, counts in enumerate(histogram):
        low, high = (100 * edge // len(histogram) for edge in (index, index + 1))
        stacked_counts = {status: counts[status] for status in STACKING_ORDER}
        description = f"Score {low} to {high}: {_describe_counts(stacked_counts) or 'none'}"
        bars.append(Bar(f"{low}+", stacked_counts, description))
    return bars


def _build_decision_bar(label: str, full_label: str, counts: DecisionCounts) -> Bar:
    segments = {
        ReviewStatus.APPROVED: counts.approved_count,
        ReviewStatus.SENT_BACK: counts.sent_back_count,
        ReviewStatus.UNSURE: counts.unsure_count,
    }
    parts = [
        _describe_counts(segments),
        f"{counts.bulk_count:,} in bulk" if counts.bulk_count else "",
    ]
    description = f"{full_label}: {', '.join(filter(None, parts)) or 'no decisions'}"
    annotation = f"+{abbreviate_count(counts.bulk_count)}" if counts.bulk_count else ""
    return Bar(label, segments, description, annotation)


def _describe_counts(counts: Mapping[ReviewStatus, int]) -> str:
    return ", ".join(
        f"{count:,} {LEGEND_LABELS[status].lower()}" for status, count in counts.items() if count
    )


def _format_age_bin(age_bin: AgeBin) -> str:
    if age_bin.max_days is None:
        text = f"{age_bin.min_days}+ days"
    elif age_bin.max_days == age_bin.min_days:
        text = formatting.format_count(age_bin.min_days, "day")
    else:
        text = f"{age_bin.min_days}\N{EN DASH}{age_bin.max_days} days"
    return f"{text}, overdue" if age_bin.is_overdue else text
