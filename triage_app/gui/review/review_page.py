"""The page for an open batch: the queue, the current application and the model's prediction."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter

from triage_app.core.checks.findings import Lane
from triage_app.core.config.preferences import Preferences
from triage_app.core.queue.search_terms import find_match_spans
from triage_app.core.scoring.waterfall import find_influential_spans
from triage_app.core.verdicts import ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.actions.registry import ActionRegistry
from triage_app.gui.actions.spec import (
    REVIEW_MENU,
    VERDICT_ACTION_IDS,
    VIEW_MENU,
    ActionId,
    ActionSpec,
)
from triage_app.gui.controllers.navigation import EmptyState
from triage_app.gui.queue.panel import QueuePanel
from triage_app.gui.review.application_document import Annotations
from triage_app.gui.review.application_pane import ApplicationPane
from triage_app.gui.review.decision_bar import DecisionBar
from triage_app.gui.review.empty_state import EmptyStatePanel
from triage_app.gui.review.headline import CheckStatus
from triage_app.gui.review.notices import (
    CHANGES_LINK,
    Notice,
    create_late_cart_notice,
    iter_finding_notices,
    make_changed_notice,
)
from triage_app.gui.review.prediction_panel import (
    CHECKLIST_TAB,
    EXPLANATION_TAB,
    SIMILAR_TAB,
    PredictionPanel,
)
from triage_app.gui.review_state import ReviewState
from triage_app.gui.widgets.factories import make_column, make_frame

if TYPE_CHECKING:
    from triage_app.core.review.batch_analyzer import SimilarCase
    from triage_app.gui.dialogs.base import BaseDialog
    from triage_app.gui.review.key_count_chart import MeanKeyCounts
    from triage_app.gui.tasks.scheduler import Callback

DEFAULT_PANE_WIDTHS_PX = [404, 594, 366]
ZOOM_STEP_PERCENT = 10
DECIDED_STATUSES = (ReviewStatus.APPROVED, ReviewStatus.SENT_BACK, ReviewStatus.UNSURE)
BLIND_MODE_MESSAGE = (
    "Blind mode is on. The model's opinion shows once you have decided. A decision is not marked "
    "blind if its score or rank was shown earlier."
)
BLIND_SAMPLE_MESSAGE = (
    "This one was sampled for review without its score, so that the score cannot influence you. "
    "The model's opinion shows once you have decided."
)
DISPUTED_MESSAGE = (
    "Reviewers disagree on this one. It waits in Team > Agreement for an admin to resolve."
)


class ReviewPage(QSplitter):
    """Displays the `ReviewState`, and emits the reviewer's requests."""

    action_requested = Signal(object)  # ActionId
    comparison_requested = Signal(object)  # SimilarCase
    note_edited = Signal(int, str)  # row, text
    note_save_requested = Signal()

    def __init__(
        self, state: ReviewState, queue_panel: QueuePanel, preferences: Preferences
    ) -> None:
        super().__init__(Qt.Orientation.Horizontal, handleWidth=1, childrenCollapsible=False)
        self._state = state
        self._preferences = preferences
        self._displayed_row: int | None = None
        self._queue_panel = queue_panel
        self._application_pane = ApplicationPane(preferences)
        self._decision_bar = DecisionBar()
        self._empty_state_panel = EmptyStatePanel()
        self._prediction_panel = PredictionPanel()

        center_layout = make_column(
            self._application_pane, self._empty_state_panel, self._decision_bar, spacing=0
        )
        self.addWidget(queue_panel)
        self.addWidget(make_frame("paper", center_layout))
        self.addWidget(self._prediction_panel)
        self.setStretchFactor(1, 1)
        self.setSizes(preferences.pane_widths or DEFAULT_PANE_WIDTHS_PX)
        self._connect_signals()

    def _connect_signals(self) -> None:
        self._state.session_changed.connect(lambda: self.show_mean_key_counts(None))
        self._state.session_changed.connect(self._show_checklist)
        self._state.policy_changed.connect(self._show_checklist)
        self._state.current_row_changed.connect(self._show_current_row)
        self._state.application_changed.connect(self._refresh_application)
        self._state.flags_changed.connect(self._update_headline)
        self._state.notes_changed.connect(self._show_note)
        self._state.status_changed.connect(self._refresh_status)
        self.splitterMoved.connect(self._save_pane_widths)
        self._queue_panel.selection_changed.connect(self._refresh_status)
        self._queue_panel.page_scroll_requested.connect(self._application_pane.scroll_page)
        self._application_pane.highlight_changed.connect(self._prediction_panel.clear_selection)
        self._application_pane.essay_view.link_activated.connect(self._on_link_activated)
        self._decision_bar.note_edited.connect(self._on_note_edited)
        self._decision_bar.note_submitted.connect(self._queue_panel.focus_table)
        self._decision_bar.note_editing_finished.connect(self.note_save_requested)
        self._prediction_panel.spans_selected.connect(self._application_pane.highlight_spans)
        self._prediction_panel.comparison_requested.connect(self.comparison_requested)
        self._prediction_panel.shap_table_requested.connect(
            self._make_request(ActionId.SHOW_SHAP_TABLE)
        )
        self._prediction_panel.edit_checklist_requested.connect(
            self._make_request(ActionId.EDIT_CHECKLIST)
        )

    def build_action_specs(self) -> list[ActionSpec]:
        state = self._state
        pane = self._application_pane
        show_tab = self._prediction_panel.show_tab
        return [
            ActionSpec(
                ActionId.FOCUS_NOTE,
                REVIEW_MENU,
                "Write a &note",
                self._decision_bar.focus_note,
                ("N",),
                self._state.can_decide,
                has_auto_repeat=False,
            ),
            ActionSpec(
                ActionId.SHOW_EXPLANATION_TAB,
                VIEW_MENU,
                "&Why this score",
                partial(show_tab, EXPLANATION_TAB),
                ("W",),
                state.has_visible_score,
            ),
            ActionSpec(
                ActionId.SHOW_SIMILAR_TAB,
                VIEW_MENU,
                "S&imilar decided cases",
                partial(show_tab, SIMILAR_TAB),
                ("S",),
                state.has_visible_score,
            ),
            ActionSpec(
                ActionId.SHOW_CHECKLIST_TAB,
                VIEW_MENU,
                "&Policy checklist",
                partial(show_tab, CHECKLIST_TAB),
                ("P",),
                state.has_current_row,
            ),
            ActionSpec(
                ActionId.HIGHLIGHT_NEXT_FINDING,
                VIEW_MENU,
                "Words behind the next &check",
                pane.highlight_next_finding,
                ("C",),
                state.has_current_row,
                starts_group=True,
            ),
            ActionSpec(
                ActionId.TOGGLE_CART,
                VIEW_MENU,
                "&Expand or collapse the cart",
                pane.toggle_cart,
                ("E",),
                state.has_current_row,
                is_visible=state.has_carts,
            ),
            ActionSpec(
                ActionId.FOCUS_QUEUE,
                VIEW_MENU,
                "&Back to the queue",
                self._focus_queue,
                ("Esc",),
                state.has_session,
            ),
            ActionSpec(
                ActionId.ZOOM_IN,
                VIEW_MENU,
                "&Larger text",
                partial(pane.adjust_zoom, ZOOM_STEP_PERCENT),
                ("Ctrl++", "Ctrl+="),
                state.has_session,
            ),
            ActionSpec(
                ActionId.ZOOM_OUT,
                VIEW_MENU,
                "&Smaller text",
                partial(pane.adjust_zoom, -ZOOM_STEP_PERCENT),
                ("Ctrl+-",),
                state.has_session,
            ),
            ActionSpec(
                ActionId.RESET_ZOOM,
                VIEW_MENU,
                "&Normal text size",
                partial(pane.set_zoom, 100),
                ("Ctrl+0",),
                state.has_session,
            ),
        ]

    def bind_actions(self, actions: ActionRegistry) -> None:
        self._queue_panel.bind_actions(actions)
        self._decision_bar.bind_actions(
            {verdict: actions[action_id] for verdict, action_id in VERDICT_ACTION_IDS.items()}
        )

    def dock_dialog(self, dialog: BaseDialog) -> None:
        """Place `dialog` over the side panel, and let its Page keys scroll the application."""
        dialog.dock_over(self._prediction_panel)
        for key, direction in (("PgDown", 1), ("PgUp", -1)):
            dialog.add_shortcut(key, partial(self._application_pane.scroll_page, direction))

    def show_mean_key_counts(self, mean_counts: MeanKeyCounts | None) -> None:
        self._prediction_panel.set_mean_key_counts(mean_counts)

    def show_similar_cases(self, cases: Sequence[SimilarCase]) -> None:
        self._prediction_panel.show_similar_cases(cases)

    def _make_request(self, action_id: ActionId) -> Callback:
        return lambda: self.action_requested.emit(action_id)

    def _on_note_edited(self, text: str) -> None:
        if self._state.current_row is not None:
            self.note_edited.emit(self._state.current_row, text)

    def _on_link_activated(self, link: str) -> None:
        self.action_requested.emit(
            ActionId.SHOW_CHANGES if link == CHANGES_LINK else ActionId.SHOW_DUPLICATES
        )

    def _focus_queue(self) -> None:
        self._queue_panel.cancel_input()
        self._prediction_panel.clear_selection()
        self._application_pane.highlight_spans(())
        self._queue_panel.focus_table()

    def _save_pane_widths(self) -> None:
        self._preferences.pane_widths = self.sizes()

    def _show_checklist(self) -> None:
        session = self._state.session
        self._prediction_panel.set_checklist(session.checklist if session else ())

    def _show_current_row(self) -> None:
        application = self._state.current_application
        is_exhausted = self._state.is_queue_exhausted
        self._application_pane.setVisible(not is_exhausted)
        self._decision_bar.setVisible(not is_exhausted)
        self._empty_state_panel.setVisible(is_exhausted)
        if application and self._state.current_row == self._displayed_row:
            self._refresh_application()
        else:
            self._application_pane.show_application(application, self._build_annotations())
            self._prediction_panel.clear_checklist_checks()
            self._update_prediction_panel()
        self._displayed_row = self._state.current_row
        if application:
            spans = find_match_spans(self._queue_panel.search_text, application.texts)
            self._application_pane.highlight_spans(spans, scroll_into_view=False)
        self._show_note()

    def _refresh_application(self) -> None:
        if application := self._state.current_application:
            self._application_pane.update_annotations(application, self._build_annotations())
            self._update_prediction_panel()

    def _show_note(self) -> None:
        row = self._state.current_row
        self._decision_bar.show_note(
            "" if row is None else self._state.require_session().get_note(row)
        )

    def _build_annotations(self) -> Annotations:
        application = self._state.current_application
        row = self._state.current_row
        if application is None or row is None:
            return Annotations()
        session = self._state.require_session()
        notices: list[Notice] = []
        if decision := self._state.get_earlier_decision():
            is_late_cart = row in session.late_cart_rows
            notices.append(
                (create_late_cart_notice if is_late_cart else make_changed_notice)(decision)
            )
        if (analysis := self._state.analysis) is None:
            return Annotations(tuple(notices))
        notices += iter_finding_notices(application, analysis.list_findings())
        explanation = self._state.explanation if self._preferences.highlight_terms else None
        tinted_spans = find_influential_spans(explanation) if explanation else {}
        return Annotations(tuple(notices), analysis.findings.line_mentions, tinted_spans)

    def _build_check_status(self) -> CheckStatus:
        state = self._state
        if state.analysis and (findings := state.analysis.list_findings()):
            return CheckStatus(Lane.ATTENTION, findings)
        if state.current_row is None:
            return CheckStatus()
        return CheckStatus(state.require_session().queue.get_lane(state.current_row))

    def _update_headline(self) -> None:
        if self._state.current_application and not self._state.is_score_hidden:
            self._prediction_panel.headline.show_score(
                self._state.current_application, self._build_check_status()
            )

    def _update_prediction_panel(self) -> None:
        state = self._state
        status = self._build_check_status()
        if state.is_score_hidden:
            self._prediction_panel.show_blind_state(
                BLIND_MODE_MESSAGE if self._preferences.blind_mode else BLIND_SAMPLE_MESSAGE, status
            )
            return
        self._prediction_panel.show_application(
            state.current_application, state.explanation, status, self._preferences.highlight_terms
        )
        if state.current_row is not None:
            state.require_session().mark_score_seen([state.current_row])

    def _refresh_status(self) -> None:
        if self._state.current_row is not None:
            self._show_decision_state(self._state.current_row)
        elif self._state.is_queue_exhausted and (empty_state := self._build_empty_state()):
            self._empty_state_panel.show_message(*empty_state)

    def _show_decision_state(self, row: int) -> None:
        session = self._state.require_session()
        status = session.get_status(row)
        selected_count = self._queue_panel.count_selected_rows()
        show_state = self._decision_bar.show_state
        self._prediction_panel.set_checklist_editable(self._state.can_edit_policy())
        self._decision_bar.set_note_enabled(session.can_decide(row) and selected_count < 2)
        if not self._state.has_store():
            show_state("Deciding is off, as the review store could not be opened.")
        elif selected_count > 1:
            show_state(f"{selected_count:,} selected, to be decided together. Esc clears.")
        elif status is ReviewStatus.DISPUTED:
            show_state(DISPUTED_MESSAGE, status)
        elif decision := session.get_decision(row):
            text = formatting.describe_decision(decision) + (", blind" if decision.is_blind else "")
            show_state(
                f"{text}: {'; '.join(decision.reasons)}" if decision.reasons else text, status
            )
        else:
            show_state(self._queue_panel.navigator.get_status_message())

    def _build_empty_state(self) -> EmptyState | None:
        queue = self._queue_panel
        clear_button = {"Show every application": queue.clear_search_and_filters}
        if not queue.row_count and queue.is_waiting_for_checks:
            return "Still checking", "This list appears when the checks finish.", clear_button
        if not queue.row_count:
            hint = "An application must pass every filter, and hold every word that you search for."
            return "No application matches", hint, clear_button
        if (empty_state := queue.navigator.get_empty_state()) or not self._state.has_store():
            return empty_state
        statistics = self._state.require_review_service().compute_statistics()
        if statistics.pending_count:
            message = f"Still to review outside it: {statistics.pending_count:,}."
            return "You have reached the end of this list", message, clear_button
        counts = statistics.counts_by_status
        totals = [
            f"{counts[status]:,} {formatting.STATUS_LABELS[status].lower()}"
            for status in DECIDED_STATUSES
        ]
        if counts[ReviewStatus.DISPUTED]:
            totals.append(f"{counts[ReviewStatus.DISPUTED]:,} disputed")
        buttons = {"Export…": self._make_request(ActionId.EXPORT)}
        if counts[ReviewStatus.UNSURE]:
            buttons["Look at the unsure again"] = partial(
                queue.filter_by_status, ReviewStatus.UNSURE
            )
        buttons["Dashboard"] = self._make_request(ActionId.SHOW_DASHBOARD)
        return "Every application is reviewed", formatting.DOT_SEPARATOR.join(totals), buttons
