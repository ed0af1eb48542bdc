"""Incremental loading of a read-only text document, to keep the GUI thread responsive."""

from collections.abc import Iterable, Iterator

from PySide6.QtCore import QTimer
from PySide6.QtGui import QTextCharFormat, QTextCursor, QTextDocument

from triage_app.gui.formatting import replace_control_characters
from triage_app.gui.widgets.pagination import PART_LENGTH, count_parts, get_part_bounds

FormattedText = tuple[str, QTextCharFormat]


class TextLoader(QTimer):
    """Inserts about `PART_LENGTH` characters of `segments` per event loop iteration.

    The first slice is inserted synchronously. Longer paragraphs are split, because Qt lays out a
    whole paragraph whenever any of it is visible.
    """

    def __init__(self, document: QTextDocument, segments: Iterable[FormattedText]) -> None:
        super().__init__(document, interval=1)
        document.setUndoRedoEnabled(False)
        self._cursor = QTextCursor(document)
        self._parts = _split_segments(segments)
        self.timeout.connect(self._insert_slice)
        self.start()
        self._insert_slice()

    def _insert_slice(self) -> None:
        inserted_length = 0
        self._cursor.beginEditBlock()
        for text, char_format in self._parts:
            if self._cursor.positionInBlock() >= PART_LENGTH:
                self._cursor.insertBlock()
            self._cursor.insertText(
                "\n".join(map(replace_control_characters, text.split("\n"))), char_format
            )
            inserted_length += len(text)
            if inserted_length >= PART_LENGTH:
                break
        else:
            self.stop()
        self._cursor.endEditBlock()


def _split_segments(segments: Iterable[FormattedText]) -> Iterator[FormattedText]:
    for segment_text, char_format in segments:
        text = segment_text.replace("\r\n", "\n")
        for part_index in range(count_parts(text)):
            start, end = get_part_bounds(text, part_index)
            yield text[start:end], char_format
