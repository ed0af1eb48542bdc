"""The dashboard dialog: the batch's totals above five charts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLayout, QWidget

from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.dashboard import bars
from triage_app.gui.dashboard.bar_charts import make_column_chart, make_row_chart
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_statistic,
)
from triage_app.gui.widgets.icons import StatusIcon

if TYPE_CHECKING:
    from triage_app.core.dashboard.summary import Dashboard
    from triage_app.core.dashboard.time_saving import TimeSaving

DIALOG_SIZE = (1200, 670)
NO_DECISIONS_TEXT = "Nothing has been decided yet."


def show_dashboard(parent: QWidget, dashboard: Dashboard) -> None:
    charts = QGridLayout()
    charts.setSpacing(10)
    charts.setRowStretch(0, 1)
    charts.setRowStretch(1, 1)
    charts.addWidget(_make_day_card(dashboard), 0, 0, 1, 2)
    charts.addWidget(_make_reviewer_card(dashboard), 0, 2)
    for index, make_card in enumerate((_make_backlog_card, _make_score_card, _make_reason_card)):
        charts.addWidget(make_card(dashboard), 1, index)
        charts.setColumnStretch(index, 1)
    totals = make_row(
        *(make_statistic(*texts) for texts in _iter_totals(dashboard)), None, spacing=36
    )
    basis = describe_time_saving(dashboard.time_saving)
    dialog = BaseDialog(parent, "Dashboard", "Close")
    dialog.open_with_content(
        totals,
        *([make_label(basis, "muted", font_scale=0.9, wrap=True)] if basis else []),
        Stretch(charts),
        size=DIALOG_SIZE,
        buttons=[_make_legend(dashboard), None],
    )
    dialog.default_button.setFocus()


def describe_time_saving(saving: TimeSaving) -> str:
    """Return the basis of the estimate, or "" if nothing is fast-tracked."""
    if not saving.fast_tracked_count:
        return ""
    source = (
        f"the median of {saving.measurement_count:,} timed approvals in this batch"
        if saving.measurement_count
        else "assumed until enough approvals have been timed"
    )
    return (
        f"Time saved: {saving.fast_tracked_count:,} approved unread, at "
        f"{saving.reading_seconds:.0f} seconds each ({source}). "
        "Applications read for the audit are not counted."
    )


def _iter_totals(dashboard: Dashboard) -> Iterator[tuple[str, str]]:
    """Yield the value and caption of each total that applies to the batch."""
    statistics = dashboard.statistics
    yield f"{statistics.reviewed_count:,}", f"of {statistics.total_count:,} reviewed"
    overdue_count = dashboard.backlog.overdue_count
    yield (
        f"{statistics.pending_count:,}",
        f"to go, {overdue_count:,} overdue" if overdue_count else "to go",
    )
    if statistics.decisions_per_hour:
        yield f"{statistics.decisions_per_hour:,.0f}", "an hour, your recent pace"
    if statistics.remaining_hours:
        yield _format_hours(statistics.remaining_hours), "left at that pace"
    if amount := dashboard.approved_amount:
        suffix = f", and {amount.unknown_count:,} with no cost" if amount.unknown_count else ""
        yield formatting.format_money(amount.total), f"approved{suffix}"
    if seconds := dashboard.time_saving.saved_seconds:
        yield _format_hours(seconds / 3600), "saved by fast track"


def _format_hours(hours: float) -> str:
    return f"{max(hours * 60, 1):.0f} min" if hours < 1.5 else f"{hours:,.0f} hours"


def _make_legend(dashboard: Dashboard) -> QLayout:
    entries = [
        make_row(
            StatusIcon(status), make_label(f"{bars.LEGEND_LABELS[status]} {count:,}"), spacing=5
        )
        for status in bars.STACKING_ORDER
        if (count := dashboard.statistics.counts_by_status[status])
        or status not in (ReviewStatus.CHANGED, ReviewStatus.DISPUTED)
    ]
    return make_row(*entries, spacing=20)


def _make_day_card(dashboard: Dashboard) -> QWidget:
    title, counts_by_day = "Decisions by day", dashboard.counts_by_day
    if not counts_by_day:
        return _make_empty_card(title, NO_DECISIONS_TEXT)
    captions = []
    if len(counts_by_day) > bars.MAX_DAY_COUNT:
        captions.append(
            f"The last {bars.MAX_DAY_COUNT} of {len(counts_by_day):,} days with decisions"
        )
    if any(counts.bulk_count for counts in counts_by_day.values()):
        captions.append("+ decided in bulk")
    chart = make_column_chart(title, bars.build_day_bars(counts_by_day))
    return _make_card(title, formatting.DOT_SEPARATOR.join(captions), chart)


def _make_reviewer_card(dashboard: Dashboard) -> QWidget:
    title = "Decisions by reviewer"
    if not dashboard.counts_by_reviewer:
        return _make_empty_card(title, NO_DECISIONS_TEXT)
    reviewer_bars = bars.build_reviewer_bars(dashboard.counts_by_reviewer)
    caption = "+ decided in bulk" if any(bar.annotation for bar in reviewer_bars) else ""
    return _make_card(title, caption, make_row_chart(title, reviewer_bars, 0.3, shows_icons=True))


def _make_backlog_card(dashboard: Dashboard) -> QWidget:
    title, backlog = "Backlog by age", dashboard.backlog
    if not dashboard.statistics.pending_count:
        return _make_empty_card(title, "Nothing is waiting. Thank you!")
    if backlog.undated_count == dashboard.statistics.pending_count:
        return _make_empty_card(title, "The waiting applications have no submission dates.")
    caption = (
        f"Deadline: {formatting.format_count(backlog.deadline_days, 'day')}"
        if backlog.deadline_days
        else "Set a deadline in Preferences"
    )
    return _make_card(title, caption, make_row_chart(title, bars.build_backlog_bars(backlog), 0.48))


def _make_reason_card(dashboard: Dashboard) -> QWidget:
    title = "Send-back reasons"
    sent_back_count = dashboard.statistics.counts_by_status[ReviewStatus.SENT_BACK]
    if not dashboard.counts_by_reason:
        return _make_empty_card(title, "Nothing has been sent back with a reason.")
    chart = make_row_chart(
        title, bars.build_reason_bars(dashboard.counts_by_reason, sent_back_count), 0.65
    )
    return _make_card(title, f"Of {sent_back_count:,} sent back", chart)


def _make_score_card(dashboard: Dashboard) -> QWidget:
    title, hidden_count = "Applications by score", dashboard.hidden_count
    if hidden_count == dashboard.statistics.total_count:
        return _make_empty_card(title, "Every score is hidden.")
    chart = make_column_chart(title, bars.build_score_bars(dashboard.histogram))
    return _make_card(title, f"{hidden_count:,} hidden, left out" if hidden_count else "", chart)


def _make_empty_card(title: str, message: str) -> QWidget:
    label = make_label(message, "muted", wrap=True)
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return _make_card(title, "", label)


def _make_card(title: str, caption: str, content: QWidget) -> QWidget:
    caption_label = ElidedLabel("muted")
    caption_label.setText(caption)
    heading = make_row(make_label(title, "heading"), None, caption_label, margins=(6, 0, 6, 0))
    return make_frame("card", make_column(heading, Stretch(content), margins=(8, 10, 8, 8)))
