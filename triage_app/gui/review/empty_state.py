"""The placeholder that replaces the application view when no row is current."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from triage_app.gui.widgets.factories import make_button, make_column, make_label, make_row

MAX_ACTION_COUNT = 3


class EmptyStatePanel(QWidget):
    """A centred message with up to `MAX_ACTION_COUNT` buttons."""

    def __init__(self) -> None:
        super().__init__()
        self.title_label = make_label(variant="heading", font_scale=1.5, wrap=True)
        self.detail_label = make_label(variant="muted", wrap=True)
        for label in (self.title_label, self.detail_label):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._callbacks: list[Callable[[], object]] = []
        self.buttons = [
            make_button("", partial(self._on_button_clicked, index), "" if index else "primary")
            for index in range(MAX_ACTION_COUNT)
        ]
        items = (self.title_label, self.detail_label, 10, make_row(None, *self.buttons, None))
        self.setLayout(make_column(None, *items, None, margins=(30, 0, 30, 40)))

    def show_message(
        self, title: str, detail: str, actions: Mapping[str, Callable[[], object]]
    ) -> None:
        """Display the message. `actions` maps button text to callback; the first is primary."""
        self.title_label.setText(title)
        self.detail_label.setText(detail)
        self._callbacks = list(actions.values())
        for index, button in enumerate(self.buttons):
            button.setVisible(index < len(actions))
        for button, text in zip(self.buttons, actions, strict=False):
            button.setText(text)

    def _on_button_clicked(self, index: int) -> None:
        self._callbacks[index]()
