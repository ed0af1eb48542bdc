"""Where a job runs: on local threads or on a cluster executor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from triage_model.progress import Progress

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")


class Executor(Protocol):
    """Runs tasks on remote workers."""

    @property
    def thread_count(self) -> int:
        """The total number of worker threads."""

    def require_libraries(self, *libraries: str) -> None:
        """Raise `TriageError` unless every worker has the local versions of `libraries`."""

    def map_items(
        self,
        function: Callable[[S, T, Progress], R],
        shared: S,
        items: Sequence[T],
        progress: Progress,
        stages: list[str],
    ) -> list[R]:
        """Implement `execution.map_parallel`."""


@dataclass(frozen=True, kw_only=True)
class ExecutionContext(Progress):
    """A `Progress` that also selects where its job runs. Its subranges keep that selection.

    A job that receives a plain `Progress` runs on local threads.
    """

    executor: Executor | None = None
    is_single_threaded: bool = False


def get_executor(progress: Progress) -> Executor | None:
    """Return the job's cluster executor, or None if the job runs locally."""
    return progress.executor if isinstance(progress, ExecutionContext) else None
