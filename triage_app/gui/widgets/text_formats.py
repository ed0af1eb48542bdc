"""Character formats for text documents."""

from PySide6.QtGui import QColor, QFont, QTextCharFormat

from triage_app.gui.widgets.theme import get_theme_colours


def make_char_format(font: QFont, colour: str) -> QTextCharFormat:
    """Return a format with `font` and the foreground `colour`."""
    char_format = QTextCharFormat()
    char_format.setFont(font)
    char_format.setForeground(QColor(colour))
    return char_format


def make_tint_format(background: str, foreground: str) -> QTextCharFormat:
    """Return a format that sets only the colours."""
    char_format = QTextCharFormat()
    char_format.setBackground(QColor(background))
    char_format.setForeground(QColor(foreground))
    return char_format


def make_highlight_format() -> QTextCharFormat:
    """Return the format of highlighted spans. The underline is a cue that needs no colour."""
    char_format = make_tint_format(get_theme_colours().mark, get_theme_colours().text)
    char_format.setFontUnderline(True)
    return char_format


def make_contribution_format(is_positive: bool) -> QTextCharFormat:
    """Return the format of a contributing word. It has no underline, which would suggest a link."""
    colours = get_theme_colours()
    char_format = QTextCharFormat()
    char_format.setBackground(
        QColor(colours.positive_tint if is_positive else colours.negative_tint)
    )
    return char_format
