import subprocess
import sys
import tempfile

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QPushButton

from tests.support.window_driver import get_visible_text
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.retraining import summary
from triage_app.gui.model_management.label_dialog import LabelDialog
from triage_app.gui.model_management.retrain_wizard import SUMMARY_TASK
from triage_model.config import Preset
from triage_model.persistence.archive import load_model
from triage_model.simulation import simulate_applications


@pytest.fixture
def training_processes(monkeypatch):
    """The Python subprocesses started during the test. All must have exited at teardown."""
    processes = []
    popen = subprocess.Popen

    def start_process(command, **options):
        process = popen(command, **options)
        if command[0] == sys.executable:
            processes.append(process)
        return process

    monkeypatch.setattr(subprocess, "Popen", start_process)
    yield processes
    assert all(process.poll() is not None for process in processes)


def load_summary(driver):
    driver.trigger_action("Retrain")
    wizard = driver.window.model_windows.retrain_wizard
    wizard.sources_page.row_count_spin_box.setValue(200)
    driver.click_button("Continue", wizard)
    driver.wait_until(lambda: not driver.window.scheduler.is_busy(SUMMARY_TASK))
    return wizard


def start_training(driver):
    wizard = load_summary(driver)
    driver.click_button("Start training", wizard)
    return wizard


def train_candidate(driver):
    wizard = start_training(driver)
    driver.wait_until(lambda: wizard.candidate)
    return wizard


def get_active_flags():
    return {entry.name: entry.is_active for entry in ModelRegistry().list_entries()}


@pytest.mark.slow
def test_retrain_from_file_rescores_batch_during_review(
    sample_window, training_processes, tmp_path
):
    window = sample_window.window
    stages = []
    table, _ = simulate_applications(300, seed=3)
    table.assign(id=table.index).to_csv(tmp_path / "past.csv", index=False)
    sample_window.trigger_action("Retrain")
    wizard = window.model_windows.retrain_wizard
    wizard.training_started.connect(
        lambda task: task.progress_changed.connect(
            lambda: stages.append(sample_window.get_label_text(window))
        )
    )
    sample_window.click_button("Add files…", wizard)
    sample_window.choose_file(tmp_path / "past.csv")
    sample_window.click_button("Continue", wizard)
    sample_window.wait_until(lambda: "past.csv (300)" in sample_window.get_label_text(wizard))
    wizard.preset_page.preset_buttons[Preset.QUICK].click()
    sample_window.click_button("Start training", wizard)
    sample_window.click_button("Review meanwhile", wizard)

    sample_window.activate_top_window()
    decided_row = sample_window.state.current_row
    sample_window.press_keys("A", "N")
    sample_window.type_text("half a thought")
    current_row = sample_window.state.current_row
    original_batch = window.state.scored_batch
    sample_window.wait_until(lambda: not wizard.is_training)
    assert any("fold 2 of 5" in text and " left" in text for text in stages)
    assert not wizard.isVisible()
    window.model_windows.training_banner.action_button.click()
    assert all(
        line in sample_window.get_label_text(wizard)
        for line in wizard.candidate.comparison.summary_lines
    )
    behavior_summary = wizard.candidate.model.report.behavior.summary_text
    assert behavior_summary in sample_window.get_label_text(wizard)
    assert get_active_flags() == {"Starter": True}

    wizard.result_page.name_edit.setText("Spring")
    sample_window.click_button("Activate", wizard)
    sample_window.wait_for_model("Spring")
    probabilities = ModelRegistry().load_active().predict_probability(original_batch.batch)
    assert not np.allclose(probabilities, original_batch.probabilities)
    assert (
        sample_window.queue_model.rows.tolist()
        == np.argsort(-probabilities, kind="stable").tolist()
    )
    assert (
        sample_window.state.current_row,
        sample_window.decision_bar.note_edit.text(),
    ) == (current_row, "half a thought")
    assert sample_window.state.explanation.probability == pytest.approx(probabilities[current_row])
    assert not sample_window.state.session.is_pending(decided_row)
    sample_window.trigger_action("Approve")
    assert [
        (decision.model_name, decision.score) for decision in sample_window.load_stored_decisions()
    ] == [
        ("Spring", pytest.approx(probabilities[current_row])),
        ("Starter", pytest.approx(original_batch.probabilities[decided_row])),
    ]


def test_cancel_leaves_no_process_file_or_model(driver, training_processes, tmp_path, monkeypatch):
    (scratch_directory := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch_directory))
    wizard = start_training(driver)
    driver.wait_until(lambda: training_processes)
    driver.click_button("Cancel", wizard)
    driver.wait_until(
        lambda: (
            training_processes[0].returncode is not None and not any(scratch_directory.iterdir())
        )
    )
    assert training_processes[0].returncode != 0
    assert "You cancelled" in driver.get_label_text(wizard)
    assert get_active_flags() == {"Starter": True}


def test_killed_training_process_is_reported_while_wizard_is_hidden(driver, training_processes):
    wizard = start_training(driver)
    driver.click_button("Review meanwhile", wizard)
    driver.wait_until(lambda: training_processes)
    training_processes[0].kill()
    driver.wait_until(lambda: not wizard.is_training)
    cause = "ended early" if sys.platform == "win32" else "was killed"
    assert f"The training process {cause}" in driver.get_label_text(driver.window)
    assert get_active_flags() == {"Starter": True}


def test_quit_during_training_confirms_and_stops_process(driver, training_processes):
    wizard = start_training(driver)
    driver.wait_until(lambda: training_processes)
    assert not driver.window.close()
    driver.click_button("Go on")
    assert wizard.is_training
    assert not driver.window.close()
    driver.click_button("Stop it")
    driver.wait_until(lambda: not driver.window.isVisible())
    assert training_processes[0].returncode is not None


@pytest.mark.slow
def test_save_on_full_disk_reports_error_and_keeps_candidate(driver, stub_training, full_disk):
    wizard = train_candidate(driver)
    wizard.result_page.name_edit.setText("Spring")
    with full_disk():
        driver.click_button("Activate", wizard)
        driver.wait_until(wizard.error_banner.isVisible)
    assert "No space left" in get_visible_text(wizard.error_banner.message_label)
    assert get_active_flags() == {"Starter": True}
    driver.click_button("Keep for later", wizard)
    driver.wait_until(lambda: not wizard.isVisible())
    assert get_active_flags() == {"Starter": True, "Spring": False}


@pytest.mark.slow
def test_quit_is_aborted_if_candidate_cannot_be_saved(driver, stub_training, full_disk, tmp_path):
    wizard = train_candidate(driver)
    wizard.hide()
    with full_disk():
        assert not driver.window.close()
        driver.click_button("Keep")
        driver.wait_until(wizard.error_banner.isVisible)
    assert driver.window.isVisible()
    driver.click_button("Save it elsewhere…", wizard)
    driver.choose_file(tmp_path / "rescued")
    driver.wait_until(lambda: not wizard.candidate)
    assert load_model(tmp_path / "rescued.triage").report.is_simulated


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "model_count"), [("Keep", 2), ("Discard", 1)])
def test_candidate_is_resolved_only_by_explicit_choice(driver, stub_training, answer, model_count):
    wizard = train_candidate(driver)
    assert "practice model" in driver.get_label_text(wizard)
    driver.qtbot.keySequence(wizard.result_page.name_edit, "Return")
    wizard.close()
    driver.click_button("Cancel")
    assert wizard.isVisible()
    assert len(get_active_flags()) == 1
    assert not driver.window.close()
    driver.click_button(answer)
    driver.wait_until(lambda: not driver.window.isVisible())
    assert len(get_active_flags()) == model_count
    assert get_active_flags()["Starter"]
    assert QApplication.activeModalWidget() is None


def test_candidate_report_opens(driver, stub_training):
    wizard = train_candidate(driver)
    driver.click_button("Its report…", wizard)
    window = driver.window.model_windows.report_window
    driver.wait_until(lambda: window.report)
    assert window.report.assessment == wizard.candidate.model.report.assessment


def test_full_preset_is_disabled_without_pytorch(driver, monkeypatch):
    monkeypatch.setattr(summary, "find_spec", lambda _: None)
    wizard = load_summary(driver)
    assert not wizard.preset_page.preset_buttons[Preset.FULL].isEnabled()
    assert "needs PyTorch" in driver.get_label_text(wizard)


def test_encoder_is_downloaded_only_if_ticked_under_full_preset(driver, monkeypatch):
    monkeypatch.setattr(summary, "find_spec", lambda _: True)
    page = load_summary(driver).preset_page
    page.preset_buttons[Preset.FULL].click()
    assert page.encoder_checkbox.isVisible()
    assert "downloads" in page.encoder_checkbox.text()
    assert page.selected_encoder is None
    page.encoder_checkbox.click()
    assert page.selected_encoder == "download"
    page.preset_buttons[Preset.STANDARD].click()
    assert page.selected_encoder is None


def test_missing_file_and_insufficient_data_are_reported(driver, two_application_file):
    driver.trigger_action("Retrain")
    wizard = driver.window.model_windows.retrain_wizard
    driver.click_button("Add files…", wizard)
    driver.choose_file(two_application_file)
    two_application_file.unlink()
    driver.click_button("Continue", wizard)
    driver.wait_until(wizard.error_banner.isVisible)
    assert two_application_file.name in get_visible_text(wizard.error_banner.message_label)
    driver.click_button("Remove", wizard)
    driver.click_button("Continue", wizard)
    driver.wait_until(lambda: "training needs at least" in driver.get_label_text(wizard))
    driver.qtbot.keySequence(wizard, "Return")
    assert not wizard.is_training


@pytest.mark.slow
def test_enter_on_second_result_page_resolves_nothing(driver, stub_training):
    wizard = train_candidate(driver)
    buttons = wizard.findChildren(QPushButton)
    next(button for button in buttons if button.text() == "Keep for later").setFocus()
    driver.click_button("Keep for later", wizard)
    driver.wait_until(lambda: not wizard.isVisible())
    train_candidate(driver)
    driver.qtbot.keySequence(wizard.focusWidget(), "Return")
    assert wizard.candidate
    assert not driver.window.registry_writer.is_busy


def test_unknown_labels_are_asked_for_and_leaking_input_is_unticked(driver, tmp_path):
    table, _ = simulate_applications(200, seed=3)
    labels = table.pop("project_is_approved").astype(int)
    table["Status"] = np.where(labels, "Funded", "Declined")
    table.loc[:9, "Status"] = "Withdrawn"
    table.assign(extra_rubric=labels * 5 + table.index % 3).to_csv(tmp_path / "past.csv")
    driver.trigger_action("Retrain")
    wizard = driver.window.model_windows.retrain_wizard
    driver.click_button("Add files…", wizard)
    driver.choose_file(tmp_path / "past.csv")
    driver.click_button("Continue", wizard)
    driver.wait_until(lambda: wizard.findChild(LabelDialog))
    dialog = wizard.findChild(LabelDialog)
    assert dialog.column_box.currentText() == "Status"
    for meaning_index, value in enumerate(["Funded", "Declined", "Withdrawn"]):
        assert not dialog.default_button.isEnabled()
        dialog.button_groups[value].button(meaning_index).click()
    dialog.default_button.click()
    driver.wait_until(lambda: "past.csv (190)" in driver.get_label_text(wizard))
    assert 'Skipped: "Withdrawn" (10)' in driver.get_label_text(wizard)
    assert "predicts too well" in driver.get_label_text(wizard)
    assert wizard.preset_page.input_list.excluded_keys == {"extra_rubric"}
