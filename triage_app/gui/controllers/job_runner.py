"""Runs the one foreground job whose progress the window displays."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from triage_app.gui.tasks.scheduler import (
    Callback,
    FailureHandler,
    Job,
    Result,
    SuccessHandler,
    TaskScheduler,
)

FOREGROUND_KEY = "foreground"


class JobRunner(QObject):
    """Opens, exports and other long jobs. Starting one cancels the previous one.

    It is also the `UnsavedWorkGuard` that postpones quitting until a write job has succeeded.
    """

    job_started = Signal(str, object)  # title, Task
    busy_changed = Signal(bool)
    write_finished = Signal(str)
    file_written = Signal(str, object)  # message, Path
    quit_deferred = Signal()

    def __init__(self, scheduler: TaskScheduler) -> None:
        super().__init__(scheduler)
        self._scheduler = scheduler
        self._is_write_job = False
        self._pending_close: Callback | None = None
        self.write_finished.connect(self._resume_close)

    @property
    def is_busy(self) -> bool:
        return self._scheduler.is_busy(FOREGROUND_KEY)

    @property
    def is_writing(self) -> bool:
        return self.is_busy and self._is_write_job

    @property
    def has_unsaved_work(self) -> bool:
        return self.is_writing

    def confirm_close(self, on_confirmed: Callback) -> None:
        self._pending_close = on_confirmed
        self.quit_deferred.emit()

    def run_job(
        self,
        title: str,
        job: Job[Result],
        on_success: SuccessHandler[Result],
        on_failure: FailureHandler | None = None,
        is_write: bool = False,
    ) -> None:
        """Start `job`. With `is_write`, `on_success` must emit `write_finished`."""
        self._is_write_job = is_write
        self._pending_close = None
        task = self._scheduler.submit_latest(FOREGROUND_KEY, job, on_success, on_failure)
        task.finished.connect(lambda: self.busy_changed.emit(False))
        self.busy_changed.emit(True)
        self.job_started.emit(title, task)

    def submit_write(self, title: str, job: Job[str], output_path: Path | None = None) -> None:
        """Start a job that quitting waits for. `write_finished` carries its returned message.

        With an `output_path`, `file_written` follows it.
        """

        def on_written(message: str) -> None:
            self.write_finished.emit(message)
            if output_path:
                self.file_written.emit(message, output_path)

        self.run_job(title, job, on_written, is_write=True)

    def _resume_close(self) -> None:
        if self._pending_close:
            self._pending_close()
