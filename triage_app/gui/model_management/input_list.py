"""The Check step's list of the inputs that a model will learn from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from triage_app.gui.formatting import format_tooltip, truncate_text
from triage_app.gui.model_management.tool_window import make_warning_box
from triage_app.gui.widgets.factories import (
    escape_mnemonics,
    make_checkbox,
    make_column,
    make_frame,
    make_label,
)

if TYPE_CHECKING:
    from triage_model.training.leakage import ScreenedInput

COLUMN_COUNT = 2
MAX_LABEL_CHARS = 38
EXCLUDED_HINT = "It is left out, unless you tick it."


class InputList(QWidget):
    """A warning for each suspect input, and a checkbox for every input."""

    def __init__(self, screened_inputs: list[ScreenedInput]) -> None:
        super().__init__()
        self.checkboxes: dict[str, QCheckBox] = {}
        grid = QGridLayout()
        grid.setVerticalSpacing(0)
        for index, screened in enumerate(screened_inputs):
            label, kind = screened.input.label, screened.input.kind
            text = escape_mnemonics(truncate_text(" ".join(label.split()), MAX_LABEL_CHARS))
            checkbox = make_checkbox(text, checked=not screened.is_unsafe)
            checkbox.setToolTip(format_tooltip(f"{label} ({kind})"))
            checkbox.setAccessibleName(label)
            grid.addWidget(checkbox, *divmod(index, COLUMN_COUNT))
            self.checkboxes[screened.input.key] = checkbox
        warning_boxes = [
            make_warning_box(f"{warning} {EXCLUDED_HINT}" if screened.is_unsafe else warning)
            for screened in screened_inputs
            if (warning := screened.warning)
        ]
        heading = make_label("It will learn from", "heading")
        card = make_frame("card", make_column(heading, grid, spacing=4, margins=(16, 10, 16, 8)))
        self.setLayout(make_column(*warning_boxes, card))

    @property
    def excluded_keys(self) -> frozenset[str]:
        return frozenset(key for key, box in self.checkboxes.items() if not box.isChecked())
