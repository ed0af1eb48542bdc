"""Tests on a local cluster of two worker processes, which Dask's nannies restart."""

import os
import signal
import sys
import time
from dataclasses import dataclass, replace
from inspect import getsource
from io import BytesIO
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from triage_app.cli import main
from triage_model.config import TrainingConfig
from triage_model.ensemble import model as scoring
from triage_model.errors import TriageError
from triage_model.parallel.execution import connect_cluster, map_parallel
from triage_model.persistence.archive import write_model
from triage_model.progress import NULL_PROGRESS, JobCancelledError, Progress
from triage_model.training.train import train_model

CONFIG = TrainingConfig(
    families=("cart", "numbers", "coverage", "history", "vectors", "words", "combinations"),
    fold_count=3,
    meta_learners=("linear",),
    parameters={"lightgbm": {"rounds": 20}, "xgboost": {"rounds": 20}},
)


@dataclass
class SharedDirectory:
    """A shared value: a directory in which tasks create marker files."""

    path: Path


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"Timed out waiting for {getsource(condition).strip()}"
        time.sleep(0.02)


@pytest.fixture(scope="module")
def running_cluster(start_cluster):
    import dask
    from distributed import SchedulerPlugin

    class TransitionRecorder(SchedulerPlugin):
        def transition(self, key, start, finish, *_, worker=None, **__):
            if (start, finish) == ("processing", "memory"):
                cluster.finished.append((key, worker))

    # Otherwise a worker that is down 15 s after an earlier test killed it is never restarted.
    long_timeout = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with long_timeout, start_cluster(2) as cluster:
        cluster.scheduler.add_plugin(TransitionRecorder())
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    """The cluster with both workers running. Teardown checks that no tasks remain."""
    wait_until(lambda: len(running_cluster.scheduler.workers) == 2)
    running_cluster.finished = []
    yield running_cluster
    wait_until(lambda: not running_cluster.scheduler.tasks)


def get_task_workers(cluster, kind):
    """Return the worker address of each finished task whose key contains `kind`."""
    return [worker for key, worker in cluster.finished if kind in key]


def serialize_model(model):
    file = BytesIO()
    write_model(replace(model, card=None), file)  # The card has a timestamp.
    return file.getvalue()


@pytest.fixture(scope="module")
def local_model(labelled_history):
    return train_model(*labelled_history, CONFIG, "a simulation")


def test_training_matches_local_and_broadcasts_each_matrix_once(
    cluster, labelled_history, local_model
):
    fractions = []
    with connect_cluster(
        cluster.scheduler_address, Progress(lambda _, fraction: fractions.append(fraction))
    ) as progress:
        model = train_model(*labelled_history, CONFIG, "a simulation", progress)
    assert serialize_model(model) == serialize_model(local_model)
    assert np.array_equal(
        model.predict_probability(labelled_history[0]),
        local_model.predict_probability(labelled_history[0]),
    )
    assert len(get_task_workers(cluster, "run_task")) > 2 * 3 * 3
    assert set(get_task_workers(cluster, "run_task")) == set(cluster.scheduler.workers)
    # The training matrix, temporal validation's matrix, and the final predictor, which the
    # behavioural tests use.
    assert sorted(get_task_workers(cluster, "triage-copy")) == sorted(
        [*cluster.scheduler.workers] * 3
    )
    assert max(fractions) == pytest.approx(1)


def test_scoring_matches_local_and_uses_both_workers(
    cluster, labelled_history, starter_model, monkeypatch
):
    monkeypatch.setattr(scoring, "_CHUNKS_PER_TASK_RANGE", (1, 1))
    batch = labelled_history[0].take_rows(np.arange(2600) % len(labelled_history[0]))
    with connect_cluster(cluster.scheduler_address, NULL_PROGRESS) as progress:
        assert np.array_equal(
            starter_model.predict_probability(batch, progress),
            starter_model.predict_probability(batch),
        )
        assert len(starter_model.predict_probability(batch.take_rows(np.arange(0)), progress)) == 0
    assert sorted(get_task_workers(cluster, "run_task")) == sorted(cluster.scheduler.workers)


def test_score_command_matches_local(cluster, monkeypatch, capfd):
    outputs = []
    for options in ([], ["--scheduler", cluster.scheduler_address]):
        monkeypatch.setattr(sys, "argv", ["triage", "score", "--sample", "--reasons", *options])
        with pytest.raises(SystemExit, match="0"):
            main()
        outputs.append(capfd.readouterr())
    assert outputs[0] == outputs[1]
    assert len(get_task_workers(cluster, "run_task")) == 2  # the scores, and the reasons


def test_cancellation_stops_running_and_pending_tasks(cluster, tmp_path):
    def run_until_cancelled(directory, item, progress):
        marker = directory.path / str(item)
        marker.touch()
        try:
            wait_until(progress.raise_if_cancelled)
        finally:
            marker.rename(marker.with_suffix(".stopped"))

    def cancel_when_both_run():
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        progress.cancel()

    with connect_cluster(cluster.scheduler_address, Progress()) as progress:
        Thread(target=cancel_when_both_run).start()
        with pytest.raises(JobCancelledError):
            map_parallel(
                run_until_cancelled, SharedDirectory(tmp_path), range(6), progress, [""] * 6
            )
        wait_until(lambda: len(list(tmp_path.glob("*.stopped"))) == 2)
    assert sorted(marker.name for marker in tmp_path.iterdir()) == ["0.stopped", "1.stopped"]


def test_task_exception_is_propagated(cluster, tmp_path):
    def raise_error(directory, item, progress):
        raise TriageError(f"Not {item}.")

    with (
        pytest.raises(TriageError, match="Not this"),
        connect_cluster(cluster.scheduler_address, NULL_PROGRESS) as progress,
    ):
        map_parallel(raise_error, SharedDirectory(tmp_path), ["this"], progress, [""])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("_BUILD_ID", "build 0", "has Triage build 0 where this machine has build"),
        ("_REQUIRED_LIBRARIES", (), "has no cloudpickle where this machine has"),
        ("get_package_versions", None, "does not have this release of Triage"),
    ],
)
def test_version_mismatch_is_rejected(cluster, name, value, message):
    def patch_worker(value):
        from triage_model.parallel import version_check

        vars(version_check)[name], vars(version_check)["original"] = (
            value,
            vars(version_check)[name],
        )

    def restore_worker():
        from triage_model.parallel import version_check

        vars(version_check)[name] = vars(version_check).pop("original")

    patched_worker = min(cluster.scheduler.workers)
    with cluster.get_client() as client:
        client.run(patch_worker, value, workers=[patched_worker])
        try:
            with (
                pytest.raises(TriageError, match=f"The worker at {patched_worker} {message}"),
                connect_cluster(cluster.scheduler_address, NULL_PROGRESS),
            ):
                pass
        finally:
            client.run(restore_worker, workers=[patched_worker])


def test_training_survives_killed_worker(cluster, labelled_history, local_model):
    before = set(cluster.scheduler.workers)

    def on_progress(stage, fraction):
        if "fold 3" in stage and not killed:
            killed.append(min(nanny.pid for nanny in cluster.workers.values()))
            os.kill(killed[0], signal.SIGKILL)

    killed = []
    with connect_cluster(cluster.scheduler_address, Progress(on_progress)) as progress:
        model = train_model(*labelled_history, CONFIG, "a simulation", progress)
    assert len(before - set(cluster.scheduler.workers)) == 1
    assert serialize_model(model) == serialize_model(local_model)


def test_map_survives_loss_of_all_broadcast_copies(cluster, tmp_path):
    def exit_on_original_workers(directory, item, progress):
        if item >= 2 and os.getpid() in original_pids:
            os._exit(1)
        return item, os.getpid() in original_pids

    original_pids = [nanny.pid for nanny in cluster.workers.values()]
    with connect_cluster(cluster.scheduler_address, NULL_PROGRESS) as progress:
        results = map_parallel(
            exit_on_original_workers, SharedDirectory(tmp_path), range(6), progress, [""] * 6
        )
    assert [item for item, _ in results] == [*range(6)]
    assert not any(is_original_worker for _, is_original_worker in results[2:])


def test_permanent_loss_of_workers_is_reported(cluster, tmp_path, monkeypatch):
    def on_progress(stage, fraction):
        if stage == "Working":
            cluster.scale(0)

    def run_until_cancelled(directory, item, progress):
        wait_until(progress.raise_if_cancelled)

    monkeypatch.setattr("triage_model.parallel.dask_executor.WORKER_RESTART_TIMEOUT_SECONDS", 0.1)
    try:
        with (
            pytest.raises(TriageError, match="lost all its workers"),
            connect_cluster(cluster.scheduler_address, Progress(on_progress)) as progress,
        ):
            map_parallel(
                run_until_cancelled, SharedDirectory(tmp_path), range(2), progress, ["Working"] * 2
            )
    finally:
        cluster.scale(2)
