import re

from PySide6.QtCore import QUrl

from triage_app.gui.dialogs.comparison import make_application_viewer
from triage_model.explanation.types import Span

ESSAY = " ".join(f"w{index}" for index in range(3000))
EXPECTED_WORDS = set(ESSAY.split())


def open_application(driver, directory, descriptions):
    path = directory / "applications.csv"
    path.write_text(f"id,project_title,project_essay_2\np1,Title,{ESSAY}\n")
    lines = "".join(f"p1,{description},1,2\n" for description in descriptions)
    (directory / "resources.csv").write_text("id,description,quantity,price\n" + lines)
    driver.open_batch(path)


def read_all_parts(driver, section):
    """Follow the section's Next links, and return every word that was displayed."""
    view = driver.application_view if section == "project" else driver.cart_view
    words = set(driver.get_application_text().split())
    while link := re.search(rf'href="(part:\d+#{section})"><span[^>]*>Next', view.toHtml()):
        view.anchorClicked.emit(QUrl(link[1]))
        words |= set(driver.get_application_text().split())
    return words


def test_pager_reaches_all_parts_of_essay_and_cart(driver, tmp_path):
    items = [f"item{index}" for index in range(120)]
    open_application(driver, tmp_path, items)
    assert not {"w2999", "item119"} & set(driver.get_application_text().split())
    assert read_all_parts(driver, "project") >= EXPECTED_WORDS
    assert read_all_parts(driver, "lines") >= set(items)

    view = driver.application_pane
    view.highlight_spans([Span("project", 3, 5)])
    assert driver.get_highlighted_text() == ["w1"]
    view.highlight_spans([driver.state.current_application.lines[60].span])
    assert driver.get_highlighted_text() == ["item60"]


def test_pager_reaches_truncated_cart_description(driver, tmp_path):
    open_application(driver, tmp_path, [ESSAY.replace("w", "d")])
    driver.press_keys("E")
    assert read_all_parts(driver, "cart") >= set(ESSAY.replace("w", "d").split())


def test_viewer_loads_long_text_incrementally(driver):
    texts = dict.fromkeys(["title", "summary", "students", "cart"], "") | {"project": ESSAY}
    editor = make_application_viewer("Text", texts)
    assert "w2999" not in editor.toPlainText()
    driver.wait_until(lambda: "w2999" in editor.toPlainText())
    assert editor.toPlainText().split() == ["Project", *ESSAY.split()]
