"""Navigation in a team batch: selects leased rows, and applies changes made by other members."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.team.leases import LeaseManager
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.navigation import EmptyState, QueueNavigator, QueueView
from triage_app.gui.formatting import format_count
from triage_app.gui.review_state import DecisionEvent, ReviewState
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
from triage_app.gui.team.sync_monitor import SyncMonitor
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.scoring.batch_scoring import ScoredBatch
    from triage_app.core.team.client import SharedReviewSession
    from triage_app.core.team.server import Publication

RESCORE_TASK = "team.rescore"
POLICY_TASK = "team.read_policy"
LEASE_CONFLICT_MESSAGE = "Another reviewer has this one open. Press J for one that nobody holds."
DECISIONS_KEPT_MESSAGE = "The decisions made so far are kept."
OFFLINE_COMPLETION_MESSAGE = "Only the team's server knows whether second reviews are outstanding."


class SharedQueueNavigator(QObject, QueueNavigator):
    """Chooses the next row of one team batch, unless the queue is searched or filtered.

    `notice_posted` carries a message, an action's label and its callback. `reopen_requested`
    carries the batch's latest publication.
    """

    notice_posted = Signal(str, str, object)
    close_requested = Signal()
    reopen_requested = Signal(object)

    def __init__(
        self,
        session: SharedReviewSession,
        sync_monitor: SyncMonitor,
        state: ReviewState,
        queue_view: QueueView,
        scheduler: TaskScheduler,
        decision_writer: DecisionWriter,
    ) -> None:
        super().__init__(sync_monitor)
        self.lease_manager = LeaseManager(session.shared_batch)
        self._session = session
        self._sync_monitor = sync_monitor
        self._client = sync_monitor.client
        self._state = state
        self._scheduler = scheduler
        self._decision_writer = decision_writer
        self._queue_view = queue_view
        self._visited_rows: list[int] = []
        self._is_waiting_for_lease = False
        self._team_config = self._client.team_config
        self._target_publication: Publication | None = self.publication
        self._closed_state: EmptyState | None = None
        self._last_display_state: tuple[object, ...] = ()
        self._queue_view.navigator = self
        self._signal_connections = [
            state.current_row_changed.connect(self._on_current_row_changed),
            sync_monitor.rows_synced.connect(self._on_rows_synced),
            sync_monitor.status_changed.connect(self._on_sync_status_changed),
        ]
        sync_monitor.set_lease_manager(self.lease_manager)

    @property
    def publication(self) -> Publication:
        """The publication whose ranking is displayed."""
        return self.lease_manager.shared_batch.publication

    @property
    def _has_audit(self) -> bool:
        """Whether a fast-track audit is running, or its lane awaits approval."""
        return self.publication.id in self._client.team_config.is_auditing_by_batch

    def shut_down(self) -> None:
        """Restore the default navigator and cancel this one's tasks."""
        self._queue_view.navigator = QueueNavigator()
        for connection in self._signal_connections:
            QObject.disconnect(connection)
        for key in (RESCORE_TASK, POLICY_TASK):
            self._scheduler.cancel_task(key, wait=True)
        self.deleteLater()

    def handle_navigation(self, direction: int) -> bool:
        if self._queue_view.is_filtered or (direction < 0 and not self._visited_rows):
            return False
        if direction < 0:
            self._queue_view.select_row(self._visited_rows.pop())
            return True
        if self._queue_view.current_row is not None:
            self._visited_rows.append(self._queue_view.current_row)
        self._select_next_leased_row()
        return True

    def get_status_message(self) -> str:
        leases = self.lease_manager
        has_conflict = leases.is_contested and leases.current_row == self._state.current_row
        return LEASE_CONFLICT_MESSAGE if has_conflict else ""

    def get_empty_state(self) -> EmptyState | None:
        if self._closed_state or self._queue_view.is_filtered:
            return self._closed_state
        pending_count = self._count_pending_rows()
        unfinished_count = self.lease_manager.unfinished_count
        if not pending_count and self._sync_monitor.error_message:
            return "Nothing is left to review offline", OFFLINE_COMPLETION_MESSAGE, {}
        if not pending_count and unfinished_count is not None:
            count_text = format_count(unfinished_count, "application")
            message = f"Waiting for a second reviewer: {count_text}."
            return ("Every application has one review", message, {}) if unfinished_count else None
        if pending_count and self.lease_manager.is_exhausted:
            count_text = format_count(pending_count, "application")
            message = f"{count_text} to go. If one comes free, it will appear here."
            if self._has_audit:
                return "The rest are with other reviewers or held for fast track", message, {}
            return "The rest are with other reviewers", message, {}
        return "", "Finding the next application…", {}

    @property
    def _display_state(self) -> tuple[object, ...]:
        return (
            self.get_status_message(),
            self.lease_manager.is_exhausted,
            self.lease_manager.unfinished_count,
            self._sync_monitor.error_message,
            self._closed_state,
        )

    def _count_pending_rows(self) -> int:
        return self._session.shared_batch.review_service.compute_statistics().pending_count

    def _select_next_leased_row(self) -> None:
        row = None if self._closed_state else self.lease_manager.advance_to_next_row()
        if row is None and self._sync_monitor.error_message and not self._closed_state:
            row = self.lease_manager.guess_next_row(
                [*self._client.team_config.is_admin_by_login], self._has_audit
            )
        self._is_waiting_for_lease = row is None
        self._sync_monitor.request_sync()
        if row is None:
            self._queue_view.clear_current_row()
        else:
            # Rows are leased in rank order, which reveals the score even in blind mode.
            self._session.mark_score_seen([row])
            self._queue_view.select_row(row)

    def _on_current_row_changed(self) -> None:
        if (row := self._state.current_row) is not None and self._state.session is self._session:
            self._is_waiting_for_lease = False
            if row != self.lease_manager.current_row:
                self.lease_manager.select_row(row)
                self._sync_monitor.request_sync()
        self._last_display_state = self._display_state

    def _on_rows_synced(self, rows: list[int]) -> None:
        if rows:
            self._state.notify_decisions_changed(
                DecisionEvent(rows, reveals_scores=self._state.current_row in rows)
            )
        next_row = self.lease_manager.next_row
        if self._state.current_row is not None and next_row is not None:
            self._state.prefetch_requested.emit(next_row)

    def _on_sync_status_changed(self) -> None:
        self._check_publication()
        if self._session.apply_audit_state(self._client.team_config):
            self._state.apply_preferences()  # hides or shows the scores
        if self._client.team_config is not self._team_config:
            self._team_config = self._client.team_config
            store = self._client.store
            self._scheduler.submit_latest(
                POLICY_TASK,
                lambda _: store.load_policy(),
                self._state.set_policy,
                lambda _: None,  # the next write reports a store error
            )
        if self._is_waiting_for_lease and not (self._closed_state or self._queue_view.is_filtered):
            can_guess = self._sync_monitor.error_message and self._count_pending_rows()
            if self.lease_manager.next_row is not None or can_guess:
                self._select_next_leased_row()
        if self._display_state != self._last_display_state:
            self._last_display_state = self._display_state
            self._state.status_changed.emit()

    def _check_publication(self) -> None:
        """React if an admin has withdrawn, republished or rescored the batch."""
        publications = self._client.team_config.publications
        latest = next((item for item in publications if item.id == self.publication.id), None)
        if latest == self._target_publication:
            return
        self._target_publication = latest
        if latest is None:
            self._show_batch_closed(
                "An admin has withdrawn this batch", "Close it", self.close_requested.emit
            )
        elif latest.batch_blob_id != self.publication.batch_blob_id or self._closed_state:
            # Not reopened automatically: that focuses the queue, where the next letter typed into
            # a note would trigger a decision shortcut.
            reopen = partial(self.reopen_requested.emit, latest)
            self._show_batch_closed(
                "An admin has published this batch anew", "Open it again", reopen
            )
        elif latest != self.publication and not self._sync_monitor.error_message:
            self._scheduler.submit_latest(
                RESCORE_TASK,
                partial(self._rescore_publication, latest),
                partial(self._on_rescored, latest),
                self._reset_target_publication,
            )
        else:
            self._reset_target_publication()

    def _show_batch_closed(self, title: str, action_text: str, on_action: Callback) -> None:
        self._scheduler.cancel_task(RESCORE_TASK)
        self._closed_state = title, DECISIONS_KEPT_MESSAGE, {action_text: on_action}
        self.notice_posted.emit(f"{title}. {DECISIONS_KEPT_MESSAGE}", action_text, on_action)

    def _reset_target_publication(self, _error: Exception | None = None) -> None:
        """Keep the displayed ranking, so that the next sync status retries the rescoring."""
        self._target_publication = self.publication

    def _rescore_publication(self, publication: Publication, progress: Progress) -> ScoredBatch:
        loaded_batch = self._session.scored_batch.loaded_batch
        job = partial(self._client.load_scored_batch, loaded_batch, publication, progress)
        return call_cancellable(job, progress.raise_if_cancelled)

    def _on_rescored(self, publication: Publication, scored_batch: ScoredBatch) -> None:
        self._decision_writer.replace_scores_when_idle(
            scored_batch, partial(self._try_apply_ranking, publication, scored_batch)
        )

    def _try_apply_ranking(self, publication: Publication, scored_batch: ScoredBatch) -> bool:
        """Return False if the batch was closed or published again while it was being rescored."""
        if self._queue_view.navigator is not self or self._target_publication != publication:
            return False
        shared_batch = self.lease_manager.shared_batch
        self.lease_manager.apply_new_ranking(
            replace(shared_batch, publication=publication, scored_batch=scored_batch)
        )
        self._sync_monitor.request_sync()
        return True
