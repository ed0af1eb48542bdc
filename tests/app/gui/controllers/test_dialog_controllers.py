import csv

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QPlainTextEdit, QWidget
from python_calamine import CalamineWorkbook

from tests.support.window_driver import get_visible_text
from triage_app.core.storage import ReviewStore


def export_and_read(driver, path):
    driver.press_keys("Return")
    driver.choose_file(path)
    if path.suffix == ".xlsx":
        workbook = CalamineWorkbook.from_path(path)
        header, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
        return [dict(zip(header, row, strict=True)) for row in rows]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def collect_window_text(driver):
    """Return the text of every label, cell and chart, including hidden ones and tooltips."""
    model, prediction_panel = driver.queue_model, driver.prediction_panel
    roles = (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)
    cells = [
        model.index(view_index, section).data(role) or ""
        for view_index in range(model.rowCount())
        for section in range(model.columnCount())
        for role in roles
    ]
    labels = [widget.text() for widget in driver.window.findChildren(QLabel)]
    return "\n".join(
        [
            *cells,
            *labels,
            *(row.description for row in prediction_panel.contribution_chart.chart.rows),
        ]
    )


@pytest.mark.slow
def test_export_includes_decisions_flags_and_draft_note(two_application_window, tmp_path):
    two_application_window.open_blank_send_back()
    two_application_window.press_keys("1", "Return", "N")
    two_application_window.type_text("=half a thought")
    two_application_window.press_keys("Ctrl+E")
    rows = {row["id"]: row for row in export_and_read(two_application_window, tmp_path / "all.csv")}
    assert (rows["p1"]["decision"], rows["p1"]["reviewer"]) == ("sent back", "Sam")
    assert "Items never mentioned" in rows["p1"]["flags"]
    assert (rows["p2"]["decision"], rows["p2"]["note"]) == ("", "'=half a thought")


@pytest.mark.slow
def test_export_of_filtered_or_top_rows(sample_window, tmp_path):
    sample_window.press_keys("A", "U", "A")
    sample_window.choose_menu_entry(sample_window.filter_bar.status_menu, "Approved")
    sample_window.press_keys("Ctrl+E", "Down", "Tab", "Tab", "Down")
    sample_window.get_dialog().reasons_checkbox.click()
    rows = export_and_read(sample_window, tmp_path / "approved.xlsx")
    assert [(row["rank"], row["decision"]) for row in rows] == [(1, "approved"), (3, "approved")]
    assert "main_reasons" not in rows[0]
    sample_window.press_keys("Ctrl+E")
    sample_window.get_dialog().top_count_spin_box.setValue(5)
    sample_window.get_dialog().format_buttons["kaggle"].click()
    rows = export_and_read(sample_window, tmp_path / "top.csv")
    assert (len(rows), list(rows[0])) == (5, ["id", "project_is_approved"])


def test_blind_mode_hides_scores_until_decision(driver, two_application_file):
    driver.press_keys("Ctrl+B")
    driver.open_batch(two_application_file)
    assert "%" not in collect_window_text(driver)
    assert driver.queue_model.index(0, 1).data() == "\N{EN DASH}"
    assert not driver.application_view.extraSelections()
    driver.press_keys("X", "W", "S")
    assert driver.get_dialog() is None
    assert driver.prediction_panel.checklist_panel.isVisible()
    driver.press_keys("O")
    assert "Every score is hidden." in driver.get_label_text()
    assert not any(
        widget.accessibleDescription() for widget in driver.get_dialog().findChildren(QWidget)
    )
    driver.press_keys("Esc", "A")
    assert driver.load_stored_decisions()[0].is_blind
    assert "The model gave it" in get_visible_text(driver.window.review_status_bar.message_label)
    assert driver.prediction_panel.similar_panel.cases is None
    driver.press_keys("K")
    assert get_visible_text(driver.prediction_panel.headline.secondary_score_label).count("%") == 1
    assert driver.prediction_panel.contribution_chart.isVisible()
    driver.press_keys("Ctrl+Z", "U")
    assert not driver.load_stored_decisions()[0].is_blind  # its score has been seen by now


@pytest.mark.slow
def test_blind_sample_hides_scores_with_explanation(sample_window):
    sample_window.set_preferences(blind_share=30)
    model = sample_window.queue_model
    hidden = [
        view_index for view_index in range(64) if model.index(view_index, 2).data() == "Hidden"
    ]
    assert 8 < len(hidden) < 32
    sample_window.queue_table.select_view_index(hidden[-1])
    sample_window.wait_until_idle()
    assert "sampled for review" in get_visible_text(
        sample_window.prediction_panel.headline.blind_reason_label
    )
    sample_window.press_keys("A")
    assert not sample_window.load_stored_decisions()[
        0
    ].is_blind  # the ranked queue was listed before the share was set
    sample_window.choose_menu_entry(sample_window.filter_bar.probability_menu, "From 90%")
    assert f"hidden: {len(hidden) - 1}." in get_visible_text(
        sample_window.queue.heading.notice_label
    )


@pytest.mark.slow
def test_policy_edits_apply_and_persist(two_application_window, two_application_file):
    for action, text in (
        ("Edit the reasons", "Too dear: Spend less.\n\nLate"),
        ("Edit the checklist", "Is it kind?"),
    ):
        two_application_window.trigger_action(action)
        two_application_window.get_dialog().findChild(QPlainTextEdit).setPlainText(text)
        two_application_window.press_keys("Ctrl+Return")
    two_application_window.restart_window(two_application_file)
    two_application_window.press_keys("P", "Space")
    checklist_item = two_application_window.prediction_panel.checklist_panel.item_list.item(0)
    assert (checklist_item.text(), checklist_item.checkState()) == (
        "Is it kind?",
        Qt.CheckState.Checked,
    )
    two_application_window.open_blank_send_back()
    two_application_window.press_keys("1", "2")
    assert "Spend less." in two_application_window.get_dialog().feedback_edit.toPlainText()
    two_application_window.press_keys("Return")
    assert two_application_window.load_stored_decisions()[0].reasons == ("Too dear", "Late")
    assert checklist_item.checkState() == Qt.CheckState.Unchecked


@pytest.mark.slow
def test_erasure_leaves_backup_unchanged(two_application_window, tmp_path):
    two_application_window.press_keys("N")
    two_application_window.type_text("Private")
    two_application_window.press_keys("Return", "A", "K")
    two_application_window.trigger_action("Back up the review store")
    two_application_window.choose_file(tmp_path / "copy")
    two_application_window.trigger_action("Erase this applicant's text")
    two_application_window.press_keys("Return")
    assert two_application_window.load_stored_decisions()[0].note == "Private"
    two_application_window.trigger_action("Erase this applicant's text")
    two_application_window.get_dialog().default_button.click()
    two_application_window.wait_until_idle()
    assert (
        b"Microscopes"
        not in two_application_window.state.require_review_service().store.path.read_bytes()
    )
    assert two_application_window.decision_bar.note_edit.text() == ""
    with ReviewStore(tmp_path / "copy.sqlite") as backup:
        assert backup.get_history_page()[0].note == "Private"
