"""Detection of a text file's delimiter and quoting, and conversion to standard quoting."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from triage_app.core.readers.columns import HEADER_SEARCH_ROWS
from triage_app.core.readers.header_row import count_standard_names, find_header_row
from triage_model.errors import TriageError

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 2 * HEADER_SEARCH_ROWS
_CHUNK_CHARACTERS = 2_000_000
# `csv` would drop the backslash of any other sequence, such as "\n".
_LITERAL_BACKSLASH_REGEX = re.compile(r"""(\\[\\"'\n])|\\""")

# Keyword arguments of `csv.reader`.
QuotingOptions = dict[str, Any]


def detect_dialect(sample: str) -> tuple[type[csv.Dialect], QuotingOptions]:
    """Return the dialect of `sample`, and how its quoting differs from RFC 4180, if it does."""
    lines = [line[:10_000] for line in sample.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    candidates = [mark for mark in DELIMITERS if any(mark in line for line in lines)] or [","]
    _, header, best_delimiter = max(
        (_evaluate_delimiter(lines, candidate) for candidate in candidates), key=itemgetter(0)
    )

    class Dialect(csv.excel):
        delimiter = best_delimiter
        skipinitialspace = header.count(f"{delimiter} ") == header.count(delimiter) > 0

    return Dialect, _detect_quoting(sample, header, Dialect)


def convert_quoting(
    chunks: Iterable[str], dialect: type[csv.Dialect], quoting: QuotingOptions, file_name: str
) -> Iterator[str]:
    """Yield the rows of `chunks`, which use `quoting`, as chunks with RFC 4180 quoting."""
    output = io.StringIO()
    writer = csv.writer(output, dialect, lineterminator="\n")
    row_count = 0
    try:
        for row in _read_rows(chunks, dialect, quoting):
            writer.writerow(row)
            row_count += 1
            if output.tell() > _CHUNK_CHARACTERS:
                yield output.getvalue()
                output.seek(0)
                output.truncate()
    except csv.Error:
        style = "single quotes" if "quotechar" in quoting else "backslash-escaped quotes"
        raise TriageError(
            f"{file_name}, row {row_count + 1}: the file uses {style}, but a quote mark in this "
            "row is not escaped: export it again with standard double quotes."
        ) from None
    yield output.getvalue()


def _evaluate_delimiter(lines: Sequence[str], delimiter: str) -> tuple[tuple[int, ...], str, str]:
    """Return a sort key for `delimiter`, the header line that it implies, and `delimiter`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line_numbers = zip(*((row, reader.line_num) for row in reader), strict=True)
    index = find_header_row(rows)
    width = len(rows[index])
    matching_count = sum(len(row) == width > 1 for row in rows[index:])
    header = " ".join(lines[line_numbers[index - 1] if index else 0 : line_numbers[index]])
    return (count_standard_names(rows[index]), matching_count, width), header, delimiter


def _detect_quoting(sample: str, header: str, dialect: type[csv.Dialect]) -> QuotingOptions:
    delimiter = re.escape(dialect.delimiter)
    escaped: QuotingOptions = {"escapechar": "\\"}
    if re.fullmatch(rf"'.*'{delimiter} ?'.*'{delimiter}?", header):
        return {"quotechar": "'"} | (escaped if "\\'" in sample else {})
    # Standard quoting writes a backslash and a quote mark as \"".
    if (
        re.search(rf'\\"(?:[^"{delimiter}\n]|"[{delimiter}\n])', sample)
        and not _is_parsable(sample, dialect, {})
        and _is_parsable(sample, dialect, escaped)
    ):
        return escaped
    if dialect.delimiter in "\t|" and '"' in sample:
        lines = list(filter(None, sample[max(sample.find(header), 0) :].split("\n")))
        is_one_row_per_line = len({line.count(dialect.delimiter) for line in lines}) == 1
        if is_one_row_per_line and not (
            all(_is_valid_line(line, dialect) for line in lines[:-1])
            and _is_parsable(lines[-1], dialect, {})
        ):
            return {"quoting": csv.QUOTE_NONE}
    return {}


def _is_valid_line(line: str, dialect: type[csv.Dialect]) -> bool:
    try:
        list(csv.reader([line], dialect, strict=True))
    except csv.Error:
        return False
    return True


def _is_parsable(sample: str, dialect: type[csv.Dialect], quoting: QuotingOptions) -> bool:
    try:
        list(_read_rows([sample], dialect, quoting))
    except csv.Error as error:
        return "end of data" in str(error)  # `sample` may end inside a cell
    return True


def _read_rows(
    chunks: Iterable[str], dialect: type[csv.Dialect], quoting: QuotingOptions
) -> Iterator[list[str]]:
    if "escapechar" in quoting:
        chunks = (
            _LITERAL_BACKSLASH_REGEX.sub(lambda match: match[1] or r"\\", chunk) for chunk in chunks
        )
    lines = (line for chunk in chunks for line in io.StringIO(chunk))
    return csv.reader(lines, dialect, strict=True, **quoting)
