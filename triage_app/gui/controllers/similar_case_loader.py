"""Finds the decided applications most similar to the current one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.gui.controllers.explanation_loader import PAINT_DELAY_MS
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.review.batch_analyzer import SimilarCase

SIMILAR_CASES_KEY = "similar.cases"


class SimilarCaseLoader(QObject):
    """Searches in the background after the current row changes, and emits `cases_loaded`."""

    cases_loaded = Signal(object)  # list[SimilarCase]

    def __init__(self, state: ReviewState, scheduler: TaskScheduler) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._unindexed_rows: list[int] = []
        self._delay_timer = QTimer(self, singleShot=True, interval=2 * PAINT_DELAY_MS)
        self._delay_timer.timeout.connect(self._load_cases)
        state.analyzer_changed.connect(self._reset_index)
        state.decisions_changed.connect(lambda event: self._unindexed_rows.extend(event.rows))
        for signal in (state.current_row_changed, state.application_changed, state.flags_changed):
            signal.connect(self._schedule_load)

    def _reset_index(self) -> None:
        self._scheduler.cancel_task(SIMILAR_CASES_KEY)
        self._unindexed_rows.clear()

    def _schedule_load(self) -> None:
        self._scheduler.cancel_task(SIMILAR_CASES_KEY)
        self._delay_timer.start()

    def _load_cases(self) -> None:
        analyzer = self._state.analyzer
        row = self._state.current_row
        if analyzer is None or row is None or self._state.is_score_hidden:
            return
        decided_rows = self._unindexed_rows.copy()

        def find_cases(progress: Progress) -> list[SimilarCase]:
            if decided_rows:
                analyzer.index_decided_rows(decided_rows, progress)
            return analyzer.find_similar_cases(row)

        def on_found(cases: list[SimilarCase]) -> None:
            del self._unindexed_rows[: len(decided_rows)]
            self.cases_loaded.emit(cases)

        self._scheduler.submit_latest(SIMILAR_CASES_KEY, find_cases, on_found)
