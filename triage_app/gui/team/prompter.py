"""The dialogs and status widgets that the team controllers use, without depending on widgets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from PySide6.QtCore import SignalInstance

    from triage_app.core.agreement import ImportResult
    from triage_app.core.review.erasure import ErasurePlan
    from triage_app.core.scoring.batch_scoring import ScoredBatch
    from triage_app.core.storage import ReviewStore
    from triage_app.core.team.client import TeamClient
    from triage_app.core.team.replica import Rejection
    from triage_app.core.team.server import Publication
    from triage_app.gui.controllers.messages import MessageView
    from triage_app.gui.tasks.scheduler import Callback, Job
    from triage_app.gui.team.sync_monitor import SyncMonitor

PublicationCallback = Callable[["Publication"], object]


class TeamPrompter(Protocol):
    """Opens the Team menu's non-blocking dialogs. A cancelled dialog calls no callback."""

    def prompt_connection(
        self, on_connected: Callable[[TeamClient], object], address: str = "", login: str = ""
    ) -> None: ...

    def prompt_publication(
        self, publications: Sequence[Publication], on_selected: PublicationCallback
    ) -> None: ...

    def confirm_withdrawal(
        self, publications: Sequence[Publication], on_selected: PublicationCallback
    ) -> None: ...

    def confirm_publish_batch(
        self,
        name: str,
        application_count: int,
        decided_count: int,
        scope_text: str,
        on_confirmed: Callable[[float], object],
    ) -> None:
        """`on_confirmed` receives the fraction, from 0 to 1, that is assigned to two reviewers."""

    def confirm_publish_model(
        self, name: str, current_model_name: str | None, on_confirmed: Callback
    ) -> None: ...

    def confirm_erasure(
        self, title: str, plan: ErasurePlan, on_confirmed: Callback, scope: str
    ) -> None: ...

    def confirm_disconnect(self, unsent_count: int, on_confirmed: Callback) -> None: ...

    def confirm_quit(self, unsent_count: int, on_confirmed: Callback) -> None: ...

    def show_connection_details(self, sync_monitor: SyncMonitor, is_local_batch: bool) -> None: ...

    def show_rejections(self, rejections: Sequence[Rejection], on_clear: Callback) -> None:
        """List the changes that the server rejected, with a button that calls `on_clear`."""

    def show_agreement(self, load_store: Job[tuple[ReviewStore, str]]) -> None:
        """`load_store` runs on a worker, and returns a store and a sentence describing it."""

    def reload_agreement(self) -> None: ...

    def prompt_split(
        self, pending_count: int, scope_text: str, on_accepted: Callable[[list[str], float], object]
    ) -> None:
        """`on_accepted` receives the reviewers' names and the overlap fraction, from 0 to 1."""

    def choose_split_directory(
        self, scored_batch: ScoredBatch, on_selected: Callable[[Path], None]
    ) -> None: ...

    def choose_import_files(self, on_selected: Callable[[list[Path]], None]) -> None: ...

    def confirm_import(
        self, preview: ImportResult, on_confirmed: Callback, on_match_by_name: Callback
    ) -> None: ...

    def confirm_undo_import(self, on_confirmed: Callback, file_names: list[str]) -> None: ...


class TeamStatusView(Protocol):
    """Displays the connection in the main window, and emits the user's requests."""

    @property
    def open_requested(self) -> SignalInstance: ...
    @property
    def details_requested(self) -> SignalInstance: ...
    @property
    def reconnect_requested(self) -> SignalInstance: ...
    @property
    def rejections_requested(self) -> SignalInstance: ...
    @property
    def notice_banner(self) -> MessageView: ...
    @property
    def rejection_banner(self) -> MessageView: ...

    def show_status(self, sync_monitor: SyncMonitor, is_local_batch: bool) -> None: ...

    def show_disconnected(self) -> None: ...
