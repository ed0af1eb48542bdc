"""CSV and TSV output with formula escaping."""

import csv
import io
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from triage_app.core.export.sorted_view import SortedTableView
from triage_app.core.formatting import CONTROL_PATTERN
from triage_app.core.readers.formula_guard import escape_formulas
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import NULL_PROGRESS, Progress

_MAX_BUFFERED_CHUNKS = 2


def write_delimited(
    table_view: SortedTableView,
    stream: BinaryIO,
    progress: Progress = NULL_PROGRESS,
    delimiter: str = ",",
    *,
    replace_controls: bool = False,
) -> None:
    """Write `table_view` as UTF-8, escaping cells that a spreadsheet would run as formulas.

    `replace_controls` replaces control characters with spaces, for output to a terminal.
    """
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter).writerow(
        _escape_formulas(
            pa.array(table_view.table.column_names), delimiter, replace_controls
        ).to_pylist()
    )
    stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)

    def encode_chunk(start: int) -> pa.Buffer:
        table = table_view.take_chunk(start)
        columns = [
            _escape_formulas(cells.chunk(0), delimiter, replace_controls) for cells in table.columns
        ]
        # Buffered, so that a full disk or a closed pipe raises `OSError` and not an Arrow error.
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), buffer, options)
        return buffer.getvalue()

    starts = table_view.chunk_starts
    for index in range(0, len(starts), _MAX_BUFFERED_CHUNKS):
        group = starts[index : index + _MAX_BUFFERED_CHUNKS]
        subrange = progress.create_subrange(index / len(starts), (index + len(group)) / len(starts))
        for encoded in map_in_threads(encode_chunk, group, subrange, "Writing the list"):
            stream.write(encoded)
    progress.report_stage("Writing the list", 1)


def _escape_formulas(cells: pa.Array, delimiter: str, replace_controls: bool) -> pa.Array:
    if pa.types.is_timestamp(cells.type):  # Arrow needs a time zone database, even for UTC
        return pc.utf8_replace_slice(cells.cast(pa.timestamp("s")).cast(pa.string()), 19, 19, "Z")
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells
    if replace_controls and pc.any(pc.match_substring_regex(cells, CONTROL_PATTERN)).as_py():
        cells = pc.replace_substring_regex(cells, r"\r\n?", "\n")
        cells = pc.replace_substring_regex(cells, CONTROL_PATTERN, " ")
    return escape_formulas(cells, delimiter)
