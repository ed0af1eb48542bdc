"""Qt can start only once per process, so each test uses a subprocess."""

import os
import subprocess
import sys

import pytest

LAUNCH = """
import sys
{prepare}
from triage_app.gui.startup import run_gui
from triage_model.errors import TriageError
try:
    sys.exit(run_gui(None, None))
except TriageError as error:
    print(error)
"""
FAIL_THEN_REPORT = """
from PySide6.QtCore import QTimer
from triage_app.gui.main_window import MainWindow

loaded_early = []

def report(window):
    if "triage_model.explanation.explain" not in sys.modules:
        return QTimer.singleShot(50, lambda: report(window))
    print(window.error_banner.isVisible(), *loaded_early)
    window.close()

def show(window):
    window.setVisible(True)
    loaded_early.extend({"numpy", "pandas", "lightgbm"} & set(sys.modules))
    QTimer.singleShot(50, lambda: 1 / 0)
    QTimer.singleShot(100, lambda: report(window))

MainWindow.show = show
"""


def launch_gui(prepare="", **variables):
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {
        name: value for name, value in os.environ.items() if name not in display_variables
    }
    process = subprocess.run(
        [sys.executable, "-c", LAUNCH.format(prepare=prepare)],
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@pytest.mark.slow
def test_startup_defers_imports_and_survives_error():
    assert launch_gui(FAIL_THEN_REPORT, QT_QPA_PLATFORM="offscreen") == "True"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_startup_without_display_suggests_cli():
    message = launch_gui()
    assert "no display" in message
    assert "triage score" in message


def test_startup_without_qt_names_missing_library():
    assert "library that is missing" in launch_gui("sys.modules['PySide6.QtWidgets'] = None")
