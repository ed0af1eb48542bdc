"""The status bar: review progress, the last operation, and the active model."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from triage_app.gui.actions.registry import ActionRegistry
from triage_app.gui.actions.spec import ActionId
from triage_app.gui.controllers.decision_writer import DecisionWriter
from triage_app.gui.formatting import DOT_SEPARATOR, format_count
from triage_app.gui.review_state import DecisionEvent, ReviewState
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    escape_mnemonics,
    make_frame,
    make_label,
    make_row,
    notify_screen_reader,
)

MAX_MODEL_NAME_WIDTH_PX = 200


class ReviewStatusBar(QStatusBar):
    """Follows `state` and `writer`. `connection_button` shows the team connection."""

    def __init__(
        self,
        state: ReviewState,
        writer: DecisionWriter,
        actions: ActionRegistry,
        connection_button: QWidget,
    ) -> None:
        super().__init__(sizeGripEnabled=False)
        self._state = state
        self._writer = writer
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName("Applications reviewed")
        self._progress_bar.setFixedWidth(70)
        self.progress_label = make_label()
        self.message_label = ElidedLabel("muted")
        self.model_button = actions.create_button(ActionId.SHOW_MODEL_CARD, "", "link")
        self._details_button = actions.create_button(ActionId.SHOW_LOAD_REPORT, "Details", "link")
        self._undo_button = actions.create_button(ActionId.UNDO, "Undo", "link")
        blind_mode_button = actions.create_button(
            ActionId.TOGGLE_BLIND_MODE, "Blind mode is on: turn it off", "link"
        )
        progress_layout = make_row(
            self._progress_bar,
            self.progress_label,
            10,
            self.message_label,
            self._details_button,
            self._undo_button,
            None,
        )
        layout = make_row(
            10,
            Stretch(make_frame("bare", progress_layout)),
            connection_button,
            blind_mode_button,
            self.model_button,
            actions.create_button(ActionId.SHOW_SHORTCUTS, "Keys (?)", "link"),
        )
        self.addPermanentWidget(make_frame("bare", layout), 1)
        blind_mode_button.setVisible(actions[ActionId.TOGGLE_BLIND_MODE].isChecked())

        actions[ActionId.TOGGLE_BLIND_MODE].toggled.connect(blind_mode_button.setVisible)
        state.session_changed.connect(self._on_session_changed)
        state.scores_changed.connect(self._on_scores_changed)
        state.decisions_changed.connect(self._on_decisions_changed)
        state.status_changed.connect(self._refresh_progress)
        writer.busy_changed.connect(lambda is_busy: self._refresh_progress() if is_busy else None)
        writer.progress_changed.connect(self._on_write_progress)

    def show_operation(self, message: str, can_undo: bool = True) -> None:
        """Describe the last completed operation."""
        self.message_label.setText(message)
        self._details_button.hide()
        self._undo_button.setVisible(can_undo)
        notify_screen_reader(self, message)

    def _on_session_changed(self) -> None:
        self.setVisible(self._state.has_session())
        if scored_batch := self._state.scored_batch:
            self._show_batch_summary(scored_batch.loaded_batch.summary)

    def _on_scores_changed(self) -> None:
        self._show_batch_summary(f"Rescored by “{self._get_model_name()}”")

    def _on_decisions_changed(self, event: DecisionEvent) -> None:
        if event.message:
            self.show_operation(event.message, can_undo=not event.is_undo)

    def _on_write_progress(self, stage: str, fraction: float) -> None:
        self.progress_label.setText(f"{stage}… {fraction:.0%}")

    def _get_model_name(self) -> str:
        model = self._state.require_session().scored_batch.model
        return model.card.name

    def _show_batch_summary(self, summary: str) -> None:
        self.message_label.setText(summary)
        self._details_button.show()
        self._undo_button.hide()
        model_name = self.model_button.fontMetrics().elidedText(
            self._get_model_name(), Qt.TextElideMode.ElideRight, MAX_MODEL_NAME_WIDTH_PX
        )
        self.model_button.setText(escape_mnemonics(f"Model: {model_name} (what it learned from)"))

    def _refresh_progress(self) -> None:
        self._progress_bar.setVisible(self._state.has_store())
        if not self._state.has_store():
            self.progress_label.setText("Reading only")
            return
        statistics = self._state.require_review_service().compute_statistics()
        self._progress_bar.setRange(0, statistics.total_count)
        self._progress_bar.setValue(statistics.reviewed_count)
        if self._writer.is_busy:
            save_state = "saving"
        elif draft_notes := self._state.require_session().draft_notes:
            save_state = f"{format_count(len(draft_notes), 'note')} not saved yet"
        else:
            save_state = "saved"
        self.progress_label.setText(
            f"{statistics.reviewed_count:,} of {statistics.total_count:,} reviewed"
            f"{DOT_SEPARATOR}{save_state}"
        )
