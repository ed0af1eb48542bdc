import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget

from triage_model.explanation import explain


def click_row(driver, chart, prefix):
    (item,) = chart.findItems(prefix, Qt.MatchFlag.MatchStartsWith)
    centre = chart.visualItemRect(item).center()
    driver.qtbot.mouseClick(chart.viewport(), Qt.MouseButton.LeftButton, pos=centre)
    return item


@pytest.mark.slow
def test_navigation_keys_update_application_and_explanation(sample_window):
    last_rank = sample_window.queue_model.rowCount()
    for keys, rank in (("K", 1), ("J J Down", 4), ("Up K", 2), ("End J", last_rank), ("Home", 1)):
        sample_window.press_keys(*keys.split())
        application = sample_window.state.current_application
        explanation = sample_window.state.explanation
        assert (application.rank, application.id) == (rank, explanation.id)
        assert explanation.probability == pytest.approx(application.probability, abs=1e-6)
        panel = sample_window.prediction_panel
        descriptions = [row.description for row in panel.contribution_chart.chart.rows]
        assert f"Together that makes {panel.headline.probability_label.text()}." in descriptions


def test_tab_order_includes_all_panels(two_application_window):
    focused_widgets = set()
    for _ in range(40):
        two_application_window.press_keys("Tab")
        focused_widgets.add(two_application_window.window.focusWidget())
    prediction_panel, queue = two_application_window.prediction_panel, two_application_window.queue
    assert focused_widgets >= {
        queue.toolbar_controls[0],
        queue.lane_tabs,
        queue.heading.sort_button,
        two_application_window.cart_view,
        two_application_window.queue_table,
        two_application_window.application_view,
    }
    assert focused_widgets >= {
        prediction_panel.contribution_chart.chart,
        prediction_panel.sentiment_chart,
        prediction_panel.key_count_chart.chart,
    }
    two_application_window.press_keys("Esc", "W", "Down")
    assert prediction_panel.contribution_chart.chart.selectedItems()


def test_space_scrolls_application_view(sample_window):
    sample_window.application_pane.set_zoom(200)
    sample_window.press_keys("Space")
    assert sample_window.application_view.verticalScrollBar().value() > 0
    sample_window.press_keys("J")
    assert sample_window.application_view.verticalScrollBar().value() == 0


def test_applicant_text_is_not_parsed_as_markup(two_application_window):
    text = two_application_window.application_view.toPlainText()
    assert text.startswith("<b>Microscopes</b> & more")
    assert "They ask <i>why</i> all day!" in text
    title = two_application_window.queue_table.currentIndex().siblingAtColumn(3)
    assert "&lt;b&gt;Microscopes" in title.data(Qt.ItemDataRole.ToolTipRole)


def test_key_term_highlights_spans_after_emoji(two_application_window):
    key_count_chart = two_application_window.prediction_panel.key_count_chart
    two_application_window.wait_until(lambda: key_count_chart.mean_counts)
    item = click_row(two_application_window, key_count_chart.chart, "exclamation mark")
    assert two_application_window.get_highlighted_text() == ["!"] * 4
    assert "average in this batch is 2.00" in item.text()
    click_row(two_application_window, key_count_chart.chart, "“my students”")
    two_application_window.trigger_action("Larger text")
    assert two_application_window.get_highlighted_text() == ["My students"] * 2
    key_count_chart.set_scope("cart")
    click_row(two_application_window, key_count_chart.chart, "exclamation mark")
    assert two_application_window.get_highlighted_text() == ["!"]
    two_application_window.press_keys("Esc")
    assert two_application_window.get_highlighted_text() == []


def test_contribution_row_highlights_spans(sample_window):
    chart = sample_window.prediction_panel.contribution_chart.chart
    texts = sample_window.state.current_application.texts
    reason = next(row for row in chart.rows if row.spans)
    click_row(sample_window, chart, reason.description)
    spans = {texts[span.field][span.start : span.end] for span in reason.spans}
    assert set(sample_window.get_highlighted_text()) == {
        line for text in spans for line in text.splitlines() if line
    }


def test_cart_line_shows_mention_status(two_application_window):
    view = two_application_window.cart_view
    cells = view.toPlainText().splitlines()
    start = cells.index("Trampoline 😀")
    assert cells[start + 1 : start + 5] == ["1", "$349.00", "$349.00", "Not found"]
    assert cells[start + 5 : start + 10] == ["Microscope!", "2", "$80.50", "$161.00", "Yes"]
    cursor = view.document().find("Microscope!")
    cursor.setPosition(cursor.position() - 4)
    point = view.cursorRect(cursor).center()
    two_application_window.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert "microscopes" in two_application_window.get_highlighted_text()


def test_sentiment_chart_lists_fields_and_marks_unused_scores(two_application_window):
    sentiment = two_application_window.state.explanation.sentiment
    rows = {
        row.description.split(":")[0].lower(): row.description
        for row in two_application_window.prediction_panel.sentiment_chart.rows
    }
    for field, score in sentiment.items():
        assert f"polarity {score.polarity:.2f}" in rows[field]
        assert ("does not use" in rows[field]) != score.is_used


def test_shap_table_lists_all_contributions_and_sums_to_total(two_application_window):
    two_application_window.press_keys("X")
    table = two_application_window.get_dialog().findChild(QTreeWidget)
    total, *group_items = [table.topLevelItem(index) for index in range(table.topLevelItemCount())]

    def parse_log_odds(item):
        return float(item.text(2).replace("\N{MINUS SIGN}", "-"))

    assert sum(map(parse_log_odds, group_items)) == pytest.approx(parse_log_odds(total), abs=1e-4)
    feature_count = sum(item.childCount() for item in group_items)
    assert feature_count == len(two_application_window.state.explanation.contributions)


def test_explanation_failure_affects_only_its_row(driver, monkeypatch):
    explain_application = explain.explain_application

    def fail_at_rank_two(model, batch, row):
        if driver.state.scored_batch.ranks[row] == 2:
            raise RuntimeError("unexplained")
        return explain_application(model, batch, row)

    monkeypatch.setattr(explain, "explain_application", fail_at_rank_two)
    driver.trigger_action("Try the sample")
    assert not driver.window.error_banner.isVisible()
    driver.queue.move_selection(1)
    driver.wait_until(driver.window.error_banner.isVisible)
    assert not driver.prediction_panel.contribution_chart.chart.rows
    driver.press_keys("J")
    assert driver.state.explanation.id == driver.state.current_application.id
