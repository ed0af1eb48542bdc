"""Implements the `TeamPrompter` protocol with Qt dialogs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.dialogs import file_dialogs
from triage_app.gui.dialogs.base import (
    confirm_destructive_action,
    make_read_only_text,
    show_info_dialog,
    show_prompt,
)
from triage_app.gui.dialogs.erasure import confirm_erasing
from triage_app.gui.formatting import (
    DOT_SEPARATOR,
    format_count,
    quote_title,
    replace_control_characters,
)
from triage_app.gui.model_management.tool_window import make_hint_label
from triage_app.gui.tasks.scheduler import Callback, Job, TaskScheduler
from triage_app.gui.team.connect_dialog import ConnectDialog
from triage_app.gui.team.import_preview import ImportPreviewDialog
from triage_app.gui.team.prompter import PublicationCallback
from triage_app.gui.team.split_dialog import SplitDialog, make_overlap_spin_box
from triage_app.gui.widgets.factories import (
    LayoutItem,
    escape_mnemonics,
    make_column,
    make_label,
    make_radio_button,
    make_row,
)

if TYPE_CHECKING:
    from triage_app.core.agreement import ImportResult
    from triage_app.core.storage import ReviewStore
    from triage_app.core.team.client import TeamClient
    from triage_app.core.team.replica import Rejection
    from triage_app.core.team.server import Publication
    from triage_app.gui.team.agreement_window import AgreementWindow
    from triage_app.gui.team.sync_monitor import SyncMonitor


class TeamDialogPrompter:
    def __init__(
        self,
        window: QWidget,
        scheduler: TaskScheduler,
        decision_writer: DecisionWriter,
        preferences: Preferences,
    ) -> None:
        self._window = window
        self._scheduler = scheduler
        self._decision_writer = decision_writer
        self._preferences = preferences
        self.agreement_window: AgreementWindow | None = None
        self.confirm_erasure = partial(confirm_erasing, window)
        self.choose_split_directory = partial(
            file_dialogs.choose_directory, window, "Choose a folder for the files"
        )
        self.choose_import_files = partial(
            file_dialogs.choose_multiple_files,
            window,
            "Import the lists that reviewers exported",
            preferences,
        )

    def prompt_connection(
        self, on_connected: Callable[[TeamClient], object], address: str = "", login: str = ""
    ) -> None:
        ConnectDialog(self._window, self._scheduler, on_connected, address, login)

    def prompt_split(
        self, pending_count: int, scope_text: str, on_accepted: Callable[[list[str], float], object]
    ) -> None:
        SplitDialog(self._window, pending_count, scope_text, on_accepted)

    def confirm_import(
        self, preview: ImportResult, on_confirmed: Callback, on_match_by_name: Callback
    ) -> None:
        ImportPreviewDialog(self._window, preview, on_confirmed, on_match_by_name)

    def show_agreement(self, load_store: Job[tuple[ReviewStore, str]]) -> None:
        from triage_app.gui.team.agreement_window import AgreementWindow

        self.agreement_window = self.agreement_window or AgreementWindow(
            self._window, self._scheduler, self._decision_writer, self._preferences, load_store
        )
        self.agreement_window.show_and_activate()

    def reload_agreement(self) -> None:
        if self.agreement_window:
            self.agreement_window.reload_report()

    def prompt_publication(
        self, publications: Sequence[Publication], on_selected: PublicationCallback
    ) -> None:
        selector, on_accepted = _make_publication_selector(publications, on_selected)
        show_prompt(
            self._window, "Open a team batch", selector, choices={"Open": on_accepted}
        ).focusNextChild()

    def confirm_withdrawal(
        self, publications: Sequence[Publication], on_selected: PublicationCallback
    ) -> None:
        selector, on_accepted = _make_publication_selector(publications, on_selected)
        confirm_destructive_action(
            self._window,
            "Withdraw a batch",
            make_hint_label("It leaves everyone's queue. The decisions made on it are kept."),
            selector,
            confirm_text="Withdraw",
            on_confirmed=on_accepted,
        )

    def confirm_publish_batch(
        self,
        name: str,
        application_count: int,
        decided_count: int,
        scope_text: str,
        on_confirmed: Callable[[float], object],
    ) -> None:
        overlap_spin_box = make_overlap_spin_box()
        items: list[LayoutItem] = [
            make_hint_label(
                f"{format_count(application_count, 'application')} will be copied to the "
                "team's server and to every member's computer, and ranked by the team's model."
            ),
            make_row(
                overlap_spin_box, make_label("go to two reviewers, blind to each other"), None
            ),
        ]
        if scope_text:
            items.insert(0, make_label(scope_text, wrap=True))
        if decided_count:
            message = f"Decisions made in the file, {decided_count:,} so far, are not published."
            items.append(make_hint_label(message))
        show_prompt(
            self._window,
            f"Publish {quote_title(name)}?",
            *items,
            choices={"Publish": lambda: on_confirmed(overlap_spin_box.value() / 100)},
        ).default_button.setEnabled(application_count > 0)
        overlap_spin_box.selectAll()

    def confirm_publish_model(
        self, name: str, current_model_name: str | None, on_confirmed: Callback
    ) -> None:
        opening = (
            f"It replaces {quote_title(current_model_name)}, and ranks"
            if current_model_name
            else "It will rank"
        )
        show_prompt(
            self._window,
            f"Publish the model {quote_title(name)}?",
            make_hint_label(
                f"{opening} every published batch for the whole team. Decisions are kept."
            ),
            choices={"Publish": on_confirmed},
        )

    def confirm_disconnect(self, unsent_count: int, on_confirmed: Callback) -> None:
        message = "Triage will forget the server's address and your password."
        if unsent_count:
            message += f" {_describe_unsent_changes(unsent_count, 'when you connect again')}"
        show_prompt(
            self._window,
            "Disconnect from the team?",
            make_hint_label(message),
            choices={"Disconnect": on_confirmed},
        )

    def confirm_quit(self, unsent_count: int, on_confirmed: Callback) -> None:
        message = _describe_unsent_changes(
            unsent_count, "the next time that Triage is open and reaches the server"
        )
        show_prompt(
            self._window,
            "Some of your work is unsent",
            make_hint_label(message),
            choices={"Quit": on_confirmed},
            cancel_text="Stay",
        )

    def confirm_undo_import(self, on_confirmed: Callback, file_names: list[str]) -> None:
        message = (
            f"Decisions and notes return to what they were before {', '.join(file_names)} "
            "was imported. An application that you have changed since then stays as it is."
        )
        show_prompt(
            self._window,
            "Undo the last import?",
            make_label(message, wrap=True),
            choices={"Undo the import": on_confirmed},
        )

    def show_connection_details(self, sync_monitor: SyncMonitor, is_local_batch: bool) -> None:
        client = sync_monitor.client
        role = ", an admin" if client.is_admin else ""
        lines = [f"{client.server.display_name} has you as {quote_title(client.login)}{role}."]
        if sync_monitor.error_message:
            lines = [
                sync_monitor.error_message,
                "You can go on reviewing, and Triage keeps trying.",
            ]
        if is_local_batch:
            lines.insert(0, "Decisions on the open file stay on this computer.")
        lines.append(
            _describe_unsent_changes(sync_monitor.unsent_count, "as soon as possible")
            if sync_monitor.unsent_count
            else "Nothing is unsent."
        )
        show_info_dialog(
            self._window, "Your team's server", *map(make_hint_label, lines), size=(480, 0)
        )

    def show_rejections(self, rejections: Sequence[Rejection], on_clear: Callback) -> None:
        viewer = make_read_only_text(
            "Refused steps",
            "\n\n".join(f"{rejection.description}\n{rejection.reason}" for rejection in rejections),
        )
        viewer.setFixedHeight(200)
        confirm_destructive_action(
            self._window,
            "What the server refused",
            make_hint_label("These were taken back, so they do not count."),
            viewer,
            confirm_text="Clear this list",
            on_confirmed=on_clear,
            cancel_text="Close",
        )


def _describe_unsent_changes(unsent_count: int, time_phrase: str) -> str:
    verb = "is" if unsent_count == 1 else "are"
    return (
        f"Your {format_count(unsent_count, 'unsent change')} {verb} safe on this computer, "
        f"and will be sent {time_phrase}."
    )


def _make_publication_selector(
    publications: Sequence[Publication], on_selected: PublicationCallback
) -> tuple[LayoutItem, Callback]:
    """Return the radio buttons, and a callback that passes the selection to `on_selected`."""
    buttons = [
        make_radio_button(
            escape_mnemonics(replace_control_characters(publication.name))
            + DOT_SEPARATOR
            + format_count(publication.application_count, "application"),
            checked=index == 0,
        )
        for index, publication in enumerate(publications)
    ]

    def report_selection() -> None:
        on_selected(publications[[button.isChecked() for button in buttons].index(True)])

    return make_column(*buttons, spacing=4), report_selection
