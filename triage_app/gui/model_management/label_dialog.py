"""The dialog that asks which column of a file holds the decisions, and what its values mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QComboBox, QGridLayout, QWidget

from triage_app.core.formatting import to_single_line
from triage_app.gui.dialogs.base import BaseDialog
from triage_app.gui.formatting import truncate_text
from triage_app.gui.lazy_modules import readers
from triage_app.gui.model_management.tool_window import WidgetContainer, make_hint_label
from triage_app.gui.widgets.factories import (
    Stretch,
    make_column,
    make_frame,
    make_label,
    make_radio_button,
    make_row,
    make_scroll_area,
)

if TYPE_CHECKING:
    from triage_app.core.readers import LabelColumn, LabelValues

# In the order of `LabelValues.groups`.
MEANINGS = ("Approved", "Declined", "Skip")
MAX_TEXT_CHARS = 80
HINT = "Skip whatever nobody judged, such as withdrawn or pending applications."


class LabelDialog(BaseDialog):
    """`on_accepted` receives the header and its values, once every value has a meaning."""

    def __init__(
        self,
        parent: QWidget,
        file_name: str,
        columns: list[LabelColumn],
        selected: tuple[str | None, LabelValues | None],
        on_accepted: Callable[[str, LabelValues], object],
    ) -> None:
        super().__init__(parent, f"Which applications in {file_name} were approved?", "Use these")
        self._columns = columns
        self._selected = selected
        self.button_groups: dict[str, QButtonGroup] = {}
        self._values_container = WidgetContainer()
        self._total_label = make_label(wrap=True)
        self.column_box = QComboBox()
        self.column_box.setAccessibleName("Column of decisions")
        headers = [column.header for column in columns]
        self.column_box.addItems([_format_text(header) for header in headers])
        self.column_box.setCurrentIndex(headers.index(selected[0]) if selected[0] in headers else 0)
        self.column_box.currentIndexChanged.connect(self._show_values)
        self.accepted.connect(lambda: on_accepted(self._column.header, self._build_values()))
        self._show_values()
        self.open_with_content(
            make_row(make_label("The decision is in"), Stretch(self.column_box)),
            Stretch(
                make_scroll_area(make_frame("bare", make_column(self._values_container, None)))
            ),
            make_hint_label(HINT),
            self._total_label,
            size=(660, 440),
            buttons=[self.make_cancel_button()],
        )

    @property
    def _column(self) -> LabelColumn:
        return self._columns[self.column_box.currentIndex()]

    def _show_values(self) -> None:
        header, values = self._selected
        if not values or header != self._column.header:
            values = readers.LabelValues.from_standard_values(self._column.counts_by_value)
        grid = QGridLayout()
        grid.setContentsMargins(14, 10, 14, 10)
        grid.setHorizontalSpacing(18)
        grid.setColumnStretch(0, 1)
        frame = make_frame("card", grid)
        self.button_groups = {}
        for row_index, (value, count) in enumerate(self._column.counts_by_value.items()):
            text = _format_text(value) or "(empty)"
            grid.addWidget(make_label(text, "heading", wrap=True), row_index, 0)
            grid.addWidget(
                make_label(f"{count:,}", "muted"), row_index, 1, Qt.AlignmentFlag.AlignRight
            )
            group = self.button_groups[value] = QButtonGroup(frame)
            for index, (meaning, members) in enumerate(zip(MEANINGS, values.groups, strict=True)):
                button = make_radio_button(meaning)
                button.setAccessibleName(f"{text}: {meaning}")
                group.addButton(button, index)
                button.setChecked(value in members)
                grid.addWidget(button, row_index, 2 + index)
            group.idToggled.connect(self._update_totals)
        self._values_container.set_widget(frame)
        self._update_totals()

    def _build_values(self) -> LabelValues:
        meanings = {value: group.checkedId() for value, group in self.button_groups.items()}
        return readers.LabelValues(
            *(
                tuple(value for value in meanings if meanings[value] == index)
                for index in range(len(MEANINGS))
            )
        )

    def _update_totals(self) -> None:
        counts = self._column.counts_by_value
        values = self._build_values()
        totals = [sum(counts[value] for value in members) for members in values.groups]
        is_complete = sum(totals) == sum(counts.values())
        self.default_button.setEnabled(is_complete and bool(values))
        self._total_label.setText(
            "{:,} approved, {:,} declined and {:,} skipped.".format(*totals)
            if is_complete
            else "Say what each value means."
        )


def _format_text(text: str) -> str:
    return truncate_text(to_single_line(text[: 2 * MAX_TEXT_CHARS]), MAX_TEXT_CHARS)
