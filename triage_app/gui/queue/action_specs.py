"""The actions of the Queue menu."""

from functools import partial
from typing import Protocol

from triage_app.core.config.preferences import Preferences, SortOrder
from triage_app.gui.actions.spec import (
    COLUMNS_MENU,
    FILTER_MENU,
    QUEUE_MENU,
    SORT_MENU,
    ActionId,
    ActionSpec,
)
from triage_app.gui.queue.column_selector import ColumnSelector
from triage_app.gui.queue.columns import DEFAULT_SORT_LABELS, QUEUE_COLUMNS, QueueColumn
from triage_app.gui.queue.lane_tabs import LaneTabBar
from triage_app.gui.review_state import ReviewState


class QueueCommands(Protocol):
    """The part of `QueuePanel` that the actions call."""

    lane_tabs: LaneTabBar
    column_selector: ColumnSelector

    def move_selection(self, offset: int) -> None: ...

    def focus_search(self) -> None: ...

    def clear_search_and_filters(self) -> None: ...

    def set_sort_order(self, order: SortOrder) -> None: ...


def build_queue_action_specs(
    panel: QueueCommands, state: ReviewState, preferences: Preferences
) -> list[ActionSpec]:
    def is_current_order(order: SortOrder) -> bool:
        return preferences.sort_order == order

    def has_sort_order(order: SortOrder) -> bool:
        return panel.column_selector.sort_labels.get(order) == DEFAULT_SORT_LABELS[order]

    def has_column(column: QueueColumn) -> bool:
        return column in panel.column_selector.available_columns

    make_spec = partial(ActionSpec, is_enabled=state.has_session)
    return [
        make_spec(
            ActionId.SELECT_NEXT,
            QUEUE_MENU,
            "&Next application",
            partial(panel.move_selection, 1),
            ("J",),
        ),
        make_spec(
            ActionId.SELECT_PREVIOUS,
            QUEUE_MENU,
            "&Previous application",
            partial(panel.move_selection, -1),
            ("K",),
        ),
        make_spec(
            ActionId.SELECT_NEXT_LANE,
            QUEUE_MENU,
            "Next &lane",
            panel.lane_tabs.select_next_tab,
            ("L",),
        ),
        make_spec(
            ActionId.FOCUS_SEARCH,
            QUEUE_MENU,
            "S&earch",
            panel.focus_search,
            ("Ctrl+F", "/"),
            starts_group=True,
        ),
        make_spec(
            ActionId.CLEAR_FILTERS,
            FILTER_MENU,
            "Show &every application",
            panel.clear_search_and_filters,
            ("Ctrl+Shift+F",),
        ),
        *(
            make_spec(
                ActionId.SET_SORT_ORDER,
                SORT_MENU,
                title,
                partial(panel.set_sort_order, order),
                is_checked=partial(is_current_order, order),
                is_visible=partial(has_sort_order, order),
            )
            for order, title in DEFAULT_SORT_LABELS.items()
        ),
        *(
            make_spec(
                ActionId.TOGGLE_COLUMN,
                COLUMNS_MENU,
                column.name,
                partial(panel.column_selector.toggle_column, column),
                is_checked=partial(panel.column_selector.is_selected, column),
                is_visible=partial(has_column, column),
            )
            for column in QUEUE_COLUMNS
            if column.is_optional
        ),
    ]
