"""File > Add to this queue."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from triage_app.core.config.preferences import BatchFiles, Preferences
from triage_app.gui.actions.spec import FILE_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.batch_controller import BatchController
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.lazy_modules import rolling_adding
from triage_app.gui.review_state import ReviewState
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.rolling.adding import Addition


class AddedFileController(QObject):
    """Joins a file to the open queue in the background, while reviewing continues."""

    message_posted = Signal(str)

    def __init__(
        self,
        state: ReviewState,
        prompter: Prompter,
        job_runner: JobRunner,
        batch_controller: BatchController,
        decision_writer: DecisionWriter,
        preferences: Preferences,
    ) -> None:
        super().__init__(state)
        self._state = state
        self._prompter = prompter
        self._job_runner = job_runner
        self._batch_controller = batch_controller
        self._decision_writer = decision_writer
        self._preferences = preferences

    def build_action_specs(self) -> list[ActionSpec]:
        choose_file = partial(self._prompter.choose_batch_files, self.add_file)
        title, shortcuts = "&Add to this queue…", ("Ctrl+Shift+O",)
        return [
            ActionSpec(ActionId.ADD_FILE, FILE_MENU, title, choose_file, shortcuts, self._can_add)
        ]

    def add_file(self, added_files: BatchFiles) -> None:
        if not self._can_add():
            return
        session, queue_files = self._state.require_session(), self._batch_controller.open_file_list

        def join_file(progress: Progress) -> Addition:
            return rolling_adding.add_file(
                session, queue_files, added_files, self._preferences, progress
            )

        self._job_runner.run_job(
            f"Adding {added_files.path.name}",
            join_file,
            self._show_joined_queue,
            partial(self._batch_controller.report_load_error, added_files, self.add_file),
        )

    def _can_add(self) -> bool:
        is_recorded = self._batch_controller.recorder.entry is not None
        return is_recorded and self._state.has_store() and not self._job_runner.is_writing

    def _show_joined_queue(self, addition: Addition) -> None:
        if (session := addition.session) is None:
            self.message_posted.emit(addition.message)
            return
        session.resume_row = self._state.current_row
        analyzer = self._state.analyzer
        inherited_checks = analyzer.export_checks(addition.changed_rows) if analyzer else None

        def on_shown() -> None:
            if self._state.analyzer:
                self._state.analyzer.inherited_checks = inherited_checks
            self._decision_writer.load_external_changes()  # decisions made during the job
            self.message_posted.emit(addition.message)

        replaced = self._batch_controller.recorder.entry
        self._batch_controller.show_queue(session, addition.queue, replaced, on_shown)
