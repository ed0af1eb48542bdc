from triage_app.gui.queue.filter_bar import FilterBar


def test_many_long_selections_show_filter_names(qtbot):
    qtbot.addWidget(bar := FilterBar())
    bar.grade_menu.select_values("Grades PreK-2")
    assert bar.grade_menu.button.text().startswith("Grades PreK-2")
    for menu in (bar.subject_menu, bar.state_menu, bar.reason_menu):
        menu.select_values("A long selected value")
    assert bar.state_menu.button.text().startswith("State")
    assert "A long selected value" in bar.state_menu.button.toolTip()
