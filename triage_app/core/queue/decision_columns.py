"""The current decisions of a batch as arrays, for filters and statistics."""

from collections.abc import Hashable
from copy import copy
from typing import Generic, Self, TypeVar

import numpy as np

from triage_app.core.storage.types import Decision
from triage_model.array_types import IntArray

Value = TypeVar("Value", bound=Hashable)


class DictionaryColumn(Generic[Value]):
    """A dictionary-encoded column whose rows all start as `default`.

    Codes are never reused, so a reader needs no lock.
    """

    def __init__(self, row_count: int, default: Value) -> None:
        self._codes = np.zeros(row_count, np.int32)
        self._code_by_value = {default: 0}

    def set_value(self, row: int, value: Value) -> None:
        self._codes[row] = self._code_by_value.setdefault(value, len(self._code_by_value))

    def copy_padded(self, added_count: int) -> Self:
        """Return a copy with `added_count` more rows."""
        column = copy(self)
        column._codes = np.pad(self._codes, (0, added_count))
        column._code_by_value = self._code_by_value.copy()
        return column

    def take_snapshot(self) -> tuple[IntArray, list[Value]]:
        """Return each row's code, and the value of each code."""
        # The codes are copied first, so that a concurrent write cannot add one without its value.
        return self._codes.copy(), list(self._code_by_value)


class DecisionColumns:
    """Fields of each row's latest decision. They are meaningless while the row is pending.

    `timestamps` are Unix seconds. `notes_by_row` omits empty notes.
    """

    def __init__(self, row_count: int) -> None:
        self.reviewers = DictionaryColumn(row_count, "")
        self.reasons = DictionaryColumn[tuple[str, ...]](row_count, ())
        self.timestamps = np.zeros(row_count)
        self.is_bulk = np.zeros(row_count, bool)
        self.notes_by_row: dict[int, str] = {}

    def copy_padded(self, added_count: int) -> Self:
        """Return a copy with `added_count` more rows."""
        columns = copy(self)
        columns.reviewers = self.reviewers.copy_padded(added_count)
        columns.reasons = self.reasons.copy_padded(added_count)
        columns.timestamps = np.pad(self.timestamps, (0, added_count))
        columns.is_bulk = np.pad(self.is_bulk, (0, added_count))
        columns.notes_by_row = self.notes_by_row.copy()
        return columns

    def set_decision(self, row: int, decision: Decision) -> None:
        self.reviewers.set_value(row, decision.reviewer)
        self.reasons.set_value(row, decision.reasons)
        self.timestamps[row] = decision.decided_at.timestamp()
        self.is_bulk[row] = decision.is_bulk
        if decision.note:
            self.notes_by_row[row] = decision.note
        else:
            self.notes_by_row.pop(row, None)
