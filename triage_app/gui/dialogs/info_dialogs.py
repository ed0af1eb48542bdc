"""Read-only dialogs: the load report, the model card and the keyboard shortcuts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.gui import formatting
from triage_app.gui.actions.spec import ActionSpec
from triage_app.gui.dialogs.base import make_read_only_text, make_table, show_info_dialog
from triage_app.gui.lazy_modules import joined_batch
from triage_app.gui.widgets.factories import (
    Stretch,
    format_shortcut,
    make_column,
    make_frame,
    make_label,
    make_row,
)

if TYPE_CHECKING:
    from triage_app.core.scoring.batch_scoring import ScoredBatch

# Menu names per dialog column, most used first.
SHORTCUT_COLUMN_MENUS = (("Review", "Help"), ("Queue", "File"), ("View",))
BUILT_IN_SHORTCUTS: dict[str, dict[str, Sequence[str]]] = {
    "Queue": {
        "Move in the queue": ("Up", "Down", "Home", "End"),
        "Select several": ("Shift+Down", "Ctrl+A"),
    },
    "View": {
        "Scroll the application": ("Space", "Shift+Space"),
        "Next chart, button or link": ("Tab",),
    },
}


def show_load_report(parent: QWidget, scored_batch: ScoredBatch) -> None:
    """Show the current batch's source files and parse warnings."""
    loaded_batch = scored_batch.loaded_batch
    summary_lines = [loaded_batch.summary]
    for source in joined_batch.list_sources(loaded_batch):
        summary_lines.append(f"Applications: {source.path}")
        if source.resources_path:
            summary_lines.append(f"Carts: {source.resources_path}")
    items: list[QWidget] = [make_label("\n".join(summary_lines), wrap=True)]
    if loaded_batch.warnings:
        table = make_table("Problems", ("File", "Row", "Column", "Problem"), stretch_column=3)
        table.setWordWrap(True)
        for warning in loaded_batch.warnings:
            row_text = "" if warning.row is None else str(warning.row)
            item = QTreeWidgetItem([warning.file, row_text, warning.column or "", warning.message])
            item.setToolTip(3, formatting.format_tooltip(warning.message))
            table.addTopLevelItem(item)
        items.append(table)
    show_info_dialog(
        parent, "What was read", *items, size=(900, 480) if loaded_batch.warnings else (560, 0)
    )


def show_model_card(parent: QWidget, scored_batch: ScoredBatch) -> None:
    """Show the name, training size, date and description of the current batch's model."""
    card = scored_batch.model.card
    metadata = (
        card.name,
        formatting.format_count(card.row_count, "application"),
        formatting.format_date(card.trained_at),
    )
    show_info_dialog(
        parent,
        "What the model learned from",
        make_label(formatting.DOT_SEPARATOR.join(metadata), "muted", wrap=True),
        make_read_only_text("About the model", card.description),
        size=(620, 420),
    )


def show_shortcuts(parent: QWidget, actions: Sequence[ActionSpec]) -> None:
    """Show `BUILT_IN_SHORTCUTS` and the shortcuts of `actions`, grouped by top-level menu."""
    shortcuts_by_menu = defaultdict(dict, deepcopy(BUILT_IN_SHORTCUTS))
    for action in actions:
        if action.shortcuts and action.is_visible():
            shortcuts_by_menu[action.menu_path.split("/")[0].replace("&", "")][action.name] = (
                action.shortcuts
            )
    columns = (
        Stretch(
            make_column(
                *(_make_shortcut_card(menu, shortcuts_by_menu[menu]) for menu in menus),
                None,
                spacing=10,
            )
        )
        for menus in SHORTCUT_COLUMN_MENUS
    )
    show_info_dialog(parent, "Keys", make_row(*columns, spacing=10), size=(1100, 0))


def _format_keys(keys: Sequence[str]) -> str:
    return ("  or  " if len(keys) == 2 else "  ").join(map(format_shortcut, keys))


def _make_shortcut_card(title: str, shortcuts: Mapping[str, Sequence[str]]) -> QWidget:
    rows = (
        make_row(make_label(name), None, make_label(_format_keys(keys), "heading"))
        for name, keys in shortcuts.items()
    )
    return make_frame(
        "card", make_column(make_label(title, "muted"), *rows, margins=(14, 10, 14, 12))
    )
