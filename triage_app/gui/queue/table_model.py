"""The Qt table model over an ordered subset of a batch's rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from triage_app.core.form_fields import get_sort_values
from triage_app.gui import formatting
from triage_app.gui.queue.columns import QUEUE_COLUMNS, QueueColumn
from triage_app.gui.widgets.painting import ALIGN_LEFT, ALIGN_RIGHT

if TYPE_CHECKING:
    from triage_app.core.review.session import ReviewSession
    from triage_model.array_types import IntArray

ModelIndex = QModelIndex | QPersistentModelIndex
ROOT_INDEX = QModelIndex()
Role = Qt.ItemDataRole
SCORE_COLUMN_KEYS = ("rank", "chance")


class QueueTableModel(QAbstractTableModel):
    """Maps a `view_index` (position in the table) to a `row` (position in the batch).

    Hidden scores are withheld here, so no cell, tooltip or screen reader can expose them. Reading
    any other score marks it as seen.
    """

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session: ReviewSession | None = None
        self.rows: IntArray | None = None
        self._column_values: dict[str, Any] = {}
        self._row_count = 0
        self.columns: tuple[QueueColumn, ...] = QUEUE_COLUMNS

    def set_columns(self, columns: tuple[QueueColumn, ...]) -> None:
        if columns != self.columns:
            is_resized = len(columns) != len(self.columns)
            if is_resized:  # only then, because a reset loses the current row
                self.beginResetModel()
            self.columns = columns
            if is_resized:
                self.endResetModel()
            self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(columns) - 1)

    def set_rows(self, session: ReviewSession | None, rows: IntArray | None) -> None:
        """Reset the model to the batch row indices `rows`, in display order."""
        self.beginResetModel()
        self.session, self.rows = session, rows
        self._row_count = 0 if rows is None else len(rows)
        self._column_values = {}
        if session:
            batch = session.scored_batch.batch
            keys = ("title", *batch.applications.columns)
            self._column_values = {key: get_sort_values(batch, key).array for key in keys}
            self._column_values |= {
                "rank": session.scored_batch.ranks,
                "chance": session.scored_batch.probabilities,
            }
        self.endResetModel()

    def get_batch_rows(self, *view_indices: int) -> list[int]:
        """Return the batch rows at `view_indices`, skipping indices that are out of range."""
        if self.rows is None:
            return []
        return [int(self.rows[index]) for index in view_indices if 0 <= index < self._row_count]

    def find_view_index(self, row: int) -> int | None:
        """Return the view index of batch `row`, or None if it is filtered out."""
        view_indices = [] if self.rows is None else (self.rows == row).nonzero()[0].tolist()
        return view_indices[0] if view_indices else None

    def get_cell_value(self, row: int, column: QueueColumn) -> Any:
        """Return the unformatted value, or None if it is missing or a hidden score."""
        assert self.session
        if column.key == "status":
            return self.session.get_status(row)
        if column.key == "waiting":
            return self.session.get_days_waiting(row)
        if column.key in SCORE_COLUMN_KEYS:
            if self.session.is_score_hidden(row):
                return None
            self.session.mark_score_seen([row])
        value = self._column_values[column.key][row]
        # NaN and NaT are not equal to themselves.
        return value if value == value and value != "" else None

    def get_cell_text(self, row: int, column: QueueColumn) -> str:
        """Return the display text, truncated to `MAX_LABEL_LENGTH`."""
        assert self.session
        value = self.get_cell_value(row, column)
        if value is None:
            return {"chance": "Hidden", "waiting": ""}.get(column.key, formatting.UNKNOWN_TEXT)
        if column.key == "status":
            decision = self.session.get_decision(row)
            text = column.formatter(value) + (" in bulk" if decision and decision.is_bulk else "")
            flags = self.session.queue.flags
            labels = flags.format_labels(row) if flags else ""
            return f"{text}. Flags: {labels}" if labels else text
        return formatting.truncate_text(column.formatter(value))

    def rowCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else self._row_count

    def columnCount(self, parent: ModelIndex = ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> str | None:
        if not (index.isValid() and self.session and role in (Role.DisplayRole, Role.ToolTipRole)):
            return None
        column = self.columns[index.column()]
        (row,) = self.get_batch_rows(index.row())
        text = self.get_cell_text(row, column)
        if column.key == "waiting" and text:
            text = formatting.format_waiting_time(
                self.get_cell_value(row, column), self.session.is_overdue(row)
            )
        if role == Role.DisplayRole:
            return text
        has_tooltip = column.formatter is str or column.key in ("status", "waiting")
        return formatting.format_tooltip(text) if text and has_tooltip else None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> object:
        if orientation == Qt.Orientation.Horizontal:
            column = self.columns[section]
            if role == Role.DisplayRole:
                return column.name if column.header_text is None else column.header_text
            if role in (Role.AccessibleTextRole, Role.ToolTipRole):
                return column.name
            if role == Role.TextAlignmentRole:
                return ALIGN_RIGHT if column.is_number else ALIGN_LEFT
        return None
