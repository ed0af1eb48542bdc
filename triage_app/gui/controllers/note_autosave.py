"""Saves draft notes after a pause in typing."""

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.formatting import quote_title
from triage_app.gui.review_state import ReviewState

AUTOSAVE_DELAY_MS = 1000
STATUS_TITLE_LENGTH = 36


class NoteAutosaver(QObject):
    """Writes the session's draft notes `AUTOSAVE_DELAY_MS` after the last edit."""

    note_saved = Signal(str)  # message for the status bar

    def __init__(self, state: ReviewState, writer: DecisionWriter) -> None:
        super().__init__(state)
        self._state = state
        self._writer = writer
        self._rows_being_saved: set[int] = set()
        self._autosave_timer = QTimer(self, singleShot=True, interval=AUTOSAVE_DELAY_MS)
        self._autosave_timer.timeout.connect(self.save_drafts)
        writer.flush_requested.connect(self.save_drafts)

    def set_draft(self, row: int, text: str) -> None:
        self._state.require_session().set_draft_note(row, text, row in self._rows_being_saved)
        self._autosave_timer.start()
        self._state.status_changed.emit()

    def save_drafts(self) -> None:
        self._autosave_timer.stop()
        if session := self._state.session:
            for row in session.draft_notes.keys() - self._rows_being_saved:
                self._save_draft(row)

    def _save_draft(self, row: int) -> None:
        session = self._state.require_session()
        review_service = session.require_review_service()
        note = session.draft_notes[row]

        def on_saved(_result: None) -> None:
            session.mark_note_saved(row, note)
            if row in session.draft_notes:  # edited during the write
                self._save_draft(row)
            elif session.get_decision(row):
                title = quote_title(session.get_title(row), STATUS_TITLE_LENGTH)
                self.note_saved.emit(f"Saved the note on {title}")

        self._rows_being_saved.add(row)
        task = self._writer.submit_write(
            lambda _: review_service.save_note(row, note),
            on_saved,
            # Not `report_failure`: the draft remains, so closing proceeds to the discard prompt.
            lambda error: self._writer.write_failed.emit(error, self.save_drafts),
        )
        task.finished.connect(lambda: self._rows_being_saved.discard(row))
