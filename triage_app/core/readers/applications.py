"""Conversion of a table's rows to applications: ids and values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.formatting import quote_excerpt
from triage_app.core.readers.columns import (
    CART_NUMERIC_COLUMNS,
    CART_TEXT_COLUMN,
    CATEGORY_TARGET,
    ITEM_COLUMNS,
    SUBMITTED_COLUMN,
    ColumnMapping,
    list_text_columns,
)
from triage_app.core.readers.dates import parse_date_column
from triage_app.core.readers.raw_table import (
    TEXT_TYPE,
    RawTable,
    find_blank_rows,
    is_blank,
    to_bool_array,
)
from triage_app.core.readers.values import (
    detect_decimal_separator,
    encode_distinct_values,
    normalize_lists,
    parse_amount_column,
    parse_extra_column,
    to_series,
)
from triage_app.core.tolerance import find_long_numbers, is_rounded_id
from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import EXTRA_PREFIX
from triage_model.data.text_cleaning import contains_byte
from triage_model.progress import Progress

CATEGORY_COLUMNS = {
    "teacher_id": "teacher",
    "teacher_prefix": "prefix",
    "school_state": "state",
    "project_grade_category": "grade",
    "project_subject_categories": "subjects",
    "project_subject_subcategories": "subcategories",
}
AMOUNT_COLUMNS = {
    "teacher_number_of_previously_posted_projects": "previous_projects",
    **CART_NUMERIC_COLUMNS,
}
LIST_COLUMNS = ("project_subject_categories", "project_subject_subcategories")
# UTF-8 accents or curly punctuation that were decoded as Windows-1252: "Ã©" for "é".
MOJIBAKE_PATTERN = r"Ã[\x{a1}-\x{bf}]|â€"


def clean_ids(cells: pa.ChunkedArray) -> pa.Array:
    """Strip whitespace, and the `="007"` wrapper that preserves leading zeros in a spreadsheet."""
    ids = pc.utf8_trim(cells.combine_chunks(), " \t\n\0\xa0\ufeff")
    if pc.any(pc.starts_with(ids, '="')).as_py():
        return pc.replace_substring_regex(ids, '^="(.*)"$', r"\1")
    return ids


def drop_non_application_rows(table: RawTable, headers_by_column: dict[str, str]) -> RawTable:
    """Remove and report rows with neither text nor an id, such as totals."""
    is_dropped = find_blank_rows(
        (
            table[headers_by_column[name]]
            for name in (*list_text_columns(headers_by_column), "description")
            if name in headers_by_column
        ),
        len(table),
    )
    if is_dropped.any() and "id" in headers_by_column:
        non_id_pattern = r"(?i)^\W*((grand |sub)?totals?|sum)?\W*$"
        is_dropped &= to_bool_array(
            pc.match_substring_regex(table[headers_by_column["id"]], non_id_pattern)
        )
    for row in table.row_numbers[is_dropped]:
        table.warning_log.add_warning(
            "the row has neither text nor an id, so it was left out", int(row)
        )
    return table.filter_rows(~is_dropped)


def group_item_rows(
    table: RawTable, headers_by_column: dict[str, str]
) -> tuple[RawTable, IntArray]:
    """Collapse a table with one row per item to one row per application.

    Also returns the application index of each item row.
    """
    item_headers = [headers_by_column[name] for name in ITEM_COLUMNS if name in headers_by_column]
    application_headers = [
        header for name, header in headers_by_column.items() if name not in ITEM_COLUMNS
    ]
    if "id" in headers_by_column:
        keys = clean_ids(table[headers_by_column["id"]])
    else:
        keys = pc.binary_join_element_wise(
            *table.cells.select(application_headers), pa.scalar("\0", TEXT_TYPE)
        )
    positions = np.arange(len(table))
    first_indices = _find_first_occurrences(keys)
    if "id" in headers_by_column:
        first_indices = np.where(is_blank(keys), positions, first_indices)
    # A row with blank application cells continues the previous application.
    is_continuation = find_blank_rows(table.cells.select(application_headers).columns, len(table))
    first_indices = first_indices[np.maximum.accumulate(np.where(is_continuation, 0, positions))]

    for header in application_headers:
        # Compare indices, not text: one long essay may be repeated for thousands of items.
        value_ids = _find_first_occurrences(pc.utf8_trim_whitespace(table[header]))
        is_different = (value_ids != value_ids[first_indices]) & ~is_blank(table[header])
        table.report_cells(
            is_different, header, "{} differs from this id's first row, which is used"
        )
    is_first = first_indices == positions
    applications = replace(table, cells=table.cells.drop_columns(item_headers)).filter_rows(
        is_first
    )
    return applications, (np.cumsum(is_first) - 1)[first_indices]


def parse_application_ids(table: RawTable, header: str | None) -> pa.Array:
    """Return the ids in column `header`, with row numbers where it is None or a cell is empty."""
    row_numbers = pa.array(table.row_numbers).cast(TEXT_TYPE)
    if header is None:
        return row_numbers
    ids = clean_ids(table[header])
    if (is_missing := is_blank(ids)).any():
        table.report_cells(is_missing, header, "the id is empty, so the row's number stands in")
        ids = pc.if_else(is_missing, pc.utf8_replace_slice(row_numbers, 0, 0, "row "), ids)
    table.report_cells(
        _find_rounded_ids(ids),
        header,
        "{} looks like a long id that a spreadsheet has rounded, so an earlier decision resumes "
        "only if the rest of the row identifies it",
    )
    first_indices = _find_first_occurrences(ids)
    for position in np.flatnonzero(first_indices != np.arange(len(ids))):
        first_row = table.row_numbers[first_indices[position]]
        detail = f"{quote_excerpt(ids[position].as_py())} is also on row {first_row}"
        table.warning_log.add_warning(
            "the id {}; both are kept", int(table.row_numbers[position]), header, detail
        )
    return ids


def _find_rounded_ids(ids: pa.Array) -> BoolArray:
    """One id can end in zeros by chance, so plain digits count only if all long ids are rounded."""
    is_long = find_long_numbers(ids)
    if all(is_rounded_id(long_id.as_py()) for long_id in ids.filter(is_long)):
        return is_long
    return is_long & to_bool_array(pc.match_substring(ids, "E+"))


def parse_application_values(
    table: RawTable, headers_by_column: dict[str, str], mapping: ColumnMapping, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the non-text columns of `Batch.applications`, and `Batch.extra_numbers`."""
    table = detect_decimal_separator(
        table, (headers_by_column[name] for name in AMOUNT_COLUMNS if name in headers_by_column)
    )
    index = pd.RangeIndex(len(table))
    values: dict[str, object] = {}
    extras: dict[str, FloatArray] = {}
    for completed_count, (name, header) in enumerate(sorted(headers_by_column.items())):
        progress.report_stage("Reading the values", completed_count / len(headers_by_column))
        if name in CATEGORY_COLUMNS:
            values[CATEGORY_COLUMNS[name]] = to_series(_clean_category(name, table[header]))
        elif name in AMOUNT_COLUMNS:
            values[AMOUNT_COLUMNS[name]] = parse_amount_column(table, header)
        elif name == SUBMITTED_COLUMN:
            values["submitted"] = parse_date_column(table, header)
        elif name.startswith(EXTRA_PREFIX):
            distinct_values, codes = encode_distinct_values(table[header])
            if is_category := mapping.get(header) == CATEGORY_TARGET:
                distinct_values = normalize_lists(distinct_values)
            values[name] = to_series(distinct_values.take(codes))
            extras[name] = (
                np.full(len(table), np.nan) if is_category else parse_extra_column(table, header)
            )
    return pd.DataFrame(values, index, copy=False), pd.DataFrame(extras, index)


def report_mojibake(table: RawTable, headers_by_column: dict[str, str]) -> None:
    """Log a warning for each text cell that matches `MOJIBAKE_PATTERN`."""
    for header in (
        headers_by_column[name]
        for name in (*list_text_columns(headers_by_column), CART_TEXT_COLUMN, "description")
        if name in headers_by_column
    ):
        chunk_masks = [
            to_bool_array(pc.match_substring_regex(cells, MOJIBAKE_PATTERN))
            if contains_byte(cells, b"\x83")
            or contains_byte(cells, b"\x82")  # the rare bytes of "Ã" and "€"
            else np.zeros(len(cells), bool)
            for cells in table[header].chunks
        ]
        message = 'accents or quote marks seem garbled: save the original as "CSV UTF-8"'
        table.report_cells(np.concatenate([np.zeros(0, bool), *chunk_masks]), header, message)


def _clean_category(column_name: str, cells: pa.ChunkedArray) -> pa.Array:
    values, codes = encode_distinct_values(cells)
    if column_name in LIST_COLUMNS:
        values = normalize_lists(values)
    values = pc.replace_substring_regex(values, " ?, ?", ", ")
    if column_name != "teacher_prefix":
        values = pc.utf8_rtrim(values, "., ")
    return values.take(codes)


def _find_first_occurrences(keys: pa.Array | pa.ChunkedArray) -> IntArray:
    """Return the index of the first occurrence of each key."""
    return np.array(pc.index_in(keys, keys), int)
