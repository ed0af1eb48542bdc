"""Explains and checks the current application, and prefetches the likely next ones."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.gui.lazy_modules import explain
from triage_app.gui.review_state import ApplicationAnalysis, ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

# Jobs start after the window has painted; otherwise both would compete for the GIL.
PAINT_DELAY_MS = 30
EXPLANATION_KEY = "explanation"


class ExplanationLoader(QObject):
    """Stores analyses in the state. `analysis_failed` is emitted only for the current row."""

    analysis_failed = Signal(object)

    def __init__(self, state: ReviewState, scheduler: TaskScheduler) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._requested_rows: list[int] = []
        self._delay_timer = QTimer(self, singleShot=True, interval=PAINT_DELAY_MS)
        self._delay_timer.timeout.connect(self._load_next_row)
        state.current_row_changed.connect(self._request_priority_rows)
        state.prefetch_requested.connect(self._prefetch_row)
        for signal in (state.analyzer_changed, state.scores_changed, state.flags_changed):
            signal.connect(self._restart_loading)

    def _restart_loading(self) -> None:
        self._scheduler.cancel_task(EXPLANATION_KEY)
        self._request_priority_rows()

    def _request_priority_rows(self) -> None:
        self._requested_rows = self._state.priority_rows.copy()
        if self._requested_rows:
            self._delay_timer.start()
        else:
            self._scheduler.cancel_task(EXPLANATION_KEY)

    def _prefetch_row(self, row: int) -> None:
        if self._requested_rows and not (
            self._state.has_cached_analysis(row) or row in self._requested_rows[:2]
        ):
            self._requested_rows.insert(1, row)
            self._delay_timer.start()

    def _load_next_row(self) -> None:
        state = self._state
        row = next(
            (row for row in self._requested_rows if not state.has_cached_analysis(row)), None
        )
        analyzer = state.analyzer
        if row is None or analyzer is None or self._scheduler.is_busy(EXPLANATION_KEY):
            return
        session = state.require_session()
        scored_batch = session.scored_batch

        def analyze_application(_progress: Progress) -> ApplicationAnalysis:
            session.prefetch_application(row)
            explanation = explain.explain_application(scored_batch.model, scored_batch.batch, row)
            _ = explanation.contributions  # sorted and cached now, off the GUI thread
            return ApplicationAnalysis(
                explanation, analyzer.check_application(row), analyzer.get_duplicate_finding(row)
            )

        self._scheduler.submit_latest(
            EXPLANATION_KEY,
            analyze_application,
            partial(self._on_loaded, row),
            partial(self._on_failed, row),
        )

    def _on_loaded(self, row: int, analysis: ApplicationAnalysis) -> None:
        self._state.store_analysis(row, analysis)
        if row == self._state.current_row:
            self._delay_timer.start()
        else:
            self._load_next_row()

    def _on_failed(self, row: int, error: Exception) -> None:
        """Skip `row` until it is requested again. A prefetch error is not reported."""
        self._requested_rows = [other for other in self._requested_rows if other != row]
        if row == self._state.current_row:
            self.analysis_failed.emit(error)
        self._delay_timer.start()
