"""The filter menus of a form's own categories and numbers."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from triage_app.core.form_fields import format_number
from triage_app.gui import formatting
from triage_app.gui.dialogs.base import show_prompt
from triage_app.gui.queue.filter_menus import (
    MAX_ENTRY_LENGTH,
    UNBOUNDED,
    Bounds,
    FilterMenu,
    MultiSelectFilterMenu,
)
from triage_app.gui.widgets.factories import escape_mnemonics, make_label, make_row
from triage_model.data.schema import ColumnKind

if TYPE_CHECKING:
    from triage_model.array_types import FloatArray
    from triage_model.data.batch import Batch

MAX_MAGNITUDE = 1e15


class NumberFilterMenu(FilterMenu):
    """A filter on an inclusive range of `values`, from their quartiles or typed."""

    def __init__(self, name: str, parent: QWidget, values: FloatArray) -> None:
        super().__init__(name, parent)
        self.bounds = UNBOUNDED
        self._values = values
        self.aboutToShow.connect(self._populate_menu)

    def select_values(self, bounds: Bounds = UNBOUNDED) -> None:
        """Set the range to `bounds`. The default clears the filter."""
        self.bounds = bounds
        self._update_caption("" if bounds == UNBOUNDED else _format_bounds(bounds))
        self.selection_changed.emit()

    def _compute_quartiles(self) -> list[float]:
        """Return the minimum, the three quartiles and the maximum."""
        known = self._values[self._values == self._values]
        known.sort()
        indices = [(len(known) - 1) * quarter // 4 for quarter in range(5)]
        return [round(float(known[index]), 2) if len(known) else 0 for index in indices]

    def _populate_menu(self) -> None:
        self.clear()
        _, lower, median, upper, _ = self._compute_quartiles()
        presets = (UNBOUNDED, (-inf, lower), (-inf, median), (median, inf), (upper, inf))
        for bounds in dict.fromkeys(presets):
            self._add_checkable_action(
                _format_bounds(bounds),
                bounds == self.bounds,
                partial(self.select_values, bounds),
            )
        self._add_checkable_action("Between…", self.bounds not in presets, self._prompt_range)

    def _prompt_range(self) -> None:
        minimum, *_, maximum = self._compute_quartiles()
        low_box, high_box = spin_boxes = [
            QDoubleSpinBox(minimum=-MAX_MAGNITUDE, maximum=MAX_MAGNITUDE) for _ in range(2)
        ]
        low_box.setAccessibleName("From")
        low_box.setValue(max(self.bounds[0], minimum))
        high_box.setAccessibleName("To")
        high_box.setValue(min(self.bounds[1], maximum))

        def apply_range() -> None:
            low, high = sorted(spin_box.value() for spin_box in spin_boxes)
            self.select_values((low, high))

        fields = make_row(make_label("From"), low_box, make_label("to"), high_box, None)
        show_prompt(
            self.button.window(), self.name, fields, choices={"Filter": apply_range}, width=380
        )


class FormFilterMenu(FilterMenu):
    """One submenu for each number and category of the batch's form."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__("More", parent)
        self.category_menus: dict[str, MultiSelectFilterMenu] = {}
        self.number_menus: dict[str, NumberFilterMenu] = {}
        self.set_available(False)

    @property
    def _submenus(self) -> list[MultiSelectFilterMenu | NumberFilterMenu]:
        return [*self.category_menus.values(), *self.number_menus.values()]

    def set_batch(self, batch: Batch | None) -> None:
        """Replace the submenus with those of `batch`."""
        self.clear()
        for menu in self._submenus:
            menu.button.deleteLater()
            menu.deleteLater()
        self.category_menus, self.number_menus = {}, {}
        for column in batch.schema.get_columns(ColumnKind.CATEGORY) if batch else ():
            self.category_menus[column.key] = MultiSelectFilterMenu(column.label, self)
        for column in batch.schema.get_columns(ColumnKind.NUMBER) if batch else ():
            assert batch
            values = batch.extra_numbers[column.key].to_numpy(float)
            self.number_menus[column.key] = NumberFilterMenu(column.label, self, values)
        for menu in self._submenus:
            menu.setTitle(escape_mnemonics(formatting.truncate_text(menu.name, MAX_ENTRY_LENGTH)))
            menu.button.setParent(self.button)  # never shown, but it locates the window
            menu.button.hide()
            menu.selection_changed.connect(self._on_submenu_changed)
            self.addMenu(menu)
        self.set_available(bool(self._submenus))
        self._update_caption("")

    def select_values(self) -> None:
        """Clear every submenu."""
        for menu in self._submenus:
            if menu.is_active:
                menu.select_values()

    def _on_submenu_changed(self) -> None:
        names = [menu.name for menu in self._submenus if menu.is_active]
        self._update_caption(f"{self.name}: {len(names)}" if len(names) > 1 else "".join(names))
        self.selection_changed.emit()


def _format_bounds(bounds: Bounds) -> str:
    low, high = map(format_number, bounds)
    if bounds[0] == -inf:
        return "Any" if bounds == UNBOUNDED else f"Up to {high}"
    return f"From {low}" if bounds[1] == inf else f"{low} to {high}"
