import pytest

from tests.support.window_driver import get_visible_text
from triage_app.core.verdicts import ReviewStatus


@pytest.mark.slow
def test_late_carts_requeue_flagged_applications(driver, two_application_file, tmp_path):
    carts = (two_application_file.parent / "resources.csv").rename(tmp_path / "carts.csv")
    driver.open_batch(two_application_file)
    driver.press_keys("A", "A")
    driver.window.batch_controller.reopen_with_resources(carts)
    driver.wait_until_idle()
    assert "2 decided applications returned to the queue" in get_visible_text(
        driver.window.message_banner.message_label
    )
    driver.click_button("Show them", driver.window.message_banner)
    driver.wait_until_idle()
    assert list(driver.filter_bar.build_filter("").statuses) == [ReviewStatus.CHANGED]
    assert (
        "before this cart arrived" in driver.get_application_text()
        and "never mentioned" in driver.get_application_text()
    )
    driver.press_keys("U", "U")
    driver.window.batch_controller.reopen_with_resources(carts)
    driver.wait_until_idle()
    assert not driver.window.message_banner.isVisible()
