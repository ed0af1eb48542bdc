"""The side panel: probability, explanation charts, similar cases and the checklist."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from triage_app.core.form_fields import get_field_titles
from triage_app.core.scoring.application import Application
from triage_app.gui.review.chart_list import INSET_PX, UNUSED_FEATURE_MARKER, ChartListView
from triage_app.gui.review.checklist_panel import ChecklistPanel
from triage_app.gui.review.contribution_chart import ContributionChart
from triage_app.gui.review.headline import CheckStatus, Headline
from triage_app.gui.review.key_count_chart import KeyCountChart, MeanKeyCounts
from triage_app.gui.review.sentiment_chart import build_sentiment_rows
from triage_app.gui.review.similar_panel import SimilarPanel
from triage_app.gui.widgets.factories import (
    Stretch,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_scroll_area,
)
from triage_model.explanation.types import Explanation

if TYPE_CHECKING:
    from triage_app.core.review.batch_analyzer import SimilarCase

MARGIN_PX = 10
EXPLANATION_TAB, SIMILAR_TAB, CHECKLIST_TAB = range(3)


class PredictionPanel(QWidget):
    """The tabbed side panel.

    At most one row is selected across its charts; `spans_selected` carries that row's spans.
    """

    spans_selected = Signal(object)
    comparison_requested = Signal(object)  # SimilarCase
    shap_table_requested = Signal()
    edit_checklist_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumWidth(340)
        self.headline = Headline()
        self._is_blind = False
        self.contribution_chart = ContributionChart()
        self.sentiment_chart = ChartListView("Tone")
        self.key_count_chart = KeyCountChart()
        self._footnote_label = make_label(
            f"{UNUSED_FEATURE_MARKER} Not used by this model", "muted", font_scale=0.9
        )
        self._sections = make_frame(
            "bare",
            make_column(
                self.contribution_chart,
                make_frame("rule"),
                make_column(
                    self.sentiment_chart, make_row(INSET_PX, self._footnote_label), spacing=1
                ),
                make_frame("rule"),
                self.key_count_chart,
                None,
                spacing=4,
                margins=(MARGIN_PX, 2, 0, MARGIN_PX),
            ),
        )
        self._scroll_area = make_scroll_area(self._sections)
        # A permanent scroll bar keeps the chart width constant.
        self._scroll_area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.tabs = QTabWidget()
        self.similar_panel = SimilarPanel(self.tabs.tabBar())
        self.checklist_panel = ChecklistPanel()
        for widget in (self.tabs, self.tabs.tabBar()):
            widget.setAccessibleName("Beside the application")
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.addTab(self._scroll_area, "Why")
        self.tabs.addTab(make_scroll_area(self.similar_panel), "Similar")
        self.tabs.addTab(self.checklist_panel, "Checklist")
        self._tab_to_restore = EXPLANATION_TAB
        content_layout = make_column(self.headline, Stretch(self.tabs), spacing=0)
        self._content = make_frame("bare", content_layout)
        self.setLayout(make_column(self._content))

        self._charts = (
            self.contribution_chart.chart,
            self.sentiment_chart,
            self.key_count_chart.chart,
        )
        for chart in self._charts:
            chart.spans_selected.connect(partial(self._on_spans_selected, chart))
        self.similar_panel.comparison_requested.connect(self.comparison_requested)
        self.contribution_chart.shap_table_button.clicked.connect(self.shap_table_requested)
        self.checklist_panel.edit_button.clicked.connect(self.edit_checklist_requested)

    def set_mean_key_counts(self, mean_counts: MeanKeyCounts | None) -> None:
        self.key_count_chart.set_mean_counts(mean_counts)

    def set_checklist(self, items: Sequence[str]) -> None:
        self.checklist_panel.set_items(items)

    def set_checklist_editable(self, is_editable: bool) -> None:
        self.checklist_panel.edit_button.setEnabled(is_editable)

    def clear_checklist_checks(self) -> None:
        self.checklist_panel.clear_checks()

    def show_blind_state(self, reason: str, status: CheckStatus) -> None:
        """Show only the checklist, and clear the previous score from the hidden widgets too."""
        self._populate_charts(None, None, is_tinted=False)
        self.headline.show_blind_state(reason, status)
        self._set_blind(True)
        self._content.show()

    def show_similar_cases(self, cases: Sequence[SimilarCase] | None) -> None:
        """Display `cases` and their count. None means that the search is in progress."""
        self.similar_panel.show_cases(cases)
        title = f"Similar ({len(cases)})" if cases else "Similar"
        if title != self.tabs.tabText(SIMILAR_TAB):  # setTabText repaints all charts
            self.tabs.setTabText(SIMILAR_TAB, title)

    def show_tab(self, tab_index: int) -> None:
        """Activate the tab at `tab_index` and focus its list, if it has one."""
        self.tabs.setCurrentIndex(tab_index)
        if focus_widget := {
            EXPLANATION_TAB: self.contribution_chart.chart,
            CHECKLIST_TAB: self.checklist_panel.item_list,
        }.get(tab_index):
            focus_widget.setFocus(Qt.FocusReason.TabFocusReason)

    def show_application(
        self,
        application: Application | None,
        explanation: Explanation | None,
        status: CheckStatus,
        is_tinted: bool,
    ) -> None:
        """Display the score of `application`. `explanation` is None while it is being computed."""
        self._content.setVisible(application is not None)
        self._set_blind(False)
        self.headline.show_score(application, status)
        self._populate_charts(application, explanation, is_tinted)

    def _populate_charts(
        self, application: Application | None, explanation: Explanation | None, is_tinted: bool
    ) -> None:
        is_provisional = application is not None and application.is_provisional
        self.contribution_chart.show_explanation(explanation, is_tinted, is_provisional)
        if application:
            titles = get_field_titles(application.schema, application.programme.has_carts)
            self.key_count_chart.set_field_titles(titles)
        self.key_count_chart.show_explanation(explanation)
        self.show_similar_cases(None)
        self.sentiment_chart.set_rows(
            build_sentiment_rows(application, explanation) if application and explanation else []
        )
        if explanation:
            used_flags = [score.is_used for score in explanation.sentiment.values()]
            used_flags += [key_count.is_used for key_count in explanation.key_counts]
            self._footnote_label.setVisible(not all(used_flags))

    def clear_selection(self) -> None:
        """Clear the selection in every chart."""
        for chart in self._charts:
            chart.clearSelection()

    def _set_blind(self, is_blind: bool) -> None:
        if is_blind == self._is_blind:
            return
        self._is_blind = is_blind
        if is_blind:
            self._tab_to_restore = self.tabs.currentIndex()
        for tab in (EXPLANATION_TAB, SIMILAR_TAB):
            self.tabs.setTabVisible(tab, not is_blind)
        self.tabs.setCurrentIndex(CHECKLIST_TAB if is_blind else self._tab_to_restore)

    def _on_spans_selected(self, chart: ChartListView, spans: object) -> None:
        for other_chart in self._charts:
            if other_chart is not chart:
                other_chart.clearSelection()
        row_centre = chart.mapTo(self._sections, chart.visualRect(chart.currentIndex()).center())
        self._scroll_area.ensureVisible(0, row_centre.y(), 0, 20)
        self.spans_selected.emit(spans)
