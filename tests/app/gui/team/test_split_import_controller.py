import pytest
from PySide6.QtWidgets import QApplication

from tests.support.accessibility import find_accessibility_violations
from tests.support.reviewer_group import ReviewerGroup
from tests.support.window_driver import get_visible_text
from triage_app.core.verdicts import Verdict


@pytest.mark.slow
def test_opened_export_offers_undoable_import(
    driver, two_application_file, tmp_path, starter_model
):
    with ReviewerGroup(tmp_path, starter_model) as group:
        ann = group.add_reviewer("Ann", two_application_file)
        ann.record_decision(0, Verdict.APPROVED, note="Good")
        driver.open_batch(group.export_list(ann))
    banner = driver.window.message_banner
    driver.wait_until(banner.isVisible)
    assert "holds 1 decision" in get_visible_text(banner.message_label)

    banner.action_button.click()
    driver.wait_until_idle()
    preview = QApplication.activeModalWidget()
    assert preview.changes_table.topLevelItem(0).text(2) == "new: approved"
    assert not find_accessibility_violations(preview)
    assert driver.state.session.review_service.refresh_decisions() == []
    driver.press_keys("Return")
    assert driver.state.session.review_service.get_note(0) == "Good"

    driver.trigger_action("Undo the last import")
    driver.press_keys("Return")
    assert "restored 1 application" in get_visible_text(banner.message_label)
    assert driver.state.session.review_service.compute_statistics().reviewed_count == 0
