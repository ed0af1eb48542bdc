"""Runs the synchronisation worker, and publishes its status on the GUI thread."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.storage.postgres import ServerUnavailableError
from triage_app.core.team import sync_worker
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.team.client import TeamClient
    from triage_app.core.team.leases import LeaseManager
    from triage_app.core.team.replica import Rejection

COUNT_UNSENT_TASK = "team.count_unsent"
SYNC_TIMEOUT_MS = 3000
SHUTDOWN_TIMEOUT_SECONDS = 0.7
TIMEOUT_MESSAGE = "The team's server is slow, or is not answering."


class SyncMonitor(QObject):
    """Holds the latest status of a `SyncWorker`.

    `status_changed` follows a change to the public attributes or to `client.team_config`.
    `rows_synced` carries the indices of the rows that a sync cycle changed.
    """

    status_changed = Signal()
    rows_synced = Signal(list)
    _status_received = Signal(object, object)

    def __init__(self, client: TeamClient, scheduler: TaskScheduler, parent: QObject) -> None:
        super().__init__(parent)
        self.client = client
        self.unsent_count = 0
        self.error_message = ""
        self.needs_user_action = False
        self.rejections: list[Rejection] = []
        self._scheduler = scheduler
        self._is_stopped = self._has_timed_out = False
        # The worker reports no status while it is blocked on a hung server.
        self._timeout_timer = QTimer(self, singleShot=True)
        self._timeout_timer.timeout.connect(self._on_timeout)
        self._status_received.connect(self._on_status_received)
        self._start_sync_worker(None)

    def set_lease_manager(self, lease_manager: LeaseManager | None) -> None:
        """Restart the worker for another shared batch, or for none."""
        if lease_manager is not self._lease_manager:
            self._sync_worker.stop()
            self._start_sync_worker(lease_manager)

    def request_sync(self) -> None:
        """Start a sync cycle now. Call it after a write or a change of leases."""
        self._sync_worker.request_sync()
        if self._timeout_timer.remainingTime() > SYNC_TIMEOUT_MS:
            self._timeout_timer.start(SYNC_TIMEOUT_MS)
        if self.error_message:
            self._refresh_unsent_count()

    def sync_blocking(self, progress: Progress) -> bool:
        """Synchronise on the calling worker thread. Return False if the server is unavailable."""

        def raise_if_interrupted() -> None:
            progress.raise_if_cancelled()
            if self._has_timed_out:
                raise ServerUnavailableError(TIMEOUT_MESSAGE)

        try:
            call_cancellable(partial(self.client.sync_with_server, progress), raise_if_interrupted)
        except ServerUnavailableError:
            return False
        return True

    def stop_sync(self) -> None:
        """Ask the worker to stop, without waiting for it."""
        self._is_stopped = True  # Qt delivers queued signals even after they are disconnected
        self._timeout_timer.stop()
        self._scheduler.cancel_task(COUNT_UNSENT_TASK, wait=True)
        self._sync_worker.stop()

    def wait_for_shutdown(self) -> None:
        """After `stop_sync`, block for up to `SHUTDOWN_TIMEOUT_SECONDS` for the final cycle."""
        self._sync_worker.join_thread(0 if self._has_timed_out else SHUTDOWN_TIMEOUT_SECONDS)

    def _start_sync_worker(self, lease_manager: LeaseManager | None) -> None:
        self._lease_manager = lease_manager
        self._sync_worker = sync_worker.SyncWorker(
            self.client, partial(self._status_received.emit, lease_manager), lease_manager
        )
        self._timeout_timer.start(SYNC_TIMEOUT_MS)
        self._refresh_unsent_count()

    def _on_status_received(
        self, lease_manager: LeaseManager | None, status: sync_worker.SyncStatus
    ) -> None:
        if lease_manager is self._lease_manager and not self._is_stopped:
            self._scheduler.cancel_task(COUNT_UNSENT_TASK)
            self._timeout_timer.start(
                round(1000 * sync_worker.SYNC_INTERVAL_SECONDS) + SYNC_TIMEOUT_MS
            )
            self._has_timed_out = False
            self.unsent_count = status.unsent_count
            self.rejections = status.rejections
            self.error_message = status.error_message
            self.needs_user_action = status.is_user_action_required
            self.rows_synced.emit(status.changed_rows)
            self.status_changed.emit()

    def _on_timeout(self) -> None:
        self._has_timed_out = True
        self.error_message = TIMEOUT_MESSAGE
        self.needs_user_action = False
        self._refresh_unsent_count()
        self.status_changed.emit()

    def _refresh_unsent_count(self) -> None:
        self._scheduler.submit_latest(
            COUNT_UNSENT_TASK,
            lambda _: self.client.store.count_unsent_operations(),
            self._set_unsent_count,
            lambda _: None,  # the next write reports a store error
        )

    def _set_unsent_count(self, unsent_count: int) -> None:
        self.unsent_count = unsent_count
        self.status_changed.emit()
