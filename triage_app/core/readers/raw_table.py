"""A table of text cells, independent of the file format."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.formatting import quote_excerpt
from triage_app.core.readers import limits
from triage_app.core.readers.columns import (
    CART_TEXT_COLUMN,
    HEADER_SEARCH_ROWS,
    is_export,
    label_coded_headers,
    normalize_header,
)
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.formula_guard import unescape_formulas
from triage_app.core.readers.non_data_rows import find_non_data_rows, find_repeated_headers
from triage_model.array_types import BoolArray, IntArray
from triage_model.data.text_cleaning import copy_to_system_pool
from triage_model.errors import TriageError
from triage_model.progress import Progress

TEXT_TYPE = pa.large_string()
BLOCK_ROWS = 1024
# Ends a block of long rows early, so that limits are checked before much is copied.
MAX_BLOCK_BYTES = 16_000_000


@dataclass(frozen=True)
class RowBlock:
    """Consecutive rows as one array per column, with their spreadsheet row numbers."""

    columns: list[pa.Array]
    row_numbers: IntArray
    fraction_read: float

    def filter_rows(self, mask: BoolArray) -> "RowBlock":
        if mask.all():
            return self
        return RowBlock(
            [cells.filter(mask) for cells in self.columns],
            self.row_numbers[mask],
            self.fraction_read,
        )


@dataclass(frozen=True)
class RawTable:
    """Text cells under unique headers. `decimal_separator` is the format's default, if any."""

    cells: pa.Table
    row_numbers: IntArray
    warning_log: ParseWarningLog
    decimal_separator: str | None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, header: str) -> pa.ChunkedArray:
        return self.cells[header]

    def filter_rows(self, mask: BoolArray) -> "RawTable":
        if mask.all():
            return self
        return replace(self, cells=self.cells.filter(mask), row_numbers=self.row_numbers[mask])

    def report_cells(self, mask: BoolArray, header: str, message: str) -> None:
        """Log a warning for each cell in `mask`. `{}` in `message` is replaced with the cell."""
        if mask.any():
            excerpts = pc.utf8_slice_codeunits(self[header].filter(mask), 0, 100)
            for row, excerpt in zip(self.row_numbers[mask], excerpts, strict=True):
                self.warning_log.add_warning(
                    message, int(row), header, quote_excerpt(excerpt.as_py())
                )


class TableReader:
    """A single-use reader of a table whose header is already parsed."""

    def __init__(
        self,
        warning_log: ParseWarningLog,
        header: Sequence[str],
        blocks: Iterator[RowBlock],
        max_bytes: int,
        decimal_separator: str | None = ".",
        sheet_names: tuple[str, ...] = (),
    ) -> None:
        self.sheet_names = sheet_names
        self.name = warning_log.file_name
        if len(header) > limits.MAX_COLUMNS:
            raise TriageError(
                f"{self.name} has more than the limit of {limits.MAX_COLUMNS:,} columns."
            )
        if not "".join(header).strip():
            raise TriageError(f"{self.name} has no header in its first {HEADER_SEARCH_ROWS} rows.")
        self._warning_log = warning_log
        self._blocks = blocks
        self._max_bytes = max_bytes
        self._decimal_separator = decimal_separator
        self.raw_headers = [" ".join(name.split()) for name in header]
        self._has_escaped_formulas = is_export(self.raw_headers)
        if self._has_escaped_formulas:
            self.raw_headers = unescape_formulas(pa.array(self.raw_headers)).to_pylist()
        self.headers: list[str] = []
        for position, raw_header in enumerate(self.raw_headers, 1):
            name = raw_header or f"Column {position}"
            while name in self.headers:
                name = f"{name} ({position})"
            self.headers.append(name)

    @property
    def encoding(self) -> str | None:
        """The codec of a text file, as far as it has been read."""
        return self._warning_log.encoding

    @property
    def guessed_encoding(self) -> str | None:
        """The label of `encoding`, if it was neither given nor Unicode."""
        return self._warning_log.encoding_label if self._warning_log.is_encoding_guessed else None

    def read_table(
        self, max_rows: int, progress: Progress, *, first_block_only: bool = False
    ) -> RawTable:
        """Read a table of applications, without its further headers, totals and footers."""
        table = self.read_all_rows(max_rows, progress, first_block_only=first_block_only)
        is_kept = np.ones(len(table), bool)
        for index, message, is_dropped in find_non_data_rows(table.cells, table.row_numbers):
            table.warning_log.add_warning(message, int(table.row_numbers[index]))
            is_kept[index] = not is_dropped
        # Qualtrics heads its columns with codes, and has their questions in the first row.
        if len(table) and not is_kept[0]:
            questions = [cells[0].as_py() for cells in table.cells.columns]
            headers = label_coded_headers(table.cells.column_names, questions)
            table = replace(table, cells=table.cells.rename_columns(headers))
        return table.filter_rows(is_kept)

    def read_all_rows(
        self, max_rows: int, progress: Progress, *, first_block_only: bool = False
    ) -> RawTable:
        """Read the non-blank rows. Raises `TriageError` past `max_rows` or a size limit."""
        blocks, total_bytes = [], 0
        with wrap_read_errors(self.name):
            for block in self._blocks:
                total_bytes += sum(cells.nbytes for cells in block.columns)
                self._check_limits(block, max_rows, total_bytes)
                nonblank_block = block.filter_rows(
                    ~find_blank_rows(block.columns, len(block.row_numbers))
                )
                blocks.append(
                    replace(
                        nonblank_block,
                        columns=list(map(copy_to_system_pool, nonblank_block.columns)),
                    )
                )
                progress.report_stage(f"Reading {self.name}", block.fraction_read)
                if first_block_only and len(nonblank_block.row_numbers):
                    break
        columns = {}
        for position, header in enumerate(self.headers):
            chunks = [block.columns[position] for block in blocks]
            columns[header] = pa.chunked_array(
                map(unescape_formulas, chunks) if self._has_escaped_formulas else chunks, TEXT_TYPE
            )
        rows = np.concatenate([np.empty(0, int), *(block.row_numbers for block in blocks)])
        table = RawTable(pa.table(columns), rows, self._warning_log, self._decimal_separator)
        return self._drop_empty_columns(self._apply_repeated_headers(table))

    def _check_limits(self, block: RowBlock, max_rows: int, total_bytes: int) -> None:
        if total_bytes > self._max_bytes:
            raise create_size_limit_error(self.name, self._max_bytes)
        if len(block.row_numbers) and block.row_numbers[-1] > max_rows + 1:
            raise TriageError(f"{self.name} has more than the limit of {max_rows:,} rows.")
        for header, cells in zip(self.headers, block.columns, strict=True):
            # An export joins a cart's lines in one cell.
            max_cell_bytes = (
                limits.MAX_ROW_BYTES
                if self._has_escaped_formulas and header == CART_TEXT_COLUMN
                else limits.MAX_CELL_BYTES
            )
            for row in block.row_numbers[pc.binary_length(cells).to_numpy() > max_cell_bytes]:
                raise TriageError(
                    f"{self.name}, row {row}, column {header}: the cell is longer than the limit "
                    f"of {max_cell_bytes:,} bytes."
                )

    def _apply_repeated_headers(self, table: RawTable) -> RawTable:
        """Remove the headers of concatenated tables, and align the rows below each one."""
        repeats = list(find_repeated_headers(table.cells, self.raw_headers))
        if not repeats:
            return table
        keys = list(map(normalize_header, self.raw_headers))
        indices = [index for index, _ in repeats]
        sections = [table.cells.slice(0, indices[0])]
        for (index, row), end in zip(repeats, [*indices[1:], len(table)], strict=True):
            section = table.cells.slice(index + 1, end - index - 1)
            row_keys = list(map(normalize_header, row))
            sources = list(range(len(keys)))
            # A header that is new in its position renames that column, unless the column moved.
            for target, key in enumerate(keys):
                if key and row_keys[target] != key and key in row_keys:
                    sources[target] = row_keys.index(key)
                elif row_keys[target] != key and row_keys[target] and row_keys[target] in keys:
                    sources[target] = -1
            message = "the row repeats the header and was left out"
            if row_keys != keys:
                message = "the row is a second header: the rows below it were read by its names"
            table.warning_log.add_warning(message, int(table.row_numbers[index]))
            empty = pa.repeat(pa.scalar("", TEXT_TYPE), len(section))
            columns = [section.column(source) if source >= 0 else empty for source in sources]
            sections.append(pa.table(columns, section.column_names))
        row_numbers = np.delete(table.row_numbers, indices)
        return replace(table, cells=pa.concat_tables(sections), row_numbers=row_numbers)

    def _drop_empty_columns(self, table: RawTable) -> RawTable:
        """Remove empty unnamed columns, and report other unnamed or repeated ones."""
        last_named = max(
            (position for position, name in enumerate(self.raw_headers) if name), default=0
        )
        for position, (raw_header, header) in enumerate(
            zip(self.raw_headers, self.headers, strict=True)
        ):
            if not raw_header:
                is_filled = ~is_blank(table[header])
                if not is_filled.any():
                    table = replace(table, cells=table.cells.drop_columns(header))
                elif position > last_named:
                    table.report_cells(
                        is_filled, header, "{} has no header: check for shifted cells"
                    )
                continue
            if raw_header != header:
                table.warning_log.add_warning(
                    "{} has the same name, so this column's number was added to it",
                    None,
                    header,
                    quote_excerpt(raw_header),
                )
        return table


def group_into_blocks(
    rows: Iterable[tuple[int, Sequence[str], float]], column_count: int
) -> Iterator[RowBlock]:
    """Group (row number, cells, fraction read) tuples into blocks, padded to `column_count`."""
    rows = iter(rows)
    while True:
        block_rows, character_count = [], 0
        for row in islice(rows, BLOCK_ROWS):
            block_rows.append(row)
            if (character_count := character_count + sum(map(len, row[1]))) > MAX_BLOCK_BYTES:
                break
        if not block_rows:
            return
        row_numbers, cells, fractions_read = zip(*block_rows, strict=True)
        columns = zip_longest([""] * column_count, *cells, fillvalue="")
        yield RowBlock(
            [pa.array(column[1:], TEXT_TYPE) for column in columns],
            np.array(row_numbers),
            fractions_read[-1],
        )


def to_bool_array(cells: pa.Array | pa.ChunkedArray) -> BoolArray:
    """Copy an Arrow boolean array to a writable NumPy array."""
    return np.array(cells.to_numpy(zero_copy_only=False), bool)


def is_blank(cells: pa.Array | pa.ChunkedArray) -> BoolArray:
    """Return a mask of the cells that are empty or contain only whitespace."""
    return to_bool_array(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)))


def find_blank_rows(columns: Iterable[pa.Array | pa.ChunkedArray], row_count: int) -> BoolArray:
    """Return a mask of the rows that are blank in all `columns`."""
    is_blank_row = np.ones(row_count, bool)
    for cells in columns:
        if is_blank_row.any():
            is_blank_row &= is_blank(cells)
    return is_blank_row


def create_size_limit_error(file_name: str, max_bytes: int) -> TriageError:
    """Return the error for a file with more than `max_bytes` of text."""
    return TriageError(
        f"{file_name} holds more than its limit of {max_bytes // 10**6:,} MB of text."
    )


@contextmanager
def wrap_read_errors(file_name: str, *extra_error_types: type[BaseException]) -> Iterator[None]:
    """Convert I/O and decoding errors to a `TriageError` that names `file_name`."""
    try:
        yield
    except (
        OSError,
        EOFError,
        UnicodeError,
        BadZipFile,
        ZlibError,
        pa.ArrowException,
        *extra_error_types,
    ) as error:
        if isinstance(error, OSError) and error.errno:
            raise TriageError(f"{file_name} could not be read: {error.strerror}.") from error
        raise TriageError(
            f"{file_name} is damaged or cut short: save or download it again."
        ) from error
