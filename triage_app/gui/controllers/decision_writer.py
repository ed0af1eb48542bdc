"""Serialises writes to the open batch's store, and guards the work that is not yet stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from PySide6.QtCore import QObject, Signal

from triage_app.core.after_commit import report_as_committed
from triage_app.core.config.preferences import Preferences
from triage_app.core.error_log import log_error
from triage_app.gui.formatting import quote_title
from triage_app.gui.review_state import DecisionEvent, ReviewState
from triage_app.gui.tasks.scheduler import (
    Callback,
    FailureHandler,
    Job,
    Result,
    SuccessHandler,
    Task,
    TaskScheduler,
)
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.scoring.batch_scoring import ScoredBatch
    from triage_app.core.storage import Decision

WRITE_QUEUE = "decisions"


class WriterPrompter(Protocol):
    """The part of `Prompter` that `DecisionWriter` uses."""

    def has_modal_dialog(self) -> bool: ...

    def call_after_modal_dialogs(self, callback: Callback) -> None:
        """Call `callback` once no modal dialog is open, which may be immediately."""

    def prompt_reviewer_name(self, on_accepted: Callable[[str], object]) -> None: ...

    def confirm_discard_drafts(self, titles: Sequence[str], on_confirmed: Callback) -> None: ...


class DecisionWriter(QObject):
    """The write queue of the review store. No change is displayed before it is committed."""

    busy_changed = Signal(bool)
    progress_changed = Signal(str, float)
    write_failed = Signal(object, object)  # error, callback that retries or None
    flush_requested = Signal()  # receivers submit their buffered writes
    reviewer_name_changed = Signal()

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: WriterPrompter,
        preferences: Preferences,
    ) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._preferences = preferences
        self._failure_count = 0
        scheduler.busy_changed.connect(self._on_busy_changed)
        state.session_about_to_change.connect(self._save_resume_position)

    @property
    def is_busy(self) -> bool:
        return self._scheduler.is_busy(WRITE_QUEUE)

    @property
    def has_unsaved_work(self) -> bool:
        session = self._state.session
        return self.is_busy or bool(session and session.draft_notes)

    def submit_write(
        self,
        job: Job[Result],
        on_success: SuccessHandler[Result] | None = None,
        on_failure: FailureHandler | None = None,
    ) -> Task:
        """Queue `job` after the earlier writes. By default a failure goes to `report_failure`."""
        task = self._scheduler.submit_serial(
            WRITE_QUEUE, job, on_success, on_failure or self.report_failure
        )
        task.progress_changed.connect(self.progress_changed)
        return task

    def report_failure(self, error: Exception, retry: Callback | None = None) -> None:
        self._failure_count += 1
        self.write_failed.emit(error, retry)

    def has_reviewer_name(self) -> bool:
        return bool(
            self._preferences.reviewer
            or (self._state.has_store() and self._state.require_review_service().store.login)
        )

    def call_with_reviewer_name(self, callback: Callback) -> None:
        """Call `callback` once the reviewer's name is known, prompting for it if necessary."""

        def set_reviewer_name(name: str) -> None:
            self._preferences.reviewer = name
            if self._state.has_store():
                self._state.require_review_service().reviewer = name
            self.reviewer_name_changed.emit()
            callback()

        if self.has_reviewer_name():
            callback()
        else:
            self._prompter.prompt_reviewer_name(set_reviewer_name)

    def update_decision(
        self,
        decision: Decision,
        write: Callback,
        on_success: Callable[[Decision | None], object],
        on_failure: FailureHandler,
    ) -> None:
        """Run `write`, which changes `decision`, and pass the new decision to `on_success`."""
        review_service = self._state.require_review_service()
        key = decision.application_key
        row = review_service.find_row(decision)

        def write_and_reload(_progress: Progress) -> Decision | None:
            write()
            with report_as_committed():
                return review_service.store.get_current_decisions([key]).get(key)

        def on_written(current_decision: Decision | None) -> None:
            message = f"Changed the decision on {quote_title(decision.title)}"
            self._state.notify_decisions_changed(
                DecisionEvent([] if row is None else [row], message)
            )
            on_success(current_decision)

        self.call_with_reviewer_name(
            partial(self.submit_write, write_and_reload, on_written, on_failure)
        )

    def call_when_saved(self, callback: Callback) -> None:
        """Flush buffered writes, then call `callback` unless a write fails in the meantime."""
        initial_failure_count = self._failure_count

        def call_unless_failed() -> None:
            if self._failure_count == initial_failure_count:
                callback()

        self.flush_requested.emit()
        self._scheduler.call_when_drained(WRITE_QUEUE, call_unless_failed)

    def call_when_idle(self, callback: Callback) -> None:
        """Call `callback` once no modal dialog is open and no write is pending."""
        retry = partial(self.call_when_idle, callback)
        if self._prompter.has_modal_dialog():
            self._prompter.call_after_modal_dialogs(retry)
        elif self.is_busy:
            self._scheduler.call_when_drained(WRITE_QUEUE, retry)
        else:
            callback()

    def replace_scores_when_idle(
        self, scored_batch: ScoredBatch, try_accept: Callable[[], bool]
    ) -> None:
        """Replace the scores once idle, unless `try_accept` then returns False.

        A decision in progress must be recorded with the score that the reviewer saw.
        """

        def replace_scores() -> None:
            if try_accept():
                self._state.replace_scores(scored_batch)

        self.call_when_idle(replace_scores)

    def confirm_close(self, on_confirmed: Callback) -> None:
        """Call `on_confirmed` once every draft note is stored or the user has discarded it."""

        def discard_drafts() -> None:
            self._state.require_session().discard_draft_notes()
            on_confirmed()

        def check_drafts() -> None:
            if (session := self._state.session) and session.draft_notes:
                titles = [session.get_title(row) for row in session.draft_notes]
                self._prompter.confirm_discard_drafts(titles, discard_drafts)
            else:
                on_confirmed()

        # An open dialog's result applies to the current batch, so it must close first.
        self._prompter.call_after_modal_dialogs(partial(self.call_when_saved, check_drafts))

    def load_external_changes(self) -> None:
        """Load the decisions that another window or process has stored."""
        if not self._state.has_store():
            return
        session = self._state.require_session()

        def on_loaded(rows: list[int]) -> None:
            if rows and self._state.session is session:
                self._state.notify_decisions_changed(DecisionEvent(rows))

        # A store error is only logged here, because the next write reports it.
        self.submit_write(
            lambda _: session.require_review_service().refresh_decisions(), on_loaded, log_error
        )

    def _save_resume_position(self) -> None:
        if self._state.has_store() and (row := self._state.current_row) is not None:
            review_service = self._state.require_review_service()
            # After a failure, the batch resumes after its last decision.
            self.submit_write(lambda _: review_service.save_position(row), on_failure=log_error)

    def _on_busy_changed(self, key: str, is_busy: bool) -> None:
        if key == WRITE_QUEUE:
            self.busy_changed.emit(is_busy)
            if not is_busy:
                self._state.status_changed.emit()
