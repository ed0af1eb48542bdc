import pytest

from tests.support.window_driver import get_visible_text
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.verdicts import ReviewStatus


@pytest.mark.slow
def test_filters_restrict_rows_and_update_counts(sample_window):
    filter_bar = sample_window.filter_bar
    applications = sample_window.state.session.scored_batch.batch.applications
    sample_window.wait_for_flags()
    sample_window.choose_menu_entry(filter_bar.grade_menu, "Grades 3-5")
    sample_window.choose_menu_entry(filter_bar.cost_menu, "$251")
    expected_mask = (applications["grade"] == "Grades 3-5") & applications[
        "total_cost"
    ].round().between(251, 500)
    assert sorted(sample_window.queue_model.rows) == list(applications.index[expected_mask])
    assert (
        get_visible_text(sample_window.queue.heading.count_label)
        == f"{expected_mask.sum()} of 64 applications"
    )
    assert sum(filter_bar.state_menu.counts.values()) == expected_mask.sum()
    sample_window.press_keys("A")
    sample_window.wait_until(lambda: filter_bar.status_menu.counts[ReviewStatus.APPROVED] == 1)
    sample_window.press_keys("Ctrl+Shift+F")
    sample_window.choose_menu_entry(filter_bar.flag_menu, "Copy")
    assert (
        sample_window.queue_model.rowCount()
        == filter_bar.flag_menu.counts[CheckFlag.DUPLICATE]
        == 6
    )
    sample_window.choose_menu_entry(filter_bar.status_menu, "Unsure")
    sample_window.press_keys("Ctrl+Z")  # undo clears the filters that exclude its row
    assert sample_window.state.current_application.grade == "Grades 3-5"
    assert not filter_bar.has_active_filters


def test_reviewer_filter_appears_with_first_decision(two_application_window):
    menu = two_application_window.filter_bar.reviewer_menu
    assert not menu.button.isVisible()
    two_application_window.press_keys("A")
    two_application_window.wait_until(menu.button.isVisible)
    menu.select_values(*menu.counts)
    two_application_window.wait_until_idle()
    assert two_application_window.queue_model.rowCount() == 1


def test_search_filters_highlights_and_keeps_current_row(two_application_window):
    two_application_window.search_queue("kayak")  # its letters are shortcuts outside the search box
    assert (
        two_application_window.state.current_application.id,
        two_application_window.get_highlighted_text(),
    ) == ("p2", ["Kayak"])
    assert (
        get_visible_text(two_application_window.queue.heading.count_label) == "1 of 2 applications"
    )
    two_application_window.press_keys("Esc")
    assert (
        two_application_window.state.current_application.id,
        two_application_window.queue_model.rowCount(),
    ) == ("p2", 2)
    assert two_application_window.queue_table.hasFocus()
    two_application_window.search_queue("zeppelin")
    assert (
        get_visible_text(two_application_window.empty_state_panel.title_label)
        == "No application matches"
    )
    assert not two_application_window.prediction_panel.contribution_chart.isVisible()
