"""The line above the queue table: the row count, the sort order and any notice."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import Preferences
from triage_app.gui.formatting import add_dropdown_arrow, format_count
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    escape_mnemonics,
    make_button,
    make_column,
    make_label,
    make_row,
)

if TYPE_CHECKING:
    from triage_app.core.queue.queue import QueueResult


class QueueHeading(QWidget):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.count_label = ElidedLabel("heading")
        self.notice_label = make_label(variant="muted", font_scale=0.9, wrap=True)
        self.notice_label.setContentsMargins(14, 0, 8, 0)
        self.sort_button = make_button("", variant="link")
        self.sort_button.setAccessibleName("Order of the queue")
        title_row = make_row(Stretch(self.count_label), self.sort_button, margins=(14, 3, 8, 0))
        self.setLayout(make_column(title_row, self.notice_label, spacing=2))

    def show_result(
        self, result: QueueResult, total_count: int, is_filtered: bool, order_label: str
    ) -> None:
        total = format_count(total_count, "application")
        self.count_label.setText(f"{len(result.rows):,} of {total}" if is_filtered else total)
        order = self._preferences.sort_order
        is_shuffled = self._preferences.blind_mode and order.key in ("rank", "certainty")
        self.sort_button.setText(
            add_dropdown_arrow("Drawn by lot" if is_shuffled else escape_mnemonics(order_label))
        )
        counts = {
            "Overdue first": result.overdue_count,
            "Left out, as their scores are hidden": result.withheld_count,
        }
        self.notice_label.setText(
            " ".join(f"{label}: {count:,}." for label, count in counts.items() if count)
        )
        self.notice_label.setVisible(bool(self.notice_label.text()))

    def show_search_progress(self, stage: str, fraction: float) -> None:
        if fraction:  # a search that ends within its first chunk shows no progress
            self.count_label.setText(f"{stage}… {fraction:.0%}")
