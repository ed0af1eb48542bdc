"""Computes the open batch's top reasons in idle time, so that an export need not."""

from PySide6.QtCore import QObject, QTimer

from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Task, TaskScheduler

# A reviewer who changes rows faster than this is skimming, and explanations need both cores.
IDLE_DELAY_MS = 500


class ReasonPrefetcher(QObject):
    """Submits one short chunk at a time, and only while the reviewer stays on one row."""

    def __init__(self, state: ReviewState, scheduler: TaskScheduler) -> None:
        super().__init__(state)
        self.is_finished = True
        self._state = state
        self._scheduler = scheduler
        self._task: Task | None = None
        self._idle_timer = QTimer(self, singleShot=True, interval=IDLE_DELAY_MS)
        self._idle_timer.timeout.connect(self._prefetch_next_chunk)
        state.session_changed.connect(self._restart_prefetch)
        state.scores_changed.connect(self._restart_prefetch)
        state.current_row_changed.connect(self._idle_timer.start)
        state.application_changed.connect(self._idle_timer.start)

    def _restart_prefetch(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None
        self.is_finished = not self._state.has_session()
        self._idle_timer.start()

    def _prefetch_next_chunk(self) -> None:
        if not (self.is_finished or self._task or self._idle_timer.isActive()):
            # An error is ignored here: an export gets the same error and reports it.
            self._task = self._scheduler.submit_idle(
                self._state.require_session().scored_batch.top_reasons.prefetch_next_chunk,
                self._on_chunk_finished,
                lambda _: self._on_chunk_finished(has_more=False),
            )

    def _on_chunk_finished(self, has_more: bool) -> None:
        self._task = None
        self.is_finished = not has_more
        self._prefetch_next_chunk()
