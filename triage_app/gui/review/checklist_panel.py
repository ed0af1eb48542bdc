"""The policy checklist tab."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QWidget

from triage_app.gui.widgets.factories import make_button, make_column, make_label, make_row


class ChecklistPanel(QWidget):
    """A checkable list of policy items. Check states are not stored."""

    def __init__(self) -> None:
        super().__init__()
        self.item_list = QListWidget()
        self.item_list.setWordWrap(True)
        self.item_list.setAccessibleName("Policy checklist")
        self.item_list.setProperty("look", "bare")
        self.item_list.setObjectName("checklist")
        self.item_list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.item_list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.item_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.edit_button = make_button("Edit the checklist…", variant="link")
        footer = make_row(
            self.edit_button, None, make_label("Ticks are not saved", "muted", font_scale=0.9), 6
        )
        self.setLayout(make_column(self.item_list, footer, margins=(10, 8, 8, 8)))

    def set_items(self, items: Sequence[str]) -> None:
        """Replace the list with `items`, all unchecked."""
        self.item_list.clear()
        self.item_list.addItems(items)
        self.clear_checks()

    def clear_checks(self) -> None:
        """Uncheck every item."""
        for index in range(self.item_list.count()):
            self.item_list.item(index).setCheckState(Qt.CheckState.Unchecked)
