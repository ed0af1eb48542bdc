import csv
from threading import Event

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QApplication,
    QPlainTextEdit,
    QTreeWidget,
)

from tests.support.window_driver import get_visible_text
from triage_app.core import export
from triage_app.core.config.preferences import BatchFiles, ExportOptions
from triage_app.core.rolling import loading
from triage_app.gui.widgets.theme import DARK_COLOURS, get_theme_colours


def choose_action_file(driver, action, path):
    driver.trigger_action(action)
    driver.choose_file(path)


def drop_urls(window, *urls):
    data, point = QMimeData(), QPointF(300, 300)
    data.setUrls(urls)
    event_arguments = (
        Qt.DropAction.CopyAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier(0),
    )
    enter_event = QDragEnterEvent(point, *event_arguments)
    QApplication.sendEvent(window, enter_event)
    if enter_event.isAccepted():
        QApplication.sendEvent(window, QDropEvent(point, *event_arguments))
    return enter_event.isAccepted()


def block_job(monkeypatch, module, name):
    """Block a job at 50% progress until it is cancelled or the returned event is set."""
    release, original = Event(), getattr(module, name)

    def wait_and_call(*arguments, **options):
        progress = options.get("progress") or arguments[-1]
        while not release.wait(0.01):
            progress.report_stage("Waiting", 0.5)
        return original(*arguments, **options)

    monkeypatch.setattr(module, name, wait_and_call)
    return release


@pytest.mark.slow
def test_sample_opens_and_exports(driver, tmp_path):
    window = driver.window
    assert window.welcome_page.isVisible()
    assert not driver.get_action("Export").isEnabled()
    window.welcome_page.sample_button.click()
    driver.wait_until_idle()
    assert driver.review_page.isVisible()
    assert driver.state.current_application.rank == 1
    assert "invented" in get_visible_text(window.notice_banner.message_label)

    driver.press_keys("Ctrl+E", "Return")
    driver.choose_file(tmp_path / "list")
    with (tmp_path / "list.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == driver.queue_model.rowCount()
    assert rows[0]["id"] == driver.state.current_application.id
    assert rows[0]["main_reasons"]
    assert "list.csv" in get_visible_text(window.message_banner.message_label)


@pytest.mark.slow
def test_select_resources_file_after_opening(driver, two_application_file, tmp_path):
    carts = two_application_file.with_name("resources.csv").rename(tmp_path / "shopping.csv")
    choose_action_file(driver, "Open", two_application_file)
    driver.wait_until_idle()
    driver.click_button("1 more", driver.window)  # the model's warning has priority
    assert "No carts" in get_visible_text(driver.window.notice_banner.message_label)
    assert "None was found" in driver.application_pane.cart_summary_label.text()
    choose_action_file(driver, "Choose a resources file", carts)
    driver.wait_until_idle()
    assert driver.state.current_application.lines
    assert driver.window.notice_banner.isHidden()
    (recent,) = driver.window.preferences.recent_batches
    assert (recent.path, recent.resources_path) == (two_application_file, carts)


def test_dropped_files_open(driver, two_application_file, tmp_path):
    carts = two_application_file.with_name("resources.csv").rename(tmp_path / "March resources.csv")
    assert not drop_urls(driver.window, QUrl("mailto:someone"))
    assert drop_urls(
        driver.window, QUrl.fromLocalFile(carts), QUrl.fromLocalFile(two_application_file)
    )
    driver.wait_until_idle()
    assert driver.state.scored_batch.loaded_batch.resources_path == carts


@pytest.mark.slow
@pytest.mark.parametrize("content", [None, b"\x89PNG\x00\x01\xff", b"colour,size\nred,3\n"])
def test_invalid_file_shows_error_and_keeps_batch(two_application_window, tmp_path, content):
    window, invalid_path = two_application_window.window, tmp_path / "bad.csv"
    if content:
        invalid_path.write_bytes(content)
    original_batch = window.state.scored_batch
    two_application_window.open_batch(invalid_path)
    assert window.error_banner.isVisible()
    assert "bad.csv" in get_visible_text(window.error_banner.message_label)
    assert window.state.scored_batch is original_batch
    assert two_application_window.state.current_application.id == "p1"


@pytest.mark.slow
def test_cancelled_load_keeps_batch_usable(sample_window, two_application_file, monkeypatch):
    window = sample_window.window
    block_job(monkeypatch, loading, "load_queue")
    window.batch_controller.open_files(BatchFiles(path=two_application_file))
    sample_window.wait_until(
        lambda: get_visible_text(window.progress_banner.stage_label) == "Waiting"
    )
    assert (
        window.progress_banner.progress_bar.value()
        == window.progress_banner.progress_bar.maximum() / 2
    )
    sample_window.queue.move_selection(1)
    window.progress_banner.action_button.click()
    sample_window.wait_until_idle()
    assert not window.progress_banner.isVisible()
    assert not window.error_banner.isVisible()
    assert window.state.scored_batch.is_sample
    assert sample_window.state.explanation.id == sample_window.state.current_application.id
    assert sample_window.state.current_application.rank == 2


def test_quit_cancels_load(driver, two_application_file, monkeypatch):
    block_job(monkeypatch, loading, "load_queue")
    driver.window.batch_controller.open_files(BatchFiles(path=two_application_file))
    driver.wait_until(
        lambda: get_visible_text(driver.window.progress_banner.stage_label) == "Waiting"
    )
    assert driver.window.close()
    assert not driver.window.job_runner.is_busy


def test_quit_waits_for_export(two_application_window, tmp_path, monkeypatch):
    window, release = two_application_window.window, block_job(monkeypatch, export, "export_batch")
    window.export_controller.export_rows(tmp_path / "list.csv", None, ExportOptions())
    is_closed, can_open = window.close(), two_application_window.get_action("Open").isEnabled()
    release.set()
    assert not is_closed
    assert not can_open
    two_application_window.wait_until(lambda: not window.isVisible())
    assert (tmp_path / "list.csv").exists()


@pytest.mark.slow
def test_restart_restores_preferences_without_opening_batch(two_application_window):
    for action in ("Dark", "Larger text", "State", "Lowest cost first"):
        two_application_window.trigger_action(action)
    two_application_window.review_page.moveSplitter(520, 1)
    widths = two_application_window.review_page.sizes()
    two_application_window.window.close()

    two_application_window.start_window()
    window = two_application_window.window
    assert get_theme_colours() is DARK_COLOURS
    assert not window.state.has_session()
    window.welcome_page.recent_buttons[0].click()
    two_application_window.wait_until_idle()
    assert two_application_window.state.current_application.id == "p2"
    assert two_application_window.review_page.sizes() == widths
    assert two_application_window.get_action("State").isChecked()
    assert window.preferences.zoom_percent == 110


@pytest.mark.slow
def test_load_report_lists_parse_warnings(driver, two_application_file):
    two_application_file.with_name("resources.csv").write_text(
        "id,description,quantity,price\np1,Lens,1,4\np1,Slides,2,cheap\n"
    )
    driver.open_batch(two_application_file)
    driver.window.notice_banner.action_button.click()
    problems = driver.get_dialog().findChild(QTreeWidget)
    assert problems.findItems("price", Qt.MatchFlag.MatchExactly, 2)


def test_model_button_shows_model_card(sample_window):
    sample_window.window.review_status_bar.model_button.click()
    card_text = sample_window.get_dialog().findChild(QPlainTextEdit).toPlainText()
    assert card_text == sample_window.state.scored_batch.model.card.description


def test_question_mark_lists_shortcuts(driver):
    driver.press_keys("?")
    dialog_text = driver.get_label_text()
    assert "Next application\nJ\n" in dialog_text
    assert "Scroll the application" in dialog_text
    assert all(
        spec.name in dialog_text for spec in driver.window.action_registry.specs if spec.shortcuts
    )


def test_enter_clicks_focused_button(driver):
    driver.press_keys("Tab", "Return", "Ctrl+A", "A")
    assert "Approve in bulk?" in driver.get_label_text()
    driver.press_keys("Shift+Tab", "Return")
    assert (driver.get_dialog(), driver.load_stored_decisions()) == (None, [])


def test_queue_scrolls_to_show_next_rows(sample_window):
    table = sample_window.queue_table
    for key in ["J"] * 14 + ["Down"] * 8:
        sample_window.qtbot.keySequence(table, key)
        assert table.rowAt(table.viewport().height() - 1) > table.current_view_index
