"""Time user actions in the real window. Arguments: RESULTS_PATH STARTED_AT FILE STEP..."""

from __future__ import annotations

import re
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QThread, QUrl
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMainWindow,
    QPlainTextEdit,
    QPushButton,
)

from tests.benchmarks.dashboard import time_dashboard_and_history
from tests.benchmarks.driver import Driver, Script
from tests.benchmarks.rolling import time_adding_file, time_reopening_decided
from triage_app.core.config.paths import get_data_directory
from triage_app.core.config.preferences import BatchFiles, ExportFormat, ExportOptions, SortOrder
from triage_app.core.verdicts import Verdict
from triage_app.gui.actions.spec import ActionId
from triage_model.config import Preset

if TYPE_CHECKING:
    from triage_app.gui.main_window import MainWindow
    from triage_app.gui.widgets.banners import Banner

MAX_KEY_PRESSES = 60
# The short pauses exercise explanation prefetching. During the long one, idle jobs resume.
PAUSE_SECONDS = (0.25, 0.25, 1)
SEARCH_QUERIES = ("books", "science hands", '"my students love"', "xylophone")


def run_steps(driver: Driver, started_at: float, file: Path, steps: list[str]) -> Script:
    """Open `file` and run `steps`. Startup is recorded only if `steps` includes "open"."""
    driver.is_recording = "open" in steps
    yield _list_exposed_windows
    driver.record_result("on screen", time.time() - started_at)
    from triage_app.gui.main_window import MainWindow

    (window,) = _list_exposed_windows()
    assert isinstance(window, MainWindow)
    user = SimulatedUser(driver, window, file)
    yield from user.wait_for_preloading()
    if "retrain" not in steps:
        yield from user.abort_on_error(user.open_batch())
    driver.is_recording = True
    scripts = {
        "checks": user.wait_for_checks,
        "reasons": user.wait_for_reasons,
        "find": user.query_queue,
        "csv": user.export_csv,
        "xlsx": user.export_xlsx,
        "reopen": user.reopen_batch,
        "keys": user.approve_by_keyboard,
        "dashboard": partial(time_dashboard_and_history, driver, window),
        "add": partial(time_adding_file, driver, window),
        "decided": partial(time_reopening_decided, driver, window),
        "read_oversized": user.read_oversized,
        "retrain": user.retrain_model,
    }
    for step in steps:
        if step != "open":
            yield from user.abort_on_error(scripts[step]())
    window.close()


def _list_exposed_windows() -> list[QMainWindow]:
    windows = (
        widget for widget in QApplication.topLevelWidgets() if isinstance(widget, QMainWindow)
    )
    return [
        widget for widget in windows if widget.isVisible() and widget.windowHandle().isExposed()
    ]


def _check_condition(error_banner: Banner, condition: Callable[[], object]) -> object:
    """Evaluate `condition`, or raise RuntimeError if `error_banner` is visible."""
    if error_banner.isVisible():
        raise RuntimeError(error_banner.message_label.text())
    return condition()


class SimulatedUser:
    """The benchmark's steps, each a script that acts on the window and records its time."""

    def __init__(self, driver: Driver, window: MainWindow, file: Path) -> None:
        self._measure_time, self._window, self._file = driver.measure_time, window, file
        self._state = window.state
        self._queue = window.queue_panel
        self._search_edit, self._filter_bar = self._queue.toolbar_controls
        self._ranked_at = 0.0
        window.preferences.reviewer = "Benchmark"
        window.scheduler.unhandled_failure.connect(traceback.print_exception)

    def abort_on_error(self, script: Script) -> Script:
        return (
            partial(_check_condition, self._window.error_banner, condition) for condition in script
        )

    def wait_for_preloading(self) -> Script:
        with self._measure_time("libraries and model loaded, in the background"):
            yield QThread.currentThread().loopLevel
            preloading_finished = Event()
            self._window.scheduler.submit_exclusive(lambda _: preloading_finished.set())
            yield preloading_finished.is_set

    def open_batch(self, label: str = "open, to the ranked queue") -> Script:
        with self._measure_time(label):
            self._window.batch_controller.open_files(BatchFiles(path=self._file))
            yield lambda: self._state.current_application
        self._ranked_at = time.perf_counter()
        with self._measure_time("then the first application explained"):
            yield lambda: self._state.analysis

    def reopen_batch(self) -> Script:
        self._window.action_registry[ActionId.CLOSE_BATCH].trigger()
        yield lambda: not self._state.session
        yield from self.open_batch("reopen, from the cache")
        with self._measure_time("then the lanes, from the cache", self._get_seconds_since_ranking):
            yield self._state.has_flags

    def wait_for_checks(self) -> Script:
        with self._measure_time(
            "checks and copies, from the ranked queue", self._get_seconds_since_ranking
        ):
            yield self._has_check_results

    def wait_for_reasons(self) -> Script:
        if self._should_prefetch_reasons():
            with self._measure_time(
                "main reasons, from the ranked queue", self._get_seconds_since_ranking
            ):
                yield lambda: self._window.reason_prefetcher.is_finished

    def query_queue(self) -> Script:
        from triage_app.gui.controllers.batch_checks import BATCH_CHECKS_KEY
        from triage_app.gui.queue.columns import DEFAULT_SORT_LABELS

        def run_search(text: str) -> None:
            self._search_edit.setText(text)
            self._queue.reload_rows()  # Skips the debounce delay.

        yield self._has_check_results
        yield lambda: not self._window.scheduler.is_busy(BATCH_CHECKS_KEY)  # the search index
        queue, filters = self._queue, self._filter_bar
        value_menus = (
            filters.status_menu,
            filters.subject_menu,
            filters.grade_menu,
            filters.state_menu,
            filters.flag_menu,
        )
        actions_by_kind: dict[str, list[Callable[[], None]]] = {
            "sort": [
                partial(queue.set_sort_order, order)
                for order in (*DEFAULT_SORT_LABELS, SortOrder())
            ],
            "filter": [
                *(
                    partial(menu.select_values, next(iter(menu.counts)))
                    for menu in value_menus
                    if menu.counts
                ),
                partial(filters.probability_menu.select_values, (50, 74)),
                partial(filters.cost_menu.select_values, (251, 500)),
            ],
            "search": [partial(run_search, text) for text in SEARCH_QUERIES],
        }
        for kind, actions in actions_by_kind.items():
            durations: list[float] = []
            with self._measure_time(f"{kind}, slowest of {len(actions)}", partial(max, durations)):
                for action in actions:
                    start = time.perf_counter()
                    action()
                    yield lambda: queue.is_up_to_date
                    durations.append(time.perf_counter() - start)
                    queue.clear_search_and_filters()
                    yield lambda: queue.is_up_to_date and self._state.analysis

    def export_csv(self) -> Script:
        return self._time_export("csv")

    def export_xlsx(self) -> Script:
        return self._time_export("xlsx")

    def approve_by_keyboard(self) -> Script:
        state, durations = self._state, list[float]()
        assert state.session
        press_count = min(MAX_KEY_PRESSES, len(state.session.scored_batch.batch) // 2)
        label = f"Approve to the next application explained, 95th percentile of {press_count}"
        with self._measure_time(
            label, lambda: statistics.quantiles(durations, n=20, method="inclusive")[-1]
        ):
            for pause in islice(cycle(PAUSE_SECONDS), press_count):
                yield from self._time_approval(pause, durations)
        assert (~state.session.queue.pending_mask).sum() == press_count

    def read_oversized(self) -> Script:
        """Read, mark, page, search, decide and compare the applications of an oversized case."""
        from triage_app.gui.review.application_pane import ApplicationPane
        from triage_app.gui.review.prediction_panel import PredictionPanel
        from triage_app.gui.widgets.text_loader import TextLoader

        state, window = self._state, self._window
        pane = window.findChild(ApplicationPane)
        prediction_panel = window.findChild(PredictionPanel)
        assert pane and prediction_panel

        def show_dialog(open_dialog: Callable[[], object]) -> Script:
            open_dialog()
            yield QApplication.activeModalWidget
            dialog = QApplication.activeModalWidget()
            assert isinstance(dialog, QDialog)
            yield lambda: not any(loader.isActive() for loader in dialog.findChildren(TextLoader))
            for text_edit in dialog.findChildren(QPlainTextEdit):
                text_edit.moveCursor(QTextCursor.MoveOperation.End)
                yield lambda: True
            dialog.reject()
            yield lambda: True

        with self._measure_time("checks, marks, next part and search"):
            yield lambda: self._has_check_results() and state.analysis
            pane.highlight_next_finding()
            yield lambda: True
            for view in (pane.essay_view, pane.cart_view):
                for link in re.findall(r'href="(part:1#\w+)"', view.toHtml())[:1]:
                    yield lambda: True
                    view.anchorClicked.emit(QUrl(link))
            yield lambda: True
            self._search_edit.setText("o")
            yield lambda: self._queue.is_up_to_date
            self._queue.clear_search_and_filters()
            yield lambda: self._queue.is_up_to_date and state.analysis
        with self._measure_time("send back, decide, compare and history"):
            yield from show_dialog(
                partial(window.decision_controller.decide_selection, Verdict.SENT_BACK)
            )
            row = state.current_row
            window.decision_controller.decide_selection(Verdict.APPROVED)
            yield lambda: state.current_row != row and state.analysis
            yield lambda: prediction_panel.similar_panel.cases is not None
            for case in prediction_panel.similar_panel.cases or ():
                yield from show_dialog(
                    partial(prediction_panel.similar_panel.comparison_requested.emit, case)
                )
            if window.dialog_controller.has_duplicates():
                yield from show_dialog(window.dialog_controller.show_duplicates)
            yield from show_dialog(window.dialog_controller.show_history)

    def retrain_model(self) -> Script:
        self._window.action_registry[ActionId.RETRAIN].trigger()
        wizard = self._window.model_windows.retrain_wizard

        def click_button(title: str) -> Script:
            buttons = wizard.findChildren(QPushButton)
            (button,) = (child for child in buttons if child.text() == title)
            yield button.isVisible
            assert button.isEnabled(), f"“{title}” is disabled for this batch."
            button.click()

        def guard_condition(condition: Callable[[], object]) -> Callable[[], object]:
            return partial(_check_condition, wizard.error_banner, condition)

        yield from click_button("Add files…")
        yield QApplication.activeModalWidget
        file_dialog = QApplication.activeModalWidget()
        assert isinstance(file_dialog, QFileDialog)
        name_edit = file_dialog.findChild(QLineEdit, "fileNameEdit")
        assert name_edit, (
            "This step needs Qt's own file dialog, as on the offscreen and xcb platforms."
        )
        name_edit.setText(str(self._file))
        file_dialog.accept()
        assert wizard.sources_page.file_rows
        with self._measure_time("retrain, reading the data"):
            yield from click_button("Continue")
            yield guard_condition(wizard.preset_page.isVisible)
        wizard.preset_page.preset_buttons[Preset.QUICK].click()
        with self._measure_time("retrain `quick`, from the click to the comparison"):
            yield from click_button("Start training")
            yield guard_condition(lambda: wizard.candidate)
        wizard.candidate = None  # Otherwise closing asks for confirmation.

    def _time_approval(self, pause: float, durations: list[float]) -> Script:
        row, due_time = self._state.current_row, time.perf_counter() + pause
        yield lambda: time.perf_counter() >= due_time
        QTest.keyClick(self._window.windowHandle(), Qt.Key.Key_A)
        yield lambda: self._state.current_row != row and self._state.analysis
        # Measured from `due_time`, because a real key press also waits for a busy event loop.
        durations.append(time.perf_counter() - due_time)

    def _time_export(self, file_format: ExportFormat) -> Script:
        yield lambda: self._has_check_results() and self._window.reason_prefetcher.is_finished
        options = ExportOptions(
            file_format=file_format, include_reasons=self._should_prefetch_reasons()
        )
        path = get_data_directory().with_name(f"export.{file_format}")
        reasons_label = "with" if options.include_reasons else "without"
        with self._measure_time(f"export {file_format.upper()}, {reasons_label} main reasons"):
            self._window.export_controller.export_rows(path, None, options)
            yield self._window.message_banner.isVisible

    def _has_check_results(self) -> bool:
        return self._filter_bar.flag_menu.counts is not None

    def _get_seconds_since_ranking(self) -> float:
        return time.perf_counter() - self._ranked_at

    def _should_prefetch_reasons(self) -> bool:
        from triage_app.core.scoring.top_reasons import MAX_PREFETCH_ROWS

        assert self._state.scored_batch
        return len(self._state.scored_batch.batch) <= MAX_PREFETCH_ROWS


if __name__ == "__main__":
    results_path, started_at, file, *steps = sys.argv[1:]
    driver = Driver(Path(results_path))
    driver.run(run_steps(driver, float(started_at), Path(file), steps))
