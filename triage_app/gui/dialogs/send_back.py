"""The send-back dialog: reasons, the internal note and the letter to the applicant."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from triage_app.core.fast_track_marker import has_fast_track_reason
from triage_app.core.letters import LetterTemplate, LetterWording
from triage_app.gui import formatting
from triage_app.gui.dialogs.base import BaseDialog, make_text_editor
from triage_app.gui.widgets.factories import (
    LayoutItem,
    Stretch,
    escape_mnemonics,
    format_shortcut,
    make_button,
    make_checkbox,
    make_column,
    make_frame,
    make_label,
    make_line_edit,
    make_row,
    make_scroll_area,
    notify_screen_reader,
)

if TYPE_CHECKING:
    from triage_app.core.storage import SendBackReason

REASON_SHORTCUTS = "1234567890"
# A check box does not wrap its own text.
MAX_REASON_LINE_LENGTH = 36
FEEDBACK_HEIGHT_PX = 130
SHORTCUT_HINT = "Number keys tick reasons. Enter sends back."
FEEDBACK_SHORTCUT_HINT = (
    "Numbers tick reasons. Enter sends back ({} in the letter). PgDn scrolls the text."
)
BULK_LETTER_HINT = "Each gets a letter drafted from the reasons, without your note."
LETTER_LABEL = "Letter to the applicant"
NO_REASON_WARNING = "No reason is ticked. Send back without one?"


class DecisionDetails(NamedTuple):
    """What is stored with a decision. `letter` is None if the dialog has no letter editor."""

    reasons: tuple[str, ...] = ()
    note: str = ""
    letter: str | None = None


class SendBackDialog(BaseDialog):
    """Edits `initial_details` and passes the result to `on_accepted`.

    Open it with `open_for_application` or `open_for_bulk`.
    """

    feedback_changed = Signal()

    def __init__(
        self,
        parent: QWidget,
        subject: str,
        available_reasons: Sequence[SendBackReason],
        initial_details: DecisionDetails,
        on_accepted: Callable[[DecisionDetails], object],
    ) -> None:
        super().__init__(parent, f"Send back {subject}", "Send back")
        self._sentences_by_reason = dict(available_reasons)
        # Reasons since removed from the policy stay on the decision until unchecked.
        reasons = () if has_fast_track_reason(initial_details.reasons) else initial_details.reasons
        names = dict.fromkeys([*self._sentences_by_reason, *reasons])
        self.reason_checkboxes = {
            name: make_checkbox(
                escape_mnemonics(textwrap.fill(name, MAX_REASON_LINE_LENGTH)),
                checked=name in initial_details.reasons,
            )
            for name in names
        }
        self.note_edit = make_line_edit(
            "Note for the record", initial_details.note, "Note for the record (N)"
        )
        rows = []
        for index, checkbox in enumerate(self.reason_checkboxes.values()):
            shortcut_badge = make_label(
                REASON_SHORTCUTS[index : index + 1],
                "key" if index < len(REASON_SHORTCUTS) else "",
                font_scale=0.9,
            )
            shortcut_badge.setFixedSize(18, 18)
            rows.append(make_row(shortcut_badge, checkbox, None, spacing=4))
            checkbox.setProperty("compact", True)
            checkbox.toggled.connect(lambda: self._set_confirming(False))
            if shortcut_badge.text():
                self.add_shortcut(shortcut_badge.text(), checkbox.toggle)
        self._reasons_area = make_scroll_area(
            make_frame("bare", make_column(*rows, None, spacing=1))
        )
        self._is_feedback_modified = False
        self.warning_label = make_label(NO_REASON_WARNING, "warning", wrap=True)
        self.warning_label.hide()
        self.add_shortcut("N", self.note_edit.setFocus)
        self.add_shortcut("Ctrl+Return", self.accept)
        self.stored_letter = initial_details.letter
        self._template: LetterTemplate | None = None
        self.accepted.connect(lambda: on_accepted(self._get_details()))

    def open_for_bulk(self, description: str) -> None:
        """Open the dialog without the feedback editor."""
        self._open_with_hint(
            make_label(f"{description} {BULK_LETTER_HINT}", "muted", wrap=True),
            Stretch(self._reasons_area),
            self.note_edit,
            shortcut_hint=SHORTCUT_HINT,
        )

    def open_for_application(
        self, wording: LetterWording, title: str, unmentioned_items: Sequence[str]
    ) -> None:
        """Open the dialog with a feedback draft that can list the cart's `unmentioned_items`."""
        self._template = LetterTemplate(wording, self._sentences_by_reason)
        self._title, self._unmentioned_items = title, unmentioned_items
        self.feedback_edit = make_text_editor(LETTER_LABEL)
        self.feedback_edit.setMinimumHeight(60)
        self.feedback_edit.setMaximumHeight(FEEDBACK_HEIGHT_PX)
        item_count_text = formatting.format_count(len(unmentioned_items), "item")
        self._list_items_checkbox = make_checkbox(
            f"List the {item_count_text} never mentioned", checked=True
        )
        self._regenerate_button = make_button("Draft again", self._generate_feedback, "link")
        self._copy_button = make_button("Copy (C)", self._copy_feedback, "link")
        heading = make_row(
            make_label(LETTER_LABEL, "heading"),
            None,
            self._regenerate_button,
            self._copy_button,
            spacing=0,
        )
        feedback_layout = make_column(
            heading, self.feedback_edit, self._list_items_checkbox, spacing=2
        )
        for checkbox in (*self.reason_checkboxes.values(), self._list_items_checkbox):
            checkbox.toggled.connect(self._on_reasons_changed)
            checkbox.toggled.connect(self.feedback_changed)
        self.feedback_edit.textChanged.connect(self.feedback_changed)
        self.feedback_edit.textChanged.connect(lambda: self._copy_button.setText("Copy (C)"))
        self.feedback_edit.modificationChanged.connect(self._on_modification_changed)
        self.add_shortcut("C", self._copy_feedback)
        self.accepted.connect(self._copy_feedback_if_edited)
        self._generate_feedback()
        if self.stored_letter and self.stored_letter != self.feedback_edit.toPlainText():
            self.restore_draft(self.get_checked_reasons(), self.stored_letter)
        self._list_items_checkbox.setHidden(True)
        self._open_with_hint(
            Stretch(self._reasons_area),
            self.note_edit,
            feedback_layout,
            shortcut_hint=FEEDBACK_SHORTCUT_HINT.format(format_shortcut("Ctrl+Return")),
        )
        self._list_items_checkbox.setVisible(bool(unmentioned_items))

    @property
    def is_feedback_edited(self) -> bool:
        """Whether the user has edited the generated feedback."""
        return self.feedback_edit.document().isModified()

    def restore_draft(self, reasons: Sequence[str], feedback: str) -> None:
        """Check `reasons`, and set `feedback` as user-edited text."""
        for name, checkbox in self.reason_checkboxes.items():
            checkbox.setChecked(name in reasons)
        self.feedback_edit.setPlainText(feedback)
        self.feedback_edit.document().setModified(True)

    def accept(self) -> None:
        """Send back. With no reason checked, the first call only asks for confirmation."""
        if self.get_checked_reasons() or not self.warning_label.isHidden():
            super().accept()
        else:
            self._set_confirming(True)
            notify_screen_reader(self, NO_REASON_WARNING)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # A held Enter key must not answer the confirmation.
        if not (event.isAutoRepeat() and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)):
            super().keyPressEvent(event)

    def _set_confirming(self, is_confirming: bool) -> None:
        self.warning_label.setVisible(is_confirming)
        self._update_default_button()

    def _update_default_button(self) -> None:
        text = "Copy and send back" if self._is_feedback_modified else "Send back"
        self.default_button.setText(text if self.warning_label.isHidden() else f"{text} anyway")

    def _open_with_hint(self, *items: LayoutItem, shortcut_hint: str) -> None:
        self.open_with_content(
            *items,
            make_label(shortcut_hint, "muted", font_scale=0.9, wrap=True),
            self.warning_label,
            size=(480, 600),
            buttons=[self.make_cancel_button()],
        )
        checkboxes = sorted(self.reason_checkboxes.values(), key=lambda box: not box.isChecked())
        focus_widget = next(iter(checkboxes), self.default_button)
        focus_widget.setFocus()
        self._reasons_area.ensureWidgetVisible(focus_widget, 0, 0)

    def get_checked_reasons(self) -> tuple[str, ...]:
        """Return the names of the checked reasons, in display order."""
        return tuple(
            name for name, checkbox in self.reason_checkboxes.items() if checkbox.isChecked()
        )

    def _get_details(self) -> DecisionDetails:
        letter = self.feedback_edit.toPlainText() if self._template else None
        return DecisionDetails(self.get_checked_reasons(), self.note_edit.text(), letter)

    def _on_reasons_changed(self) -> None:
        if not self.is_feedback_edited:
            self._generate_feedback()

    def _generate_feedback(self) -> None:
        assert self._template
        items = self._unmentioned_items if self._list_items_checkbox.isChecked() else ()
        self.feedback_edit.setPlainText(
            self._template.draft_letter(self.get_checked_reasons(), self._title, items)
        )
        self._on_modification_changed(False)

    def _on_modification_changed(self, is_modified: bool) -> None:
        self._regenerate_button.setVisible(is_modified)
        self._is_feedback_modified = is_modified
        self._update_default_button()

    def _copy_feedback(self) -> None:
        QApplication.clipboard().setText(self.feedback_edit.toPlainText())
        self._copy_button.setText("Copied")

    def _copy_feedback_if_edited(self) -> None:
        if self.is_feedback_edited:
            self._copy_feedback()
