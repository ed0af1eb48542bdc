"""Submission of Dask tasks, with polling so that the caller can cancel."""

from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import Any

from distributed import Client, Future, wait

from triage_model.parallel.worker import WorkerLostError, run_task

POLL_INTERVAL_SECONDS = 0.1
RESPONSE_TIMEOUT_SECONDS = 30


def iter_task_results(
    client: Client,
    workers: dict[str, int],
    task_arguments: Iterator[tuple[str, int, bytes]],
    on_poll: Callable[[], object],
) -> Generator[tuple[int, bytes]]:
    """Yield the result of `run_task` for each of `task_arguments`, in order of completion.

    `workers` maps each address to its thread count. `on_poll` is called after each poll interval
    without a result. If it raises, or the generator is closed, the remaining tasks are released.
    """
    running: set[Future[Any]] = set()
    try:
        # Submit a task only when a thread is free, so that none is queued behind a long one.
        while running := running | {
            client.submit(run_task, *arguments, workers=list(workers), pure=False)
            for arguments in islice(task_arguments, sum(workers.values()) - len(running))
        }:
            try:
                with client.as_current():
                    finished = wait(running, POLL_INTERVAL_SECONDS, "FIRST_COMPLETED").done
            except TimeoutError:
                on_poll()
                continue
            for future in finished:
                yield _fetch_result(client, future)
                running.remove(future)
                future.release()
    finally:
        for future in running:
            future.release()


def _fetch_result(client: Client, future: Future[Any]) -> tuple[int, bytes]:
    """Unlike `Future.result`, time out if the result is lost and no worker can recompute it."""
    try:
        result: tuple[int, bytes] = client.sync(
            lambda: client.gather(future, asynchronous=True),
            callback_timeout=RESPONSE_TIMEOUT_SECONDS,
        )
    except TimeoutError as error:
        raise WorkerLostError from error
    return result
