"""The export options dialog."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import ExportFormat, ExportOptions, Preferences
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.dialogs.file_dialogs import choose_export_destination
from triage_app.gui.formatting import format_count
from triage_app.gui.widgets.factories import (
    LayoutItem,
    make_checkbox,
    make_column,
    make_frame,
    make_label,
    make_radio_button,
    make_row,
    make_spin_box,
)

if TYPE_CHECKING:
    from triage_app.core.queue.queue import QueueResult
    from triage_app.core.review.session import ReviewSession
    from triage_model.array_types import IntArray

EXPORT_FORMAT_LABELS: dict[ExportFormat, str] = {
    "csv": "&CSV, for any spreadsheet",
    "xlsx": "E&xcel workbook",
    "kaggle": "Co&mpetition layout: only IDs and scores",
}
DEFAULT_TOP_COUNT = 100


class ExportDialog(BaseDialog):
    """Selects the rows, file format and optional columns, then prompts for the output path."""

    def __init__(
        self,
        parent: QWidget,
        session: ReviewSession,
        preferences: Preferences,
        queue_result: QueueResult,
        on_accepted: Callable[[Path, IntArray | None, ExportOptions], None],
    ) -> None:
        super().__init__(parent, "Export", "Export…")
        self._parent = parent
        self._on_accepted = on_accepted
        self._preferences = preferences
        self._session = session
        self._queue_result = queue_result
        total_count = len(self._session.scored_batch.batch)
        last_options = preferences.export_options
        all_rows_button = make_radio_button(
            f"&All {format_count(total_count, 'application')}, by rank", checked=True
        )
        self.filtered_rows_button = make_radio_button(
            f"The {len(queue_result.rows):,} in the &queue's filter, in its order"
        )
        self.filtered_rows_button.setEnabled(len(queue_result.rows) > 0)
        self._top_rows_button = make_radio_button("The &top")
        self.top_count_spin_box = make_spin_box(
            "How many from the top", min(DEFAULT_TOP_COUNT, total_count), total_count
        )
        self.top_count_spin_box.setMinimum(1)
        self.top_count_spin_box.valueChanged.connect(lambda: self._top_rows_button.setChecked(True))
        self.format_buttons = {
            file_format: make_radio_button(title, checked=file_format == last_options.file_format)
            for file_format, title in EXPORT_FORMAT_LABELS.items()
        }
        self.decisions_checkbox = make_checkbox(
            "&Decisions, with reviewer, time and note", checked=last_options.include_decisions
        )
        self._flags_checkbox = make_checkbox(
            "&Flags from the checks", checked=last_options.include_flags
        )
        self.reasons_checkbox = make_checkbox(
            "The model's main &reasons (takes longer)", checked=last_options.include_reasons
        )
        self.decisions_checkbox.setEnabled(self._session.review_service is not None)
        columns_group = _make_option_group(
            "With", self.decisions_checkbox, self._flags_checkbox, self.reasons_checkbox
        )
        columns_group.setDisabled(last_options.file_format == "kaggle")
        self.format_buttons["kaggle"].toggled.connect(columns_group.setDisabled)
        items = [
            _make_option_group(
                "Which",
                all_rows_button,
                self.filtered_rows_button,
                make_row(self._top_rows_button, self.top_count_spin_box, None),
            ),
            _make_option_group("As", *self.format_buttons.values()),
            columns_group,
        ]
        if self._session.queue.hidden_score_mask.any():
            items.append(make_label("The file has every score, also those hidden here.", "muted"))
        self.accepted.connect(self._prompt_output_path)
        self.open_with_content(*items, size=(460, 0), buttons=[self.make_cancel_button()])

    def _prompt_output_path(self) -> None:
        self._preferences.export_options = options = ExportOptions(
            file_format=next(
                file_format
                for file_format, button in self.format_buttons.items()
                if button.isChecked()
            ),
            include_decisions=self.decisions_checkbox.isChecked(),
            include_flags=self._flags_checkbox.isChecked(),
            include_reasons=self.reasons_checkbox.isChecked(),
        )
        rows = self._queue_result.rows if self.filtered_rows_button.isChecked() else None
        if self._top_rows_button.isChecked():
            rows = self._session.scored_batch.ranked_rows[: self.top_count_spin_box.value()]
        on_accepted = self._on_accepted
        choose_export_destination(
            self._parent,
            self._session.scored_batch,
            options.file_format,
            lambda path: on_accepted(path, rows, options),
        )


def _make_option_group(title: str, *items: LayoutItem) -> QWidget:
    """Return a titled frame. Radio buttons are mutually exclusive within one parent."""
    return make_frame("bare", make_column(make_label(title, "heading"), *items, spacing=1))
