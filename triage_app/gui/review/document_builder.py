"""Writes text into a `QTextDocument` and maps field offsets to document positions.

All content is inserted as plain text, never as markup.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from PySide6.QtGui import (
    QFont,
    QFontInfo,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)

from triage_app.core.scoring.application import Application
from triage_app.gui import formatting
from triage_app.gui.widgets.pagination import count_parts, get_part_bounds, split_paragraphs
from triage_app.gui.widgets.text_formats import make_char_format
from triage_app.gui.widgets.theme import get_theme_colours, make_body_font, scale_font
from triage_model.explanation.types import Span

MAX_LINE_CHARACTERS = 74
MIN_MARGIN_PX = 24
LINE_HEIGHT_FACTOR = 1.45
# Qt repaints in time proportional to the number of selections.
MAX_SELECTIONS = 300
PART_SCHEME = "part"


@dataclass(frozen=True)
class _TextRun:
    """A substring of `field` at character offset `start`, inserted at document `position`."""

    field: str
    start: int
    text: str
    position: int

    def to_document_position(self, offset: int) -> int:
        # Document positions count UTF-16 code units; a non-BMP character takes two.
        prefix = self.text[: max(offset - self.start, 0)]
        return self.position + len(prefix.encode("utf-16-le")) // 2


class DocumentBuilder:
    """Appends formatted text to `document`, for a view that is `width` pixels wide.

    Long sections are paginated. `part_indices` maps a section name to the index of the part to
    insert, which defaults to 0.
    """

    def __init__(
        self,
        document: QTextDocument,
        ui_font: QFont,
        zoom_percent: int,
        width: int,
        part_indices: Mapping[str, int],
    ) -> None:
        self._document = document
        self._part_indices = part_indices
        self._runs: dict[str, list[_TextRun]] = {}
        self.pager_positions: dict[str, int] = {}
        self.cursor = QTextCursor(document)
        self.colours = get_theme_colours()
        self.scale = zoom_percent / 100
        self.ui_font = scale_font(ui_font, self.scale)
        self.body_font = make_body_font(self.ui_font)
        # Limit the line length to `MAX_LINE_CHARACTERS` for readability.
        character_width = QFontMetricsF(self.body_font).horizontalAdvance("reading time") / 12
        self.line_width = min(MAX_LINE_CHARACTERS * character_width, width - 2 * MIN_MARGIN_PX)
        self._margin = (width - self.line_width) / 2

    def select_spans(self, spans: Iterable[Span]) -> list[QTextCursor]:
        """Return a selection per run that `spans` overlap, up to about `MAX_SELECTIONS`."""
        cursors: list[QTextCursor] = []
        for span in dict.fromkeys(spans):
            if len(cursors) >= MAX_SELECTIONS:
                break
            for run in self._runs.get(span.field, ()):
                if span.start < run.start + len(run.text) and span.end > run.start:
                    cursor = QTextCursor(self._document)
                    cursor.setPosition(run.to_document_position(span.start))
                    cursor.setPosition(
                        run.to_document_position(span.end), QTextCursor.MoveMode.KeepAnchor
                    )
                    cursors.append(cursor)
        return cursors

    def set_margins(self, vertical_margin: int) -> None:
        """Centre a column of `line_width` pixels in the document."""
        root_frame = self._document.rootFrame()
        frame_format = root_frame.frameFormat()
        frame_format.setMargin(vertical_margin)
        frame_format.setLeftMargin(self._margin)
        frame_format.setRightMargin(
            max(self._document.textWidth() - self._margin - self.line_width, 0)
        )
        root_frame.setFrameFormat(frame_format)

    def insert_text(
        self, text: str, char_format: QTextCharFormat, field: str = "", start: int = 0
    ) -> None:
        """Insert `text`. With `field`, record it as that field's substring at offset `start`."""
        if field:
            run = _TextRun(field, start, text, self.cursor.position())
            self._runs.setdefault(field, []).append(run)
        self.cursor.insertText(formatting.replace_control_characters(text), char_format)

    def start_block(self, top_margin: float, line_height: float = 0) -> None:
        """Start a paragraph. `top_margin` is in pixels before zoom, `line_height` after zoom."""
        block_format = QTextBlockFormat()
        block_format.setTopMargin(top_margin * self.scale)
        if line_height:
            block_format.setLineHeight(
                line_height, QTextBlockFormat.LineHeightTypes.FixedHeight.value
            )
        self.cursor.insertBlock(block_format)

    def append_heading(self, text: str) -> None:
        """Append a section heading."""
        self.start_block(top_margin=14)
        self.insert_text(
            text, make_char_format(scale_font(self.ui_font, bold=True), self.colours.muted)
        )

    def append_caption(self, text: str, top_margin: float) -> None:
        """Append a paragraph of muted text."""
        self.start_block(top_margin)
        self.insert_text(text, make_char_format(self.ui_font, self.colours.muted))

    def append_paragraphs(
        self, application: Application, field: str, font: QFont, top_margin: int
    ) -> None:
        """Append the current part of the text `field`, with pagers if it has several parts."""
        line_height = LINE_HEIGHT_FACTOR * QFontInfo(font).pixelSize()
        text = application.texts[field]
        char_format = make_char_format(font, self.colours.text)
        bounds = get_part_bounds(text, self.get_part_index(field))
        self.write_pager(field, count_parts(text))
        for start, end in split_paragraphs(text, *bounds):
            self.start_block(10 if start else top_margin, line_height)
            self.insert_text(text[start:end], char_format, field, start)
        self.write_pager(field, count_parts(text), is_footer=True)

    def insert_part(self, section: str, text: str, char_format: QTextCharFormat) -> None:
        """Insert the current part of `text` in the current block, with a pager after it."""
        start, end = get_part_bounds(text, self.get_part_index(section))
        self.pager_positions[section] = self.cursor.position()
        self.insert_text(text[start:end], char_format, section, start)
        self.write_pager(section, count_parts(text), is_footer=True)

    def get_part_index(self, section: str) -> int:
        """Return the zero-based index of the part of `section` to display."""
        return self._part_indices.get(section, 0)

    def write_pager(self, section: str, part_count: int, *, is_footer: bool = False) -> None:
        """Write links to the section's other parts, if it has any."""
        if part_count == 1:
            return
        index = self.get_part_index(section)
        last_index = part_count - 1
        self.append_caption(f"Part {index + 1:,} of {part_count:,}", top_margin=6)
        if not is_footer:
            self.pager_positions[section] = self.cursor.position()
        targets = {"First": 0, "Previous": index - 1, "Next": index + 1, "Last": last_index}
        for title, target_index in targets.items():
            if target_index != index and 0 <= target_index <= last_index:
                self.insert_text("   ", make_char_format(self.ui_font, self.colours.muted))
                self.insert_text(
                    title,
                    self.make_link_format(self.ui_font, f"{PART_SCHEME}:{target_index}#{section}"),
                )

    def make_link_format(self, font: QFont, href: str) -> QTextCharFormat:
        """Return the character format of an anchor to `href`."""
        link_format = make_char_format(font, self.colours.accent)
        link_format.setAnchor(True)
        link_format.setAnchorHref(href)
        link_format.setFontUnderline(True)
        return link_format
