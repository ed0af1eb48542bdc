"""Rescores the open batch when the active model changes, and warns if the model fits it poorly."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from triage_app.core.error_log import log_and_describe_error
from triage_app.core.provisional import PROVISIONAL_WARNING, describe_provisional_order
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.lazy_modules import batch_scoring, drift, model_registry
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.scoring.batch_scoring import ScoredBatch

CHECK_TASK = "model.check_batch"
RESCORE_TASK = "model.rescore"
# Lets the first application of a new batch be displayed and explained before the check starts.
CHECK_DELAY_MS = 400
PRACTICE_MODEL_WARNING = (
    "These chances are from a practice model: choose another in Model > Manage."
)


class RescoreController(QObject):
    """`rescoring_started` carries the task.

    `warning_posted` carries a message, an action's label and its callback (or None).
    """

    rescoring_started = Signal(object)
    warning_posted = Signal(str, str, object)
    warning_cleared = Signal()
    retraining_requested = Signal()

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        decision_writer: DecisionWriter,
    ) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._decision_writer = decision_writer
        self._pending_scores: ScoredBatch | None = None
        self._last_warning: str | None = None
        self._provisional_detail: str | None = None
        self._is_aborted = self._is_offering_training = False
        self._check_timer = QTimer(self, singleShot=True, interval=CHECK_DELAY_MS)
        self._check_timer.timeout.connect(self.check_active_model)
        state.session_changed.connect(self._schedule_check)
        state.scores_changed.connect(self._schedule_check)
        state.decisions_changed.connect(self._on_decisions_changed)
        if isinstance(application := QGuiApplication.instance(), QGuiApplication):
            application.applicationStateChanged.connect(self._on_application_state_changed)

    @property
    def is_busy(self) -> bool:
        is_waiting = self._check_timer.isActive() or self._pending_scores is not None
        return is_waiting or self._scheduler.is_busy(CHECK_TASK, RESCORE_TASK)

    def check_active_model(self) -> None:
        """Rescore if the active model differs, even if it changed while the batch was loading."""
        self.cancel_tasks()
        # A team batch has no source files, and keeps the scores of the team's model.
        if (scored_batch := self._state.scored_batch) and self._state.source_files:
            self._scheduler.submit_latest(
                CHECK_TASK,
                partial(_check_model_fit, scored_batch),
                lambda result: self._on_check_finished(scored_batch, *result),
                lambda error: self._show_warning(log_and_describe_error(error)),
            )
        elif scored_batch and scored_batch.is_provisional:
            self._show_warning(PROVISIONAL_WARNING)

    def cancel_tasks(self) -> None:
        self._check_timer.stop()
        self._scheduler.cancel_task(CHECK_TASK)
        self._scheduler.cancel_task(RESCORE_TASK)
        self._pending_scores = None
        self._is_aborted = False

    def abort_rescoring(self, error: Exception | None = None) -> None:
        """Keep the current scores, warn that they are stale, and stop retrying automatically."""
        self.cancel_tasks()
        self._is_aborted = True
        name = self._state.require_session().scored_batch.model.card.name
        message = f"These scores are still those of “{name}”, which is no longer the active model."
        if error:
            message += f" {log_and_describe_error(error)}"
        self.warning_posted.emit(message, "Rescore", self.check_active_model)

    def _on_application_state_changed(self, application_state: Qt.ApplicationState) -> None:
        # Another process may have activated a model while this window was inactive.
        if application_state == Qt.ApplicationState.ApplicationActive and not (
            self.is_busy or self._is_aborted
        ):
            self.check_active_model()

    def _schedule_check(self) -> None:
        self.cancel_tasks()
        self._show_warning(None)
        if self._state.scored_batch:
            self._check_timer.start()

    def _on_check_finished(
        self, scored_batch: ScoredBatch, is_model_active: bool, warning: str | None
    ) -> None:
        if is_model_active and scored_batch.is_provisional:
            # In the model's own form, the cause may be a missing column that the user can add.
            question_keys = set(scored_batch.batch.schema.question_keys)
            is_same_form = question_keys <= set(scored_batch.model.schema.question_keys)
            self._provisional_detail = warning if is_same_form else None
            self._offer_training()
        else:
            self._show_warning(warning)
        if not is_model_active:
            task = self._scheduler.submit_latest(
                RESCORE_TASK,
                partial(_rescore_batch, scored_batch),
                self._on_rescored,
                self.abort_rescoring,
            )
            self.rescoring_started.emit(task)

    def _on_decisions_changed(self) -> None:
        if self._is_offering_training:
            self._offer_training()

    def _offer_training(self) -> None:
        statuses = self._state.require_session().queue.statuses
        message = describe_provisional_order(
            int((statuses == ReviewStatus.APPROVED.value).sum()),
            int((statuses == ReviewStatus.SENT_BACK.value).sum()),
        )
        message = " ".join(filter(None, (message, self._provisional_detail)))
        if message != self._last_warning:
            self.warning_posted.emit(message, "Train a model…", self.retraining_requested.emit)
        self._last_warning, self._is_offering_training = message, True

    def _show_warning(self, warning: str | None) -> None:
        """An unchanged `warning` is not posted again, because the user may have dismissed it."""
        if warning is None:
            self.warning_cleared.emit()
        elif warning != self._last_warning:
            self.warning_posted.emit(warning, "", None)
        self._last_warning, self._is_offering_training = warning, False

    def _on_rescored(self, scored_batch: ScoredBatch) -> None:
        self._pending_scores = scored_batch
        self._decision_writer.replace_scores_when_idle(
            scored_batch, lambda: self._pending_scores is scored_batch
        )


def _check_model_fit(scored_batch: ScoredBatch, _progress: Progress) -> tuple[bool, str | None]:
    """Return whether the batch's model is the active one and, if it is, any warning about it."""
    model = scored_batch.model
    entries = model_registry.ModelRegistry().list_entries()
    if [entry.card for entry in entries if entry.is_active] != [model.card]:
        return False, None
    is_practice_model = model.report.is_simulated and not scored_batch.is_sample
    warnings = (
        PRACTICE_MODEL_WARNING if is_practice_model else None,
        model.get_no_skill_warning(scored_batch.batch),
        drift.detect_drift(model, scored_batch.batch),
    )
    return True, " ".join(filter(None, warnings)) or None


def _rescore_batch(scored_batch: ScoredBatch, progress: Progress) -> ScoredBatch:
    model = model_registry.ModelRegistry().load_active()
    rescored_batch = batch_scoring.score_batch(scored_batch.loaded_batch, model, progress)
    _ = rescored_batch.is_provisional  # cached now, off the GUI thread
    return rescored_batch
