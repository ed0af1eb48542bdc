"""The team widgets in the main window. All are hidden while no team is connected."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from triage_app.gui.formatting import DOT_SEPARATOR, format_count, replace_control_characters
from triage_app.gui.welcome_page import CONTENT_WIDTH_PX, LOCAL_PRIVACY_NOTICE
from triage_app.gui.widgets.banners import Banner
from triage_app.gui.widgets.factories import (
    escape_mnemonics,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    notify_screen_reader,
)

if TYPE_CHECKING:
    from triage_app.core.team.replica import Rejection
    from triage_app.core.team.server import Publication
    from triage_app.gui.team.sync_monitor import SyncMonitor

MAX_BATCH_BUTTONS = 2
LOGIN_WIDTH_PX = 110
TEAM_PRIVACY_NOTICE = (
    "Published batches, and decisions on them, are shared with your team's server."
)


class TeamStatusWidgets(QObject):
    """`team_queue_card` belongs on the welcome page, and `connection_button` in the status bar.

    `open_requested` carries a publication, or None to choose among all of them.
    """

    open_requested = Signal(object)
    details_requested = Signal()
    reconnect_requested = Signal()
    rejections_requested = Signal()
    privacy_notice_changed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._publications: list[Publication] = []
        self._is_batch_button_visible = False
        self._connection_error_banner = Banner("alert")
        self.rejection_banner = Banner("alert")
        self.notice_banner = Banner("notice")
        self.alert_banners = (self._connection_error_banner, self.rejection_banner)
        self.connection_button, self._card_connection_button = (
            make_button("", self.details_requested.emit, "link") for _ in range(2)
        )
        self._batch_buttons = [
            make_button("", partial(self._on_batch_clicked, index), "" if index else "primary")
            for index in range(MAX_BATCH_BUTTONS)
        ]
        self._size_labels = [make_label(variant="muted") for _ in self._batch_buttons]
        self._all_batches_button = make_button(
            "Every batch…", partial(self.open_requested.emit, None), "link"
        )
        self._empty_label = make_label("No batch is published yet.", "muted")
        card_layout = make_column(
            make_row(
                make_label("Your team's queue", "heading", font_scale=1.25),
                None,
                self._card_connection_button,
            ),
            *(
                make_row(button, size_label, None)
                for button, size_label in zip(self._batch_buttons, self._size_labels, strict=True)
            ),
            make_row(self._empty_label, self._all_batches_button, None),
            spacing=6,
            margins=(18, 12, 14, 12),
        )
        self.team_queue_card = make_frame("card", card_layout)
        for pair in pairwise(
            [*self._batch_buttons, self._all_batches_button, self._card_connection_button]
        ):
            QWidget.setTabOrder(*pair)
        self.show_disconnected()

    def show_disconnected(self) -> None:
        self.privacy_notice_changed.emit(LOCAL_PRIVACY_NOTICE)
        for widget in (
            self.team_queue_card,
            self.connection_button,
            self._connection_error_banner,
            self.rejection_banner,
        ):
            widget.hide()
        self._is_batch_button_visible = False
        self._last_error_message = ""
        self._last_rejections: list[Rejection] = []

    def show_status(self, sync_monitor: SyncMonitor, is_local_batch: bool) -> None:
        """Update every widget. `is_local_batch` is True while a file, not a team batch, is open."""
        self.privacy_notice_changed.emit(TEAM_PRIVACY_NOTICE)
        self._update_connection_text(sync_monitor, is_local_batch)
        self._update_queue_card(sync_monitor.client.team_config.publications)
        self._update_banners(sync_monitor)

    def _update_connection_text(self, sync_monitor: SyncMonitor, is_local_batch: bool) -> None:
        login = _elide_button_text(
            self.connection_button, sync_monitor.client.login, LOGIN_WIDTH_PX
        )
        # While online, changes are sent so quickly that an unsent count would only flicker.
        text = f"Connected as {login}"
        if is_local_batch:
            text = "Not a team batch"
        elif sync_monitor.error_message:
            unsent_count = sync_monitor.unsent_count
            text = f"Offline{DOT_SEPARATOR}{unsent_count:,} unsent" if unsent_count else "Offline"
        if text != self.connection_button.text():
            for button in (self.connection_button, self._card_connection_button):
                button.setText(text)
            notify_screen_reader(self.connection_button, text)
        self.connection_button.show()

    def _update_queue_card(self, publications: list[Publication]) -> None:
        self._publications = publications
        for index, (button, size_label) in enumerate(
            zip(self._batch_buttons, self._size_labels, strict=True)
        ):
            for widget in (button, size_label):
                widget.setVisible(index < len(publications))
            if index < len(publications):
                name = _elide_button_text(button, publications[index].name, CONTENT_WIDTH_PX // 2)
                button.setText(f"Review {name}")
                size_label.setText(
                    format_count(publications[index].application_count, "application")
                )
        self._empty_label.setVisible(not publications)
        self._all_batches_button.setVisible(len(publications) > MAX_BATCH_BUTTONS)
        self.team_queue_card.show()
        first_button = self._batch_buttons[0]
        if first_button.isVisible() and not self._is_batch_button_visible:
            first_button.setFocus()
        self._is_batch_button_visible = first_button.isVisible()

    def _update_banners(self, sync_monitor: SyncMonitor) -> None:
        """An unchanged message is not shown again, because the user may have dismissed it."""
        error_message = sync_monitor.error_message if sync_monitor.needs_user_action else ""
        if not error_message:
            self._connection_error_banner.hide()
        elif error_message != self._last_error_message:
            self._connection_error_banner.show_message(
                f"{error_message} Your decisions stay on this computer meanwhile.",
                "Connect again",
                self.reconnect_requested.emit,
            )
        rejections = sync_monitor.rejections
        if not rejections:
            self.rejection_banner.hide()
        elif rejections != self._last_rejections:
            self.rejection_banner.show_message(
                f"The server refused {format_count(len(rejections), 'change')} of yours. "
                f"{rejections[-1].reason}",
                "Show",
                self.rejections_requested.emit,
            )
        self._last_error_message = error_message
        self._last_rejections = rejections

    def _on_batch_clicked(self, index: int) -> None:
        self.open_requested.emit(self._publications[index])


def _elide_button_text(button: QPushButton, text: str, width_px: int) -> str:
    return escape_mnemonics(
        button.fontMetrics().elidedText(
            replace_control_characters(text), Qt.TextElideMode.ElideMiddle, width_px
        )
    )
