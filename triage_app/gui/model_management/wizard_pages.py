"""The page stack and step indicator of the retraining wizard."""

from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from triage_app.gui.widgets.factories import (
    LayoutItem,
    make_column,
    make_label,
    make_row,
    make_scroll_area,
    notify_screen_reader,
    set_style_properties,
)

STEP_TITLES = ("Choose data", "Check", "Train", "Compare")


class WizardPage(QWidget):
    """Scrollable `content` above a fixed footer. `step_index` indexes `STEP_TITLES`.

    Enter clicks `default_button`, if there is one.
    """

    def __init__(
        self,
        step_index: int,
        content: QWidget,
        *footer_items: LayoutItem,
        default_button: QPushButton | None = None,
    ) -> None:
        super().__init__()
        self.step_index = step_index
        self.default_button = default_button
        self.setLayout(make_column(make_scroll_area(content), make_row(*footer_items), spacing=10))


class WizardStack(QStackedWidget):
    """Shows one `WizardPage`, and marks its step in `step_indicator`."""

    def __init__(self, *pages: WizardPage) -> None:
        super().__init__()
        self._step_labels = [
            make_label(f"{number}  {title}", "step") for number, title in enumerate(STEP_TITLES, 1)
        ]
        self.step_indicator = make_row(*self._step_labels, spacing=6)
        for page in pages:
            self.addWidget(page)

    def show_page(self, page: WizardPage) -> None:
        # Qt would otherwise focus a button on the new page, and a stray key press would click it.
        self.setFocus()
        self.setCurrentWidget(page)
        if page.default_button:
            page.default_button.setDefault(True)
        for index, label in enumerate(self._step_labels):
            set_style_properties(
                label, reached=index <= page.step_index, chosen=index == page.step_index
            )
        notify_screen_reader(
            self,
            f"Step {page.step_index + 1} of {len(STEP_TITLES)}: {STEP_TITLES[page.step_index]}",
        )
