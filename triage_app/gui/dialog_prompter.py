"""Implements the controllers' `Prompter` protocol with Qt dialogs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QDialog, QWidget

from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui.dashboard.dialog import show_dashboard
from triage_app.gui.dialogs import comparison, file_dialogs, info_dialogs, preferences, prompts
from triage_app.gui.dialogs.bulk_approval import BulkApprovalDialog
from triage_app.gui.dialogs.erasure import confirm_erasing
from triage_app.gui.dialogs.export import ExportDialog
from triage_app.gui.dialogs.feedback_drafts import FeedbackDraftStore
from triage_app.gui.dialogs.history import HistoryDialog
from triage_app.gui.dialogs.letter_editor import LetterEditor
from triage_app.gui.dialogs.send_back import DecisionDetails, SendBackDialog
from triage_app.gui.dialogs.shap_table import show_shap_table
from triage_app.gui.formatting import format_count, quote_title

if TYPE_CHECKING:
    from pathlib import Path

    from triage_app.core.checks.duplicates import DuplicateMatch
    from triage_app.core.checks.rules import RuleSet
    from triage_app.core.config.preferences import BatchFiles, ExportOptions, Preferences
    from triage_app.core.letters import LetterWording
    from triage_app.core.queue.queue import QueueResult
    from triage_app.core.review import FieldDiff
    from triage_app.core.review.batch_analyzer import SimilarCase
    from triage_app.core.scoring.application import Application
    from triage_app.core.storage import Decision, SendBackReason
    from triage_app.gui.controllers.decision_writer import DecisionWriter
    from triage_app.gui.controllers.prompter import DecisionHandler
    from triage_app.gui.dialogs.base import BaseDialog
    from triage_app.gui.review_state import ReviewState
    from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
    from triage_model.array_types import IntArray

DOCKED_TITLE_LENGTH = 26


class DialogPrompter:
    def __init__(
        self,
        window: QWidget,
        state: ReviewState,
        scheduler: TaskScheduler,
        user_preferences: Preferences,
        dock_dialog: Callable[[BaseDialog], None],
    ) -> None:
        self._window = window
        self._dock_dialog = dock_dialog
        self._state = state
        self._scheduler = scheduler
        self._preferences = user_preferences
        self._feedback_drafts = FeedbackDraftStore(state, scheduler)
        # These dialogs need only a parent widget.
        self.choose_backup_path = partial(file_dialogs.choose_backup_destination, window)
        self.choose_earlier_batch = partial(prompts.prompt_earlier_batch, window)
        self.confirm_discard_drafts = partial(prompts.confirm_discard_drafts, window)
        self.confirm_erasure = partial(confirm_erasing, window)
        self.edit_preferences = lambda on_saved: preferences.edit_preferences(
            window, user_preferences, on_saved, state.has_carts()
        )
        self.show_dashboard = partial(show_dashboard, window)
        self.show_shap_table = partial(show_shap_table, window)

    def has_modal_dialog(self) -> bool:
        return isinstance(QApplication.activeModalWidget(), QDialog)

    def call_after_modal_dialogs(self, callback: Callback) -> None:
        if isinstance(dialog := QApplication.activeModalWidget(), QDialog):
            retry = partial(self.call_after_modal_dialogs, callback)
            dialog.finished.connect(lambda: QTimer.singleShot(0, retry))
        else:
            callback()

    def choose_batch_files(self, on_selected: Callable[[BatchFiles], object]) -> None:
        file_dialogs.choose_batch_file(self._window, self._preferences, on_selected)

    def choose_resources_file(self, on_selected: Callable[[Path], None]) -> None:
        scored_batch = self._state.require_session().scored_batch
        file_dialogs.choose_batch_resources(self._window, scored_batch, on_selected)

    def prompt_export(
        self,
        queue_result: QueueResult,
        on_accepted: Callable[[Path, IntArray | None, ExportOptions], None],
    ) -> None:
        session = self._state.require_session()
        ExportDialog(self._window, session, self._preferences, queue_result, on_accepted)

    def prompt_reviewer_name(self, on_accepted: Callable[[str], object]) -> None:
        prompts.prompt_reviewer_name(QApplication.activeWindow() or self._window, on_accepted)

    def prompt_send_back(
        self, row: int, on_accepted: DecisionHandler, on_note_edited: Callable[[str], object]
    ) -> None:
        from triage_app.core.checks.reason_suggestions import suggest_reasons  # slow import

        session = self._state.require_session()
        decision = session.get_decision(row)
        title = session.get_title(row)
        analysis = self._state.analysis
        suggestions = suggest_reasons(
            analysis.list_findings() if analysis else (), session.send_back_reasons
        )
        # The reasons of a decision that still stands are the reviewer's own choice.
        details = (
            DecisionDetails(decision.reasons, session.get_note(row), decision.letter)
            if decision and session.get_status(row) is ReviewStatus.SENT_BACK
            else DecisionDetails(
                tuple(reason.name for reason in suggestions), session.get_note(row)
            )
        )
        dialog = self._create_send_back_dialog(
            quote_title(title, DOCKED_TITLE_LENGTH), details, on_accepted, suggestions
        )
        self._dock_dialog(dialog)
        dialog.open_for_application(
            session.letter_wording, title, analysis.findings.unmentioned_items if analysis else ()
        )
        dialog.note_edit.textEdited.connect(on_note_edited)
        dialog.rejected.connect(self._state.notes_changed)
        self._feedback_drafts.attach_dialog(
            dialog, session.get_application(row).id, title, session.get_teacher_id(row)
        )

    def confirm_bulk_approval(
        self,
        selected_count: int,
        pending_count: int,
        rows: IntArray,
        on_accepted: Callable[[IntArray], object],
    ) -> None:
        description = prompts.describe_bulk_decision(
            selected_count, len(rows), replaces_existing=not pending_count
        )
        BulkApprovalDialog(self._window, self._state, rows, description, on_accepted)

    def confirm_bulk_decision(
        self,
        verdict: Verdict,
        selected_count: int,
        pending_count: int,
        on_accepted: DecisionHandler,
    ) -> None:
        affected_count = pending_count or selected_count
        description = prompts.describe_bulk_decision(
            selected_count, affected_count, replaces_existing=not pending_count
        )
        if verdict is Verdict.SENT_BACK:
            subject = format_count(affected_count, "application")
            dialog = self._create_send_back_dialog(subject, DecisionDetails(), on_accepted)
            dialog.open_for_bulk(description)
        else:
            prompts.confirm_bulk_unsure(
                self._window, affected_count, description, partial(on_accepted, (), "", None)
            )

    def edit_reasons(self, on_saved: Callable[[list[SendBackReason]], object]) -> None:
        reasons = self._state.require_session().send_back_reasons
        preferences.edit_reasons(self._window, reasons, on_saved)

    def edit_letters(
        self, on_saved: Callable[[LetterWording, list[SendBackReason]], object]
    ) -> None:
        session, row = self._state.require_session(), self._state.current_row
        title = "" if row is None else session.get_title(row)
        LetterEditor(
            self._window, session.letter_wording, session.send_back_reasons, title, on_saved
        )

    def edit_rules(self, on_saved: Callable[[RuleSet], object]) -> None:
        from triage_app.gui.rules.editor import RuleEditor  # imports pandas, unlike this module

        if analyzer := self._state.analyzer:
            RuleEditor(
                self._window, self._state.require_session(), analyzer, self._scheduler, on_saved
            )

    def edit_checklist(self, on_saved: Callable[[list[str]], object]) -> None:
        preferences.edit_checklist(self._window, self._state.require_session().checklist, on_saved)

    def show_history(self, writer: DecisionWriter, select_row: Callable[[int], object]) -> None:
        session = self._state.require_session()
        HistoryDialog(
            self._window, session, self._scheduler, writer, self._feedback_drafts, select_row
        )

    def show_load_report(self) -> None:
        info_dialogs.show_load_report(self._window, self._state.require_session().scored_batch)

    def show_model_card(self) -> None:
        info_dialogs.show_model_card(self._window, self._state.require_session().scored_batch)

    def show_changes(self, decision: Decision, diffs: Sequence[FieldDiff]) -> None:
        comparison.show_differences(self._window, self._preferences.zoom_percent, decision, diffs)

    def show_duplicates(
        self, application: Application, duplicates: Sequence[DuplicateMatch]
    ) -> None:
        zoom_percent = self._preferences.zoom_percent
        comparison.show_duplicates(self._window, zoom_percent, application, duplicates)

    def show_similar_case(self, application: Application, case: SimilarCase) -> None:
        zoom_percent = self._preferences.zoom_percent
        comparison.show_similar_case(self._window, zoom_percent, application, case)

    def _create_send_back_dialog(
        self,
        subject: str,
        initial_details: DecisionDetails,
        on_accepted: DecisionHandler,
        extra_reasons: Sequence[SendBackReason] = (),
    ) -> SendBackDialog:
        reasons = [*self._state.require_session().send_back_reasons, *extra_reasons]
        return SendBackDialog(
            self._window, subject, reasons, initial_details, lambda details: on_accepted(*details)
        )
