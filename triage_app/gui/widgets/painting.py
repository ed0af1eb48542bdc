"""`QPainter` helpers for the queue and the charts."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from triage_app.gui.formatting import replace_control_characters, truncate_text

ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ALIGN_CENTRE = Qt.AlignmentFlag.AlignCenter


def draw_elided_text(
    painter: QPainter,
    area: QRectF,
    text: str,
    colour: str,
    font: QFont,
    alignment: Qt.AlignmentFlag = ALIGN_LEFT,
) -> None:
    """Draw one line of plain text, elided on the right to the width of `area`."""
    painter.setFont(font)
    painter.setPen(QColor(colour))
    elided_text = QFontMetricsF(font).elidedText(
        replace_control_characters(truncate_text(text)), Qt.TextElideMode.ElideRight, area.width()
    )
    painter.drawText(area.adjusted(0, -2, 0, 2), alignment, elided_text)  # avoid clipped descenders


def fill_rounded_rect(painter: QPainter, area: QRectF, colour: str, radius: float) -> None:
    """Fill `area` without an outline. `radius` is the corner radius in pixels."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(area, radius, radius)


def draw_bar(
    painter: QPainter,
    area: QRectF,
    start_fraction: float,
    end_fraction: float,
    colour: str,
    thickness: float = 6,
) -> None:
    """Draw a horizontal bar, vertically centred in `area`, between two fractions of its width."""
    left = area.left() + area.width() * min(start_fraction, end_fraction)
    width = area.width() * abs(end_fraction - start_fraction)
    fill_rounded_rect(
        painter, QRectF(left, area.center().y() - thickness / 2, width, thickness), colour, 2.5
    )


def split_rect(area: QRectF, *widths: float, gap: float = 8) -> list[QRectF]:
    """Split `area` into `len(widths) + 1` columns. The first takes the remaining width."""
    cells, left = [], area.left()
    for width in (area.width() - sum(widths) - gap * len(widths), *widths):
        cells.append(QRectF(left, area.top(), width, area.height()))
        left += width + gap
    return cells
