"""Progress widgets for background tasks."""

from collections import deque
from collections.abc import Callable
from time import monotonic

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QLabel, QProgressBar

from triage_app.gui import formatting
from triage_app.gui.tasks.scheduler import Task
from triage_app.gui.widgets.banners import BANNER_MARGINS
from triage_app.gui.widgets.factories import (
    make_button,
    make_label,
    make_row,
)

PROGRESS_BAR_STEPS = 1000
# The ETA uses the progress rate in a sliding window, once it spans the minimum duration.
ETA_WINDOW_SECONDS, MIN_ETA_SAMPLE_SECONDS = 15, 1.5


class EtaLabel(QLabel):
    """A label with the estimated time remaining."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("look", "muted")
        self._samples: deque[tuple[float, float]] = deque()
        self._expected_seconds: float | None = None
        self._start_time = 0.0

    def reset_estimate(self, expected_seconds: float | None = None) -> None:
        """Restart the estimate. Pass `expected_seconds` for a task with non-linear progress."""
        self.setText(formatting.format_time_remaining(expected_seconds) if expected_seconds else "")
        self._expected_seconds, self._start_time = expected_seconds, monotonic()
        self._samples.clear()

    def update_estimate(self, fraction: float) -> None:
        """Update the estimate for a completed `fraction` between 0 and 1."""
        now = monotonic()
        if self._expected_seconds:
            # The weight of the prior estimate falls as `fraction` rises.
            remaining_seconds = (1 - fraction) * (
                (1 - fraction) * self._expected_seconds + now - self._start_time
            )
            self.setText(formatting.format_time_remaining(remaining_seconds))
            return
        self._samples.append((now, fraction))
        while len(self._samples) > 2 and now - self._samples[1][0] > ETA_WINDOW_SECONDS:
            self._samples.popleft()
        oldest_time, oldest_fraction = self._samples[0]
        if now - oldest_time > MIN_ETA_SAMPLE_SECONDS and fraction - oldest_fraction > 0.01:
            self.setText(
                formatting.format_time_remaining(
                    (1 - fraction) * (now - oldest_time) / (fraction - oldest_fraction)
                )
            )


class ProgressView(QFrame):
    """Title, stage, progress bar and ETA widgets. Subclasses provide the layout."""

    busy_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self.title_label = make_label(variant="heading")
        self.stage_label = make_label(variant="muted")
        self._task: Task | None = None
        self.eta_label = EtaLabel()
        self.progress_bar = QProgressBar(textVisible=False, maximum=PROGRESS_BAR_STEPS)
        self.progress_bar.setAccessibleName("Progress")
        for label in (self.title_label, self.stage_label):
            label.setMinimumWidth(1)  # a long file name must not widen the window

    def track_task(self, title: str, task: Task, expected_seconds: float | None = None) -> None:
        """Show the progress of `task` until it finishes or another task is tracked."""
        self._task = task
        self.busy_changed.emit(True)
        self.start_progress(title, expected_seconds)
        task.progress_changed.connect(self.update_progress)
        task.finished.connect(self._on_task_finished)

    def cancel_task(self) -> None:
        """Cancel the tracked task, if any."""
        if self._task:
            self._task.cancel()

    def start_progress(self, title: str, expected_seconds: float | None = None) -> None:
        """Reset the widgets for a new task."""
        self.title_label.setText(title)
        self.eta_label.reset_estimate(expected_seconds)
        self.stage_label.setText("Getting ready")
        self.progress_bar.setValue(0)

    def update_progress(self, stage: str, fraction: float) -> None:
        """Show `stage` and the completed `fraction`, between 0 and 1."""
        self.stage_label.setText(stage)
        self.progress_bar.setValue(round(PROGRESS_BAR_STEPS * fraction))
        self.eta_label.update_estimate(fraction)

    def _on_task_finished(self) -> None:
        if self.sender() is self._task:
            self._task = None
            self.busy_changed.emit(False)


class ProgressBanner(ProgressView):
    """A banner that is visible while its task runs. Its link cancels the task by default."""

    def __init__(
        self,
        action_text: str = "Cancel",
        on_action: Callable[[], object] | None = None,
    ) -> None:
        super().__init__()
        self.hide()
        self.setProperty("look", "notice")
        self.progress_bar.setFixedWidth(240)
        self.action_button = make_button(action_text, on_action or self.cancel_task, "link")
        items = (
            self.title_label,
            self.stage_label,
            None,
            self.eta_label,
            self.progress_bar,
            self.action_button,
        )
        self.setLayout(make_row(*items, spacing=12, margins=BANNER_MARGINS))
        self.busy_changed.connect(self.setVisible)
