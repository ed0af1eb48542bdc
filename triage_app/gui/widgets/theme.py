"""The light and dark themes.

Positive contributions are blue and negative ones orange, which colour-blind users can distinguish.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from triage_app.core.config.preferences import Theme

ColorRole = QPalette.ColorRole
MIN_FONT_POINTS = 10
SERIF_FAMILIES = ["Charter", "Georgia", "Noto Serif", "DejaVu Serif"]
IMAGE_DIRECTORY = Path(__file__).parent / "pictures"


@dataclass(frozen=True)
class ThemeColours:
    """Hex colours by role. Field names are the placeholders of `STYLE_SHEET_TEMPLATE`."""

    window: str
    surface: str
    hover: str
    selected: str
    notice: str
    alert: str
    mark: str
    line: str
    thumb: str
    edge: str
    text: str
    muted: str
    accent: str
    on_accent: str
    negative: str
    positive_tint: str
    negative_tint: str


LIGHT_COLOURS = ThemeColours(
    window="#f5f6f8",
    surface="#ffffff",
    hover="#eaedf2",
    selected="#dfeafb",
    notice="#e9f0fb",
    alert="#fdebdc",
    mark="#ffe79e",
    line="#dcdfe6",
    thumb="#b4bac6",
    edge="#858d9c",
    text="#1b2230",
    muted="#555e70",
    accent="#1c5cbb",
    on_accent="#ffffff",
    negative="#a54400",
    positive_tint="#dbe8fb",
    negative_tint="#fde3cc",
)
DARK_COLOURS = ThemeColours(
    window="#171a20",
    surface="#1f232b",
    hover="#282d37",
    selected="#253754",
    notice="#1d293c",
    alert="#402a18",
    mark="#5e4d14",
    line="#333945",
    thumb="#4f5767",
    edge="#6c7586",
    text="#e6e9ef",
    muted="#a5aebd",
    accent="#84b5ff",
    on_accent="#0e1726",
    negative="#ffab66",
    positive_tint="#27395a",
    negative_tint="#4a321f",
)

STYLE_SHEET_TEMPLATE = Template("""
QToolTip { background: $surface; color: $text; border: 1px solid $edge; padding: 4px; }
QMenuBar { background: $window; padding: 2px 4px 0; }
QMenuBar::item { padding: 4px 8px; border-radius: 4px; }
QMenuBar::item:selected { background: $selected; color: $text; }
QMenu { background: $surface; border: 1px solid $thumb; padding: 4px; }
QMenu::item { padding: 4px 20px 4px 10px; border-radius: 4px; }
QMenu::item:selected { background: $selected; color: $text; }
QMenu::item:disabled { color: $edge; }
QMenu::indicator { left: 4px; }
QMenu::separator { background: $line; height: 1px; margin: 4px 6px; }
QToolBar { border: 0; border-bottom: 1px solid $line; padding: 2px 10px 6px; spacing: 6px; }
QStatusBar { border-top: 1px solid $line; }
QStatusBar::item { border: 0; }
QSplitter::handle { background: $line; }

QLabel[look=muted] { color: $muted; }
QLabel[look=heading] { font-weight: 600; }
QLabel[look=warning] { color: $negative; font-weight: 600; background: transparent; }
QLabel[look=key] { color: $muted; border: 1px solid $thumb; border-radius: 4px; padding: 0 1px;
                   min-width: 14px; qproperty-alignment: AlignCenter; }
QLabel[look=step] { color: $muted; border-top: 3px solid $line; padding: 5px 0 6px;
                    qproperty-indent: 0; }
QLabel[look=step][reached=true] { border-color: $accent; }
QLabel[look=step][chosen=true] { color: $text; font-weight: 600; }
QFrame[look=footer] { background: $window; border-top: 1px solid $line; }
QFrame[look=notice] { background: $notice; border-bottom: 1px solid $line; }
QFrame[look=alert] { background: $alert; border-bottom: 1px solid $line; }
QFrame[look=warning] { background: $alert; border-radius: 6px; }
QFrame[look=card] { background: $surface; border: 1px solid $line; border-radius: 8px; }
QFrame[look=rule] { background: $line; min-height: 1px; max-height: 1px; }
QFrame[look=paper] { background: $surface; }
QFrame[look=drop] { background: $surface; border: 2px dashed $line; border-radius: 14px; }
QFrame[look=drop][highlighted=true] { background: $notice; border-color: $accent; }

QPushButton { background: $surface; border: 1px solid $line; border-radius: 6px;
              padding: 5px 14px; outline: 0; }
QPushButton:hover { background: $hover; }
QPushButton:pressed { background: $selected; }
QPushButton:focus { border: 2px solid $accent; padding: 4px 13px; }
QPushButton:disabled { color: $edge; background: transparent; }
QPushButton[look=primary]:enabled { background: $accent; color: $on_accent; font-weight: 600;
                                    border-color: $accent; }
QPushButton[look=primary]:enabled:focus { border-color: $text; }
QPushButton[look=link] { background: transparent; border: 2px solid transparent; padding: 1px 4px; }
QPushButton[look=link]:enabled { color: $accent; }
QPushButton[look=link]:hover { background: $hover; }
QPushButton[look=link]:focus { border-color: $accent; }
QPushButton[keyed=true] { padding: 7px 36px 7px 12px; font-weight: 600; border-color: $thumb; }
QPushButton[keyed=true]:focus { padding: 6px 35px 6px 11px; border-color: $accent; }
QPushButton[look=filter] { background: transparent; border: 2px solid transparent;
                           padding: 4px 6px; }
QPushButton[look=filter]:hover { background: $hover; }
QPushButton[look=filter]:focus { border-color: $accent; }
QPushButton[look=filter][active=true] { background: $selected; color: $accent; }
QPushButton::menu-indicator { image: none; width: 0; }
QLineEdit, QSpinBox, QPlainTextEdit[look=field] {
    background: $surface; border: 1px solid $edge; border-radius: 6px; padding: 4px 8px;
    placeholder-text-color: $muted; }
QLineEdit:focus, QSpinBox:focus, QPlainTextEdit[look=field]:focus {
    border: 2px solid $accent; padding: 3px 7px; }
QLineEdit:disabled, QSpinBox:disabled { background: transparent; border-color: $line; }
QCheckBox, QRadioButton { spacing: 8px; padding: 3px 4px; border-radius: 4px; outline: 0; }
QCheckBox[compact=true] { padding: 1px 4px; }
QCheckBox:focus, QRadioButton:focus { background: $selected; }
QCheckBox::indicator, QRadioButton::indicator, #checklist::indicator, QTreeView::indicator {
    width: 14px; height: 14px; background: $surface; border: 1px solid $edge; border-radius: 3px; }
QCheckBox::indicator:checked, #checklist::indicator:checked, QTreeView::indicator:checked {
    background: $accent; border-color: $accent; image: url("$tick"); }
QCheckBox::indicator:checked:disabled { background: $thumb; border-color: $thumb; }
QRadioButton::indicator { border-radius: 8px; }
QRadioButton::indicator:checked { width: 6px; height: 6px; border: 5px solid $accent; }
#checklist::item { padding: 6px 4px; border-radius: 4px; }
#checklist::item:focus { background: $selected; color: $text; }
QFileDialog QToolButton { background: $icon_background; border-radius: 4px; padding: 2px; }
QTabWidget::pane { border: 0; border-top: 1px solid $line; }
QTabBar { outline: 0; }
QTabBar::tab { color: $muted; padding: 5px 6px; margin: 0 0 0 10px;
               border-bottom: 2px solid transparent; }
QTabBar::tab:hover { color: $text; }
QTabBar::tab:selected { color: $text; border-color: $accent; }
QTabBar::tab:selected:focus { background: $selected; }
QProgressBar { background: $line; border: 0; border-radius: 3px; max-height: 6px; }
QProgressBar::chunk { background: $accent; border-radius: 3px; }
QSlider { min-height: 22px; }
QSlider::groove { background: $line; height: 4px; border-radius: 2px; }
QSlider::sub-page { background: $accent; border-radius: 2px; }
QSlider::handle { background: $surface; border: 2px solid $accent; width: 14px; margin: -7px 0;
                  border-radius: 9px; }
QSlider::handle:focus, QSlider::handle:hover { background: $accent; }

[look=bare] { background: transparent; border: 0; outline: 0; }
QTextBrowser[look=paper] { background: $surface; border: 0; }
QHeaderView { background: transparent; }
QHeaderView::section { background: $window; color: $muted; border: 0; padding: 4px 5px;
                       border-bottom: 1px solid $line; }
QTreeView { border: 1px solid $line; outline: 0; }
QTreeView::item { padding: 3px 4px; }
QTreeView::item:selected { background: $selected; color: $text; }
QScrollBar { background: transparent; }
QScrollBar:vertical { width: 12px; }
QScrollBar:horizontal { height: 12px; }
QScrollBar::handle { background: $thumb; border-radius: 2px; margin: 4px; }
QScrollBar::handle:hover { background: $edge; border-radius: 4px; margin: 2px; }
QScrollBar::handle:vertical { min-height: 36px; }
QScrollBar::handle:horizontal { min-width: 36px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: none; }
""")


def get_theme_colours() -> ThemeColours:
    """Return the colours that match the current application palette."""
    return (
        DARK_COLOURS if QApplication.palette().window().color().lightness() < 128 else LIGHT_COLOURS
    )


def scale_font(font: QFont, factor: float = 1, *, bold: bool = False) -> QFont:
    """Return a copy of `font` with its size multiplied by `factor`."""
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def make_body_font(ui_font: QFont) -> QFont:
    """Return the serif font for essay text, sized relative to `ui_font`."""
    font = scale_font(ui_font, 1.15)
    font.setFamilies(SERIF_FAMILIES)
    return font


def init_application_style() -> None:
    """Set the Qt style and minimum font size. Call before creating any widget."""
    QApplication.setStyle("Fusion")
    font = QApplication.font()
    font.setPointSizeF(max(font.pointSizeF(), MIN_FONT_POINTS))
    QApplication.setFont(font)


def apply_theme(window: QWidget, theme: Theme) -> None:
    """Set the application palette and the style sheet of `window` for `theme`."""
    is_system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    colours = (
        DARK_COLOURS if theme == "dark" or (theme == "system" and is_system_dark) else LIGHT_COLOURS
    )
    QApplication.setPalette(_build_palette(colours))
    tick_path = IMAGE_DIRECTORY / f"tick-{'dark' if colours is DARK_COLOURS else 'light'}.svg"
    # The file dialog's arrow icons are black in both themes.
    icon_background = colours.muted if colours is DARK_COLOURS else colours.hover
    style_sheet = STYLE_SHEET_TEMPLATE.substitute(
        asdict(colours), tick=tick_path.as_posix(), icon_background=icon_background
    )
    window.setStyleSheet(style_sheet)


def _build_palette(colours: ThemeColours) -> QPalette:
    palette = QPalette(QColor(colours.surface), QColor(colours.window))
    text_roles = (ColorRole.WindowText, ColorRole.Text, ColorRole.ButtonText, ColorRole.ToolTipText)
    for colour, roles in (
        (colours.text, text_roles),
        (colours.surface, (ColorRole.Base, ColorRole.ToolTipBase)),
        (colours.window, (ColorRole.AlternateBase,)),
        (colours.muted, (ColorRole.PlaceholderText,)),
        (colours.accent, (ColorRole.Highlight, ColorRole.Accent, ColorRole.Link)),
        (colours.on_accent, (ColorRole.HighlightedText,)),
    ):
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(colours.edge))
    return palette
