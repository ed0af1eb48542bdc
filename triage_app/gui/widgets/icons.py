"""Status and flag icons. Each has a distinct shape, so colour is never the only cue."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QGuiApplication,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
)
from PySide6.QtWidgets import QWidget

from triage_app.core.verdicts import ReviewStatus
from triage_app.gui.widgets.painting import ALIGN_CENTRE, draw_elided_text, fill_rounded_rect
from triage_app.gui.widgets.theme import get_theme_colours, scale_font

ICON_SIZE_PX = 16
Polyline = tuple[tuple[float, float], ...]
# Coordinates are in pixels, relative to the icon's centre.
STATUS_POLYLINES: dict[ReviewStatus, tuple[Polyline, ...]] = {
    ReviewStatus.APPROVED: (((-3.6, 0.2), (-1, 2.8), (3.6, -2.6)),),
    ReviewStatus.SENT_BACK: (((-0.6, -3.2), (-3.8, 0), (-0.6, 3.2)), ((-3.6, 0), (3.8, 0))),
    ReviewStatus.CHANGED: (((0, -4), (3.8, 2.8), (-3.8, 2.8), (0, -4)),),
    ReviewStatus.DISPUTED: (
        ((-3.6, -1.7), (3.6, -1.7)),
        ((-3.6, 1.7), (3.6, 1.7)),
        ((2, -4), (-2, 4)),
    ),
}
STACK_POLYLINES: tuple[Polyline, ...] = (((-6, 7.5), (6, 7.5)), ((-4, 11), (4, 11)))
FLAG_POLYLINES: tuple[Polyline, ...] = (((-4, 6), (-4, -6)), ((-4, -5.5), (5, -2.5), (-4, 0.5)))


def get_status_colour(status: ReviewStatus) -> str:
    """Return the hex colour of `status` in the current theme."""
    colours = get_theme_colours()
    return {
        ReviewStatus.TO_REVIEW: colours.thumb,
        ReviewStatus.APPROVED: colours.accent,
        ReviewStatus.SENT_BACK: colours.negative,
        ReviewStatus.UNSURE: colours.muted,
        ReviewStatus.CHANGED: colours.text,
        ReviewStatus.DISPUTED: colours.text,
    }[status]


def paint_status_icon(painter: QPainter, centre: QPointF, status: ReviewStatus) -> None:
    """Paint the icon of `status`, `ICON_SIZE_PX` in diameter, around `centre`."""
    icon_rect = QRectF(
        centre.x() - ICON_SIZE_PX / 2, centre.y() - ICON_SIZE_PX / 2, ICON_SIZE_PX, ICON_SIZE_PX
    )
    fill_rounded_rect(painter, icon_rect, get_status_colour(status), ICON_SIZE_PX / 2)
    if status is ReviewStatus.UNSURE:
        font = scale_font(QGuiApplication.font(), 0.9, bold=True)
        draw_elided_text(painter, icon_rect, "?", get_theme_colours().on_accent, font, ALIGN_CENTRE)
    _draw_polylines(
        painter, centre, STATUS_POLYLINES.get(status, ()), get_theme_colours().on_accent
    )


def paint_bulk_icon(painter: QPainter, centre: QPointF, status: ReviewStatus) -> None:
    """Paint the icon of `status` on top of a stack, for a decision made in bulk."""
    _draw_polylines(painter, centre, STACK_POLYLINES, get_status_colour(status))
    paint_status_icon(painter, centre - QPointF(0, 3), status)


def paint_flag_icon(painter: QPainter, centre: QPointF) -> None:
    """Paint the icon for an application with check findings around `centre`."""
    _draw_polylines(painter, centre, FLAG_POLYLINES, get_theme_colours().negative)


def render_status_pixmap(status: ReviewStatus) -> QPixmap:
    """Return the icon of `status` at the primary screen's pixel ratio."""
    pixel_ratio = QGuiApplication.primaryScreen().devicePixelRatio()
    pixmap = QPixmap(round(ICON_SIZE_PX * pixel_ratio), round(ICON_SIZE_PX * pixel_ratio))
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        paint_status_icon(painter, QPointF(ICON_SIZE_PX / 2, ICON_SIZE_PX / 2), status)
    return pixmap


def _draw_polylines(
    painter: QPainter, centre: QPointF, polylines: tuple[Polyline, ...], colour: str
) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    cap_style, join_style = Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
    painter.setPen(QPen(QColor(colour), 1.6, Qt.PenStyle.SolidLine, cap_style, join_style))
    for polyline in polylines:
        painter.drawPolyline([centre + QPointF(*point) for point in polyline])


class StatusIcon(QWidget):
    """A widget that paints a status icon in the current theme."""

    def __init__(self, status: ReviewStatus = ReviewStatus.TO_REVIEW) -> None:
        super().__init__()
        self.setFixedSize(ICON_SIZE_PX + 2, ICON_SIZE_PX + 2)
        self._status = status

    def set_status(self, status: ReviewStatus) -> None:
        self._status = status
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_status_icon(painter, QRectF(self.rect()).center(), self._status)
