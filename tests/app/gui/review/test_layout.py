from threading import Event

import pytest
from PySide6.QtCore import QEvent, QObject, QPoint, QRect

from tests.support.window_driver import get_visible_text
from triage_app.core.checks.checker import BatchChecker
from triage_app.core.checks.findings import Lane
from triage_app.gui.queue.columns import QUEUE_COLUMNS
from triage_app.gui.review.contribution_chart import ContributionChart
from triage_app.gui.widgets.banners import BannerArea

LONG_ESSAY = "We will use microscopes. " + " ".join(f"word{index}" for index in range(420))


def get_screen_rect(widget):
    return QRect(widget.mapToGlobal(QPoint()), widget.size())


def is_text_in_view(view, text):
    cursor = view.document().find(text)
    return not cursor.isNull() and view.viewport().rect().contains(view.cursorRect(cursor))


@pytest.mark.slow
@pytest.mark.parametrize("line_count", [1, 6, 30])
def test_unmentioned_cart_line_is_in_view_below_long_essay(driver, tmp_path, line_count):
    path = tmp_path / "applications.csv"
    path.write_text(f"id,project_title,project_essay_2\np1,Title,{LONG_ESSAY}\n")
    lines = f"p1,Microscope {'with a long description ' * 6},1,20\n" * (line_count - 1)
    (tmp_path / "resources.csv").write_text(
        f"id,description,quantity,price\n{lines}p1,Trampoline,1,123456\n"
    )
    driver.open_batch(path)
    driver.wait_until(lambda: is_text_in_view(driver.cart_view, "Not found"))
    assert is_text_in_view(driver.cart_view, "In essay?")
    assert "1 not in the essay" in driver.application_pane.cart_summary_label.text()
    assert driver.application_view.height() > 2 * driver.cart_view.height()
    hidden_keys = {
        column.key
        for section, column in enumerate(QUEUE_COLUMNS)
        if driver.queue_table.isColumnHidden(section)
    }
    assert {"waiting", "total_cost"} & hidden_keys == {"waiting"}


def test_narrowed_reasons_are_never_painted_overlapping_or_clipped(sample_window):
    page = sample_window.window.review_page
    reasons = page.findChild(ContributionChart)
    gaps = []

    class PaintRecorder(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Paint:
                gaps.append(watched.geometry().top() - reasons.chart.geometry().bottom())
            return False

    reasons.shap_table_button.installEventFilter(PaintRecorder(reasons))
    heights = []
    for sizes in ([300, 1, 2000], [300, 2000, 1]):
        paint_count = len(gaps)
        page.setSizes(sizes)
        sample_window.wait_until(lambda count=paint_count: len(gaps) > count)
        heights.append(reasons.chart.height())
    assert heights[1] > heights[0]
    assert min(gaps) > 0
    assert reasons.visibleRegion().boundingRect().width() == reasons.width()


@pytest.mark.slow
def test_send_back_preselects_reason_and_leaves_essay_uncovered(sample_window):
    sample_window.select_title("Young Authors at Work")
    sample_window.press_keys("R")
    dialog = sample_window.get_dialog()
    assert dialog.get_checked_reasons() == ("Cart items not explained",)
    assert not get_screen_rect(dialog).intersects(get_screen_rect(sample_window.application_pane))
    sample_window.press_keys("PgDown")
    assert sample_window.application_view.verticalScrollBar().value() > 0

    sample_window.press_keys("1", "Return")
    assert "No reason" in get_visible_text(dialog.warning_label)
    assert not sample_window.load_stored_decisions()
    sample_window.press_keys("Return")
    assert [decision.reasons for decision in sample_window.load_stored_decisions()] == [()]


def test_banners_are_displayed_one_at_a_time_and_none_is_lost(sample_window):
    window = sample_window.window
    banners = (window.error_banner, window.message_banner, window.notice_banner)

    def get_visibilities():
        return [banner.isVisible() for banner in banners]

    window.error_banner.show_message("Error")
    window.message_banner.show_message("Message")
    sample_window.press_keys("Esc")
    assert get_visibilities() == [True, False, False]
    sample_window.click_button("2 more", window.findChild(BannerArea))
    assert get_visibilities() == [False, True, False]
    sample_window.click_button("Dismiss", window.message_banner)
    sample_window.click_button("Dismiss", window.error_banner)
    assert get_visibilities() == [False, False, True]


@pytest.mark.slow
def test_lane_tabs_partition_the_queue_in_rank_order(sample_window):
    sample_window.wait_for_flags()
    session, tabs = sample_window.state.session, sample_window.queue.lane_tabs
    all_rows = sample_window.queue_model.rows.tolist()
    for index, lane in enumerate((Lane.ATTENTION, Lane.STANDARD), 1):
        sample_window.press_keys("L")
        expected_rows = [row for row in all_rows if session.queue.get_lane(row) is lane]
        assert sample_window.queue_model.rows.tolist() == expected_rows != []
        assert tabs.tabText(index).endswith(f" {len(expected_rows)}")


def test_nothing_is_standard_before_checks_finish(driver, monkeypatch):
    release_event = Event()
    compute_flags = BatchChecker.compute_flags
    monkeypatch.setattr(
        BatchChecker, "compute_flags", lambda *args: release_event.wait(30) and compute_flags(*args)
    )
    try:
        driver.trigger_action("Try the sample")
        assert "Standard" not in driver.get_label_text(driver.prediction_panel)
        driver.press_keys("L", "L")
        assert driver.queue.row_count == 0
        assert driver.empty_state_panel.title_label.text() == "Still checking"
    finally:
        release_event.set()
    driver.wait_until(lambda: "Standard" in driver.get_label_text(driver.prediction_panel))


def test_finding_is_the_headline_and_blind_mode_hides_the_chance(sample_window):
    sample_window.select_title("Young Authors at Work")
    headline = sample_window.prediction_panel.headline
    assert "Apple iPad Air" in get_visible_text(headline.evidence_label)
    assert "%" in get_visible_text(headline.secondary_score_label)
    assert not headline.probability_label.isVisible()
    sample_window.press_keys("Ctrl+B")
    assert "Apple iPad Air" in get_visible_text(headline.evidence_label)
    assert "%" not in headline.secondary_score_label.text() + headline.probability_label.text()
