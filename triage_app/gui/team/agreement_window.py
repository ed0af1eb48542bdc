"""Team > Agreement and disagreements."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.gui.actions.registry import AutoRepeatFilter
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.lazy_modules import agreement
from triage_app.gui.model_management.tool_window import ToolWindow, WidgetContainer
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_app.gui.team.resolution_page import ResolutionPage
from triage_app.gui.team.statistics_page import AgreementStatisticsPage
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    make_button,
    make_column,
    make_frame,
    make_label,
    make_row,
)
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.letters import LetterWording
    from triage_app.core.storage import ReviewStore, SendBackReason

AGREEMENT_TASK = "team.build_agreement_report"


class _AgreementData(NamedTuple):
    store: ReviewStore
    store_description: str
    reasons: list[SendBackReason]
    letter_wording: LetterWording
    report: agreement.AgreementReport


class AgreementWindow(ToolWindow):
    """`load_store` runs on a worker thread, and returns a store and a sentence describing it."""

    def __init__(
        self,
        parent: QWidget,
        scheduler: TaskScheduler,
        decision_writer: DecisionWriter,
        preferences: Preferences,
        load_store: Callable[[Progress], tuple[ReviewStore, str]],
    ) -> None:
        super().__init__(parent, "Agreement and disagreements", (1180, 660))
        self._scheduler = scheduler
        self._load_store = load_store
        self._store_description = ""
        self.status_label = ElidedLabel("muted")
        self.resolution_page = ResolutionPage(scheduler, decision_writer, preferences)
        self._auto_repeat_filter = AutoRepeatFilter(self, self.resolution_page.button_shortcuts)
        self._statistics_container = WidgetContainer()
        self.tabs = QTabWidget()
        self.tabs.tabBar().setAccessibleName("Views")
        self.tabs.addTab(self.resolution_page, "&Disagreements")
        self.tabs.addTab(self._statistics_container, "A&greement and approval rates")
        heading = make_row(
            make_label(self.windowTitle(), "heading", font_scale=1.3),
            8,
            Stretch(self.status_label),
            make_button("Refresh", self.reload_report, "link"),
            make_button("Close", self.reject, "link"),
        )
        self._loading_placeholder = make_frame("bare", make_column(None))
        self.set_content(heading, make_column(self.tabs, self._loading_placeholder))
        self.tabs.hide()
        self.resolution_page.failed.connect(self.show_error)
        self.resolution_page.resolution_changed.connect(self._update_status_label)
        self.resolution_page.resolution_changed.connect(decision_writer.load_external_changes)

    def show_and_activate(self) -> None:
        super().show_and_activate()
        self.reload_report()

    def reload_report(self) -> None:
        """Recompute the report in the background. No effect while the window is closed."""
        if self.isVisible():
            self.error_banner.hide()
            self.status_label.setText("Comparing the decisions…")
            self.resolution_page.setEnabled(False)
            self._scheduler.submit_latest(
                AGREEMENT_TASK, self._load_data, self._on_data_loaded, self._on_load_failed
            )

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.windowHandle().installEventFilter(self._auto_repeat_filter)

    def _load_data(self, progress: Progress) -> _AgreementData:
        store, description = self._load_store(progress)
        report = agreement.build_agreement_report(store, progress)
        return _AgreementData(
            store,
            description,
            agreement.load_resolution_reasons(store),
            store.get_letter_wording(),
            report,
        )

    def _on_data_loaded(self, data: _AgreementData) -> None:
        self._store_description = data.store_description
        self._statistics_container.set_widget(AgreementStatisticsPage(data.report))
        self._loading_placeholder.hide()
        self.tabs.show()
        self.tabs.setFocus()
        self.resolution_page.setEnabled(True)
        self.resolution_page.show_disagreements(
            data.store, data.reasons, data.letter_wording, data.report.disagreements
        )
        self._update_status_label()

    def _on_load_failed(self, error: Exception) -> None:
        self.status_label.clear()
        self.tabs.hide()
        self._loading_placeholder.show()
        self.error_banner.report_error(error)

    def _update_status_label(self) -> None:
        counts_text = self.resolution_page.format_counts()
        self.status_label.setText(f"{counts_text} {self._store_description}".strip())
