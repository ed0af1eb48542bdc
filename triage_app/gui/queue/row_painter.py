"""Paints the rows of the queue table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QTextLayout

from triage_app.core.checks.findings import Lane
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.queue.columns import QueueColumn
from triage_app.gui.queue.table_model import QueueTableModel
from triage_app.gui.widgets import icons, painting
from triage_app.gui.widgets.theme import get_theme_colours, scale_font

PADDING_PX = 5
MARKER_WIDTH_PX = 3
MAX_TITLE_LENGTH = 300
# A visible column, with its left edge and its width in pixels.
ColumnExtent = tuple[QueueColumn, int, int]


@dataclass(frozen=True)
class _RowState:
    row: int
    status: ReviewStatus
    needs_attention: bool
    text_colour: str


class QueueRowPainter:
    """Paints whole rows during one paint event.

    With an item delegate, Qt would call into Python several times per cell, and each call would
    wait for a worker to release the GIL.
    """

    def __init__(
        self,
        painter: QPainter,
        model: QueueTableModel,
        font: QFont,
        column_extents: Sequence[ColumnExtent],
    ) -> None:
        assert model.session
        self._painter, self._model, self._session = painter, model, model.session
        self._column_extents = column_extents
        self._colours = get_theme_colours()
        self._font = font
        self._bold_font, self._small_font = scale_font(font, bold=True), scale_font(font, 0.9)
        self._line_height = QFontMetrics(font).height()

    def paint_selection(self, area: QRectF) -> None:
        self._painter.fillRect(area, QColor(self._colours.selected))

    def paint_current_marker(self, area: QRectF, has_focus: bool) -> None:
        self._painter.fillRect(
            QRectF(area.left(), area.top(), MARKER_WIDTH_PX, area.height() - 1),
            QColor(self._colours.accent if has_focus else self._colours.edge),
        )

    def paint_row(self, row: int, area: QRectF) -> None:
        """Paint the cells of batch `row` within the top and bottom of `area`."""
        colours, painter = self._colours, self._painter
        status = self._session.get_status(row)
        state = _RowState(
            row,
            status,
            self._session.queue.get_lane(row) is Lane.ATTENTION,
            colours.text if status in PENDING_STATUSES else colours.muted,
        )
        painter.fillRect(area.adjusted(0, area.height() - 1, 0, 0), QColor(colours.hover))
        top, height = area.top(), area.height()
        for column, left, width in self._column_extents:
            cell = QRectF(left + PADDING_PX, top, width - 2 * PADDING_PX, height)
            if column.key == "status":
                self._paint_status(state, cell.center() + QPointF(4, 0))
            else:
                self._paint_cell(state, column, cell)

    def _paint_cell(self, state: _RowState, column: QueueColumn, cell: QRectF) -> None:
        row = state.row
        text = self._model.get_cell_text(row, column)
        if column.key == "title":
            self._paint_title(state, text, cell)
        elif (
            column.key == "chance"
            and (value := self._model.get_cell_value(row, column)) is not None
        ):
            self._paint_probability(state, text, value, cell)
        elif column.key == "waiting" and self._session.is_overdue(row):
            self._paint_overdue_days(text, cell)
        else:
            alignment = painting.ALIGN_RIGHT if column.is_number else painting.ALIGN_LEFT
            painting.draw_elided_text(
                self._painter, cell, text, self._colours.muted, self._font, alignment
            )

    def _paint_status(self, state: _RowState, centre: QPointF) -> None:
        if state.status is not ReviewStatus.TO_REVIEW:
            decision = self._session.get_decision(state.row)
            is_bulk = decision is not None and decision.is_bulk
            paint_icon = icons.paint_bulk_icon if is_bulk else icons.paint_status_icon
            self._painter.save()
            paint_icon(self._painter, centre, state.status)
            self._painter.restore()
        elif state.needs_attention:
            self._painter.save()
            icons.paint_flag_icon(self._painter, centre)
            self._painter.restore()

    def _paint_probability(
        self, state: _RowState, text: str, probability: float, cell: QRectF
    ) -> None:
        colours, painter = self._colours, self._painter
        bar_rect = cell.adjusted(0, 20, -8, 0)
        bar_colour = colours.thumb if state.needs_attention else colours.accent
        painting.draw_bar(painter, bar_rect, 0, 1, colours.line, thickness=4)
        painting.draw_bar(painter, bar_rect, 0, probability, bar_colour, thickness=4)
        painting.draw_elided_text(
            painter,
            cell.adjusted(0, 0, 0, -9),
            text,
            colours.muted if state.needs_attention else state.text_colour,
            self._font if state.needs_attention else self._bold_font,
        )

    def _paint_overdue_days(self, text: str, cell: QRectF) -> None:
        for area, line, font in (
            (cell.adjusted(0, 0, 0, -14), text, self._bold_font),
            (cell.adjusted(0, 16, 0, 0), "late", self._small_font),
        ):
            painting.draw_elided_text(
                self._painter, area, line, self._colours.negative, font, painting.ALIGN_RIGHT
            )

    def _paint_title(self, state: _RowState, text: str, cell: QRectF) -> None:
        painter, line_spacing = self._painter, self._line_height - 1
        if state.needs_attention and (flags := self._session.queue.flags):
            title_rect = cell.adjusted(0, 0, 0, -self._line_height)
            painting.draw_elided_text(painter, title_rect, text, state.text_colour, self._font)
            painting.draw_elided_text(
                painter,
                title_rect.translated(0, line_spacing),
                flags.format_labels(state.row),
                self._colours.negative,
                self._small_font,
            )
            return
        lines = _wrap_to_two_lines(text, self._font, cell.width())
        top = cell.center().y() - line_spacing * len(lines) / 2
        for index, line in enumerate(lines):
            line_rect = QRectF(cell.left(), top + index * line_spacing, cell.width(), line_spacing)
            painting.draw_elided_text(painter, line_rect, line, state.text_colour, self._font)


def _wrap_to_two_lines(text: str, font: QFont, width: float) -> list[str]:
    """Split `text` into the words that fit in `width` pixels and the remainder, if any."""
    text = formatting.replace_control_characters(text[:MAX_TITLE_LENGTH])
    layout = QTextLayout(text, font)
    layout.beginLayout()
    line = layout.createLine()
    line.setLineWidth(width)
    first_line = text.encode("utf-16-le")[: 2 * line.textLength()].decode("utf-16-le")
    layout.endLayout()
    return [part for part in (first_line.rstrip(), text[len(first_line) :]) if part]
