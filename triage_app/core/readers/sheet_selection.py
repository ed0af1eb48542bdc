"""Choosing which sheets of a workbook are read, and combining several into one table."""

from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa

from triage_app.core.formatting import quote_excerpt
from triage_app.core.readers import limits
from triage_app.core.readers.columns import normalize_header, resolve_cart_columns
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.raw_table import TEXT_TYPE, RowBlock, TableReader
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS

_MAX_CART_COLUMNS = 8


def select_sheets(
    readers: Sequence[TableReader],
    sheet_names: Sequence[str],
    hidden_sheet_names: Collection[str],
    file_name: str,
    max_bytes: int,
) -> list[TableReader]:
    """Return `sheet_names` as one table, or else the visible sheets. Cart tables are retained."""
    if not sheet_names:
        return [
            reader
            for reader in readers
            if not any(name in hidden_sheet_names for name in reader.sheet_names)
            or _is_cart_table(reader)
        ] or list(readers)
    named = list(dict.fromkeys(_find_sheet(readers, name, file_name) for name in sheet_names))
    selected = [reader for reader in named if not _is_cart_table(reader)] or named
    carts = [
        reader
        for reader in dict.fromkeys([*named, *readers])
        if reader not in selected and _is_cart_table(reader)
    ]
    if len(selected) == 1:
        return [*selected, *carts]
    return [_combine_sheets(selected, file_name, max_bytes), *carts]


def _find_sheet(readers: Sequence[TableReader], name: str, file_name: str) -> TableReader:
    readers_by_name = {sheet: reader for reader in readers for sheet in reader.sheet_names}
    if not readers_by_name:
        raise TriageError(
            f"{file_name} is not a workbook, so it has no sheet {quote_excerpt(name)}."
        )
    for sheet in sorted(readers_by_name, key=lambda sheet: sheet != name):
        if sheet.strip().casefold() == name.strip().casefold():
            return readers_by_name[sheet]
    raise TriageError(
        f"{file_name} has no sheet {quote_excerpt(name)} with a table, "
        f"only {', '.join(map(quote_excerpt, readers_by_name))}."
    )


def _is_cart_table(reader: TableReader) -> bool:
    columns = resolve_cart_columns(reader.headers, {})
    has_items = len(columns.keys() & {"description", "quantity", "price"}) > 1
    return has_items and len(reader.headers) <= _MAX_CART_COLUMNS


def _combine_sheets(readers: Sequence[TableReader], file_name: str, max_bytes: int) -> TableReader:
    """Concatenate `readers`, aligning columns by header. Row numbers continue across sheets."""
    headers: dict[str, str] = {}
    for reader in readers:
        for header in reader.headers:
            headers.setdefault(normalize_header(header) or header, header)
    warning_log = ParseWarningLog(file_name)

    def iter_blocks() -> Iterator[RowBlock]:
        row_offset = 0
        for completed_count, reader in enumerate(readers):
            table = reader.read_table(limits.MAX_APPLICATION_ROWS, NULL_PROGRESS)
            warning_log.add_section(table.warning_log, row_offset)
            columns = {
                normalize_header(header) or header: table[header].combine_chunks()
                for header in reversed(table.cells.column_names)
            }
            for key in sorted(
                headers.keys() - set(map(normalize_header, reader.headers)) - columns.keys()
            ):
                table.warning_log.add_warning("the sheet lacks this column", None, headers[key])
            empty = pa.repeat(pa.scalar("", TEXT_TYPE), len(table))
            yield RowBlock(
                [columns.get(key, empty) for key in headers],
                table.row_numbers + row_offset,
                (completed_count + 1) / len(readers),
            )
            row_offset += int(table.row_numbers.max(initial=0))

    sheet_names = tuple(name for reader in readers for name in reader.sheet_names)
    return TableReader(
        warning_log, list(headers.values()), iter_blocks(), max_bytes, sheet_names=sheet_names
    )
