"""Lays out plain text on pages. It uses no widget, so it runs on a worker thread."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPagedPaintDevice, QPainter, QTextLayout, QTextOption

from triage_app.gui.formatting import replace_control_characters
from triage_app.gui.widgets import painting
from triage_app.gui.widgets.theme import LIGHT_COLOURS, SERIF_FAMILIES
from triage_model.errors import TriageError

MARGIN_POINTS = 54
POINTS_PER_INCH = 72
LINE_SPACING = 1.15
# Qt holds the GIL while it lays out a paragraph, so a longer one is split, preferably at a space.
_PARAGRAPH_PATTERN = re.compile(r".{1,4000}(?:\s|$)|.{4000}")
PRINT_FAILED_MESSAGE = "The printer did not accept the pages."


class TextStyle(NamedTuple):
    """Sizes are in points. `reserved_points` keeps a heading on the page of the text after it."""

    point_size: float
    top_margin: float
    is_bold: bool = False
    is_serif: bool = False
    colour: str = "black"
    reserved_points: float = 0


TITLE_STYLE = TextStyle(16, 0, is_bold=True)
HEADING_STYLE = TextStyle(10.5, 12, is_bold=True, reserved_points=48)
BODY_STYLE = TextStyle(10, 4, is_serif=True)
DETAIL_STYLE = TextStyle(9, 2)
MUTED_STYLE = DETAIL_STYLE._replace(colour=LIGHT_COLOURS.muted)


class PageWriter:
    """Writes sections, each of which starts on a new page and has its own page numbers.

    `painter` is active on `device`. `check_cancelled` is called before each page.
    """

    def __init__(
        self, device: QPagedPaintDevice, painter: QPainter, check_cancelled: Callable[[], object]
    ) -> None:
        self._device, self._painter, self._check_cancelled = device, painter, check_cancelled
        self._pixels_per_point = device.logicalDpiY() / POINTS_PER_INCH
        margin = MARGIN_POINTS * self._pixels_per_point
        self._area = QRectF(0, 0, device.width(), device.height()).adjusted(
            margin, margin, -margin, -margin
        )
        self._y = self._area.top()
        self._footer = ""
        self._page_number = 0
        self._has_pages = False

    def start_section(self, footer: str) -> None:
        self._footer, self._page_number = footer, 0
        self._start_page()

    def write_text(self, text: str, style: TextStyle) -> None:
        """Write each line of `text` as a paragraph, omitting blank lines."""
        for line in text.splitlines():
            for paragraph in _PARAGRAPH_PATTERN.finditer(line.strip()):
                self.write_row(paragraph[0], (), style)

    def write_row(self, text: str, cells: Sequence[str], style: TextStyle) -> None:
        """Write the wrapped `text`, with right-aligned `cells` beside its first line."""
        font = self._make_font(style)
        layout = QTextLayout(replace_control_characters(text) or " ", font, self._device)
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout.setTextOption(option)
        layout.setCacheEnabled(True)
        cell_widths = [self._area.width() / 7] * len(cells)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(self._area.width() - sum(cell_widths))
        layout.endLayout()

        self._y += style.top_margin * self._pixels_per_point
        for index in range(layout.lineCount()):
            line = layout.lineAt(index)
            reserved_height = style.reserved_points * self._pixels_per_point
            if self._y + line.height() + reserved_height > self._area.bottom():
                self._start_page()
            self._painter.setPen(QColor(style.colour))
            line.draw(self._painter, QPointF(self._area.left(), self._y))
            if index == 0:
                row_rect = QRectF(self._area.left(), self._y, self._area.width(), line.height())
                _, *rects = painting.split_rect(row_rect, *cell_widths, gap=0)
                for rect, cell in zip(rects, cells, strict=True):
                    self._painter.setFont(font)
                    self._painter.drawText(
                        rect, painting.ALIGN_RIGHT | Qt.TextFlag.TextDontClip, cell
                    )
            self._y += line.height() * LINE_SPACING

    def _make_font(self, style: TextStyle) -> QFont:
        font = QFont(SERIF_FAMILIES) if style.is_serif else QFont()
        font.setPixelSize(round(style.point_size * self._pixels_per_point))
        font.setBold(style.is_bold)
        return font

    def _start_page(self) -> None:
        self._check_cancelled()
        if self._has_pages and not self._device.newPage():
            raise TriageError(PRINT_FAILED_MESSAGE)
        self._has_pages = True
        self._page_number += 1
        self._y = self._area.top()
        rect = QRectF(self._area.left(), self._area.bottom(), self._area.width(), self._area.top())
        footer_rect, number_rect = painting.split_rect(rect, rect.width() / 7)
        font, colour = self._make_font(MUTED_STYLE), MUTED_STYLE.colour
        painting.draw_elided_text(self._painter, footer_rect, self._footer, colour, font)
        painting.draw_elided_text(
            self._painter,
            number_rect,
            f"Page {self._page_number}",
            colour,
            font,
            painting.ALIGN_RIGHT,
        )
