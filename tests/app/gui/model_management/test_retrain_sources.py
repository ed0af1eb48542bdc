"""The wizard with a file of an unknown form."""

from tests.support.grant_form import make_grant_form
from triage_app.gui.model_management.label_dialog import LabelDialog


def test_unmapped_file_is_matched_and_open_file_is_offered(driver, tmp_path):
    path = tmp_path / "past.csv"
    make_grant_form(12, seed=1).to_csv(path, index=False)
    driver.trigger_action("Retrain")
    wizard = driver.window.model_windows.retrain_wizard
    driver.click_button("Add files…", wizard)
    driver.choose_file(path)
    driver.click_button("Continue", wizard)
    driver.click_button("Use these columns")
    driver.wait_until(lambda: wizard.findChild(LabelDialog))
    wizard.findChild(LabelDialog).reject()
    driver.click_button("Remove", wizard)
    driver.open_batch(path)
    driver.click_button("Add the open file", wizard)
    assert [row.path for row in wizard.sources_page.file_rows] == [path]
