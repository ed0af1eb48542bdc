"""Valid tables round-trip in every format; arbitrary bytes give a batch or a `TriageError`."""

import csv
import gzip
import io
import tempfile
import zipfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_app.core.readers import decoding, read_batch, read_file_preview, read_labels
from triage_model.errors import TriageError

HEADER = [
    "id",
    "project_title",
    "project_essay_1",
    "project_essay_2",
    "school_state",
    "project_submitted_datetime",
    "teacher_number_of_previously_posted_projects",
]
CART_HEADER = ["id", "description", "quantity", "price"]
WORDS = [
    "books",
    "None",
    "NA",
    "café",
    "don\u2019t",
    '12"',
    '"',
    "a,",
    ";",
    "x\ny",
    "x\ty",
    "=1",
    "€",
]
DATE_FORMATS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%dT%H:%M:%S.250-05:00",
    "%Y/%m/%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d %b %Y %H:%M:%S UTC",
    "%A, %B %d, %Y at %I:%M:%S %p",
]
PRICE_FORMATTERS = [
    str,
    "${:,.2f}".format,
    lambda price: f"{price:,.2f} €".translate(str.maketrans(",.", ".,")),
]


def make_settings(example_count):
    return settings(derandomize=True, deadline=None, database=None, max_examples=example_count)


TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join)
ITEMS = st.tuples(
    TEXTS, st.integers(1, 2000), st.integers(1, 500_000).map(lambda cents: cents / 100)
)
TIMES = st.datetimes(datetime(2000, 1, 1), datetime(2040, 1, 1))
APPLICATIONS = st.tuples(
    TEXTS,
    TEXTS | st.just(""),
    TEXTS,
    st.sampled_from(["CA", "NY", ""]),
    TIMES.map(lambda time: time.replace(microsecond=0)),
    st.integers(0, 400),
)
BATCHES = st.lists(
    st.tuples(APPLICATIONS, st.lists(ITEMS, max_size=3)), min_size=1, max_size=5
).filter(lambda batch: any(cart for _, cart in batch))


def build_tables(batch):
    rows = [[f"00{number}", *row] for number, (row, _) in enumerate(batch)]
    lines = [[row[0], *item] for row, (_, cart) in zip(rows, batch, strict=True) for item in cart]
    return [HEADER, *rows], [CART_HEADER, *lines]


def to_csv(table, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(table)
    return text.getvalue()


def to_workbook(*sheets):
    data = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "default_date_format": "d/m/yy"}
    with xlsxwriter.Workbook(data, options) as workbook:
        for table in sheets:
            sheet = workbook.add_worksheet()
            for number, row in enumerate(table, 2):
                sheet.write_row(number, 1, row)
    return data.getvalue()


def to_zip(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def to_parquet(table):
    return pd.DataFrame(table[1:], columns=table[0]).to_parquet()


def flatten_items(rows, lines, repeat):
    table = [[*rows[0], *lines[0][1:]]]
    for row in rows[1:]:
        cart = [line[1:] for line in lines[1:] if line[0] == row[0]] or [["", "", ""]]
        for index, item in enumerate(cart):
            table.append([*(row if repeat or not index else [""] * len(row)), *item])
    return table


@st.composite
def draw_layout(draw, table):
    """Draw a layout and cell formats for `table`, as a user might choose them."""
    date, price = draw(st.sampled_from(DATE_FORMATS)), draw(st.sampled_from(PRICE_FORMATTERS))
    header_style = draw(
        st.sampled_from([str, str.upper, lambda name: name.replace("_", " ").title()])
    )
    pad = draw(st.sampled_from(["{}", "{} "])).format

    def format_cell(cell):
        if isinstance(cell, datetime):
            return cell.strftime(date)
        return price(cell) if isinstance(cell, float) else cell

    order = draw(st.permutations(range(len(table[0]))))
    table = [list(map(header_style, table[0])), *table[1:]]
    table = [[pad(format_cell(row[index])) for index in order] for row in table]
    if draw(st.booleans()):
        table = [[number - 1 if number else "", *row, ""] for number, row in enumerate(table)]
    table.insert(
        draw(st.integers(1, len(table))), draw(st.sampled_from([[], [""] * len(table[0])]))
    )
    return draw(st.sampled_from([[], [["Spring round, final"], []]])) + table


@st.composite
def draw_file_bytes(draw, table):
    delimiter = draw(st.sampled_from(",;\t"))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    text = to_csv(
        draw(draw_layout(table)), delimiter=delimiter, quoting=quoting, lineterminator="\n"
    )
    text = draw(st.sampled_from(["", f"sep={delimiter}\n"])) + text
    line_ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    # A lone carriage return is evidence of Mac Roman.
    encodings = ["utf-8", "utf-8-sig", "utf-16", *(["cp1252"] if line_ending != "\r" else [])]
    data = text.replace("\n", line_ending).encode(draw(st.sampled_from(encodings)))
    return gzip.compress(data) if draw(st.booleans()) else data


def assert_reads_as(files, batch):
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).write_bytes(content)
        loaded_batch = read_batch(Path(directory, "batch.dat"))
    assert loaded_batch.warnings == ()
    columns = ["id", "title", "students", "project", "state", "submitted", "previous_projects"]
    assert (
        loaded_batch.batch.applications[columns].to_numpy().tolist() == build_tables(batch)[0][1:]
    )
    lines = [[row, *item] for row, (_, cart) in enumerate(batch) for item in cart]
    assert loaded_batch.batch.lines.to_numpy().tolist() == lines
    assert loaded_batch.batch.has_cart.tolist() == [bool(cart) for _, cart in batch]
    assert len(loaded_batch.source_table) == len(batch)


@pytest.mark.slow
@make_settings(50)
@given(BATCHES, st.data())
def test_delimited_round_trip(batch, data):
    rows, lines = build_tables(batch)
    files = {
        "batch.dat": data.draw(draw_file_bytes(rows)),
        "resources.csv": data.draw(draw_file_bytes(lines)),
    }
    assert_reads_as(files, batch)


CONTAINERS = {
    "workbook": lambda rows, lines: {"batch.dat": to_workbook(lines, [["Notes"]], rows)},
    "parquet": lambda rows, lines: {
        "batch.dat": to_parquet(rows),
        "Resources.parquet": to_parquet(lines),
    },
    "zip": lambda rows, lines: {
        "batch.dat": to_zip(
            {
                "resources.zip": to_zip({"resources.csv": to_csv(lines)}),
                "__MACOSX/._train.csv": b"\0\5\26\7",
                "data/train.csv": to_csv(rows),
            }
        )
    },
    "flattened": lambda *pair: {"batch.dat": to_csv(flatten_items(*pair, repeat=True)).encode()},
    "outline": lambda *pair: {"batch.dat": to_csv(flatten_items(*pair, repeat=False)).encode()},
}


@pytest.mark.slow
@pytest.mark.parametrize("container", CONTAINERS)
@make_settings(8)
@given(BATCHES)
def test_container_format_round_trip(container, batch):
    assert_reads_as(CONTAINERS[container](*build_tables(batch)), batch)


@make_settings(20)
@given(
    BATCHES, st.sampled_from([",", ", "]), st.sampled_from(["utf-8", "utf-16"]), st.integers(0, 99)
)
def test_arbitrary_block_boundaries(batch, separator, encoding, shift):
    def encode_table(table):
        cells = [['"' + str(cell).replace('"', '""') + '"' for cell in row] for row in table]
        return "\r\n".join(map(separator.join, cells)).encode(encoding)

    rows, lines = build_tables(batch)
    with patch.object(decoding, "BLOCK_BYTES", 200 + shift):
        assert_reads_as({"batch.dat": encode_table(rows), "carts.csv": encode_table(lines)}, batch)


SAMPLE = build_tables(
    [(("Art", "A\nB", "café", "CA", datetime(2024, 1, 31), 3), [("Paint", 2, 1.5)])] * 2
)
VALID_FILES = [
    to_csv(SAMPLE[0]).encode(),
    to_csv(SAMPLE[0]).encode("utf-16"),
    gzip.compress(to_csv(SAMPLE[0]).encode(), mtime=0),
    *(build_files(*SAMPLE)["batch.dat"] for build_files in CONTAINERS.values()),
]
PIECES = [b'"', b",", b", ", b";", b"\n", b"\r", b"\0", b"\xff", b"\xc3\xa9", b"1", b"sep="] + [
    name.encode() for name in (*HEADER, *CART_HEADER, "extra_a", "project_is_approved")
]


@st.composite
def draw_damaged_file(draw):
    data = bytearray(draw(st.sampled_from(VALID_FILES)))
    for _ in range(draw(st.integers(0, 3))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data[: draw(st.none() | st.integers(0, len(data)))])


@pytest.mark.slow
@make_settings(200)
@given(
    st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join) | draw_damaged_file()
)
def test_arbitrary_bytes_read_or_raise(data):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "batch.csv")
        path.write_bytes(data)
        with suppress(TriageError):
            preview = read_file_preview(path)
            assert set(preview.suggested_mapping) == set(preview.headers)
        try:
            loaded_batch = read_batch(path)
            assert (
                len(loaded_batch.batch)
                == len(loaded_batch.source_table)
                == len(loaded_batch.source_row_numbers)
                > 0
            )
            assert len(read_labels(loaded_batch)) == len(loaded_batch.batch)
        except TriageError as error:
            assert "batch.csv" in str(error)
            assert "\n" not in str(error)
