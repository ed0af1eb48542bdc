"""The search box and filters of the history dialog."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_app.gui import formatting
from triage_app.gui.widgets.factories import Stretch, make_line_edit, make_row

if TYPE_CHECKING:
    from triage_app.core.storage.repositories.history import HistoryFilter, HistoryOptions

SEARCH_DEBOUNCE_MS = 250
COMBO_BOX_WIDTH_PX = 160
MAX_OPTION_LENGTH = 80
DAY_COUNTS_BY_PERIOD = {"Today": 1, "Last 7 days": 7, "Last 30 days": 30}


class HistoryFilterBar(QWidget):
    filter_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.search_edit = make_line_edit(
            "Search the history", placeholder="Search titles, IDs, reasons and notes"
        )
        self.search_edit.setClearButtonEnabled(True)
        self.verdict_box = self._make_combo_box("decision")
        self.reviewer_box = self._make_combo_box("reviewer")
        self.reason_box = self._make_combo_box("reason")
        self.period_box = self._make_combo_box("time")
        _add_options(
            self.verdict_box,
            ((formatting.STATUS_LABELS[ReviewStatus[item.name]], item.value) for item in Verdict),
        )
        _add_options(self.period_box, DAY_COUNTS_BY_PERIOD.items())
        search_timer = QTimer(self, singleShot=True, interval=SEARCH_DEBOUNCE_MS)
        search_timer.timeout.connect(self.filter_changed)
        self.search_edit.textChanged.connect(lambda: search_timer.start())
        combo_boxes = self.verdict_box, self.reviewer_box, self.reason_box, self.period_box
        self.setLayout(make_row(Stretch(self.search_edit), *combo_boxes))

    def show_options(self, options: HistoryOptions) -> None:
        _add_options(self.reviewer_box, ((name or "No name", name) for name in options.reviewers))
        _add_options(self.reason_box, ((reason, reason) for reason in options.reasons))

    def build_filter(self) -> HistoryFilter:
        # Deferred, because these import NumPy and SQLAlchemy.
        from triage_app.core.queue.search_terms import WHITESPACE_PATTERN, parse_search_terms
        from triage_app.core.storage.repositories.history import HistoryFilter

        min_timestamp = None
        if day_count := self.period_box.currentData():
            first_day = date.today() - timedelta(day_count - 1)
            min_timestamp = datetime.combine(first_day, time.min).timestamp()
        verdict = self.verdict_box.currentData()
        return HistoryFilter(
            tuple(map(WHITESPACE_PATTERN.join, parse_search_terms(self.search_edit.text()))),
            Verdict(verdict) if verdict else None,
            self.reviewer_box.currentData(),
            self.reason_box.currentData(),
            min_timestamp,
        )

    def _make_combo_box(self, noun: str) -> QComboBox:
        combo_box = QComboBox()
        combo_box.setAccessibleName(f"Filter by {noun}")
        combo_box.setFixedWidth(COMBO_BOX_WIDTH_PX)
        combo_box.addItem(f"Any {noun}")
        combo_box.currentIndexChanged.connect(lambda: self.filter_changed.emit())
        return combo_box


def _add_options(combo_box: QComboBox, options: Iterable[tuple[str, object]]) -> None:
    for label, value in options:
        text = formatting.truncate_text(label, MAX_OPTION_LENGTH)
        combo_box.addItem(formatting.replace_control_characters(text), value)
    combo_box.view().setMinimumWidth(combo_box.view().sizeHintForColumn(0))
