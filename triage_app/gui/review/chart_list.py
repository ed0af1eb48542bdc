"""A list view of custom-painted rows, accessible by keyboard and screen reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from triage_app.gui.formatting import format_tooltip
from triage_app.gui.widgets import painting
from triage_app.gui.widgets.theme import ThemeColours, get_theme_colours, scale_font
from triage_model.explanation.types import Span

INSET_PX = 6
UNUSED_FEATURE_MARKER = "\N{DAGGER}"


@dataclass(frozen=True)
class PaintContext:
    """The painter, bounding rectangle, font and colours for painting one row."""

    painter: QPainter
    area: QRectF
    font: QFont
    colours: ThemeColours

    @cached_property
    def small_font(self) -> QFont:
        return scale_font(self.font, 0.9)

    @property
    def bold_font(self) -> QFont:
        return scale_font(self.font, bold=True)

    def draw_text(
        self,
        rect: QRectF,
        text: str,
        colour: str,
        font: QFont | None = None,
        alignment: Qt.AlignmentFlag = painting.ALIGN_LEFT,
    ) -> None:
        """Draw one elided line of `text` in `rect`, by default in the row's font."""
        painting.draw_elided_text(self.painter, rect, text, colour, font or self.font, alignment)

    def measure_digits(self, digit_count: float) -> float:
        """Return the width in pixels of `digit_count` digits in `font`."""
        return digit_count * self._digit_width

    @cached_property
    def _digit_width(self) -> float:
        return QFontMetricsF(self.font).horizontalAdvance("0")


@dataclass(frozen=True)
class ChartRow:
    """One row of a chart.

    `description` is the tooltip and accessible text; a row without one is an unselectable heading.
    `spans` are the text spans to highlight when the row is selected. `measure_height`, if set,
    replaces `height_in_lines`: it maps the font and the content width to a height in pixels.
    """

    paint: Callable[[PaintContext], None]
    description: str = ""
    spans: Sequence[Span] = ()
    height_in_lines: float = 1.25
    measure_height: Callable[[QFont, float], float] | None = None


class ChartListView(QListWidget):
    """A list whose height fits its rows. `spans_selected` carries the selected row's spans."""

    spans_selected = Signal(object)

    def __init__(self, accessible_name: str, column_count: int = 1) -> None:
        """With a `column_count` above 1, all rows must be equally high."""
        super().__init__()
        self._column_count = column_count
        if column_count > 1:
            self.setFlow(QListWidget.Flow.LeftToRight)
            self.setWrapping(True)
        self.setMouseTracking(True)
        self.rows: Sequence[ChartRow] = ()
        self.setAccessibleName(accessible_name)
        self.setProperty("look", "bare")
        self.setItemDelegate(_ChartRowDelegate(self))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemSelectionChanged.connect(self._on_selection_changed)

    def set_rows(self, rows: Sequence[ChartRow]) -> None:
        """Replace the rows. An empty `rows` keeps the height, so the layout is stable on reload."""
        self.clear()
        self.rows = rows
        for row in rows:
            item = QListWidgetItem(row.description)
            if row.description:
                item.setToolTip(format_tooltip(row.description))
            else:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
            self.addItem(item)
        self._fit_row_heights()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_row_heights()

    def _fit_row_heights(self) -> None:
        column_width = (self.viewport().width() - 1) // self._column_count
        content_width = column_width - 2 * INSET_PX
        heights = [
            round(
                row.measure_height(self.font(), content_width)
                if row.measure_height
                else row.height_in_lines * self.fontMetrics().height()
            )
            for row in self.rows
        ]
        for index, height in enumerate(heights):
            self.item(index).setSizeHint(QSize(column_width, height))
        if heights:
            self.setFixedHeight(sum(heights[:: self._column_count]))
        self.executeDelayedItemsLayout()  # a layout during painting triggers a second repaint

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # propagate to the enclosing scroll area

    def _on_selection_changed(self) -> None:
        for index in self.selectedIndexes():
            self.spans_selected.emit(self.rows[index.row()].spans)


class _ChartRowDelegate(QStyledItemDelegate):
    def __init__(self, chart: ChartListView) -> None:
        super().__init__(chart)
        self._chart = chart

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        row = self._chart.rows[index.row()]
        area = QRectF(option.rect)
        colours = get_theme_colours()
        painter.save()
        if row.spans and option.state & QStyle.StateFlag.State_Selected:
            painting.fill_rounded_rect(painter, area, colours.selected, 5)
        elif row.spans and option.state & QStyle.StateFlag.State_MouseOver:
            painting.fill_rounded_rect(painter, area, colours.hover, 5)
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QPen(QColor(colours.accent), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(area.adjusted(1, 1, -1, -1), 4, 4)
        row.paint(
            PaintContext(painter, area.adjusted(INSET_PX, 0, -INSET_PX, 0), option.font, colours)
        )
        painter.restore()
