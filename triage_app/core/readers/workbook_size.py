"""Estimates the memory that a workbook needs, before the parser allocates it.

The parser loads whole sheets and copies a shared or repeated string into every cell that uses it,
so the unpacked size of the file is no upper bound. Each estimator yields byte counts as it scans,
which lets the caller stop at its limit.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from triage_app.core.readers import limits
from triage_model.errors import TriageError

# The parser's memory for one non-empty cell, without its text.
CELL_OVERHEAD_BYTES = 72
# A sheet is a dense rectangle. This weight limits that of a small file to about 700 MB.
EMPTY_CELL_BYTES = 12
CHUNK_BYTES = 1_000_000

_XLSX_STRING_END = re.compile(rb"</(?:\w+:)?si\s*>|<(?:\w+:)?si\s*/>")
_XLSX_STRING_INDEX = re.compile(rb"""t\s*=\s*["']s["'][^<]*<(?:\w+:)?v[^<>]*>\s*(\d{1,10})""")
_XLSX_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,7})(\d{1,10})"')
_XLSX_CELL_REFERENCE = re.compile(rb"""r=["']([A-Za-z]{1,7}+)(\d{1,10}+)["'][^<>]*+(?<!/)>""")
_XLSB_ROW, _XLSB_SHARED_STRING, _XLSB_STRING_CELL, _XLSB_VALUE_CELLS = 0, 19, 7, range(2, 12)
_XLSB_MERGED_RANGE = 176
_XLS_SHARED_STRINGS, _XLS_CONTINUE, _XLS_STRING_CELL, _XLS_PASSWORD = 0xFC, 0x3C, 0xFD, 0x2F
_XLS_SHEET_START, _XLS_VALUE_CELLS = 0x809, {0x06, 0xBD, 0xFD, 0x203, 0x204, 0x205, 0x27E}


class _SheetExtent:
    """The rectangle from A1 that contains a sheet's non-empty cells."""

    def __init__(self) -> None:
        self.row_count = self.column_count = 0

    def include_cell(self, row_number: int, column_number: int) -> int:
        """Return the number of bytes that the rectangle grows by."""
        previous_area = self.row_count * self.column_count
        self.row_count = max(self.row_count, row_number)
        self.column_count = max(self.column_count, column_number)
        return (self.row_count * self.column_count - previous_area) * EMPTY_CELL_BYTES


@dataclass
class WorkbookFeatures:
    """What the scan found in the sheets, so that a workbook without it needs no second pass."""

    parts_with_formulas: set[str] = field(default_factory=set)
    has_merged_cells: bool = False


def estimate_zipped_workbook(
    archive: ZipFile, name: str, features: WorkbookFeatures
) -> Iterator[int]:
    """Yield byte estimates for XLSX, XLSB or ODS, and fill in `features`.

    Raises `TriageError` past `limits.MAX_SHEET_CELLS`.
    """
    parts = sorted(archive.namelist(), key=lambda part: "sharedstrings" not in part.lower())
    string_sizes: list[int] = []
    for part in parts:
        path = part.lower()
        with archive.open(part) as stream:
            if path == "content.xml":
                yield from _estimate_ods(stream)
            elif path.endswith("sharedstrings.xml"):
                yield from _measure_xlsx_strings(stream, string_sizes)
            elif path.endswith(".bin") and re.search("sharedstrings|worksheets/[^/]*$", path):
                yield from _estimate_xlsb_part(stream, string_sizes, features)
            else:  # a relationship can name any part as a sheet
                chunks = _record_features(read_xml_chunks(stream, b"c>"), part, features)
                yield from _estimate_xlsx_sheet(chunks, string_sizes, name)


def _record_features(
    chunks: Iterator[bytes], part: str, features: WorkbookFeatures
) -> Iterator[bytes]:
    for chunk in chunks:
        if b"</f>" in chunk:
            features.parts_with_formulas.add(part)
        features.has_merged_cells |= b"mergeCell" in chunk
        yield chunk


def estimate_xls_workbook(file: IO[bytes]) -> Iterator[int]:
    """Yield byte estimates for a binary XLS workbook."""
    from olefile import OleFileIO

    with OleFileIO(file) as container:
        # The older "Book" stream has no shared strings.
        data = container.openstream("Workbook").read() if container.exists("Workbook") else b""
    string_records: list[bytes] = []
    string_sizes: list[int] = []
    offset, extent = 0, _SheetExtent()
    while offset + 4 <= len(data):
        record_type, length = struct.unpack_from("<HH", data, offset)
        record = data[offset + 4 : (offset := offset + 4 + length)]
        if record_type == _XLS_PASSWORD:
            return
        if record_type == _XLS_SHARED_STRINGS or (record_type == _XLS_CONTINUE and string_records):
            string_records.append(record)
        elif string_records:
            string_sizes, string_records = list(_measure_xls_strings(string_records)), []
        if record_type == _XLS_SHEET_START:
            extent = _SheetExtent()
        elif record_type in _XLS_VALUE_CELLS:
            row_index, column_index = struct.unpack_from("<HH", record)
            yield extent.include_cell(row_index + 1, column_index + 1)
        if record_type == _XLS_STRING_CELL:
            yield _get_string_size(string_sizes, int.from_bytes(record[6:10], "little"))


def _get_string_size(string_sizes: list[int], index: int) -> int:
    return string_sizes[index] if index < len(string_sizes) else 0


def read_xml_chunks(stream: IO[bytes], boundary: bytes) -> Iterator[bytes]:
    """Chunks that end with `boundary`, except for the last one."""
    pending: list[bytes] = []
    while data := stream.read(CHUNK_BYTES):
        head, separator, tail = data.rpartition(boundary)
        if separator:
            yield b"".join([*pending, head, separator])
            pending.clear()
        pending.append(tail)
    yield b"".join(pending)


def _measure_xlsx_strings(stream: IO[bytes], string_sizes: list[int]) -> Iterator[int]:
    """Append each string's size, which includes its markup, to `string_sizes`."""
    partial_size = 0
    for chunk in read_xml_chunks(stream, b">"):
        sizes = list(map(len, _XLSX_STRING_END.split(chunk)))
        sizes[0] += partial_size
        partial_size = sizes.pop()
        string_sizes += sizes
        yield len(sizes) * CELL_OVERHEAD_BYTES


def _estimate_xlsx_sheet(
    chunks: Iterator[bytes], string_sizes: list[int], name: str
) -> Iterator[int]:
    extent = _SheetExtent()
    for chunk in chunks:
        if dimension := _XLSX_DIMENSION.search(chunk, 0, 4096):
            _check_sheet_area(dimension[1], int(dimension[2]), name)
        # The parser ignores the declared dimension, which can be smaller than the cells' extent.
        if references := _XLSX_CELL_REFERENCE.findall(chunk):
            columns, rows = zip(*references, strict=True)
            last_column, last_row = max(set(columns), key=parse_column_number), max(map(int, rows))
            _check_sheet_area(last_column, last_row, name)
            yield extent.include_cell(last_row, parse_column_number(last_column))
        yield (chunk.count(b"</c>") + chunk.count(b":c>")) * CELL_OVERHEAD_BYTES
        indices = map(int, _XLSX_STRING_INDEX.findall(chunk))
        yield sum(_get_string_size(string_sizes, index) for index in indices)


def _check_sheet_area(last_column: bytes, last_row: int, name: str) -> None:
    if parse_column_number(last_column) * last_row > limits.MAX_SHEET_CELLS:
        raise TriageError(
            f"{name} has a sheet that reaches cell {last_column.decode()}{last_row}, past the "
            f"limit of {limits.MAX_SHEET_CELLS:,} cells: delete the unused rows and columns, "
            "or save it as CSV."
        )


def parse_column_number(letters: bytes) -> int:
    """Return the one-based number of a column such as b"AB"."""
    digits = reversed(letters.upper())
    return sum((letter - 64) * int(26**power) for power, letter in enumerate(digits))


def _estimate_ods(stream: IO[bytes]) -> Iterator[int]:
    """ODS run-length encodes rows, cells and spaces."""
    byte_count = row_number = column_number = cell_repeats = 0
    row_repeats, extent = 1, _SheetExtent()

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal byte_count, row_repeats, cell_repeats, row_number, column_number, extent
        if tag == "table:table":
            row_number, extent = 0, _SheetExtent()
        elif tag == "table:table-row":
            row_repeats = max(int(attributes.get("table:number-rows-repeated", 1)), 1)
            row_number, column_number = row_number + row_repeats, 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column_repeats = max(int(attributes.get("table:number-columns-repeated", 1)), 1)
            cell_repeats = row_repeats * column_repeats
            column_number += column_repeats
            if "office:value-type" in attributes:
                byte_count += extent.include_cell(row_number, column_number)
                text_size = len(attributes.get("office:string-value", ""))
                byte_count += (CELL_OVERHEAD_BYTES + text_size) * cell_repeats
        elif tag == "text:s":
            byte_count += max(int(attributes.get("text:c", 1)), 1) * cell_repeats

    def end_element(tag: str) -> None:
        nonlocal cell_repeats
        if tag.endswith("table-cell"):
            cell_repeats = 0

    def count_text(text: str) -> None:
        nonlocal byte_count
        byte_count += len(text.encode()) * cell_repeats

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
    parser.CharacterDataHandler = count_text
    while data := stream.read(CHUNK_BYTES):
        parser.Parse(data)
        yield byte_count
        byte_count = 0


def _estimate_xlsb_part(
    stream: IO[bytes], string_sizes: list[int], features: WorkbookFeatures
) -> Iterator[int]:
    """Append shared strings' sizes to `string_sizes`, and yield the sizes of strings and cells."""
    extent, row_number = _SheetExtent(), 1
    while (record_type := _read_varint(stream)) is not None:
        record = stream.read(_read_varint(stream) or 0)
        if record_type == _XLSB_SHARED_STRING:
            string_sizes.append(len(record) // 2)  # UTF-16
            yield CELL_OVERHEAD_BYTES
        elif record_type == _XLSB_MERGED_RANGE:
            features.has_merged_cells = True
        elif record_type == _XLSB_ROW:
            row_number = int.from_bytes(record[:4], "little") + 1
        elif record_type in _XLSB_VALUE_CELLS:
            column_number = int.from_bytes(record[:4], "little") + 1
            yield CELL_OVERHEAD_BYTES + extent.include_cell(row_number, column_number)
            if record_type == _XLSB_STRING_CELL:
                yield _get_string_size(string_sizes, int.from_bytes(record[8:12], "little"))


def _read_varint(stream: IO[bytes]) -> int | None:
    value = 0
    for shift in range(0, 28, 7):
        if not (byte := stream.read(1)):
            return None
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return value


def _measure_xls_strings(records: list[bytes]) -> Iterator[int]:
    """Each shared string's size. A string that continues in the next record repeats its flags."""
    remaining = iter(records)
    record, offset = next(remaining), 8
    while True:
        while offset >= len(record):
            offset -= len(record)
            if not (record := next(remaining, b"")):
                return
        length, flags = struct.unpack_from("<HB", record, offset)
        offset += 3
        trailer_size = 0
        # Formatting runs, then phonetic data: their counts precede the text, and they follow it.
        for flag, field_size, item_size in ((8, 2, 4), (4, 4, 1)):
            if flags & flag:
                count = int.from_bytes(record[offset : offset + field_size], "little")
                trailer_size += count * item_size
                offset += field_size
        yield length * (character_size := 1 + (flags & 1))
        while length > (available := (len(record) - offset) // character_size):
            if not (record := next(remaining, b"")):
                return
            length, character_size, offset = length - available, 1 + (record[0] & 1), 1
        offset += length * character_size + trailer_size
