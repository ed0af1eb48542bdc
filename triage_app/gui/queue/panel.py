"""The queue table with its search, filters and sort order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import Preferences, SortOrder
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui.actions.registry import ActionRegistry
from triage_app.gui.actions.spec import (
    COLUMNS_MENU,
    FILTER_MENU,
    SORT_MENU,
    ActionId,
    ActionSpec,
)
from triage_app.gui.controllers.navigation import QueueNavigator
from triage_app.gui.queue.action_specs import build_queue_action_specs
from triage_app.gui.queue.column_selector import ColumnSelector
from triage_app.gui.queue.filter_bar import FilterBar
from triage_app.gui.queue.heading import QueueHeading
from triage_app.gui.queue.lane_tabs import LaneTabBar
from triage_app.gui.queue.table_model import QueueTableModel
from triage_app.gui.queue.table_view import QueueTableView
from triage_app.gui.review_state import DecisionEvent, ReviewState
from triage_app.gui.tasks.scheduler import Job, TaskScheduler
from triage_app.gui.widgets.factories import (
    make_column,
    make_line_edit,
)

if TYPE_CHECKING:
    from triage_app.core.queue.queue import QueueResult
    from triage_model.array_types import IntArray

SEARCH_DEBOUNCE_MS = 150
RECOUNT_DEBOUNCE_MS = 200
MIN_SCAN_ROWS = 256
# Enough for a burst of decisions that is faster than the explanations.
PREFETCHED_PENDING_ROWS = 5
QUERY_KEY = "queue.query"
COUNT_KEY = "queue.count"
INDEX_KEY = "queue.index"


class QueuePanel(QWidget):
    """Implements `QueueView`, and sets the state's current row from the table's.

    A decided row stays listed until the next query, so that the reviewer can return to it.
    The toolbar lays out `toolbar_controls`.
    """

    selection_changed = Signal()
    page_scroll_requested = Signal(int)

    def __init__(
        self, state: ReviewState, scheduler: TaskScheduler, preferences: Preferences
    ) -> None:
        super().__init__(minimumWidth=300)
        self._state = state
        self._scheduler = scheduler
        self._preferences = preferences
        self._search_timer = QTimer(self, singleShot=True, interval=SEARCH_DEBOUNCE_MS)
        self._recount_timer = QTimer(self, singleShot=True, interval=RECOUNT_DEBOUNCE_MS)

        self.navigator = QueueNavigator()
        self._model = QueueTableModel(self)
        self._table = QueueTableView(self._model)
        self.column_selector = ColumnSelector(self._table, self._model, preferences)
        self.heading = QueueHeading(preferences)
        self._filter_bar = FilterBar()
        self.lane_tabs = LaneTabBar()
        self._search_edit = make_line_edit("Search", placeholder="Search text, notes and IDs")
        self._search_edit.setClearButtonEnabled(True)
        self._search_edit.setFixedWidth(260)
        self.toolbar_controls = (self._search_edit, self._filter_bar)
        self.setLayout(make_column(self.lane_tabs, self.heading, self._table, spacing=2))

        state.session_changed.connect(self._on_session_changed)
        state.scores_changed.connect(self._on_scores_changed)
        state.flags_changed.connect(self._on_flags_changed)
        state.decisions_changed.connect(self._on_decisions_changed)
        state.preferences_changed.connect(self._table.viewport().update)
        state.preferences_changed.connect(self.reload_rows)
        self._search_edit.textChanged.connect(lambda: self._search_timer.start())
        self._search_edit.returnPressed.connect(self.focus_table)
        self._search_timer.timeout.connect(self.reload_rows)
        self._filter_bar.filters_changed.connect(self.reload_rows)
        self.lane_tabs.currentChanged.connect(lambda: self.reload_rows())
        self.column_selector.minimum_width_changed.connect(self.setMinimumWidth)
        self.column_selector.sort_order_requested.connect(self.set_sort_order)
        self._recount_timer.timeout.connect(self._refresh_counts)
        self._table.page_scroll_requested.connect(self.page_scroll_requested)
        self._table.selectionModel().currentRowChanged.connect(self._publish_current_rows)
        self._table.selectionModel().selectionChanged.connect(self._on_selection_changed)
        self._table.horizontalHeader().sectionClicked.connect(self._on_header_clicked)

    @property
    def is_up_to_date(self) -> bool:
        """Whether the listed rows reflect the current search, filters and sort order."""
        return not (self._scheduler.is_busy(QUERY_KEY) or self._search_timer.isActive())

    @property
    def is_filtered(self) -> bool:
        return self._filter_bar.has_active_filters or bool(
            self.search_text.strip() or self.lane_tabs.selected_lanes
        )

    @property
    def is_waiting_for_checks(self) -> bool:
        """Whether the rows are filtered by check results that do not exist yet."""
        return self._is_filtered_by_checks and not self._state.has_flags()

    @property
    def _is_filtered_by_checks(self) -> bool:
        return bool(self._filter_bar.flag_menu.selected_values or self.lane_tabs.selected_lanes)

    @property
    def search_text(self) -> str:
        return self._search_edit.text()

    @property
    def row_count(self) -> int:
        return self._model.rowCount()

    @property
    def current_row(self) -> int | None:
        return next(iter(self._model.get_batch_rows(self._table.current_view_index)), None)

    def build_action_specs(self) -> list[ActionSpec]:
        return build_queue_action_specs(self, self._state, self._preferences)

    def bind_actions(self, actions: ActionRegistry) -> None:
        """Attach the sort, filter and column menus to the panel's controls."""
        self.heading.sort_button.setMenu(actions.get_menu(SORT_MENU))
        self.column_selector.bind_menus(actions.get_menu(COLUMNS_MENU), actions.get_menu(SORT_MENU))
        filter_menu = actions.get_menu(FILTER_MENU)
        separator = filter_menu.insertSeparator(actions[ActionId.CLEAR_FILTERS])
        for menu in self._filter_bar.menus:
            filter_menu.insertMenu(separator, menu)
        header = self._table.horizontalHeader()
        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(
            lambda point: actions.get_menu(COLUMNS_MENU).popup(header.mapToGlobal(point))
        )

    def count_selected_rows(self) -> int:
        ranges = self._table.list_selected_ranges()
        return len(self.get_selected_rows()) if len(ranges) > 1 else sum(map(len, ranges))

    def get_selected_rows(self) -> IntArray:
        listed_rows = self._model.rows
        assert listed_rows is not None
        is_selected = listed_rows < 0  # all False, without importing NumPy at start-up
        for selected in self._table.list_selected_ranges():
            is_selected[selected.start : selected.stop] = True
        return listed_rows[is_selected]

    def build_query(self) -> Job[QueueResult]:
        """Return a job that lists the rows matching the current search and filters."""
        queue = self._state.require_session().queue
        queue_filter = replace(
            self._filter_bar.build_filter(self.search_text), lanes=self.lane_tabs.selected_lanes
        )
        return partial(queue.query_rows, self._preferences.sort_order, queue_filter)

    def clear_search_and_filters(self) -> None:
        self._search_edit.clear()
        self._filter_bar.clear_filters()
        self.lane_tabs.setCurrentIndex(0)

    def filter_by_status(self, status: ReviewStatus) -> None:
        self.clear_search_and_filters()
        self._filter_bar.status_menu.select_values(status)

    def reload_rows(self) -> None:
        """Query the rows again, and keep the current row if it is still listed."""
        self._reload_and_select(self._select_row_or_first_pending)

    def set_sort_order(self, order: SortOrder) -> None:
        """Sort by `order`, and select the first pending row."""
        self._preferences.sort_order = order
        self._reload_and_select(lambda _: self._select_row_or_first_pending(None))

    def move_selection(self, offset: int) -> None:
        if self.navigator.handle_navigation(offset):
            return
        view_index = self._table.current_view_index
        if view_index < 0:  # past the end of the queue
            view_index = self.row_count if offset < 0 else -1
        if self._model.get_batch_rows(view_index + offset):
            self._table.select_view_index(view_index + offset)

    def select_next_pending(self) -> None:
        """Select the next row to decide, or no row at the end of the queue."""
        if not self.navigator.handle_navigation(1):
            pending_indices = self._find_pending_indices(self._table.current_view_index)
            self._table.select_view_index(next(iter(pending_indices), -1))

    def select_row(self, row: int) -> None:
        """Select `row`, clearing the search and filters if they exclude it."""
        if (view_index := self._model.find_view_index(row)) is not None:
            self._table.select_view_index(view_index)
        else:
            self.clear_search_and_filters()
            self._reload_and_select(lambda _: self._select_row_or_first_pending(row))

    def clear_current_row(self) -> None:
        self._table.select_view_index(-1)

    def focus_table(self) -> None:
        self._table.setFocus()

    def cancel_input(self) -> None:
        """Clear the search or a multiple selection, whichever has the keyboard focus."""
        if self._search_edit.hasFocus():
            self._search_edit.clear()
        elif self._table.hasFocus():
            self._table.select_view_index(self._table.current_view_index)

    def focus_search(self) -> None:
        self._search_edit.setFocus()
        self._search_edit.selectAll()

    def _on_session_changed(self) -> None:
        with QSignalBlocker(self._filter_bar), QSignalBlocker(self.lane_tabs):
            self.clear_search_and_filters()
        self.lane_tabs.show_counts(None)
        self._search_timer.stop()
        for key in (QUERY_KEY, COUNT_KEY, INDEX_KEY):
            self._scheduler.cancel_task(key)
        self._model.set_rows(None, None)
        session = self._state.session
        self._filter_bar.set_batch(self._state.scored_batch)
        if session:
            self._update_columns()
            self._reload_and_select(lambda _: self._resume_from_row(session.resume_row))

    def _update_columns(self) -> None:
        self.column_selector.set_batch(self._state.require_session().scored_batch)
        with QSignalBlocker(self._filter_bar):
            self._filter_bar.set_columns(self.column_selector.available_columns)
        if self._preferences.sort_order not in self.column_selector.sort_labels:
            self._preferences.sort_order = SortOrder()

    def _on_scores_changed(self) -> None:
        self._update_columns()
        self._scheduler.submit_latest(INDEX_KEY, self._state.require_session().queue.build_indexes)
        self._reload_and_select(
            lambda row: self.select_next_pending() if row is None else self.select_row(row)
        )

    def _on_flags_changed(self) -> None:
        self._table.viewport().update()
        if not self._state.has_flags():
            self.lane_tabs.show_counts(None)
        if self._is_filtered_by_checks:
            self.reload_rows()
        else:
            self._refresh_counts()

    def _on_decisions_changed(self, event: DecisionEvent) -> None:
        if len(event.rows) == 1:
            self._table.update_changed_rows(event.rows)
        else:
            self._table.viewport().update()
        self._recount_timer.start()
        if event.advances_queue:
            self.select_next_pending()

    def _on_selection_changed(self) -> None:
        # If the rows differ, the current row is about to change, which refreshes the views anyway.
        if self.current_row == self._state.current_row:
            self.selection_changed.emit()

    def _on_header_clicked(self, section: int) -> None:
        key = self._model.columns[section].sort_key
        previous = self._preferences.sort_order
        order = SortOrder(key=key, descending=key == previous.key and not previous.descending)
        if order in self.column_selector.sort_labels:
            self.set_sort_order(order)

    def _find_pending_indices(self, after_index: int, max_count: int = 1) -> list[int]:
        """Return the next view indices to decide after `after_index`, wrapping around.

        A filter on the status, reviewer or reason replaces the pending statuses with its own.
        """
        if (listed_rows := self._model.rows) is None:
            return []
        statuses = self._state.require_session().queue.statuses
        navigable_statuses = self._filter_bar.list_navigable_statuses()
        indices: list[int] = []
        for start, end in ((after_index + 1, len(listed_rows)), (0, after_index)):
            # Blocks grow, so that the usual case does not read the whole queue.
            block_size = MIN_SCAN_ROWS
            while start < end and len(indices) < max_count:
                block_statuses = statuses[listed_rows[start : min(start + block_size, end)]]
                is_pending = block_statuses < 0  # all False
                for status in navigable_statuses:
                    is_pending |= block_statuses == status.value
                indices += (is_pending.nonzero()[0][:max_count] + start).tolist()
                start, block_size = start + block_size, 8 * block_size
        return indices[:max_count]

    def _reload_and_select(self, restore_selection: Callable[[int | None], None]) -> None:
        """Query the rows, then call `restore_selection` with the previous current row."""
        if (session := self._state.session) is None:
            return

        def show_rows(result: QueueResult) -> None:
            previous_row = self.current_row
            session.mark_score_seen(result.revealed_rows)
            self._model.set_rows(session, result.rows)
            self._show_counts(result)
            restore_selection(previous_row)
            self._table.scroll_to_current()
            if self._table.current_view_index < 0:
                self._publish_current_rows()

        self._search_timer.stop()
        self._scheduler.cancel_task(COUNT_KEY)
        task = self._scheduler.submit_latest(QUERY_KEY, self.build_query(), show_rows)
        task.progress_changed.connect(self.heading.show_search_progress)

    def _select_row_or_first_pending(self, row: int | None) -> None:
        view_index = None if row is None else self._model.find_view_index(row)
        self._table.select_view_index(
            next(iter(self._find_pending_indices(-1)), 0) if view_index is None else view_index
        )

    def _resume_from_row(self, resume_row: int | None) -> None:
        """Select the first pending row at or after `resume_row`."""
        if self.navigator.handle_navigation(1):
            return
        view_index = 0 if resume_row is None else self._model.find_view_index(resume_row) or 0
        indices = self._find_pending_indices(view_index - 1) or self._find_pending_indices(
            view_index
        )
        self._table.select_view_index(next(iter(indices), -1))

    def _refresh_counts(self) -> None:
        self._table.update_changed_rows()  # a write also loads other processes' decisions
        if self._state.has_session():
            self._scheduler.submit_latest(COUNT_KEY, self.build_query(), self._show_counts)

    def _show_counts(self, result: QueueResult) -> None:
        self._filter_bar.show_counts(result.facet_counts, self._state.has_flags())
        lane_counts = result.facet_counts.lanes
        # A query that started before the checks finished has listed rows but no lane counts.
        has_lanes = self._state.has_flags() and (any(lane_counts.values()) or not len(result.rows))
        self.lane_tabs.show_counts(lane_counts if has_lanes else None)
        total_count = len(self._state.require_session().scored_batch.batch)
        self.heading.show_result(
            result,
            total_count,
            self.is_filtered,
            self.column_selector.sort_labels[self._preferences.sort_order],
        )

    def _publish_current_rows(self) -> None:
        """Give the state the current row, followed by the rows likely to be displayed next."""
        if self._model.rows is None:
            return
        index = self._table.current_view_index
        pending = self._find_pending_indices(index, PREFETCHED_PENDING_ROWS)
        indices = [
            index,
            *pending[:1],
            index + 1,
            *pending[1:2],
            index + 2,
            index - 1,
            *pending[2:],
        ]
        rows = self._model.get_batch_rows(*indices) if index >= 0 else []
        self._state.set_current_rows(list(dict.fromkeys(rows)))
