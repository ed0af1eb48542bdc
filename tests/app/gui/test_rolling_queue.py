"""File > Add to this queue, and reopening the joined queue."""

import csv
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QPushButton

from triage_app.core.checks.flags import CheckFlag
from triage_app.core.config.preferences import BatchFiles, ExportOptions
from triage_app.core.verdicts import ReviewStatus
from triage_resources import SAMPLE_APPLICATIONS_PATH


def write_weeks(tmp_path):
    """Week 2 edits row 0, repeats row 1, and adds a new row and a copy of row 2."""
    table = pd.read_csv(SAMPLE_APPLICATIONS_PATH, dtype=str)
    second = table.iloc[[0, 1, 4, 2]].copy()
    second.loc[0, "project_essay_2"] += " We also need time."
    second.loc[2, "id"] = "copy"
    paths = [tmp_path / name / f"{name}.csv" for name in ("week1", "week2")]
    for path, week in zip(paths, (table[:4], second), strict=True):
        path.parent.mkdir()
        week.to_csv(path, index=False)
        carts = pd.read_csv(SAMPLE_APPLICATIONS_PATH.with_name("resources.csv"), dtype=str)
        carts[carts["id"].isin(week["id"])].to_csv(path.with_name("resources.csv"), index=False)
    return paths


def click_dialog_button(driver, text):
    dialog = QApplication.activeModalWidget()
    (button,) = (item for item in dialog.findChildren(QPushButton) if item.text() == text)
    button.click()
    driver.wait_until_idle()


def locate_file(driver, path):
    click_dialog_button(driver, "Locate…")
    dialog = QApplication.activeModalWidget()
    assert isinstance(dialog, QFileDialog)
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    driver.wait_until_idle()


@pytest.mark.slow
def test_add_file_export_and_reopen_after_move(driver, tmp_path):
    first, second = write_weeks(tmp_path)
    driver.open_batch(first)
    for row in (0, 1):
        driver.queue.select_row(row)
        driver.trigger_action("Approve")
    driver.queue.select_row(3)
    driver.wait_for_flags()
    for expected_message in (
        "Added week2.csv: 2 new, 1 replaced by a later version, 1 unchanged. "
        "1 decided application returned to the queue.",
        "week2.csv adds nothing: 0 new, 0 replaced by a later version, 4 unchanged.",
    ):
        driver.window.added_file_controller.add_file(BatchFiles(path=second))
        driver.wait_until_idle()
        assert driver.window.message_banner.message_label.text() == expected_message
    expected_statuses = [ReviewStatus.CHANGED, ReviewStatus.APPROVED, *[ReviewStatus.TO_REVIEW] * 4]
    assert driver.state.session.queue.statuses.tolist() == expected_statuses
    assert driver.state.current_row == 3
    driver.wait_for_flags()
    masks = driver.state.session.queue.flags.masks
    assert (masks & CheckFlag.DUPLICATE.value).nonzero()[0].tolist() == [2, 5]

    driver.queue.filter_by_status(ReviewStatus.CHANGED)
    driver.trigger_action("Split this batch")
    assert "1 of the 5 applications to review" in driver.get_label_text(driver.get_dialog())
    driver.press_keys("Escape")

    export_path = tmp_path / "export.csv"
    driver.window.export_controller.export_rows(export_path, None, ExportOptions())
    driver.wait_until_idle()
    with export_path.open(encoding="utf-8-sig", newline="") as file:
        assert sorted(row["decision"] for row in csv.DictReader(file)) == [""] * 5 + ["approved"]
    banner = driver.window.message_banner
    with mock.patch.object(QDesktopServices, "openUrl", return_value=True) as open_url:
        banner.action_button.click()
        banner.second_action_button.click()
        export_path.unlink()
        banner.action_button.click()
    opened_paths = [Path(call.args[0].toLocalFile()) for call in open_url.call_args_list]
    assert opened_paths == [export_path, tmp_path]
    assert banner.message_label.text().endswith("has been moved or deleted.")

    driver.queue.clear_search_and_filters()
    driver.wait_until_idle()
    driver.queue.select_row(3)
    assert driver.window.close()
    moved = first.parent.rename(tmp_path / "archive") / first.name
    driver.start_window()
    page = driver.window.welcome_page
    assert page.recent_buttons[0].text() == "week1.csv + 1 file"
    assert page.progress_labels[0].text().startswith("1 of 6 decided")
    page.recent_buttons[0].click()
    driver.wait_until_idle()
    assert QApplication.activeModalWidget().windowTitle() == "week1.csv cannot be found"
    locate_file(driver, second)
    assert "its content differs" in driver.window.error_banner.message_label.text()

    page.recent_buttons[0].click()
    driver.wait_until_idle()
    locate_file(driver, moved)
    assert driver.state.session.queue.statuses.tolist() == expected_statuses
    assert driver.state.current_row == 3
    driver.wait_for_flags()
    assert driver.state.session.queue.flags.masks.tolist() == masks.tolist()
    (recent,) = driver.window.preferences.recent_batches
    assert recent.list_paths() == [moved, second]

    driver.trigger_action("Close batch")
    second.unlink()
    page.recent_buttons[0].click()
    driver.wait_until_idle()
    click_dialog_button(driver, "Skip it this time")
    assert len(driver.state.scored_batch.batch) == 4
    assert driver.window.preferences.recent_batches == [recent]
