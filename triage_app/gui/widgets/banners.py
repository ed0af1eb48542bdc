"""The dismissible message banner, and the area that shows one banner at a time."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame, QWidget

from triage_app.gui.widgets.factories import (
    Stretch,
    escape_mnemonics,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    notify_screen_reader,
)

BANNER_MARGINS = (14, 3, 10, 4)


class Banner(QFrame):
    """A non-modal message with an optional action link. `variant` is "notice" or "alert"."""

    def __init__(self, variant: str) -> None:
        super().__init__()
        self.hide()
        self.setProperty("look", variant)
        self.message_label = make_label(wrap=True)
        self.action_button = make_button("", variant="link")
        self.action_button.clicked.connect(self._on_action_clicked)
        self._action_callback: Callable[[], object] | None = None
        self.second_action_button = make_button("", self._on_second_action_clicked, "link")
        self.second_action_button.hide()
        self._second_action_callback: Callable[[], object] = lambda: None
        dismiss_button = make_button("Dismiss", self.hide, "link")
        self.setLayout(
            make_row(
                Stretch(self.message_label),
                self.action_button,
                self.second_action_button,
                dismiss_button,
                margins=BANNER_MARGINS,
            )
        )

    def show_message(
        self, message: str, action_text: str = "", on_action: Callable[[], object] | None = None
    ) -> None:
        """Show and announce `message`, with a link to `on_action` if given."""
        self.message_label.setText(message)
        self.action_button.setText(escape_mnemonics(action_text))
        self.action_button.setVisible(on_action is not None)
        self._action_callback = on_action
        self.second_action_button.hide()
        self.show()
        notify_screen_reader(self, message)

    def show_second_action(self, action_text: str, on_action: Callable[[], object]) -> None:
        """Add a second link to the current message."""
        self.second_action_button.setText(escape_mnemonics(action_text))
        self.second_action_button.show()
        self._second_action_callback = on_action

    def _on_second_action_clicked(self) -> None:
        self._second_action_callback()

    def _on_action_clicked(self) -> None:
        if self._action_callback:
            self._action_callback()


class BannerArea(QWidget):
    """Displays the first of `banners` that is not hidden, and a link that cycles through the rest.

    Owners show and hide their banners as usual. The area hides only a container around each, so a
    waiting banner keeps its state.
    """

    def __init__(self, banners: Sequence[QWidget]) -> None:
        super().__init__()
        self._containers = {banner: make_frame("bare", make_column(banner)) for banner in banners}
        self._selected_banner: QWidget | None = None
        self.next_button = make_button("", self._select_next_banner, "link")
        self._next_frame = make_frame("notice", make_row(self.next_button, margins=(4, 0, 10, 0)))
        banner_layout = make_column(*self._containers.values(), spacing=0)
        self.setLayout(make_row(Stretch(banner_layout), self._next_frame, spacing=0))
        for banner in banners:
            banner.installEventFilter(self)
        self._update_containers()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent):
            self._selected_banner = None
            self._update_containers()
        return False

    def _list_active_banners(self) -> list[QWidget]:
        return [banner for banner in self._containers if not banner.isHidden()]

    def _select_next_banner(self) -> None:
        banners = self._list_active_banners()
        index = banners.index(self._selected_banner or banners[0])
        self._selected_banner = banners[(index + 1) % len(banners)]
        self._update_containers()

    def _update_containers(self) -> None:
        banners = self._list_active_banners()
        displayed_banner = self._selected_banner or next(iter(banners), None)
        for banner, container in self._containers.items():
            container.setVisible(banner is displayed_banner)
        self.next_button.setText(f"{len(banners) - 1} more")
        self._next_frame.setVisible(len(banners) > 1)
