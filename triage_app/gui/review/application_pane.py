"""The essay above its cart. Each scrolls separately, so that the cart is always in view."""

import math
from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import MAX_ZOOM_PERCENT, MIN_ZOOM_PERCENT, Preferences
from triage_app.core.scoring.application import Application
from triage_app.gui.review.application_document import Annotations, build_application_document
from triage_app.gui.review.application_view import ApplicationView
from triage_app.gui.review.cart_table import build_cart_document, format_cart_summary
from triage_app.gui.review.document_builder import MIN_MARGIN_PX, DocumentBuilder
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
)
from triage_model.explanation.types import Span

# The maximum height of the cart, as a fraction of the pane's.
COLLAPSED_CART_FRACTION = 0.3
EXPANDED_CART_FRACTION = 0.8


class ApplicationPane(QWidget):
    """`highlight_changed` is emitted when the user changes the highlight from within this pane."""

    highlight_changed = Signal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self._is_cart_expanded = False
        self._highlighted_spans: Sequence[Span] = ()
        self.essay_view = ApplicationView("Application", preferences, build_application_document)
        self.cart_view = ApplicationView("Cart", preferences, self._build_cart_document)
        self._views = (self.essay_view, self.cart_view)
        self.cart_summary_label = ElidedLabel("muted")
        self._expand_button = make_button("Expand (E)", self.toggle_cart, "link")
        self._cart_heading = make_frame(
            "footer",
            make_row(
                make_label("Cart", "heading"),
                Stretch(self.cart_summary_label),
                self._expand_button,
                margins=(MIN_MARGIN_PX, 1, MIN_MARGIN_PX - 6, 0),
            ),
        )
        self.setLayout(
            make_column(Stretch(self.essay_view), self._cart_heading, self.cart_view, spacing=0)
        )
        self.cart_view.document_rebuilt.connect(self._fit_cart_height)
        for view in self._views:
            view.spans_activated.connect(self._on_spans_activated)
            view.zoom_requested.connect(self.adjust_zoom)

    def show_application(self, application: Application | None, annotations: Annotations) -> None:
        """Display `application` from the top, with no highlight. None clears the pane."""
        self._highlighted_spans = ()
        self._set_cart_expanded(False)
        self._show_cart_summary(application, annotations)
        for view in self._views:
            view.show_application(application, annotations)

    def update_annotations(self, application: Application, annotations: Annotations) -> None:
        """Redisplay the current application, keeping the scroll positions and the highlight."""
        self._show_cart_summary(application, annotations)
        for view in self._views:
            view.update_annotations(application, annotations)

    def highlight_spans(self, spans: Sequence[Span], scroll_into_view: bool = True) -> None:
        """Highlight `spans`. With `scroll_into_view`, each view scrolls to its first span."""
        self._highlighted_spans = spans
        self.essay_view.highlight_spans(
            [span for span in spans if span.field != "cart"], scroll_into_view
        )
        self.cart_view.highlight_spans(
            [span for span in spans if span.field == "cart"], scroll_into_view
        )

    def highlight_next_finding(self) -> None:
        """Highlight the spans of the next notice that has any, wrapping to the first."""
        notices = self.essay_view.annotations.notices
        if span_groups := [notice.spans for notice in notices if notice.spans]:
            index = (
                span_groups.index(self._highlighted_spans) + 1
                if self._highlighted_spans in span_groups
                else 0
            )
            self._on_spans_activated(span_groups[index % len(span_groups)])

    def scroll_page(self, direction: int) -> None:
        """Scroll the essay, or the cart while it is expanded. `direction` is 1 or -1."""
        (self.cart_view if self._is_cart_expanded else self.essay_view).scroll_page(direction)

    def toggle_cart(self) -> None:
        """Switch between the collapsed cart and the tall one with whole descriptions."""
        self._set_cart_expanded(not self._is_cart_expanded)
        self.cart_view.rebuild_document()

    def adjust_zoom(self, delta_percent: int) -> None:
        """Change the zoom by `delta_percent` percentage points."""
        self.set_zoom(self._preferences.zoom_percent + delta_percent)

    def set_zoom(self, zoom_percent: int) -> None:
        """Clamp `zoom_percent` to the allowed range, store it in the preferences and apply it."""
        self._preferences.zoom_percent = min(max(zoom_percent, MIN_ZOOM_PERCENT), MAX_ZOOM_PERCENT)
        for view in self._views:
            view.rebuild_document()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_cart_height()

    def _build_cart_document(
        self, builder: DocumentBuilder, application: Application, annotations: Annotations
    ) -> None:
        build_cart_document(builder, application, annotations.mentions, self._is_cart_expanded)

    def _set_cart_expanded(self, is_expanded: bool) -> None:
        self._is_cart_expanded = is_expanded
        self._expand_button.setText("Collapse (E)" if is_expanded else "Expand (E)")

    def _show_cart_summary(self, application: Application | None, annotations: Annotations) -> None:
        has_items = bool(application and (application.lines or application.texts["cart"]))
        self._cart_heading.setVisible(application is not None and application.programme.has_carts)
        self.cart_view.setVisible(has_items)
        self._expand_button.setVisible(has_items)
        self.cart_summary_label.setText(
            format_cart_summary(application, annotations.mentions) if application else ""
        )

    def _fit_cart_height(self) -> None:
        fraction = EXPANDED_CART_FRACTION if self._is_cart_expanded else COLLAPSED_CART_FRACTION
        content_height = math.ceil(self.cart_view.document().size().height())
        self.cart_view.set_preferred_height(min(content_height, round(fraction * self.height())))

    def _on_spans_activated(self, spans: Sequence[Span]) -> None:
        self.highlight_changed.emit()
        self.highlight_spans(spans)
