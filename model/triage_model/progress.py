"""Progress reporting and cancellation for long-running jobs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Event


class JobCancelledError(Exception):
    """Raised inside a job at its first report after `Progress.cancel`."""


@dataclass(frozen=True)
class Progress:
    """Reports a job's stage and completed fraction to `listener`, and signals cancellation.

    `listener` may be called from any of the job's threads. A background job leaves one CPU core
    free, once `reserve_core_event` is set.
    """

    listener: Callable[[str, float], None] | None = None
    reserve_core_event: Event | None = None
    _range_start: float = 0.0
    _range_width: float = 1.0
    _cancel_event: Event = field(default_factory=Event)

    @property
    def should_reserve_core(self) -> bool:
        return self.reserve_core_event is not None and self.reserve_core_event.is_set()

    def report_stage(self, stage: str, fraction: float) -> None:
        """Report `fraction` (0 to 1) of this range. Raise `JobCancelledError` if cancelled."""
        self.raise_if_cancelled()
        if self.listener:
            self.listener(stage, self._range_start + self._range_width * fraction)

    def create_subrange(self, start: float, end: float) -> "Progress":
        """Return a handle for the part of this range from fraction `start` to `end`."""
        return replace(
            self,
            _range_start=self._range_start + self._range_width * start,
            _range_width=self._range_width * (end - start),
        )

    def to_background(self, start_event: Event | None = None) -> "Progress":
        """Return a handle whose job leaves one CPU core free for interactive work.

        With `start_event`, the job uses every core until that event is set.
        """
        if start_event is None:
            start_event = Event()
            start_event.set()
        return replace(self, reserve_core_event=start_event)

    def raise_if_cancelled(self) -> None:
        if self._cancel_event.is_set():
            raise JobCancelledError

    def cancel(self) -> None:
        self._cancel_event.set()


NULL_PROGRESS = Progress()
