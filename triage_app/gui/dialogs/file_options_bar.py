"""The choice of a workbook's sheets, or of a text file's encoding."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QMenu, QWidget

from triage_app.core.config.file_options import ENCODING_LABELS, FileOptions
from triage_app.gui import formatting
from triage_app.gui.widgets.factories import escape_mnemonics, make_button, make_label, make_row

if TYPE_CHECKING:
    from triage_app.core.readers import FilePreview

MAX_SHEET_LABEL_LENGTH = 60


class FileOptionsBar(QWidget):
    """Emits `options_requested` with new `FileOptions`. Hidden if the file offers no choice."""

    options_requested = Signal(object)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.sheet_menu = QMenu(self)
        self.sheet_button = make_button("", self._show_sheet_menu)
        self.sheet_button.setAccessibleName("Sheets")
        self.encoding_box = QComboBox()
        self.encoding_box.setAccessibleName("Encoding")
        self.encoding_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.encoding_box.activated.connect(self._request_encoding)
        self._label, self._hint_label = make_label(), make_label(variant="muted")
        self.setLayout(
            make_row(self._label, self.sheet_button, self.encoding_box, self._hint_label, None)
        )

    def show_preview(self, preview: FilePreview) -> None:
        """Show the sheets and the encoding with which `preview` was read."""
        source = preview.source
        has_sheets = len(source.sheet_names) > 1
        self.setVisible(has_sheets or source.encoding is not None)
        self.sheet_button.setVisible(has_sheets)
        self.encoding_box.setVisible(not has_sheets)
        self._label.setText("Sheets:" if has_sheets else "Encoding:")
        self._hint_label.setText(
            "Sheets with the same columns can be read as one table."
            if has_sheets
            else "Change it if accents or quote marks below look wrong."
        )
        selection = formatting.truncate_text(", ".join(source.read_sheets), MAX_SHEET_LABEL_LENGTH)
        self.sheet_button.setText(formatting.add_dropdown_arrow(escape_mnemonics(selection)))
        self.sheet_menu.clear()
        for name in source.sheet_names:
            suffix = " (hidden)" if name in source.hidden_sheets else ""
            action = self.sheet_menu.addAction(escape_mnemonics(name) + suffix)
            action.triggered.connect(lambda _=False, name=name: self._request_sheets((name,)))
            action.setCheckable(True)
            action.setChecked(name in source.read_sheets)
        if other_sheets := [name for name in source.sheet_names if name not in source.read_sheets]:
            self.sheet_menu.addSeparator()
            add_menu = self.sheet_menu.addMenu("Also read")
            for name in other_sheets:
                sheets = (*source.read_sheets, name)
                add_menu.addAction(escape_mnemonics(name), partial(self._request_sheets, sheets))

        self.encoding_box.clear()
        guess = f": {source.guessed_encoding}, a guess" if source.guessed_encoding else ""
        self.encoding_box.addItem(f"Automatic{guess}")
        chosen = source.options.encoding
        for codec, label in (({chosen: chosen} if chosen else {}) | ENCODING_LABELS).items():
            self.encoding_box.addItem(label, codec)
        self.encoding_box.setCurrentIndex(self.encoding_box.findData(chosen) if chosen else 0)

    def _show_sheet_menu(self) -> None:
        self.sheet_menu.popup(self.sheet_button.mapToGlobal(self.sheet_button.rect().bottomLeft()))

    def _request_sheets(self, sheets: tuple[str, ...]) -> None:
        self.options_requested.emit(FileOptions(sheets=sheets))

    def _request_encoding(self) -> None:
        self.options_requested.emit(FileOptions(encoding=self.encoding_box.currentData()))
