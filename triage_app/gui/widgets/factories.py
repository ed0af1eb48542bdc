"""Widget and layout factories.

A `variant` argument selects a rule in the theme's style sheet, through the "look" property.
"""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QRadioButton,
    QScrollArea,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from triage_app.gui.widgets.painting import draw_elided_text
from triage_app.gui.widgets.theme import scale_font


@dataclass(frozen=True)
class Stretch:
    """Marks a layout item that takes the remaining space in its row or column."""

    item: QWidget | QLayout


# An int is a fixed spacing in pixels, and None is a stretchable spacer.
LayoutItem = QWidget | QLayout | Stretch | int | None
Margins = tuple[int, int, int, int]


def make_label(
    text: str = "", variant: str = "", *, font_scale: float = 1, wrap: bool = False
) -> QLabel:
    """Return a plain-text label, which never interprets `text` as markup."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("look", variant)
    label.setFont(scale_font(label.font(), font_scale))
    return label


def make_statistic(value_text: str, caption: str) -> QLayout:
    """Return a large value above a muted caption."""
    return make_column(
        make_label(value_text, "heading", font_scale=1.9), make_label(caption, "muted"), spacing=0
    )


def make_button(
    text: str, on_click: Callable[[], object] | None = None, variant: str = ""
) -> QPushButton:
    """Return a button that shows `text` literally and calls `on_click` without arguments."""
    button = _EnterKeyButton(escape_mnemonics(text), autoDefault=False)
    button.setProperty("look", variant)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click must not take focus from the queue
    if variant == "link":
        button.setCursor(Qt.CursorShape.PointingHandCursor)
    if on_click:
        button.clicked.connect(lambda: on_click())
    return button


def format_shortcut(key: str) -> str:
    """Return `key`, such as "Ctrl+Z", as this platform writes it."""
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)


def add_shortcut_badge(button: QPushButton, key: str) -> QPushButton:
    """Show the shortcut `key` at the right of `button`, and return `button`."""
    badge = make_label(format_shortcut(key), "key", font_scale=0.9)
    badge.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
    button.setProperty("keyed", True)
    button.setLayout(
        make_row(None, make_column(None, badge, None, spacing=0), margins=(0, 0, 8, 0))
    )
    return button


def make_line_edit(accessible_name: str, text: str = "", placeholder: str = "") -> QLineEdit:
    """Return a line edit that passes drops and the export shortcut to the window."""
    line_edit = _ShortcutAwareLineEdit(text)
    line_edit.setPlaceholderText(placeholder)
    line_edit.setAccessibleName(accessible_name)
    line_edit.setAcceptDrops(False)
    return line_edit


def make_spin_box(
    accessible_name: str, value: int, maximum: int, prefix: str = "", suffix: str = ""
) -> QSpinBox:
    """Return an integer field for 0 to `maximum`, without step buttons."""
    spin_box = QSpinBox(maximum=maximum, prefix=prefix, suffix=suffix)
    spin_box.setValue(value)
    spin_box.setAccessibleName(accessible_name)
    spin_box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    spin_box.setFixedWidth(110)
    return spin_box


def make_checkbox(title: str, checked: bool = False) -> QCheckBox:
    """Return a checkbox whose initial state is `checked`."""
    checkbox = QCheckBox(title)
    checkbox.setChecked(checked)
    return checkbox


def make_radio_button(title: str, checked: bool = False) -> QRadioButton:
    """Return a radio button whose initial state is `checked`."""
    button = QRadioButton(title)
    button.setChecked(checked)
    return button


def make_scroll_area(content: QWidget) -> QScrollArea:
    """Return a frameless area that scrolls `content` vertically."""
    area = QScrollArea(widgetResizable=True)
    area.setProperty("look", "bare")
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


class _EnterKeyButton(QPushButton):
    def keyPressEvent(self, event: QKeyEvent) -> None:
        # By default Enter activates the dialog's default button, even if Cancel has focus.
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():
            self.click()


class _ShortcutAwareLineEdit(QLineEdit):
    def event(self, event: QEvent) -> bool:
        # On Linux, QLineEdit consumes Ctrl+E (end of line), which is the export shortcut.
        is_export = (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and QKeySequence(event.keyCombination()) == QKeySequence("Ctrl+E")
        )
        return not is_export and super().event(event)


class ElidedLabel(QLabel):
    """A single-line label that elides its text instead of widening the window."""

    def __init__(self, variant: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("look", variant)
        self.setMinimumWidth(1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            colour = self.palette().color(self.foregroundRole()).name()
            draw_elided_text(
                painter, QRectF(self.rect()).adjusted(0, 0, 2, 0), self.text(), colour, self.font()
            )


def notify_screen_reader(source: QWidget, message: str) -> None:
    """Send `message` to screen readers as an announcement from `source`."""
    QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(source, message))


def set_style_properties(widget: QWidget, **properties: bool | str) -> None:
    """Set dynamic `properties` on `widget` and reapply the style sheet."""
    for name, value in properties.items():
        widget.setProperty(name, value)
    widget.style().polish(widget)


def escape_mnemonics(text: str) -> str:
    """Escape ampersands, which mark a mnemonic in button and menu text."""
    return text.replace("&", "&&")


def make_frame(variant: str, layout: QLayout | None = None) -> QFrame:
    """Return a frame in the style `variant`, with an optional `layout`."""
    frame = QFrame()
    frame.setProperty("look", variant)
    if layout:
        frame.setLayout(layout)
    return frame


def make_row(*items: LayoutItem, spacing: int = 8, margins: Margins = (0, 0, 0, 0)) -> QBoxLayout:
    """Return a horizontal layout. `margins` is (left, top, right, bottom) in pixels."""
    return _configure_layout(QHBoxLayout(), items, spacing, margins)


def make_column(
    *items: LayoutItem, spacing: int = 8, margins: Margins = (0, 0, 0, 0)
) -> QBoxLayout:
    """Return a vertical layout. `margins` is (left, top, right, bottom) in pixels."""
    return _configure_layout(QVBoxLayout(), items, spacing, margins)


def _configure_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], spacing: int, margins: Margins
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    _add_layout_items(layout, *items)
    return layout


def _add_layout_items(layout: QBoxLayout, *items: LayoutItem) -> None:
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, Stretch):
            _add_layout_items(layout, item.item)
            layout.setStretch(layout.count() - 1, 1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
