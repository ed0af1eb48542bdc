from datetime import date, timedelta

import pytest

from triage_app.core.dashboard.activity import DecisionCounts
from triage_app.gui.dashboard.bars import MAX_DAY_COUNT, build_day_bars
from triage_app.gui.review.chart_list import ChartListView


def test_day_bars_fill_short_gaps_and_omit_long_ones():
    last_day, counts = date(2026, 3, 4), DecisionCounts(2, 1, 0, 500)
    bars = build_day_bars({last_day - timedelta(2): counts, last_day: counts})
    assert [bar.total for bar in bars] == [0] * (MAX_DAY_COUNT - 3) + [3, 0, 3]
    assert bars[-1].description == "Wednesday 4 March 2026: 2 approved, 1 sent back, 500 in bulk"
    assert len(build_day_bars({last_day - timedelta(60): counts, last_day: counts})) == 2


@pytest.mark.slow
def test_dashboard_is_navigable_by_keyboard(two_application_window):
    two_application_window.press_keys("A", "O")
    dialog = two_application_window.get_dialog()
    assert "$510\napproved" in two_application_window.get_label_text()
    charts = {chart.accessibleName(): chart for chart in dialog.findChildren(ChartListView)}
    assert charts["Decisions by reviewer"].item(0).text() == "Sam: 1 approved"
    day_chart = charts["Decisions by day"]
    day_chart.setFocus()
    two_application_window.press_keys("End", "Left")
    assert day_chart.currentRow() == MAX_DAY_COUNT - 2
