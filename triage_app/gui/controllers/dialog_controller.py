"""Loads the data for the dialogs that inspect the open batch, and opens them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from triage_app.gui.actions.spec import (
    FILE_MENU,
    MODEL_MENU,
    QUEUE_MENU,
    REVIEW_MENU,
    VIEW_MENU,
    ActionId,
    ActionSpec,
)
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.lazy_modules import dashboard_summary
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler

if TYPE_CHECKING:
    from triage_app.core.review.batch_analyzer import SimilarCase

# Shared by every job that ends in a dialog, so that only the latest request opens one.
DIALOG_DATA_KEY = "dialog.data"


class DialogController:
    """Handles the actions that open a dialog about the batch or the current row."""

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: Prompter,
        queue_view: QueueView,
        writer: DecisionWriter,
    ) -> None:
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._queue_view = queue_view
        self._writer = writer
        state.session_changed.connect(lambda: scheduler.cancel_task(DIALOG_DATA_KEY))

    def build_action_specs(self) -> list[ActionSpec]:
        state = self._state
        return [
            ActionSpec(
                ActionId.SHOW_LOAD_REPORT,
                FILE_MENU,
                "&What was read",
                self._prompter.show_load_report,
                ("Ctrl+I",),
                state.has_session,
            ),
            ActionSpec(
                ActionId.SHOW_DASHBOARD,
                QUEUE_MENU,
                "Dashb&oard",
                self.show_dashboard,
                ("O",),
                state.has_session,
                starts_group=True,
            ),
            ActionSpec(
                ActionId.SHOW_HISTORY,
                REVIEW_MENU,
                "&History",
                self.show_history,
                ("H",),
                state.has_store,
                has_auto_repeat=False,
            ),
            ActionSpec(
                ActionId.SHOW_MODEL_CARD,
                MODEL_MENU,
                "&What it learned from",
                self._prompter.show_model_card,
                is_enabled=state.has_session,
            ),
            ActionSpec(
                ActionId.SHOW_SHAP_TABLE,
                VIEW_MENU,
                "Every e&xact value",
                self.show_shap_table,
                ("X",),
                state.has_visible_score,
            ),
            ActionSpec(
                ActionId.SHOW_DUPLICATES,
                VIEW_MENU,
                "C&opies side by side",
                self.show_duplicates,
                ("V",),
                self.has_duplicates,
            ),
            ActionSpec(
                ActionId.SHOW_CHANGES,
                VIEW_MENU,
                "What change&d",
                self.show_changes,
                ("D",),
                lambda: state.get_earlier_decision() is not None,
            ),
        ]

    def has_duplicates(self) -> bool:
        analysis = self._state.analysis
        return bool(analysis and analysis.duplicate_finding)

    def show_shap_table(self) -> None:
        if explanation := self._state.explanation:
            self._prompter.show_shap_table(
                explanation, self._state.require_session().scored_batch.is_provisional
            )

    def show_changes(self) -> None:
        review_service = self._state.require_review_service()
        row = self._state.current_row
        if row is not None and (decision := self._state.get_earlier_decision()):
            self._scheduler.submit_latest(
                DIALOG_DATA_KEY,
                lambda _: review_service.compute_diffs(row),
                partial(self._prompter.show_changes, decision),
            )

    def show_duplicates(self) -> None:
        analyzer = self._state.analyzer
        application = self._state.current_application
        row = self._state.current_row
        if analyzer and (index := analyzer.duplicate_index) and application and row is not None:
            self._scheduler.submit_latest(
                DIALOG_DATA_KEY,
                lambda _: index.find_closest_matches(row),
                partial(self._prompter.show_duplicates, application),
            )

    def show_similar_case(self, case: SimilarCase) -> None:
        if application := self._state.current_application:
            self._prompter.show_similar_case(application, case)

    def show_history(self) -> None:
        self._writer.call_when_saved(
            partial(self._prompter.show_history, self._writer, self._queue_view.select_row)
        )

    def show_dashboard(self) -> None:
        self._writer.call_when_saved(self._load_dashboard)

    def _load_dashboard(self) -> None:
        if session := self._state.session:
            self._scheduler.submit_latest(
                DIALOG_DATA_KEY,
                lambda _: dashboard_summary.compute_dashboard(
                    session.queue, session.review_service
                ),
                self._prompter.show_dashboard,
            )
