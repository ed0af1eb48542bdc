"""Edits, saves and deletes a file's column mapping, and its choice of sheets and encoding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from triage_app.core.config import column_mappings
from triage_app.core.config.file_options import FileOptions, save_file_options
from triage_app.gui.controllers.messages import ErrorReporter
from triage_app.gui.lazy_modules import model_form, readers
from triage_app.gui.tasks.scheduler import Callback, TaskScheduler
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.readers import ColumnMapping, FilePreview

PREVIEW_KEY = "mapping.preview"


@dataclass(frozen=True)
class MappingRequest:
    """What a mapping dialog shows first, and the actions that it can request.

    load_preview  reads the file with other options, then calls back with a preview or an error
    delete_saved  deletes the saved mappings that fit a preview
    accept        receives the last preview, its mapping, and whether to save that mapping
    """

    file_name: str
    preview: FilePreview
    load_preview: Callable[
        [FileOptions, Callable[[FilePreview], None], Callable[[Exception], None]], None
    ]
    delete_saved: Callable[[FilePreview], None]
    accept: Callable[[FilePreview, ColumnMapping, bool], None]


class ColumnMappingController:
    """Loads a file preview, prompts for a mapping and saves the accepted mapping."""

    def __init__(
        self,
        scheduler: TaskScheduler,
        prompt: Callable[[MappingRequest], None],
        error_reporter: ErrorReporter,
    ) -> None:
        self._scheduler = scheduler
        self._prompt = prompt
        self._error_reporter = error_reporter

    def prompt_mapping(
        self,
        path: Path,
        mapping: ColumnMapping | None,
        on_accepted: Callable[[ColumnMapping], object],
    ) -> None:
        """Preview `path` with `mapping` applied, and pass the edited mapping to `on_accepted`.

        That mapping is empty if it was saved, because the reader then finds it.
        """
        prompt_again = partial(self.prompt_mapping, path, None, on_accepted)

        def show_dialog(preview: FilePreview) -> None:
            request = MappingRequest(
                path.name,
                preview,
                partial(self._load_preview, path),
                partial(self._delete_saved_mappings, prompt_again),
                partial(self._on_mapping_accepted, path, preview.source.options, on_accepted),
            )
            self._prompt(request)

        self._scheduler.submit_latest(
            PREVIEW_KEY,
            lambda _progress: readers.read_file_preview(
                path, mapping, model_form.add_model_schema()
            ),
            show_dialog,
            self._error_reporter.report_error,
        )

    def _load_preview(
        self,
        path: Path,
        file_options: FileOptions,
        on_loaded: Callable[[FilePreview], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        options = readers.ReadOptions(file_options=file_options)
        self._scheduler.submit_latest(
            PREVIEW_KEY,
            lambda _progress: readers.read_file_preview(
                path, None, model_form.add_model_schema(options)
            ),
            on_loaded,
            on_error,
        )

    def _on_mapping_accepted(
        self,
        path: Path,
        initial_options: FileOptions,
        on_accepted: Callable[[ColumnMapping], object],
        preview: FilePreview,
        mapping: ColumnMapping,
        should_save: bool,
    ) -> None:
        try:
            if preview.source.options != initial_options:
                save_file_options(path, preview.source.options)
        except TriageError as error:
            self._error_reporter.report_error(error)
            return
        try:
            if should_save:
                column_mappings.save_mapping(preview.header_digest, mapping)
        except TriageError as error:
            message = f"The columns could not be remembered. {error}"
            self._error_reporter.show_message(
                message, "Use them this once", partial(on_accepted, mapping)
            )
        else:
            on_accepted({} if should_save else mapping)

    def _delete_saved_mappings(self, on_success: Callback, preview: FilePreview) -> None:
        try:
            preview.delete_saved_mappings()
        except TriageError as error:
            self._error_reporter.report_error(error)
        else:
            on_success()
