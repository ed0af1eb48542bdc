"""Runs jobs on worker threads and delivers their results on the GUI thread."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock
from typing import TypeVar

from PySide6.QtCore import QMetaMethod, QObject, Qt, Signal

from triage_model.progress import Progress

Result = TypeVar("Result")
Callback = Callable[[], object]
Job = Callable[[Progress], Result]
SuccessHandler = Callable[[Result], object]
FailureHandler = Callable[[Exception], object]

_IDLE_KEY = "idle"
_EXCLUSIVE_KEY = "exclusive"


class Task(QObject):
    """The handle of a submitted job. Every signal is emitted on the GUI thread.

    `finished` precedes `succeeded` or `failed`, and is the only signal of a cancelled task.
    """

    succeeded = Signal(object)
    failed = Signal(object)
    progress_changed = Signal(str, float)
    finished = Signal()
    _cancel_requested = Signal()

    def cancel(self) -> None:
        """Cancel the job and discard its result. No effect on a serial or finished task."""
        self._cancel_requested.emit()


class TaskScheduler(QObject):
    """Schedules a window's background jobs, on one thread per key or queue name.

    `unhandled_failure` carries the error of a task whose `failed` signal has no receiver.
    """

    busy_changed = Signal(str, bool)
    unhandled_failure = Signal(object)
    _callback_posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._executors: defaultdict[str, ThreadPoolExecutor] = defaultdict(
            partial(ThreadPoolExecutor, 1, "triage-worker")
        )
        # Workers identify a task by its Progress, so that no Task is destroyed on their threads.
        self._tasks: defaultdict[str, dict[Progress, Task]] = defaultdict(dict)
        self._latest_keys: set[str] = set()
        self._deferred_idle_jobs: list[Callback] = []
        self._drain_callbacks: defaultdict[str, list[Callback]] = defaultdict(list)
        self._exclusive_lock = Lock()
        self._is_shut_down = False
        self._callback_posted.connect(self._run_callback, Qt.ConnectionType.QueuedConnection)

    def is_busy(self, *keys: str) -> bool:
        """Return whether any of these keys or queues has an unfinished task."""
        return any(self._tasks[key] for key in keys)

    def submit_latest(
        self,
        key: str,
        job: Job[Result],
        on_success: SuccessHandler[Result] | None = None,
        on_failure: FailureHandler | None = None,
    ) -> Task:
        """Cancel the previous task of `key`, and run `job` once that task's job has returned."""

        def run_after_exclusive_job(progress: Progress) -> Result:
            with self._exclusive_lock:
                progress.raise_if_cancelled()
            return job(progress)

        self.cancel_task(key)
        self._latest_keys.add(key)
        return self._submit_job(key, run_after_exclusive_job, on_success, on_failure)

    def submit_serial(
        self,
        queue: str,
        job: Job[Result],
        on_success: SuccessHandler[Result] | None = None,
        on_failure: FailureHandler | None = None,
    ) -> Task:
        """Run `job` after the earlier jobs of `queue`. It is never cancelled; use it for writes."""
        return self._submit_job(queue, job, on_success, on_failure, is_cancellable=False)

    def submit_idle(
        self,
        job: Job[Result],
        on_success: SuccessHandler[Result] | None = None,
        on_failure: FailureHandler | None = None,
    ) -> Task:
        """Start `job` as soon as no `submit_latest` task is unfinished."""
        return self._submit_job(_IDLE_KEY, job, on_success, on_failure)

    def submit_exclusive(
        self,
        job: Job[Result],
        on_success: SuccessHandler[Result] | None = None,
        on_failure: FailureHandler | None = None,
    ) -> Task:
        """Run `job` while no `submit_latest` job may start.

        Use it for slow imports: two threads that import the same library can deadlock.
        """

        def run_with_lock(progress: Progress) -> Result:
            with self._exclusive_lock:
                return job(progress)

        return self._submit_job(_EXCLUSIVE_KEY, run_with_lock, on_success, on_failure)

    def cancel_task(self, key: str, wait: bool = False) -> None:
        """Cancel the task of `key`, if any. With `wait`, block until its thread has exited."""
        for task in list(self._tasks[key].values()):
            task.cancel()
        if wait and (executor := self._executors.pop(key, None)):
            executor.shutdown()

    def call_when_drained(self, queue: str, callback: Callback) -> None:
        """Call `callback` once `queue` has no unfinished task, which may be immediately."""
        if self.is_busy(queue):
            self._drain_callbacks[queue].append(callback)
        else:
            callback()

    def stop_all_tasks(self) -> None:
        """Cancel every cancellable task, and block until all jobs have returned."""
        for key in list(self._tasks):
            self.cancel_task(key)
        while self._executors:
            self._executors.popitem()[1].shutdown()
        self._deferred_idle_jobs.clear()

    def shut_down(self) -> None:
        """Stop all tasks. Undelivered results and later submissions are discarded."""
        self._is_shut_down = True
        self.stop_all_tasks()
        self._tasks.clear()

    def _submit_job(
        self,
        key: str,
        job: Job[Result],
        on_success: SuccessHandler[Result] | None,
        on_failure: FailureHandler | None,
        is_cancellable: bool = True,
    ) -> Task:
        def post_callback(callback: Callable[..., object], *arguments: object) -> None:
            self._callback_posted.emit(partial(callback, key, progress, *arguments))

        def run_job() -> None:
            try:
                progress.raise_if_cancelled()
                post_callback(self._finish_task, job(progress), None)
            except Exception as error:
                post_callback(self._finish_task, None, error)

        task = Task()
        if self._is_shut_down:
            return task
        progress = Progress(partial(post_callback, self._report_progress))
        self._tasks[key][progress] = task
        if on_success:
            task.succeeded.connect(lambda result: on_success(result))
        if on_failure:
            task.failed.connect(lambda error: on_failure(error))
        if is_cancellable:
            task._cancel_requested.connect(partial(self._abort_task, key, progress))
        if key == _IDLE_KEY and self.is_busy(*self._latest_keys):
            self._deferred_idle_jobs.append(lambda: self._executors[key].submit(run_job))
        else:
            self._executors[key].submit(run_job)
        self.busy_changed.emit(key, True)
        return task

    def _run_callback(self, callback: Callback) -> None:
        callback()

    def _report_progress(self, key: str, progress: Progress, stage: str, fraction: float) -> None:
        if task := self._tasks[key].get(progress):
            task.progress_changed.emit(stage, fraction)

    def _abort_task(self, key: str, progress: Progress) -> None:
        if task := self._tasks[key].pop(progress, None):
            progress.cancel()
            task.finished.emit()
            self._notify_task_removed(key)

    def _finish_task(
        self, key: str, progress: Progress, result: object, error: Exception | None
    ) -> None:
        if not (task := self._tasks[key].pop(progress, None)):
            return
        task.finished.emit()
        if error is None:
            task.succeeded.emit(result)
        elif task.isSignalConnected(QMetaMethod.fromSignal(task.failed)):
            task.failed.emit(error)
        else:
            self.unhandled_failure.emit(error)
        self._notify_task_removed(key)

    def _notify_task_removed(self, key: str) -> None:
        self.busy_changed.emit(key, self.is_busy(key))
        while self._drain_callbacks[key] and not self.is_busy(key):
            self._drain_callbacks[key].pop(0)()
        if self._deferred_idle_jobs:
            # Queued, because a cancelled task's replacement has not been registered yet.
            self._callback_posted.emit(self._start_idle_jobs)

    def _start_idle_jobs(self) -> None:
        while self._deferred_idle_jobs and not (
            self._is_shut_down or self.is_busy(*self._latest_keys)
        ):
            self._deferred_idle_jobs.pop(0)()
