"""Detection of rows that are not applications: further headers, totals, footers and fragments.

The rules use the shape of the cells, so they need no column mapping.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers.columns import normalize_header
from triage_app.core.readers.header_row import VALUE_PATTERN, is_value
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import take_chunked

_SAMPLE_ROWS = 200
_MAX_SUBHEADER_ROWS = 3
_MAX_FOOTER_ROWS = 30
# Bounds the rows that are examined one at a time.
_MAX_CANDIDATE_ROWS = 5_000
_MIN_ESSAY_LENGTH = 200
# A value, or an id such as "R_1aB9".
_KEY_PATTERN = rf"{VALUE_PATTERN}|^\s*\S*\d\S*\s*$"
_TOTAL_PATTERN = (
    r"(?i)^\W*((grand |sub-? ?|report |overall )?totals?|sum|average|avg|mean|count)"
    r"( (of |for )?(all|requested|amount|cost|applications|records|rows|responses))*"
    r"(\W*\d[\d,.]*( \w+)?)?\W*$"
)
_FOOTER_REGEX = re.compile(
    r"(?i)\W*((report )?(generated|exported|printed|downloaded|created|prepared|run)"
    r"(:| (by|on|at|from)\b(.*[\d:]|[^.!]*$))"
    r"|copyright (\(c\)|©|\d)|©|confidential( information\b|\W*$)"
    r"|page \d+( of \d+)?\W*$|end of (report|file|data)"
    r"|((applied )?filters?( applied)?|source|notes?):"
    r"|\d[\d,]* (rows?|records?|results?|responses?|applications?)( \w+)?\W*$)"
)
# What survey tools and import templates write below a header.
_SUBHEADER_REGEX = re.compile(
    r"(?i)(open-ended )?response|other \(please specify\)|required|optional"
    r"|(short |long |free )?text(area)?|string|n?varchar.*|int(eger)?|float|number|numeric"
    r"|date ?(time)?|boolean|currency|[-=+ ]{3,}"
)
_AMOUNT_REGEX = re.compile(r"([A-Z]{2,3}\W)?[\W\d]+([A-Z]{3})?")
_DATE_LABEL_REGEX = re.compile(r"(?i)\b(date|time(stamp)?|yyyy|submitted)\b")


class NonDataRow(NamedTuple):
    """A row's index in its table, and the warning that explains it."""

    row_index: int
    message: str
    is_dropped: bool = True


def find_repeated_headers(
    cells: pa.Table, headers: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the index and cells of each row that consists mostly of `headers`, in any order."""
    names = set(map(normalize_header, headers)) - {""}
    # A second table starts with a known header in one of its first columns.
    spellings = pa.array([name.lower() for name in headers if name], pa.large_string())
    max_length = max(len(name.encode()) for name in headers) + 6
    is_candidate = np.zeros(len(cells), bool)
    for column in cells.columns[:2]:
        is_short = pc.binary_length(column).to_numpy() <= max_length
        short_cells = pc.utf8_trim(pc.utf8_lower(column.filter(is_short)), ' \t"\ufeff')
        is_candidate[is_short] |= pc.is_in(short_cells, spellings).to_numpy()
    for index, row in _iter_rows(cells, is_candidate):
        keys = [normalize_header(cell) for cell in row if cell.strip()]
        match_count = len(names.intersection(keys))
        if match_count >= 2 and 2 * match_count > len(keys):
            yield index, row


def find_non_data_rows(cells: pa.Table, row_numbers: IntArray) -> list[NonDataRow]:
    """Return the rows of `cells` that are not applications, or that may not be."""
    if len(cells) < 2 or cells.num_columns < 2:
        return []
    key_indices = _find_key_columns(cells)
    is_filled = np.array([pc.binary_length(column).to_numpy() > 0 for column in cells.columns])
    filled_counts = is_filled.sum(axis=0)
    is_sparse = filled_counts <= np.minimum(np.quantile(filled_counts, 0.9) / 2, 2)
    # Continuation rows of a table with one row per item start with empty cells.
    is_candidate = is_sparse & is_filled[0]
    is_candidate[:_MAX_SUBHEADER_ROWS] = is_candidate[-_MAX_FOOTER_ROWS:] = True
    for index in {0, 1, *key_indices[:1]}:
        is_candidate |= _match_cells(
            cells.column(index), r"(?i)^.{0,40}total|^\W*(sum|av|mean|count)"
        )
    if key_indices:
        first_keys = cells.column(key_indices[0])
        is_candidate |= is_filled[key_indices[0]] & ~_match_cells(first_keys, r"^\s*\S*\d")

    # After a comma in prose, the next cell starts with a space.
    continues_prose = is_filled[0] & _match_cells(cells.column(1), r"^ \S")
    continues_prose &= continues_prose.mean() <= 0.4
    is_candidate |= continues_prose

    # A footer follows an empty row, and has only sparse rows.
    last_full_index = np.flatnonzero(~is_sparse)[-1:].sum()
    gap_indices = np.flatnonzero(np.diff(row_numbers[last_full_index:]) > 1) + last_full_index + 1
    footer_index = gap_indices[0] if len(gap_indices) else len(cells)

    found: dict[int, NonDataRow] = {}
    for index, row in _iter_rows(cells, is_candidate):
        filled = [cell.strip() for cell in row if cell.strip()]
        if not filled:
            continue
        has_key = any(re.search(_KEY_PATTERN, row[at][:300]) for at in key_indices)
        lacks_first_key = key_indices[:1] == [0] and not re.search(_KEY_PATTERN, row[0][:300])
        if _is_total(row, filled):
            found[index] = NonDataRow(index, "the row is a total and was left out")
        elif (is_qualtrics := filled[0].startswith('{"ImportId"')) or (
            not has_key and _is_subheader(row, filled, cells.column_names, key_indices)
        ):
            message = "the row is a further header and was left out"
            if index >= _MAX_SUBHEADER_ROWS:
                message += ": check that the rows below it have the same columns"
            found[index] = NonDataRow(index, message)
            if is_qualtrics and index == 1:  # the row above has the questions
                found[0] = NonDataRow(0, message)
        elif (is_sparse[index] and _FOOTER_REGEX.match(filled[0][:300])) or (
            not has_key and is_sparse[index] and index >= footer_index and _is_note(row, filled)
        ):
            found[index] = NonDataRow(index, "the row is a footer and was left out")
        elif not has_key and (
            (continues_prose[index] and (lacks_first_key or len(filled) > 2))
            or (lacks_first_key and " " in row[0].strip())
        ):
            is_fragment = lacks_first_key and (len(filled) == 1 or bool(continues_prose[index]))
            outcome = "it was left out" if is_fragment else "check its values"
            message = f"the row seems to be a note or to continue the row above, so {outcome}"
            found[index] = NonDataRow(index, message, is_fragment)
    return list(found.values())


def _iter_rows(cells: pa.Table, mask: BoolArray) -> Iterator[tuple[int, list[str]]]:
    indices = np.flatnonzero(mask)
    if len(indices) > _MAX_CANDIDATE_ROWS:
        indices = np.append(indices[:_MAX_CANDIDATE_ROWS], indices[-_MAX_FOOTER_ROWS:])
        indices = np.unique(indices)
    columns = [take_chunked(column, indices).to_pylist() for column in cells.columns]
    for index, *row in zip(indices.tolist(), *columns, strict=True):
        yield index, row


def _match_cells(cells: pa.Array | pa.ChunkedArray, pattern: str) -> BoolArray:
    return np.array(pc.match_substring_regex(cells, pattern), bool)


def _find_key_columns(cells: pa.Table) -> list[int]:
    """Return the indices of the columns whose first filled cells are mostly ids or values."""
    columns = cells.slice(0, _SAMPLE_ROWS).columns
    sample = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
    key_counts = _match_cells(sample, _KEY_PATTERN).reshape(len(columns), -1).sum(axis=1)
    filled_counts = (pc.binary_length(sample).to_numpy() > 0).reshape(len(columns), -1).sum(axis=1)
    return np.flatnonzero((key_counts > 0) & (2 * key_counts >= filled_counts)).tolist()


def _is_total(row: Sequence[str], filled: Sequence[str]) -> bool:
    labels = [cell[:100] for cell in filled if not _AMOUNT_REGEX.fullmatch(cell[:100])]
    if not labels or labels[0] != filled[0][:100]:
        return False
    # Excel's Subtotal command writes "<group> Total", in a row that is otherwise mostly empty.
    is_group_total = labels[0].endswith(" Total") and 2 <= len(filled) <= len(row) / 2
    if is_group_total and len(labels) == 1 and row[0].strip():
        return True
    # Without a figure, "Count" or "Mean" may be the title of a draft.
    if len(labels) == len(filled) and not re.search(r"(?i)total|\d", " ".join(labels)):
        return False
    return all(re.match(_TOTAL_PATTERN, label) for label in labels)


def _is_note(row: Sequence[str], filled: Sequence[str]) -> bool:
    """An essay alone in its row is a draft."""
    return bool(row[0].strip()) and len(filled[0]) < _MIN_ESSAY_LENGTH


def _is_subheader(
    row: Sequence[str], filled: Sequence[str], headers: Sequence[str], key_indices: Sequence[int]
) -> bool:
    """Return whether `row`, which has no id or value in a column of `key_indices`, labels them."""
    if any(map(is_value, filled)):
        return False
    is_keyword = [_SUBHEADER_REGEX.fullmatch(cell[:300]) is not None for cell in filled]
    if "Open-Ended Response" in filled or (
        all(is_keyword) and (len(filled) > 1 or filled == ["Response"])
    ):
        return True
    labels = {index: row[index].strip() for index in key_indices if row[index].strip()}
    if any(
        normalize_header(label) == normalize_header(headers[index])
        for index, label in labels.items()
    ):
        return True
    if any(cell.startswith(" ") for cell in row[1:2]):
        return False
    # An applicant may answer "unknown" in place of a number, but also writes sentences.
    has_sentence = any(cell.endswith((".", "!")) and "?" not in cell for cell in filled)
    has_question = any(cell.endswith("?") for cell in filled)
    has_date_label = any(_DATE_LABEL_REGEX.search(label[:100]) for label in labels.values())
    evidence = len(set(labels.values())) + has_date_label + has_question - has_sentence
    return evidence >= (2 if has_date_label else 3) and (has_date_label or 0 in labels)
