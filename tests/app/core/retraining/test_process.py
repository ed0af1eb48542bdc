import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support import subprocess_jobs as jobs
from triage_app.core.retraining.process import run_in_subprocess
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, JobCancelledError, Progress

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


@pytest.fixture(autouse=True)
def importable_jobs(monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


@pytest.mark.slow
def test_job_runs_at_low_priority_and_may_print():
    assert run_in_subprocess(jobs.get_niceness, NULL_PROGRESS) == min(os.nice(0) + 10, 19)


@pytest.mark.slow
def test_cancel_kills_unresponsive_job():
    stages = []
    progress = Progress(
        lambda stage, fraction: fraction and (stages.append(stage), progress.cancel())
    )
    with pytest.raises(JobCancelledError):
        run_in_subprocess(jobs.report_pid_and_sleep, progress)
    with pytest.raises(ProcessLookupError):
        os.kill(int(stages[0]), 0)


@pytest.mark.slow
def test_killed_child_error():
    progress = Progress(lambda stage, fraction: fraction and os.kill(int(stage), signal.SIGKILL))
    with pytest.raises(TriageError, match=r"was killed.*active model is unchanged"):
        run_in_subprocess(jobs.report_pid_and_sleep, progress)


@pytest.mark.slow
def test_out_of_memory_error():
    with pytest.raises(TriageError, match="ran out of memory"):
        run_in_subprocess(jobs.run_out_of_memory, NULL_PROGRESS)


@pytest.mark.slow
def test_child_exits_with_parent():
    code = (
        "from tests.support.subprocess_jobs import report_pid_and_sleep\n"
        "from triage_app.core.retraining.process import Progress, run_in_subprocess\n"
        "progress = Progress(lambda stage, fraction: fraction and print(stage, flush=True))\n"
        "run_in_subprocess(report_pid_and_sleep, progress)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        child_pid = int(parent.stdout.readline())
        assert is_running(child_pid)
        parent.kill()
    for _ in range(200):
        if not is_running(child_pid):
            return
        time.sleep(0.1)
    pytest.fail("the trainer outlived its parent")
