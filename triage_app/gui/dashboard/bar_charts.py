"""Stacked bar charts, as lists in which the keyboard and screen readers reach each bar."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetricsF
from PySide6.QtWidgets import QScrollArea, QWidget

from triage_app.core.verdicts import ReviewStatus
from triage_app.gui.review.chart_list import INSET_PX, ChartListView, ChartRow, PaintContext
from triage_app.gui.widgets import painting
from triage_app.gui.widgets.factories import make_column, make_frame, make_scroll_area
from triage_app.gui.widgets.icons import ICON_SIZE_PX, get_status_colour, paint_status_icon

MIN_SEGMENT_PX = 2
ROW_HEIGHT_LINES = 1.55
COLUMN_HEIGHT_LINES = 11


class Bar(NamedTuple):
    """`counts` are the segments, from the baseline. `description` is the accessible text."""

    label: str
    counts: dict[ReviewStatus, int]
    description: str
    annotation: str = ""

    @property
    def total(self) -> int:
        return sum(self.counts.values())


def make_column_chart(accessible_name: str, bars: Sequence[Bar]) -> QWidget:
    """Return vertical bars, each with its total above, and its label and annotation below."""
    chart = ChartListView(accessible_name, column_count=len(bars))
    has_annotations = any(bar.annotation for bar in bars)
    paint = partial(_paint_column, _get_max_total(bars), 1 + has_annotations)
    chart.set_rows(
        [
            ChartRow(partial(paint, bar), bar.description, height_in_lines=COLUMN_HEIGHT_LINES)
            for bar in bars
        ]
    )
    return make_frame("bare", make_column(None, chart, spacing=0))


def make_row_chart(
    accessible_name: str, bars: Sequence[Bar], label_share: float, shows_icons: bool = False
) -> QScrollArea:
    """Return horizontal bars, whose labels take `label_share` of the width."""
    chart = ChartListView(accessible_name)
    value_length = max(len(_format_value(bar)) for bar in bars)
    paint = partial(_paint_row, _get_max_total(bars), label_share, value_length, shows_icons)
    chart.set_rows(
        [
            ChartRow(partial(paint, bar), bar.description, height_in_lines=ROW_HEIGHT_LINES)
            for bar in bars
        ]
    )
    scroll_area = make_scroll_area(make_frame("bare", make_column(chart, None, spacing=0)))
    scroll_area.setMinimumHeight(3 * chart.sizeHintForRow(0))
    chart.currentItemChanged.connect(partial(_scroll_to_current_row, scroll_area, chart))
    return scroll_area


def abbreviate_count(count: int) -> str:
    return f"{count:,}" if count < 10_000 else f"{count / 1000:,.0f}k"


def _scroll_to_current_row(scroll_area: QScrollArea, chart: ChartListView, *_items: object) -> None:
    rect = chart.visualRect(chart.currentIndex())
    scroll_area.ensureVisible(0, rect.center().y(), 0, rect.height())


def _get_max_total(bars: Sequence[Bar]) -> int:
    return max(1, *(bar.total for bar in bars))


def _format_value(bar: Bar) -> str:
    return f"{bar.total:,} {bar.annotation}".strip()


def _iter_segments(
    bar: Bar, pixels_per_count: float
) -> Iterator[tuple[ReviewStatus, float, float]]:
    """Yield the status, offset and length in pixels of each non-empty segment."""
    offset = 0.0
    for status, count in bar.counts.items():
        if count:
            length = max(count * pixels_per_count, MIN_SEGMENT_PX)
            yield status, offset, length
            offset += length


def _paint_segment(
    context: PaintContext, rect: QRectF, status: ReviewStatus, shows_icon: bool
) -> None:
    painting.fill_rounded_rect(context.painter, rect, get_status_colour(status), 2)
    if shows_icon and min(rect.width(), rect.height()) >= ICON_SIZE_PX:
        paint_status_icon(context.painter, rect.center(), status)


def _paint_column(max_total: int, label_line_count: int, bar: Bar, context: PaintContext) -> None:
    cell = context.area.adjusted(-INSET_PX, 0, INSET_PX, 0)
    line_height = QFontMetricsF(context.font).height()
    baseline = top = cell.bottom() - label_line_count * line_height - 4

    def draw_line(y: float, text: str, colour: str) -> None:
        rect = QRectF(cell.left(), y, cell.width(), line_height)
        context.draw_text(rect, text, colour, context.small_font, Qt.AlignmentFlag.AlignCenter)

    plot_height = baseline - cell.top() - line_height - 2 * MIN_SEGMENT_PX
    for status, offset, length in _iter_segments(bar, plot_height / max_total):
        top = baseline - offset - length
        _paint_segment(
            context, QRectF(context.area.left(), top, context.area.width(), length), status, True
        )
    axis_rect = QRectF(cell.left(), round(baseline), cell.width(), 1)
    painting.fill_rounded_rect(context.painter, axis_rect, context.colours.line, 0)
    if bar.total:
        draw_line(top - line_height, abbreviate_count(bar.total), context.colours.text)
    draw_line(baseline + 2, bar.label, context.colours.muted)
    draw_line(baseline + 2 + line_height, bar.annotation, context.colours.text)


def _paint_row(
    max_total: int,
    label_share: float,
    value_length: int,
    shows_icons: bool,
    bar: Bar,
    context: PaintContext,
) -> None:
    area = context.area
    value_width = context.measure_digits(value_length + 0.5)
    label_rect, plot_rect, value_rect = painting.split_rect(
        area, area.width() * (1 - label_share) - value_width, value_width
    )
    context.draw_text(label_rect, bar.label, context.colours.text)
    top = area.center().y() - ICON_SIZE_PX / 2
    for status, offset, length in _iter_segments(bar, plot_rect.width() / max_total):
        rect = QRectF(plot_rect.left() + offset, top, length, ICON_SIZE_PX)
        _paint_segment(context, rect, status, shows_icons)
    context.draw_text(
        value_rect, _format_value(bar), context.colours.text, alignment=painting.ALIGN_RIGHT
    )
