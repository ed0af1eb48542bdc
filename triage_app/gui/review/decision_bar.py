"""The decision controls below the application view."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame

from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui import formatting
from triage_app.gui.actions.registry import bind_button
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    add_shortcut_badge,
    make_button,
    make_column,
    make_frame,
    make_line_edit,
    make_row,
)
from triage_app.gui.widgets.icons import StatusIcon


class DecisionBar(QFrame):
    """The verdict buttons, the note field and the current decision's status line."""

    note_edited = Signal(str)
    note_submitted = Signal()
    note_editing_finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("look", "footer")
        self.verdict_buttons = {
            verdict: add_shortcut_badge(make_button(title), key)
            for verdict, (title, key) in formatting.VERDICT_BUTTONS.items()
        }
        self.note_edit = make_line_edit("Note", placeholder="Add a note (N)")
        self.note_edit.setMinimumWidth(60)
        self.state_label = ElidedLabel()
        self._status_icon = StatusIcon()
        self._state_row = make_frame(
            "bare", make_row(self._status_icon, Stretch(self.state_label), spacing=6)
        )
        self._state_row.hide()
        controls = make_row(*self.verdict_buttons.values(), 4, Stretch(self.note_edit), spacing=6)
        self.setLayout(make_column(self._state_row, controls, spacing=6, margins=(14, 8, 14, 8)))
        self.note_edit.textEdited.connect(self.note_edited)
        self.note_edit.returnPressed.connect(self.note_submitted)
        self.note_edit.editingFinished.connect(self.note_editing_finished)

    def show_note(self, text: str) -> None:
        """Display `text`. An equal note is left alone, so that the cursor does not move."""
        if self.note_edit.text().strip() != text.strip():
            self.note_edit.setText(text)
            self.note_edit.setCursorPosition(0)

    def set_note_enabled(self, is_enabled: bool) -> None:
        self.note_edit.setEnabled(is_enabled)

    def focus_note(self) -> None:
        self.note_edit.setFocus()

    def bind_actions(self, actions: Mapping[Verdict, QAction]) -> None:
        """Bind each verdict button to its action."""
        for verdict, action in actions.items():
            bind_button(self.verdict_buttons[verdict], action)

    def show_state(self, text: str, status: ReviewStatus | None = None) -> None:
        """Show `text` with the icon of `status`, if any. Empty `text` hides the status line."""
        self._state_row.setVisible(bool(text))
        self.state_label.setText(text)
        self.state_label.setToolTip(formatting.format_tooltip(text))
        self._status_icon.setVisible(status is not None)
        self._status_icon.set_status(status or ReviewStatus.TO_REVIEW)
