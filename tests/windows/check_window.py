"""The window opens a batch and records a decision on Qt's Windows platform."""

from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication

from tests.support.window_driver import WindowDriver
from triage_app.core.config.preferences import Preferences
from triage_app.core.verdicts import Verdict
from triage_resources import SAMPLE_APPLICATIONS_PATH


# Qt warns about each Windows service that Wine lacks.
@pytest.mark.qt_log_level_fail("CRITICAL")
def test_approve_with_key(qtbot):
    assert QApplication.platformName() == "windows"
    batch_path = Path("été.csv").absolute()
    batch_path.write_bytes(SAMPLE_APPLICATIONS_PATH.read_bytes())
    Preferences(reviewer="Zoë").save_to_disk()
    driver = WindowDriver(qtbot)
    driver.open_batch(batch_path)
    driver.press_keys("A")
    (decision,) = driver.load_stored_decisions()
    assert (decision.verdict, decision.reviewer) == (Verdict.APPROVED, "Zoë")
    assert driver.state.explanation
