"""Preserves an edited letter while no decision in force has it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from triage_app.core.config.unsent_note import (
    UnsentNote,
    delete_unsent_note,
    load_unsent_note,
    save_unsent_note,
)
from triage_app.core.error_log import log_error
from triage_app.gui.controllers.decision_writer import WRITE_QUEUE
from triage_app.gui.controllers.note_autosave import AUTOSAVE_DELAY_MS
from triage_app.gui.dialogs.send_back import SendBackDialog
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler

if TYPE_CHECKING:
    from triage_app.core.review.erasure import ErasurePlan


class FeedbackDraftStore(QObject):
    """Keeps drafts in memory, and the open dialog's draft on disk for crash recovery.

    A submitted draft is kept too, because its decision may fail or be undone.
    """

    def __init__(self, state: ReviewState, scheduler: TaskScheduler) -> None:
        super().__init__(state)
        self._scheduler = scheduler
        self._drafts: dict[tuple[str, str], UnsentNote] = {}
        self._submitted_keys: set[tuple[str, str]] = set()
        if recovered_draft := load_unsent_note():
            self._drafts[recovered_draft.application] = recovered_draft
        state.applicant_erased.connect(self._discard_erased_drafts)

    def attach_dialog(
        self, dialog: SendBackDialog, application_id: str, title: str, teacher_id: str | None = None
    ) -> None:
        """Restore the application's draft into `dialog`, and track further edits."""
        key = (application_id, title)
        is_on_disk = key in self._drafts

        def store_draft() -> None:
            nonlocal is_on_disk
            self._drafts.pop(key, None)
            if dialog.is_feedback_edited:
                self._drafts[key] = UnsentNote(
                    application=key,
                    reasons=dialog.get_checked_reasons(),
                    text=dialog.feedback_edit.toPlainText(),
                    teacher_id=teacher_id,
                )
                if dialog.isVisible():
                    is_on_disk = True
                    self._write_draft_file(self._drafts[key])

        def on_finished(is_accepted: int) -> None:
            autosave_timer.stop()
            store_draft()
            if is_accepted or dialog.feedback_edit.toPlainText() == dialog.stored_letter:
                self._submitted_keys.add(key)
            else:
                self._submitted_keys.discard(key)
            if is_on_disk:
                self._write_draft_file(None)

        is_superseded = key in self._submitted_keys and dialog.stored_letter
        if (draft := self._drafts.get(key)) and not is_superseded:
            dialog.restore_draft(draft.reasons, draft.text)
        autosave_timer = QTimer(dialog, singleShot=True, interval=AUTOSAVE_DELAY_MS)
        autosave_timer.timeout.connect(store_draft)
        dialog.feedback_changed.connect(autosave_timer.start)
        dialog.finished.connect(on_finished)

    def _discard_erased_drafts(self, plan: ErasurePlan) -> None:
        self._drafts = {
            key: draft for key, draft in self._drafts.items() if not plan.covers_note(draft)
        }

    def _write_draft_file(self, draft: UnsentNote | None) -> None:
        self._scheduler.submit_serial(
            WRITE_QUEUE,
            lambda _: save_unsent_note(draft) if draft else delete_unsent_note(),
            on_failure=log_error,
        )
