"""The toolbar, and the notice about how the open batch was read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QToolBar, QWidget

from triage_app.core.formatting import format_file_names
from triage_app.gui.actions.registry import ActionRegistry
from triage_app.gui.actions.spec import ActionId
from triage_app.gui.formatting import quote_title
from triage_app.gui.lazy_modules import joined_batch
from triage_app.gui.review_state import ReviewState
from triage_app.gui.widgets.banners import Banner
from triage_app.gui.widgets.factories import ElidedLabel, make_frame, make_row

if TYPE_CHECKING:
    from triage_app.core.review.session import ReviewSession
    from triage_app.core.scoring.batch_scoring import ScoredBatch

MAX_LISTED_COLUMNS = 4


def get_batch_name(scored_batch: ScoredBatch) -> str:
    """Return the batch's name, or "Sample"."""
    if scored_batch.is_sample:
        return "Sample"
    return format_file_names(joined_batch.list_source_paths(scored_batch.loaded_batch))


class MainToolBar(QToolBar):
    """The batch's name, its main actions and the `queue_controls`."""

    def __init__(
        self, state: ReviewState, actions: ActionRegistry, queue_controls: Sequence[QWidget]
    ) -> None:
        super().__init__("Tools", movable=False)
        self._file_name_label = ElidedLabel("muted")
        layout = make_row(
            actions.create_button(ActionId.OPEN_BATCH, "Open…"),
            actions.create_button(ActionId.EXPORT, "Export…"),
            6,
            *queue_controls,
            None,
            self._file_name_label,
            spacing=6,
        )
        self.addWidget(make_frame("bare", layout))
        state.session_changed.connect(self._on_session_changed)

    def _on_session_changed(self, session: ReviewSession | None) -> None:
        self.setVisible(session is not None)
        if session:
            scored_batch = session.scored_batch
            text = get_batch_name(scored_batch)
            resources_path = scored_batch.loaded_batch.resources_path
            has_cart_file = resources_path != scored_batch.loaded_batch.path
            if resources_path and has_cart_file and text == scored_batch.loaded_batch.path.name:
                text += f", with carts from {resources_path.name}"
            self._file_name_label.setText(text)


class BatchNoticeBanner(Banner):
    """Shows the most important caveat about a newly opened batch, with a link to its remedy."""

    def __init__(self, state: ReviewState, actions: ActionRegistry) -> None:
        super().__init__("notice")
        self._actions = actions
        state.session_changed.connect(self._on_session_changed)

    def _on_session_changed(self, session: ReviewSession | None) -> None:
        self.hide()
        if session is None:
            return
        scored_batch = session.scored_batch
        loaded_batch = scored_batch.loaded_batch
        if scored_batch.is_sample:
            self._show_notice(
                "This sample is invented, and decisions on it are kept apart from real ones.",
                "Open your own file",
                ActionId.OPEN_BATCH,
            )
        elif loaded_batch.mapping_suggestions:
            headers = [quote_title(header, 24) for header in loaded_batch.mapping_suggestions]
            columns = ", ".join(headers[:MAX_LISTED_COLUMNS])
            if omitted_count := len(headers[MAX_LISTED_COLUMNS:]):
                columns += f" and {omitted_count} more"
            self._show_notice(
                f"These scores leave out columns that the model could probably use: {columns}.",
                "Match the columns",
                ActionId.EDIT_COLUMN_MAPPING,
            )
        elif loaded_batch.warnings:
            self._show_notice(
                "Problems were found in this batch, which may affect some scores.",
                "What was read",
                ActionId.SHOW_LOAD_REPORT,
            )
        elif encoding := loaded_batch.guessed_encodings.get(loaded_batch.path.name):
            self._show_notice(
                f"The file's encoding was guessed: {encoding}. Check its accents and quote marks.",
                "Choose the encoding",
                ActionId.EDIT_COLUMN_MAPPING,
            )
        elif scored_batch.programme.has_carts and not scored_batch.batch.has_cart.any():
            self._show_notice(
                "No carts were found, so these scores rest on the rest of each application.",
                "Choose a resources file",
                ActionId.CHOOSE_RESOURCES,
            )

    def _show_notice(self, message: str, link_text: str, action_id: ActionId) -> None:
        self._actions.refresh_actions()
        action = self._actions[action_id]
        self.show_message(message, link_text, action.trigger if action.isEnabled() else None)
