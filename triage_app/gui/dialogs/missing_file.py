"""Asks what to do about a file of a recent queue that has moved."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from triage_app.gui.dialogs.base import show_prompt
from triage_app.gui.dialogs.file_dialogs import choose_input_file
from triage_app.gui.tasks.scheduler import Callback
from triage_app.gui.widgets.factories import make_label


def prompt_missing_file(
    parent: QWidget,
    path: Path,
    on_located: Callable[[Path], object],
    on_skipped: Callable[[bool], object] | None,
) -> None:
    """`on_skipped` gets whether to remove the file for good. It is None for a queue's only file."""
    choices: dict[str, Callback] = {}
    if on_skipped:
        choices["Remove it from the queue"] = partial(on_skipped, True)
        choices["Skip it this time"] = partial(on_skipped, False)
    choices["Locate…"] = partial(
        choose_input_file, parent, f"Locate {path.name}", path.parent, on_located
    )
    hint = (
        f"It was in {path.parent}, and has been moved, renamed, overwritten or deleted. "
        "Whatever you choose, its decisions and notes are kept, and return with the file."
    )
    label = make_label(hint, "muted", wrap=True)
    show_prompt(parent, f"{path.name} cannot be found", label, choices=choices, width=640)
