"""The queue's filter menus. Each menu's counts reflect the other active filters."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import inf
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from triage_app.core.checks.flags import FLAG_LABELS, NO_FLAGS, get_applicable_flags
from triage_app.core.programme import CLASSROOM_PROGRAMME
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus
from triage_app.gui import formatting
from triage_app.gui.queue.columns import PROVISIONAL_SCORE_COLUMN, QueueColumn
from triage_app.gui.queue.filter_menus import MultiSelectFilterMenu, RangeFilterMenu
from triage_app.gui.queue.form_filters import FormFilterMenu
from triage_app.gui.widgets.factories import (
    make_button,
    make_row,
)

if TYPE_CHECKING:
    from triage_app.core.queue.filters import FacetCounts, QueueFilter
    from triage_app.core.scoring.batch_scoring import ScoredBatch

# Captions that are longer in all than their names by more than this widen a 1366 px window.
MAX_EXTRA_CAPTION_LENGTH = 18


class FilterBar(QWidget):
    """The row of filter buttons, from which `build_filter` creates a `QueueFilter`."""

    filters_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.status_menu = MultiSelectFilterMenu("Status", self, formatting.STATUS_LABELS)
        percent_presets = ((90, inf), (75, 89), (50, 74), (-inf, 49))
        self.probability_menu = RangeFilterMenu("Chance", self, 100, percent_presets, suffix="%")
        cost_presets = ((-inf, 250), (251, 500), (501, 1000), (1001, inf))
        self.cost_menu = RangeFilterMenu("Cost", self, 1_000_000, cost_presets, prefix="$")
        self.subject_menu = MultiSelectFilterMenu("Subject", self)
        self.grade_menu = MultiSelectFilterMenu("Grade", self)
        self.state_menu = MultiSelectFilterMenu("State", self)
        self.flag_menu = MultiSelectFilterMenu("Flags", self, FLAG_LABELS | {NO_FLAGS: "No flags"})
        self.reviewer_menu = MultiSelectFilterMenu("Reviewer", self, {"": "No name"})
        self.reason_menu = MultiSelectFilterMenu("Reason", self)
        self._applicable_flags = get_applicable_flags(CLASSROOM_PROGRAMME)
        self.form_menu = FormFilterMenu(self)
        self._decision_menus = (self.reviewer_menu, self.reason_menu)
        self.menus: tuple[MultiSelectFilterMenu | RangeFilterMenu | FormFilterMenu, ...] = (
            *(self.status_menu, self.probability_menu, self.subject_menu, self.grade_menu),
            *(
                self.state_menu,
                self.cost_menu,
                self.form_menu,
                self.flag_menu,
                *self._decision_menus,
            ),
        )
        self._clear_button = make_button("Clear", self.clear_filters, "link")
        self._clear_button.setAccessibleName("Clear the filters")
        self.setLayout(
            make_row(*(menu.button for menu in self.menus), self._clear_button, spacing=2)
        )
        for button in (self._clear_button, *(menu.button for menu in self._decision_menus)):
            button.hide()
        for menu in self.menus:
            menu.selection_changed.connect(self._on_selection_changed)

    @property
    def has_active_filters(self) -> bool:
        return any(menu.is_active for menu in self.menus)

    def set_batch(self, scored_batch: ScoredBatch | None) -> None:
        self.form_menu.set_batch(scored_batch.batch if scored_batch else None)
        programme = scored_batch.programme if scored_batch else CLASSROOM_PROGRAMME
        self._applicable_flags = get_applicable_flags(programme)

    def set_columns(self, columns: Sequence[QueueColumn]) -> None:
        """Offer the filters of `columns`, which are those with a value, under their names."""
        names = {column.key: column.name for column in columns}
        menus: dict[str, MultiSelectFilterMenu | RangeFilterMenu] = {
            "chance": self.probability_menu,
            "subjects": self.subject_menu,
            "grade": self.grade_menu,
            "state": self.state_menu,
            "total_cost": self.cost_menu,
        }
        self.probability_menu.suffix = "" if PROVISIONAL_SCORE_COLUMN in columns else "%"
        for key, menu in menus.items():
            menu.set_available(key in names)
            if names.get(key, menu.name) != menu.name:
                menu.select_values()
                menu.set_name(names[key])

    def clear_filters(self) -> None:
        """Reset every active filter."""
        for menu in self.menus:
            if menu.is_active:
                menu.select_values()

    def build_filter(self, search_text: str) -> QueueFilter:
        """Return the filter for the current selections. `TO_REVIEW` selects all pending rows."""
        from triage_app.core.queue.filters import QueueFilter, ValueRange

        form_menu = self.form_menu
        return QueueFilter(
            search_text,
            probability_range=ValueRange(
                *(bound / 100 for bound in self.probability_menu.get_unrounded_bounds())
            ),
            cost_range=ValueRange(*self.cost_menu.get_unrounded_bounds()),
            statuses=self._get_selected_statuses(),
            subjects=self.subject_menu.selected_values,
            grades=self.grade_menu.selected_values,
            states=self.state_menu.selected_values,
            flags=self.flag_menu.selected_values,
            reviewers=self.reviewer_menu.selected_values,
            reasons=self.reason_menu.selected_values,
            categories={
                key: menu.selected_values for key, menu in form_menu.category_menus.items()
            },
            number_ranges={
                key: ValueRange(*menu.bounds) for key, menu in form_menu.number_menus.items()
            },
        )

    def list_navigable_statuses(self) -> Collection[ReviewStatus]:
        """Return the statuses of the rows to advance to after a decision."""
        lists_decided_rows = any(menu.is_active for menu in self._decision_menus)
        return self._get_selected_statuses() or (
            list(ReviewStatus) if lists_decided_rows else PENDING_STATUSES
        )

    def show_counts(self, counts: FacetCounts, has_flags: bool) -> None:
        """Set the menus' row counts. `has_flags` is False while the checks are still running."""
        pending_count = sum(counts.statuses[status] for status in PENDING_STATUSES)
        self.status_menu.counts = status_counts = counts.statuses | {
            ReviewStatus.TO_REVIEW: pending_count
        }
        if not (
            status_counts[ReviewStatus.DISPUTED]
            or ReviewStatus.DISPUTED in self.status_menu.selected_values
        ):
            del status_counts[ReviewStatus.DISPUTED]  # disputes need several reviewers
        self.subject_menu.counts, self.grade_menu.counts = counts.subjects, counts.grades
        self.state_menu.counts = counts.states
        for key, category_menu in self.form_menu.category_menus.items():
            category_menu.counts = counts.categories.get(key)
        flag_counts = {
            flag: count for flag, count in counts.flags.items() if flag in self._applicable_flags
        }
        self.flag_menu.counts = flag_counts if has_flags else None
        self.reviewer_menu.counts, self.reason_menu.counts = counts.reviewers, counts.reasons
        for menu in self._decision_menus:
            is_applicable = bool(menu.counts) or menu.is_active
            menu.button.setVisible(is_applicable)
            menu.setEnabled(is_applicable)

    def _get_selected_statuses(self) -> set[ReviewStatus]:
        statuses = self.status_menu.selected_values
        return {*statuses, *(PENDING_STATUSES if ReviewStatus.TO_REVIEW in statuses else ())}

    def _on_selection_changed(self) -> None:
        extra_length = sum(max(len(menu.caption) - len(menu.name), 0) for menu in self.menus)
        for menu in self.menus:
            menu.show_caption(is_compact=extra_length > MAX_EXTRA_CAPTION_LENGTH)
        self._clear_button.setVisible(self.has_active_filters)
        self.filters_changed.emit()
