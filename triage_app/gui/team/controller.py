"""The Team menu, connecting and disconnecting. Server code is imported only when needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.core.config.preferences import Preferences
from triage_app.core.team import Membership, open_team_client, require_team_extra
from triage_app.gui.actions.spec import TEAM_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.batch_controller import BatchController
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.messages import ErrorReporter
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.controllers.shutdown import ShutdownCoordinator
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
from triage_app.gui.team.prompter import TeamPrompter, TeamStatusView
from triage_app.gui.team.split_import_controller import SplitImportController
from triage_model.errors import TriageError
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.storage import ReviewStore
    from triage_app.core.team.client import TeamClient
    from triage_app.gui.team.session import TeamSession

CLOSE_CLIENT_QUEUE = "team.close_client"


class TeamController(QObject):
    """Owns the `TeamSession`, and is the `UnsavedWorkGuard` for unsent changes.

    `state_changed` follows any change that may affect the actions. `notice_posted` carries a
    message, an action's label and its callback.
    """

    state_changed = Signal()
    message_posted = Signal(str)
    notice_posted = Signal(str, str, object)
    _client_loaded = Signal(object)

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        queue_view: QueueView,
        job_runner: JobRunner,
        batch_controller: BatchController,
        decision_writer: DecisionWriter,
        shutdown_coordinator: ShutdownCoordinator,
        prompter: TeamPrompter,
        status_view: TeamStatusView,
        error_reporter: ErrorReporter,
        preferences: Preferences,
    ) -> None:
        super().__init__(state)
        self._prompter = prompter
        self._state = state
        self._queue_view = queue_view
        self._job_runner = job_runner
        self._shutdown_coordinator = shutdown_coordinator
        self._scheduler = scheduler
        self._batch_controller = batch_controller
        self._decision_writer = decision_writer
        self._error_reporter = error_reporter
        self._preferences = preferences
        self._is_closed = False
        self.team_session: TeamSession | None = None
        self._status_view = status_view
        status_view.reconnect_requested.connect(self._show_connect_dialog)
        self._split_import_controller = SplitImportController(
            state, queue_view, job_runner, decision_writer, prompter
        )
        self._split_import_controller.import_finished.connect(prompter.reload_agreement)
        self._split_import_controller.notice_posted.connect(self.notice_posted)
        state.session_changed.connect(prompter.reload_agreement)
        self._client_loaded.connect(self._start_team_session)
        self._startup_timer = QTimer(self, singleShot=True)
        self._startup_timer.timeout.connect(
            lambda: scheduler.submit_exclusive(self._load_saved_client)
        )
        self._startup_timer.start()

    def build_action_specs(self) -> list[ActionSpec]:
        return [*self._build_server_action_specs(), *self._build_local_action_specs()]

    @property
    def has_unsaved_work(self) -> bool:
        return self.team_session is not None and self.team_session.has_unsaved_work

    def confirm_close(self, on_confirmed: Callback) -> None:
        assert self.team_session
        self.team_session.confirm_close(on_confirmed)

    def shut_down(self) -> None:
        self._is_closed = True
        self._startup_timer.stop()
        self._stop_team_session(lambda client: client.close())

    def _build_server_action_specs(self) -> list[ActionSpec]:
        def is_member() -> bool:
            return self.team_session is not None

        def is_disconnected() -> bool:
            return self.team_session is None or bool(self.team_session.sync_monitor.error_message)

        def has_publications() -> bool:
            session = self.team_session
            return bool(session and session.client.team_config.publications) and self._is_idle()

        def can_publish_batch() -> bool:
            return self._has_file() and not self._state.require_session().scored_batch.is_sample

        def can_erase() -> bool:
            return self._has_shared_batch() and self._state.has_current_row() and self._is_idle()

        def bind_session(operation: Callable[[TeamSession], object]) -> Callback:
            return lambda: self.team_session and operation(self.team_session)

        make_spec = partial(ActionSpec, is_enabled=self._is_idle, is_visible=self._is_admin)
        return [
            make_spec(
                ActionId.CONNECT,
                TEAM_MENU,
                "&Connect…",
                self._show_connect_dialog,
                is_visible=is_disconnected,
            ),
            make_spec(
                ActionId.OPEN_TEAM_BATCH,
                TEAM_MENU,
                "&Open a team batch…",
                bind_session(lambda session: session.open_publication()),
                is_enabled=has_publications,
                is_visible=is_member,
            ),
            make_spec(
                ActionId.DISCONNECT,
                TEAM_MENU,
                "&Disconnect…",
                self._confirm_disconnect,
                is_visible=is_member,
            ),
            make_spec(
                ActionId.PUBLISH_BATCH,
                TEAM_MENU,
                "&Publish this batch…",
                bind_session(lambda session: session.publish_batch()),
                is_enabled=can_publish_batch,
                starts_group=True,
            ),
            make_spec(
                ActionId.PUBLISH_MODEL,
                TEAM_MENU,
                "Publish the active &model…",
                bind_session(lambda session: session.publish_model()),
            ),
            make_spec(
                ActionId.WITHDRAW_BATCH,
                TEAM_MENU,
                "&Withdraw a batch…",
                bind_session(lambda session: session.withdraw_publication()),
                is_enabled=has_publications,
            ),
            make_spec(
                ActionId.ERASE_TEAM_APPLICANT,
                TEAM_MENU,
                "&Erase this applicant…",
                bind_session(lambda session: session.erase_applicant()),
                is_enabled=can_erase,
            ),
        ]

    def _build_local_action_specs(self) -> list[ActionSpec]:
        controller = self._split_import_controller
        make_spec = partial(
            ActionSpec, is_enabled=self._has_file, is_visible=lambda: not self._has_shared_batch()
        )
        return [
            ActionSpec(
                ActionId.SHOW_AGREEMENT,
                TEAM_MENU,
                "&Agreement and disagreements",
                partial(self._prompter.show_agreement, self._load_agreement_store),
                starts_group=True,
                is_visible=lambda: self._is_admin() or not self._should_use_team_store(),
            ),
            make_spec(
                ActionId.SPLIT_BATCH, TEAM_MENU, "&Split this batch…", controller.show_split_dialog
            ),
            make_spec(
                ActionId.IMPORT_DECISIONS, TEAM_MENU, "&Import decisions…", controller.prompt_import
            ),
            make_spec(
                ActionId.UNDO_IMPORT,
                TEAM_MENU,
                "&Undo the last import…",
                controller.confirm_undo_import,
            ),
        ]

    def _is_idle(self) -> bool:
        return not (self._job_runner.is_busy or self._scheduler.is_busy(CLOSE_CLIENT_QUEUE))

    def _is_admin(self) -> bool:
        return self.team_session is not None and self.team_session.client.is_admin

    def _has_file(self) -> bool:
        return self._state.has_store() and self._state.source_files is not None and self._is_idle()

    def _has_shared_batch(self) -> bool:
        return bool(self.team_session and self.team_session.navigator)

    def _should_use_team_store(self) -> bool:
        """An open file records its decisions in the local store, even while connected."""
        return self.team_session is not None and self._state.source_files is None

    def _load_agreement_store(self, progress: Progress) -> tuple[ReviewStore, str]:
        team_session = self.team_session
        scored_batch = self._state.scored_batch
        if team_session and self._should_use_team_store():
            return team_session.sync_and_get_store(progress)
        description = ""
        if scored_batch and scored_batch.is_sample:
            description = "These are the practice decisions, as the sample is open."
        elif team_session:
            description = "These are this computer's own decisions, as a file is open."
        return self._batch_controller.get_active_store(), description

    def _load_saved_client(self, _progress: Progress) -> None:
        if Membership.load_from_disk():
            require_team_extra()
            import_module("triage_app.gui.team.session")  # preloaded for the GUI thread
            # A task's result is dropped after shutdown, but this client must still be closed.
            self._client_loaded.emit(open_team_client())

    def _show_connect_dialog(self) -> None:
        try:
            require_team_extra()
        except TriageError as error:
            self._error_reporter.report_error(error)
            return
        initial_values = self.team_session.address_and_login if self.team_session else ()
        self._prompter.prompt_connection(self._on_connected, *initial_values)

    def _on_connected(self, client: TeamClient) -> None:
        def replace_team_session() -> None:
            self._stop_team_session(lambda previous_client: previous_client.close())
            self._start_team_session(client)
            self.message_posted.emit(f"You are connected as {client.login}.")

        self._close_shared_batch(replace_team_session)

    def _start_team_session(self, client: TeamClient) -> None:
        from triage_app.gui.team.session import TeamSession  # preloaded with the client

        if self._is_closed or self.team_session:
            client.close()
            return
        self.team_session = TeamSession(
            client,
            self._state,
            self._scheduler,
            self._queue_view,
            self._job_runner,
            self._batch_controller,
            self._decision_writer,
            self._shutdown_coordinator,
            self._prompter,
            self._status_view,
            self._preferences,
        )
        self.team_session.sync_monitor.status_changed.connect(self.state_changed)
        self._prompter.reload_agreement()
        self.state_changed.emit()

    def _confirm_disconnect(self) -> None:
        def disconnect_client() -> None:
            self._stop_team_session(lambda client: client.disconnect_from_team())
            self._prompter.reload_agreement()
            self.message_posted.emit("You are disconnected from the team.")

        assert self.team_session
        self._prompter.confirm_disconnect(
            self.team_session.client.store.count_unsent_operations(),
            partial(self._close_shared_batch, disconnect_client),
        )

    def _close_shared_batch(self, callback: Callback) -> None:
        """Close the open batch if it is a team batch, then call `callback`."""

        def on_confirmed() -> None:
            self._batch_controller.close_batch()
            callback()

        if self._has_shared_batch():
            self._shutdown_coordinator.confirm_close_batch(on_confirmed)
        else:
            callback()

    def _stop_team_session(self, close_client: Callable[[TeamClient], object]) -> None:
        if team_session := self.team_session:
            self.team_session = None
            team_session.shut_down()

            def wait_and_close(_progress: Progress) -> None:
                team_session.sync_monitor.wait_for_shutdown()
                close_client(team_session.client)

            task = self._scheduler.submit_serial(CLOSE_CLIENT_QUEUE, wait_and_close)
            task.finished.connect(self.state_changed)
            self.state_changed.emit()
