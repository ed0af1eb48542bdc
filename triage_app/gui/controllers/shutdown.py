"""Postpones closing a batch, disconnecting or quitting until no work would be lost."""

from functools import partial
from typing import Protocol

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.gui.tasks.scheduler import Callback


class UnsavedWorkGuard(Protocol):
    """A component whose work must be saved or discarded before closing."""

    @property
    def has_unsaved_work(self) -> bool: ...

    def confirm_close(self, on_confirmed: Callback) -> None:
        """Save the work or prompt the user, and call `on_confirmed` if closing may proceed."""


class ShutdownCoordinator(QObject):
    """Runs the guards in registration order. `quit_requested` retries a postponed quit."""

    quit_requested = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._quit_guards: list[UnsavedWorkGuard] = []
        self._batch_guards: list[UnsavedWorkGuard] = []

    def add_quit_guard(self, guard: UnsavedWorkGuard) -> None:
        self._quit_guards.append(guard)

    def add_batch_guard(self, guard: UnsavedWorkGuard) -> None:
        """Register a guard of the open batch's work. It also applies to quitting."""
        self._batch_guards.append(guard)
        self.add_quit_guard(guard)

    def confirm_close_batch(self, on_confirmed: Callback) -> None:
        """Call `on_confirmed` once every batch guard has agreed.

        Guards without unsaved work are consulted too, because a dialog may still be open.
        """
        for guard in reversed(self._batch_guards):
            on_confirmed = partial(guard.confirm_close, on_confirmed)
        on_confirmed()

    def try_defer_quit(self) -> bool:
        """Return True if a guard postpones the quit."""
        for guard in self._quit_guards:
            if guard.has_unsaved_work:
                guard.confirm_close(partial(QTimer.singleShot, 0, self.quit_requested.emit))
                return True
        return False
