"""Locating the header among a table's first rows."""

import re
from collections.abc import Sequence

from triage_app.core.readers.columns import (
    HEADER_SEARCH_ROWS,
    INPUT_COLUMNS,
    guess_column,
    normalize_header,
)

# A number, date, time, email address or URL: frequent in data, and rare in a header.
VALUE_PATTERN = (
    r"^\s*([-+$€£]?\d[\d.,]*\s?[%€]?|\d{1,4}[-/.]\w+[-/.]\d.*|[\w,./ -]{0,30}\d:\d\d.*"
    r"|[^\s@]+@[^\s@]+|https?://\S+)\s*$"
)
_VALUE_REGEX = re.compile(VALUE_PATTERN)
_STANDARD_NAMES = frozenset(map(normalize_header, INPUT_COLUMNS))
_MAX_NAME_LENGTH = 60
# These resemble column names, but are more often an answer or a type.
_NON_NAMES = frozenset({"no", "text", "number"})


def is_value(cell: str) -> bool:
    """Return whether `cell` matches `VALUE_PATTERN`."""
    return _VALUE_REGEX.match(cell[:300]) is not None


def count_standard_names(row: Sequence[str]) -> int:
    """Return the number of distinct standard column names in `row`."""
    return len(_normalize_names(row[:100]) & _STANDARD_NAMES)


def find_header_row(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the most probable header row, skipping titles and notes above it."""
    index = _find_best_row(rows)
    # SurveyMonkey lists each question's options below it, so that row can be the fuller one.
    is_option_row = not {"Open-Ended Response", "Response"}.isdisjoint(rows[index][1:])
    if index and is_option_row and not rows[index][0].strip() and any(rows[index - 1][:1]):
        return index - 1
    return index


def _find_best_row(rows: Sequence[Sequence[str]]) -> int:
    cells = [[cell for cell in row[:100] if cell.strip()] for row in rows[:HEADER_SEARCH_ROWS]]
    widths = list(map(len, cells))
    full_width = max(widths)
    value_counts = [sum(map(is_value, row)) for row in cells]
    wide_indices = [index for index, width in enumerate(widths) if 2 * width > full_width] or [0]

    def is_preamble(index: int) -> bool:
        """A report's parameters, such as "Exported on, 2024-01-31", precede a wider row."""
        following = cells[index + 1 :] if cells[index] else []
        wider_index = next((at for at, row in enumerate(following) if len(row) > widths[index]), -1)
        if wider_index < 0 or value_counts[index + 1 + wider_index]:
            return False
        has_label = cells[index][0].rstrip().endswith(":")
        return bool(value_counts[index]) or has_label or not all(following[:wider_index])

    first_index = next((index for index in wide_indices if not is_preamble(index)), 0)
    # A row that is mostly standard names needs no comparison.
    if 2 * count_standard_names(cells[first_index]) > full_width:
        return first_index
    standard_counts, scores = zip(*map(_score_names, cells), strict=True)

    def can_be_header(index: int) -> bool:
        """Answers such as "Funded" resemble column names, so a later row needs more evidence."""
        if index == first_index or standard_counts[index] > 1:
            return True
        if value_counts[index] or scores[index] < 2:
            return False
        is_wider = widths[index] > widths[first_index]
        is_second_header = index == first_index + 1 and bool(value_counts[-1])
        return index < first_index or is_wider or is_second_header or bool(standard_counts[index])

    return max(
        filter(can_be_header, range(len(cells))),
        key=lambda index: (scores[index], widths[index], -index),
    )


def _score_names(cells: Sequence[str]) -> tuple[int, int]:
    """Return the number of standard names, and a score in which those count twice a guess."""
    names = _normalize_names(cells)
    standard_count = len(names & _STANDARD_NAMES)
    return standard_count, standard_count + len(set(map(guess_column, names)) - {None})


def _normalize_names(cells: Sequence[str]) -> set[str]:
    return {normalize_header(cell) for cell in cells if len(cell) < _MAX_NAME_LENGTH} - _NON_NAMES
