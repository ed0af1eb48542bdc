"""Opens and closes batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from triage_app.core.config.preferences import BatchFiles, Preferences, QueueFiles
from triage_app.core.formatting import format_file_names
from triage_app.gui.actions.spec import FILE_MENU, ActionId, ActionSpec
from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.mapping_controller import ColumnMappingController
from triage_app.gui.controllers.prompter import Prompter
from triage_app.gui.controllers.recent_batches import RecentBatchRecorder
from triage_app.gui.controllers.shutdown import ShutdownCoordinator
from triage_app.gui.controllers.store_provider import StoreProvider
from triage_app.gui.lazy_modules import (
    arrow_utils,
    fast_track_service,
    readers,
    relocation,
    review,
    review_session,
    rolling_loading,
    snapshots,
    storage,
)
from triage_app.gui.review_state import ReviewState
from triage_app.gui.tasks.scheduler import Callback, Job, TaskScheduler
from triage_model.errors import TriageError
from triage_model.progress import Progress
from triage_resources import SAMPLE_APPLICATIONS_PATH

if TYPE_CHECKING:
    from triage_app.core.review import EarlierBatch
    from triage_app.core.rolling.loading import LoadedQueue
    from triage_app.core.rolling.relocation import FileReference

# Cancelled jobs need this long to drop their references to a closed batch.
MEMORY_RELEASE_DELAY_MS = 1000
SNAPSHOT_KEY = "batch.snapshot"
# Takes a path, a callback for its new path and, if it can be skipped, one for "for good".
MissingFilePrompt = Callable[[Path, Callable[[Path], None], Callable[[bool], None] | None], None]


@dataclass(frozen=True)
class _OpenRequest:
    """`replaced` is the recent entry to update. A queue that `is_partial` is not recorded."""

    files: list[BatchFiles]
    replaced: QueueFiles | None = None
    is_partial: bool = False

    @property
    def title(self) -> str:
        return f"Opening {format_file_names([files.path for files in self.files])}"


class BatchController(QObject):
    """Loads a batch in the background. The open batch stays until its replacement is ready."""

    load_failed = Signal(object, object)  # error, callback that retries
    mapping_required = Signal(object, object)  # error, callback that prompts for a mapping

    def __init__(
        self,
        state: ReviewState,
        scheduler: TaskScheduler,
        prompter: Prompter,
        job_runner: JobRunner,
        mapping_controller: ColumnMappingController,
        prompt_missing_file: MissingFilePrompt,
        stores: StoreProvider,
        shutdown_coordinator: ShutdownCoordinator,
        preferences: Preferences,
    ) -> None:
        super().__init__(state)
        self._state = state
        self._scheduler = scheduler
        self._prompter = prompter
        self._job_runner = job_runner
        self._mapping_controller = mapping_controller
        self._show_missing_file_prompt = prompt_missing_file
        self._stores = stores
        self._shutdown_coordinator = shutdown_coordinator
        self._preferences = preferences
        self.recorder = RecentBatchRecorder(state, preferences)
        state.decisions_changed.connect(lambda _: self.recorder.record_progress())
        self._memory_release_timer = QTimer(self, singleShot=True, interval=MEMORY_RELEASE_DELAY_MS)
        self._memory_release_timer.timeout.connect(
            lambda: scheduler.submit_latest("memory", lambda _: arrow_utils.release_unused_memory())
        )

    def build_action_specs(self) -> list[ActionSpec]:
        def can_open() -> bool:
            return not self._job_runner.is_writing

        def can_close() -> bool:
            return self._state.has_session() and not self._job_runner.is_busy

        def can_reopen() -> bool:
            return can_close() and self._state.source_files is not None

        choose_batch = partial(self._prompter.choose_batch_files, self.open_files)
        choose_resources = partial(self._prompter.choose_resources_file, self.reopen_with_resources)
        return [
            ActionSpec(
                ActionId.OPEN_BATCH, FILE_MENU, "&Open…", choose_batch, ("Ctrl+O",), can_open
            ),
            ActionSpec(
                ActionId.OPEN_SAMPLE,
                FILE_MENU,
                "Try the &sample",
                self.open_sample,
                is_enabled=can_open,
            ),
            ActionSpec(
                ActionId.CHOOSE_RESOURCES,
                FILE_MENU,
                "Choose a &resources file…",
                choose_resources,
                is_enabled=can_reopen,
            ),
            ActionSpec(
                ActionId.EDIT_COLUMN_MAPPING,
                FILE_MENU,
                "&Match the columns…",
                self._edit_column_mapping,
                is_enabled=can_reopen,
            ),
            ActionSpec(
                ActionId.CLOSE_BATCH,
                FILE_MENU,
                "&Close batch",
                self.close_batch,
                ("Ctrl+W",),
                can_close,
                starts_group=True,
            ),
        ]

    @property
    def open_file_list(self) -> list[BatchFiles]:
        """The files of the open queue, in the order in which they were added."""
        files = self._state.source_files
        return files.list_files() if files else []

    def open_files(self, files: BatchFiles) -> None:
        """Open one file or, if `files` is a recent `QueueFiles`, its whole queue."""
        if isinstance(files, QueueFiles):
            self._open_recent_queue(_OpenRequest(files.list_files(), files))
        else:
            self._open_queue(_OpenRequest([files]))

    def open_session(self, title: str, load_session: Job[review_session.ReviewSession]) -> None:
        """Open an already scored batch that has no source files."""
        self._job_runner.run_job(title, load_session, self._replace_session)

    def open_sample(self) -> None:
        self.open_files(BatchFiles(path=SAMPLE_APPLICATIONS_PATH))

    def reopen_with_resources(self, resources_path: Path) -> None:
        """Read the queue's last file with the carts in `resources_path`."""
        if self.open_file_list:
            last_files = self.open_file_list[-1]
            self._reopen_last_file(last_files.model_copy(update={"resources_path": resources_path}))

    def close_batch(self) -> None:
        self._replace_session(None)

    def get_active_store(self) -> storage.ReviewStore:
        """Return the open batch's store, or else the main store. Call it on a worker."""
        session = self._state.session
        review_service = session.review_service if session else None
        return review_service.store if review_service else self._stores.get_store()

    def report_load_error(
        self, files: BatchFiles, retry: Callable[[BatchFiles], object], error: Exception
    ) -> None:
        """Report why `files` could not be loaded, and ask for a mapping if that would help."""
        if isinstance(error, readers.NoTextColumnError):
            self.mapping_required.emit(error, partial(self._prompt_column_mapping, files, retry))
            self._prompt_column_mapping(files, retry)
        else:
            self.load_failed.emit(error, partial(retry, files))

    def show_queue(
        self,
        session: review_session.ReviewSession,
        queue: LoadedQueue,
        replaced: QueueFiles | None,
        on_shown: Callback | None = None,
        is_partial: bool = False,
    ) -> None:
        """Make `session` current and, unless `is_partial`, list it in place of `replaced`."""

        def set_session() -> None:
            self.recorder.entry = None
            if not (is_partial or session.scored_batch.is_sample):
                self.recorder.record_queue(queue.files, replaced)
            self._set_session(session, QueueFiles.from_files(queue.files))
            self._scheduler.submit_latest(
                SNAPSHOT_KEY, partial(snapshots.save_snapshots, queue.unsaved_snapshots)
            )
            if on_shown:
                on_shown()

        self._shutdown_coordinator.confirm_close_batch(set_session)

    def _edit_column_mapping(self) -> None:
        if self.open_file_list:
            self._prompt_column_mapping(self.open_file_list[-1], self._reopen_last_file)

    def _prompt_column_mapping(
        self, files: BatchFiles, on_mapped: Callable[[BatchFiles], object]
    ) -> None:
        self._mapping_controller.prompt_mapping(
            files.path,
            files.mapping,
            lambda mapping: on_mapped(files.model_copy(update={"mapping": mapping})),
        )

    def _reopen_last_file(self, files: BatchFiles) -> None:
        entry = self.recorder.entry
        request = _OpenRequest(self.open_file_list, entry, is_partial=entry is None)
        self._open_with_last_file(request, files)

    def _open_with_last_file(self, request: _OpenRequest, files: BatchFiles) -> None:
        self._open_queue(replace(request, files=[*request.files[:-1], files]))

    def _open_recent_queue(self, request: _OpenRequest) -> None:
        def on_checked(missing_files: list[FileReference]) -> None:
            if missing_files:
                self._prompt_missing_file(request, missing_files[0])
            else:
                self._open_queue(request)

        self._job_runner.run_job(
            request.title, lambda _: relocation.find_missing_files(request.files), on_checked
        )

    def _prompt_missing_file(self, request: _OpenRequest, missing: FileReference) -> None:
        def locate_file(path: Path) -> None:
            self._job_runner.run_job(
                f"Checking {path.name}",
                lambda _: relocation.relocate_file(request.files, missing, path),
                lambda files: self._open_recent_queue(replace(request, files=files)),
                lambda error: self.load_failed.emit(
                    error, partial(self._prompt_missing_file, request, missing)
                ),
            )

        def skip_file(is_removed: bool) -> None:
            is_partial = request.is_partial or not is_removed
            self._open_recent_queue(replace(request, files=other_files, is_partial=is_partial))

        other_files = relocation.remove_file(request.files, missing)
        self._show_missing_file_prompt(
            missing.path, locate_file, skip_file if other_files else None
        )

    def _open_queue(self, request: _OpenRequest) -> None:
        def load_queue(progress: Progress) -> tuple[LoadedQueue, list[EarlierBatch]]:
            queue = rolling_loading.load_queue(request.files, progress)
            try:
                store = self._stores.get_store(queue.scored_batch.is_sample)
                return queue, review.find_earlier_batches(
                    store, queue.scored_batch.loaded_batch, progress.create_subrange(1, 1)
                )
            except TriageError:  # _create_session gets the same error and reports it
                return queue, []

        def on_loaded(result: tuple[LoadedQueue, list[EarlierBatch]]) -> None:
            queue, earlier_batches = result
            create_session = partial(self._create_session, request, queue)
            if earlier_batches:
                self._prompter.choose_earlier_batch(
                    request.files[0].path.name, earlier_batches, create_session
                )
            else:
                create_session(None)

        on_failure = partial(
            self.report_load_error, request.files[-1], partial(self._open_with_last_file, request)
        )
        self._job_runner.run_job(request.title, load_queue, on_loaded, on_failure)

    def _create_session(
        self, request: _OpenRequest, queue: LoadedQueue, earlier_batch: EarlierBatch | None
    ) -> None:
        scored_batch = queue.scored_batch

        def build_session(progress: Progress) -> review_session.ReviewSession:
            progress.report_stage("Finding earlier decisions", 1)
            try:
                review_service = review.ReviewService(
                    self._stores.get_store(scored_batch.is_sample),
                    scored_batch.loaded_batch,
                    self._preferences.reviewer,
                    scored_batch.model.card.name,
                    scored_batch.probabilities,
                    earlier_batch=earlier_batch,
                    progress=progress.create_subrange(1, 1),
                )
                session = review_session.ReviewSession(
                    scored_batch, self._preferences, self._stores.get_store(), review_service
                )
                session.queue.audit_mask[fast_track_service.find_blind_rows(review_service)] = True
                return session
            except TriageError as error:
                return review_session.ReviewSession(
                    scored_batch, self._preferences, read_only_reason=str(error)
                )

        def on_built(session: review_session.ReviewSession) -> None:
            self.show_queue(session, queue, request.replaced, is_partial=request.is_partial)

        self._job_runner.run_job(request.title, build_session, on_built)

    def _replace_session(self, session: review_session.ReviewSession | None) -> None:
        def set_session() -> None:
            self.recorder.entry = None
            self._set_session(session, None)

        self._shutdown_coordinator.confirm_close_batch(set_session)

    def _set_session(
        self, session: review_session.ReviewSession | None, files: QueueFiles | None
    ) -> None:
        if self._state.has_session():
            self._memory_release_timer.start()
        self._state.set_session(session, files)
        self.recorder.record_progress()
