"""Reading a DataFrame of applications with the rules that read a file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from triage_app.core.readers.applications import parse_application_ids, parse_application_values
from triage_app.core.readers.cart_codec import decode_cart_lines
from triage_app.core.readers.carts import parse_cart_lines
from triage_app.core.readers.columns import (
    CART_LINES_COLUMN,
    CART_TEXT_COLUMN,
    ITEM_COLUMNS,
    ColumnMapping,
    has_text_column,
    normalize_mapping,
    resolve_application_columns,
    validate_mapping,
)
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.form_schema import build_schema, find_numeric_keys
from triage_app.core.readers.mapping_sources import SavedMatch, resolve_mapping
from triage_app.core.readers.options import ReadOptions
from triage_app.core.readers.parquet import convert_to_text
from triage_app.core.readers.raw_table import TEXT_TYPE, RawTable
from triage_app.core.readers.text_fields import clean_text_in_background
from triage_app.core.readers.values import to_series
from triage_model.data.batch import Batch
from triage_model.errors import InputError
from triage_model.progress import NULL_PROGRESS

# Each cell is a list of mappings with the keys `ITEM_COLUMNS`.
CART_LIST_COLUMN = "cart"
_SOURCE_NAME = "The DataFrame"


def read_frame(frame: pd.DataFrame, mapping: ColumnMapping, options: ReadOptions) -> Batch:
    """Return one application for each row of `frame`. No row is dropped, and no saved mapping
    applies. Columns are guessed if `options` say so, or if no text column is found otherwise.
    """
    carts = None
    if CART_LIST_COLUMN in frame and any(map(pd.api.types.is_list_like, frame[CART_LIST_COLUMN])):
        carts, frame = frame[CART_LIST_COLUMN].tolist(), frame.drop(columns=CART_LIST_COLUMN)
    table = _convert_to_table(frame)
    headers = table.cells.column_names
    validate_mapping(normalize_mapping(headers, mapping), headers, _SOURCE_NAME)
    for attempt in (options, replace(options, accept_guesses=True)):
        resolved_mapping = resolve_mapping(table.cells, mapping, SavedMatch(), attempt).mapping
        if has_text_column(columns := resolve_application_columns(headers, resolved_mapping)):
            break
    else:
        raise InputError(f'{_SOURCE_NAME} has no column of text: map a header to "text".')
    if not columns.keys().isdisjoint(ITEM_COLUMNS):
        raise InputError(
            f"{_SOURCE_NAME} has a row for each item. It needs one for each application, with "
            f"the items as a list in the column {CART_LIST_COLUMN}."
        )

    lines = _parse_cart_lists(carts) if carts else None
    if lines is None and columns.keys() >= {CART_TEXT_COLUMN, CART_LINES_COLUMN}:
        lines = decode_cart_lines(table, columns)
    with clean_text_in_background(table, columns) as wait_for_text:
        values, extras = parse_application_values(table, columns, resolved_mapping, NULL_PROGRESS)
        text = wait_for_text(NULL_PROGRESS)
    schema, carried_headers = build_schema(
        headers, columns, resolved_mapping, find_numeric_keys(values, extras), lines is not None
    )
    ids = to_series(parse_application_ids(table, columns.get("id"))).rename("id")
    carried = [to_series(table[header]).rename(key) for key, header in carried_headers.items()]
    return Batch.from_frames(
        pd.concat([ids, text, values, *carried], axis=1), lines, extras, schema
    )


def _convert_to_table(frame: pd.DataFrame) -> RawTable:
    headers = [" ".join(str(header).split()) for header in frame.columns]
    if len(set(headers)) < len(headers):
        raise InputError(f"{_SOURCE_NAME} has two columns with the same name.")
    cells = pa.table([_convert_column(column) for _, column in frame.items()], headers)
    return RawTable(cells, np.arange(len(frame)) + 2, ParseWarningLog(_SOURCE_NAME), ".")


def _convert_column(column: pd.Series) -> pa.Array:
    try:
        cells = pa.table({"cells": column})["cells"].combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # a column of mixed types
        return pa.array(column.astype("str").fillna("").tolist(), TEXT_TYPE)
    return convert_to_text(
        cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    )


def _parse_cart_lists(carts: Sequence[object]) -> pd.DataFrame | None:
    lists = [list(cart) if isinstance(cart, list | tuple | np.ndarray) else [] for cart in carts]
    if not (items := [item for cart in lists for item in cart]):
        return None
    if not all(isinstance(item, dict) and item.keys() & ITEM_COLUMNS for item in items):
        raise InputError(
            f"Each item in the column {CART_LIST_COLUMN} must be a dict with the keys "
            f"{', '.join(ITEM_COLUMNS)}."
        )
    table = _convert_to_table(pd.DataFrame(items, columns=list(ITEM_COLUMNS)))
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return parse_cart_lines(table, {name: name for name in ITEM_COLUMNS}, rows)
