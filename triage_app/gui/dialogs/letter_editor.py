"""The form in which an admin edits the wording of letters, with a live preview."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from triage_app.core.checks.default_policy import SendBackReason
from triage_app.core.letters import TITLE_PLACEHOLDER, LetterTemplate, LetterWording
from triage_app.gui.dialogs.base import BaseDialog, make_read_only_text, make_text_editor
from triage_app.gui.widgets.factories import (
    Stretch,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
)

HINT = (
    f"In the greeting and closing, {TITLE_PLACEHOLDER} becomes the application's title. "
    "Decisions already made keep their letters. Triage sends nothing."
)


class LetterEditor(BaseDialog):
    """The preview has the sentence of the reason whose editor last had the focus."""

    def __init__(
        self,
        parent: QWidget,
        wording: LetterWording,
        reasons: Sequence[SendBackReason],
        preview_title: str,
        on_saved: Callable[[LetterWording, list[SendBackReason]], object],
    ) -> None:
        super().__init__(parent, "Letters to applicants", "Save")
        self._preview_title = preview_title
        self._preview_reasons = [reason.name for reason in reasons[:1]]
        self.greeting_edit = self._make_editor("Greeting", wording.greeting, line_count=4)
        self.closing_edit = self._make_editor("Closing", wording.closing, line_count=2)
        self.sentence_edits = {
            name: self._make_editor(name, sentence, line_count=2) for name, sentence in reasons
        }
        self.preview_view = make_read_only_text("Preview", "")
        self.preview_view.setProperty("look", "field")
        sentence_items = (
            item
            for name, editor in self.sentence_edits.items()
            for item in (make_label(name, "muted", wrap=True), editor)
        )
        self._sentences_area = make_scroll_area(
            make_frame("bare", make_column(*sentence_items, None, spacing=3))
        )
        form = make_column(
            make_label("Greeting", "heading"),
            self.greeting_edit,
            make_label("Each reason's sentence", "heading"),
            Stretch(self._sentences_area),
            make_label("Closing", "heading"),
            self.closing_edit,
            spacing=4,
        )
        preview = make_column(make_label("Preview", "heading"), self.preview_view, spacing=4)
        columns = make_row(form, preview, spacing=20)
        columns.setStretch(0, 3)
        columns.setStretch(1, 2)
        self.accepted.connect(lambda: on_saved(self._get_wording(), self._get_reasons()))
        self.add_shortcut("Ctrl+Return", self.accept)
        self._update_preview()
        self.open_with_content(
            make_label(HINT, "muted", wrap=True),
            columns,
            size=(980, 660),
            buttons=[self.make_cancel_button()],
        )
        self.greeting_edit.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            for name, editor in self.sentence_edits.items():
                if editor is watched:
                    self._preview_reasons = [name]
                    self._sentences_area.ensureWidgetVisible(editor)
                    self._update_preview()
        return super().eventFilter(watched, event)

    def _make_editor(self, accessible_name: str, text: str, line_count: int) -> QPlainTextEdit:
        editor = make_text_editor(accessible_name, text)
        editor.setFixedHeight(editor.fontMetrics().lineSpacing() * line_count + 24)
        editor.textChanged.connect(self._update_preview)
        editor.installEventFilter(self)
        return editor

    def _get_wording(self) -> LetterWording:
        return LetterWording(self.greeting_edit.toPlainText(), self.closing_edit.toPlainText())

    def _get_reasons(self) -> list[SendBackReason]:
        # The editor of the reasons has one line for each.
        return [
            SendBackReason(name, " ".join(editor.toPlainText().split()))
            for name, editor in self.sentence_edits.items()
        ]

    def _update_preview(self) -> None:
        template = LetterTemplate(self._get_wording(), dict(self._get_reasons()))
        letter = template.draft_letter(self._preview_reasons, self._preview_title)
        self.preview_view.setPlainText(letter)
