"""Model > Manage: the models in the registry, and the operations on them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from triage_app.gui import formatting
from triage_app.gui.dialogs import file_dialogs
from triage_app.gui.dialogs.base import confirm_destructive_action, make_table, show_prompt
from triage_app.gui.lazy_modules import model_registry
from triage_app.gui.model_management.registry_writer import MODEL_WRITE_QUEUE, ModelRegistryWriter
from triage_app.gui.model_management.tool_window import ToolWindow, make_hint_label
from triage_app.gui.tasks.scheduler import TaskScheduler
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    Stretch,
    escape_mnemonics,
    make_button,
    make_label,
    make_line_edit,
    make_row,
    notify_screen_reader,
)
from triage_app.gui.widgets.theme import scale_font
from triage_model.progress import Progress

LIST_MODELS_TASK = "model.list"
COLUMN_HEADERS = ("Name", "", "Trained", "Learned from", "Accuracy")
NAME_COLUMN = 0
ACTIVE_COLUMN = 1
TRAINING_DATA_COLUMN = 3
NAME_WIDTH_PX = 220
ACCURACY_HINT = (
    "AUC runs from 0.5, guessing, to 1, a perfect ranking. Each model's is from its own training "
    "data, so only Retrain compares two models fairly."
)
DELETE_WARNING = (
    "This cannot be undone. Your decisions stay, and so do models that were built on it."
)


class ModelListWindow(ToolWindow):
    """`active_model_changed` carries a message for the user; `report_requested`, a model's key."""

    active_model_changed = Signal(str)
    report_requested = Signal(str)

    def __init__(
        self, parent: QWidget, scheduler: TaskScheduler, registry_writer: ModelRegistryWriter
    ) -> None:
        super().__init__(parent, "Manage models", (980, 460))
        self._scheduler = scheduler
        self._registry_writer = registry_writer
        self._entries: list[model_registry.RegistryEntry] = []
        self._rollback_target: model_registry.RegistryEntry | None = None
        self.table = make_table(
            "Models", COLUMN_HEADERS, TRAINING_DATA_COLUMN, {NAME_COLUMN: NAME_WIDTH_PX}
        )
        self._status_label = ElidedLabel()
        self._status_label.setText("Reading the library…")
        self._rollback_button = make_button("", self._roll_back_model, "link")
        self._activate_button = make_button("Activate", self._activate_selected_model, "primary")
        self._report_button = make_button(
            "Report…", lambda: self.report_requested.emit(self._selected_entry.key)
        )
        self._rename_button = make_button("Rename…", self._prompt_rename)
        self._export_button = make_button("Export…", self._prompt_export)
        self._delete_button = make_button("Delete…", self._confirm_delete)
        self._import_button = make_button(
            "Import…", partial(file_dialogs.choose_model_file, self, self._import_model)
        )
        self.set_content(
            make_label("Models", "heading", font_scale=1.3),
            make_row(Stretch(self._status_label), self._rollback_button),
            self.table,
            make_label(ACCURACY_HINT, "muted", font_scale=0.9, wrap=True),
            make_row(
                self._activate_button,
                self._report_button,
                self._rename_button,
                self._export_button,
                self._delete_button,
                None,
                self._import_button,
                make_button("Close", self.reject),
            ),
        )
        self.table.currentItemChanged.connect(self._update_buttons)
        registry_writer.registry_changed.connect(self._load_entries)
        scheduler.busy_changed.connect(self._update_buttons)
        self._update_buttons()

    def show_and_activate(self) -> None:
        self.error_banner.hide()
        self._load_entries()
        super().show_and_activate()
        self.table.setFocus()

    @property
    def _selected_entry(self) -> model_registry.RegistryEntry:
        return self._entries[self.table.currentIndex().row()]

    def _load_entries(self) -> None:
        self._scheduler.submit_latest(
            LIST_MODELS_TASK,
            _read_registry,
            lambda result: self._populate_table(*result),
            self.error_banner.report_error,
        )

    def _populate_table(
        self,
        entries: list[model_registry.RegistryEntry],
        rollback_target: model_registry.RegistryEntry | None,
    ) -> None:
        """Select a newly added model, else the previously selected one, else the active one."""
        previous_keys = {entry.key for entry in self._entries}
        selected_key = self._selected_entry.key if previous_keys else None

        def get_selection_priority(entry: model_registry.RegistryEntry) -> tuple[bool, ...]:
            is_new = bool(previous_keys) and entry.key not in previous_keys
            return is_new, entry.key == selected_key, entry.is_active

        self.table.clear()
        self._entries = entries
        self._rollback_target = rollback_target
        for entry in entries:
            self._add_table_row(entry)
        row_index = entries.index(max(entries, key=get_selection_priority))
        self.table.setCurrentIndex(self.table.model().index(row_index, NAME_COLUMN))
        active_entry = next((entry for entry in entries if entry.is_active and entry.card), None)
        self._status_label.setText(
            f"Batches are scored by “{active_entry.name}”."
            if active_entry
            else "The active model is missing or damaged: activate another."
        )
        self._update_buttons()

    def _add_table_row(self, entry: model_registry.RegistryEntry) -> None:
        cells = [
            entry.name,
            "Active" if entry.is_active else "",
            formatting.format_date(entry.card.trained_at.astimezone() if entry.card else None),
            entry.training_data_text,
            entry.accuracy_text,
        ]
        item = QTreeWidgetItem(self.table, [*map(formatting.replace_control_characters, cells)])
        for column_index in (NAME_COLUMN, ACTIVE_COLUMN):
            item.setFont(column_index, scale_font(self.font(), bold=entry.is_active))
        for column_index in (NAME_COLUMN, TRAINING_DATA_COLUMN):
            item.setToolTip(column_index, formatting.format_tooltip(cells[column_index]))

    def _update_buttons(self) -> None:
        is_idle = not self._registry_writer.is_busy
        entry = self._selected_entry if is_idle and self.table.currentIndex().isValid() else None
        is_readable = bool(entry and entry.card)
        is_active = bool(entry and entry.is_active)
        is_editable = bool(entry and not entry.is_starter)
        self._activate_button.setEnabled(is_readable and not is_active)
        self._report_button.setEnabled(is_readable)
        self._export_button.setEnabled(is_readable)
        self._rename_button.setEnabled(is_readable and is_editable)
        self._delete_button.setEnabled(is_editable and not is_active)
        self._import_button.setEnabled(is_idle)
        self._rollback_button.setEnabled(is_idle)
        self._rollback_button.setVisible(self._rollback_target is not None)
        if self._rollback_target:
            quoted_name = formatting.quote_title(self._rollback_target.name)
            self._rollback_button.setText(escape_mnemonics(f"Roll back to {quoted_name}"))

    def _submit_change(
        self,
        status_text: str,
        change: Callable[[model_registry.ModelRegistry], object],
        activated_entry: model_registry.RegistryEntry | None = None,
    ) -> None:
        def on_success(_result: object) -> None:
            if activated_entry:
                self.active_model_changed.emit(f"“{activated_entry.name}” is now active.")

        self.error_banner.hide()
        self._status_label.setText(f"{status_text}…")
        notify_screen_reader(self, status_text)
        self.table.setFocus()
        self._registry_writer.submit_change(change, on_success, self.show_error)

    def _activate_selected_model(self) -> None:
        entry = self._selected_entry
        self._submit_change(
            "Activating", lambda registry: registry.activate_model(entry.key), entry
        )

    def _roll_back_model(self) -> None:
        self._submit_change(
            "Rolling back", lambda registry: registry.roll_back(), self._rollback_target
        )

    def _import_model(self, path: Path) -> None:
        self._submit_change(f"Checking {path.name}", lambda registry: registry.import_file(path))

    def _prompt_rename(self) -> None:
        entry = self._selected_entry
        name_edit = make_line_edit("Name", entry.name)

        def rename_model() -> None:
            name = name_edit.text()
            self._submit_change("Renaming", lambda registry: registry.rename_model(entry.key, name))

        title = f"Rename {formatting.quote_title(entry.name)}"
        show_prompt(self, title, name_edit, choices={"Rename": rename_model})

    def _confirm_delete(self) -> None:
        entry = self._selected_entry
        confirm_destructive_action(
            self,
            f"Delete {formatting.quote_title(entry.name)}?",
            make_hint_label(DELETE_WARNING),
            confirm_text="Delete",
            on_confirmed=partial(
                self._submit_change, "Deleting", lambda registry: registry.delete_model(entry.key)
            ),
        )

    def _prompt_export(self) -> None:
        entry = self._selected_entry
        file_dialogs.choose_model_destination(self, entry.name, partial(self._export_model, entry))

    def _export_model(self, entry: model_registry.RegistryEntry, path: Path) -> None:
        self.error_banner.hide()
        self._scheduler.submit_serial(
            MODEL_WRITE_QUEUE,
            lambda _: model_registry.ModelRegistry().export_model(entry.key, path),
            lambda _: self._status_label.setText(f"Exported “{entry.name}” to {path}."),
            self.show_error,
        )


def _read_registry(
    _progress: Progress,
) -> tuple[list[model_registry.RegistryEntry], model_registry.RegistryEntry | None]:
    """Return all entries, and the rollback target if its file is readable."""
    registry = model_registry.ModelRegistry()
    rollback_target = registry.get_rollback_target()
    is_readable = rollback_target and rollback_target.card
    return registry.list_entries(), rollback_target if is_readable else None
