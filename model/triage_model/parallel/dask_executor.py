"""An `Executor` for a Dask cluster that retries tasks when workers are lost."""

import pickle
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from triage_model.errors import TriageError
from triage_model.parallel.context import R, S, T
from triage_model.parallel.dask_tasks import (
    POLL_INTERVAL_SECONDS,
    RESPONSE_TIMEOUT_SECONDS,
    iter_task_results,
)
from triage_model.parallel.serialization import serialize_payload
from triage_model.parallel.version_check import (
    PackageVersions,
    describe_version_mismatch,
    get_package_versions,
)
from triage_model.parallel.worker import (
    WorkerLostError,
    deserialize_broadcast,
    make_broadcast_key,
)
from triage_model.progress import Progress

FIRST_WORKER_TIMEOUT_SECONDS = 3
# Long enough for a nanny to restart its worker.
WORKER_RESTART_TIMEOUT_SECONDS = 10
_MAX_CONSECUTIVE_FAILURES = 3
_WORKER_LOSS_ERRORS = (
    WorkerLostError,
    KilledWorker,
    CancelledError,
    CommClosedError,
    ClosedClientError,
)


class DaskExecutor:
    """Runs one `map_items` call at a time.

    Dask drops replicas of data that no task depends on, and would resend the feature matrix after
    every pause. Each worker therefore holds a `BroadcastValue` under its own key, which tasks look
    up.
    """

    def __init__(self, client: Client, address: str, progress: Progress) -> None:
        self._client, self._address = client, address
        self._extra_libraries: tuple[str, ...] = ()
        self._version_mismatches: dict[str, str | None] = {}
        self._shared_ref: Callable[[], object] = lambda: None
        self._broadcast_id = ""
        self._broadcast_futures: dict[str, Future[Any]] = {}

        try:
            scheduler_versions: PackageVersions | Exception = client.run_on_scheduler(
                get_package_versions
            )
        except Exception as error:
            scheduler_versions = error
        if mismatch := describe_version_mismatch(get_package_versions(), scheduler_versions):
            raise TriageError(f"The scheduler at {address} {mismatch}.")
        if not self._wait_for_worker(FIRST_WORKER_TIMEOUT_SECONDS, progress):
            raise TriageError(
                f"The scheduler at {address} has no workers: start some with "
                f"`dask worker {address}`."
            )
        self.require_libraries()

    @property
    def thread_count(self) -> int:
        return max(1, sum(self._get_connected_workers().values()))

    def require_libraries(self, *libraries: str) -> None:
        """Raise `TriageError` unless all workers have the local versions of the required libraries.

        `libraries` are checked in addition to the default ones.
        """
        self._extra_libraries = libraries
        self._version_mismatches = {}
        self._get_compatible_workers()
        for worker, mismatch in self._version_mismatches.items():
            if mismatch:
                raise TriageError(f"The worker at {worker} {mismatch}.")

    def map_items(
        self,
        function: Callable[[S, T, Progress], R],
        shared: S,
        items: Sequence[T],
        progress: Progress,
        stages: list[str],
    ) -> list[R]:
        """See `execution.map_parallel`."""
        results: dict[int, R] = {}
        failure_count = 0
        while pending_indices := [
            item_index for item_index in range(len(items)) if item_index not in results
        ]:
            try:
                workers = self._send_shared_value(
                    shared, progress.create_subrange(len(results) / len(items), 1)
                )
                on_poll = partial(self._check_workers_alive, workers, progress)
                task_arguments = (
                    (self._broadcast_id, index, serialize_payload((function, items[index])))
                    for index in pending_indices
                )
                progress.report_stage(stages[pending_indices[0]], len(results) / len(items))
                with closing(
                    iter_task_results(self._client, workers, task_arguments, on_poll)
                ) as finished:
                    for item_index, payload in finished:
                        results[item_index] = pickle.loads(payload)
                        failure_count = 0
                        next_index = min(set(pending_indices) - results.keys(), default=item_index)
                        progress.report_stage(stages[next_index], len(results) / len(items))
            except _WORKER_LOSS_ERRORS as error:
                self._shared_ref = lambda: None
                failure_count += 1
                self._get_connected_workers()  # Raises if the scheduler was lost.
                if failure_count == _MAX_CONSECUTIVE_FAILURES:
                    raise TriageError(
                        f"The workers of {self._address} keep dying on this work: see their "
                        "logs, and give them more memory or fewer threads."
                    ) from error
        return [results[item_index] for item_index in range(len(items))]

    def _check_workers_alive(self, workers: dict[str, int], progress: Progress) -> None:
        progress.raise_if_cancelled()
        # While one worker remains, Dask moves the other workers' tasks to it.
        if not workers.keys() & self._get_connected_workers().keys():
            raise WorkerLostError

    def _send_shared_value(self, shared: object, progress: Progress) -> dict[str, int]:
        """Send `shared` to each worker that lacks it.

        Return the thread counts of those that have it.
        """
        self._wait_for_worker(WORKER_RESTART_TIMEOUT_SECONDS, progress)
        if not (workers := self._get_compatible_workers()):
            raise TriageError(
                f"The scheduler at {self._address} lost all its workers: see their logs, "
                "and start them again."
            )
        if self._shared_ref() is not shared:
            self._shared_ref = weakref.ref(shared)
            self._broadcast_id = uuid4().hex
            self._broadcast_futures = {}
        if new_workers := [worker for worker in workers if worker not in self._broadcast_futures]:
            progress.report_stage("Sending the work to the cluster", 0)
            try:
                payload = self._client.scatter(
                    serialize_payload(shared), workers=new_workers, hash=False
                )
            except (OSError, KeyError) as error:  # A worker has just disconnected.
                raise WorkerLostError from error
            for worker in new_workers:
                key = make_broadcast_key(self._broadcast_id, worker)
                self._broadcast_futures[worker] = self._client.submit(
                    deserialize_broadcast, payload, key=key, workers=[worker]
                )
            while any(
                self._broadcast_futures[address].status == "pending"
                for address in self._get_connected_workers()
                if address in new_workers
            ):
                progress.raise_if_cancelled()
                time.sleep(POLL_INTERVAL_SECONDS / 4)
        for worker in workers:
            if self._broadcast_futures[worker].status == "error":
                self._broadcast_futures[worker].result()
        if ready := {
            address: thread_count
            for address, thread_count in workers.items()
            if self._broadcast_futures[address].status == "finished"
        }:
            return ready
        raise WorkerLostError

    def _wait_for_worker(self, timeout_seconds: float, progress: Progress) -> bool:
        deadline = time.monotonic() + timeout_seconds
        while not (connected := self._get_connected_workers()) and time.monotonic() < deadline:
            progress.report_stage("Waiting for a worker", 0)
            time.sleep(POLL_INTERVAL_SECONDS)
        return bool(connected)

    def _get_compatible_workers(self) -> dict[str, int]:
        """Return the connected workers, excluding any with different package versions."""
        connected = self._get_connected_workers()
        if unchecked := [worker for worker in connected if worker not in self._version_mismatches]:
            local_versions = get_package_versions(self._extra_libraries)
            remote_versions = self._client.run(
                get_package_versions, self._extra_libraries, workers=unchecked, on_error="return"
            )
            connected = self._get_connected_workers()
            self._version_mismatches |= {
                address: describe_version_mismatch(local_versions, remote_versions[address])
                for address in unchecked
                if address in connected
            }
        return {
            address: threads
            for address, threads in connected.items()
            if self._version_mismatches.get(address, "") is None
        }

    def _get_connected_workers(self) -> dict[str, int]:
        """Return the thread count of each worker, by address."""
        if self._client.status == "running":
            with suppress(OSError):
                connected: dict[str, int] = self._client.nthreads(
                    callback_timeout=RESPONSE_TIMEOUT_SECONDS
                )
                return connected
        raise TriageError(f"The connection to the scheduler at {self._address} was lost.")
