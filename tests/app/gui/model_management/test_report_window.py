from dataclasses import replace

import pytest
from PySide6.QtWidgets import QTreeWidget

from tests.support.window_driver import get_visible_text
from triage_app.core.model_report import build_model_report, write_html
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_app.gui.model_management.chart_widgets import (
    RENDER_FAILED_MESSAGE,
    ChartImage,
    RenderRequest,
)
from triage_app.gui.widgets.theme import DARK_COLOURS, LIGHT_COLOURS
from triage_model.simulation import simulate_applications


def open_report(driver):
    driver.trigger_action("Report")
    window = driver.window.model_windows.report_window
    driver.wait_until(lambda: window.report)
    return window


def test_fast_track_chart_redraws_for_slider_and_theme(driver):
    driver.trigger_action("Light")
    window = open_report(driver)
    chart_panel = window.fast_track_chart
    chart_image = chart_panel.chart_image
    assert "not accuracy" in driver.get_label_text(window)
    driver.wait_until(lambda: chart_image.image)
    first_image = chart_image.image
    assert first_image.pixelColor(0, 0).name() == LIGHT_COLOURS.surface
    assert [widget for widget in window.findChildren(ChartImage) if widget.image] == [chart_image]

    chart_panel.slider.setValue(70)
    assert (
        get_visible_text(chart_panel.caption_label)
        == window.report.build_fast_track_chart(70).caption
    )
    driver.wait_until(lambda: chart_image.image != first_image)
    driver.trigger_action("Dark")
    driver.wait_until(lambda: chart_image.image.pixelColor(0, 0).name() == DARK_COLOURS.surface)
    driver.click_button("The numbers", chart_panel)
    assert driver.get_dialog().findChild(QTreeWidget).topLevelItem(0).text(0) == "10%"


@pytest.mark.slow
def test_observed_accuracy_is_shown_and_saved(driver, tmp_path):
    table, _ = simulate_applications(50, seed=4)
    table.assign(id=table.index).to_csv(tmp_path / "may.csv", index=False)
    with ReviewStore() as store:
        service = ReviewService(store, read_batch(tmp_path / "may.csv"), "Sam")
        for row in range(50):
            service.record_decision(row, Verdict.APPROVED if row % 3 else Verdict.SENT_BACK)
    window = open_report(driver)
    assert "On your 50 decisions" in driver.get_label_text(window)
    driver.click_button("Save as HTML…", window)
    driver.choose_file(tmp_path / "report")
    assert not driver.window.close()
    driver.wait_until(lambda: not driver.window.isVisible())
    assert "On your 50 decisions" in (tmp_path / "report.html").read_text("utf-8")


def test_chart_render_failure_is_isolated_in_window(driver):
    window = open_report(driver)
    driver.wait_until(lambda: window.fast_track_chart.chart_image.image)
    chart = window.fast_track_chart.chart_image.chart
    charts = [replace(chart, draw=lambda *_: 1 / 0), chart]
    broken, intact = (ChartImage(chart, window.chart_renderer) for chart in charts)
    for chart_image in (broken, intact):
        window.chart_renderer.request_render(
            chart_image, RenderRequest(chart_image.chart, LIGHT_COLOURS, 1)
        )
    driver.wait_until(lambda: intact.image)
    assert (broken.image, broken.placeholder) == (None, RENDER_FAILED_MESSAGE)
    assert window.error_banner.isVisible()


def test_chart_render_failure_is_isolated_in_html(starter_model, tmp_path):
    report = build_model_report(starter_model)
    section = report.sections[0]
    chart = section.charts[0]
    charts = [replace(chart, draw=lambda *_: 1 / 0), chart]
    write_html(replace(report, sections=[replace(section, charts=charts)]), tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text("utf-8")
    assert (html.count("could not be drawn"), html.count("<img"), html.count("<table")) == (1, 1, 2)
