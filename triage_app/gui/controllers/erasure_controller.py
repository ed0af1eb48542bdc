"""Erases the current row's applicant from the local review store."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from triage_app.core.after_commit import report_as_committed
from triage_app.gui.actions.spec import FILE_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.dialog_controller import DIALOG_DATA_KEY
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.lazy_modules import erasure
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.review.erasure import ErasurePlan


class ErasureController(QObject):
    """Plans an erasure, asks for confirmation, and executes it."""

    message_posted = Signal(str)

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: Prompter,
        writer: DecisionWriter,
    ) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._writer = writer

    def build_action_specs(self) -> list[ActionSpec]:
        return [
            ActionSpec(
                ActionId.ERASE_APPLICANT,
                FILE_MENU,
                "Er&ase this applicant's text…",
                self._plan_erasure,
                is_enabled=self._state.can_erase,
            )
        ]

    def _plan_erasure(self) -> None:
        review_service = self._state.require_review_service()
        if (row := self._state.current_row) is not None:
            self._writer.call_when_saved(
                lambda: self._scheduler.submit_latest(
                    DIALOG_DATA_KEY,
                    lambda _: erasure.plan_row_erasure(review_service, row),
                    partial(self._confirm_erasure, row),
                )
            )

    def _confirm_erasure(self, row: int, plan: ErasurePlan) -> None:
        if plan.is_empty:
            self._post_result("The review store holds nothing by this applicant.", plan)
        else:
            title = self._state.require_session().get_title(row)
            self._prompter.confirm_erasure(title, plan, partial(self._submit_erasure, plan))

    def _submit_erasure(self, plan: ErasurePlan) -> None:
        session = self._state.require_session()
        review_service = session.require_review_service()

        def erase_applicant(_progress: Progress) -> None:
            erasure.execute_erasure(plan, review_service.store, review_service.reviewer)
            with report_as_committed():
                review_service.refresh_decisions()

        def on_erased(_result: None) -> None:
            session.discard_draft_notes(plan.rows)
            self._state.applicant_erased.emit(plan)
            self._state.reset_analyzer()  # the duplicate index holds the erased text
            self._state.notes_changed.emit()
            self._post_result("The applicant's text and notes are erased.", plan)

        self._writer.submit_write(erase_applicant, on_erased)

    def _post_result(self, message: str, plan: ErasurePlan) -> None:
        self.message_posted.emit(f"{message} {plan.model_warning}".strip())
