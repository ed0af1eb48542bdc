"""Short input and confirmation prompts of the review workflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QRadioButton, QWidget

from triage_app.gui import formatting
from triage_app.gui.dialogs.base import confirm_destructive_action, show_prompt
from triage_app.gui.tasks.scheduler import Callback
from triage_app.gui.widgets.factories import (
    escape_mnemonics,
    make_column,
    make_label,
    make_line_edit,
)

if TYPE_CHECKING:
    from triage_app.core.review import EarlierBatch

MAX_EARLIER_BATCHES = 5


def prompt_reviewer_name(parent: QWidget, on_accepted: Callable[[str], object]) -> None:
    """Prompt for a non-blank reviewer name and pass it, stripped, to `on_accepted`."""
    name_edit = make_line_edit("Your name")
    hint = "It is kept with each of your decisions. You can change it in File > Preferences."
    choices = {"Continue": lambda: on_accepted(name_edit.text().strip())}
    dialog = show_prompt(
        parent,
        "What is your name?",
        make_label(hint, "muted", wrap=True),
        name_edit,
        choices=choices,
    )
    dialog.default_button.setEnabled(False)
    name_edit.textChanged.connect(lambda text: dialog.default_button.setEnabled(bool(text.strip())))


def prompt_earlier_batch(
    parent: QWidget,
    file_name: str,
    earlier_batches: Sequence[EarlierBatch],
    on_selected: Callable[[EarlierBatch | None], object],
) -> None:
    """Ask which of `earlier_batches` the file continues. `on_selected` gets None if it is new."""
    candidates = earlier_batches[:MAX_EARLIER_BATCHES]
    radio_buttons = [
        QRadioButton(
            escape_mnemonics(
                f"{batch.name}, opened {formatting.format_local_datetime(batch.opened_at)}\n"
                f"{formatting.format_count(batch.match_count, 'decided application')} "
                f"could be in this file, {batch.same_text_count:,} with the same text"
            )
        )
        for batch in candidates
    ]
    radio_buttons[0].setChecked(True)

    def resume_selected_batch() -> None:
        on_selected(candidates[[button.isChecked() for button in radio_buttons].index(True)])

    choices: dict[str, Callback] = {
        "Yes, resume its decisions": resume_selected_batch,
        "No, it is a new batch": partial(on_selected, None),
    }
    if candidates[0].same_text_count:  # default to Yes only if some text matches
        choices = dict(reversed(choices.items()))
    hint = (
        f"{file_name} does not say enough about its applications to tell them from ones decided "
        "before. Your answer is remembered."
    )
    items = (make_label(hint, "muted", wrap=True), make_column(*radio_buttons, spacing=4))
    show_prompt(
        parent, "Does this file continue an earlier batch?", *items, choices=choices, width=600
    )


def describe_bulk_decision(
    selected_count: int, affected_count: int, replaces_existing: bool
) -> str:
    """Return the confirmation text for deciding `affected_count` of `selected_count` rows."""
    sentences = ["This is recorded as a bulk decision, which Undo takes back in one step."]
    if replaces_existing:
        sentences.insert(0, "This replaces the decisions that they have.")
    elif unchanged_count := selected_count - affected_count:
        sentences.append(f"The {unchanged_count:,} already decided will stay as decided.")
    return " ".join(sentences)


def confirm_bulk_unsure(
    parent: QWidget, application_count: int, description: str, on_confirmed: Callback
) -> None:
    """Confirm marking `application_count` applications as unsure."""
    action_text = f"Mark {formatting.format_count(application_count, 'application')} as unsure"
    show_prompt(
        parent,
        f"{action_text}?",
        make_label(description, "muted", wrap=True),
        choices={action_text: on_confirmed},
    )


def confirm_discard_drafts(parent: QWidget, titles: Sequence[str], on_confirmed: Callback) -> None:
    """Confirm discarding the unsaved notes on the applications with these `titles`."""
    others_text = (
        f" and {formatting.format_count(len(titles) - 1, 'other')}" if len(titles) > 1 else ""
    )
    message = f"Your note on {formatting.quote_title(titles[0])}{others_text} could not be saved."
    message_label = make_label(message, "muted", wrap=True)
    confirm_destructive_action(
        parent,
        "Leave without your notes?",
        message_label,
        confirm_text="Discard",
        on_confirmed=on_confirmed,
    )
