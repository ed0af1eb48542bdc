"""A form with its own questions, from opening to exporting."""

import csv
import re

import pytest
from PySide6.QtWidgets import QAbstractButton, QLabel

from triage_app.core.config.preferences import BatchFiles, SortOrder
from triage_app.core.verdicts import ReviewStatus

QUESTIONS = {
    "What will you do?": "We will restore the {} beside the harbour and open it to visitors.",
    "Who will benefit?": "Older residents who live near the {} and have nowhere to meet.",
    "How will you spend the grant?": "Timber, paint and a joiner's time for the {}.",
    "What could go wrong?": "Winter storms may delay the work on the {} by a month.",
    "What have you done before?": "Our committee has run the {} for eleven years.",
    "How will you measure success?": "We will count the weekly visitors to the {}.",
}
PLACES = [
    f"{age} {place}"
    for age in ("old", "ruined", "stone")
    for place in ("boathouse", "chapel", "mill", "bandstand", "pier", "forge", "barn", "lido")
]
MAPPING = dict.fromkeys(QUESTIONS, "text") | {
    "Reference": "id",
    "Applicant": "teacher_id",
    "Name": "title",
    "District": "category",
    "Volunteers": "number",
    "Contact": "carried",
}


def write_form(path, edited_row=None):
    rows = [
        {
            "Reference": f"G{row}",
            "Applicant": f"group-{row}",
            "Name": f"Save the {place}",
            **{heading: answer.format(place) for heading, answer in QUESTIONS.items()},
            "District": ("North", "South")[row % 2],
            "Volunteers": row * 5,
            "Contact": f"office{row}@example.org",
        }
        for row, place in enumerate(PLACES)
    ]
    if edited_row is not None:
        rows[edited_row]["How will you measure success?"] = "We will not."
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def open_form(driver, path):
    driver.window.batch_controller.open_files(BatchFiles(path=path, mapping=MAPPING))
    driver.wait_until_idle()


@pytest.mark.slow
def test_form_is_reviewed_under_its_own_headings(driver, tmp_path):
    write_form(path := tmp_path / "grants.csv")
    open_form(driver, path)
    driver.search_queue("office3@")
    assert driver.queue_model.rows.tolist() == [3]
    text = driver.get_application_text()
    for heading, answer in QUESTIONS.items():
        assert f"{heading}\n{answer.format(PLACES[3])}" in text
    assert all(line in text for line in ("District: South", "Volunteers: 15", "Contact: office3@"))

    driver.wait_until(driver.window.model_windows.warning_banner.isVisible)
    widgets = [*driver.window.findChildren(QLabel), *driver.window.findChildren(QAbstractButton)]
    text += " ".join(widget.text() for widget in widgets if widget.isVisible())
    assert "The order is provisional" in text
    assert not re.findall(r"(?i)teacher|student|classroom|\bcart|chance of|likel|%", text)

    driver.queue.clear_search_and_filters()
    form_menu = driver.filter_bar.form_menu
    form_menu.category_menus["extra_district"].select_values("North")
    form_menu.number_menus["extra_volunteers"].select_values((5, 20))
    driver.queue.set_sort_order(SortOrder(key="extra_volunteers", descending=True))
    driver.wait_until_idle()
    assert driver.queue_model.rows.tolist() == [4, 2]
    assert form_menu.category_menus["extra_district"].counts == {"North": 2, "South": 2}

    driver.queue.focus_table()
    driver.press_keys("A", "A")
    write_form(path, edited_row=4)
    open_form(driver, path)
    statuses = driver.state.session.queue.statuses
    assert statuses[[2, 4]].tolist() == [ReviewStatus.APPROVED, ReviewStatus.CHANGED]
