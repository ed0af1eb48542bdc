import pytest

from triage_app.core.config.preferences import ExportOptions, SortOrder

HEADER = "id,teacher_id,project_title,project_essay_2\n"
ROWS = [f"p{index:02},t{index},Title {index},We need {index} books.\n" for index in range(60)]


@pytest.fixture
def batch_path(tmp_path):
    (path := tmp_path / "batch.csv").write_text(HEADER + "".join(ROWS))
    return path


def decide_and_get_blind_flag(driver, row):
    driver.queue.select_row(row)
    driver.wait_until_idle()
    assert driver.state.is_score_hidden
    driver.press_keys("A")
    return driver.state.require_review_service().get_decision(row).is_blind


@pytest.mark.slow
def test_score_sort_exposes_offscreen_rows_across_files(driver, batch_path, tmp_path):
    driver.open_batch(batch_path)
    last_rows = driver.state.session.scored_batch.ranked_rows[-2:].tolist()
    driver.press_keys("Ctrl+B")
    assert not decide_and_get_blind_flag(driver, last_rows[0])
    (tmp_path / "next.csv").write_text(HEADER + ROWS[last_rows[1]] + "q1,t99,Paint,We paint.\n")
    driver.restart_window(tmp_path / "next.csv")
    assert [decide_and_get_blind_flag(driver, row) for row in (0, 1)] == [False, True]


@pytest.mark.slow
def test_blind_sample_decision_is_marked_blind(driver, batch_path):
    driver.set_preferences(blind_share=30)
    driver.open_batch(batch_path)
    driver.restart_window(batch_path)
    assert decide_and_get_blind_flag(
        driver, int(driver.state.session.queue.hidden_score_mask.argmax())
    )


@pytest.mark.slow
def test_id_sort_exposes_only_painted_rows(driver, batch_path):
    driver.window.preferences.sort_order = SortOrder(key="id")
    driver.open_batch(batch_path)
    driver.window.grab()
    driver.press_keys("Ctrl+B")
    driver.restart_window(batch_path)
    assert [decide_and_get_blind_flag(driver, row) for row in (3, 50)] == [False, True]


@pytest.mark.slow
def test_undone_and_exported_rows_stay_exposed(driver, batch_path, tmp_path):
    driver.press_keys("Ctrl+B")
    driver.open_batch(batch_path)
    assert decide_and_get_blind_flag(driver, 0)
    driver.press_keys("Ctrl+Z")
    top_rows = driver.state.session.scored_batch.ranked_rows
    top_rows = top_rows[top_rows != 0]
    options = ExportOptions(include_reasons=False, include_flags=False)
    driver.window.export_controller.export_rows(tmp_path / "top.csv", top_rows[:1], options)
    driver.wait_until_idle()
    driver.restart_window(batch_path)
    blind_flags = [decide_and_get_blind_flag(driver, row) for row in (0, *top_rows[:2].tolist())]
    assert blind_flags == [False, False, True]
