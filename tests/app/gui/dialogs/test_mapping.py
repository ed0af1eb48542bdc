import pytest
from PySide6.QtCore import Qt
from xlsxwriter import Workbook

from tests.support.window_driver import get_visible_text


@pytest.fixture
def unmapped_file(tmp_path):
    path = tmp_path / "foreign.csv"
    path.write_text(
        "Ref,Headline,Story,Pitch,Budget\n"
        "007,<b>Kites</b>,We will fly kites.,We will measure the wind.,120\n"
        "008,Drums,We will drum.,We will count beats.,80\n"
    )
    return path


def select_target(driver, header, title):
    dialog = driver.get_dialog()
    dialog.table.setCurrentItem(dialog.table.findItems(header, Qt.MatchFlag.MatchExactly)[0])
    driver.qtbot.keySequence(dialog.table, "Space")
    next(action for action in dialog.target_menu.actions() if action.text() == title).trigger()
    dialog.target_menu.close()
    driver.activate_top_window()


@pytest.mark.slow
def test_mapping_is_saved_and_can_be_deleted(driver, unmapped_file):
    driver.open_batch(unmapped_file)
    item = driver.get_dialog().table.topLevelItem(1)
    assert item.text(1).startswith("<b>Kites</b>")
    assert (item.text(2)[:5], item.text(3)) == ("Title", "a guess")
    select_target(driver, "Pitch", "Question: background")
    select_target(driver, "Budget", "Category")
    driver.press_keys("Return")
    assert driver.state.scored_batch.loaded_batch.headers_by_column == {
        "id": "Ref",
        "project_title": "Headline",
        "text_story": "Story",
        "text_pitch": "Pitch",
        "extra_budget": "Budget",
    }

    driver.restart_window(unmapped_file)
    assert "remembered" in driver.state.scored_batch.loaded_batch.summary
    driver.trigger_action("Match the columns")
    driver.click_button("Forget what was remembered")
    driver.wait_until_idle()
    driver.get_dialog().reject()
    driver.open_batch(unmapped_file)
    assert "no column of text" in get_visible_text(driver.window.error_banner.message_label)


@pytest.mark.slow
def test_mapping_is_suggested_for_similar_header(driver, two_application_file):
    two_application_file.write_text(
        two_application_file.read_text("utf-8").replace("project_essay_2", "Essay"), "utf-8"
    )
    driver.open_batch(two_application_file)
    notice_banner = driver.window.notice_banner
    assert "“Essay”" in notice_banner.message_label.text()
    notice_banner.action_button.click()
    driver.wait_until_idle()
    driver.get_dialog().remember_checkbox.click()
    driver.press_keys("Return")
    assert driver.state.scored_batch.loaded_batch.headers_by_column["project_essay_2"] == "Essay"
    assert notice_banner.isHidden()
    driver.open_batch(two_application_file)
    assert not notice_banner.isHidden()


def test_mapping_requires_text_column_and_applies_when_save_fails(driver, unmapped_file, full_disk):
    unmapped_file.write_text("Pitch,Budget\nMeasure wind.,120\n")
    driver.open_batch(unmapped_file)
    assert not driver.get_dialog().default_button.isEnabled()
    select_target(driver, "Pitch", "Question: a summary")
    with full_disk():
        driver.press_keys("Return")
    assert "No space left" in get_visible_text(driver.window.error_banner.message_label)
    driver.click_button("Use them this once", driver.window.error_banner)
    driver.wait_until_idle()
    assert "Measure wind" in driver.get_application_text()


def test_choosing_sheet_previews_and_opens_it(driver, tmp_path):
    path = tmp_path / "rounds.xlsx"
    with Workbook(path) as workbook:
        for name, header in (("Spring", "Why now?"), ("R&D", "Describe your idea")):
            workbook.add_worksheet(name).write_column(0, 0, [header, f"A {name} kite festival."])
    driver.open_batch(path)
    dialog = driver.get_dialog()
    assert dialog.targets == {"Why now?": "request"}
    dialog.options_bar.sheet_menu.actions()[1].trigger()
    driver.wait_until_idle()
    assert dialog.targets == {"Describe your idea": "request"}
    driver.press_keys("Return")
    assert "A R&D kite festival." in driver.get_application_text()


@pytest.mark.slow
def test_guessed_encoding_named_and_choice_remembered(driver, tmp_path):
    path = tmp_path / "may.csv"
    path.write_bytes("id,project_title,project_essay_2\np1,Łódź,We draw maps.\n".encode("cp1250"))
    driver.open_batch(path)
    assert "encoding was guessed" in driver.get_label_text(driver.window.notice_banner)
    driver.trigger_action("Match the columns")
    encoding_box = driver.get_dialog().options_bar.encoding_box
    encoding_box.setCurrentIndex(encoding_box.findData("cp1250"))
    encoding_box.activated.emit(encoding_box.currentIndex())
    driver.wait_until_idle()
    driver.press_keys("Return")
    driver.restart_window(path)
    assert "Łódź" in driver.get_application_text()
