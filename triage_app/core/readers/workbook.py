"""Reading the sheets of a workbook as tables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from xml.etree import ElementTree
from zipfile import ZipFile

from triage_app.core.readers.columns import HEADER_SEARCH_ROWS
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.header_row import find_header_row
from triage_app.core.readers.raw_table import TableReader, group_into_blocks
from triage_app.core.readers.workbook_size import parse_column_number, read_xml_chunks

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# Zero-based row and column indices.
CellIndex = tuple[int, int]

# A formula whose result is the empty string has the type "str".
_FORMULA_CELL = rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?'
_MAX_METADATA_BYTES = 4_000_000


def create_sheet_reader(
    sheet: CalamineSheet,
    table_name: str,
    has_merged_cells: bool,
    uncalculated_cells: Iterable[CellIndex],
    max_bytes: int,
) -> TableReader | None:
    """Return a reader of `sheet`, or None if its first rows are empty."""
    first_column = sheet.start[1] if sheet.start else 0
    rows: Iterator[list[str]] = (
        [_convert_cell_to_text(cell) for cell in row]
        for row in sheet.iter_rows(preserve_errors=True)
    )
    if has_merged_cells and sheet.merged_cell_ranges:
        rows = _fill_merged_cells(rows, sheet.merged_cell_ranges, first_column)
    head = list(islice(rows, HEADER_SEARCH_ROWS))
    if not any(cell.strip() for row in head for cell in row):
        return None
    header_index = find_header_row(head)
    header, row_count = head[header_index], sheet.total_height + 1
    body = islice(enumerate(chain(head, rows), 1), header_index + 1, None)
    blocks = group_into_blocks(
        ((number, row, number / row_count) for number, row in body), len(header)
    )
    warning_log = ParseWarningLog(table_name)
    for row_index, column_index in uncalculated_cells:
        if row_index > header_index and 0 <= column_index - first_column < len(header):
            warning_log.add_warning(
                "the formula has no saved result: open the workbook in a spreadsheet and save it",
                row_index + 1,
                header[column_index - first_column],
            )
    return TableReader(warning_log, header, blocks, max_bytes, sheet_names=(sheet.name,))


def find_uncalculated_formulas(
    archive: ZipFile, parts_with_formulas: Collection[str]
) -> dict[str, list[CellIndex]]:
    """Return the XLSX formula cells without a result, by sheet name. Calamine omits them."""
    if not parts_with_formulas or "xl/_rels/workbook.xml.rels" not in archive.namelist():
        return {}
    workbook, relationships = (
        ElementTree.fromstring(archive.open(name).read(_MAX_METADATA_BYTES))
        for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    file_names = {
        item.get("Id"): PurePosixPath(item.get("Target", "")).name for item in relationships
    }
    # XlsxWriter stores 0 as every result, and requests a calculation on load.
    is_stale = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    regex = re.compile(
        _FORMULA_CELL + (rb"(?:<v ?/>|<v>%s</v>)?</c>" % (b"0?" if is_stale else b""))
    )
    parts = {PurePosixPath(part).name: part for part in parts_with_formulas}
    cells = {}
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        relationship_id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if part := parts.get(file_names.get(relationship_id, "")):
            with archive.open(part) as stream:
                cells[sheet.get("name", "")] = [
                    (int(row) - 1, parse_column_number(column) - 1)
                    for chunk in read_xml_chunks(stream, b"</c>")
                    for column, row in regex.findall(chunk)
                ]
    return cells


def _fill_merged_cells(
    rows: Iterable[list[str]], ranges: Iterable[tuple[CellIndex, CellIndex]], first_column: int
) -> Iterator[list[str]]:
    """Copy each range's value down its first column, to the rows that have cells of their own."""
    ranges_by_first_row = defaultdict(list)
    for (first_row, column), (last_row, _) in ranges:
        ranges_by_first_row[first_row].append((column - first_column, last_row))
    open_ranges: dict[int, tuple[int, str]] = {}
    for row_index, row in enumerate(rows):
        open_ranges = {column: item for column, item in open_ranges.items() if item[0] >= row_index}
        if any(row):
            for column, (_, value) in open_ranges.items():
                row[column] = row[column] or value
        for column, last_row in ranges_by_first_row.get(row_index, ()):
            if 0 <= column < len(row):
                open_ranges[column] = last_row, row[column]
        yield row


def _convert_cell_to_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(getattr(cell, "value", cell))  # an error such as #N/A has a `value`
