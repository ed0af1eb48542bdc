"""A read-only text view of a part of the current application."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QSize, Qt, QUrl, Signal
from PySide6.QtGui import QResizeEvent, QTextCharFormat, QTextCursor, QWheelEvent
from PySide6.QtWidgets import QTextBrowser, QTextEdit

from triage_app.core.config.preferences import Preferences
from triage_app.core.scoring.application import Application
from triage_app.gui.review.application_document import (
    LINK_SCHEME,
    Annotations,
)
from triage_app.gui.review.cart_table import LINE_SCHEME, LINES_PER_PART, LINES_SECTION
from triage_app.gui.review.document_builder import PART_SCHEME, DocumentBuilder
from triage_app.gui.widgets.pagination import find_part_index
from triage_app.gui.widgets.text_formats import make_contribution_format, make_highlight_format
from triage_model.explanation.types import Span

DocumentWriter = Callable[[DocumentBuilder, Application, Annotations], None]


class ApplicationView(QTextBrowser):
    """Displays what `write_document` writes, with tinted and highlighted spans.

    `spans_activated` carries the spans of a clicked notice or cart line, `link_activated` the
    `Notice.link` of a clicked notice, and `zoom_requested` a change in percentage points.
    """

    spans_activated = Signal(object)
    link_activated = Signal(str)
    zoom_requested = Signal(int)
    document_rebuilt = Signal()

    def __init__(
        self, accessible_name: str, preferences: Preferences, write_document: DocumentWriter
    ) -> None:
        super().__init__(openLinks=False)
        self.setMinimumSize(360, 1)
        self._write_document = write_document
        self._preferred_height = 0
        self._preferences = preferences
        self._application: Application | None = None
        self.annotations = Annotations()
        self._document_builder: DocumentBuilder | None = None
        self._highlighted_spans: Sequence[Span] = ()
        self._part_indices: dict[str, int] = {}
        self.setAccessibleName(accessible_name)
        self.setProperty("look", "paper")
        self.setAcceptDrops(False)
        # A permanent scroll bar keeps the line width equal for short and long applications.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.anchorClicked.connect(self._on_anchor_clicked)

    def show_application(self, application: Application | None, annotations: Annotations) -> None:
        """Display `application` from the top, with no highlight. None clears the view."""
        self._application, self.annotations = application, annotations
        self._highlighted_spans = ()
        self._part_indices = {}
        self.rebuild_document()
        self.verticalScrollBar().setValue(0)

    def update_annotations(self, application: Application, annotations: Annotations) -> None:
        """Redisplay the current application, keeping the scroll position and the highlight."""
        if (application, annotations) != (self._application, self.annotations):
            self._application, self.annotations = application, annotations
            self.rebuild_document()

    def set_preferred_height(self, height: int) -> None:
        """Set the height of `sizeHint`. Unlike a fixed height, it lets the window shrink."""
        self._preferred_height = height
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        return QSize(self.minimumWidth(), self._preferred_height)

    def highlight_spans(self, spans: Sequence[Span], scroll_into_view: bool = True) -> None:
        """Highlight `spans`. With `scroll_into_view`, scroll to the first if none is visible."""
        if spans or self._highlighted_spans:
            self._highlighted_spans = spans
            self._apply_selections(scroll_into_view)

    def _apply_selections(self, scroll_into_view: bool) -> None:
        spans = self._highlighted_spans
        if (
            scroll_into_view
            and spans
            and self._document_builder
            and not self._document_builder.select_spans(spans)
        ):
            self._show_part_containing(spans[0])
        tint_selections = [
            selection
            for is_positive in (True, False)
            for selection in self._make_selections(
                [
                    span
                    for span, is_positive_tint in self.annotations.tints.items()
                    if is_positive_tint == is_positive
                ],
                make_contribution_format(is_positive),
            )
        ]
        highlights = self._make_selections(spans, make_highlight_format())
        self.setExtraSelections(tint_selections + highlights)
        if scroll_into_view and highlights:
            self._scroll_into_view([highlight.cursor for highlight in highlights])

    def scroll_page(self, direction: int) -> None:
        """Scroll by most of a page: down if `direction` is 1, up if it is -1."""
        scroll_bar = self.verticalScrollBar()
        scroll_bar.setValue(scroll_bar.value() + round(direction * 0.85 * scroll_bar.pageStep()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_requested.emit(round(event.angleDelta().y() / 12))
        else:
            super().wheelEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self.rebuild_document()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange and self.isVisible():
            self.rebuild_document()

    def rebuild_document(self) -> None:
        """Write the document again, keeping the scroll position and the highlight."""
        scroll_position = self.verticalScrollBar().value()
        self.clear()
        self._document_builder = None
        if self._application:
            self._document_builder = DocumentBuilder(
                self.document(),
                self.font(),
                self._preferences.zoom_percent,
                self.width(),
                self._part_indices,
            )
            self._write_document(self._document_builder, self._application, self.annotations)
            self.moveCursor(QTextCursor.MoveOperation.Start)
        self.document_rebuilt.emit()
        self.verticalScrollBar().setValue(scroll_position)
        self._apply_selections(scroll_into_view=False)

    def _show_part_containing(self, span: Span) -> None:
        assert self._application
        text, lines = self._application.texts[span.field], self._application.lines
        self._part_indices[span.field] = find_part_index(text, span.start)
        if span.field == "cart" and lines:
            self._part_indices[LINES_SECTION] = lines.find_index(span.start) // LINES_PER_PART
        self.rebuild_document()

    def _show_part(self, section: str, part_index: int) -> None:
        self._part_indices[section] = part_index
        self.rebuild_document()
        assert self._document_builder
        cursor = QTextCursor(self.document())
        cursor.setPosition(self._document_builder.pager_positions[section])
        self.setTextCursor(cursor)  # so that Tab continues from this section
        scroll_bar = self.verticalScrollBar()
        scroll_bar.setValue(
            scroll_bar.value() + self.cursorRect(cursor).top() - scroll_bar.pageStep() // 6
        )

    def _scroll_into_view(self, cursors: list[QTextCursor]) -> None:
        rects = [self.cursorRect(cursor) for cursor in cursors]
        if not any(self.viewport().rect().contains(rect) for rect in rects):
            scroll_bar = self.verticalScrollBar()
            scroll_bar.setValue(
                scroll_bar.value() + min(rect.top() for rect in rects) - scroll_bar.pageStep() // 3
            )

    def _make_selections(
        self, spans: Sequence[Span], char_format: QTextCharFormat
    ) -> list[QTextEdit.ExtraSelection]:
        selections = []
        for cursor in self._document_builder.select_spans(spans) if self._document_builder else ():
            selection = QTextEdit.ExtraSelection()
            selection.cursor, selection.format = cursor, char_format
            selections.append(selection)
        return selections

    def _on_anchor_clicked(self, url: QUrl) -> None:
        index = int(url.path())
        if url.scheme() == PART_SCHEME:
            self._show_part(url.fragment(), index)
        elif url.scheme() == LINK_SCHEME:
            self.link_activated.emit(self.annotations.notices[index].link)
        else:
            annotation_items = (
                self.annotations.mentions
                if url.scheme() == LINE_SCHEME
                else self.annotations.notices
            )
            self.spans_activated.emit(annotation_items[index].spans)
