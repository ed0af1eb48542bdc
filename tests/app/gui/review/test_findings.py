import pytest
from PySide6.QtWidgets import QPlainTextEdit


@pytest.mark.slow
def test_next_finding_highlights_text_or_cart_line(sample_window):
    sample_window.select_title("Fractions We Can Hold")
    assert sample_window.get_application_text().index(
        "an email address"
    ) < sample_window.get_application_text().index("About the students")
    sample_window.press_keys("C")
    assert "@" in sample_window.get_highlighted_text()[0]
    sample_window.press_keys("C")
    assert "555" in sample_window.get_highlighted_text()[0]
    sample_window.select_title("Young Authors at Work")
    sample_window.press_keys("C")
    assert sample_window.get_highlighted_text()[0].startswith("Apple iPad Air")
    sample_window.set_preferences(costly_cart_line=5000)
    sample_window.wait_until(
        lambda: "“Noise Cancelling" not in sample_window.get_application_text()
    )


@pytest.mark.slow
def test_duplicate_is_compared_and_becomes_similar_case_once_decided(sample_window):
    sample_window.wait_for_flags()
    sample_window.select_title("Wiggle While We Learn")
    sample_window.wait_until(lambda: "the same as that of" in sample_window.get_application_text())
    sample_window.press_keys("V")
    current_text, duplicate_text = [
        viewer.toPlainText() for viewer in sample_window.get_dialog().findChildren(QPlainTextEdit)
    ]
    assert (
        current_text.split()
        == sample_window.state.current_application.texts["project"].split()
        != duplicate_text.split()
    )
    sample_window.press_keys("Esc", "R", "Return")
    sample_window.select_title("Wiggle While We Work")
    similar_panel = sample_window.prediction_panel.similar_panel
    sample_window.wait_until(lambda: similar_panel.cases)
    assert similar_panel.cases[0].decision.reasons == ("Copy of another application",)
    sample_window.press_keys("S", "Ctrl+Z")
    sample_window.select_title("Wiggle While We Work")
    sample_window.wait_until(lambda: similar_panel.cases == [])


def test_only_material_words_are_tinted(sample_window):
    sample_window.select_title('Graphic Novels for Kids Who "Don\'t Read"')
    assert set(sample_window.get_highlighted_text("positive_tint")) == {"book"}
    assert not sample_window.get_highlighted_text("negative_tint")
    sample_window.press_keys("T")
    assert not sample_window.application_view.extraSelections()


def test_long_title_uses_normal_font_size(driver, two_application_file):
    two_application_file.write_bytes(
        two_application_file.read_bytes().replace(b"Stuff", b"Stuff " * 100)
    )
    driver.open_batch(two_application_file)
    heights = []
    for row in (0, 1):
        driver.queue.select_row(row)
        driver.wait_until_idle()
        title = driver.application_view.document().firstBlock()
        heights.append(title.layout().lineAt(0).height())
    assert heights[1] < heights[0] / 1.3
