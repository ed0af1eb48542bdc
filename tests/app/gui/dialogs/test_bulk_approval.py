from threading import Event

import pytest

from triage_app.core.checks.checker import BatchChecker
from triage_app.gui.queue.columns import QUEUE_COLUMNS

BATCH = "id,project_title\np1,Globes\np2,Write to ann@school.example\np3,Globes and maps\n"


@pytest.fixture
def batch_file(tmp_path):
    (tmp_path / "batch.csv").write_text(BATCH)
    return tmp_path / "batch.csv"


def list_approved_ids(driver):
    driver.wait_until_idle()
    return sorted(decision.source_id for decision in driver.load_stored_decisions())


def test_bulk_approval_waits_for_checks_and_omits_attention(driver, batch_file, monkeypatch):
    may_finish = Event()
    compute_flags = BatchChecker.compute_flags
    monkeypatch.setattr(
        BatchChecker, "compute_flags", lambda *args: may_finish.wait(30) and compute_flags(*args)
    )
    driver.open_batch(batch_file)
    driver.press_keys("Ctrl+A", "A", "Return")
    assert "Waiting for the checks of 3 applications" in driver.get_label_text()
    assert list_approved_ids(driver) == []

    may_finish.set()
    driver.wait_for_flags()
    assert "1 of the 3 needs attention, and will be left out" in driver.get_label_text()
    assert "Identifying details: 1" in driver.get_label_text()
    driver.click_button("Approve 2 applications")
    assert list_approved_ids(driver) == ["p1", "p3"]


def test_bulk_approval_includes_attention_on_request_and_is_labelled(driver, batch_file):
    driver.open_batch(batch_file)
    driver.wait_for_flags()
    driver.press_keys("Ctrl+A", "A")
    driver.get_dialog().include_checkbox.click()
    driver.click_button("Approve 3 applications")
    assert list_approved_ids(driver) == ["p1", "p2", "p3"]

    status_column = next(column for column in QUEUE_COLUMNS if column.key == "status")
    assert driver.queue_model.get_cell_text(0, status_column) == "Approved in bulk"
    driver.queue.select_row(0)
    driver.wait_until_idle()
    assert "Approved in bulk by" in driver.get_label_text(driver.window)
