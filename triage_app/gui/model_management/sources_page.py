"""Step 1 of the retraining wizard: selecting the training data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from triage_app.core.config.preferences import BatchFiles, Preferences
from triage_app.gui import formatting
from triage_app.gui.controllers.mapping_controller import ColumnMappingController
from triage_app.gui.dialogs import file_dialogs
from triage_app.gui.lazy_modules import retraining
from triage_app.gui.model_management.tool_window import make_hint_label
from triage_app.gui.widgets.factories import (
    ElidedLabel,
    LayoutItem,
    Stretch,
    make_button,
    make_checkbox,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_spin_box,
)

if TYPE_CHECKING:
    from triage_app.core.readers import ColumnMapping, LabelValues

DEFAULT_SIMULATED_ROWS = 2000
MIN_SIMULATED_ROWS = 200
MAX_SIMULATED_ROWS = 200_000
DECISIONS_HINT = (
    "The latest approval or send-back of each version of an application. Unsure and bulk "
    "decisions do not count, nor do those on the sample."
)
FILES_HINT = (
    "Past applications with a column that says which were approved. A resources file beside one "
    "adds its carts."
)
SIMULATED_HINT = (
    "Invented applications, to see how retraining works. The result is only for practice."
)


class SourceSelection(NamedTuple):
    """The selection as plain values, as `TrainingSources` is slow to import on the GUI thread."""

    files: list[dict[str, Any]]
    include_decisions: bool
    simulated_row_count: int

    def to_sources(
        self, excluded_inputs: frozenset[str] = frozenset()
    ) -> retraining.TrainingSources:
        """Convert the selection. The first call must be made on a worker thread."""
        files = tuple(retraining.LabelledFile(**fields) for fields in self.files)
        return retraining.TrainingSources(
            files, self.include_decisions, self.simulated_row_count, excluded_inputs=excluded_inputs
        )


class FileRow(QWidget):
    """One labelled file, with buttons to set its resources file, column mapping and labels."""

    def __init__(
        self,
        path: Path,
        mapping_controller: ColumnMappingController,
        on_choose_labels: Callable[[FileRow], object],
        on_remove: Callable[[FileRow], object],
    ) -> None:
        super().__init__()
        self.path = path
        self._mapping_controller = mapping_controller
        self.resources_path: Path | None = None
        self.mapping: ColumnMapping | None = None
        self.label_column: str | None = None
        self.label_values: LabelValues | None = None
        self._name_label = ElidedLabel()
        self._name_label.setToolTip(formatting.format_tooltip(str(path)))
        choose_resources_file = partial(
            file_dialogs.choose_resources_file, self, path.parent, self.set_resources_path
        )
        layout = make_row(
            Stretch(self._name_label),
            make_button("Carts…", choose_resources_file, "link"),
            make_button("Columns…", lambda: self.prompt_mapping(), "link"),
            make_button("Labels…", partial(on_choose_labels, self), "link"),
            make_button("Remove", partial(on_remove, self), "link"),
        )
        self.setLayout(layout)
        self._update_label()

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of a `LabelledFile` that are set."""
        fields = {
            "path": self.path,
            "resources_path": self.resources_path,
            "mapping": self.mapping,
            "label_column": self.label_column,
            "label_values": self.label_values,
            "requires_questions": True,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def prompt_mapping(self, on_accepted: Callable[[], object] = lambda: None) -> None:
        def set_mapping(mapping: ColumnMapping) -> None:
            self.mapping = mapping
            self._update_label()
            on_accepted()

        self._mapping_controller.prompt_mapping(self.path, self.mapping, set_mapping)

    def set_labels(self, column: str, values: LabelValues) -> None:
        self.label_column, self.label_values = column, values
        self._update_label()

    def set_resources_path(self, resources_path: Path) -> None:
        self.resources_path = resources_path
        self._update_label()

    def _update_label(self) -> None:
        carts_text = f", with carts from {self.resources_path.name}" if self.resources_path else ""
        mapping_text = ", columns matched" if self.mapping else ""
        labels_text = f", labels in “{self.label_column}”" if self.label_column else ""
        self._name_label.setText(self.path.name + carts_text + mapping_text + labels_text)


class SourcesPage(QWidget):
    """Selects any combination of stored decisions, labelled files and simulated data."""

    selection_changed = Signal()
    labels_requested = Signal(FileRow)

    def __init__(
        self, preferences: Preferences, mapping_controller: ColumnMappingController
    ) -> None:
        super().__init__()
        self._mapping_controller = mapping_controller
        self.file_rows: list[FileRow] = []
        self.decisions_checkbox = make_checkbox("The &decisions recorded in Triage", checked=True)
        add_button = make_button(
            "Add files…",
            lambda: file_dialogs.choose_multiple_files(
                self, "Add labelled files", preferences, self._add_files
            ),
            "link",
        )
        self._open_files: BatchFiles | None = None
        self._add_open_button = make_button("Add the open file", self._add_open_file, "link")
        self._add_open_button.hide()
        self._files_layout = make_column(spacing=0)
        self.simulated_checkbox = make_checkbox("A &simulated history of")
        self.row_count_spin_box = make_spin_box(
            "Simulated applications", DEFAULT_SIMULATED_ROWS, MAX_SIMULATED_ROWS
        )
        self.row_count_spin_box.setMinimum(MIN_SIMULATED_ROWS)
        self.row_count_spin_box.setGroupSeparatorShown(True)
        self.row_count_spin_box.valueChanged.connect(
            lambda: self.simulated_checkbox.setChecked(True)
        )
        self.simulated_checkbox.toggled.connect(self._on_simulated_toggled)
        for checkbox in (self.decisions_checkbox, self.simulated_checkbox):
            checkbox.toggled.connect(self.selection_changed)
        cards = make_column(
            make_label("What should the new model learn from?", "heading", font_scale=1.3),
            make_label("Choose any mix. An application that is given twice counts once.", "muted"),
            _make_source_card(make_row(self.decisions_checkbox, None), DECISIONS_HINT),
            _make_source_card(
                make_row(
                    28,
                    make_label("Labelled files"),
                    None,
                    self._add_open_button,
                    12,
                    add_button,
                    spacing=0,
                ),
                FILES_HINT,
                self._files_layout,
            ),
            _make_source_card(
                make_row(
                    self.simulated_checkbox,
                    self.row_count_spin_box,
                    make_label("applications"),
                    None,
                ),
                SIMULATED_HINT,
            ),
            None,
            spacing=10,
        )
        self.setLayout(cards)

    @property
    def selection(self) -> SourceSelection:
        return SourceSelection(
            [row.fields for row in self.file_rows],
            self.decisions_checkbox.isChecked(),
            self.row_count_spin_box.value() if self.simulated_checkbox.isChecked() else 0,
        )

    def offer_open_file(self, files: BatchFiles | None) -> None:
        """Show a button that adds `files`, or hide it for None."""
        self._open_files = files
        self._add_open_button.setVisible(files is not None)

    def _add_open_file(self) -> None:
        assert self._open_files
        path = self._open_files.path
        self._add_files([path])
        file_row = next(row for row in self.file_rows if row.path == path)
        file_row.mapping = file_row.mapping or self._open_files.mapping
        if self._open_files.resources_path:
            file_row.set_resources_path(self._open_files.resources_path)

    def _on_simulated_toggled(self, is_checked: bool) -> None:
        # The comparison uses real rows if there are any, and a new user has too few of them.
        if is_checked:
            self.decisions_checkbox.setChecked(False)

    def _add_files(self, paths: list[Path]) -> None:
        for path in paths:
            if path not in (row.path for row in self.file_rows):
                self.file_rows.append(
                    FileRow(
                        path,
                        self._mapping_controller,
                        self.labels_requested.emit,
                        self._remove_file_row,
                    )
                )
                self._files_layout.addWidget(self.file_rows[-1])
        self.selection_changed.emit()

    def _remove_file_row(self, file_row: FileRow) -> None:
        self.file_rows.remove(file_row)
        file_row.deleteLater()
        self.selection_changed.emit()


def _make_source_card(title: LayoutItem, hint: str, *items: LayoutItem) -> QWidget:
    body = make_column(make_hint_label(hint), *items, spacing=4, margins=(28, 0, 0, 0))
    return make_frame("card", make_column(title, body, spacing=2, margins=(12, 10, 12, 12)))
