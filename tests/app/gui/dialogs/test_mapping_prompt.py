def test_dialog_opens_when_only_title_has_standard_name(driver, tmp_path):
    path = tmp_path / "form.csv"
    path.write_text("Project title,Why now?\nKites,The wind is rising.\n")
    driver.open_batch(path)
    assert driver.get_dialog().targets == {"Project title": "project_title", "Why now?": "request"}
