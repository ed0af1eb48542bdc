"""Code that runs on Dask workers. The scheduler imports it too, so heavy imports are deferred."""

import pickle
from dataclasses import dataclass
from typing import Any

from distributed import get_worker
from distributed.worker_state_machine import TaskState
from threadpoolctl import threadpool_limits

from triage_model.parallel.context import ExecutionContext


class WorkerLostError(Exception):
    """A task was lost with its worker and can be retried."""


@dataclass(frozen=True)
class BroadcastValue:
    """A worker's copy of the value that all tasks share."""

    value: object

    def __reduce__(self) -> tuple[Any, ...]:
        """Support pickling: Dask spills values to disk, and moves them when a worker retires."""
        from triage_model.parallel.serialization import serialize_payload

        return deserialize_broadcast, (serialize_payload(self.value),)


@dataclass(frozen=True, kw_only=True)
class _TaskContext(ExecutionContext):
    """Detects cancellation. Dask cannot interrupt a running task, but marks it as cancelled."""

    task: TaskState

    def raise_if_cancelled(self) -> None:
        if self.task.state == "cancelled":
            raise WorkerLostError


def make_broadcast_key(broadcast_id: str, worker_address: str) -> str:
    """Return the Dask key of one worker's copy of a broadcast value."""
    return f"triage-copy-{broadcast_id}-{worker_address}"


def deserialize_broadcast(payload: bytes) -> BroadcastValue:
    """Unpickle a broadcast value on a worker, and limit BLAS to one thread."""
    import scipy.optimize  # noqa: F401  Loads SciPy's BLAS, so that the limit below applies.

    # Matches local training. The limit is never restored, because tasks run concurrently.
    threadpool_limits(1, "blas")
    return BroadcastValue(pickle.loads(payload))


def run_task(broadcast_id: str, item_index: int, payload: bytes) -> tuple[int, bytes]:
    """Run a pickled function and item. Return `item_index` and the pickled result."""
    from triage_model.parallel.serialization import serialize_payload

    worker = get_worker()
    broadcast = worker.data.get(make_broadcast_key(broadcast_id, worker.address))
    if not isinstance(broadcast, BroadcastValue):
        raise WorkerLostError
    progress = _TaskContext(
        is_single_threaded=True, task=worker.state.tasks[worker.get_current_task()]
    )
    function, item = pickle.loads(payload)
    return item_index, serialize_payload(function(broadcast.value, item, progress))
