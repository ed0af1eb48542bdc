"""Model > Report: a model's accuracy, calibration and fairness charts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QSizePolicy, QTabWidget, QWidget

from triage_app.gui.dialogs import file_dialogs
from triage_app.gui.lazy_modules import model_report, observed_accuracy
from triage_app.gui.model_management.chart_widgets import (
    CHART_WIDTH_PX,
    ChartPanel,
    ChartRenderer,
    FastTrackChart,
)
from triage_app.gui.model_management.registry_writer import MODEL_WRITE_QUEUE, ModelRegistryWriter
from triage_app.gui.model_management.tool_window import (
    ProgressPage,
    ToolWindow,
    WidgetContainer,
    make_hint_label,
    make_warning_box,
)
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    LayoutItem,
    Stretch,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
)
from triage_app.gui.widgets.theme import scale_font
from triage_model.errors import TriageError
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_model.ensemble.model import Model

REPORT_TASK = "model.build_report"
MARGIN_PX = 18
SCROLL_BAR_WIDTH_PX = 14


class ReportWindow(ToolWindow):
    """Shows the report of one model at a time, and saves it as HTML."""

    def __init__(
        self, parent: QWidget, scheduler: TaskScheduler, registry_writer: ModelRegistryWriter
    ) -> None:
        super().__init__(parent, "Model report", (1140, 620))
        self._scheduler = scheduler
        self._registry_writer = registry_writer
        self.report: model_report.ModelReport | None = None
        self.chart_renderer = ChartRenderer(self, scheduler)
        self.chart_renderer.render_failed.connect(self.error_banner.report_error)
        self._title_label = ElidedLabel()
        self._title_label.setFont(scale_font(self.font(), 1.3, bold=True))
        self._status_label = ElidedLabel("muted")
        self._body = WidgetContainer()
        self._body.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._save_button = make_button(
            "Save as HTML…", partial(file_dialogs.choose_report_destination, self, self._save_html)
        )
        footer = make_row(
            Stretch(self._status_label), self._save_button, make_button("Close", self.reject)
        )
        self.set_content(self._title_label, self._body, footer)

    def show_model_report(self, load_model: Callable[[], Model]) -> None:
        """Open the window with the report of `load_model()`, which runs on a worker thread."""
        self._clear_report()
        self._title_label.setText("Model report")
        retry = partial(self.show_model_report, load_model)
        task = self._scheduler.submit_latest(
            REPORT_TASK,
            lambda progress: _build_report(load_model(), progress),
            lambda result: self._populate_report(*result),
            lambda error: self._registry_writer.report_error(self.error_banner, error, retry),
        )
        progress_page = ProgressPage()
        progress_page.track_task("Preparing the report", task)
        task.finished.connect(progress_page.hide)
        self._body.set_widget(progress_page)
        self.show_and_activate()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # minimising is spontaneous; closing is not
            self._clear_report()

    def _clear_report(self) -> None:
        self._scheduler.cancel_task(REPORT_TASK)
        self.chart_renderer.cancel_renders()
        self.error_banner.hide()
        self._status_label.clear()
        self._save_button.setEnabled(False)
        self._body.set_widget(None)
        self.report = None

    def _populate_report(self, report: model_report.ModelReport, accuracy_text: str) -> None:
        self.report = report
        self._title_label.setText(report.title)
        self._save_button.setEnabled(True)
        summary_layout = make_column(
            *map(make_warning_box, report.warnings),
            make_column(
                make_label("On its training data", "heading"),
                make_label(report.headline, wrap=True),
                make_hint_label(report.data_description),
                spacing=4,
            ),
            make_column(
                make_label("On your decisions", "heading"),
                make_label(accuracy_text, wrap=True),
                spacing=4,
            ),
            None,
            spacing=14,
            margins=(0, 0, 8, 0),
        )
        self.fast_track_chart = FastTrackChart(report, self.chart_renderer)
        self.tabs = QTabWidget()
        self.tabs.tabBar().setAccessibleName("Parts of the report")
        self.tabs.setFixedWidth(CHART_WIDTH_PX + 2 * MARGIN_PX + SCROLL_BAR_WIDTH_PX)
        planning_section, *other_sections = report.sections
        self._add_tab(planning_section, [self.fast_track_chart])
        for section in other_sections:
            self._add_tab(
                section, [ChartPanel(chart, self.chart_renderer) for chart in section.charts]
            )
        summary_area = make_scroll_area(make_frame("bare", summary_layout))
        self._body.set_widget(make_frame("bare", make_row(summary_area, self.tabs, spacing=14)))
        self.fast_track_chart.slider.setFocus()

    def _add_tab(self, section: model_report.ReportSection, chart_panels: list[ChartPanel]) -> None:
        items: list[LayoutItem] = [make_label(text, wrap=True) for text in section.paragraphs]
        for panel in chart_panels:
            items += [6, panel, 6] if items else [panel, 6]
        scroll_area = make_scroll_area(
            make_frame("paper", make_column(*items, None, spacing=12, margins=(MARGIN_PX,) * 4))
        )
        scroll_area.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        scroll_area.setAccessibleName(section.title)
        self.tabs.addTab(scroll_area, section.title)

    def _save_html(self, path: Path) -> None:
        assert self.report
        self.error_banner.hide()
        self._status_label.setText(f"Saving {path.name}…")
        task = self._scheduler.submit_serial(
            MODEL_WRITE_QUEUE,
            partial(model_report.write_html, self.report, path),
            lambda _: self._status_label.setText(f"Saved as {path}."),
            self.show_error,
        )
        task.finished.connect(self._status_label.clear)


def _build_report(model: Model, progress: Progress) -> tuple[model_report.ModelReport, str]:
    """Return the report, and the model's accuracy on stored decisions or why it is missing."""
    accuracy = None
    min_per_verdict = observed_accuracy.MIN_DECISIONS_PER_VERDICT
    missing_reason = (
        f"Its accuracy shows here once there are {observed_accuracy.MIN_DECISION_COUNT} decisions, "
        f"with {min_per_verdict} approved and {min_per_verdict} sent back. Unsure ones do not "
        "count."
    )
    try:
        accuracy = model_report.compute_observed_accuracy(model, progress)
    except TriageError as error:
        missing_reason = str(error)
    report = model_report.build_model_report(model, observed_accuracy=accuracy)
    return report, accuracy.summary if accuracy else missing_reason
