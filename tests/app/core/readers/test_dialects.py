"""Quoting styles, encodings and Parquet types."""

import csv
import io
import os
import tempfile
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_app.core.config.file_options import FileOptions, load_file_options, save_file_options
from triage_app.core.readers import read_batch
from triage_app.core.readers.formats import open_table_file
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS

HEADER = ["Entry", "Idea", "Plan"]
WORDS = ["seeds", "it's", 'a "big" plan', "one, two", "x\ny", '12" ruler', "and\\or"]
TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
BACKSLASH_ESCAPES = {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"}
STYLES = [
    BACKSLASH_ESCAPES,
    BACKSLASH_ESCAPES | {"quotechar": "'"},
    {"quoting": csv.QUOTE_ALL, "quotechar": "'", "delimiter": ";"},
]


def read_rows(path, options=None):
    with open_table_file(path, options) as opened_file:
        cells = opened_file.table_readers[0].read_table(100, NULL_PROGRESS).cells
    return [cells.column_names, *(list(row.values()) for row in cells.to_pylist())]


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.sampled_from(STYLES), st.lists(st.tuples(TEXTS, TEXTS), max_size=3))
def test_quoting_style_round_trip(style, answers):
    rows = [HEADER, ["e0", "it's", 'a "big" plan']]
    rows += [[f"e{number}", *row] for number, row in enumerate(answers, 1)]
    text = io.StringIO()
    csv.writer(text, **style).writerows(rows)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "batch.csv")
        path.write_bytes(text.getvalue().encode())
        assert read_rows(path) == rows


@pytest.mark.parametrize("delimiter", "\t|")
def test_unquoted_file_keeps_quote_marks(write_file, delimiter):
    rows = [HEADER, ["e1", '"Big dreams', "a"], ["e2", '"Go" club', "b"], ["e3", 'A 12"', "c"]]
    assert read_rows(write_file("".join(delimiter.join(row) + "\n" for row in rows))) == rows


@pytest.mark.parametrize("title", ["", "Round one, spring, final\n"])
def test_commas_in_prose_do_not_decide_delimiter(write_file, title):
    path = write_file(f"{title}Name;Pitch\nAnn;We paint, sing, and dance\nBo;We read, a lot\n")
    assert read_rows(path)[:2] == [["Name", "Pitch"], ["Ann", "We paint, sing, and dance"]]


def test_row_names_do_not_shift_columns(read_content):
    loaded_batch = read_content('"id","project_title"\n"1","p1","Art"\n"4","p2","Maps"\n')
    assert loaded_batch.batch.applications["id"].tolist() == ["p1", "p2"]
    assert loaded_batch.warnings == ()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("'id','project_title'\n'p1','It's art'\n", "row 2: the file uses single quotes"),
        ("<table><tr><td>id</td></tr></table>", "is a web page"),
        ("<meta charset=utf-16><table>".encode("utf-16"), "is a web page"),
        ("MIME-Version: 1.0\n", "is a web page"),
    ],
)
def test_unsupported_dialect_names_cause(read_content, content, expected_message):
    with pytest.raises(TriageError, match=expected_message):
        read_content(content)


@pytest.mark.parametrize(
    ("encoding", "expected_names"),
    [("utf-8", []), ("cp1252", ["Windows-1252 (Western)"]), ("mac-roman", ["Mac Roman"])],
)
def test_guessed_encoding_named(read_content, encoding, expected_names):
    title = "Café club: it\u2019s “ours”, and we\u2019re proud"
    loaded_batch = read_content(f'id,project_title\np1,"{title}"\n'.encode(encoding))
    assert loaded_batch.batch.applications["title"][0] == title
    assert list(loaded_batch.guessed_encodings.values()) == expected_names
    assert ("was guessed" in loaded_batch.summary) == bool(expected_names)


def test_saved_encoding_applies_until_file_changes(write_file):
    path = write_file("id,project_title\np1,Книги\n".encode("cp1251"))
    save_file_options(path, FileOptions(encoding="windows-1251"))
    loaded_batch = read_batch(path)
    assert loaded_batch.batch.applications["title"][0] == "Книги"
    assert loaded_batch.guessed_encodings == {}
    os.utime(path, (1, 1))
    assert load_file_options(path) == FileOptions()


@pytest.mark.parametrize(
    ("encoding", "expected_message"),
    [
        ("utf-8", "not a table in UTF-8"),
        ("latin-99", "not an encoding"),
        ("hex", "not an encoding"),
    ],
)
def test_wrong_encoding_raises(write_file, encoding, expected_message):
    with pytest.raises(TriageError, match=expected_message):
        read_rows(write_file(b"id,project_title\np1,Caf\xe9s\n"), FileOptions(encoding=encoding))


def test_parquet_types_read_as_text(write_file):
    key = UUID("f0e1d2c3-0000-4000-8000-000000000001")
    columns = {
        "float": (pa.array([12345678901.0]), "12345678901"),
        "fraction": (pa.array([0.1], pa.float32()), "0.1"),
        "uuid": (pa.array([key.bytes], pa.uuid()), str(key)),
        "fixed": (pa.array([key.bytes], pa.binary(16)), str(key)),
        "binary": (pa.array([b"\xff\x00"]), "ff00"),
        "text": (pa.array([b"Art"]), "Art"),
        "list": (pa.array([["a", None, "b"]]), "a, b"),
        "missing": (pa.array([None], pa.float64()), ""),
    }
    data = io.BytesIO()
    pq.write_table(pa.table({name: cells for name, (cells, _) in columns.items()}), data)
    assert read_rows(write_file(data.getvalue()))[1] == [text for _, text in columns.values()]
