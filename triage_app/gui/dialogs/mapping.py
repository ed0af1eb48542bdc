"""The dialog that maps a file's headers to the input columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)
from shiboken6 import isValid

from triage_app.core.config.file_options import FileOptions
from triage_app.gui import formatting
from triage_app.gui.controllers.mapping_controller import MappingRequest
from triage_app.gui.dialogs.base import BaseDialog, make_table
from triage_app.gui.dialogs.file_options_bar import FileOptionsBar
from triage_app.gui.widgets.factories import make_button, make_checkbox, make_label
from triage_app.gui.widgets.theme import get_theme_colours
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.readers import FilePreview

ModelIndex = QModelIndex | QPersistentModelIndex

CELL_MARGIN_PX = 20
COLUMN_HEADERS = ("Column in the file", "First values", "Read as", "")
COLUMN_WIDTHS_PX = {0: 380, 2: 230, 3: 70}
TARGET_COLUMN, GUESS_COLUMN = 2, 3
MAX_PREVIEW_VALUES, MAX_VALUE_LENGTH, MAX_HEADING_LENGTH = 5, 160, 1_000
INSTRUCTIONS = (
    "Click a line, or press Space, to change it. Models learn from questions, "
    "numbers and categories. A carried column is only shown and exported."
)
NO_TEXT_COLUMN_MESSAGE = "Choose at least one column that holds a title or a question's answers."


def prompt_column_mapping(parent: QWidget, request: MappingRequest) -> None:
    MappingDialog(parent, request)


class MappingDialog(BaseDialog):
    """Edits `targets`, the target of each header, and the sheets or encoding that are read."""

    def __init__(self, parent: QWidget, request: MappingRequest) -> None:
        from triage_app.core.readers import columns  # deferred to keep start-up fast

        super().__init__(parent, f"Match the columns of {request.file_name}", "Use these columns")
        self._columns_module, self._request = columns, request
        self.options_bar = FileOptionsBar(self)
        self.options_bar.options_requested.connect(self._load_preview)
        self.table = make_table(
            "Columns", COLUMN_HEADERS, stretch_column=1, widths=COLUMN_WIDTHS_PX
        )
        self.table.setItemDelegateForColumn(0, _WrappingDelegate(self.table))
        self.table.header().sectionResized.connect(self.table.doItemsLayout)
        self.table.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.status_label = make_label(wrap=True)
        self.remember_checkbox = make_checkbox(
            "&Remember for every file of this form", checked=True
        )
        self.target_menu = QMenu(self)
        self.table.itemClicked.connect(self._show_target_menu)
        space_shortcut = QShortcut(QKeySequence("Space"), self.table, self._show_target_menu)
        space_shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
        self._forget_button = make_button("Forget what was remembered", self._delete_saved, "link")
        self._forget_button.setParent(self)
        self.accepted.connect(self._submit_mapping)
        self._show_preview(request.preview)
        self.open_with_content(
            make_label(INSTRUCTIONS, "muted", wrap=True),
            self.options_bar,
            self.table,
            self.status_label,
            size=(1100, 640),
            buttons=[self.remember_checkbox, self._forget_button, None, self.make_cancel_button()],
        )
        self.table.setFocus()

    def _submit_mapping(self) -> None:
        mapping = self._preview.complete_mapping(self.targets)
        self._request.accept(self._preview, mapping, self.remember_checkbox.isChecked())

    def _delete_saved(self) -> None:
        self.reject()
        self._request.delete_saved(self._preview)

    def _load_preview(self, file_options: FileOptions) -> None:
        self.default_button.setEnabled(False)
        self._request.load_preview(file_options, self._show_preview, self._show_load_error)

    def _show_load_error(self, error: Exception) -> None:
        if not isinstance(error, TriageError):
            raise error
        if isValid(self):
            self.options_bar.show_preview(self._preview)
            self._validate_targets()
            self.status_label.setText(str(error))

    def _show_preview(self, preview: FilePreview) -> None:
        if not isValid(self):  # the dialog closed while the preview was loading
            return
        self._preview = preview
        self.targets = dict(preview.suggested_mapping)
        self._unconfirmed_headers = {
            header
            for header, target in self.targets.items()
            if target != preview.effective_mapping[header]
        }
        self.options_bar.show_preview(preview)
        self._forget_button.setVisible(bool(preview.saved_digests))
        self.table.clear()
        self._items = {
            header: self._add_header_row(index, header)
            for index, header in enumerate(preview.headers)
        }
        self.table.setCurrentIndex(self.table.model().index(0, 0))
        for header in preview.headers:
            self._update_row(header)
        self._validate_targets()

    def _add_header_row(self, column_index: int, header: str) -> QTreeWidgetItem:
        cells = (
            " ".join(row[column_index][:MAX_VALUE_LENGTH].split())
            for row in self._preview.sample_rows
        )
        values = list(dict.fromkeys(filter(None, cells)))[:MAX_PREVIEW_VALUES]
        texts = (header[:MAX_HEADING_LENGTH], formatting.DOT_SEPARATOR.join(values) or "(empty)")
        item = QTreeWidgetItem(
            self.table, [formatting.replace_control_characters(text) for text in texts]
        )
        item.setToolTip(0, formatting.format_tooltip(header))
        item.setToolTip(1, formatting.format_tooltip("\n".join(values)))
        item.setForeground(1, QColor(get_theme_colours().muted))
        item.setForeground(GUESS_COLUMN, QColor(get_theme_colours().negative))
        return item

    def _show_target_menu(self) -> None:
        columns = self._columns_module
        index = self.table.currentIndex()
        header = self._preview.headers[index.row()]
        self.target_menu.clear()
        for title, targets in _list_target_groups():
            self.target_menu.addSeparator()
            menu = self.target_menu.addMenu(title) if title else self.target_menu
            for target in targets:
                action = menu.addAction(
                    columns.MAPPING_TARGET_LABELS[target], partial(self._set_target, header, target)
                )
                action.setCheckable(True)
                action.setChecked(target == self.targets[header])
        cell_rect = self.table.visualRect(index.siblingAtColumn(TARGET_COLUMN))
        self.target_menu.popup(self.table.viewport().mapToGlobal(cell_rect.bottomLeft()))

    def _set_target(self, header: str, target: str) -> None:
        """Map `header` to `target`. Any other header with that input column is passed through."""
        changes = {header: target}
        if target in self._columns_module.INPUT_COLUMNS:
            displaced_headers = (
                other_header
                for other_header, other_target in self.targets.items()
                if other_target == target
            )
            changes = (
                dict.fromkeys(displaced_headers, self._columns_module.PASSTHROUGH_TARGET) | changes
            )
        self.targets |= changes
        self._unconfirmed_headers -= changes.keys()
        for changed_header in changes:
            self._update_row(changed_header)
        self._validate_targets()

    def _update_row(self, header: str) -> None:
        item, target = self._items[header], self.targets[header]
        colour = (
            get_theme_colours().muted
            if target == self._columns_module.PASSTHROUGH_TARGET
            else get_theme_colours().accent
        )
        item.setText(
            TARGET_COLUMN,
            formatting.add_dropdown_arrow(self._columns_module.MAPPING_TARGET_LABELS[target]),
        )
        item.setForeground(TARGET_COLUMN, QColor(colour))
        item.setText(GUESS_COLUMN, "a guess" if header in self._unconfirmed_headers else "")

    def _validate_targets(self) -> None:
        columns = self._columns_module
        targets = list(self.targets.values())
        text_targets = (*columns.TEXT_COLUMNS, *columns.QUESTION_TARGETS)
        question_count = sum(target in text_targets for target in targets)
        carried_count = targets.count(columns.PASSTHROUGH_TARGET)
        other_count = len(targets) - question_count - carried_count
        has_text = question_count > 0
        message = (
            f"{formatting.format_count(question_count, 'question')}, "
            f"{formatting.format_count(other_count, 'other column')} and {carried_count:,} carried."
        )
        if self._unconfirmed_headers:
            message += " Check the guesses against their values."
        self.status_label.setText(message if has_text else NO_TEXT_COLUMN_MESSAGE)
        self.default_button.setEnabled(has_text)


class _WrappingDelegate(QStyledItemDelegate):
    """Wraps a cell's text to its column's width, and makes the row as tall as that needs."""

    def __init__(self, table: QTreeWidget) -> None:
        super().__init__(table)
        self._table = table

    def initStyleOption(self, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().initStyleOption(option, index)
        option.features |= QStyleOptionViewItem.ViewItemFeature.WrapText

    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        metrics = option.fontMetrics
        width = self._table.columnWidth(index.column())
        text_rect = metrics.boundingRect(
            QRect(0, 0, width - CELL_MARGIN_PX, 0), Qt.TextFlag.TextWordWrap, index.data()
        )
        return QSize(width, text_rect.height() + CELL_MARGIN_PX // 2)


def _list_target_groups() -> list[tuple[str, Sequence[str]]]:
    """Return the menu's groups of targets. A group with a title is a submenu."""
    from triage_app.core.readers import columns

    general = ("id", "teacher_id", columns.SUBMITTED_COLUMN, columns.LABEL_COLUMN)
    cart = [
        name
        for name in columns.INPUT_COLUMNS
        if name in columns.ITEM_COLUMNS or name.startswith("resource_")
    ]
    classroom = [
        name
        for name in columns.INPUT_COLUMNS
        if name not in (*general, *cart, columns.TITLE_COLUMN)
    ]
    return [
        ("", (columns.TITLE_COLUMN, *columns.ROLES_BY_TARGET)),
        ("", (columns.NUMBER_TARGET, columns.CATEGORY_TARGET, columns.PASSTHROUGH_TARGET)),
        ("", general),
        ("A classroom request", classroom),
        ("The cart", cart),
    ]
