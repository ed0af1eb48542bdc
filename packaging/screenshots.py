"""Regenerate the manual's screenshots from the sample: `python packaging/screenshots.py`."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.core.verdicts import Verdict
from triage_app.gui.main_window import MainWindow
from triage_app.gui.queue.filter_bar import FilterBar
from triage_app.gui.queue.table_view import QueueTableView
from triage_app.gui.review.prediction_panel import PredictionPanel
from triage_app.gui.startup import create_qt_application

IMAGE_DIRECTORY = Path(__file__).parent.parent / "docs" / "images"
WINDOW_SIZE = (1366, 768)
# An application with unmentioned cart items, and the verdicts for the rows that precede it.
APPLICATION_TITLE = "Young Authors at Work"
PRECEDING_VERDICTS = (Verdict.APPROVED, Verdict.UNSURE, Verdict.APPROVED, Verdict.APPROVED)


def wait_until(window: MainWindow, condition: Callable[[], object]) -> None:
    while not condition():
        if window.error_banner.isVisible():
            raise SystemExit(window.error_banner.message_label.text())
        QApplication.processEvents()
        time.sleep(0.01)


def capture_screenshots(window: MainWindow) -> None:
    prediction_panel = window.findChild(PredictionPanel)
    table = window.findChild(QueueTableView)
    window.showNormal()
    window.resize(*WINDOW_SIZE)
    window.batch_controller.open_sample()
    wait_until(
        window,
        lambda: (
            prediction_panel.key_count_chart.mean_counts
            and window.findChild(FilterBar).flag_menu.counts
        ),
    )
    titles = window.state.scored_batch.batch.applications["title"].tolist()
    window.queue_panel.move_selection(
        table.model().find_view_index(titles.index(APPLICATION_TITLE)) - len(PRECEDING_VERDICTS)
    )
    for verdict in PRECEDING_VERDICTS:
        window.decision_controller.decide_selection(verdict)
        wait_until(window, lambda: not window.decision_writer.is_busy)
    table.scroll_to_current()
    wait_until(
        window,
        lambda: window.state.explanation and prediction_panel.similar_panel.cases is not None,
    )
    for theme in ("dark", "light"):
        window.preferences_controller.set_theme(theme)
        save_screenshot(window, f"window-{theme}")
    window.decision_controller.decide_selection(Verdict.SENT_BACK)
    dialog = QApplication.activeModalWidget()
    save_screenshot(dialog, "send-back")
    dialog.reject()


def save_screenshot(widget: QWidget, name: str) -> None:
    QApplication.processEvents()
    widget.grab().save(str(IMAGE_DIRECTORY / f"{name}.png"))


def main() -> None:
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["TRIAGE_HOME"] = data_directory
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        create_qt_application()
        window = MainWindow(Preferences(reviewer="Sam"))
        try:
            capture_screenshots(window)
        finally:
            window.close()


if __name__ == "__main__":
    main()
