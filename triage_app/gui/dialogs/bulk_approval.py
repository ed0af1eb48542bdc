"""Confirmation of a bulk approval, which waits for the checks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from triage_app.core.formatting import format_count
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.review_state import ReviewState
from triage_app.gui.widgets.factories import make_checkbox, make_label

if TYPE_CHECKING:
    from triage_model.array_types import IntArray

MAX_LISTED_FLAGS = 4


class BulkApprovalDialog(BaseDialog):
    """Passes the approved subset of `rows` to `on_confirmed`. It follows the batch's flags.

    Rows in the attention lane are left out unless the reviewer includes them.
    """

    def __init__(
        self,
        parent: QWidget,
        state: ReviewState,
        rows: IntArray,
        description: str,
        on_confirmed: Callable[[IntArray], object],
    ) -> None:
        super().__init__(parent, "Approve in bulk?", "Approve")
        self._state = state
        self._rows = rows
        self._approved_rows = rows[:0]
        self.checks_label = make_label(wrap=True)
        self.include_checkbox = make_checkbox("")
        self.include_checkbox.toggled.connect(self._refresh_counts)
        state.flags_changed.connect(self._on_flags_changed)
        self.accepted.connect(lambda: on_confirmed(self._approved_rows))
        if state.require_session().scored_batch.is_provisional:
            description += " The order is provisional: a high rank is no reason to approve."
        self.open_with_content(
            self.checks_label,
            self.include_checkbox,
            make_label(description, "muted", wrap=True),
            size=(520, 0),
            buttons=[self.make_cancel_button()],
        )
        self._on_flags_changed()

    def _on_flags_changed(self) -> None:
        self.include_checkbox.setChecked(False)
        self._refresh_counts()
        self.resize(self.width(), self.heightForWidth(self.width()))
        # Otherwise Cancel would take the focus from the disabled button, and Enter would cancel.
        (self.default_button if self.default_button.isEnabled() else self.checks_label).setFocus()

    def _refresh_counts(self) -> None:
        rows = self._rows
        flags = self._state.require_session().queue.flags
        attention_count = 0
        if flags is None:
            self._approved_rows = rows[:0]
            message = f"Waiting for the checks of {format_count(len(rows), 'application')}…"
        else:
            needs_attention = flags.attention_mask[rows]
            attention_count = int(needs_attention.sum())
            is_included = self.include_checkbox.isChecked()
            self._approved_rows = rows if is_included else rows[~needs_attention]
            message = _describe_flags(
                flags.count_labels(rows), attention_count, len(rows), is_included
            )
        self.checks_label.setText(message)
        verb = "needs" if attention_count == 1 else "need"
        self.include_checkbox.setText(f"Also approve the {attention_count:,} that {verb} attention")
        self.include_checkbox.setVisible(attention_count > 0)
        approved_count = len(self._approved_rows)
        self.default_button.setEnabled(approved_count > 0)
        self.default_button.setText(
            f"Approve {format_count(approved_count, 'application')}"
            if approved_count
            else "Approve"
        )


def _describe_flags(
    counts_by_label: list[tuple[str, int]], attention_count: int, row_count: int, is_included: bool
) -> str:
    if not attention_count:
        return f"No check flagged any of the {format_count(row_count, 'application')}."
    lines = [f"  •  {label}: {count:,}" for label, count in counts_by_label[:MAX_LISTED_FLAGS]]
    if len(counts_by_label) > MAX_LISTED_FLAGS:
        lines.append(f"  •  and {format_count(len(counts_by_label) - len(lines), 'other flag')}")
    verb = "needs" if attention_count == 1 else "need"
    outcome = "approved too" if is_included else "left out"
    heading = f"{attention_count:,} of the {row_count:,} {verb} attention, and will be {outcome}:"
    return "\n".join([heading, *lines])
