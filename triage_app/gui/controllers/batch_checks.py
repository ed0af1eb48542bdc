"""Computes the batch-wide results: mean key counts, search indexes and flags."""

from __future__ import annotations

from threading import Event
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.gui.controllers.explanation_loader import PAINT_DELAY_MS
from triage_app.gui.lazy_modules import key_counts
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.checks.batch_flags import BatchFlags

BATCH_CHECKS_KEY = "batch.checks"
MAX_UNINDEXED_ROWS = 100_000


class BatchCheckRunner(QObject):
    """Starts once the first application is explained and painted, so as not to delay it.

    Its jobs run sequentially. The checks use every core while the reviewer reads that application,
    and leave one to the GUI thread from the first change of row.
    """

    mean_key_counts_loaded = Signal(object)

    def __init__(self, state: ReviewState, scheduler: TaskScheduler) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._is_started = False
        self._row_changed_event = Event()
        self._start_timer = QTimer(self, singleShot=True, interval=PAINT_DELAY_MS)
        self._start_timer.timeout.connect(self._load_mean_key_counts)
        state.analyzer_changed.connect(self._reset_checks)
        state.current_row_changed.connect(self._row_changed_event.set)
        state.analysis_changed.connect(self.schedule_checks)
        state.current_row_changed.connect(self._schedule_if_queue_exhausted)

    def schedule_checks(self) -> None:
        """Start the checks, unless they have started for the current analyzer."""
        if self._state.analyzer and not self._is_started:
            self._is_started = True
            self._row_changed_event.clear()
            self._start_timer.start()

    def _schedule_if_queue_exhausted(self) -> None:
        if self._state.is_queue_exhausted:
            self.schedule_checks()

    def _reset_checks(self) -> None:
        self._start_timer.stop()
        self._scheduler.cancel_task(BATCH_CHECKS_KEY)
        self._is_started = False
        self._schedule_if_queue_exhausted()

    def _load_mean_key_counts(self) -> None:
        batch = self._state.require_session().scored_batch.batch
        task = self._scheduler.submit_latest(
            BATCH_CHECKS_KEY,
            lambda progress: key_counts.compute_mean_key_counts(batch, progress),
            self.mean_key_counts_loaded.emit,
        )
        task.succeeded.connect(self._compute_flags)

    def _compute_flags(self) -> None:
        queue = self._state.require_session().queue
        if (analyzer := self._state.analyzer) is None:
            return

        # The flags take far longer than the indexes, unless a file was added. A search without the
        # index is slow only in a large batch.
        builds_indexes_first = (
            analyzer.inherited_checks is None and len(analyzer.batch) > MAX_UNINDEXED_ROWS
        )

        def compute_flags(progress: Progress) -> BatchFlags:
            if builds_indexes_first:
                queue.build_indexes(progress)
            return analyzer.compute_batch_flags(progress.to_background(self._row_changed_event))

        def store_flags(flags: BatchFlags) -> None:
            if duplicate_index := analyzer.duplicate_index:
                self._state.set_flags(flags, stale_mask=duplicate_index.has_duplicate)
            if not builds_indexes_first:
                self._scheduler.submit_latest(BATCH_CHECKS_KEY, queue.build_indexes)

        self._scheduler.submit_latest(BATCH_CHECKS_KEY, compute_flags, store_flags)
