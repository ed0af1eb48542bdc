"""The base class and shared widgets of the non-modal tool windows."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFrame, QLabel, QWidget

from triage_app.gui.error_reporting import ErrorBanner
from triage_app.gui.widgets.factories import (
    LayoutItem,
    Stretch,
    make_column,
    make_frame,
    make_label,
    make_row,
)
from triage_app.gui.widgets.progress import ProgressView
from triage_app.gui.widgets.theme import scale_font

MARGINS = (22, 16, 22, 16)
PROGRESS_PAGE_WIDTH_PX = 460


class ToolWindow(QDialog):
    """A non-modal window with an error banner. Closing hides it, so that it can be reused."""

    def __init__(self, parent: QWidget, title: str, size: tuple[int, int]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.resize(*size)
        self.error_banner = ErrorBanner("warning")

    def set_content(self, heading: LayoutItem, *items: LayoutItem) -> None:
        """Lay out `heading`, the error banner and `items` from top to bottom."""
        self.setLayout(make_column(heading, self.error_banner, *items, spacing=10, margins=MARGINS))

    def show_and_activate(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def show_error(self, error: Exception) -> None:
        """Show `error`, reopening the window if it was closed while a write was running."""
        if not self.isVisible():
            self.show_and_activate()
        self.error_banner.report_error(error)


class WidgetContainer(QWidget):
    """Displays at most one widget, which can be replaced."""

    def __init__(self) -> None:
        super().__init__()
        self._widget: QWidget | None = None
        self._layout = make_column()
        self.setLayout(self._layout)

    def set_widget(self, widget: QWidget | None) -> None:
        """Delete the current widget, and show `widget` unless it is None."""
        if self._widget:
            self._widget.hide()
            self._widget.deleteLater()
        self._widget = widget
        if widget:
            self._layout.addWidget(widget)
            widget.show()


class ProgressPage(ProgressView):
    """A task's progress, centred on a page, with an optional `hint` below it."""

    def __init__(self, hint: str = "") -> None:
        super().__init__()
        self.title_label.setFont(scale_font(self.font(), 1.3))
        hint_label = make_label(hint, "muted", wrap=True)
        status_row = make_row(Stretch(self.stage_label), self.eta_label)
        content = make_frame(
            "bare", make_column(self.title_label, 4, self.progress_bar, status_row, 14, hint_label)
        )
        content.setFixedWidth(PROGRESS_PAGE_WIDTH_PX)
        self.setLayout(make_column(None, make_row(None, content, None), None, 30))


def make_warning_box(text: str) -> QFrame:
    """Return a frame in the warning style that contains word-wrapped `text`."""
    return make_frame("warning", make_column(make_label(text, wrap=True), margins=(12, 8, 12, 8)))


def make_hint_label(text: str) -> QLabel:
    """Return a muted, word-wrapped label."""
    return make_label(text, "muted", wrap=True)
