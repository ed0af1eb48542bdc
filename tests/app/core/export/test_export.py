import codecs
import csv
import errno
import io
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.export import (
    build_kaggle_table,
    build_ranked_table,
    export_batch,
    sorted_view,
    workbook,
    write_delimited,
)
from triage_app.core.readers import cart_codec, read_batch
from triage_app.core.readers.columns import (
    CART_LINES_COLUMN,
    CART_NUMERIC_COLUMNS,
    CART_TEXT_COLUMN,
)
from triage_app.core.readers.formula_guard import escape_guards, unescape_formulas
from triage_app.core.review import ReviewService
from triage_app.core.scoring.batch_scoring import ScoredBatch, compute_ranks, load_and_score_batch
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.data import batch
from triage_model.errors import TriageError
from triage_model.progress import JobCancelledError, Progress
from triage_resources import SAMPLE_APPLICATIONS_PATH


@pytest.fixture
def scored_batch(tmp_path):
    shutil.copytree(SAMPLE_APPLICATIONS_PATH.parent, tmp_path / "batch")
    return load_and_score_batch(tmp_path / "batch" / "applications.csv")


def write_csv_rows(table):
    stream = io.BytesIO()
    write_delimited(table, stream)
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


def write_columns(columns):
    table = pa.table(columns)
    return write_csv_rows(sorted_view.SortedTableView(table, np.arange(len(table))))


@given(st.lists(st.integers(0, 4), min_size=1), st.randoms())
def test_sorted_view_orders_rows_across_chunks(sizes, random):
    numbers = np.arange(sum(sizes))
    cells = pa.chunked_array(np.split(numbers, np.cumsum(sizes)))
    rows = random.sample(numbers.tolist(), random.randint(0, len(numbers)))
    with patch.object(sorted_view, "CHUNK_ROWS", 5):
        table = sorted_view.SortedTableView(pa.table({"n": cells}), np.array(rows, int)).to_table()
    assert table["n"].to_pylist() == rows


def test_ranked_table_order_and_row_alignment(scored_batch, monkeypatch):
    monkeypatch.setattr(sorted_view, "CHUNK_ROWS", 7)
    header, *rows = write_csv_rows(build_ranked_table(scored_batch, include_reasons=True))
    source = scored_batch.loaded_batch.source_table
    assert header[:5] == ["rank", "id", "approval_probability", "main_reasons", "model"]
    assert header[5:] == [
        *source.columns.drop("id"),
        CART_TEXT_COLUMN,
        *CART_NUMERIC_COLUMNS,
        CART_LINES_COLUMN,
    ]
    assert [int(row[0]) for row in rows] == list(range(1, len(source) + 1))
    assert [float(row[2]) for row in rows] == sorted(scored_batch.probabilities, reverse=True)
    assert all(row[3] for row in rows)
    teachers = {row[1]: row[header.index("teacher_id")] for row in rows}
    assert teachers == dict(zip(source["id"], source["teacher_id"], strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["list.csv", "list.TSV", "list.xlsx"])
def test_export_round_trip_scores_and_columns(scored_batch, tmp_path, name):
    export_batch(scored_batch, tmp_path / name, include_reasons=True)
    assert (tmp_path / name).read_bytes().startswith((codecs.BOM_UTF8 + b"rank", b"PK"))
    reopened_batch = load_and_score_batch(tmp_path / name)
    first, second = (
        build_ranked_table(scored_batch).to_table(),
        build_ranked_table(reopened_batch).to_table(),
    )
    assert second.column_names == first.column_names
    assert reopened_batch.probabilities == pytest.approx(
        scored_batch.probabilities[scored_batch.ranked_rows], abs=1e-6
    )
    assert reopened_batch.loaded_batch.warnings == ()
    carts = reopened_batch.batch.applications["cart"].tolist()
    assert carts == scored_batch.batch.applications["cart"].take(scored_batch.ranked_rows).tolist()


def score_file(model, path, **options):
    loaded_batch = read_batch(path, **options)
    probabilities = model.predict_probability(loaded_batch.batch)
    return ScoredBatch(loaded_batch, model, probabilities, compute_ranks(probabilities))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
def test_export_round_trip_cart_lines(trained_model, tmp_path, name, monkeypatch):
    first = score_file(trained_model, SAMPLE_APPLICATIONS_PATH)
    for module, constant in ((cart_codec, "CARTS_PER_BLOCK"), (batch, "_CARTS_PER_BLOCK")):
        monkeypatch.setattr(module, constant, 7)
    export_batch(first, tmp_path / name)
    reopened_batch = score_file(trained_model, tmp_path / name)
    assert reopened_batch.probabilities == pytest.approx(
        first.probabilities[first.ranked_rows], abs=1e-9
    )
    pd.testing.assert_frame_equal(
        reopened_batch.batch.lines, first.batch.take_rows(first.ranked_rows).lines
    )


def assert_round_trip(loaded_batch, model, path):
    probabilities = np.linspace(1, 0, len(loaded_batch.batch))
    export_batch(
        ScoredBatch(loaded_batch, model, probabilities, compute_ranks(probabilities)), path
    )
    reopened_batch = read_batch(path)
    assert reopened_batch.warnings == ()
    for part in ("applications", "lines", "extra_numbers"):
        tables = (getattr(source.batch, part) for source in (reopened_batch, loaded_batch))
        pd.testing.assert_frame_equal(*tables, check_like=True)
    return reopened_batch


SPECIAL_TEXTS = st.lists(st.sampled_from([*"'=-@;,\n x", "' ", '\\\\"', "2 x 3"]), max_size=4).map(
    "".join
)
AMOUNTS = st.sampled_from(["", "0", "-0", "3", "0.0000001", "1299.99", "120000000000000"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(SPECIAL_TEXTS, st.lists(st.tuples(SPECIAL_TEXTS, AMOUNTS), max_size=3)),
        max_size=3,
    )
)
def test_export_round_trip_arbitrary_text(starter_model, name, applications):
    rows = [("id", "project_title", "project_essay_2", "description", "price", "quantity")]
    for number, (text, cart) in enumerate([("'=1", [("''-a\n\nb", "2.5")]), *applications]):
        for description, price in cart or [("", "")]:
            rows.append((f"p{number}", "Art", text, description, price, price and "2"))
    with tempfile.TemporaryDirectory() as directory:
        with Path(directory, "in.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        assert_round_trip(
            read_batch(Path(directory, "in.csv")), starter_model, Path(directory, name)
        )


def test_export_readable_without_input_mapping(starter_model, tmp_path):
    (tmp_path / "in.csv").write_text(
        "Ref,Heading,project_title,Budget,school_state,Thing,Each\np1,Art,Old,4,CA,Pen,2\n"
    )
    mapping = {"Ref": "id", "Heading": "project_title", "Budget": "extra"}
    mapping |= {"school_state": "carried", "Thing": "description", "Each": "price"}
    loaded_batch = read_batch(tmp_path / "in.csv", mapping=mapping)
    source = assert_round_trip(loaded_batch, starter_model, tmp_path / "out.csv").source_table
    assert source.loc[0, ["Heading", "project_title", "school_state"]].tolist() == [
        "Art",
        "Old",
        "CA",
    ]


def test_colliding_input_column_is_prefixed(tmp_path):
    path = tmp_path / "own.csv"
    path.write_text("id,project_title,model\np1,Globes for geography,Montessori\n")
    (row,) = build_ranked_table(load_and_score_batch(path)).to_table().to_pylist()
    assert row["input_model"] == "Montessori" != row["model"]


def test_kaggle_table(scored_batch):
    header, *rows = write_csv_rows(build_kaggle_table(scored_batch))
    assert header == ["id", "project_is_approved"]
    assert [float(probability) for _, probability in rows] == scored_batch.probabilities.tolist()


def test_write_delimited_escapes_formulas_not_numbers():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "-3.5", "+1e3", "a=b"]
    header, *rows = write_columns({"=name": cells})
    assert header == ["'=name"]
    expected = ["'" + cell for cell in cells[:4]] + ["'\t' =1", "'\r' =1"] + cells[6:]
    assert [cell for (cell,) in rows] == expected


FORMULA_PIECES = [*"=+-@\t\r\n\",;'1é😀 \0", "' "]
FORMULA_TEXTS = st.lists(st.sampled_from(FORMULA_PIECES), max_size=7).map("".join)


@pytest.mark.parametrize("delimiter", ",\t")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(FORMULA_TEXTS, min_size=1, max_size=5))
@example(["x;=4+4;", "x\n=4+4", "x\t@A1", "x,+A1", 'x;"=4+4', "x; =4", "x;' =4"])
def test_escaping_is_reversible_and_safe_for_any_separator(delimiter, cells):
    table = pa.table({"rank": range(len(cells)), "text": cells, "a;=b": cells})
    stream = io.BytesIO()
    write_delimited(
        sorted_view.SortedTableView(table, np.arange(len(cells))), stream, delimiter=delimiter
    )

    def parse_rows(separator):
        text = io.StringIO(stream.getvalue().decode(), newline="")
        return list(csv.reader(text, delimiter=separator))

    escaped = pa.array([row[1] for row in parse_rows(delimiter)[1:]])
    assert unescape_formulas(escaped).to_pylist() == cells
    assert unescape_formulas(escape_guards(pa.array(cells))).to_pylist() == cells
    for cell in (cell for separator in ",;\t" for row in parse_rows(separator) for cell in row):
        if cell.lstrip(" \0").startswith(tuple("=+-@")):
            assert cell[1:].replace(",", "", 1).isdigit()


def test_unescape_keeps_quoted_symbols_of_first_release():
    cells = ["signs such as '+', '-','=' and\n'@'"]
    assert unescape_formulas(pa.array(cells)).to_pylist() == cells


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("batch/applications.csv", "read from"),
        ("batch/../batch/resources.csv", "read from"),
        ("list.doc", r"must end in \.csv"),
        ("missing/list.csv", "could not be written"),
    ],
)
def test_invalid_output_path_changes_nothing(scored_batch, tmp_path, name, expected_message):
    def snapshot_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = snapshot_files()
    with pytest.raises(TriageError, match=expected_message):
        export_batch(scored_batch, tmp_path / name)
    assert snapshot_files() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stage"), [("list.csv", "Writing"), ("list.xlsx", "Writing"), ("list.xlsx", "Packing")]
)
@pytest.mark.parametrize("is_disk_full", [False, True])
def test_interrupted_export_keeps_previous_file(
    scored_batch, tmp_path, monkeypatch, name, stage, is_disk_full
):
    def interrupt(current_stage, _):
        if current_stage.startswith(stage):
            raise (
                OSError(errno.ENOSPC, "No space left on device")
                if is_disk_full
                else JobCancelledError
            )

    path = tmp_path / "out" / name
    path.parent.mkdir()
    path.write_text("old")
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    with pytest.raises(
        TriageError if is_disk_full else JobCancelledError,
        match="No space" if is_disk_full else None,
    ):
        export_batch(scored_batch, path, progress=Progress(interrupt))
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_locked_output_path_error(scored_batch, tmp_path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with pytest.raises(TriageError, match="open in another program"):
        export_batch(scored_batch, tmp_path / "list.csv")


def test_row_subset_keeps_order_rank_reasons_and_flags(scored_batch):
    flags = BatchFlags(np.zeros(len(scored_batch.batch), int))
    flags.masks[2] = CheckFlag.DUPLICATE | CheckFlag.SPELLING
    full_table = build_ranked_table(scored_batch, include_reasons=True, flags=flags).to_table()
    rows = np.array([7, 2, 11])
    subset = build_ranked_table(scored_batch, rows, include_reasons=True, flags=flags).to_table()
    assert subset.to_pylist() == full_table.take(scored_batch.ranks[rows] - 1).to_pylist()
    assert subset["flags"].to_pylist() == ["", "Copy; Spelling", ""]
    assert subset["lane"].to_pylist() == ["standard", "attention", "standard"]


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
def test_repeated_export_keeps_columns_and_decisions(scored_batch, tmp_path, name):
    def build_table(batch, store):
        return build_ranked_table(
            batch,
            flags=flags,
            decision_table=ReviewService(store, batch.loaded_batch).build_export_table(),
        ).to_table()

    flags = BatchFlags(np.ones(len(scored_batch.batch), int))
    with ReviewStore() as store, ReviewStore(tmp_path / "other.sqlite") as other_store:
        review_service = ReviewService(store, scored_batch.loaded_batch, "Zoë")
        review_service.record_decision(
            scored_batch.ranked_rows[0], Verdict.SENT_BACK, ["Other"], "=why"
        )
        export_batch(
            scored_batch,
            tmp_path / name,
            flags=flags,
            decision_table=review_service.build_export_table(),
        )
        reopened_batch = load_and_score_batch(tmp_path / name)
        first, second = build_table(scored_batch, store), build_table(reopened_batch, store)
        assert second.column_names == first.column_names
        assert second.select(range(3, 10)).equals(first.select(range(3, 10)))
        other_store_row = build_table(reopened_batch, other_store).to_pylist()[0]
    assert (other_store_row["decision"], other_store_row["input_decision"]) == (None, "sent back")
    assert other_store_row["input_reviewer"] == "Zoë"
    assert "=why" not in other_store_row.values()


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("rank,id,approval_probability,decision,reviewer,note,model,input_note", ["input_note"]),
        ("rank,id,approval_probability,model,note,reviewer", ["note", "reviewer"]),
        ("rank,id,approval_probability,model,decision_reasons,decided_at,note", []),
        ("rank,id,approval_probability,model,input_decided_at,input_note", []),
        ("id,Note,triage_record", []),
        ("id,note", ["note"]),
    ],
)
def test_export_without_decisions_keeps_only_input_notes(
    starter_model, tmp_path, headers, expected
):
    path = tmp_path / "in.csv"
    path.write_text(f"{headers},project_title\n{'1,' * len(headers.split(','))}Globes\n")
    columns = build_ranked_table(score_file(starter_model, path)).table.column_names
    computed_columns = ["rank", "id", "approval_probability", "provisional_order", "model"]
    assert columns == [*computed_columns, *expected, "project_title"]


def round_trip_workbook(**columns):
    file = io.BytesIO()
    workbook.write_workbook(pa.table(columns), file, "list.xlsx", Progress())
    xml = ZipFile(file).read("xl/worksheets/sheet1.xml").decode()
    file.seek(0)
    return CalamineWorkbook.from_filelike(file).get_sheet_by_index(
        0, load_merged_cells=False
    ).to_python()[1:], xml


def test_workbook_converts_only_lossless_values():
    rows, xml = round_trip_workbook(
        id=["7", "8"],
        teacher_id=["1", "2"],
        count=["12", "0.5"],
        zip=["02134", "94110"],
        time=["2024-03-01 09:30:41", ""],
        no_time=["2024-02-30 09:30:41", ""],
    )
    assert rows == [
        ["7", "1", 12, "02134", datetime(2024, 3, 1, 9, 30, 41), "2024-02-30 09:30:41"],
        ["8", "2", 0.5, "94110", "", ""],
    ]
    assert 'state="frozen"' in xml
    assert '<autoFilter ref="A1:F3"' in xml


PIECES = ["=A1", "{=A1}", "https://a.example", "<r>", "</r>", "&", "_x0041_", *"\0\x07\r\n é😀"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), min_size=1, max_size=6))
def test_workbook_round_trip_arbitrary_text(cells):
    rows, xml = round_trip_workbook(id=["p"] * len(cells), text=cells)
    assert [text for _, text in rows] == cells
    assert "<f" not in xml
    assert "<hyperlink" not in xml


def test_workbook_text_cells_have_quote_prefix():
    file = io.BytesIO()
    table = pa.table({"text": ["=A1"], "empty": pa.nulls(1)})
    workbook.write_workbook(table, file, "list.xlsx", Progress())
    sheet, styles = (
        ElementTree.fromstring(ZipFile(file).read(name))
        for name in ("xl/worksheets/sheet1.xml", "xl/styles.xml")
    )
    formats = styles.find("{*}cellXfs")
    prefixes = {
        cell.get("r"): formats[int(cell.get("s", 0))].get("quotePrefix")
        for cell in sheet.iterfind(".//{*}c")
        if len(cell)
    }
    assert prefixes == {"A1": "1", "B1": "1", "A2": "1"}


def test_workbook_writer_panic_is_reported(monkeypatch):
    def raise_panic(*_, **__):
        raise BaseException("No space left on device")

    monkeypatch.setattr(workbook, "write_worksheet", raise_panic)
    with pytest.raises(TriageError, match=r"list\.xlsx could not be written.*No space"):
        round_trip_workbook(id=["p1"])


def test_workbook_limits_raise(monkeypatch):
    assert round_trip_workbook(id=["p1"], essay=["é" * 32_767])[0] == [["p1", "é" * 32_767]]
    with pytest.raises(TriageError, match=r"essay of “p2” is longer.*CSV"):
        round_trip_workbook(id=["p1", "p2"], essay=[None, "😀" * 16_384])
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 1)
    with pytest.raises(TriageError, match="the list has 2"):
        round_trip_workbook(id=["p1", "p2"])
