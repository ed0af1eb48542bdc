"""The training process ends when it is cancelled, and when its parent is killed."""

import _winapi
import subprocess
import sys

import pytest

from triage_app.core.retraining import TrainingSources, train_candidate
from triage_model.config import Preset
from triage_model.progress import JobCancelledError, Progress

PARENT_CODE = """
from tests.support.subprocess_jobs import report_pid_and_sleep
from triage_app.core.retraining.process import Progress, run_in_subprocess
progress = Progress(lambda stage, fraction: fraction and print(stage, flush=True))
run_in_subprocess(report_pid_and_sleep, progress)
"""
EXIT_TIMEOUT_MS = 20_000


def test_cancel_ends_training(monkeypatch):
    processes = []
    start_process = subprocess.Popen

    def record_process(*arguments, **options):
        processes.append(start_process(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record_process)
    progress = Progress(lambda stage, _: "fold 2" in stage and progress.cancel())
    with pytest.raises(JobCancelledError):
        train_candidate(TrainingSources(simulated_row_count=200), Preset.QUICK, progress)
    assert processes[-1].poll()


def test_child_exits_with_parent():
    command = [sys.executable, "-c", PARENT_CODE]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        child = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(parent.stdout.readline()))
        assert _winapi.WaitForSingleObject(child, 0) == _winapi.WAIT_TIMEOUT
        parent.kill()
    assert _winapi.WaitForSingleObject(child, EXIT_TIMEOUT_MS) == _winapi.WAIT_OBJECT_0
