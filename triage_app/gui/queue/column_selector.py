"""The queue's columns and sort orders for the open batch, and their menus."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu

from triage_app.core.config.preferences import Preferences
from triage_app.gui.queue.columns import (
    DEFAULT_SORT_LABELS,
    QUEUE_COLUMNS,
    QueueColumn,
    build_queue_columns,
    build_sort_labels,
    find_empty_columns,
)
from triage_app.gui.queue.table_model import QueueTableModel
from triage_app.gui.queue.table_view import QueueTableView
from triage_app.gui.widgets.factories import escape_mnemonics

if TYPE_CHECKING:
    from PySide6.QtGui import QAction

    from triage_app.core.scoring.batch_scoring import ScoredBatch


class ColumnSelector(QObject):
    """Hides the columns of `table` that are deselected in `preferences`, or empty in the batch.

    `available_columns` are those that are not empty.
    """

    minimum_width_changed = Signal(int)
    sort_order_requested = Signal(object)  # SortOrder

    def __init__(
        self, table: QueueTableView, model: QueueTableModel, preferences: Preferences
    ) -> None:
        super().__init__(table)
        self._table, self._model = table, model
        self._preferences = preferences
        self._form_actions: dict[QMenu, list[QAction]] = {}
        self.available_columns: tuple[QueueColumn, ...] = QUEUE_COLUMNS
        self.sort_labels = DEFAULT_SORT_LABELS

    def set_batch(self, scored_batch: ScoredBatch) -> None:
        empty_keys = find_empty_columns(scored_batch.batch)
        columns = build_queue_columns(scored_batch)
        self.available_columns = tuple(column for column in columns if column.key not in empty_keys)
        self.sort_labels = build_sort_labels(self.available_columns)
        self._model.set_columns(columns)
        self._table.fit_columns(scored_batch.batch)
        self._update_visibility()

    def is_selected(self, column: QueueColumn) -> bool:
        return not column.is_optional or column.key in self._preferences.visible_columns

    def toggle_column(self, column: QueueColumn) -> None:
        self._preferences.visible_columns = sorted(
            set(self._preferences.visible_columns) ^ {column.key}
        )
        self._update_visibility()

    def bind_menus(self, column_menu: QMenu, sort_menu: QMenu) -> None:
        """Append the entries that only this form has to each menu, whenever it opens."""
        column_menu.aboutToShow.connect(partial(self._add_column_actions, column_menu))
        sort_menu.aboutToShow.connect(partial(self._add_sort_actions, sort_menu))

    def _add_column_actions(self, menu: QMenu) -> None:
        entries = [
            (column.name, self.is_selected(column), partial(self.toggle_column, column))
            for column in self.available_columns
            if column.is_optional and column not in QUEUE_COLUMNS
        ]
        self._replace_actions(menu, entries)

    def _add_sort_actions(self, menu: QMenu) -> None:
        current_order = self._preferences.sort_order
        entries = [
            (label, order == current_order, partial(self.sort_order_requested.emit, order))
            for order, label in self.sort_labels.items()
            if label != DEFAULT_SORT_LABELS.get(order)
        ]
        self._replace_actions(menu, entries)

    def _replace_actions(
        self, menu: QMenu, entries: Sequence[tuple[str, bool, Callable[[], object]]]
    ) -> None:
        for action in self._form_actions.get(menu, ()):
            menu.removeAction(action)
            action.deleteLater()
        self._form_actions[menu] = []
        for title, is_checked, callback in entries:
            action = menu.addAction(escape_mnemonics(title), callback)
            action.setCheckable(True)
            action.setChecked(is_checked)
            self._form_actions[menu].append(action)

    def _update_visibility(self) -> None:
        for section, column in enumerate(self._model.columns):
            is_visible = column in self.available_columns and self.is_selected(column)
            self._table.setColumnHidden(section, not is_visible)
        self.minimum_width_changed.emit(self._table.compute_minimum_width())
