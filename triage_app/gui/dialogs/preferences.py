"""Editors for the preferences, the send-back reasons and the policy checklist."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QGridLayout, QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.gui.dialogs.base import BaseDialog, make_text_editor, show_prompt
from triage_app.gui.tasks.scheduler import Callback
from triage_app.gui.widgets.factories import make_column, make_label, make_line_edit, make_spin_box

if TYPE_CHECKING:
    from triage_app.core.storage import SendBackReason


def edit_preferences(
    parent: QWidget, preferences: Preferences, on_saved: Callback, has_carts: bool = True
) -> None:
    """Open the preferences dialog. Save updates `preferences` in place and calls `on_saved`."""
    name_edit = make_line_edit("Your name", preferences.reviewer)
    deadline_spin_box = make_spin_box("Deadline", preferences.deadline_days, 3650, suffix=" days")
    threshold_spin_box = make_spin_box(
        "Costly cart line", round(preferences.costly_line_threshold), 1_000_000, prefix="$"
    )
    blind_spin_box = make_spin_box("Blind share", preferences.blind_percent, 100, suffix="%")
    hints = {
        name_edit: "Kept with each of your decisions.",
        deadline_spin_box: "Applications that have waited more days than this come first. "
        "0 sets none.",
        threshold_spin_box: "From this amount, a line that is never mentioned is flagged.",
        blind_spin_box: "For admins: this share of applications, drawn by lot, is served "
        "without its score, so that the model can later be judged fairly.",
    }
    if not has_carts:
        del hints[threshold_spin_box]
    grid = QGridLayout()
    grid.setHorizontalSpacing(20)
    grid.setVerticalSpacing(3)
    grid.setColumnStretch(1, 1)
    for index, (field, hint) in enumerate(hints.items()):
        grid.addWidget(make_label(field.accessibleName()), 2 * index, 0)
        grid.addWidget(field, 2 * index, 1)
        grid.addLayout(
            make_column(make_label(hint, "muted", font_scale=0.9, wrap=True), 10, spacing=0),
            2 * index + 1,
            1,
        )

    def save_preferences() -> None:
        preferences.reviewer = name_edit.text().strip()
        preferences.deadline_days = deadline_spin_box.value()
        preferences.costly_line_threshold = threshold_spin_box.value()
        preferences.blind_percent = blind_spin_box.value()
        on_saved()

    show_prompt(parent, "Preferences", grid, choices={"Save": save_preferences}, width=560)


def edit_reasons(
    parent: QWidget,
    reasons: Sequence[SendBackReason],
    on_save: Callable[[list[SendBackReason]], object],
) -> None:
    """Edit `reasons` as lines of the form "name: feedback sentence"."""
    from triage_app.core.storage import SendBackReason  # deferred to keep start-up fast

    def save_lines(lines: list[str]) -> None:
        split_lines = (line.partition(":") for line in lines)
        on_save([SendBackReason(name, sentence) for name, _, sentence in split_lines])

    _edit_lines(
        parent,
        "Reasons for sending back",
        "One to a line, and the first ten get number keys. What follows a colon goes in the letter "
        "to the applicant. Decisions already made keep their reasons.",
        [": ".join(filter(None, reason)) for reason in reasons],
        save_lines,
    )


def edit_checklist(
    parent: QWidget, items: Sequence[str], on_save: Callable[[list[str]], object]
) -> None:
    """Edit the checklist `items`, one per line."""
    _edit_lines(parent, "Policy checklist", "One point to a line.", items, on_save)


def _edit_lines(
    parent: QWidget,
    title: str,
    hint: str,
    lines: Sequence[str],
    on_save: Callable[[list[str]], object],
) -> None:
    dialog = BaseDialog(parent, title, "Save")
    editor = make_text_editor(title, "\n\n".join(lines))
    dialog.accepted.connect(lambda: on_save(editor.toPlainText().splitlines()))
    dialog.add_shortcut("Ctrl+Return", dialog.accept)
    items = (make_label(hint, "muted", wrap=True), editor)
    dialog.open_with_content(*items, size=(760, 560), buttons=[dialog.make_cancel_button()])
