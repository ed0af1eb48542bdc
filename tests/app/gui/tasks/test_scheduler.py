import gc
import threading
import weakref

import pytest

from triage_app.gui.tasks.scheduler import TaskScheduler


@pytest.fixture
def scheduler(qapp):
    scheduler = TaskScheduler()
    yield scheduler
    scheduler.shut_down()


class BlockingJob:
    def __init__(self):
        self.started = threading.Event()
        self.released = threading.Event()

    def __call__(self, _progress):
        self.started.set()
        assert self.released.wait(10)
        return "blocking"


def raise_error(_progress):
    raise ValueError("job failed")


def test_job_runs_on_worker_and_reports_on_gui_thread(qtbot, scheduler):
    threads = []
    task = scheduler.submit_latest("key", lambda _: threading.current_thread())
    task.succeeded.connect(lambda worker: threads.extend([worker, threading.current_thread()]))
    qtbot.waitUntil(lambda: not scheduler.is_busy("key"))
    assert threads[0] is not threads[1] is threading.main_thread()


def test_submit_latest_discards_replaced_result(qtbot, scheduler):
    results, job = [], BlockingJob()
    scheduler.unhandled_failure.connect(results.append)
    scheduler.submit_latest("key", job, results.append)
    job.started.wait()
    scheduler.submit_latest("key", lambda _: "second", results.append)
    job.released.set()
    qtbot.waitUntil(lambda: not scheduler.is_busy("key"))
    assert results == ["second"]


def test_task_reports_progress(qtbot, scheduler):
    task = scheduler.submit_latest("key", lambda progress: progress.report_stage("Reading", 0.5))
    with qtbot.waitSignal(task.progress_changed) as blocker:
        pass
    assert blocker.args == ["Reading", 0.5]


def test_only_unhandled_failures_reach_reporter(qtbot, scheduler):
    handled, unhandled = [], []
    scheduler.unhandled_failure.connect(unhandled.append)
    scheduler.submit_serial("queue", raise_error, on_failure=handled.append)
    scheduler.submit_serial("queue", raise_error)
    qtbot.waitUntil(lambda: not scheduler.is_busy("queue"))
    assert (len(handled), len(unhandled)) == (1, 1)


def test_call_when_drained_waits_for_follow_up_jobs(qtbot, scheduler):
    events = []
    task = scheduler.submit_serial("queue", lambda _: "first", events.append)
    task.succeeded.connect(
        lambda: scheduler.submit_serial("queue", lambda _: "next", events.append)
    )
    task.cancel()
    scheduler.call_when_drained("queue", lambda: events.append("drained"))
    qtbot.waitUntil(lambda: "drained" in events)
    assert events == ["first", "next", "drained"]


def test_idle_job_waits_for_latest_tasks(qtbot, scheduler):
    results, job = [], BlockingJob()
    scheduler.submit_latest("key", job, results.append)
    scheduler.submit_idle(lambda _: "idle", results.append)
    qtbot.wait(30)
    job.released.set()
    qtbot.waitUntil(lambda: len(results) == 2)
    assert results == ["blocking", "idle"]


def test_latest_job_waits_for_exclusive_job(qtbot, scheduler):
    results, job = [], BlockingJob()
    scheduler.submit_exclusive(job)
    job.started.wait()
    scheduler.submit_latest("key", lambda _: job.released.is_set(), results.append)
    qtbot.wait(30)
    job.released.set()
    qtbot.waitUntil(lambda: results == [True])


def test_shut_down_completes_serial_jobs(scheduler):
    writes = []
    for index in range(3):
        scheduler.submit_serial("queue", lambda _, index=index: writes.append(index))
    scheduler.shut_down()
    assert writes == [0, 1, 2]


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_finished_task_releases_job_and_handlers(qtbot, scheduler, is_cancelled):
    job = BlockingJob()
    reference = weakref.ref(job)
    gc.disable()
    try:
        scheduler.submit_latest("key", job, lambda _, job=job: None, lambda _, job=job: None)
        if is_cancelled:
            scheduler.cancel_task("key")
        job.released.set()
        del job
        qtbot.waitUntil(lambda: reference() is None)
    finally:
        gc.enable()
