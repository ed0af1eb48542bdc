"""CSV and TSV input, parsed in blocks so that a large file is never in memory twice."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from triage_app.core.formatting import quote_excerpt
from triage_app.core.readers import limits
from triage_app.core.readers.columns import HEADER_SEARCH_ROWS, guess_column, is_export
from triage_app.core.readers.decoding import iter_decoded_chunks
from triage_app.core.readers.diagnostics import ParseWarningLog
from triage_app.core.readers.dialects import convert_quoting, detect_dialect
from triage_app.core.readers.header_row import find_header_row
from triage_app.core.readers.raw_table import (
    TEXT_TYPE,
    RowBlock,
    TableReader,
    group_into_blocks,
)
from triage_app.core.readers.stray_quotes import StrayQuoteDetector
from triage_model.errors import TriageError

csv.field_size_limit(limits.MAX_ROW_BYTES * 4)

# Pairs of text, in complete lines, and the fraction of the file read so far.
TextChunks = Iterator[tuple[str, float]]


def create_delimited_reader(
    stream: IO[bytes],
    raw_file: IO[bytes],
    file_bytes: int,
    file_name: str,
    max_bytes: int,
    encoding: str | None = None,
) -> TableReader:
    """Return a reader of `stream`, which is `raw_file` or its decompressed content.

    The position in `raw_file`, of `file_bytes` bytes, gives the progress. `max_bytes` limits
    `stream`. `encoding` is detected if it is None.
    """
    warning_log = ParseWarningLog(file_name)
    chunks = iter_decoded_chunks(stream, encoding, warning_log, max_bytes)
    # Excel interprets a `sep=` line, and neither displays nor numbers it.
    first_chunk = re.sub(r'\A\ufeff*("?sep=.*\n)?', "", next(chunks, ""))
    if not first_chunk.strip():
        raise TriageError(f"{file_name} is empty.")
    dialect, quoting = detect_dialect(first_chunk)
    if quoting:
        chunks = convert_quoting(chain([first_chunk], chunks), dialect, quoting, file_name)
        first_chunk = next(chunks)
    head = list(islice(csv.reader(io.StringIO(first_chunk), dialect), HEADER_SEARCH_ROWS * 2))
    header_index = find_header_row(head)
    header = head[header_index]
    body = [row for row in head[header_index + 1 :] if len(row) > 1]
    if _has_row_names(header, body):
        header.insert(0, "")
    # Some programs end every row but the header with a separator.
    elif body and all(len(row) == len(header) + 1 and not row[-1].strip() for row in body):
        header.append("")
    parser = _DelimitedParser(dialect, header, header_index + 1, warning_log)
    blocks = parser.iter_blocks(
        (text, raw_file.tell() / file_bytes) for text in chain([first_chunk], chunks)
    )
    # Spreadsheets do not use the comma as a delimiter where it is the decimal separator.
    decimal_separator = "." if dialect.delimiter == "," or is_export(header) else None
    return TableReader(warning_log, header, blocks, max_bytes, decimal_separator)


def _has_row_names(header: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Return whether each row starts with a number that has no header, as R writes them."""
    if len(body) < 2 or any(len(row) != len(header) + 1 or not row[0].isdigit() for row in body):
        return False
    if guess_column(header[0]) == "id":  # the numbers may be the ids
        return all(re.fullmatch(r"\S*\d\S*", row[1]) for row in body)
    return any(row[-1].strip() for row in body) and len({row[0] for row in body}) == len(body)


class _DelimitedParser:
    """Parses text chunks into blocks of data rows, and logs ragged rows."""

    def __init__(
        self,
        dialect: type[csv.Dialect],
        header: Sequence[str],
        header_row: int,
        warning_log: ParseWarningLog,
    ) -> None:
        self._dialect = dialect
        self._header = header
        self._header_row = header_row
        self._warning_log = warning_log
        self._column_count = len(header)
        self._named_column_count = max(
            (number for number, name in enumerate(header, 1) if name.strip()), default=0
        )
        # An appended line that always has too many cells. If the chunk ends inside a quoted cell,
        # this line closes the cell and exposes the incomplete row, which the next chunk continues.
        self._sentinel_line = 'x"' + dialect.delimiter * self._column_count
        self._rows_read = self._ragged_row_count = 0
        self._detector = StrayQuoteDetector(dialect, self._column_count)

    def iter_blocks(self, text_chunks: TextChunks) -> Iterator[RowBlock]:
        incomplete_row = ""
        for text, fraction_read in text_chunks:
            text = incomplete_row + text
            first_row, ragged_count = self._rows_read + 1, self._ragged_row_count
            if self._column_count * text.count("\n") > limits.MAX_SHEET_CELLS:
                raise TriageError(
                    f"{self._warning_log.file_name} has too many rows that are empty or cut short."
                )
            block, incomplete_row = self._parse_chunk(text, fraction_read)
            # The block lacks the header, the unfinished row's raw text and some ragged rows.
            is_partial = first_row <= self._header_row or self._ragged_row_count > ragged_count
            is_rewritten = bool(incomplete_row) and self._dialect.skipinitialspace
            if is_partial or is_rewritten or self._detector.may_contain_rows(block.columns):
                self._check_stray_quotes(text, first_row)
            yield block
            if len(incomplete_row) > limits.MAX_ROW_BYTES:
                break
        if incomplete_row:
            raise TriageError(
                f"{self._warning_log.file_name}, row {self._rows_read + 1}: "
                "a quote mark opens a cell and is "
                "not closed, so the file may have been cut off."
            )

    def _parse_chunk(self, text: str, fraction_read: float) -> tuple[RowBlock, str]:
        if self._dialect.skipinitialspace:  # not supported by Arrow
            text = self._strip_spaces_after_delimiters(text + self._sentinel_line)
        else:
            text += self._sentinel_line
        ragged_rows: list[pyarrow.csv.InvalidRow] = []

        def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
            if self._ragged_row_count + len(ragged_rows) <= limits.MAX_RAGGED_ROWS + 1:
                ragged_rows.append(row)
            return "skip"

        names = [str(index) for index in range(self._column_count)]
        data = pa.scalar(text + "\n", TEXT_TYPE).as_buffer()
        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=data.size, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=collect_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, TEXT_TYPE)
            ),
        )
        last_row = ragged_rows.pop()
        self._ragged_row_count += len(ragged_rows)
        if self._ragged_row_count > limits.MAX_RAGGED_ROWS:
            raise TriageError(
                f"{self._warning_log.file_name} has more than the limit of "
                f"{limits.MAX_RAGGED_ROWS:,} rows with "
                "another number of cells than its header."
            )
        row_offset = self._rows_read
        self._rows_read += last_row.number - 1
        row_numbers = (
            np.delete(np.arange(1, last_row.number), [row.number - 1 for row in ragged_rows])
            + row_offset
        )
        columns = [
            cells.chunk(0) if len(cells) else pa.array([], TEXT_TYPE) for cells in table.columns
        ]
        block = RowBlock(columns, row_numbers, fraction_read).filter_rows(
            row_numbers > self._header_row
        )
        repaired_blocks = group_into_blocks(
            self._iter_repaired_rows(ragged_rows, row_offset, fraction_read), self._column_count
        )
        return _merge_blocks([block, *repaired_blocks]), last_row.text.removesuffix(
            self._sentinel_line
        )

    def _strip_spaces_after_delimiters(self, text: str) -> str:
        """Rewrite `text` without the space after each delimiter."""
        *rows, last_row = csv.reader(io.StringIO(text), self._dialect)
        output = io.StringIO()
        writer = csv.writer(output, self._dialect, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(rows)
        if last_row != self._sentinel_line.split(self._dialect.delimiter):
            writer.writerow(last_row[: -self._column_count])
            return output.getvalue().removesuffix('x"\n') + self._sentinel_line
        return output.getvalue() + self._sentinel_line

    def _iter_repaired_rows(
        self, ragged_rows: Sequence[pyarrow.csv.InvalidRow], row_offset: int, fraction_read: float
    ) -> Iterator[tuple[int, Sequence[str], float]]:
        """Yield the ragged rows whose cells are probably in the correct columns."""
        for row in ragged_rows:
            number = row_offset + row.number
            cells = next(csv.reader([row.text], self._dialect), [])
            if number <= self._header_row or not "".join(cells).strip():
                continue
            overflow = "".join(cells[self._column_count :]).strip()
            is_kept = not overflow and len(cells) >= min(2, self._named_column_count)
            if not (is_kept and self._named_column_count <= len(cells) <= self._column_count):
                outcome = "check its values" if is_kept else "it was left out"
                lines = row.text.count("\n") + 1
                span = f" over {lines:,} lines" if lines > 1 else ""
                shape = f"{len(cells):,}{span} where the header has {self._named_column_count:,}"
                self._warning_log.add_warning(
                    f"the row's number of cells is {{}}, so {outcome}", number, None, shape
                )
            if is_kept:
                yield number, cells[: self._column_count], fraction_read

    def _check_stray_quotes(self, text: str, first_row: int) -> None:
        """Raise `TriageError` for a cell that contains rows, and log a cell that may."""
        for quote in self._detector.find_stray_quotes(text):
            row = first_row + quote.row_index
            if quote.is_conclusive:
                raise TriageError(
                    f"{self._warning_log.file_name}, row {row}: "
                    f"a stray quote mark before {quote_excerpt(quote.text)} "
                    "merges the next rows into one cell: delete it in a text editor."
                )
            column = self._header[min(quote.column_index, self._column_count - 1)]
            message = "the cell seems to hold the next rows: look for a stray quote mark"
            self._warning_log.add_warning(message, row, column)


def _merge_blocks(blocks: Sequence[RowBlock]) -> RowBlock:
    if len(blocks) == 1:
        return blocks[0]
    rows = np.concatenate([block.row_numbers for block in blocks])
    order = np.argsort(rows)
    parts = zip(*(block.columns for block in blocks), strict=True)
    return RowBlock(
        [pa.concat_arrays(part).take(order) for part in parts], rows[order], blocks[0].fraction_read
    )
