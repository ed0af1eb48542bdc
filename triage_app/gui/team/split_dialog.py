"""Team > Split this batch: the reviewers, and the percentage assigned to two of them."""

from collections.abc import Callable

from PySide6.QtWidgets import QSpinBox, QWidget

from triage_app.gui.dialogs.base import BaseDialog, make_text_editor
from triage_app.gui.formatting import format_count
from triage_app.gui.widgets.factories import make_label, make_row, make_spin_box

DEFAULT_OVERLAP_PERCENT = 10


def make_overlap_spin_box() -> QSpinBox:
    """Return a field for the percentage of applications assigned to two reviewers."""
    return make_spin_box("Share that goes to two reviewers", DEFAULT_OVERLAP_PERCENT, 100, "", "%")


class SplitDialog(BaseDialog):
    """`on_accepted` receives the reviewers' names and the overlap fraction, from 0 to 1."""

    def __init__(
        self,
        parent: QWidget,
        pending_count: int,
        scope_text: str,
        on_accepted: Callable[[list[str], float], object],
    ) -> None:
        super().__init__(parent, "Split this batch", "Choose a folder…")
        self._pending_count = pending_count
        self.names_edit = make_text_editor("Reviewers, one on each line")
        self.overlap_spin_box = make_overlap_spin_box()
        self.preview_label = make_label(variant="muted", wrap=True)
        instructions = (
            "Each reviewer gets a file with a like mix of the applications still to review. They "
            "open it, decide, and export their list for you to import."
        )
        self.names_edit.textChanged.connect(self._update_preview)
        self.overlap_spin_box.valueChanged.connect(self._update_preview)
        self.accepted.connect(
            lambda: on_accepted(self._reviewer_names, self.overlap_spin_box.value() / 100)
        )
        self.add_shortcut("Ctrl+Return", self.default_button.click)
        self._update_preview()
        self.open_with_content(
            make_label(instructions, "muted", wrap=True),
            *([make_label(scope_text, wrap=True)] if scope_text else []),
            make_label("Reviewers, one on each line", "heading"),
            self.names_edit,
            make_row(
                self.overlap_spin_box,
                make_label("go to two reviewers, unmarked, to measure agreement"),
                None,
            ),
            self.preview_label,
            size=(520, 420),
            buttons=[self.make_cancel_button()],
        )
        self.names_edit.setFocus()

    @property
    def _reviewer_names(self) -> list[str]:
        return list(filter(None, map(str.strip, self.names_edit.toPlainText().splitlines())))

    def _update_preview(self) -> None:
        reviewer_count = len(self._reviewer_names)
        overlap_count = round(self._pending_count * self.overlap_spin_box.value() / 100)
        error_message = ""
        if self._pending_count < max(reviewer_count, 2):
            count_text = format_count(self._pending_count, "application")
            error_message = f"With {count_text} to review, there are too few."
        elif reviewer_count < 2:
            error_message = "Name at least two reviewers."
        elif len(set(map(str.casefold, self._reviewer_names))) < reviewer_count:
            error_message = "Give each reviewer a name of their own."
        self.default_button.setEnabled(not error_message)
        review_count = self._pending_count + overlap_count
        self.preview_label.setText(
            error_message
            or f"About {format_count(review_count / reviewer_count, 'application')} each. "
            f"Of the {self._pending_count:,}, two reviewers get {overlap_count:,}."
        )
