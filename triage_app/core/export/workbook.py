"""Formatted Excel output."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rustpy_xlsxwriter import Format, write_worksheet

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.readers.dates import EXCEL_EPOCH_SECONDS, SECONDS_PER_DAY
from triage_app.core.readers.formula_guard import escape_guards
from triage_model.errors import TriageError
from triage_model.progress import JobCancelledError, Progress

MAX_SHEET_ROWS = 1_048_575
MAX_CELL_CHARS = 32_767
CHUNK_ROWS = 128  # the writer holds the GIL for one chunk at a time
MIN_COLUMN_WIDTH_CHARS, MAX_COLUMN_WIDTH_CHARS = 8, 50
CELL_WRITE_PROGRESS_FRACTION = 0.35
TYPICAL_COMPRESSION_RATIO = 2.2

# Input columns are text. Only formats that round-trip through Excel are converted to values.
NUMBER_PATTERN = r"^(-?[1-9]\d{0,8}|0|-?(0|[1-9]\d{0,8})\.\d{0,5}[1-9])$"
TIMESTAMP_PATTERN = r"^(19[89]|20\d)\d-\d\d-\d\d \d\d:\d\d:\d\d$"
ID_HEADER_REGEX = re.compile(r"(?i:(^|[\W_])id)$|I[dD]$")

HEADER_COLOR = "#E8ECF1"
CURRENCY_FORMAT = "#,##0.00"
NUMBER_FORMATS_BY_HEADER = {
    "approval_probability": "0.0%",
    "resource_mean_price": CURRENCY_FORMAT,
    "resource_total_cost": CURRENCY_FORMAT,
}


def write_workbook(table: pa.Table, file: BinaryIO, file_name: str, progress: Progress) -> None:
    """Stream `table` to `file`. Raises `TriageError`, naming `file_name`, past Excel's limits."""
    table = pa.table(
        [_escape_column(cells) if _is_text(cells) else cells for cells in table.columns],
        escape_guards(pa.array(table.column_names)).to_pylist(),
    )
    _check_limits(table, file_name)
    with TemporaryDirectory(ignore_cleanup_errors=True) as temp_directory:
        writer = _WorksheetWriter(table, Path(temp_directory, "export.xlsx"), file_name, progress)
        try:
            # Compression has no callback, so it can only be abandoned.
            call_cancellable(writer.write_file, writer.report_progress)
        finally:
            writer.is_abandoned = True
        progress.report_stage("Packing the workbook", 1)
        with writer.path.open("rb") as temp_file:
            shutil.copyfileobj(temp_file, file)


class _WorksheetWriter:
    """Writes `table` to `path` on one thread, while another thread reports its progress."""

    def __init__(self, table: pa.Table, path: Path, file_name: str, progress: Progress) -> None:
        self.path, self.is_abandoned = path, False
        self._file_name, self._progress = file_name, progress
        self._written_row_count = 0
        self._expected_bytes = table.nbytes / TYPICAL_COMPRESSION_RATIO + 1
        self._formats: list[Format] = []
        self._widths: list[float] = []
        columns = []
        for header in table.column_names:
            progress.report_stage("Writing the workbook", 0)
            cells, cell_format = _infer_column_type(header, table[header])
            columns.append(cells)
            self._formats.append(cell_format)
            self._widths.append(_compute_column_width(header, table[header]))
        self._table = pa.table(columns, table.column_names)

    def write_file(self) -> None:
        header_format = Format().set_bold().set_background_color(HEADER_COLOR)
        try:
            write_worksheet(
                pa.RecordBatchReader.from_batches(self._table.schema, self._iter_chunks()),
                str(self.path),
                sheet_name="Applications",
                freeze_row=1,
                freeze_col=2,
                autofilter=True,
                column_widths=self._widths,
                column_formats=self._formats,
                header_format=header_format.set_border_bottom("thin").set_quote_prefix(),
            )
        except BaseException as error:  # a full disk raises PanicException, which is no Exception
            raise TriageError(
                f"{self._file_name} could not be written: check that {gettempdir()} has free "
                f"space, or export as CSV ({error})."
            ) from None
        finally:
            if self.is_abandoned:
                shutil.rmtree(self.path.parent, ignore_errors=True)

    def report_progress(self) -> None:
        if self._written_row_count < len(self._table):
            fraction = CELL_WRITE_PROGRESS_FRACTION * self._written_row_count / len(self._table)
            self._progress.report_stage("Writing the workbook", fraction)
        else:
            size = self.path.stat().st_size if self.path.exists() else 0
            progress = self._progress.create_subrange(CELL_WRITE_PROGRESS_FRACTION, 1)
            progress.report_stage("Packing the workbook", min(size / self._expected_bytes, 1))

    def _iter_chunks(self) -> Iterator[pa.RecordBatch]:
        for chunk in self._table.to_batches(CHUNK_ROWS):
            if self.is_abandoned:
                raise JobCancelledError
            yield chunk
            self._written_row_count += len(chunk)


def _escape_column(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array(map(escape_guards, cells.chunks), cells.type)


def _infer_column_type(header: str, cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Format]:
    """Return the column as text or numbers, and its cell format."""
    if ID_HEADER_REGEX.search(header):
        return cells, Format().set_num_format("@")
    if _is_text(cells):
        for pattern, data_type in (
            (NUMBER_PATTERN, pa.float64()),
            (TIMESTAMP_PATTERN, pa.timestamp("s")),
        ):
            is_empty = pc.equal(cells, "")
            if pc.all(pc.or_(is_empty, pc.match_substring_regex(cells, pattern))).as_py():
                with suppress(pa.ArrowInvalid):  # such as 30 February
                    cells = pc.if_else(is_empty, None, cells).cast(data_type)
                break
    if pa.types.is_timestamp(cells.type):
        seconds = pc.subtract(cells.cast(pa.int64()), EXCEL_EPOCH_SECONDS).cast(pa.float64())
        zone = ' "UTC"' if cells.type.tz else ""
        date_format = Format().set_num_format(f"yyyy-mm-dd hh:mm:ss{zone}")
        return pc.divide(seconds, SECONDS_PER_DAY), date_format
    if _is_text(cells):
        return cells, Format().set_quote_prefix()  # stays text even when the cell is edited
    if number_format := NUMBER_FORMATS_BY_HEADER.get(header):
        return cells, Format().set_num_format(number_format)
    return cells, Format()


def _compute_column_width(header: str, cells: pa.ChunkedArray) -> int:
    max_length = 24 if pa.types.is_timestamp(cells.type) else MIN_COLUMN_WIDTH_CHARS
    if _is_text(cells):
        max_length = max(max_length, pc.max(pc.binary_length(cells)).as_py() or 0)
    return min(max(max_length, len(header) + 2) + 2, MAX_COLUMN_WIDTH_CHARS)


def _is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _check_limits(table: pa.Table, file_name: str) -> None:
    if len(table) > MAX_SHEET_ROWS:
        raise TriageError(
            f"{file_name} cannot be written: Excel holds {MAX_SHEET_ROWS:,} rows and the list has "
            f"{len(table):,}; export fewer, or export as CSV."
        )
    for header, cells in zip(table.column_names, table.columns, strict=True):
        sizes = pc.binary_length(cells).fill_null(0).to_numpy() if _is_text(cells) else np.zeros(0)
        for row in np.flatnonzero(sizes > MAX_CELL_CHARS).tolist():
            if len(cells[row].as_py().encode("utf-16-le")) > 2 * MAX_CELL_CHARS:
                raise TriageError(
                    f"{file_name} cannot be written: {header} of “{table['id'][row]}” is longer "
                    f"than the {MAX_CELL_CHARS:,} characters that an Excel cell holds; "
                    "export as CSV."
                )
