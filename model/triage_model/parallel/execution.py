"""Parallel maps over local threads or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from threading import Semaphore

from joblib import cpu_count

from triage_model.errors import make_missing_extra_error
from triage_model.parallel.address import validate_address
from triage_model.parallel.context import ExecutionContext, R, S, T, get_executor
from triage_model.progress import Progress

# Each thread holds a chunk or a fold's data, so memory grows with the thread count.
MAX_THREAD_COUNT = 8


def map_in_threads(
    function: Callable[[T], R], items: Sequence[T], progress: Progress, stage: str | list[str]
) -> list[R]:
    """Return `function(item)` for each of `items`, in order. `function` should release the GIL.

    `stage` is the progress label, or one label per item. Unlike with joblib's threading backend, no
    thread outlives the call, even after an error or a cancellation.
    """
    stages = [stage] * len(items) if isinstance(stage, str) else stage
    is_serial = isinstance(progress, ExecutionContext) and progress.is_single_threaded
    core_count = 1 if is_serial else cpu_count()
    background_slots = Semaphore(max(1, core_count - 1))

    def process_item(item: T) -> R:
        if not progress.should_reserve_core:
            return function(item)
        with background_slots:
            progress.raise_if_cancelled()
            return function(item)

    pool = ThreadPoolExecutor(min(core_count, MAX_THREAD_COUNT))
    try:
        pending = (pool.map if len(items) > 1 else map)(process_item, items)
        results = []
        for done_count, stage_name in enumerate(stages):
            progress.report_stage(stage_name, done_count / len(items))
            results.append(next(pending))
        return results
    finally:
        pool.shutdown(cancel_futures=True)


def map_parallel(
    function: Callable[[S, T, Progress], R],
    shared: S,
    items: Sequence[T],
    progress: Progress,
    stages: list[str],
) -> list[R]:
    """Return `function(shared, item, progress)` for each of `items`, in order.

    Runs on the job's executor if it has one, else in threads. `shared` is sent to each worker once
    and is kept until it is replaced. `function` is pickled with every item, so it must be small,
    and may use its `Progress` only for `raise_if_cancelled`.
    """
    if executor := get_executor(progress):
        return executor.map_items(function, shared, items, progress, stages)
    return map_in_threads(lambda item: function(shared, item, progress), items, progress, stages)


@contextmanager
def connect_cluster(
    address: str | None, progress: Progress, *, allow_unencrypted: bool = False
) -> Iterator[Progress]:
    """Yield an `ExecutionContext` for the scheduler at `address`, or `progress` if that is None."""
    if address is None:
        yield progress
        return
    address = address.strip()
    validate_address(address, allow_unencrypted=allow_unencrypted)
    if not find_spec("distributed"):
        raise make_missing_extra_error("Running on a cluster needs Dask", "cluster")
    from triage_model.parallel.connection import connect_to_scheduler
    from triage_model.parallel.dask_executor import DaskExecutor

    progress.report_stage("Connecting to the cluster", 0)
    with connect_to_scheduler(address) as client:
        yield replace(
            ExecutionContext(**vars(progress)), executor=DaskExecutor(client, address, progress)
        )
