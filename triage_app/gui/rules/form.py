"""The form that edits one custom rule."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QRegularExpression, QSignalBlocker, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QComboBox, QGridLayout, QLineEdit, QWidget

from triage_app.core.checks.rules import MAX_NAME_CHARS, CustomRule
from triage_app.core.programme import Programme
from triage_app.gui.dialogs.base import make_text_editor
from triage_app.gui.widgets.factories import (
    make_checkbox,
    make_column,
    make_label,
    make_line_edit,
    make_row,
)

FIELD_TITLES = {
    "title": "Title",
    "students": "Students essay",
    "project": "Project essay",
    "summary": "Summary",
    "cart": "Cart",
}
GENERAL_FIELD_TITLES = FIELD_TITLES | {"students": "Background", "project": "Request"}
LIMIT_TITLES = {
    "max_line_cost": "Line cost, $",
    "max_total_cost": "Total cost, $",
    "max_quantity": "Quantity",
}
PHRASES_HEIGHT_PX = 78


class RuleForm(QWidget):
    """Emits `edited` for the user's changes. Its values may not form a valid `CustomRule`."""

    edited = Signal()

    def __init__(self, reason_names: Sequence[str], programme: Programme) -> None:
        super().__init__()
        self._reason_names = reason_names
        self.name_edit = make_line_edit("Rule name", placeholder="Shown as the flag")
        self.name_edit.setMaxLength(MAX_NAME_CHARS)
        self.phrases_edit = make_text_editor("Words or phrases")
        self.phrases_edit.setPlaceholderText(
            "One to a line. Whole words match, in any case: “drone” does not match “drones”."
        )
        self.phrases_edit.setFixedHeight(PHRASES_HEIGHT_PX)
        titles = FIELD_TITLES if programme.is_classroom else GENERAL_FIELD_TITLES
        self.field_checkboxes = {name: make_checkbox(title) for name, title in titles.items()}
        self.limit_edits = {name: _make_limit_edit(title) for name, title in LIMIT_TITLES.items()}
        self.reason_box = QComboBox()
        self.reason_box.setAccessibleName("Send-back reason")
        self.reason_box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )

        limit_labels = {name: make_label(title, "muted") for name, title in LIMIT_TITLES.items()}
        limits = (
            make_row(limit_labels[name], edit, spacing=6) for name, edit in self.limit_edits.items()
        )
        rows = {
            "Name": make_row(self.name_edit),
            "Words or phrases": make_column(self.phrases_edit),
            "Look in": make_row(*self.field_checkboxes.values(), None),
            "Limits": make_row(*limits, spacing=14),
            "Send-back reason": make_row(self.reason_box),
        }
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(14)
        grid.setColumnStretch(1, 1)
        for index, (title, layout) in enumerate(rows.items()):
            grid.addWidget(make_label(title), index, 0)
            grid.addLayout(layout, index, 1)
        if not programme.has_carts:  # hidden, so that a rule from another programme stays whole
            self.field_checkboxes["cart"].hide()
            for name in ("max_line_cost", "max_quantity"):
                limit_labels[name].hide()
                self.limit_edits[name].hide()

        for signal in (
            self.name_edit.textChanged,
            self.phrases_edit.textChanged,
            self.reason_box.currentIndexChanged,
            *(checkbox.toggled for checkbox in self.field_checkboxes.values()),
            *(edit.textChanged for edit in self.limit_edits.values()),
        ):
            signal.connect(self.edited)

    def show_values(self, values: dict[str, Any]) -> None:
        """Fill the form from the fields of a `CustomRule`, without emitting `edited`."""
        with QSignalBlocker(self):
            self.name_edit.setText(values["name"])
            self.phrases_edit.setPlainText("\n".join(values["phrases"]))
            for name, checkbox in self.field_checkboxes.items():
                checkbox.setChecked(name in values["fields"])
            for name, edit in self.limit_edits.items():
                edit.setText("" if values[name] is None else f"{values[name]:.0f}")
            self.reason_box.clear()
            # A reason that has left the store's list stays on the rule.
            for name in dict.fromkeys(["", *self._reason_names, values["reason"]]):
                self.reason_box.addItem(name or "None", name)
            self.reason_box.setCurrentIndex(self.reason_box.findData(values["reason"]))

    def get_values(self) -> dict[str, Any]:
        """Return the fields of a `CustomRule`, except `is_enabled`."""
        return {
            "name": self.name_edit.text(),
            "phrases": self.phrases_edit.toPlainText().splitlines(),
            "fields": [name for name, box in self.field_checkboxes.items() if box.isChecked()],
            "reason": self.reason_box.currentData(),
        } | {
            name: int(edit.text()) if edit.text() else None
            for name, edit in self.limit_edits.items()
        }


def create_blank_values() -> dict[str, Any]:
    """Return the field values of a new rule, which is not yet valid."""
    return CustomRule.model_construct(name="").model_dump()


def _make_limit_edit(title: str) -> QLineEdit:
    edit = make_line_edit(title, placeholder="None")
    edit.setValidator(QRegularExpressionValidator(QRegularExpression("[0-9]{0,8}"), edit))
    return edit
