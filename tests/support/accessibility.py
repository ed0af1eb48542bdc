"""Accessibility checks of a visible window: names, tab order, contrast, markup and size."""

from collections import Counter
from itertools import pairwise

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QAccessible, QColor, QPaintDevice, QPaintEngine, QRegion
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QLabel,
    QLineEdit,
    QRadioButton,
    QScrollArea,
    QWidget,
)

MIN_CONTRAST = 4.5  # WCAG AA
SAMPLE_WIDTH_PX = 48
MIN_SCREEN_RECT = QRect(0, 0, 1366, 700)  # 1366x768 minus the title bar and task bar


def find_accessibility_violations(window):
    """Return one message per distinct violation in `window`."""
    QApplication.processEvents()
    violations = [*_iter_keyboard_violations(window), *_iter_contrast_violations(window)]
    violations += [
        f"label parses markup: {label.text()}"
        for label in _find_visible_widgets(window, QLabel)
        if _is_rich_text(label)
    ]
    if not MIN_SCREEN_RECT.contains(QRect(QPoint(), window.minimumSizeHint())):
        violations.append("minimum size exceeds MIN_SCREEN_RECT")
    return [f"{window.windowTitle()}: {violation}" for violation in dict.fromkeys(violations)]


def compute_contrast(first, second):
    """Return the WCAG 2 contrast ratio of two colours, from 1 to 21."""
    low, high = sorted(map(_compute_luminance, (first, second)))
    return (high + 0.05) / (low + 0.05)


def _compute_luminance(colour):
    """Return the relative luminance defined by WCAG 2."""
    channels = QColor(colour).getRgbF()[:3]
    red, green, blue = (
        channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
        for channel in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _find_visible_widgets(window, widget_type=QWidget):
    return [
        widget
        for widget in window.findChildren(widget_type)
        if widget.isVisible() and widget.window() is window
    ]


def _is_rich_text(label):
    return label.text() and label.textFormat() != Qt.TextFormat.PlainText


def _get_accessible_name(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def _iter_keyboard_violations(window):
    tab_stops = []
    widget = window
    while (widget := widget.nextInFocusChain()) is not window:
        accepts_tab_focus = (
            widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
        )
        if (
            accepts_tab_focus
            and widget.isVisible()
            and widget.isEnabled()
            and widget.window() is window
        ):
            tab_stops.append(widget)
    yield from (f"no name: {widget}" for widget in tab_stops if not _get_accessible_name(widget))
    for widget in _find_visible_widgets(window, QAbstractButton):
        is_tab_exempt = isinstance(widget, QRadioButton) or isinstance(widget.parent(), QLineEdit)
        if widget.isEnabled() and not is_tab_exempt and widget not in tab_stops:
            yield f"not in the tab order: {_get_accessible_name(widget)}"
    backward_steps = [
        f"{_get_accessible_name(current)} > {_get_accessible_name(following)}"
        for current, following in pairwise(tab_stops + tab_stops[:1])
        if not _is_in_reading_order(_get_window_rect(current), _get_window_rect(following))
    ]
    if len(backward_steps) > 1:  # the wrap from last to first is one backward step
        yield f"Tab goes back at {backward_steps}"


def _get_window_rect(widget):
    """Return the geometry of `widget` in window coordinates, clamped to its scroll area."""
    rect = QRect(widget.mapTo(widget.window(), QPoint()), widget.size())
    ancestor = widget
    while (ancestor := ancestor.parentWidget()) and not ancestor.isWindow():
        if isinstance(ancestor, QScrollArea):
            rect.moveTop(min(rect.top(), _get_window_rect(ancestor).bottom()))
            rect.setBottom(min(rect.bottom(), _get_window_rect(ancestor).bottom()))
    return rect


def _is_in_reading_order(current, following):
    is_inside = current.contains(following)
    return is_inside or following.top() >= current.bottom() or following.left() >= current.right()


class _RecordingPaintEngine(QPaintEngine):
    """Records (text, colour, rectangle, clip) for each text item, and draws nothing."""

    def __init__(self):
        super().__init__(QPaintEngine.PaintEngineFeature.AllFeatures)
        self.texts = []

    def drawTextItem(self, point, item):
        painter = self.painter()
        rect = QRectF(point.x(), point.y() - item.ascent(), item.width(), item.ascent())
        text_rect = painter.transform().mapRect(rect).toRect()
        # Text that is partly selected is drawn once in each colour, clipped.
        clip = painter.transform().map(painter.clipRegion()) if painter.hasClipping() else text_rect
        self.texts.append((item.text(), painter.pen().color(), text_rect, clip))

    def type(self):
        return QPaintEngine.Type.User

    def _ignore_call(self, *_):
        return True

    begin = end = updateState = drawPath = drawPixmap = drawImage = drawTiledPixmap = _ignore_call
    drawRects = drawLines = drawPolygon = drawEllipse = drawPoints = _ignore_call


class _RecordingPaintDevice(QPaintDevice):
    def __init__(self, widget):
        super().__init__()
        self.engine, self.metric = _RecordingPaintEngine(), widget.metric

    def paintEngine(self):
        return self.engine


def _iter_contrast_violations(window):
    """Yield a message for each painted text with less than `MIN_CONTRAST` to its background."""
    image = window.grab().toImage()
    text_count = 0
    for widget in _find_visible_widgets(window):
        if not widget.isEnabled():
            continue
        device = _RecordingPaintDevice(widget)
        visible_region = widget.visibleRegion()
        origin = widget.mapTo(window, QPoint())
        widget.render(device, QPoint(), QRegion(), QWidget.RenderFlag(0))
        for text, foreground, text_rect, clip in device.engine.texts:
            if not (text.strip() and visible_region.boundingRect().contains(text_rect)):
                continue
            text_count += 1
            for background in set(_iter_background_colours(image, origin, text_rect, clip)):
                if (
                    ratio := compute_contrast(_blend_colours(foreground, background), background)
                ) < MIN_CONTRAST:
                    yield (
                        f"contrast {ratio:.1f}: {text!r}, "
                        f"{foreground.name()} on "
                        f"{QColor(background).name()}"
                    )
    if not text_count:
        yield "no text was found"


def _iter_background_colours(image, origin, text_rect, clip):
    """Yield the most common pixel of each `SAMPLE_WIDTH_PX` segment, which is the background."""
    for left in range(text_rect.left(), text_rect.right(), SAMPLE_WIDTH_PX):
        x_range = range(left, min(left + SAMPLE_WIDTH_PX, text_rect.right()), 3)
        points = (
            QPoint(x, y) for x in x_range for y in range(text_rect.top(), text_rect.bottom(), 2)
        )
        pixel_counts = Counter(
            image.pixel(origin + point) for point in points if clip.contains(point)
        )
        if (
            pixel_counts.total() >= text_rect.height() * 3
        ):  # a smaller sample could be a single glyph stroke
            yield pixel_counts.most_common(1)[0][0]


def _blend_colours(foreground, background):
    alpha = foreground.alphaF()
    channel_pairs = zip(foreground.getRgbF()[:3], QColor(background).getRgbF(), strict=False)
    return QColor.fromRgbF(
        *(
            alpha * foreground_channel + (1 - alpha) * background_channel
            for foreground_channel, background_channel in channel_pairs
        )
    )
