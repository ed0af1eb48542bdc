"""Escaping that prevents exported text from running as a formula, and its inverse.

A spreadsheet that splits a file on another separator ignores the quoting, so every separator and
line break inside a cell can start a new cell. Text that looks escaped already is escaped again,
which makes `unescape_formulas` exact.
"""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

# A formula's first character, after whatever a spreadsheet may trim or unquote before it.
_FORMULA = r'["\p{Zs}\x00-\x08\x0b\x0c\x0e-\x1f]*[=+\-@]'
_CELL_START = rf"(?:{_FORMULA}|[\t\r\n])"
_SEPARATOR = r"[,;\t\r\n]"
_PLAIN_NUMBER = r"^[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"
# With a space, because 0.1.0 escaped nothing inside a cell and its exports may hold `'+','-'`.
_INNER_GUARD = "' "
# Matches every cell that a function below changes.
_CANDIDATE = f"^'*{_CELL_START}|{_SEPARATOR}(?:{_INNER_GUARD})*{_FORMULA}"


def escape_formulas(cells: pa.Array, separator: str) -> pa.Array:
    """Escape text for a file delimited by `separator`. A signed number stays a number."""
    # Every spreadsheet that splits a CSV file on commas also honours its quotes.
    boundary = r"[;\t\r\n]" if separator == "," else _SEPARATOR

    def escape_cells(text: pa.Array) -> pa.Array:
        pattern = f"({boundary})({_FORMULA})"
        text = pc.replace_substring_regex(_escape_guards(text), pattern, rf"\1{_INNER_GUARD}\2")
        is_formula = pc.and_not(
            pc.match_substring_regex(text, f"^{_CELL_START}"),
            pc.match_substring_regex(text, _PLAIN_NUMBER),
        )
        return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)

    return _transform_candidates(cells, escape_cells)


def escape_guards(cells: pa.Array) -> pa.Array:
    """Escape only the text that `unescape_formulas` would change. A workbook needs no more."""
    return _transform_candidates(cells, _escape_guards)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    """Invert `escape_formulas` or `escape_guards`."""

    def unescape_cells(text: pa.Array) -> pa.Array:
        text = pc.replace_substring_regex(text, f"^'('*{_CELL_START})", r"\1")
        pattern = f"({_SEPARATOR}){_INNER_GUARD}((?:{_INNER_GUARD})*{_FORMULA})"
        return pc.replace_substring_regex(text, pattern, r"\1\2")

    return _transform_candidates(cells, unescape_cells)


def _escape_guards(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, f"^'+{_CELL_START}", r"'\0")
    pattern = f"({_SEPARATOR})((?:{_INNER_GUARD})+{_FORMULA})"
    return pc.replace_substring_regex(text, pattern, rf"\1{_INNER_GUARD}\2")


def _transform_candidates(cells: pa.Array, transform: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Scan `cells` once, and give `transform` only the few that match `_CANDIDATE`."""
    is_candidate = pc.match_substring_regex(cells, _CANDIDATE).fill_null(False)
    if not pc.any(is_candidate).as_py():
        return cells
    return pc.replace_with_mask(cells, is_candidate, transform(cells.filter(is_candidate)))
