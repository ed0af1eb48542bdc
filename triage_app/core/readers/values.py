"""Parsing of a table's columns as text, categories or numbers."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers.raw_table import RawTable, to_bool_array
from triage_app.core.readers.text import clean_short_values
from triage_model.array_types import BoolArray, FloatArray, IntArray

MAX_ABSOLUTE_VALUE = 1e15
_CURRENCY_PATTERN = r"(?:(?:us|ca?|au?|nz)?[$€£¥]|usd|eur|gbp|cad|aud|chf)"
# The thousands separator may also be a space or an apostrophe.
_NUMBER_PATTERN_TEMPLATE = (
    r"^[+-]?((\d+|[1-9]\d?\d?([{group} '\x{{2019}}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[+-]?\d\d?\d?)?$"
)


def to_series(cells: pa.Array | pa.ChunkedArray) -> "pd.Series[str]":
    """Wrap `cells` as a pandas column without copying."""
    return pd.Series(pd.array(cells, dtype="str"), copy=False)


def to_dataframe(cells: pa.Table) -> pd.DataFrame:
    """Wrap an Arrow table of text as a data frame without copying."""
    return pd.DataFrame({name: to_series(cells[name]) for name in cells.column_names}, copy=False)


def encode_distinct_values(cells: pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    """Return the column's cleaned distinct values, and each cell's index into them."""
    encoded = cells.combine_chunks().dictionary_encode()
    return clean_short_values(encoded.dictionary), encoded.indices.to_numpy()


def normalize_lists(values: pa.Array) -> pa.Array:
    """Join the items of each list with ", ". A list may use semicolons, bars or JSON."""
    is_literal = pc.match_substring_regex(values, r"^(\[\s*(['\"\d].*)?\]|\{[^:]*\})$")
    items = [_parse_list_literal(value) for value in values.filter(is_literal).to_pylist()]
    values = pc.replace_with_mask(values, is_literal, pa.array(items, values.type))
    # SharePoint separates choices with ";#".
    return pc.utf8_trim(pc.replace_substring_regex(values, r"( ?(;#|[;|]))+ ?", ", "), ", ")


def _parse_list_literal(value: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(value), list):
            return ", ".join(str(item) for item in items if item is not None)
    # Python's ['a', 'b'] or PostgreSQL's {a,"b c"}.
    return ", ".join(item.strip(" '\"") for item in value[1:-1].split(","))


def detect_decimal_separator(table: RawTable, headers: Iterable[str]) -> RawTable:
    """Clear the table's default separator if a column has a decimal comma.

    Beside a price of 12,50, a quantity of 1.000 is ambiguous.
    """
    comma_masks = (pc.match_substring_regex(table[header], r"\d,\d\d?\D*$") for header in headers)
    return (
        replace(table, decimal_separator=None)
        if any(to_bool_array(mask).any() for mask in comma_masks)
        else table
    )


def parse_amount_column(table: RawTable, header: str) -> FloatArray:
    """Parse prices or counts. Invalid and negative values are reported and become NaN."""
    numbers, is_unreadable = _parse_numeric_column(table, header)
    table.report_cells(is_unreadable, header, "{} is not a number, so it counts as unknown")
    table.report_cells(numbers < 0, header, "{} is negative, so it counts as unknown")
    return np.where(numbers < 0, np.nan, numbers)


def parse_extra_column(table: RawTable, header: str) -> FloatArray:
    """Parse a numeric or categorical column. Non-numbers are reported only if they are rare."""
    numbers, is_unreadable = _parse_numeric_column(table, header)
    if is_unreadable.sum() <= np.isfinite(numbers).sum() / 4:
        table.report_cells(
            is_unreadable, header, "{} is not a number, unlike the rest of its column"
        )
    return numbers


def parse_numbers(values: pa.Array, default_separator: str | None) -> tuple[FloatArray, BoolArray]:
    """Return the numbers in cleaned `values`, and a mask of ambiguous ones such as 1,299."""
    text = pc.replace_substring(pc.utf8_lower(values), "\u2212", "-")
    text = pc.replace_substring_regex(
        text, f"^(-?){_CURRENCY_PATTERN} ?| ?{_CURRENCY_PATTERN}$", r"\1"
    )
    with_point, with_comma = (
        _parse_with_separators(text, ".", ","),
        _parse_with_separators(text, ",", "."),
    )
    is_point_only, is_comma_only = (
        np.isnan(with_comma) & ~np.isnan(with_point),
        np.isnan(with_point) & ~np.isnan(with_comma),
    )
    observed_separators = {
        separator for separator, mask in ((".", is_point_only), (",", is_comma_only)) if mask.any()
    }
    has_euro_sign = pc.any(pc.match_substring(values, "€")).as_py()
    separators = observed_separators or (
        {default_separator} if default_separator and not has_euro_sign else set()
    )
    numbers = np.where(
        is_comma_only | (~is_point_only & (separators == {","})), with_comma, with_point
    )
    is_ambiguous = (np.abs(with_point - with_comma) > 0) & (separators not in ({"."}, {","}))
    return np.where(is_ambiguous, np.nan, numbers), is_ambiguous


def _parse_numeric_column(table: RawTable, header: str) -> tuple[FloatArray, BoolArray]:
    values, codes = encode_distinct_values(table[header])
    numbers, is_ambiguous = parse_numbers(values, table.decimal_separator)
    message = (
        "{} may have a decimal or a thousands mark, so it counts as unknown: retype it plainly"
    )
    table.report_cells(is_ambiguous[codes], header, message)
    is_unreadable = np.isnan(numbers) & ~is_ambiguous & to_bool_array(pc.not_equal(values, ""))
    return numbers[codes], is_unreadable[codes]


def _parse_with_separators(
    text: pa.Array, decimal_separator: str, thousands_separator: str
) -> FloatArray:
    is_number = pc.match_substring_regex(
        text, _NUMBER_PATTERN_TEMPLATE.format(mark=decimal_separator, group=thousands_separator)
    )
    digits = pc.replace_substring_regex(
        text.filter(is_number), f"[{thousands_separator} '\u2019]|^\\+", ""
    )
    numbers = np.full(len(text), np.nan)
    numbers[to_bool_array(is_number)] = (
        pc.replace_substring(digits, decimal_separator, ".").cast(pa.float64()).to_numpy()
    )
    return np.where(np.abs(numbers) < MAX_ABSOLUTE_VALUE, numbers, np.nan)
