"""Exports the open batch and backs up the review store."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from triage_app.core.config.preferences import ExportOptions
from triage_app.gui.actions.spec import FILE_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.controllers.dialog_controller import DIALOG_DATA_KEY
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.navigation import QueueView
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.controllers.store_provider import StoreProvider
from triage_app.gui.formatting import format_count
from triage_app.gui.lazy_modules import export, fast_track_service
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_model.array_types import IntArray


class ExportController:
    """Handles the export and backup actions, as `JobRunner` jobs."""

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: Prompter,
        queue_view: QueueView,
        job_runner: JobRunner,
        stores: StoreProvider,
        writer: DecisionWriter,
    ) -> None:
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._queue_view = queue_view
        self._job_runner = job_runner
        self._stores = stores
        self._writer = writer

    def build_action_specs(self) -> list[ActionSpec]:
        return [
            ActionSpec(
                ActionId.EXPORT,
                FILE_MENU,
                "&Export…",
                partial(self._writer.call_when_saved, self._prompt_export),
                ("Ctrl+E",),
                lambda: self._state.has_session() and not self._job_runner.is_busy,
                starts_group=True,
            ),
            ActionSpec(
                ActionId.BACK_UP_STORE,
                FILE_MENU,
                "&Back up the review store…",
                partial(self._prompter.choose_backup_path, self._back_up_store),
                is_enabled=lambda: not self._job_runner.is_busy,
            ),
        ]

    def export_rows(self, path: Path, rows: IntArray | None, options: ExportOptions) -> None:
        """Write `rows` to `path` in the background. None means every row, by rank."""
        session = self._state.require_session()
        is_kaggle = options.file_format == "kaggle"
        analyzer = self._state.analyzer if options.include_flags and not is_kaggle else None

        def write_export(progress: Progress) -> str:
            scored_batch = session.scored_batch
            export.check_output_path(path, scored_batch.loaded_batch)
            flags = (
                analyzer.compute_batch_flags(progress.create_subrange(0, 0)) if analyzer else None
            )
            if flags and session.review_service:
                flags = fast_track_service.add_fast_track_lane(flags, session.review_service)
            decisions = session.build_decision_table() if options.include_decisions else None
            export.export_batch(
                scored_batch,
                path,
                rows,
                include_reasons=options.include_reasons,
                flags=flags,
                decision_table=decisions,
                use_kaggle_format=is_kaggle,
                progress=progress,
            )
            row_count = len(scored_batch.batch if rows is None else rows)
            return f"Exported {format_count(row_count, 'application')} to {path}."

        self._job_runner.submit_write(f"Exporting to {path.name}", write_export, path)

    def _prompt_export(self) -> None:
        self._scheduler.submit_latest(
            DIALOG_DATA_KEY,
            self._queue_view.build_query(),
            lambda queue_result: self._prompter.prompt_export(queue_result, self.export_rows),
        )

    def _back_up_store(self, path: Path) -> None:
        def write_backup(_progress: Progress) -> str:
            self._stores.get_store().back_up(path)
            return f"Backed up the review store to {path}."

        self._job_runner.submit_write(f"Backing up to {path.name}", write_backup)
