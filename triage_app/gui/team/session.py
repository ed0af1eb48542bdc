"""The window's operations on a connected team. Slow to import, so load it on a worker thread."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module

from PySide6.QtCore import QObject, QTimer

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.config.preferences import Preferences
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers.joined_batch import select_rows
from triage_app.core.review.erasure import ErasurePlan
from triage_app.core.review.session import ReviewSession
from triage_app.core.storage import ReviewStore
from triage_app.core.team import erasure, publishing
from triage_app.core.team.client import SharedReviewSession, TeamClient
from triage_app.core.team.connection import format_url
from triage_app.core.team.server import Publication
from triage_app.gui.controllers.batch_controller import BatchController
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.controllers.shutdown import ShutdownCoordinator
from triage_app.gui.formatting import quote_title
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Callback, Result, TaskScheduler
from triage_app.gui.team.filtered_rows import describe_filter_scope, request_filtered_rows
from triage_app.gui.team.prompter import TeamPrompter, TeamStatusView
from triage_app.gui.team.shared_queue_navigator import SharedQueueNavigator
from triage_app.gui.team.sync_monitor import SyncMonitor
from triage_model.array_types import IntArray
from triage_model.ensemble.model import Model
from triage_model.progress import Progress

PREPARE_TASK = "team.prepare_admin_operation"
FINAL_SYNC_DELAY_MS = 400


class TeamSession(QObject):
    """One connection to a team. `navigator` is set while a team batch is open."""

    def __init__(
        self,
        client: TeamClient,
        state: ReviewState,
        scheduler: TaskScheduler,
        queue_view: QueueView,
        job_runner: JobRunner,
        batch_controller: BatchController,
        decision_writer: DecisionWriter,
        shutdown_coordinator: ShutdownCoordinator,
        prompter: TeamPrompter,
        status_view: TeamStatusView,
        preferences: Preferences,
    ) -> None:
        super().__init__(state)
        self.client = client
        self.sync_monitor = SyncMonitor(client, scheduler, self)
        self.navigator: SharedQueueNavigator | None = None
        self._prompter = prompter
        self._state = state
        self._queue_view = queue_view
        self._job_runner = job_runner
        self._shutdown_coordinator = shutdown_coordinator
        self._scheduler = scheduler
        self._batch_controller = batch_controller
        self._decision_writer = decision_writer
        self._status_view = status_view
        self._preferences = preferences
        self._is_quit_confirmed = False
        self._signal_connections = [
            state.session_changed.connect(self._on_session_changed),
            decision_writer.busy_changed.connect(self._on_writer_busy_changed),
            job_runner.write_finished.connect(self.sync_monitor.request_sync),
            status_view.open_requested.connect(self.open_publication),
            status_view.details_requested.connect(self._show_connection_details),
            status_view.rejections_requested.connect(self._show_rejections),
        ]
        self.sync_monitor.status_changed.connect(self._show_sync_status)
        self._show_sync_status()

    def shut_down(self) -> None:
        """Detach from the window. Follow with `sync_monitor.wait_for_shutdown()` on a worker."""
        for connection in self._signal_connections:
            QObject.disconnect(connection)
        self._stop_navigator()
        self._scheduler.cancel_task(PREPARE_TASK, wait=True)
        self.sync_monitor.stop_sync()
        self._status_view.show_disconnected()

    @property
    def address_and_login(self) -> tuple[str, str]:
        """The initial values for the connection dialog."""
        return format_url(self.client.membership.address), self.client.login

    @property
    def has_unsaved_work(self) -> bool:
        return not self._is_quit_confirmed and self.client.store.count_unsent_operations() > 0

    def confirm_close(self, on_confirmed: Callback) -> None:
        """Synchronise, then call `on_confirmed` if nothing is unsent or the user quits anyway."""

        def on_quit_confirmed() -> None:
            self._is_quit_confirmed = True
            on_confirmed()

        def prompt_if_unsent() -> None:
            if unsent_count := self.client.store.count_unsent_operations():
                self._prompter.confirm_quit(unsent_count, on_quit_confirmed)
            else:
                on_confirmed()

        self.sync_monitor.request_sync()
        delay_ms = 0 if self.sync_monitor.error_message else FINAL_SYNC_DELAY_MS
        QTimer.singleShot(delay_ms, self, prompt_if_unsent)

    def open_publication(self, publication: Publication | None = None) -> None:
        """Open a team batch. Without `publication`, prompt for one unless only one exists."""
        publications = self.client.team_config.publications
        if publication is None and len(publications) > 1:
            self._prompter.prompt_publication(publications, self.open_publication)
        elif not self._job_runner.is_writing:
            requested = publication or publications[0]
            # The caller's copy may predate an erasure, which replaces the batch's files.
            latest = next((item for item in publications if item.id == requested.id), requested)
            self._batch_controller.open_session(
                f"Opening {latest.name}", partial(self._load_shared_session, latest)
            )

    def publish_batch(self) -> None:
        """Publish the listed rows, then open the team batch so that decisions go to the team."""
        request_filtered_rows(self._queue_view, self._job_runner, self._confirm_publish_rows)

    def _confirm_publish_rows(self, rows: IntArray | None) -> None:
        session = self._state.require_session()
        loaded_batch = session.scored_batch.loaded_batch
        is_decided = ~session.queue.pending_mask[slice(None) if rows is None else rows]

        def publish_and_load(overlap_fraction: float, progress: Progress) -> ReviewSession:
            selected = loaded_batch
            if rows is not None and len(rows) < len(loaded_batch.batch):
                selected = select_rows(loaded_batch, rows)
            job = partial(publishing.publish_batch, self.client, selected, overlap_fraction)
            publication = _call_server(job, progress.create_subrange(0, 0.9))
            return self._load_shared_session(publication, progress.create_subrange(0.9, 1))

        def on_confirmed(overlap_fraction: float) -> None:
            self._batch_controller.open_session(
                f"Publishing {loaded_batch.path.name}", partial(publish_and_load, overlap_fraction)
            )

        self._prompter.confirm_publish_batch(
            loaded_batch.path.name,
            len(is_decided),
            int(is_decided.sum()),
            describe_filter_scope(len(is_decided), len(loaded_batch.batch), "applications"),
            on_confirmed,
        )

    def publish_model(self) -> None:
        """Make the active model the team's model, after confirmation."""

        def confirm_model(model: Model) -> None:
            job = partial(publishing.publish_model, self.client, model)
            message = f"The team's model is now {quote_title(model.card.name)}."
            team_model = self.client.team_config.model
            self._prompter.confirm_publish_model(
                model.card.name,
                team_model.name if team_model else None,
                partial(self._run_admin_task, "Publishing the model", job, message),
            )

        self._scheduler.submit_latest(
            PREPARE_TASK, lambda _: ModelRegistry().load_active(), confirm_model
        )

    def withdraw_publication(self) -> None:
        """Prompt for a team batch and withdraw it."""

        def on_selected(publication: Publication) -> None:
            self._run_admin_task(
                f"Withdrawing {publication.name}",
                lambda _: publishing.withdraw_batch(self.client, publication),
                f"Withdrew {quote_title(publication.name)}.",
            )

        self._prompter.confirm_withdrawal(self.client.team_config.publications, on_selected)

    def erase_applicant(self) -> None:
        """Erase the applicant of the team batch's current row, after confirmation."""
        session = self._state.require_session()
        row = self._state.current_row
        assert self.navigator and row is not None

        def confirm_plan(plan: ErasurePlan) -> None:
            on_confirmed = partial(
                self._shutdown_coordinator.confirm_close_batch, partial(self._execute_erasure, plan)
            )
            title = session.get_title(row)
            self._prompter.confirm_erasure(title, plan, on_confirmed, erasure.ERASURE_SCOPE)

        job = partial(erasure.plan_row_erasure, self.client, self.navigator.publication, row)
        self._scheduler.submit_latest(PREPARE_TASK, partial(_call_server, job), confirm_plan)

    def sync_and_get_store(self, progress: Progress) -> tuple[ReviewStore, str]:
        """Return the team's store and a sentence describing it. Blocks, and requires an admin."""
        is_current = self.sync_monitor.sync_blocking(progress)
        self.client.require_admin()
        caveat = (
            "" if is_current else " The server cannot be reached, so the latest may be missing."
        )
        return self.client.store, f"These are the team's decisions.{caveat}"

    def _execute_erasure(self, plan: ErasurePlan) -> None:
        self._state.applicant_erased.emit(plan)
        self._batch_controller.close_batch()  # the loaded batch contains the erased text
        message = f"The applicant's text and notes are erased. {plan.model_warning}".strip()
        job = partial(erasure.execute_erasure, self.client, plan)
        self._run_admin_task("Erasing the applicant", job, message)

    def _load_shared_session(self, publication: Publication, progress: Progress) -> ReviewSession:
        import_module("triage_app.core.review.batch_analyzer")  # preloaded for the GUI thread
        shared_batch = _call_server(partial(self.client.open_publication, publication), progress)
        return SharedReviewSession(shared_batch, self._preferences)

    def _run_admin_task(
        self, title: str, job: Callable[[Progress], None], success_message: str
    ) -> None:
        def run_job(progress: Progress) -> str:
            _call_server(job, progress)
            return success_message

        self._job_runner.submit_write(title, run_job)

    def _on_session_changed(self, session: ReviewSession | None) -> None:
        self._stop_navigator()
        if isinstance(session, SharedReviewSession):
            self.navigator = SharedQueueNavigator(
                session,
                self.sync_monitor,
                self._state,
                self._queue_view,
                self._scheduler,
                self._decision_writer,
            )
            self.navigator.close_requested.connect(self._batch_controller.close_batch)
            self.navigator.reopen_requested.connect(self.open_publication)
            self.navigator.notice_posted.connect(self._status_view.notice_banner.show_message)
        else:
            self.sync_monitor.set_lease_manager(None)
        self._show_sync_status()

    def _stop_navigator(self) -> None:
        if self.navigator:
            self.navigator.shut_down()
            self._status_view.notice_banner.hide()
        self.navigator = None

    def _on_writer_busy_changed(self, is_busy: bool) -> None:
        if not is_busy:
            self.sync_monitor.request_sync()

    def _show_sync_status(self) -> None:
        self._status_view.show_status(self.sync_monitor, self._state.source_files is not None)

    def _show_connection_details(self) -> None:
        self._prompter.show_connection_details(
            self.sync_monitor, self._state.source_files is not None
        )

    def _show_rejections(self) -> None:
        rejections = self.sync_monitor.rejections

        def dismiss_rejections(_progress: Progress) -> None:
            for rejection in rejections:
                self.client.store.dismiss_rejection(rejection)

        on_clear = partial(
            self._decision_writer.submit_write,
            dismiss_rejections,
            lambda _: self._status_view.rejection_banner.hide(),
        )
        self._prompter.show_rejections(rejections, on_clear)


def _call_server(job: Callable[[Progress], Result], progress: Progress) -> Result:
    """Run `job` so that cancelling `progress` returns promptly, even if the server is hung."""
    return call_cancellable(partial(job, progress), progress.raise_if_cancelled)
