"""Opens every window and runs the checks in `tests/support/accessibility.py` on it."""

import re
from importlib.util import find_spec
from itertools import chain

import pytest
from matplotlib import rc_context
from PySide6.QtWidgets import QLineEdit, QTabWidget

from tests.support.accessibility import (
    MIN_CONTRAST,
    compute_contrast,
    find_accessibility_violations,
)
from triage_app.core.model_report import build_model_report, render_chart
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.widgets.factories import make_button, make_label
from triage_app.gui.widgets.theme import DARK_COLOURS, LIGHT_COLOURS
from triage_model.errors import TriageError

DIALOGS = (
    *("Send back", "History", "Dashboard", "Every exact value", "Copies side by side", "Export"),
    *("Preferences", "Edit the reasons", "Match the columns", "What was read", "Keys"),
    *(
        "What it learned from",
        "Erase this applicant's text",
        "Split this batch",
        "Edit the letters",
    ),
    *(["Connect"] if find_spec("psycopg") else []),  # else a banner says what to install
)


def iter_tabs(window):
    tabs = window.findChild(QTabWidget)
    for index in range(tabs.count()):
        tabs.setCurrentIndex(index)
        yield window


def iter_review_windows(driver):
    window = driver.window
    yield window
    driver.trigger_action("Try the sample")
    driver.wait_for_flags()
    driver.select_title("Headphones for Our Listening Center")
    driver.press_keys("A")
    titles = driver.state.session.scored_batch.batch.applications["title"]
    duplicate_row = (titles == "Headphones for Our Listening Center").to_numpy().nonzero()[0][-1]
    driver.queue.select_row(int(duplicate_row))
    driver.wait_until_idle()
    driver.press_keys("W", "Down")
    driver.wait_until(lambda: driver.prediction_panel.similar_panel.cases)
    window.error_banner.report_error(TriageError("It went wrong."), "Try again", print)
    yield from iter_tabs(window)
    for name in DIALOGS:
        driver.trigger_action(name)  # which checks the dialog
        driver.get_dialog().reject()
        driver.wait_until_idle()
    driver.search_queue("zzzz")
    yield window


def iter_admin_windows(driver):
    model_windows = driver.window.model_windows
    driver.trigger_action("Retrain")
    model_windows.retrain_wizard.sources_page.row_count_spin_box.setValue(200)
    yield model_windows.retrain_wizard
    driver.click_button("Continue", model_windows.retrain_wizard)
    driver.wait_until(lambda: model_windows.retrain_wizard.preset_page.isVisible())
    yield model_windows.retrain_wizard
    driver.click_button("Start training", model_windows.retrain_wizard)
    driver.wait_until(lambda: model_windows.retrain_wizard.candidate)
    yield model_windows.retrain_wizard
    driver.click_button("Activate", model_windows.retrain_wizard)
    driver.wait_until(lambda: not driver.window.model_controller.has_unsaved_work)
    driver.trigger_action("Manage")
    driver.wait_until(lambda: model_windows.model_list_window.table.topLevelItemCount())
    yield model_windows.model_list_window
    driver.trigger_action("Report")
    driver.wait_until(lambda: model_windows.report_window.report)
    yield from iter_tabs(model_windows.report_window)
    driver.trigger_action("Agreement and disagreements")
    driver.wait_until(driver.window.team_prompter.agreement_window.tabs.isVisible)
    yield from iter_tabs(driver.window.team_prompter.agreement_window)


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_windows_have_no_accessibility_violations(driver, stub_training, theme):
    driver.trigger_action(theme)
    windows = chain(iter_review_windows(driver), iter_admin_windows(driver))
    violations = [
        violation for window in windows for violation in find_accessibility_violations(window)
    ]
    assert not violations, "\n".join(violations)


def test_accessibility_check_finds_each_violation_type(driver):
    driver.trigger_action("Light")
    dialog, low_contrast_label = BaseDialog(driver.window, "Bad", "Close"), make_label("Faint")
    low_contrast_label.setStyleSheet("color: #999999")
    first, second = make_button("First"), make_button("Second")
    dialog.open_with_content(low_contrast_label, QLineEdit(), first, second, size=(300, 0))
    dialog.setTabOrder(second, first)
    violations = " ".join(find_accessibility_violations(dialog))
    for violation in ("no name", "Tab goes back", "contrast 2.6: 'Faint'"):
        assert violation in violations


def test_report_chart_text_meets_contrast_minimum(trained_model):
    chart = build_model_report(trained_model).build_fast_track_chart(30)
    for theme in (LIGHT_COLOURS, DARK_COLOURS):
        with rc_context({"svg.fonttype": "none"}):
            svg = render_chart(chart, theme, "svg").decode()
        text_colours = set(re.findall(r"<text [^>]*fill: (#\w{6})", svg))
        assert (
            min(compute_contrast(colour, theme.surface) for colour in text_colours) >= MIN_CONTRAST
        )
