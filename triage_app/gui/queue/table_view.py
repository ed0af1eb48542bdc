"""The queue's table view."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import TYPE_CHECKING

from PySide6.QtCore import QItemSelectionModel, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QFontMetricsF, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from triage_app.gui.queue.row_painter import PADDING_PX, QueueRowPainter
from triage_app.gui.queue.table_model import QueueTableModel
from triage_app.gui.widgets import icons
from triage_app.gui.widgets.theme import get_theme_colours

if TYPE_CHECKING:
    from triage_model.array_types import IntArray
    from triage_model.data.batch import Batch

MAX_NUMBER_DIGITS = 14
MIN_TITLE_WIDTH_PX = 110


class QueueTableView(QTableView):
    """The queue table. Space and Shift+Space emit `page_scroll_requested` with 1 and -1."""

    page_scroll_requested = Signal(int)

    def __init__(self, model: QueueTableModel) -> None:
        super().__init__(showGrid=False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Queue")
        self.setProperty("look", "bare")
        # An opaque viewport is scrolled by copying pixels, so only the new rows are painted.
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._model = model
        self.setModel(model)
        self._painted_statuses: dict[int, int] = {}
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height() + 8)
        self.horizontalHeader().setMinimumSectionSize(icons.ICON_SIZE_PX)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        # With a shared selection model, each header repaint iterates over all selected rows.
        self.horizontalHeader().setSelectionModel(QItemSelectionModel(model, self))

    @property
    def current_view_index(self) -> int:
        """The view index of the current application, or -1."""
        return self.currentIndex().row()

    def list_selected_ranges(self) -> list[range]:
        """Return the selected view indices. The ranges may overlap."""
        selection = self.selectionModel().selection()
        ranges = map(selection.at, range(selection.count()))
        return [range(selected.top(), selected.bottom() + 1) for selected in ranges]

    def update_changed_rows(self, forced_rows: Container[int] = ()) -> None:
        """Repaint the visible rows whose status has changed, and the batch rows `forced_rows`."""
        if (session := self._model.session) is None:
            return
        viewport, statuses = self.viewport(), session.queue.statuses
        for view_index, row in self._list_rows_in(viewport.rect()):
            if self._painted_statuses.get(row) != statuses[row] or row in forced_rows:
                viewport.update(self._get_row_rect(view_index))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(get_theme_colours().window))
            if session := self._model.session:
                self._paint_rows(painter, event, session.queue.statuses)

    def _paint_rows(self, painter: QPainter, event: QPaintEvent, statuses: IntArray) -> None:
        column_extents = [
            (column, self.columnViewportPosition(section), width)
            for section, column in enumerate(self._model.columns)
            if (width := self.columnWidth(section))
        ]
        row_painter = QueueRowPainter(painter, self._model, self.font(), column_extents)
        selected_ranges, current_index = self.list_selected_ranges(), self.current_view_index
        region = event.region()
        for view_index, row in self._list_rows_in(event.rect()):
            if not region.intersects(rect := self._get_row_rect(view_index)):
                continue
            area = QRectF(rect)
            if any(view_index in selected for selected in selected_ranges):
                row_painter.paint_selection(area)
                if view_index == current_index:
                    row_painter.paint_current_marker(area, self.hasFocus())
            self._painted_statuses[row] = statuses[row]
            row_painter.paint_row(row, area)

    def _list_rows_in(self, rect: QRect) -> list[tuple[int, int]]:
        """Return the view index and the batch row of each row that intersects `rect`."""
        first_index, last_index = self.rowAt(rect.top()), self.rowAt(rect.bottom())
        if first_index < 0:
            return []
        indices = range(first_index, last_index + 1 if last_index >= 0 else self._model.rowCount())
        return list(zip(indices, self._model.get_batch_rows(*indices), strict=False))

    def _get_row_rect(self, view_index: int) -> QRect:
        header = self.horizontalHeader()
        top, height = self.rowViewportPosition(view_index), self.rowHeight(view_index)
        return QRect(-header.offset(), top, header.length(), height)

    def select_view_index(self, view_index: int) -> None:
        """Select only `view_index`, ignoring modifier keys. An invalid index selects nothing."""
        flags = QItemSelectionModel.SelectionFlag
        index = self.model().index(view_index, 0)
        self.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)
        self._keep_next_row_visible()

    def _keep_next_row_visible(self) -> None:
        """Centre the current row if the row below it is not fully visible."""
        index = self.currentIndex()
        if (
            self.visualRect(index).bottom() + self.rowHeight(self.current_view_index)
            > self.viewport().height()
        ):
            self.scrollTo(index, QTableView.ScrollHint.PositionAtCenter)

    def scroll_to_current(self) -> None:
        """Centre the current row in the viewport."""
        self.executeDelayedItemsLayout()  # the scroll range is stale after a model reset
        self.updateGeometries()
        self.scrollTo(self.currentIndex(), QTableView.ScrollHint.PositionAtCenter)

    def focusInEvent(self, event: QFocusEvent) -> None:
        # The base implementation selects the first row when there is no current index.
        self.viewport().update()

    def fit_columns(self, batch: Batch) -> None:
        """Fit the fixed columns to the ranks and costs of `batch`, and stretch the title column."""
        max_values = {"rank": len(batch), "total_cost": batch.applications["total_cost"].max()}
        digit_width = QFontMetricsF(self.font()).horizontalAdvance("0")
        for section, column in enumerate(self._model.columns):
            width_in_digits = column.width_in_digits
            if column.key in max_values:
                digit_count = min(len(column.formatter(max_values[column.key])), MAX_NUMBER_DIGITS)
                width_in_digits = max(width_in_digits, digit_count)
            if column.key == "status":
                self.setColumnWidth(section, icons.ICON_SIZE_PX + 12)
            elif width_in_digits:
                self.setColumnWidth(
                    section, math.ceil(width_in_digits * digit_width) + 2 * PADDING_PX + 1
                )
            else:
                self.horizontalHeader().setSectionResizeMode(
                    section, QHeaderView.ResizeMode.Stretch
                )

    def compute_minimum_width(self) -> int:
        """Return the width in pixels that leaves `MIN_TITLE_WIDTH_PX` for the title column."""
        fixed_widths = [
            self.columnWidth(section)
            for section, column in enumerate(self._model.columns)
            if column.width_in_digits
        ]
        return sum(fixed_widths) + MIN_TITLE_WIDTH_PX

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key == Qt.Key.Key_Space:
            is_backwards = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.page_scroll_requested.emit(-1 if is_backwards else 1)
        elif key in (Qt.Key.Key_Home, Qt.Key.Key_End):
            self.select_view_index(0 if key == Qt.Key.Key_Home else self.model().rowCount() - 1)
        elif key == Qt.Key.Key_Up and self.current_view_index < 0:
            self.select_view_index(self.model().rowCount() - 1)
        else:
            super().keyPressEvent(event)
            if key == Qt.Key.Key_Down:
                self._keep_next_row_visible()

    def keyboardSearch(self, search: str) -> None:
        """Disable type-ahead search, which scans every row on each key press."""
