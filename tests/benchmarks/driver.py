"""Run a script against the real application, from inside its event loop."""

import json
import os
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from tests.benchmarks.results import Result, get_peak_bytes
from triage_app import cli
from triage_app.gui import startup

TICK_INTERVAL_MS = 3
TIMEOUT_SECONDS = 1800
# A script yields conditions. It resumes once the condition is true and the window has painted.
Script = Iterator[Callable[[], object]]


class Driver:
    """Advances a script on timer ticks. The longest gap between ticks is the longest stall."""

    def __init__(self, results_path: Path) -> None:
        self.is_recording = True
        self._results_path = results_path
        self._condition: Callable[[], object] = lambda: True
        self._last_tick_time = self._waiting_since = time.perf_counter()
        self._max_stall = self._max_cpu_stall = 0.0
        self._cpu_time = time.thread_time()

    def run(self, script: Script) -> None:
        """Start Triage through its normal entry point, and run `script`."""
        create_application = startup.create_qt_application

        def create_application_with_timer() -> QApplication:
            application = create_application()
            timer = QTimer(
                application, interval=TICK_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer
            )
            timer.timeout.connect(lambda: self._on_tick(script))
            timer.start()
            return application

        startup.create_qt_application = create_application_with_timer
        del sys.argv[1:]
        cli.main()

    @contextmanager
    def measure_time(
        self, label: str, get_seconds: Callable[[], float] | None = None
    ) -> Iterator[None]:
        """Record the duration of the block, or the result of `get_seconds` if it is given."""
        start, self._max_stall, self._max_cpu_stall = time.perf_counter(), 0.0, 0.0
        yield
        self.record_result(
            label, get_seconds() if get_seconds else time.perf_counter() - start, self._max_stall
        )

    def record_result(self, label: str, seconds: float, stall: float | None = None) -> None:
        """Append a result to the results file, with the process's peak memory so far."""
        if not self.is_recording:
            return
        peak = get_peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
        cpu_stall = None if stall is None else self._max_cpu_stall
        result = Result(f"Window: {label}", seconds, peak, stall, cpu_stall)
        with self._results_path.open("a") as file:
            print(json.dumps(asdict(result)), file=file)

    def _on_tick(self, script: Script) -> None:
        try:
            if is_ready := self._condition():
                QApplication.sendPostedEvents()  # Runs the pending layout and paint.
            now = time.perf_counter()
            self._max_stall, self._last_tick_time = (
                max(self._max_stall, now - self._last_tick_time),
                now,
            )
            cpu_time = time.thread_time()
            self._max_cpu_stall = max(self._max_cpu_stall, cpu_time - self._cpu_time)
            self._cpu_time = cpu_time
            if is_ready:
                self._condition, self._waiting_since = next(script, lambda: False), now
            elif now - self._waiting_since > TIMEOUT_SECONDS:
                raise TimeoutError(f"Timed out waiting for {self._condition!r}")
        except Exception:  # The window's exception hook would only display it.
            traceback.print_exc()
            os._exit(1)
