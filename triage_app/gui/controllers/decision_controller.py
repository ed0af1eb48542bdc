"""Records, undoes and redoes the reviewer's decisions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from triage_app.core.verdicts import Verdict
from triage_app.gui import formatting
from triage_app.gui.actions.spec import REVIEW_MENU, VERDICT_ACTION_IDS, ActionId, ActionSpec
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.controllers.note_autosave import STATUS_TITLE_LENGTH, NoteAutosaver
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.review_state import DecisionEvent, ReviewState
from triage_app.gui.tasks.scheduler import Task

if TYPE_CHECKING:
    from triage_app.core.review import UndoResult
    from triage_model.array_types import IntArray


class DecisionController:
    """Handles the verdict, undo and redo actions, writing through `DecisionWriter`."""

    def __init__(
        self,
        state: ReviewState,
        prompter: Prompter,
        queue_view: QueueView,
        writer: DecisionWriter,
        note_autosaver: NoteAutosaver,
    ) -> None:
        self._state = state
        self._prompter = prompter
        self._queue_view = queue_view
        self._writer = writer
        self._note_autosaver = note_autosaver
        self._pending_write_count = 0

    def build_action_specs(self) -> list[ActionSpec]:
        make_spec = partial(ActionSpec, has_auto_repeat=False)
        return [
            *(
                make_spec(
                    VERDICT_ACTION_IDS[verdict],
                    REVIEW_MENU,
                    f"&{title}",
                    partial(self.decide_selection, verdict),
                    (key,),
                    self._state.can_decide,
                )
                for verdict, (title, key) in formatting.VERDICT_BUTTONS.items()
            ),
            make_spec(
                ActionId.UNDO,
                REVIEW_MENU,
                "Un&do",
                self.undo_last_operation,
                ("Ctrl+Z",),
                self._state.can_undo,
                starts_group=True,
            ),
            make_spec(
                ActionId.REDO,
                REVIEW_MENU,
                "&Redo",
                self.redo_last_operation,
                ("Ctrl+Shift+Z", "Ctrl+Y"),
                self._state.can_redo,
            ),
        ]

    def decide_selection(self, verdict: Verdict) -> None:
        """Decide the current row, or every selected row after confirmation."""
        row = self._state.current_row
        # During a write, the key press is meant for an application that is not displayed yet.
        if self._pending_write_count or row is None:
            return
        self._queue_view.focus_table()
        if not self._writer.has_reviewer_name():
            self._writer.call_with_reviewer_name(partial(self.decide_selection, verdict))
        elif self._queue_view.count_selected_rows() > 1:
            self._confirm_bulk_decision(self._queue_view.get_selected_rows(), verdict)
        elif verdict is Verdict.SENT_BACK:
            self._prompter.prompt_send_back(
                row,
                partial(self._record_decision, row, verdict),
                partial(self._note_autosaver.set_draft, row),
            )
        else:
            self._record_decision(row, verdict, (), self._state.require_session().get_note(row))

    def undo_last_operation(self) -> None:
        self._submit_undo_or_redo(self._state.require_review_service().undo_operation, is_undo=True)

    def redo_last_operation(self) -> None:
        self._submit_undo_or_redo(
            self._state.require_review_service().redo_operation, is_undo=False
        )

    def _record_decision(
        self,
        row: int,
        verdict: Verdict,
        reasons: tuple[str, ...],
        note: str,
        letter: str | None = None,
    ) -> None:
        session = self._state.require_session()
        was_score_hidden = session.is_score_hidden(row)
        if note != session.get_note(row):  # the draft survives a failed write
            session.set_draft_note(row, note, is_write_pending=True)

        def on_recorded(_result: None) -> None:
            session.mark_note_saved(row, note)
            message = f"{formatting.VERDICT_PAST_TENSE[verdict]} {self._quote_title(row)}"
            if was_score_hidden:
                probability = session.scored_batch.probabilities[row]
                score = formatting.format_score(probability, session.scored_batch.is_provisional)
                message += f". The model gave it {score}"
            self._state.notify_decisions_changed(
                DecisionEvent([row], message, advances_queue=self._state.current_row == row)
            )

        def on_failed(error: Exception) -> None:
            self._queue_view.select_row(row)
            self._state.notes_changed.emit()
            retry = partial(self._record_decision, row, verdict, reasons, note, letter)
            self._writer.report_failure(error, retry)

        task = self._writer.submit_write(
            lambda _: session.record_decision(
                row, verdict, reasons, note, was_score_hidden, letter
            ),
            on_recorded,
            on_failed,
        )
        self._block_decisions_during(task)

    def _confirm_bulk_decision(self, selected_rows: IntArray, verdict: Verdict) -> None:
        review_service = self._state.require_review_service()
        pending_mask = self._state.require_session().queue.pending_mask
        pending_rows = selected_rows[pending_mask[selected_rows]]
        candidate_rows = pending_rows if len(pending_rows) else selected_rows

        def on_recorded(rows: IntArray, _result: None) -> None:
            subject = formatting.format_count(len(rows), "application")
            message = f"{formatting.VERDICT_PAST_TENSE[verdict]} in bulk: {subject}"
            if omitted_count := len(candidate_rows) - len(rows):
                message += f". Left out for attention: {omitted_count:,}"
            self._state.notify_decisions_changed(
                DecisionEvent(rows.tolist(), message, advances_queue=True)
            )

        def record_decisions(
            rows: IntArray,
            reasons: tuple[str, ...] = (),
            note: str = "",
            _letter: str | None = None,
        ) -> None:
            job = partial(review_service.record_bulk_decision, rows, verdict, reasons, note)
            self._writer.submit_write(job, partial(on_recorded, rows))

        counts = len(selected_rows), len(pending_rows)
        if verdict is Verdict.APPROVED:
            self._prompter.confirm_bulk_approval(*counts, candidate_rows, record_decisions)
        else:
            on_accepted = partial(record_decisions, candidate_rows)
            self._prompter.confirm_bulk_decision(verdict, *counts, on_accepted)

    def _submit_undo_or_redo(
        self, operation: Callable[[], UndoResult | None], is_undo: bool
    ) -> None:
        on_finished = partial(self._on_undo_or_redo_finished, is_undo)
        self._block_decisions_during(self._writer.submit_write(lambda _: operation(), on_finished))

    def _on_undo_or_redo_finished(self, is_undo: bool, result: UndoResult | None) -> None:
        if result is None:
            return
        rows = result.rows
        subject = "note" if result.operation_type == "note" else "decision"
        message = f"{'Undid' if is_undo else 'Redid'} the {subject}"
        if len(rows) == 1:
            message += f" on {self._quote_title(rows[0])}"
        elif rows:
            message += f" on {len(rows):,} applications"
        if result.skipped_count:
            message += f", except on {result.skipped_count:,} decided again since"
        self._state.notify_decisions_changed(DecisionEvent(rows, message, is_undo=is_undo))
        if len(rows) == 1:
            self._queue_view.select_row(rows[0])
        elif rows and self._state.current_row is None:
            self._queue_view.select_next_pending()

    def _block_decisions_during(self, task: Task) -> None:
        def unblock_decisions() -> None:
            self._pending_write_count -= 1

        self._pending_write_count += 1
        task.finished.connect(unblock_decisions)

    def _quote_title(self, row: int) -> str:
        title = self._state.require_session().get_title(row)
        return formatting.quote_title(title, STATUS_TITLE_LENGTH)
