"""Menus that filter by a set of values or by a range."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from triage_app.gui import formatting
from triage_app.gui.dialogs.base import show_prompt
from triage_app.gui.widgets.factories import (
    escape_mnemonics,
    make_button,
    make_label,
    make_row,
    make_spin_box,
    set_style_properties,
)

if TYPE_CHECKING:
    pass

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-inf, inf)
MAX_CAPTION_LENGTH = 13
MAX_ENTRY_LENGTH = 100
MAX_ENTRY_COUNT = 100


class FilterMenu(QMenu):
    """A filter menu and the `button` that opens it and summarises the selection."""

    selection_changed = Signal()

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.name = name
        self.is_active = False
        self.button = make_button("", variant="filter")
        self.button.setAccessibleName(f"Filter by {name.lower()}")
        self.button.setMenu(self)
        self._update_caption("")

    def set_name(self, name: str) -> None:
        """Rename a menu that has no selection."""
        self.name = name
        self.setTitle(escape_mnemonics(name))
        self.button.setAccessibleName(f"Filter by {name.lower()}")
        self._update_caption("")

    def set_available(self, is_available: bool) -> None:
        self.button.setVisible(is_available)
        self.menuAction().setVisible(is_available)

    def show_caption(self, *, is_compact: bool) -> None:
        """Label the button with its selection or, if `is_compact`, with its name when shorter."""
        text = min(self.caption, self.name, key=len) if is_compact else self.caption
        self.button.setText(escape_mnemonics(formatting.add_dropdown_arrow(text)))

    def _add_checkable_action(
        self, title: str, checked: bool, callback: Callable[[], object]
    ) -> None:
        action = self.addAction(title, callback)
        action.setCheckable(True)
        action.setChecked(checked)

    def _update_caption(self, selection_text: str) -> None:
        self.is_active = bool(selection_text)
        self.caption = formatting.truncate_text(selection_text or self.name, MAX_CAPTION_LENGTH)
        self.show_caption(is_compact=False)
        self.button.setToolTip(selection_text and formatting.format_tooltip(selection_text))
        set_style_properties(self.button, active=self.is_active)


class MultiSelectFilterMenu(FilterMenu):
    """A filter on a set of values. `counts` maps value to row count, and is None until computed."""

    def __init__(self, name: str, parent: QWidget, labels: Mapping[Any, str] | None = None) -> None:
        super().__init__(name, parent)
        self.selected_values: list[Any] = []
        self.counts: Mapping[Any, int] | None = None
        self._labels = labels or {}
        self.aboutToShow.connect(self._populate_menu)

    def select_values(self, *values: Any) -> None:
        """Replace the selection. No `values` clears the filter."""
        self.selected_values = list(values)
        summary = f"{self.name}: {len(values)}" if values else ""
        self._update_caption(self._format_value(values[0]) if len(values) == 1 else summary)
        self.selection_changed.emit()

    def _format_value(self, value: Any) -> str:
        return self._labels.get(value) or formatting.replace_control_characters(value) or "Unknown"

    def _populate_menu(self) -> None:
        self.clear()
        self._add_checkable_action("Any", not self.selected_values, lambda: self.select_values())
        self.addSeparator()
        if self.counts is None:
            self.addAction("Still checking…").setEnabled(False)
        # A selected value stays listed after its last row has gone, so that it can be deselected.
        counts = dict(self.counts or {})
        if len(counts) > MAX_ENTRY_COUNT:
            self.addAction("The most frequent; search for any other").setEnabled(False)
            counts = dict(Counter(counts).most_common(MAX_ENTRY_COUNT))
        for value in self.selected_values:
            counts.setdefault(value, 0)
        for value, count in counts.items():
            entry = formatting.truncate_text(self._format_value(value), MAX_ENTRY_LENGTH)
            title = f"{escape_mnemonics(entry)}\t{count:,}"
            self._add_checkable_action(
                title, value in self.selected_values, partial(self._toggle_value, value)
            )

    def _toggle_value(self, value: Any) -> None:
        other_values = [selected for selected in self.selected_values if selected != value]
        self.select_values(*other_values, *([] if value in self.selected_values else [value]))


class RangeFilterMenu(FilterMenu):
    """A filter on an inclusive integer range, from `presets` or typed, up to `maximum`."""

    def __init__(
        self,
        name: str,
        parent: QWidget,
        maximum: int,
        presets: tuple[Bounds, ...],
        prefix: str = "",
        suffix: str = "",
    ) -> None:
        super().__init__(name, parent)
        self.bounds = UNBOUNDED
        self._maximum, self._presets = maximum, presets
        self._prefix, self.suffix = prefix, suffix
        self.aboutToShow.connect(self._populate_menu)

    def select_values(self, bounds: Bounds = UNBOUNDED) -> None:
        """Set the range to `bounds`. The default clears the filter."""
        self.bounds = bounds
        self._update_caption("" if bounds == UNBOUNDED else self._format_bounds(bounds))
        self.selection_changed.emit()

    def get_unrounded_bounds(self) -> Bounds:
        """Return the range of exact values that round to an integer within `bounds`."""
        return self.bounds[0] - 0.5, self.bounds[1] + 0.5 - 1e-9

    def _format_bounds(self, bounds: Bounds) -> str:
        low, high = (f"{self._prefix}{bound:,.0f}{self.suffix}" for bound in bounds)
        if bounds[0] == -inf:
            return "Any" if bounds == UNBOUNDED else f"Up to {high}"
        return f"From {low}" if bounds[1] == inf else f"{low}\N{EN DASH}{high}"

    def _populate_menu(self) -> None:
        self.clear()
        for bounds in (UNBOUNDED, *self._presets):
            self._add_checkable_action(
                self._format_bounds(bounds),
                bounds == self.bounds,
                partial(self.select_values, bounds),
            )
        self.insertSeparator(self.actions()[1])
        self._add_checkable_action(
            "Between…", self.bounds not in (UNBOUNDED, *self._presets), self._prompt_custom_range
        )

    def _prompt_custom_range(self) -> None:
        spin_boxes = [
            make_spin_box(
                name,
                int(min(max(bound, 0), self._maximum)),
                self._maximum,
                self._prefix,
                self.suffix,
            )
            for name, bound in zip(("From", "To"), self.bounds, strict=True)
        ]

        def apply_range() -> None:
            low, high = sorted(spin_box.value() for spin_box in spin_boxes)
            self.select_values((low or -inf, high if high < self._maximum else inf))

        fields = make_row(make_label("From"), spin_boxes[0], make_label("to"), spin_boxes[1], None)
        show_prompt(
            self.button.window(), self.name, fields, choices={"Filter": apply_range}, width=380
        )
