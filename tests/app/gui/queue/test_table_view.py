from datetime import date, timedelta
from threading import Event

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from tests.support.window_driver import get_visible_text
from triage_app.core.checks.checker import BatchChecker
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui.queue import panel
from triage_app.gui.queue.columns import QUEUE_COLUMNS
from triage_app.gui.queue.row_painter import QueueRowPainter


def click_column_header(driver, name):
    header = driver.queue_table.horizontalHeader()
    point = header.rect().center()
    point.setX(
        header.sectionViewportPosition([column.name for column in QUEUE_COLUMNS].index(name)) + 20
    )
    driver.qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=point)
    driver.wait_until_idle()


def test_queue_model_passes_model_tester(two_application_window, qtmodeltester):
    qtmodeltester.check(two_application_window.queue_model)
    two_application_window.search_queue("kayak")
    assert two_application_window.queue_model.rowCount() == 1
    two_application_window.trigger_action("Close batch")
    assert two_application_window.queue_model.rowCount() == 0


@pytest.mark.slow
def test_header_click_sorts_and_reverses(sample_window):
    costs = sample_window.state.scored_batch.batch.applications["total_cost"]
    click_column_header(sample_window, "Chance")
    assert sample_window.state.current_application.rank == len(costs)
    click_column_header(sample_window, "Cost")
    assert sample_window.state.current_application.total_cost == costs.min()
    click_column_header(sample_window, "Cost")
    assert sample_window.state.current_application.total_cost == costs.max()
    assert get_visible_text(sample_window.queue.heading.sort_button).startswith(
        "Highest cost first"
    )


def test_queue_accepts_decisions_before_flags_are_computed(
    driver, two_application_file, monkeypatch
):
    release_event = Event()
    compute_flags = BatchChecker.compute_flags
    monkeypatch.setattr(
        BatchChecker, "compute_flags", lambda *args: release_event.wait(30) and compute_flags(*args)
    )
    driver.open_batch(two_application_file)
    driver.press_keys("A")
    counts = driver.filter_bar.flag_menu.counts
    release_event.set()
    assert (len(driver.load_stored_decisions()), counts) == (1, None)
    driver.wait_for_flags()
    assert "Items never mentioned" in driver.queue_model.index(1, 0).data()


def test_queue_order_follows_sort_and_deadline(driver, two_application_file):
    header = "id,project_title,project_essay_1,project_submitted_datetime\n"
    today = date.today()
    lines = [f"p{days},Title {days},We read.,{today - timedelta(days)}\n" for days in (2, 40, 9)]
    two_application_file.write_text(header + "".join(lines))
    driver.open_batch(two_application_file)
    driver.trigger_action("Least certain first")
    probabilities = driver.state.session.scored_batch.probabilities
    assert abs(driver.state.current_application.probability - 0.5) == abs(probabilities - 0.5).min()
    driver.trigger_action("Newest first")
    assert "waiting 2 days" in driver.get_application_text()
    driver.set_preferences(deadline=30)
    assert driver.queue_model.rows.tolist() == [1, 0, 2]
    driver.press_keys("Home")
    assert "overdue, waiting 40 days" in driver.get_application_text()
    driver.press_keys("O")
    assert "to go, 1 overdue" in driver.get_label_text()


@pytest.mark.slow
def test_decision_repaints_changed_rows_only(sample_window, monkeypatch):
    sample_window.wait_for_flags()
    sample_window.queue_table.viewport().repaint()
    QApplication.processEvents()
    painted_rows, paint_row = set(), QueueRowPainter.paint_row

    def record_row(painter, row, area):
        painted_rows.add(row)
        paint_row(painter, row, area)

    monkeypatch.setattr(QueueRowPainter, "paint_row", record_row)
    rows = sample_window.queue_model.rows.tolist()
    # As when a write also loads another process's decision.
    sample_window.state.session.record_decision(rows[4], Verdict.APPROVED, (), "", False)
    sample_window.press_keys("A")
    sample_window.wait_until(lambda: len(painted_rows) >= 3)
    assert painted_rows == {rows[0], rows[1], rows[4]}


def test_next_pending_row_is_found_beyond_first_scanned_block(sample_window, monkeypatch):
    monkeypatch.setattr(panel, "MIN_SCAN_ROWS", 1)
    rows = sample_window.queue_model.rows
    queue = sample_window.state.session.queue
    queue.statuses = statuses = queue.statuses.copy()
    statuses[rows] = ReviewStatus.APPROVED
    statuses[rows[[0, 9, 30]]] = ReviewStatus.TO_REVIEW
    for expected_index in (9, 30, 0):
        sample_window.queue.select_next_pending()
        assert sample_window.state.current_row == rows[expected_index]
