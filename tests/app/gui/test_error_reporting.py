from threading import Thread

import pytest
from PySide6.QtWidgets import QPlainTextEdit

from tests.support.window_driver import get_visible_text
from triage_app.core.rolling import loading


def raise_with_text(text):
    raise KeyError(text)


@pytest.mark.slow
def test_unexpected_error_omits_applicant_text(
    two_application_window, two_application_file, monkeypatch, triage_home
):
    essay, log = two_application_window.get_application_text(), triage_home / "errors.log"
    monkeypatch.setattr(loading, "load_queue", lambda *_, **__: raise_with_text(essay))
    two_application_window.open_batch(two_application_file)
    assert str(log) in get_visible_text(two_application_window.window.error_banner.message_label)
    two_application_window.window.error_banner.action_button.click()
    details = two_application_window.get_dialog().findChild(QPlainTextEdit).toPlainText()
    for report in (details + two_application_window.get_label_text(), log.read_text()):
        assert "KeyError" in report
        assert "raise_with_text" in report
        assert "pond water" not in report
    two_application_window.click_button("Close")
    two_application_window.trigger_action("Approve")
    assert [decision.source_id for decision in two_application_window.load_stored_decisions()] == [
        "p1"
    ]


def test_thread_error_is_shown_without_writable_log(driver, triage_home):
    (triage_home / "errors.log").mkdir()
    error_banner = driver.window.error_banner
    with error_banner.install_exception_hooks():
        thread = Thread(target=raise_with_text, args=["anything"])
        thread.start()
        thread.join()
    driver.wait_until(error_banner.isVisible)
    assert "log could not be written" in get_visible_text(error_banner.message_label)
