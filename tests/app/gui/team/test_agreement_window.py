import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QApplication

from tests.support.accessibility import find_accessibility_violations
from tests.support.reviewer_group import ReviewerGroup
from tests.support.window_driver import get_visible_text
from triage_app.core.verdicts import Verdict
from triage_app.gui.team.agreement_window import AGREEMENT_TASK
from triage_app.gui.team.resolution_page import CONTENT_TASK
from triage_app.gui.team.statistics_page import AgreementStatisticsPage


def wait_for_agreement_window(driver):
    window = driver.window.team_prompter.agreement_window
    driver.wait_until(
        lambda: (
            not (
                driver.window.scheduler.is_busy(AGREEMENT_TASK, CONTENT_TASK)
                or driver.decision_writer.is_busy
            )
        )
    )
    top_window = QApplication.activeModalWidget() or window
    top_window.activateWindow()
    driver.wait_until(lambda: QApplication.activeWindow() is top_window)
    return window


def press_keys(driver, *keys):
    for key in keys:
        driver.qtbot.keySequence(QApplication.focusWidget(), key)
        wait_for_agreement_window(driver)


def get_resolved_verdicts(window):
    return [
        item.resolution and item.resolution.verdict for item in window.resolution_page.model.items
    ]


@pytest.fixture
def agreement_window(driver, two_application_file, tmp_path, starter_model):
    """The agreement window, after importing opposite decisions on both applications."""
    driver.open_batch(two_application_file)
    with ReviewerGroup(tmp_path, starter_model) as group:
        for name, verdict in (("Ann", Verdict.APPROVED), ("Bob", Verdict.SENT_BACK)):
            member = group.add_reviewer(name, two_application_file)
            for row in (0, 1):
                member.record_decision(
                    row, verdict, ["Other"] if name == "Bob" else [], f"<i>{name}</i>"
                )
            driver.trigger_action("Import decisions")
            driver.choose_file(group.export_list(member))
            driver.press_keys("Return")
    assert "Reviewers disagree on 2." in get_visible_text(
        driver.window.message_banner.message_label
    )
    assert driver.state.session.review_service.compute_statistics().pending_count == 0
    driver.get_action("Agreement and disagreements").trigger()
    return wait_for_agreement_window(driver)


@pytest.mark.slow
def test_resolve_reopen_and_undo_by_keyboard(driver, agreement_window):
    assert (
        "<b>Microscopes</b>"
        in agreement_window.resolution_page.detail_view.text_viewer.toPlainText()
    )
    assert "2 at $80.50" in agreement_window.resolution_page.detail_view.text_viewer.toPlainText()
    assert "“<i>Bob</i>”" in driver.get_label_text(agreement_window)
    press_keys(driver, "R", "Return", "A")
    assert get_resolved_verdicts(agreement_window) == ["sent back", "approved"]
    assert get_visible_text(agreement_window.status_label) == "0 to resolve, 2 resolved."
    decisions = [driver.state.session.review_service.get_decision(row) for row in (0, 1)]
    assert [(decision.reviewer, decision.reasons) for decision in decisions] == [
        ("Sam", ("Other",)),
        ("Sam", ()),
    ]
    press_keys(driver, "K", "A", "J", "X")
    assert get_resolved_verdicts(agreement_window) == ["approved", None]
    press_keys(driver, "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    agreement_window.reload_report()
    assert get_resolved_verdicts(wait_for_agreement_window(driver)) == [None, "sent back"]


@pytest.mark.slow
def test_shortcuts_are_inactive_on_statistics_page(driver, agreement_window):
    agreement_window.tabs.setCurrentIndex(1)
    press_keys(driver, "A")
    assert get_resolved_verdicts(agreement_window) == [None, None]
    assert "Too few pairs" in driver.get_label_text(agreement_window)
    assert (
        agreement_window.findChild(AgreementStatisticsPage).rates_table.topLevelItem(0).text(5)
        == "too few to say"
    )


@pytest.mark.slow
def test_tab_order_follows_reading_order(driver, agreement_window):
    assert find_accessibility_violations(agreement_window) == []
    names = []
    for _ in range(8):
        widget = QApplication.focusWidget()
        names.append(
            widget.text() if isinstance(widget, QAbstractButton) else widget.accessibleName()
        )
        driver.qtbot.keyClick(widget, Qt.Key.Key_Tab)
    assert names == [
        *("Disagreements", "The application", "The reviewers' opinions", "Approve", "Send back"),
        *("Refresh", "Close", "Views"),
    ]


@pytest.mark.slow
def test_resolve_without_open_batch_prompts_for_name(driver, agreement_window):
    driver.window.preferences.reviewer = ""
    driver.window.batch_controller.close_batch()
    wait_for_agreement_window(driver)
    press_keys(driver, "A")
    driver.type_text("Kim")
    press_keys(driver, "Return")
    assert agreement_window.resolution_page.model.items[0].resolution.reviewer == "Kim"


def test_agreement_window_without_decisions(driver):
    assert not driver.get_action("Split this batch").isEnabled()
    driver.get_action("Agreement and disagreements").trigger()
    window = wait_for_agreement_window(driver)
    press_keys(driver, "A", "R", "X", "J")
    assert "No disagreements." in driver.get_label_text(window)


@pytest.mark.slow
def test_split_dialog_writes_one_file_per_reviewer(driver, two_application_file):
    driver.open_batch(two_application_file)
    driver.trigger_action("Split this batch")
    dialog = driver.get_dialog()
    dialog.names_edit.setPlainText("Ann\nann")
    assert not dialog.default_button.isEnabled()
    dialog.names_edit.setPlainText("Ann\n\n Bob ")
    dialog.overlap_spin_box.setValue(50)
    driver.press_keys("Ctrl+Return")
    driver.choose_file(two_application_file.parent)
    assert "1 went to two reviewers" in get_visible_text(driver.window.message_banner.message_label)
    assert two_application_file.with_name("applications-Bob.csv").exists()
