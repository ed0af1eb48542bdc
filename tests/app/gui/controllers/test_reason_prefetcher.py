import csv
from threading import Event

import numpy as np

from triage_app.core.config.preferences import ExportOptions
from triage_app.gui.controllers.reason_prefetcher import IDLE_DELAY_MS
from triage_model.explanation import explain


def test_export_uses_prefetched_reasons(two_application_window, monkeypatch, tmp_path):
    two_application_window.wait_until(
        lambda: two_application_window.window.reason_prefetcher.is_finished
    )
    monkeypatch.setattr(explain, "compute_top_reasons", lambda *_: 1 / 0)
    path = tmp_path / "list.csv"
    two_application_window.window.export_controller.export_rows(path, None, ExportOptions())
    two_application_window.wait_until_idle()
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [bool(row["main_reasons"]) for row in csv.DictReader(file)] == [True, True]


def test_prefetch_waits_for_other_tasks(driver, two_application_file):
    released = Event()
    prefetcher = driver.window.reason_prefetcher
    driver.window.scheduler.submit_latest("other", lambda _: released.wait(30))
    driver.open_batch(two_application_file)
    driver.wait_for_flags()
    driver.qtbot.wait(2 * IDLE_DELAY_MS)
    assert driver.state.session.scored_batch.top_reasons.get_reasons(np.arange(0)).null_count == 2
    released.set()
    driver.wait_until(lambda: prefetcher.is_finished)
    assert driver.state.session.scored_batch.top_reasons.get_reasons(np.arange(0)).null_count == 0
