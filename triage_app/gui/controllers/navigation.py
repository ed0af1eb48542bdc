"""The queue's interface to controllers, and the strategy that chooses the next row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from triage_app.core.queue.queue import QueueResult
    from triage_app.gui.tasks.scheduler import Job
    from triage_model.array_types import IntArray

# The title, message and buttons (label to callback) displayed when there is no current row.
EmptyState = tuple[str, str, Mapping[str, Callable[[], object]]]


class QueueNavigator:
    """The default strategy, which follows the list's order. A shared queue overrides it."""

    def handle_navigation(self, direction: int) -> bool:
        """Move forward (1) or back (-1), or return False to use the list's order."""
        return False

    def get_status_message(self) -> str:
        """Return the status line for the current row while it is undecided."""
        return ""

    def get_empty_state(self) -> EmptyState | None:
        return None


class QueueView(Protocol):
    """The operations that controllers may perform on the queue."""

    navigator: QueueNavigator

    @property
    def current_row(self) -> int | None: ...

    @property
    def is_filtered(self) -> bool: ...

    def count_selected_rows(self) -> int: ...

    def get_selected_rows(self) -> IntArray: ...

    def select_row(self, row: int) -> None: ...

    def select_next_pending(self) -> None: ...

    def clear_current_row(self) -> None: ...

    def focus_table(self) -> None: ...

    def build_query(self) -> Job[QueueResult]: ...
