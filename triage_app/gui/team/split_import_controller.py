"""Team review without a server: splitting a batch into files and importing the decisions."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal

from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.formatting import format_count
from triage_app.gui.lazy_modules import agreement, review_columns
from triage_app.gui.review_state import ReviewState
from triage_app.gui.team.filtered_rows import describe_filter_scope, request_filtered_rows
from triage_app.gui.team.prompter import TeamPrompter
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_model.array_types import IntArray


class SplitImportController(QObject):
    """`notice_posted` carries a message, an action's label and its callback."""

    import_finished = Signal()
    notice_posted = Signal(str, str, object)

    def __init__(
        self,
        state: ReviewState,
        queue_view: QueueView,
        job_runner: JobRunner,
        decision_writer: DecisionWriter,
        prompter: TeamPrompter,
    ) -> None:
        super().__init__(state)
        self._prompter = prompter
        self._state = state
        self._queue_view = queue_view
        self._job_runner = job_runner
        self._decision_writer = decision_writer
        self._is_importing = False
        job_runner.busy_changed.connect(self._on_busy_changed)
        # Queued, because the window hides its message banner on this signal.
        state.session_changed.connect(
            self._check_importable_decisions, Qt.ConnectionType.QueuedConnection
        )

    def show_split_dialog(self) -> None:
        def prompt_split(rows: IntArray | None) -> None:
            is_pending = self._state.require_session().queue.pending_mask
            total_count = int(is_pending.sum())
            count = total_count if rows is None else int(is_pending[rows].sum())
            scope_text = describe_filter_scope(count, total_count, "applications to review")
            on_accepted = partial(self._prompt_output_directory, rows)
            self._prompter.prompt_split(count, scope_text, on_accepted)

        request_filtered_rows(self._queue_view, self._job_runner, prompt_split)

    def prompt_import(self) -> None:
        self._prompter.choose_import_files(self._show_import_preview)

    def confirm_undo_import(self) -> None:
        store = self._state.require_review_service().store
        self._job_runner.run_job(
            "Finding the last import",
            lambda _: agreement.get_last_import_files(store),
            partial(self._prompter.confirm_undo_import, self._undo_import),
        )

    def _prompt_output_directory(
        self, rows: IntArray | None, reviewers: list[str], overlap_fraction: float
    ) -> None:
        self._prompter.choose_split_directory(
            self._state.require_session().scored_batch,
            partial(self._write_split_files, rows, reviewers, overlap_fraction),
        )

    def _write_split_files(
        self,
        rows: IntArray | None,
        reviewers: list[str],
        overlap_fraction: float,
        output_directory: Path,
    ) -> None:
        scored_batch = self._state.require_session().scored_batch
        service = self._state.require_review_service()

        def write_files(progress: Progress) -> str:
            return agreement.split_batch(
                scored_batch, service, reviewers, overlap_fraction, output_directory, progress, rows
            ).summary

        title = f"Splitting {scored_batch.loaded_batch.path.name}"
        self._job_runner.submit_write(title, write_files)

    def _check_importable_decisions(self) -> None:
        """If the open file is an export with decisions that the store lacks, offer to import it."""
        if not (self._state.source_files and self._state.has_store()):
            return
        service = self._state.require_review_service()
        if missing_count := review_columns.count_importable_decisions(
            service.loaded_batch.source_table, service.statuses
        ):
            count_text = format_count(missing_count, "decision")
            self.notice_posted.emit(
                f"This file holds {count_text} that this computer lacks.",
                "Import them…",
                partial(self._show_import_preview, [service.loaded_batch.path]),
            )

    def _show_import_preview(self, paths: list[Path], match_by_name: bool = False) -> None:
        service = self._state.require_review_service()
        self._job_runner.run_job(
            "Reading the lists",
            lambda progress: agreement.import_decisions(
                service, paths, progress, preview=True, match_by_name=match_by_name
            ),
            lambda preview: self._prompter.confirm_import(
                preview,
                on_confirmed=partial(self._import_decision_files, paths, match_by_name),
                on_match_by_name=partial(self._show_import_preview, paths, match_by_name=True),
            ),
        )

    def _import_decision_files(self, paths: list[Path], match_by_name: bool) -> None:
        service = self._state.require_review_service()
        self._job_runner.run_job(
            "Importing decisions",
            lambda progress: agreement.import_decisions(
                service, paths, progress, match_by_name=match_by_name
            ),
            self._on_imported,
            is_write=True,
        )
        self._is_importing = True

    def _on_imported(self, result: agreement.ImportResult) -> None:
        self._job_runner.write_finished.emit(result.summary)
        if result.changes:
            self.notice_posted.emit(result.summary, "Undo the import", self._undo_import)

    def _undo_import(self) -> None:
        service = self._state.require_review_service()
        self._job_runner.submit_write(
            "Undoing the import",
            lambda _: agreement.undo_import(service.store, service.reviewer).summary,
        )
        self._is_importing = True

    def _on_busy_changed(self, is_busy: bool) -> None:
        if self._is_importing and not is_busy:
            self._is_importing = False
            self._decision_writer.load_external_changes()
            self.import_finished.emit()
