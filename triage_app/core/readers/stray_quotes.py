"""Detects a stray quote mark that merges several rows of a delimited file into one cell.

If a second stray quote mark ends a cell, the result is valid CSV, so the evidence is statistical:
the cell's lines have the structure of rows, and the file's other rows have no quoted cells.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import accumulate, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers import limits
from triage_model.data.text_cleaning import contains_byte

# Replaces each quoted cell. The decoder has translated every carriage return of the input.
_PLACEHOLDER = "\r"
_KEY_PATTERN = re.compile(r"[a-zA-Z_-]*\d[\w.+-]*")
_THOUSANDS_PATTERN = re.compile(r"\d,\d{3}[ .]")
# Prose rarely has this many consecutive lines with the delimiter count of a row.
_MIN_CONCLUSIVE_LINE_COUNT = 5


class _Evidence(Enum):
    NONE = auto()
    WEAK = auto()
    STRONG = auto()
    SYNTAX_ERROR = auto()


class StrayQuote(NamedTuple):
    """The zero-based position of a cell that may contain rows, and its text."""

    row_index: int
    column_index: int
    text: str
    is_conclusive: bool


class StrayQuoteDetector:
    """Scans one file's chunks in order, accumulating statistics on its quoting."""

    def __init__(self, dialect: type[csv.Dialect], column_count: int) -> None:
        self._delimiter = dialect.delimiter
        self._delimiter_count = column_count - 1
        self._is_padded = dialect.skipinitialspace
        self._row_count = self._quoted_row_count = 0
        self._quoted_counts_by_column: Counter[int] = Counter()
        escaped = re.escape(dialect.delimiter)
        # A pattern that starts with a literal is searched several times faster.
        opening = rf'(?<![^{escaped}\n]) *+"' if self._is_padded else rf'"(?<![^{escaped}\n]")'
        self._quoted_cell = re.compile(rf'{opening}([^"]*+(?:""[^"]*+)*+)(?:"|\Z)')
        self._cell_end = re.compile(rf" *(?:{escaped}|\Z)")
        # Unlike a delimiter in prose, it is neither before a space nor a thousands separator.
        self._separator = re.compile(
            escaped if self._is_padded else rf"{escaped}(?! |(?<=\d,)\d{{3}}[ .])"
        )

    def may_contain_rows(self, columns: Sequence[pa.Array]) -> bool:
        """A fast filter on parsed rows of full width: if False, `find_stray_quotes` is needless."""
        separator = re.escape(self._delimiter) + "([^ ]|$)"
        min_count = min(max(self._delimiter_count // 4, 1), 4)
        pattern = rf"(?s)({separator}.*){{{min_count}}}|\n[^\n ]*{separator}"
        for cells in columns:
            if not contains_byte(cells, b"\n"):
                continue
            if self._is_padded or not self._delimiter_count:
                return True
            matches = cells.filter(pc.match_substring_regex(cells, pattern))
            if contains_byte(matches, b"\n"):
                return True
        return False

    def find_stray_quotes(self, text: str) -> Iterator[StrayQuote]:
        """`text` starts at a row boundary and ends with a line feed, possibly inside a cell."""
        parts = self._quoted_cell.split(text)
        quoted_cells = iter(parts[1::2])
        rows = _PLACEHOLDER.join(parts[::2]).split("\n")
        quoted_rows = [(index, row) for index, row in enumerate(rows) if _PLACEHOLDER in row]
        # Over all chunks so far, without the unfinished last row and the row being checked.
        self._row_count += sum(map(bool, rows[:-1]))
        self._quoted_row_count += len(quoted_rows) - (_PLACEHOLDER in rows[-1])
        self._quoted_counts_by_column.update(
            column_index
            for row in rows[:-1]
            if _PLACEHOLDER in row
            for column_index in accumulate(
                prefix.count(self._delimiter) for prefix in row.split(_PLACEHOLDER)[:-1]
            )
        )
        for row_index, row in quoted_rows:
            segments = row.split(_PLACEHOLDER)
            cells = list(islice(quoted_cells, len(segments) - 1))
            is_complete = row_index < len(rows) - 1
            is_ragged = is_complete and row.count(self._delimiter) != self._delimiter_count
            for index, cell in enumerate(cells[: limits.MAX_COLUMNS], 1):
                if "\n" not in cell:
                    continue
                prefix, suffix = map(_PLACEHOLDER.join, (segments[:index], segments[index:]))
                evidence = self._evaluate_cell(prefix, cell, suffix, is_ragged)
                column_index = prefix.count(self._delimiter)
                # Quoted essays in other columns do not explain a cell that an inch mark closes.
                quoted_count = (
                    self._quoted_counts_by_column[column_index]
                    if _ends_with_inch_mark(cell)
                    else self._quoted_row_count
                )
                is_quoting_rare = 2 * (quoted_count - 1) < self._row_count - 1
                is_conclusive = evidence is _Evidence.SYNTAX_ERROR or (
                    is_complete and evidence is _Evidence.STRONG and is_quoting_rare
                )
                is_suspect = evidence is _Evidence.STRONG or (
                    evidence is _Evidence.WEAK and is_quoting_rare
                )
                if is_conclusive or (is_complete and is_suspect):
                    yield StrayQuote(row_index, column_index, cell, is_conclusive)

    def _evaluate_cell(self, prefix: str, cell: str, suffix: str, is_ragged: bool) -> _Evidence:
        """Rate a multi-line `cell`, which is between `prefix` and `suffix` in its row."""
        has_separator = self._separator.search(cell) is not None
        if not self._cell_end.match(suffix) and (
            has_separator or cell.count(self._delimiter) >= self._delimiter_count
        ):
            return _Evidence.SYNTAX_ERROR
        if not self._delimiter_count:
            return _Evidence.STRONG if _ends_with_inch_mark(cell) else _Evidence.WEAK
        if not (has_separator or is_ragged):
            return _Evidence.NONE

        lines = [line for line in f"{prefix}{cell}{suffix}".split("\n") if line.strip()]
        rows = [line.split(self._delimiter) for line in lines if self._is_row(line)]
        if len(rows) < 2 or 2 * len(rows) <= len(lines):
            # Rows that omit their trailing cells are recognised by their ids alone.
            separator = f"{self._delimiter} " if self._is_padded else self._delimiter
            keys = [_is_key(line.partition(separator)[0]) for line in lines]
            return _Evidence.STRONG if prefix and len(keys) > 1 and all(keys) else _Evidence.NONE
        if is_ragged or (self._delimiter_count > 1 and not self._is_padded):
            return _Evidence.STRONG
        if any(all(map(_is_key, column)) for column in zip(*rows, strict=False)):
            return _Evidence.STRONG
        # An id before the cell that the other lines lack indicates a list inside an essay.
        has_key = any(map(_is_key, prefix.split(self._delimiter)))
        is_unlike_prose = len(rows) >= _MIN_CONCLUSIVE_LINE_COUNT or _ends_with_inch_mark(cell)
        return _Evidence.STRONG if is_unlike_prose and not has_key else _Evidence.WEAK

    def _is_row(self, line: str) -> bool:
        has_exact_count = line.count(self._delimiter) == self._delimiter_count
        if self._is_padded:
            return has_exact_count and not _THOUSANDS_PATTERN.search(line)
        separator_count = len(self._separator.findall(line))
        return separator_count * (2 if has_exact_count else 1) >= self._delimiter_count


def _ends_with_inch_mark(cell: str) -> bool:
    """Return whether a digit precedes the closing quote mark of `cell`."""
    return cell[-1].isdigit()


def _is_key(cell: str) -> bool:
    return _KEY_PATTERN.fullmatch(cell.strip()) is not None
