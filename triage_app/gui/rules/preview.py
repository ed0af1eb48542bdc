"""The list of applications that the selected rule flags in the open batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.core.formatting import format_count, to_single_line
from triage_app.gui.dialogs.base import make_table
from triage_app.gui.formatting import format_tooltip, truncate_text
from triage_app.gui.widgets.factories import make_column, make_label

if TYPE_CHECKING:
    from triage_app.core.review.rule_preview import RuleHits

TITLE_WIDTH_PX = 170


class RuleHitsView(QWidget):
    """A summary and a table of the applications that a rule flags."""

    def __init__(self) -> None:
        super().__init__()
        self.summary_label = make_label("", "heading")
        self.table = make_table(
            "Flagged applications", ["Title", "Finding"], 1, {0: TITLE_WIDTH_PX}
        )
        self.setLayout(make_column(self.summary_label, self.table, spacing=6))

    def show_message(self, message: str) -> None:
        self.summary_label.setText(message)
        self.table.clear()

    def show_hits(self, hits: RuleHits) -> None:
        count = f"{hits.hit_count:,}" if hits.hit_count else "none"
        total = format_count(hits.row_count, "application")
        suffix = f". The first {len(hits.examples)}:" if hits.hit_count > len(hits.examples) else ""
        self.show_message(f"Flags {count} of {total} in this batch{suffix}")
        for example in hits.examples:
            texts = [to_single_line(truncate_text(text)) for text in example]
            item = QTreeWidgetItem(self.table, texts)
            for column, text in enumerate(texts):
                item.setToolTip(column, format_tooltip(text))
