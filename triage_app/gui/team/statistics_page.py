"""The agreement window's page of inter-rater statistics and approval rates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeWidgetItem

from triage_app.gui import formatting
from triage_app.gui.dialogs.base import make_table
from triage_app.gui.lazy_modules import agreement_formatting
from triage_app.gui.widgets.factories import (
    make_column,
    make_frame,
    make_label,
    make_row,
    make_statistic,
)
from triage_app.gui.widgets.theme import scale_font

if TYPE_CHECKING:
    from triage_app.core.agreement import AgreementReport

COLUMN_WIDTH_PX = 140
NO_RATES_MESSAGE = "They appear once applications have been approved or sent back one by one."


class AgreementStatisticsPage(QFrame):
    """The last row of `rates_table` is the total for all reviewers."""

    def __init__(self, report: AgreementReport) -> None:
        super().__init__()
        statistics = [
            make_statistic(*statistic)
            for statistic in agreement_formatting.format_agreement_statistics(report)
        ]
        notes_label = make_label(
            agreement_formatting.format_agreement_notes(report), "muted", wrap=True
        )
        agreement_layout = make_column(
            make_row(*statistics, None, spacing=44), notes_label, margins=(16, 12, 16, 12)
        )
        rows = agreement_formatting.format_rate_rows(report)
        self.rates_table = make_table(
            "Approval rates", agreement_formatting.RATE_HEADINGS, stretch_column=0
        )
        self.rates_table.setAllColumnsShowFocus(True)
        items = [
            QTreeWidgetItem(self.rates_table, [*map(formatting.replace_control_characters, cells)])
            for cells in rows
        ]
        for column_index in range(len(agreement_formatting.RATE_HEADINGS)):
            for total_item in items[-1:]:
                total_item.setFont(column_index, scale_font(self.font(), bold=True))
            if column_index:
                self._format_numeric_column(column_index, [self.rates_table.headerItem(), *items])
        rate_widgets = (
            self.rates_table,
            make_label(agreement_formatting.RATES_HELP_TEXT, "muted", wrap=True),
        )
        self.setLayout(
            make_column(
                10,
                make_label("Agreement", "heading"),
                make_frame("card", agreement_layout),
                8,
                make_label("Approval rates", "heading"),
                *(rate_widgets if rows else (make_label(NO_RATES_MESSAGE, "muted"), None)),
            )
        )

    def _format_numeric_column(self, column_index: int, items: list[QTreeWidgetItem]) -> None:
        self.rates_table.header().setSectionResizeMode(column_index, QHeaderView.ResizeMode.Fixed)
        self.rates_table.setColumnWidth(column_index, COLUMN_WIDTH_PX)
        alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        for item in items:
            item.setTextAlignment(column_index, alignment)
