import pytest

from tests.support.accessibility import MIN_CONTRAST, compute_contrast
from triage_app.gui.widgets.theme import DARK_COLOURS, LIGHT_COLOURS


@pytest.mark.parametrize("theme", [LIGHT_COLOURS, DARK_COLOURS])
def test_text_colours_meet_wcag_aa_on_all_backgrounds(theme):
    """Covers states that the window accessibility tests do not render, such as hover."""
    backgrounds = (
        theme.window,
        theme.surface,
        theme.hover,
        theme.selected,
        theme.notice,
        theme.alert,
    )
    for foreground in (theme.text, theme.muted, theme.accent, theme.negative):
        for background in (*backgrounds, theme.positive_tint, theme.negative_tint):
            assert compute_contrast(foreground, background) >= MIN_CONTRAST, (
                foreground,
                background,
            )
    assert compute_contrast(theme.text, theme.mark) >= MIN_CONTRAST
    assert compute_contrast(theme.on_accent, theme.accent) >= MIN_CONTRAST
    assert compute_contrast(theme.edge, theme.window) >= 3
