import csv
import io
import re
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from triage_app.core.readers import decoding, read_batch
from triage_model.errors import TriageError

SEPARATORS = [",", ", ", ";", "; ", "\t", "|"]
LINE_ENDINGS = ["\n", "\r\n", "\r", "\r\r\n"]
property_settings = settings(derandomize=True, deadline=None, database=None, max_examples=120)


def build_rows(row_count, column_count):
    header = ["id", "project_title", *(f"notes {index}" for index in range(column_count - 2))]
    rows = [
        [f"p{index}", "Art supplies", *["none"] * (column_count - 2)] for index in range(row_count)
    ]
    return [header, *rows]


def read_text(text, block_bytes=decoding.BLOCK_BYTES):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "batch.csv")
        path.write_bytes(text.encode())
        with patch.object(decoding, "BLOCK_BYTES", block_bytes):
            return read_batch(path)


@pytest.mark.parametrize("closing_title", ['12" rulers', 'Rulers of 12"'])
@pytest.mark.parametrize(
    ("column_count", "separator", "line_ending", "expected_row"),
    [
        (2, ",", "\n", 5),
        (2, ", ", "\r\n", 5),
        (100, ",", "\n", 5),
        (100, "; ", "\r", 5),
        (5, ";", "\r\r\n", 9),
    ],
)
def test_merged_rows_raise(closing_title, column_count, separator, line_ending, expected_row):
    rows = build_rows(40, column_count)
    rows[4][1], rows[24][1] = '"Big dreams', closing_title
    with pytest.raises(
        TriageError, match=f'row {expected_row}: a stray quote mark before "Big dreams'
    ):
        read_text(line_ending.join(map(separator.join, rows)))


@pytest.mark.parametrize(
    "text",
    [
        'project_title\nArt\n"Big\nMusic\n12" rulers\nDance\n',
        'project_title\nArt\n"Big\nMusic\nRulers of 12"\nDance\n',
        'id,project_title,school_state\np1,Art,CA\np2,"Big\np3,Music\np4,Rulers of 12",NY\n',
    ],
)
def test_merged_rows_with_few_delimiters_raise(text):
    with pytest.raises(TriageError, match="row 3: a stray quote mark"):
        read_text(text)


@pytest.mark.parametrize("separator", [",", ", "])
@pytest.mark.parametrize("first_cell", ["Pens", '"Pens, paper"'])
@pytest.mark.parametrize("merged_count", [2, 3, 4])
def test_short_merge_closed_by_inch_mark_raises(separator, first_cell, merged_count):
    rows = [["project_resource_summary", "project_title"], *[[first_cell, "Art"]] * 20]
    rows[4 : 4 + merged_count] = [
        ["Pens", title] for title in ('"Big dreams', *["Art"] * (merged_count - 2), 'Rulers of 12"')
    ]
    with pytest.raises(TriageError, match="row 5: a stray quote mark"):
        read_text("\n".join(map(separator.join, rows)))


def test_merged_rows_in_separate_block_raise():
    rows = build_rows(40, 2)
    rows[30][1], rows[40][1] = '"Big dreams', 'Rulers of 12"'
    with pytest.raises(TriageError, match="row 31: a stray quote mark"):
        read_text("\n".join(map(", ".join, rows)), block_bytes=50)


def test_row_like_essay_in_quoted_file_only_warns():
    essay = "Hello,CA\np8,Art,NY\np9,Music"
    loaded_batch = read_text(
        f'id,project_essay_1,school_state\np1,"A, b",CA\np2,"{essay}",NY\np3,"C, d",TX\n'
    )
    assert loaded_batch.batch.applications["students"].tolist() == ["A, b", essay, "C, d"]
    assert [(warning.row, warning.column) for warning in loaded_batch.warnings] == [
        (3, "project_essay_1")
    ]


@pytest.mark.slow
@property_settings
@given(
    st.sampled_from([2, 3, 7, 100]),
    st.sampled_from(SEPARATORS),
    st.sampled_from(LINE_ENDINGS),
    st.lists(
        st.tuples(
            st.integers(1, 12),
            st.integers(0, 99),
            st.sampled_from(['"{}', '{}"', '12" {}', '"{}" now', '{} ""', '"{}"']),
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([80, decoding.BLOCK_BYTES]),
)
def test_no_row_lost_silently(column_count, separator, line_ending, edits, block_bytes):
    rows = build_rows(12, column_count)
    for row_index, column_index, template in edits:
        row = rows[row_index]
        row[column_index % column_count] = template.format(row[column_index % column_count])
    text = line_ending.join(map(separator.join, rows))
    try:
        loaded_batch = read_text(text, block_bytes * column_count)
    except TriageError as error:
        assert re.search(r"row \d+", str(error))
    else:
        assert len(loaded_batch.batch) == 12 or any(
            warning.row for warning in loaded_batch.warnings
        )


SENTENCES = [
    "We read, write, and draw.",
    "Hello, donors",
    "1,000 books",
    'A 12" ruler; a pen',
    "Hi",
]
ESSAYS = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=6).map("\n".join)


@pytest.mark.slow
@property_settings
@given(st.sampled_from([2, 3, 7]), st.sampled_from(SEPARATORS), st.lists(ESSAYS, min_size=1))
@example(2, ", ", ["We read, write, and draw.\n1,000 books", "We read, write, and draw."])
def test_quoted_multiline_text_unchanged(column_count, separator, texts):
    def format_cell(cell):
        output = io.StringIO()
        csv.writer(output, delimiter=separator[0]).writerow([cell])
        return output.getvalue().removesuffix("\r\n")

    rows = build_rows(len(texts), column_count)
    for row, text in zip(rows[1:], texts, strict=True):
        row[1] = text
    loaded_batch = read_text("\n".join(separator.join(map(format_cell, row)) for row in rows))
    assert loaded_batch.batch.applications["title"].tolist() == texts
