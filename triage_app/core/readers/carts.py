"""Matching the rows of a cart table to applications."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.formatting import format_count, quote_excerpt
from triage_app.core.readers import limits
from triage_app.core.readers.applications import clean_ids, report_mojibake
from triage_app.core.readers.cell_faults import report_damaged_cells
from triage_app.core.readers.columns import ITEM_COLUMNS, ColumnMapping, resolve_cart_columns
from triage_app.core.readers.raw_table import (
    TEXT_TYPE,
    RawTable,
    TableReader,
    find_blank_rows,
    is_blank,
    to_bool_array,
)
from triage_app.core.readers.values import detect_decimal_separator, parse_amount_column, to_series
from triage_model.array_types import IntArray
from triage_model.data.batch import concatenate_ranges
from triage_model.data.text_cleaning import normalize_text
from triage_model.errors import TriageError
from triage_model.progress import Progress

# The memory use of a cart line, excluding its description.
LINE_OVERHEAD_BYTES = 32


def read_carts(
    table_reader: TableReader,
    ids: pa.Array,
    id_header: str,
    mapping: ColumnMapping,
    progress: Progress,
) -> tuple[pd.DataFrame, RawTable]:
    """Return the cart lines of the applications with `ids`, and their source rows."""
    columns = resolve_cart_columns(table_reader.headers, mapping, id_header)
    table = table_reader.read_all_rows(limits.MAX_CART_ROWS, progress.create_subrange(0, 0.6))
    line_ids = clean_ids(table[columns["id"]])
    table.report_cells(
        is_blank(line_ids), columns["id"], "the id is empty, so the line was left out"
    )
    distinct_ids = ids.unique()
    application_indices = _match_lines_to_applications(line_ids, distinct_ids, table)
    if not (application_indices >= 0).any():
        detail = (
            f"its ids look like {quote_excerpt(line_ids[0].as_py())}"
            if len(table)
            else "it has no lines"
        )
        raise TriageError(
            f"{table_reader.name} has a cart for none of the applications: {detail}, "
            "and the batch's ids "
            f"look like {quote_excerpt(ids[0].as_py())}."
        )
    for name in ITEM_COLUMNS:
        if name not in columns:
            table.warning_log.add_warning(
                f"there is no {name} column, so each line's {name} is unknown"
            )
    progress.report_stage(f"Reading {table_reader.name}", 0.7)
    table = table.filter_rows(application_indices >= 0)
    report_mojibake(table, columns)
    report_damaged_cells(table, columns)
    lines = parse_cart_lines(table, columns, application_indices[application_indices >= 0])
    if len(distinct_ids) < len(ids):
        lines = _copy_lines_for_repeated_ids(
            lines, pc.index_in(ids, distinct_ids).to_numpy(), table_reader.name
        )
    return lines, table


def parse_cart_lines(
    table: RawTable, headers_by_column: dict[str, str], application_rows: IntArray
) -> pd.DataFrame:
    """Return `Batch.lines` from `table`, whose rows belong to `application_rows`."""
    is_filled = ~find_blank_rows(
        (table[headers_by_column[name]] for name in ITEM_COLUMNS if name in headers_by_column),
        len(table),
    )
    table = table.filter_rows(is_filled)
    lines = pd.DataFrame(
        {"row": application_rows[is_filled], "description": "", "quantity": np.nan, "price": np.nan}
    )
    if "description" in headers_by_column:
        chunks = map(normalize_text, table[headers_by_column["description"]].chunks)
        lines["description"] = to_series(pa.chunked_array(chunks, TEXT_TYPE))
    headers = {
        name: headers_by_column[name] for name in ("quantity", "price") if name in headers_by_column
    }
    table = detect_decimal_separator(table, headers.values())
    for name, header in headers.items():
        lines[name] = parse_amount_column(table, header)
    return lines


def _match_lines_to_applications(line_ids: pa.Array, ids: pa.Array, table: RawTable) -> IntArray:
    """Return the index in `ids` of each line's id, or -1."""
    application_indices = _find_indices(line_ids, ids)
    has_no_cart = (
        np.bincount(application_indices[application_indices >= 0], minlength=len(ids)) == 0
    )
    unmatched_lines = np.flatnonzero(application_indices < 0)
    if not (has_no_cart.any() and len(unmatched_lines)):
        return application_indices
    # A spreadsheet drops leading zeros, perhaps in only one of the two files.
    normalized_ids = _normalize_ids(ids)
    first_indices = _find_indices(normalized_ids, normalized_ids)
    is_eligible = has_no_cart & (np.bincount(first_indices)[first_indices] == 1)
    matched_indices = _find_indices(
        _normalize_ids(line_ids.take(unmatched_lines)),
        pc.if_else(is_eligible, normalized_ids, None),
    )
    application_indices[unmatched_lines] = matched_indices
    if matched_count := int((matched_indices >= 0).sum()):
        table.warning_log.add_warning(
            f"{format_count(matched_count, 'line')} matched an id only without its case or leading "
            "zeros"
        )
    return application_indices


def _normalize_ids(ids: pa.Array) -> pa.Array:
    ids = pc.utf8_lower(ids)
    if to_bool_array(pc.or_(pc.starts_with(ids, "0"), pc.ends_with(ids, ".0"))).any():
        return pc.replace_substring_regex(ids, r"^0*(\d+)(?:\.0)?$", r"\1")
    return ids


def _find_indices(values: pa.Array, candidates: pa.Array) -> IntArray:
    return np.array(pc.index_in(values, candidates).fill_null(-1), int)


def _copy_lines_for_repeated_ids(
    lines: pd.DataFrame, id_codes: IntArray, table_name: str
) -> pd.DataFrame:
    """Give each application a copy of its id's lines, for a batch with repeated ids."""
    lines = lines.sort_values("row", kind="stable")
    starts, ends = (np.searchsorted(lines["row"], id_codes, side) for side in ("left", "right"))
    sizes = np.append(0, np.cumsum(lines["description"].str.len() + LINE_OVERHEAD_BYTES))
    if (sizes[ends] - sizes[starts]).sum() - sizes[-1] > limits.MIN_UNCOMPRESSED_LIMIT_BYTES:
        raise TriageError(
            f"{table_name} cannot be matched to a batch in which so many ids are repeated."
        )
    lines = lines.take(concatenate_ranges(starts, ends - starts))
    return lines.assign(row=np.repeat(np.arange(len(id_codes)), ends - starts))
