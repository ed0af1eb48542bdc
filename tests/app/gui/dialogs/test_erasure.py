import pytest
from PySide6.QtWidgets import QTreeWidget

from triage_app.core.config.unsent_note import UnsentNote, save_unsent_note
from triage_app.core.review import erasure

BATCH_CSV = """id,teacher_id,project_submitted_datetime,project_title
p1,0Xa,2026-03-02 09:00,<b>Quokka</b> puppets
p2,0xA,2026-03-03 09:00,Walrus posters
p3,0Xa,2026-04-11 09:00,Quokka books
p4,0Xa,2026-04-12 09:00,Quokka maps
"""


@pytest.mark.slow
def test_erase_dialog_lists_one_applicant_and_purges_all_files(
    driver, tmp_path, triage_home, monkeypatch
):
    monkeypatch.setattr(erasure, "find_models_trained_on", lambda *_, **__: ["Spring"])
    (tmp_path / "may.csv").write_text(BATCH_CSV)
    driver.open_batch(tmp_path / "may.csv")
    for row in range(3):
        driver.queue.select_row(row)
        driver.wait_until_idle()
        driver.press_keys("A")
    save_unsent_note(UnsentNote(application=("p4", "Quokka maps"), reasons=(), text="Dear quokka"))
    driver.queue.select_row(0)
    driver.wait_until_idle()

    driver.trigger_action("Erase this applicant's text")
    table = driver.get_dialog().findChild(QTreeWidget)
    assert [table.topLevelItem(index).text(0) for index in range(table.topLevelItemCount())] == [
        "p1",
        "p3",
    ]
    assert "“Spring”" in driver.get_label_text()
    driver.click_button("Erase")
    driver.wait_until_idle()

    files = [path for path in triage_home.rglob("*") if path.is_file()]
    stored_bytes = b"".join(path.read_bytes() for path in files).lower()
    assert b"quokka" not in stored_bytes and b"walrus" in stored_bytes
