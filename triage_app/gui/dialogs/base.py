"""The dialog base class and shared factories. Dialogs are window-modal and non-blocking."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QHeaderView, QLineEdit, QPlainTextEdit, QTreeWidget, QWidget

from triage_app.gui.tasks.scheduler import Callback
from triage_app.gui.widgets.factories import (
    LayoutItem,
    make_button,
    make_column,
    make_label,
    make_row,
)


class BaseDialog(QDialog):
    """A dialog with a heading and a button row. Enter activates `default_button`."""

    def __init__(self, parent: QWidget, title: str, default_button_text: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.default_button = make_button(default_button_text, self.accept, "primary")
        self._dock_rect: QRect | None = None

    def dock_over(self, panel: QWidget) -> None:
        """Make the dialog open in place of `panel`. Call this before `open_with_content`."""
        self._dock_rect = QRect(panel.mapToGlobal(QPoint()), panel.size())
        # Wayland ignores the position, so there the user needs the title bar to move the dialog.
        if not QGuiApplication.platformName().startswith("wayland"):
            self.setWindowFlag(Qt.WindowType.FramelessWindowHint)

    def open_with_content(
        self, *items: LayoutItem, size: tuple[int, int], buttons: Sequence[LayoutItem] = ()
    ) -> None:
        """Open the dialog with `items` under the heading and `buttons` before `default_button`.

        `size` is (width, height) in pixels; a height of 0 fits the content. A None in `buttons`
        sets the position of the stretch.
        """
        heading = make_label(
            self.windowTitle(), "heading", font_scale=1.1 if self._dock_rect else 1.3, wrap=True
        )
        footer = (
            make_row(*buttons, self.default_button)
            if None in buttons
            else make_row(None, *buttons, self.default_button)
        )
        spacing, margins = (5, (14, 8, 10, 8)) if self._dock_rect else (10, (22, 18, 22, 16))
        self.setLayout(make_column(heading, *items, 4, footer, spacing=spacing, margins=margins))
        self.default_button.setDefault(True)
        if self._dock_rect:
            self.setGeometry(self._dock_rect)
        else:
            width, height = size
            self.resize(width, height or self.heightForWidth(width))
        self.open()

    def make_cancel_button(self, text: str = "Cancel") -> QWidget:
        """Return a button that rejects the dialog."""
        return make_button(text, self.reject)

    def add_shortcut(self, key: str, callback: Callback) -> None:
        """Bind `key` to `callback`. A focused text field takes precedence for printable keys."""
        shortcut = QShortcut(QKeySequence(key), self)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(callback)


def show_info_dialog(
    parent: QWidget, title: str, *items: LayoutItem, size: tuple[int, int]
) -> None:
    """Open a dialog with `items` and a Close button."""
    BaseDialog(parent, title, "Close").open_with_content(*items, size=size)


def show_prompt(
    parent: QWidget,
    title: str,
    *items: LayoutItem,
    choices: Mapping[str, Callback],
    width: int = 480,
    cancel_text: str = "Cancel",
) -> BaseDialog:
    """Open a dialog with a cancel button and one button per entry of `choices`.

    `choices` maps button text to its callback. The last entry is the default button.
    """
    *other_choices, (default_text, on_default) = choices.items()
    dialog = BaseDialog(parent, title, default_text)
    dialog.accepted.connect(on_default)
    buttons = [make_button(text, dialog.reject) for text, _ in other_choices]
    for button, (_, callback) in zip(buttons, other_choices, strict=True):
        button.clicked.connect(lambda _=False, callback=callback: callback())
    dialog.open_with_content(
        *items, size=(width, 0), buttons=[dialog.make_cancel_button(cancel_text), *buttons]
    )
    (dialog.findChild(QLineEdit) or dialog.default_button).setFocus(Qt.FocusReason.TabFocusReason)
    return dialog


def confirm_destructive_action(
    parent: QWidget,
    title: str,
    *items: LayoutItem,
    confirm_text: str,
    on_confirmed: Callback,
    cancel_text: str = "Cancel",
    width: int = 480,
) -> None:
    """Prompt for an irreversible action. The cancel button has focus, so Enter cannot confirm."""
    dialog = show_prompt(
        parent,
        title,
        *items,
        choices={confirm_text: on_confirmed},
        width=width,
        cancel_text=cancel_text,
    )
    dialog.default_button.setDefault(False)
    dialog.focusPreviousChild()


def make_table(
    accessible_name: str,
    headers: Sequence[str],
    stretch_column: int,
    widths: Mapping[int, int] | None = None,
) -> QTreeWidget:
    """Return a flat table in which `stretch_column` takes the remaining width.

    `widths` maps column indices to pixels; other columns fit their contents.
    """
    table = QTreeWidget()
    table.setRootIsDecorated(False)
    table.setAllColumnsShowFocus(True)
    table.setAccessibleName(accessible_name)
    table.setHeaderLabels(list(headers))
    table.header().setStretchLastSection(False)
    table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    table.header().setSectionResizeMode(stretch_column, QHeaderView.ResizeMode.Stretch)
    for column_index, width in (widths or {}).items():
        table.header().setSectionResizeMode(column_index, QHeaderView.ResizeMode.Interactive)
        table.setColumnWidth(column_index, width)
    return table


def make_read_only_text(accessible_name: str, text: str) -> QPlainTextEdit:
    """Return a frameless, scrollable and selectable plain-text view."""
    text_view = QPlainTextEdit(text, readOnly=True, tabChangesFocus=True)
    text_view.setAccessibleName(accessible_name)
    text_view.setProperty("look", "bare")
    text_view.document().setDocumentMargin(0)
    text_view.setTextInteractionFlags(
        Qt.TextInteractionFlag.TextSelectableByMouse
        | Qt.TextInteractionFlag.TextSelectableByKeyboard
    )
    return text_view


def make_text_editor(accessible_name: str, text: str = "") -> QPlainTextEdit:
    """Return a multi-line plain-text editor in which Tab moves the focus."""
    editor = QPlainTextEdit(text, tabChangesFocus=True)
    editor.setAccessibleName(accessible_name)
    editor.setProperty("look", "field")
    return editor
