"""Encoding of cart lines in an export, so that reading it restores the same batch.

`resource_lines` has each line's quantity and price: `2 x 10.5; 1 x ?`. A multi-line description
adds its line count: `3 x 4 (2 lines)`. No spreadsheet parses such a cell as a number, a date or a
formula, so it survives being saved again.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers.columns import CART_LINES_COLUMN, CART_TEXT_COLUMN
from triage_app.core.readers.raw_table import TEXT_TYPE, RawTable, is_blank, to_bool_array
from triage_app.core.readers.values import to_series
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.batch import Batch, join_text_groups, to_arrow_array
from triage_model.data.text_cleaning import normalize_characters

CARTS_PER_BLOCK = 16_384
UNKNOWN_AMOUNT = "?"
_AMOUNT_PATTERN = r"\?|\d{1,15}(?:\.\d+)?(?:e-\d+|e\+1[0-4])?"
_LINE_PATTERN = (
    rf"^ *(?P<quantity>{_AMOUNT_PATTERN}) x (?P<price>{_AMOUNT_PATTERN})"
    r"(?: \((?P<line_count>\d{1,6}) lines\))? *$"
)


def encode_cart_lines(batch: Batch) -> pa.ChunkedArray:
    """Return the `resource_lines` cell of each application."""
    return pa.chunked_array(map(_encode_block, batch.iter_chunks(CARTS_PER_BLOCK)), TEXT_TYPE)


def _encode_block(batch: Batch) -> pa.Array:
    quantity, price = (
        pa.array(batch.lines[name].abs()).cast(pa.string()).fill_null(UNKNOWN_AMOUNT)  # abs: -0
        for name in ("quantity", "price")
    )
    line_counts = pc.add(pc.count_substring(to_arrow_array(batch.lines["description"]), "\n"), 1)
    suffixes = pc.binary_join_element_wise(" (", line_counts.cast(pa.string()), " lines)", "")
    suffixes = pc.if_else(pc.greater(line_counts, 1), suffixes, "")
    lines = pc.binary_join_element_wise(quantity, " x ", price, suffixes, "").cast(TEXT_TYPE)
    return join_text_groups(lines, batch.line_counts, "; ")


def decode_cart_lines(table: RawTable, headers_by_column: dict[str, str]) -> pd.DataFrame:
    """Return `Batch.lines`. A cart with inconsistent cells is reported and stays a summary."""
    blocks, invalid_masks = [], []
    for start in range(0, len(table), CARTS_PER_BLOCK):
        amounts, texts = (
            table[headers_by_column[name]].slice(start, CARTS_PER_BLOCK).combine_chunks()
            for name in (CART_LINES_COLUMN, CART_TEXT_COLUMN)
        )
        lines, is_invalid = _decode_block(amounts, normalize_characters(texts))
        blocks.append(lines.assign(row=lines["row"] + start))
        invalid_masks.append(is_invalid)
    message = (
        f"{{}} does not fit the lines of {CART_TEXT_COLUMN}, so only the cart's totals are used"
    )
    table.report_cells(np.concatenate(invalid_masks), headers_by_column[CART_LINES_COLUMN], message)
    return pd.concat(blocks, ignore_index=True)


def _decode_block(
    encoded_amounts: pa.Array, cart_texts: pa.Array
) -> tuple[pd.DataFrame, BoolArray]:
    entries = pc.split_pattern(encoded_amounts, ";")
    cart_indices = pc.list_parent_indices(entries).to_numpy()
    parts = pc.extract_regex(entries.flatten(), _LINE_PATTERN)
    line_counts = np.maximum(_to_int_array(pc.utf8_lpad(parts.field("line_count"), 1, "0")), 1)
    text_lines = pc.split_pattern(cart_texts, "\n")
    is_consistent = np.bincount(cart_indices, line_counts) == _to_int_array(
        pc.list_value_length(text_lines)
    )
    is_consistent[cart_indices[to_bool_array(parts.is_null())]] = False

    is_valid_entry = is_consistent[cart_indices]
    descriptions = join_text_groups(
        text_lines.filter(is_consistent).flatten(), line_counts[is_valid_entry], "\n"
    )
    lines = pd.DataFrame(
        {"row": cart_indices[is_valid_entry], "description": to_series(descriptions)}
    )
    for name in ("quantity", "price"):
        numbers = parts.field(name).filter(is_valid_entry)
        numbers = pc.if_else(pc.equal(numbers, UNKNOWN_AMOUNT), None, numbers).cast(pa.float64())
        lines[name] = numbers.to_numpy(zero_copy_only=False)
    return lines, ~is_consistent & ~is_blank(encoded_amounts)


def _to_int_array(cells: pa.Array) -> IntArray:
    return np.array(cells.cast(pa.int64()), int)
