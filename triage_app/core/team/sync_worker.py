"""The background thread that synchronises a client's replica and leases with the server."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event, Thread

from triage_app.core.error_log import log_error
from triage_app.core.storage.postgres import ServerUnavailableError
from triage_app.core.team.client import TeamClient
from triage_app.core.team.leases import LeaseManager
from triage_app.core.team.replica import Rejection
from triage_model.errors import TriageError

SYNC_INTERVAL_SECONDS = 5.0


@dataclass(frozen=True)
class SyncStatus:
    """The state after one synchronisation cycle.

    changed_rows             row indices of the leased batch whose status or decision changed
    unsent_count             operations saved locally that the server has not confirmed
    error_message            why the cycle failed, or empty; the next cycle retries
    is_user_action_required  retrying cannot fix the error, for example a changed password
    rejections               permanently rejected operations, until `dismiss_rejection`
    """

    changed_rows: list[int]
    unsent_count: int
    error_message: str
    is_user_action_required: bool
    rejections: list[Rejection]


class SyncWorker:
    """Synchronises periodically from construction, calling `listener` on its thread each cycle.

    Without a `lease_manager` it only transfers decisions. Only `join_thread` blocks.
    """

    def __init__(
        self,
        team_client: TeamClient,
        listener: Callable[[SyncStatus], object],
        lease_manager: LeaseManager | None = None,
    ) -> None:
        self._team_client = team_client
        self._listener = listener
        self._lease_manager = lease_manager
        self._wake_event, self._is_stopping = Event(), False
        self._next_pull_time = 0.0
        self._thread = Thread(target=self._run_loop, name="team-sync", daemon=True)
        self._thread.start()

    def request_sync(self) -> None:
        """Start a cycle now, for example after a write or a change of the current row."""
        self._wake_event.set()

    def stop(self) -> None:
        """Run a final cycle, which pushes unsent operations and releases the leases."""
        self._is_stopping = True
        self.request_sync()

    def join_thread(self, timeout_seconds: float | None = None) -> bool:
        self._thread.join(timeout_seconds)
        return not self._thread.is_alive()

    def _run_loop(self) -> None:
        store, unsent_count, rejections = self._team_client.store, 0, list[Rejection]()
        while True:
            self._wake_event.clear()
            is_final_cycle, changed_rows, error_message, needs_user_action = (
                self._is_stopping,
                [],
                "",
                False,
            )
            try:
                try:
                    self._flush_and_release_leases() if is_final_cycle else self._sync_once()
                finally:
                    unsent_count = store.count_unsent_operations()
                    rejections = store.list_rejections()
                    changed_rows = self._refresh_decisions()
            except TriageError as error:
                error_message, self._next_pull_time = str(error), 0.0
                needs_user_action = not isinstance(error, ServerUnavailableError)
            except Exception as error:  # report a bug, and keep synchronising
                log_error(error)
                error_message = f"Triage met an unexpected error ({type(error).__name__})."
                needs_user_action = True
            if is_final_cycle:
                return
            if not self._is_stopping:
                self._listener(
                    SyncStatus(
                        changed_rows, unsent_count, error_message, needs_user_action, rejections
                    )
                )
                self._wake_event.wait(SYNC_INTERVAL_SECONDS)

    def _sync_once(self) -> None:
        is_due = time.monotonic() >= self._next_pull_time
        if not self._next_pull_time:
            self._team_client.refresh_team_config()
        self._renew_leases()
        if self._team_client.push_changes():
            self.request_sync()
        if is_due or (self._lease_manager and self._lease_manager.is_prefetched_row_decided):
            if self._next_pull_time:
                self._team_client.refresh_team_config()
            if self._team_client.pull_changes():
                self.request_sync()
            else:
                self._next_pull_time = time.monotonic() + SYNC_INTERVAL_SECONDS
        if self._lease_manager:
            self._lease_manager.update_unfinished_count(self._team_client.server)

    def _flush_and_release_leases(self) -> None:
        self._team_client.refresh_team_config()
        while self._team_client.push_changes():
            pass
        self._renew_leases(is_releasing=True)

    def _renew_leases(self, *, is_releasing: bool = False) -> None:
        if lease_manager := self._lease_manager:

            def get_unsent_rows() -> set[int]:
                return lease_manager.shared_batch.review_service.find_rows(
                    self._team_client.store.get_unsent_application_keys()
                )

            if lease_manager.renew_leases(
                self._team_client.server, get_unsent_rows, is_releasing=is_releasing
            ):
                self.request_sync()

    def _refresh_decisions(self) -> list[int]:
        if not self._lease_manager:
            return []
        changed_rows = self._lease_manager.shared_batch.review_service.refresh_decisions()
        if self._lease_manager.skip_decided_prefetched_rows():
            self.request_sync()
        return changed_rows
