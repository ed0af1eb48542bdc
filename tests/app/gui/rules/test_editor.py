import pytest
from PySide6.QtCore import Qt

from triage_app.core.checks.findings import Lane
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import BUILT_IN_FLAGS, CustomRule, RuleSet
from triage_app.core.storage import ReviewStore
from triage_app.gui.rules.descriptions import BUILT_IN_DESCRIPTIONS

BATCH = "id,project_title\np1,A <b>drone</b> for maps\np2,Write to ann@school.example\np3,Globes\n"


@pytest.fixture
def editor(driver, tmp_path):
    (tmp_path / "batch.csv").write_text(BATCH)
    driver.open_batch(tmp_path / "batch.csv")
    driver.wait_for_flags()
    driver.queue.select_row(0)
    driver.trigger_action("Edit the policy rules")
    return driver.get_dialog()


def add_rule(driver, editor, name, phrases):
    driver.click_button("Add a rule")
    editor.form.name_edit.setText(name)
    editor.form.phrases_edit.setPlainText(phrases)


def load_stored_rules():
    with ReviewStore() as store:
        return store.get_rules()


def test_every_built_in_rule_has_a_description():
    assert BUILT_IN_DESCRIPTIONS.keys() == set(BUILT_IN_FLAGS)


@pytest.mark.slow
def test_saved_rules_are_previewed_stored_and_applied(driver, editor):
    (item,) = editor.rule_list.findItems("Identifying details", Qt.MatchFlag.MatchExactly)
    driver.wait_until(lambda: item.text(1) == "1")
    item.setCheckState(0, Qt.CheckState.Unchecked)
    driver.wait_until(lambda: "0 of 3" in editor.total_label.text())
    add_rule(driver, editor, "Drones", "drone\n\nquadcopter")
    editor.form.reason_box.setCurrentText("Item not eligible")
    driver.wait_until(editor.hits_view.table.topLevelItemCount)
    assert editor.hits_view.summary_label.text() == "Flags 1 of 3 applications in this batch"
    assert load_stored_rules() == RuleSet()

    driver.click_button("Save")
    queue = driver.state.session.queue
    driver.wait_until(lambda: queue.flags and queue.flags.rules.custom)
    rule = CustomRule(name="Drones", phrases=("drone", "quadcopter"), reason="Item not eligible")
    assert load_stored_rules() == RuleSet(disabled=("identifying",), custom=(rule,))
    assert [queue.get_lane(row) for row in range(3)] == [Lane.ATTENTION, *[Lane.STANDARD] * 2]
    assert [finding.flag for finding in driver.state.analysis.findings.findings] == [
        CheckFlag.CUSTOM_RULE
    ]


def test_invalid_rule_blocks_saving_until_removed(driver, editor):
    add_rule(driver, editor, "Drones", "drone")
    add_rule(driver, editor, "DRONES", "uav")
    editor.rule_list.setCurrentItem(editor.rule_list.topLevelItem(5))
    driver.click_button("Save")
    assert editor.hits_view.summary_label.text() == "Another rule is named “DRONES”."
    driver.click_button("Remove")
    driver.click_button("Save")
    driver.wait_until(lambda: driver.state.session.rules.custom)
    assert [rule.phrases for rule in load_stored_rules().custom] == [("drone",)]


def test_cancel_asks_before_discarding_changes(driver, editor):
    add_rule(driver, editor, "Unfinished", "")
    driver.click_button("Cancel")
    driver.click_button("Keep editing")
    assert editor.isVisible()
    driver.click_button("Cancel")
    driver.click_button("Discard")
    driver.wait_until(lambda: driver.get_dialog() is None)
    assert load_stored_rules() == RuleSet()
