"""Widgets for the model report's charts: the image, its caption and its data table."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractScrollArea, QHeaderView, QSlider, QTreeWidgetItem, QWidget

from triage_app.gui.dialogs.base import BaseDialog, make_table
from triage_app.gui.formatting import replace_control_characters
from triage_app.gui.lazy_modules import fairness, model_report
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_app.gui.widgets.factories import (
    LayoutItem,
    Stretch,
    make_button,
    make_column,
    make_label,
    make_row,
)
from triage_app.gui.widgets.painting import ALIGN_CENTRE, ALIGN_RIGHT, draw_elided_text
from triage_app.gui.widgets.theme import ThemeColours, get_theme_colours
from triage_model.progress import Progress

RENDER_TASK = "model.render_chart"
CHART_WIDTH_PX = 720
RENDER_FAILED_MESSAGE = "This chart could not be drawn. “The numbers” has its values."


class RenderRequest(NamedTuple):
    """Every input that determines a chart's image."""

    chart: model_report.ReportChart
    colours: ThemeColours
    pixel_ratio: float


class ChartRenderer(QObject):
    """Renders charts one at a time on a worker thread, using each widget's latest request."""

    render_failed = Signal(object)

    def __init__(self, parent: QObject, scheduler: TaskScheduler) -> None:
        super().__init__(parent)
        self._scheduler = scheduler
        self._pending_requests: dict[ChartImage, RenderRequest] = {}

    def request_render(self, chart_image: ChartImage, request: RenderRequest) -> None:
        self._pending_requests[chart_image] = request
        self._render_next()

    def cancel_renders(self) -> None:
        self._scheduler.cancel_task(RENDER_TASK)
        self._pending_requests.clear()

    def _render_next(self) -> None:
        if self._pending_requests and not self._scheduler.is_busy(RENDER_TASK):
            chart_image = next(iter(self._pending_requests))
            self._scheduler.submit_latest(
                RENDER_TASK,
                partial(_render_chart_image, self._pending_requests.pop(chart_image)),
                partial(self._on_rendered, chart_image),
                partial(self._on_render_failed, chart_image),
            )

    def _on_rendered(self, chart_image: ChartImage, image: QImage | None) -> None:
        chart_image.image = image
        chart_image.update()
        self._render_next()

    def _on_render_failed(self, chart_image: ChartImage, error: Exception) -> None:
        chart_image.placeholder = RENDER_FAILED_MESSAGE
        self._on_rendered(chart_image, None)
        self.render_failed.emit(error)


class ChartImage(QWidget):
    """Requests its image when first painted, and when the chart, theme or pixel ratio changes."""

    def __init__(self, chart: model_report.ReportChart, renderer: ChartRenderer) -> None:
        super().__init__()
        self._renderer = renderer
        self._last_request: RenderRequest | None = None
        self.image: QImage | None = None
        self.placeholder = "Drawing…"
        self.setFixedSize(CHART_WIDTH_PX, chart.height)
        self.show_chart(chart)

    def show_chart(self, chart: model_report.ReportChart) -> None:
        self.chart = chart
        self.setAccessibleName(chart.alt_text)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = get_theme_colours()
        request = RenderRequest(self.chart, colours, self.devicePixelRatioF())
        if request != self._last_request:
            self._last_request = request
            self._renderer.request_render(self, request)
        with QPainter(self) as painter:
            if self.image:
                painter.drawImage(0, 0, self.image)
            else:
                rect = QRectF(self.rect())
                draw_elided_text(
                    painter, rect, self.placeholder, colours.muted, self.font(), ALIGN_CENTRE
                )


class ChartPanel(QWidget):
    """A chart's title, optional `controls`, caption and image."""

    def __init__(
        self, chart: model_report.ReportChart, renderer: ChartRenderer, *controls: LayoutItem
    ) -> None:
        super().__init__()
        self.caption_label = make_label(chart.caption, wrap=True)
        self.chart_image = ChartImage(chart, renderer)
        title_row = make_row(
            Stretch(make_label(chart.title, "heading", font_scale=1.1, wrap=True)),
            make_button("The numbers", self._show_data_table, "link"),
        )
        self.setLayout(
            make_column(title_row, *controls, self.caption_label, self.chart_image, spacing=6)
        )

    def _show_data_table(self) -> None:
        chart = self.chart_image.chart
        headers, *rows = ([str(cell) for cell in row] for row in chart.table)
        table = make_table(chart.title, headers, stretch_column=0)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.setSizeAdjustPolicy(QAbstractScrollArea.SizeAdjustPolicy.AdjustToContents)
        items = [QTreeWidgetItem(table, [*map(replace_control_characters, row)]) for row in rows]
        for item in (table.headerItem(), *items):
            for column_index in range(1, len(headers)):
                item.setData(column_index, Qt.ItemDataRole.TextAlignmentRole, ALIGN_RIGHT)
        dialog = BaseDialog(self, chart.title, "Close")
        dialog.open_with_content(table, size=(CHART_WIDTH_PX, chart.height))
        table.header().resizeSections()
        table.updateGeometry()
        dialog.resize(dialog.sizeHint().boundedTo(self.window().size()))
        dialog.move(dialog.pos() + self.window().geometry().center() - dialog.geometry().center())


class FastTrackChart(ChartPanel):
    """The planning chart, with a slider for the percentage of applications fast-tracked."""

    def __init__(self, report: model_report.ModelReport, renderer: ChartRenderer) -> None:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(1, 100)
        percent_label = make_label(variant="heading")
        super().__init__(
            report.build_fast_track_chart(fairness.FAST_TRACKED_PERCENT),
            renderer,
            make_row(make_label("Fast-track the top"), percent_label, slider),
        )
        self.slider = slider
        self._percent_label = percent_label
        self._report = report
        percent_label.setFixedWidth(self.fontMetrics().horizontalAdvance("100%") + 12)
        # Reserve two lines, so that the chart does not move as the caption's length changes.
        self.caption_label.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
        slider.setAccessibleName("Percent fast-tracked")
        slider.valueChanged.connect(self._on_percent_changed)
        slider.setValue(fairness.FAST_TRACKED_PERCENT)

    def _on_percent_changed(self, percent: int) -> None:
        chart = self._report.build_fast_track_chart(percent)
        self._percent_label.setText(f"{percent}%")
        self.caption_label.setText(chart.caption)
        self.chart_image.show_chart(chart)


def _render_chart_image(request: RenderRequest, _progress: Progress) -> QImage:
    chart, colours, pixel_ratio = request
    image = QImage.fromData(
        model_report.render_chart(chart, colours, "png", CHART_WIDTH_PX, pixel_ratio)
    )
    image.setDevicePixelRatio(pixel_ratio)
    return image
