"""Updates the open batch's audit, and handles the fast-track dialog's requests."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.error_log import log_and_describe_error
from triage_app.core.formatting import format_count
from triage_app.gui.actions.spec import REVIEW_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.lazy_modules import fast_track_certificate, fast_track_service
from triage_app.gui.review_state import DecisionEvent, ReviewState
from triage_app.gui.tasks.scheduler import Job, Result, TaskScheduler

if TYPE_CHECKING:
    from triage_app.core.fast_track.report import FastTrackReport
    from triage_app.core.fast_track.service import FastTrackService
    from triage_app.core.review.session import ReviewSession
    from triage_model.array_types import BoolArray

FAST_TRACK_KEY = "fast-track"
TEAM_UPDATE_KEY = "fast-track.team"
CERTIFICATE_QUEUE = "fast-track.certificate"


class FastTrackController(QObject):
    """Audit updates run on the writer's queue, so they never overlap a decision.

    A team's have their own queue, because they may wait for the server. A limit that is changed in
    the dialog is only previewed, until the admin starts, applies or approves at it.
    """

    dialog_requested = Signal()
    report_changed = Signal(object)  # FastTrackReport
    update_failed = Signal(str)
    message_posted = Signal(str)
    round_started = Signal()  # the queue should go to its first pending row

    def __init__(
        self, state: ReviewState, scheduler: TaskScheduler, writer: DecisionWriter
    ) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._writer = writer
        self._is_dialog_open = False
        self._is_applying_report = False
        self._reset_audit()
        state.session_about_to_change.connect(self._reset_audit)
        state.flags_changed.connect(self._on_flags_changed)
        state.decisions_changed.connect(self._on_decisions_changed)

    def build_action_specs(self) -> list[ActionSpec]:
        return [
            ActionSpec(
                ActionId.FAST_TRACK,
                REVIEW_MENU,
                "&Fast track…",
                self._open_dialog,
                is_enabled=self._can_audit,
                starts_group=True,
            )
        ]

    def _reset_audit(self) -> None:
        self._scheduler.cancel_task(FAST_TRACK_KEY)
        self._scheduler.cancel_task(TEAM_UPDATE_KEY)
        self._service: FastTrackService | None = None
        self._report: FastTrackReport | None = None
        self._shown_report: FastTrackReport | None = None
        self._max_error: float | None = None

    def _can_audit(self) -> bool:
        return self._state.has_store() and self._state.require_review_service().store.is_admin

    @property
    def _is_team_batch(self) -> bool:
        return self._state.require_review_service().store.audit_backend.has_shared_queue

    def _open_dialog(self) -> None:
        self._max_error = None
        self._is_dialog_open = True
        self.dialog_requested.emit()
        self._prepare_and_update()

    def mark_dialog_closed(self) -> None:
        self._is_dialog_open = False

    def start_audit(self) -> None:
        """Start the audit, or apply the dialog's limit to it."""
        self._update_audit(self._max_error, may_start=True)

    def request_approval(self) -> None:
        self._writer.call_with_reviewer_name(self._approve_lane)

    def set_max_error(self, max_error: float) -> None:
        self._max_error = max_error
        self._prepare_and_update()

    def _on_flags_changed(self) -> None:
        if not self._is_applying_report:
            self._prepare_and_update()

    def _on_decisions_changed(self, event: DecisionEvent) -> None:
        """Update when a round is complete or, outside a round, when the lane may have changed."""
        report = self._report
        if not (report and report.audit):
            return
        if len(report.audit_rows):
            is_stale = not self._state.require_session().queue.pending_mask[report.audit_rows].any()
        else:
            # In a team, every other member's decision is an event that does not advance the queue.
            may_reopen = event.is_undo if self._is_team_batch else not event.advances_queue
            is_stale = may_reopen or report.contains_eligible_row(event.rows)
        if is_stale:
            self._update_audit()

    def _prepare_and_update(self) -> None:
        """Load the audits outside the writer's queue, and update if there is anything to show."""
        if not (self._can_audit() and self._state.has_flags()):
            return
        service = self._service = self._service or fast_track_service.FastTrackService(
            self._state.require_review_service()
        )

        def on_prepared(is_covered: bool) -> None:
            if self._is_dialog_open and self._max_error is not None:
                self._update_audit(self._max_error, is_preview=True)
            elif (
                is_covered
                or self._is_dialog_open
                or self._state.require_session().queue.audit_mask.any()
            ):
                self._update_audit()

        self._scheduler.submit_latest(
            FAST_TRACK_KEY,
            self._wrap_job(service.preload_audits),
            on_prepared,
            self._report_failure,
        )

    def _wrap_job(self, function: Callable[[], Result]) -> Job[Result]:
        """Return a job that calls `function`, and can be abandoned if it waits for a server."""
        if self._is_team_batch:
            return lambda progress: call_cancellable(function, progress.raise_if_cancelled)
        return lambda _: function()

    def _report_failure(self, error: Exception) -> None:
        """Offline, only the dialog reports a failure. The next decision retries the update."""
        if self._is_dialog_open:
            self.update_failed.emit(log_and_describe_error(error))
        elif self._state.has_store() and not self._is_team_batch:
            self._writer.report_failure(error)

    def _get_flagged_mask(self) -> BoolArray | None:
        flags = self._state.session.queue.flags if self._state.session else None
        return flags.attention_mask if flags else None

    def _update_audit(
        self, max_error: float | None = None, *, may_start: bool = False, is_preview: bool = False
    ) -> None:
        service, is_flagged = self._service, self._get_flagged_mask()
        if service is None or is_flagged is None:
            return
        job = self._wrap_job(
            partial(
                service.update_audit,
                is_flagged,
                max_error,
                may_start=may_start,
                is_preview=is_preview,
            )
        )
        on_updated = (
            partial(self._show_report, max_error=max_error)
            if is_preview
            else partial(self._apply_report, self._state.require_session())
        )
        if self._is_team_batch and not may_start:
            key = FAST_TRACK_KEY if is_preview else TEAM_UPDATE_KEY
            self._scheduler.submit_latest(key, job, on_updated, self._report_failure)
        else:
            self._writer.submit_write(job, on_updated)

    def _approve_lane(self) -> None:
        service, is_flagged, shown = self._service, self._get_flagged_mask(), self._shown_report
        if service is None or is_flagged is None or shown is None:
            return
        session = self._state.require_session()

        def on_approved(report: FastTrackReport) -> None:
            self._apply_report(session, report)
            count = len(report.fast_tracked_rows) - len(shown.fast_tracked_rows)
            message = f"Fast-tracked {format_count(count, 'application')}"
            self._state.notify_decisions_changed(
                DecisionEvent(report.fast_tracked_rows.tolist(), message, advances_queue=True)
            )

        job = partial(service.approve_lane, is_flagged, shown.max_error)
        self._writer.submit_write(job, on_approved)

    def _show_report(self, report: FastTrackReport, max_error: float | None) -> None:
        if self._is_dialog_open and max_error == self._max_error:
            self._shown_report = report
            self.report_changed.emit(report)

    def _apply_report(self, session: ReviewSession, report: FastTrackReport) -> None:
        if self._state.session is not session:
            return
        previous, self._report = self._report or self._shown_report, report
        if self._is_dialog_open:
            self._show_report(report, None)
        elif previous and previous.status == "auditing" and report.status != "auditing":
            self.message_posted.emit("The audit has ended: see Review > Fast track.")
        if report.audit or session.queue.audit_mask.any():
            # A team's server orders the queue, and `SharedReviewSession` hides the scores.
            blind_rows = (
                session.queue.audit_mask.nonzero()[0] if self._is_team_batch else report.mixed_rows
            )
            is_reordered = session.apply_fast_track(report.lane_rows, blind_rows)
            self._is_applying_report = True
            self._state.flags_changed.emit()
            self._is_applying_report = False
            if is_reordered:
                self._state.apply_preferences()  # hides the scores, and lists the rows again
            # Not on reopening a batch, when the reviewer may be about to decide the current row.
            if previous and report.round_count > previous.round_count and not self._is_team_batch:
                self._writer.call_when_idle(self.round_started.emit)

    def write_certificate(self, path: Path) -> None:
        if report := self._shown_report:
            loaded_batch = self._state.require_session().scored_batch.loaded_batch
            self._scheduler.submit_serial(
                CERTIFICATE_QUEUE,
                lambda _: fast_track_certificate.write_certificate(report, loaded_batch, path),
                lambda _: self.message_posted.emit(f"Saved the certificate as {path.name}."),
                self._writer.report_failure,
            )
