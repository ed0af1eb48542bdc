import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def read_column(read_content):
    def read_column(header, cells, delimiter=","):
        rows = [f'p{index}{delimiter}Art{delimiter}"{cell}"' for index, cell in enumerate(cells)]
        return read_content("\n".join([delimiter.join(["id", "project_title", header]), *rows]))

    return read_column


def test_four_essays_merge_into_two(read_content):
    loaded_batch = read_content(
        "project_essay_1,project_essay_2,project_essay_3,project_essay_4\n"
        "a,b,c,d\na,b,,d\na,b, ,\na,b,NA,NULL\n"
    )
    assert loaded_batch.batch.applications["students"].tolist() == ["a b", "a b", "a", "a"]
    assert loaded_batch.batch.applications["project"].tolist() == ["c d", "d", "b", "b"]


@pytest.mark.parametrize(
    ("third", "project"),
    [("N/A", "b"), ("#N/A", "b"), ("n.a.", "b"), ("—", "b"), ("None.", "b"), ("学校", "学校")],
)
def test_non_answer_essay_ignored(read_content, third, project):
    loaded_batch = read_content(f"project_essay_1,project_essay_2,project_essay_3\na,b,{third}\n")
    assert loaded_batch.batch.applications["project"].tolist() == [project]


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        (r'One\r\nTwo\tsaid \""hi\"" \o/', 'One\nTwo\tsaid "hi" \\o/'),
        ("One\r\nTwo\rThree", "One\nTwo\nThree"),
        (" cafe\u0301\xa0au\u200b lait\0 ", "café au lait"),
        ("ri\u200df\u2060l\u200b\u200ce", "rifle"),
        ("a \U0001f469\u200d\U0001f3eb", "a \U0001f469\u200d\U0001f3eb"),
        ("None", "None"),
    ],
)
def test_text_decoding(read_column, raw_text, expected):
    assert read_column("project_essay_2", [raw_text]).batch.applications["project"][0] == expected


def test_backslashes_decoded_only_in_file_with_escapes(read_column):
    for cells, expected in [([r"a\nb"], r"a\nb"), ([r"a\nb", r"c\r\nd"], "a\nb")]:
        assert read_column("project_essay_2", cells).batch.applications["project"][0] == expected


def test_empty_html_is_no_third_essay(read_content):
    loaded_batch = read_content(
        "project_essay_1,project_essay_2,project_essay_3\na,b,<p><br></p>\n"
    )
    assert loaded_batch.batch.applications["project"].tolist() == ["b"]


def test_list_formats(read_column):
    cells = ["Art;Music;", "Art | Music", '[""Art"",""Music""]', "['Art', 'Music']", "{Art,Music}"]
    batch = read_column("project_subject_categories", [*cells, ";#Art;#Music;#"]).batch
    assert set(batch.applications["subjects"]) == {"Art, Music"}


def test_doubly_quoted_ids_warn(read_content):
    [warning] = read_content('id,project_title\n"""p1""",Art\n').warnings
    assert "quoted twice" in warning.message


def test_source_table_keeps_raw_text(read_content):
    loaded_batch = read_content('ID,Project Title,Notes\n007, a\\tb ,12" ruler\n')
    assert loaded_batch.source_table.to_dict("records") == [
        {"ID": "007", "Project Title": " a\\tb ", "Notes": '12" ruler'}
    ]
    assert "Notes" not in loaded_batch.batch.applications


def test_category_cleaning(read_column):
    cells = [" Math  &\xa0Science ,Music.", "NULL"]
    batch = read_column("project_subject_categories", cells).batch
    assert batch.applications["subjects"].tolist() == ["Math & Science, Music", ""]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["$1,299.00", "1 299.5", "1.2e3", "USD 5", ".5"], ",", [1299, 1299.5, 1200, 5, 0.5]),
        (["1.299,00", "1.299", "12,5 €"], ",", [1299, 1299, 12.5]),
        (["1,299", "1.299"], ",", [1299, 1.299]),
        (["1,299", "2.50"], ";", [1299, 2.5]),
        (["0,299", "", "NaN"], ";", [0.299, np.nan, np.nan]),
    ],
)
def test_price_formats(read_column, cells, delimiter, expected):
    loaded_batch = read_column("resource_total_cost", cells, delimiter)
    np.testing.assert_array_equal(loaded_batch.batch.get_numeric_column("total_cost"), expected)
    assert loaded_batch.warnings == ()


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected_message"),
    [
        (["1.299"], ";", "decimal or a thousands mark"),
        (["1.299 €"], ",", "decimal or a thousands mark"),
        (["1,299", "1.5", "1,5"], ",", "decimal or a thousands mark"),
        (["about 5"], ",", "not a number"),
        (["1,2,3"], ",", "not a number"),
        (["1e999"], ",", "not a number"),
        (["-$5"], ",", "negative"),
    ],
)
def test_invalid_price_warns(read_column, cells, delimiter, expected_message):
    loaded_batch = read_column("resource_total_cost", cells, delimiter)
    assert np.isnan(loaded_batch.batch.get_numeric_column("total_cost")[0])
    [warning] = loaded_batch.warnings
    assert str(warning).startswith(f'batch.csv, row 2, column resource_total_cost: "{cells[0]}"')
    assert expected_message in warning.message


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["02/03/2024", "31/01/2024"], "2024-03-02"),
        (["2/3/24 12:05 AM", "1/31/24"], "2024-02-03 00:05"),
        (["02.03.2024"], "2024-03-02"),
        (["3/3/2024 1:00 p.m."], "2024-03-03 13:00"),
        (["45352.75"], "2024-03-01 18:00"),
        (["Sept 3rd, 2024"], "2024-09-03"),
        (["3-Sep-24"], "2024-09-03"),
        (["20240903"], "2024-09-03"),
        (["2026/03/14 1:45:00 p. m. GMT-5"], "2026-03-14 13:45"),
        (["Tuesday, April 21, 2026 at 7:55 AM Central European Summer Time"], "2026-04-21 07:55"),
        (["Sat May 09 2026 19:30:00 GMT-0700 (Pacific Daylight Time)"], "2026-05-09 19:30"),
        (["Sat May 09 19:30:00 +0000 2026"], "2026-05-09 19:30"),
        (["Sat, 09 May 2026 19:30:00 +0200"], "2026-05-09 19:30"),
        (["March 4, 2026, noon"], "2026-03-04 12:00"),
        (["Sept. 2, 2026, 7 p.m."], "2026-09-02 19:00"),
        (["08-MAY-26 11.10.00.000000 PM"], "2026-05-08 23:10"),
        (["09MAY2026:19:30:00"], "2026-05-09 19:30"),
        (["20260509T193000Z"], "2026-05-09 19:30"),
        (["2026.05.09 19:30"], "2026-05-09 19:30"),
        (["2026-05-09T19:30:00+02:00[Europe/Paris]"], "2026-05-09 19:30"),
        (["14/03/2026, 13h45"], "2026-03-14 13:45"),
        (["1775406000"], "2026-04-05 16:20"),
        (["1775406000123"], "2026-04-05 16:20"),
    ],
)
def test_date_formats(read_column, cells, expected):
    loaded_batch = read_column("project_submitted_datetime", cells)
    assert loaded_batch.batch.applications["submitted"][0] == pd.Timestamp(expected)
    assert loaded_batch.warnings == ()


@pytest.mark.parametrize(
    ("cells", "expected_message"),
    [
        (["02/03/2024", "2024-01-31"], "day or the month first"),
        (["02/03/2024", "31/01/2024", "01/31/2024"], "day or the month first"),
        (["2024-02-30"], "not a date"),
        (["2024-02-03 25:00"], "not a date"),
        (["0001-01-01"], "not a date"),
        (["16-04-27"], "not a date"),
        (["March 2024"], "not a date"),
        (["2024"], "not a date"),
        (["Tuesday"], "not a date"),
        (["Tue 02/03/2024 9:00"], "day or the month first"),
    ],
)
def test_invalid_date_warns(read_column, cells, expected_message):
    loaded_batch = read_column("project_submitted_datetime", cells)
    assert pd.isna(loaded_batch.batch.applications["submitted"][0])
    [warning] = loaded_batch.warnings
    assert warning.row == 2
    assert expected_message in warning.message


def test_extra_column_as_category_and_number(read_content):
    loaded_batch = read_content(
        "project_title,Extra Goal,extra_kind,extracurricular\nA,$5, film ,x\nB,-1,7,y\n"
    )
    assert loaded_batch.batch.applications["extra_kind"].tolist() == ["film", "7"]
    expected = pd.DataFrame({"extra_goal": [5.0, -1], "extra_kind": [np.nan, 7]})
    pd.testing.assert_frame_equal(loaded_batch.batch.extra_numbers, expected)
    assert loaded_batch.warnings == ()


def test_extra_column_rare_non_number_warns(read_column):
    assert [warning.row for warning in read_column("extra_goal", [*"12345", "six"]).warnings] == [7]
