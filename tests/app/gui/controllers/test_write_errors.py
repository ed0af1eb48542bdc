from unittest import mock

from tests.support.window_driver import get_visible_text
from triage_app.core.review import ReviewService
from triage_app.core.verdicts import ReviewStatus
from triage_model.errors import TriageError


def test_unhandled_write_error_is_logged_without_message(driver, triage_home):
    driver.window.scheduler.submit_serial("queue", lambda _: int("quokka"))
    driver.wait_until(driver.window.error_banner.isVisible)
    log_text = (triage_home / "errors.log").read_text()
    assert "ValueError" in log_text and "quokka" not in log_text


def test_read_error_after_commit_reports_success(two_application_window):
    with mock.patch.object(
        ReviewService, "refresh_decisions", side_effect=TriageError("The disk is failing.")
    ):
        two_application_window.press_keys("A")
    error_banner = two_application_window.window.error_banner
    expected = "That was saved, but it could not be read back. The disk is failing."
    assert get_visible_text(error_banner.message_label) == expected
    (decision,) = two_application_window.load_stored_decisions()
    error_banner.action_button.click()
    two_application_window.wait_until_idle()
    assert (
        two_application_window.state.require_review_service().statuses[0] == ReviewStatus.APPROVED
    )
    assert two_application_window.load_stored_decisions() == [decision]
