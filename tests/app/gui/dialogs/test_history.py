from triage_app.core.verdicts import Verdict


def test_history_expands_bulk_operation_and_searches(two_application_window):
    driver = two_application_window
    driver.state.require_review_service().record_bulk_decision([0, 1], Verdict.APPROVED)
    driver.press_keys("H")
    dialog = driver.get_dialog()
    table = dialog.table
    driver.wait_until(table.topLevelItemCount)
    assert table.topLevelItem(0).text(1) == "2 applications"
    driver.press_keys("X", "G")
    driver.wait_until(lambda: table.topLevelItemCount() == 2)
    dialog.filter_bar.period_box.setFocus()
    driver.press_keys("X")
    dialog.filter_bar.search_edit.setFocus()
    driver.type_text("stuff")
    driver.wait_until(lambda: table.topLevelItemCount() == 1)
    assert len(driver.load_stored_decisions()) == 2
    driver.press_keys("Return", "X")
    assert [decision.source_id for decision in driver.load_stored_decisions()] == ["p1"]
