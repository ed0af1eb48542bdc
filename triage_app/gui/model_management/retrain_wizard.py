"""Model > Retrain: select data, train a candidate model, then activate, keep or discard it."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.controllers.mapping_controller import ColumnMappingController
from triage_app.gui.dialogs import file_dialogs
from triage_app.gui.dialogs.base import confirm_destructive_action, show_prompt
from triage_app.gui.dialogs.mapping import prompt_column_mapping
from triage_app.gui.lazy_modules import model_registry, readers, retraining
from triage_app.gui.model_management.label_dialog import LabelDialog
from triage_app.gui.model_management.preset_page import PresetPage
from triage_app.gui.model_management.registry_writer import MODEL_WRITE_QUEUE, ModelRegistryWriter
from triage_app.gui.model_management.result_page import ResultPage
from triage_app.gui.model_management.sources_page import FileRow, SourcesPage
from triage_app.gui.model_management.tool_window import ProgressPage, ToolWindow, make_hint_label
from triage_app.gui.model_management.wizard_pages import WizardPage, WizardStack
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
from triage_app.gui.widgets.factories import make_button, set_style_properties

SUMMARY_TASK = "model.summarize_dataset"
TRAINING_TASK = "model.train"
TRAINING_HINT = (
    "You can go on reviewing. The new model will be compared with the active one, and nothing "
    "changes until you say so."
)


class RetrainWizard(ToolWindow):
    """`training_started` carries the task and its estimated seconds; `report_requested`, a model.

    `training_finished` (on success or failure) and `candidate_resolved` (once the candidate is
    saved or discarded) carry a message for the user.
    """

    training_started = Signal(object, float)
    training_finished = Signal(str)
    candidate_resolved = Signal(str)
    report_requested = Signal(object)

    def __init__(
        self,
        parent: QWidget,
        scheduler: TaskScheduler,
        registry_writer: ModelRegistryWriter,
        state: ReviewState,
        preferences: Preferences,
    ) -> None:
        super().__init__(parent, "Retrain", (760, 640))
        self._scheduler = scheduler
        self._state = state
        self._registry_writer = registry_writer
        self.candidate: retraining.CandidateModel | None = None
        self.sources_page = SourcesPage(
            preferences,
            ColumnMappingController(
                scheduler, partial(prompt_column_mapping, self), self.error_banner
            ),
        )
        self.preset_page = PresetPage()
        self.result_page = ResultPage()
        self._summary_progress = ProgressPage()
        self._training_progress = ProgressPage(TRAINING_HINT)
        self._build_pages()
        self.sources_page.selection_changed.connect(self._update_controls)
        self.sources_page.labels_requested.connect(self._choose_labels)
        scheduler.busy_changed.connect(self._update_controls)
        state.session_changed.connect(self._offer_open_file)
        self._offer_open_file()
        self._show_sources_page()

    @property
    def is_training(self) -> bool:
        return self._scheduler.is_busy(TRAINING_TASK)

    @property
    def has_unsaved_work(self) -> bool:
        return self.is_training or self.candidate is not None

    def reject(self) -> None:
        self.confirm_close(self._reset_and_hide)

    def confirm_close(self, on_confirmed: Callback) -> None:
        """Ask about a running training task or an unsaved candidate, then call `on_confirmed`."""
        parent = self if self.isVisible() else self.parentWidget()
        assert parent

        def stop_training() -> None:
            if self.is_training:  # it may have finished while the prompt was open
                self._scheduler.cancel_task(TRAINING_TASK)
                self._show_sources_page()
            self.confirm_close(on_confirmed)

        if self.is_training:
            confirm_destructive_action(
                parent,
                "Stop the training?",
                make_hint_label("What it has learned so far will be lost."),
                confirm_text="Stop it",
                on_confirmed=stop_training,
                cancel_text="Go on",
            )
        elif self.candidate:
            show_prompt(
                parent,
                "Keep the new model?",
                make_hint_label("It is not saved yet. Keeping it does not activate it."),
                choices={
                    "Discard": partial(self._discard_candidate, on_confirmed),
                    "Keep": partial(self._save_candidate, on_confirmed, activate=False),
                },
            )
        else:
            on_confirmed()

    def _build_pages(self) -> None:
        self._continue_button = make_button("Continue", self._load_summary, "primary")
        self._start_button = make_button("Start training", self._start_training, "primary")
        hide_button = make_button("Review meanwhile", self.hide, "primary")
        self._keep_button = make_button(
            "Keep for later", partial(self._save_candidate, self.hide, activate=False)
        )
        self._activate_button = make_button(
            "Activate", partial(self._save_candidate, self.hide, activate=True)
        )
        self._sources_step = WizardPage(
            0,
            self.sources_page,
            None,
            make_button("Close", self.reject),
            self._continue_button,
            default_button=self._continue_button,
        )
        self._summary_step = WizardPage(
            1, self._summary_progress, None, make_button("Cancel", self._show_sources_page)
        )
        self._preset_step = WizardPage(
            1,
            self.preset_page,
            None,
            make_button("Back", self._show_sources_page),
            self._start_button,
            default_button=self._start_button,
        )
        # The result page appears without user input. To prevent an accidental activation, these
        # buttons are centred, away from Activate, and the result page has no default button.
        self._training_step = WizardPage(
            2,
            self._training_progress,
            None,
            make_button("Cancel", self._cancel_training),
            hide_button,
            None,
            default_button=hide_button,
        )
        self._result_step = WizardPage(
            3,
            self.result_page,
            make_button("Its report…", self._request_report),
            None,
            make_button("Discard", self._confirm_discard),
            self._keep_button,
            self._activate_button,
        )
        self._stack = WizardStack(
            self._sources_step,
            self._summary_step,
            self._preset_step,
            self._training_step,
            self._result_step,
        )
        self.set_content(self._stack.step_indicator, self._stack)

    def _update_controls(self) -> None:
        self._continue_button.setEnabled(any(self.sources_page.selection))
        # A candidate that is being written must not be saved again or discarded.
        self.setDisabled(self._registry_writer.is_busy and self.candidate is not None)

    def _offer_open_file(self) -> None:
        scored_batch, files = self._state.scored_batch, self._state.source_files
        has_labels = scored_batch and scored_batch.loaded_batch.label_column
        self.sources_page.offer_open_file(files if has_labels else None)

    def _show_page(self, page: WizardPage) -> None:
        self.error_banner.hide()
        self._stack.show_page(page)

    def _show_sources_page(self) -> None:
        self._scheduler.cancel_task(SUMMARY_TASK)
        self._show_page(self._sources_step)

    def _load_summary(self) -> None:
        selection = self._selection = self.sources_page.selection
        session, queue = self._state.session, None
        if session and not session.scored_batch.is_sample:
            queue = session.scored_batch.batch, session.queue.statuses == ReviewStatus.TO_REVIEW
        self._show_page(self._summary_step)
        task = self._scheduler.submit_latest(
            SUMMARY_TASK,
            lambda progress: retraining.summarize_dataset(selection.to_sources(), progress, queue),
            self._on_summary_loaded,
            self._on_summary_failed,
        )
        self._summary_progress.track_task("Reading the data", task)

    def _on_summary_loaded(self, summary: retraining.DatasetSummary) -> None:
        self.preset_page.show_summary(summary)
        self._start_button.setEnabled(not summary.blocking_error)
        self._show_page(self._preset_step)

    def _on_summary_failed(self, error: Exception) -> None:
        self._show_sources_page()
        recoverable_errors = (readers.AmbiguousLabelsError, readers.NoTextColumnError)
        path = error.path if isinstance(error, recoverable_errors) else None
        file_row = next((row for row in self.sources_page.file_rows if row.path == path), None)
        if not file_row:
            self.error_banner.report_error(error)
        elif isinstance(error, readers.NoTextColumnError):
            file_row.prompt_mapping(self._load_summary)
        else:
            self._choose_labels(file_row, self._load_summary)

    def _choose_labels(self, file_row: FileRow, on_chosen: Callback = lambda: None) -> None:
        fields = file_row.fields

        def on_accepted(column: str, values: readers.LabelValues) -> None:
            file_row.set_labels(column, values)
            on_chosen()

        def show_dialog(columns: list[readers.LabelColumn]) -> None:
            self._show_sources_page()
            selected = file_row.label_column, file_row.label_values
            LabelDialog(self, file_row.path.name, columns, selected, on_accepted)

        self._show_page(self._summary_step)
        task = self._scheduler.submit_latest(
            SUMMARY_TASK,
            lambda progress: retraining.LabelledFile(**fields).list_label_columns(progress),
            show_dialog,
            self._on_summary_failed,
        )
        self._summary_progress.track_task("Looking for decisions", task)

    def _start_training(self) -> None:
        summary = self.preset_page.summary
        preset = self.preset_page.selected_preset
        encoder = self.preset_page.selected_encoder
        seconds = summary.estimated_seconds[preset] + (summary.encoder_seconds if encoder else 0)
        excluded_keys = self.preset_page.input_list.excluded_keys
        self._leak_warnings = summary.list_leak_warnings(excluded_keys)
        self._show_page(self._training_step)
        task = self._scheduler.submit_latest(
            TRAINING_TASK,
            partial(
                retraining.train_candidate,
                self._selection.to_sources(excluded_keys),
                preset,
                encoder=encoder,
            ),
            self._on_training_succeeded,
            self._on_training_failed,
        )
        title = f"Learning from {formatting.format_count(summary.row_count, 'application')}"
        self._training_progress.track_task(title, task, seconds)
        self.training_started.emit(task, seconds)

    def _cancel_training(self) -> None:
        self._scheduler.cancel_task(TRAINING_TASK)
        self._show_page(self._preset_step)
        self.error_banner.show_message("You cancelled the training. The active model is unchanged.")

    def _on_training_failed(self, error: Exception) -> None:
        self._show_page(self._preset_step)
        self._registry_writer.report_error(self.error_banner, error, self._start_training)
        self.training_finished.emit(f"Retraining stopped. {self.error_banner.message_label.text()}")

    def _on_training_succeeded(self, candidate: retraining.CandidateModel) -> None:
        self.candidate = candidate
        self.result_page.show_candidate(candidate, self._leak_warnings)
        is_recommended = (
            candidate.comparison.outcome is retraining.ComparisonOutcome.BETTER
            and not candidate.model.report.is_simulated
            and not self._leak_warnings
        )
        primary_button = self._activate_button if is_recommended else self._keep_button
        for button in (self._activate_button, self._keep_button):
            set_style_properties(button, look="primary" if button is primary_button else "")
        self._show_page(self._result_step)
        self.training_finished.emit(f"Retraining has finished. {candidate.comparison.outcome_text}")

    def _request_report(self) -> None:
        assert self.candidate
        self.report_requested.emit(self.candidate.model)

    def _save_candidate(self, on_success: Callback, *, activate: bool) -> None:
        candidate = self.candidate
        assert candidate
        name = self.result_page.name_edit.text()

        def on_saved(entry: model_registry.RegistryEntry) -> None:
            status = "now active" if activate else "kept in Model > Manage, and is not active"
            self._finish_wizard(f"“{entry.name}” is {status}.", on_success)

        def on_failure(error: Exception) -> None:
            self.show_and_activate()
            export = partial(self._export_candidate, candidate, name)
            prompt_export = partial(file_dialogs.choose_model_destination, self, name, export)
            self.error_banner.report_error(error, "Save it elsewhere…", prompt_export)

        self.error_banner.hide()
        self._registry_writer.submit_change(
            lambda _: candidate.add_to_registry(name, activate=activate), on_saved, on_failure
        )

    def _export_candidate(
        self, candidate: retraining.CandidateModel, name: str, path: Path
    ) -> None:
        message = f"Saved the new model as {path}, to import later."
        self._scheduler.submit_serial(
            MODEL_WRITE_QUEUE,
            lambda _: candidate.save_as(name, path),
            lambda _: self._finish_wizard(message, self.hide),
            self.show_error,
        )

    def _confirm_discard(self) -> None:
        confirm_destructive_action(
            self,
            "Discard the new model?",
            make_hint_label("To have it again, you would have to train it again."),
            confirm_text="Discard",
            on_confirmed=partial(self._discard_candidate, self.hide),
        )

    def _discard_candidate(self, callback: Callback) -> None:
        self._finish_wizard("The new model was discarded. The active model is unchanged.", callback)

    def _finish_wizard(self, message: str, callback: Callback) -> None:
        self.candidate = None
        self._show_sources_page()
        self.candidate_resolved.emit(message)
        callback()

    def _reset_and_hide(self) -> None:
        self._show_sources_page()
        self.hide()
