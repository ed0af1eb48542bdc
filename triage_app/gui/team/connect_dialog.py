"""Team > Connect."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module

from PySide6.QtWidgets import QLineEdit, QWidget

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.error_log import log_and_describe_error
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.lazy_modules import team_client, team_connection
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_app.gui.widgets.factories import (
    make_column,
    make_frame,
    make_label,
    make_line_edit,
    notify_screen_reader,
)
from triage_model.progress import Progress

CONNECT_TASK = "team.connect"
INSTRUCTIONS = (
    "Your team's admin gives you these. The password is kept only in your system's keyring."
)


class ConnectDialog(BaseDialog):
    """Stays open until a connection succeeds, then passes the client to `on_connected`."""

    def __init__(
        self,
        parent: QWidget,
        scheduler: TaskScheduler,
        on_connected: Callable[[team_client.TeamClient], object],
        address: str = "",
        login: str = "",
    ) -> None:
        super().__init__(parent, "Connect to a team", "Connect")
        self._scheduler = scheduler
        self._on_connected = on_connected
        self.address_edit = make_line_edit("Address", address, "db.example.org/triage")
        self.login_edit = make_line_edit("Login", login)
        self.password_edit = make_line_edit("Password")
        self.password_edit.setEchoMode(QLineEdit.EchoMode.Password)
        self.error_label = make_label(wrap=True)
        self._error_frame = make_frame(
            "warning", make_column(self.error_label, margins=(12, 8, 12, 8))
        )
        self._error_frame.hide()
        self._fields = (self.address_edit, self.login_edit, self.password_edit)
        self.address_edit.textChanged.connect(self._update_controls)
        self.login_edit.textChanged.connect(self._update_controls)
        self.rejected.connect(partial(scheduler.cancel_task, CONNECT_TASK))
        self._update_controls()
        self.open_with_content(
            make_label(INSTRUCTIONS, "muted", wrap=True),
            *(
                make_column(make_label(field.accessibleName()), field, spacing=3)
                for field in self._fields
            ),
            self._error_frame,
            size=(480, 0),
            buttons=[self.make_cancel_button()],
        )
        (self.password_edit if login else self.address_edit).setFocus()

    def accept(self) -> None:
        self._error_frame.hide()
        job = partial(
            _connect_to_team,
            self.address_edit.text(),
            self.login_edit.text().strip(),
            self.password_edit.text(),
        )
        task = self._scheduler.submit_latest(
            CONNECT_TASK, job, self._on_connect_succeeded, self._on_connect_failed
        )
        task.finished.connect(self._update_controls)
        self._update_controls()

    def _update_controls(self) -> None:
        is_connecting = self._scheduler.is_busy(CONNECT_TASK)
        address = self.address_edit.text().strip()
        has_login = self.login_edit.text().strip() or "@" in address
        self.default_button.setEnabled(bool(address and has_login) and not is_connecting)
        self.default_button.setText("Connecting…" if is_connecting else "Connect")
        for field in self._fields:
            field.setReadOnly(is_connecting)

    def _on_connect_succeeded(self, client: team_client.TeamClient) -> None:
        super().accept()
        self._on_connected(client)

    def _on_connect_failed(self, error: Exception) -> None:
        self.error_label.setText(log_and_describe_error(error))
        self._error_frame.show()
        if layout := self.layout():
            layout.activate()
        self.resize(self.width(), self.heightForWidth(self.width()))
        notify_screen_reader(self, self.error_label.text())
        if isinstance(error, team_connection.AuthenticationError):
            self.password_edit.setFocus()
            self.password_edit.selectAll()


def _connect_to_team(
    address: str, login: str, password: str, progress: Progress
) -> team_client.TeamClient:
    import_module("triage_app.gui.team.session")  # preloaded for the GUI thread
    job = partial(
        team_client.TeamClient.join_team, address, password or None, login=login, progress=progress
    )
    return call_cancellable(job, progress.raise_if_cancelled)
