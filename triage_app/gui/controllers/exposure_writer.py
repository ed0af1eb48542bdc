"""Saves the open batch's score exposures in the background."""

from PySide6.QtCore import QObject, Qt, Signal

from triage_app.core.error_log import log_error
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler

# Separate from the decisions' queue, so that no decision waits for a large batch to be hashed.
EXPOSURE_QUEUE = "exposures"


class ExposureWriter(QObject):
    """Queues a save whenever the session's exposures change."""

    _exposures_changed = Signal()

    def __init__(self, state: ReviewState, scheduler: TaskScheduler) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        # Queued, so that the first save after a paint covers every painted row.
        self._exposures_changed.connect(self._save_exposures, Qt.ConnectionType.QueuedConnection)
        state.session_about_to_change.connect(self._save_exposures)
        state.session_changed.connect(self._subscribe_to_exposures)

    def _subscribe_to_exposures(self) -> None:
        if session := self._state.session:
            session.exposures.on_change = self._exposures_changed.emit

    def _save_exposures(self) -> None:
        if session := self._state.session:
            self._scheduler.submit_serial(
                EXPOSURE_QUEUE, lambda _: session.exposures.save(), on_failure=log_error
            )
