import gzip
import io
import zipfile

import pandas as pd
import pytest
import xlsxwriter

from triage_app.core.readers import NoTextColumnError, diagnostics, limits, read_batch
from triage_model.errors import TriageError
from triage_model.progress import JobCancelledError, Progress

BATCH = "id,project_title,school_state\np1,Art,CA\np2,Music,NY\n"
CARTS = "id,description,quantity,price\np2,Drum,2,10\nother,Pen,1,free\np2,Flute,1,30\n"


def get_warning_locations(loaded_batch):
    return [(warning.row, warning.column) for warning in loaded_batch.warnings]


def get_ids(loaded_batch):
    return loaded_batch.batch.applications["id"].tolist()


def test_carts_matched_by_id(read_content):
    loaded_batch = read_content(BATCH, CARTS)
    assert loaded_batch.batch.has_cart.tolist() == [False, True]
    assert loaded_batch.batch.applications.loc[1, ["cart", "total_cost"]].tolist() == [
        "Drum\nFlute",
        50,
    ]
    assert loaded_batch.summary == "Read 2 applications, 1 without a cart, and found no problems."


@pytest.mark.parametrize("name", ["RESOURCES.TSV", "May resources.csv.gz", "carts.txt"])
def test_sibling_cart_file_found(write_file, name):
    carts = write_file(CARTS, name)
    assert read_batch(write_file(BATCH, "May applications.csv")).resources_path == carts


def test_cart_file_named_after_batch_preferred(write_file):
    write_file(CARTS, "resources.csv")
    carts = write_file(CARTS, "may_resources.csv")
    assert read_batch(write_file(BATCH, "may.csv")).resources_path == carts


@pytest.mark.parametrize(
    ("batch", "carts", "expected_message"),
    [
        (BATCH, CARTS.replace("p2", "p9"), "a cart for none of the applications"),
        (BATCH, BATCH, "not a resources file"),
        (BATCH, CARTS + 'p1,"Pai', "row 5: a quote mark"),
        ("project_title\nArt\n", CARTS.replace("p2", "2"), "no id column"),
    ],
)
def test_invalid_carts_warn_if_found_and_raise_if_specified(
    write_file, batch, carts, expected_message
):
    path, resources = write_file(batch), write_file(carts, "resources.csv")
    loaded_batch = read_batch(path)
    assert loaded_batch.resources_path is None
    assert not loaded_batch.batch.has_cart.any()
    assert expected_message in str(*loaded_batch.warnings)
    with pytest.raises(TriageError, match=expected_message):
        read_batch(path, resources)


def test_cart_headers_guessed(read_content):
    loaded_batch = read_content(BATCH, "id,Project ID,Item name,Qty,Unit price\np1,p2,Drum,2,10\n")
    assert loaded_batch.batch.lines.to_numpy().tolist() == [[1, "Drum", 2, 10]]


def test_cart_ids_without_leading_zeros(read_content):
    loaded_batch = read_content(
        "id,project_title\n007,A\n08,B\n008,C\n", CARTS.replace("p2", "7") + "8,Pen,1,1\n"
    )
    assert loaded_batch.batch.has_cart.tolist() == [True, False, False]
    assert "2 lines matched" in str(*loaded_batch.warnings)


def test_repeated_and_missing_ids_warn(read_content):
    loaded_batch = read_content(BATCH + "p2,Dance,TX\n,Drama,TX\n", CARTS)
    assert get_ids(loaded_batch) == ["p1", "p2", "p2", "row 5"]
    assert loaded_batch.batch.lines["row"].tolist() == [1, 1, 2, 2]
    assert get_warning_locations(loaded_batch) == [(4, "id"), (5, "id")]
    assert "also on row 3" in str(loaded_batch.warnings[0])


def test_repeated_id_cart_expansion_limit(read_content):
    with pytest.raises(TriageError, match="so many ids are repeated"):
        read_content(BATCH + "p2,Dance,TX\n" * 1000, CARTS + f"p2,{'pen ' * 100_000},1,1\n")


def test_row_numbers_replace_missing_ids(read_content):
    loaded_batch = read_content('Spring\n\nproject_title\n"Art\nclub"\n\nMusic\n')
    assert not loaded_batch.has_ids
    assert get_ids(loaded_batch) == ["4", "6"]


def test_conflicting_item_rows_warn(read_content):
    loaded_batch = read_content(
        "id,project_title,description,price\np1,Art,Pen,1\np1,Music,Drum,2\n"
    )
    assert loaded_batch.source_table.to_dict("records") == [{"id": "p1", "project_title": "Art"}]
    assert get_warning_locations(loaded_batch) == [(3, "project_title")]


def test_dropped_rows_warn(read_content):
    loaded_batch = read_content(
        BATCH + "p3,Pens, paper,TX\np4,Dance\nstray\nid,project_title,school_state\n"
        "p5,Drama,TX\nTotal,,5\n"
    )
    assert get_ids(loaded_batch) == ["p1", "p2", "p4", "p5"]
    assert loaded_batch.source_row_numbers.tolist() == [2, 3, 5, 8]
    is_dropped_by_row = {
        warning.row: "left out" in warning.message for warning in loaded_batch.warnings
    }
    assert is_dropped_by_row == {4: True, 5: False, 6: True, 7: True, 9: True}


def test_stray_quote_in_carts_raises(read_content):
    with pytest.raises(TriageError, match=r"items\.csv, row 2: a stray quote mark"):
        read_content(BATCH, 'id,description,quantity,price\np1,"Big pen,1,2\np2,12" ruler,1,3\n')


def test_trailing_delimiter_ignored(read_content):
    loaded_batch = read_content("id,project_title\np1,Art,\np2,Music,\n")
    assert loaded_batch.warnings == ()
    assert list(loaded_batch.source_table) == ["id", "project_title"]


@pytest.mark.parametrize(
    ("header", "location"),
    [
        ("project_title", (None, "project_title (3)")),
        ("Project title", (None, "Project title")),
        ("Essay", (None, "Essay")),
        ("", (2, "Column 3")),
    ],
)
def test_unused_column_warns(read_content, header, location):
    loaded_batch = read_content(f"id,project_title,{header}\np1,Art,Music\n")
    assert loaded_batch.batch.applications["title"].tolist() == ["Art"]
    assert get_warning_locations(loaded_batch) == [location]


def test_omitted_warnings_are_counted(read_content, monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_WARNINGS_PER_KIND", 2)
    loaded_batch = read_content("project_title,resource_items\n" + "Art,many\n" * 5)
    assert [warning.count for warning in loaded_batch.warnings] == [1, 1, 3]
    assert loaded_batch.summary.endswith("found 5 problems.")


def build_zip(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def build_workbook(**cells):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for address, value in cells.items():
            sheet.write(address, value)
    return data.getvalue()


def build_parquet():
    return pd.DataFrame({"project_title": ["Music"]}).to_parquet(compression=None)


def test_second_applications_table_warns(read_content):
    loaded_batch = read_content(build_zip(train=BATCH, test="id,project_title\np9,Dance\n"))
    assert get_ids(loaded_batch) == ["p1", "p2"]
    assert "test in batch.csv also holds applications" in str(*loaded_batch.warnings)


def test_workbook_row_numbers(read_content):
    loaded_batch = read_content(
        build_workbook(C4="project_title", D4="resource_items", C6="Art", D6="many")
    )
    assert get_warning_locations(loaded_batch) == [(6, "resource_items")]


INVALID_FILES_BY_MESSAGE = {
    "is empty": b" \n",
    "no applications below": "id,project_title\n",
    "row 4: a quote mark opens a cell": BATCH + 'p3,Dance,"T',
    "is a picture": b"\x89PNG\r\n\x1a\n" + bytes(50),
    "is JSON": '[{"id": "p1", "project_title": "Art"}]',
    "is a resources file": CARTS,
    "is damaged": build_parquet().replace(b"Music", b"Mu\xffic"),
    "damaged or cut short": gzip.compress(BATCH.encode())[:-12],
    "not a table in UTF-8": BATCH.encode("utf-16-le"),
    "No application could be read from batch.csv, row 2": "id,project_title\n1,p1,Art\n",
    "row 2, column project_title: the cell is longer": "project_title\n" + "a" * 1_000_001,
    "limit of 1,000 columns": "project_title" + ",a" * 1000 + "\nArt\n",
    "limit of 2,000,000 rows": "project_title\n" + "a\n" * 2_000_001,
    "reaches cell XFD1048576": build_workbook(A1="project_title", XFD1048576="stray"),
}


@pytest.mark.parametrize("expected_message", INVALID_FILES_BY_MESSAGE)
def test_invalid_file_error_names_file_and_cause(read_content, expected_message):
    with pytest.raises(TriageError, match=expected_message) as error_info:
        read_content(INVALID_FILES_BY_MESSAGE[expected_message])
    assert "batch.csv" in str(error_info.value)
    assert not isinstance(error_info.value, NoTextColumnError)


@pytest.mark.parametrize("compress", [gzip.compress, lambda data: build_zip(batch=data)])
def test_uncompressed_size_limit(read_content, monkeypatch, compress):
    monkeypatch.setattr(limits, "MIN_UNCOMPRESSED_LIMIT_BYTES", 1_000_000)
    with pytest.raises(TriageError, match="more than its limit"):
        read_content(compress(b"project_title\n" + b"a" * 3_000_000))


def test_missing_file_and_directory_raise(tmp_path):
    with pytest.raises(TriageError, match=r"gone\.csv could not be read"):
        read_batch(tmp_path / "gone.csv")
    with pytest.raises(TriageError, match="is a folder"):
        read_batch(tmp_path)


def test_ragged_row_limit(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RAGGED_ROWS", 3)
    assert len(read_content(BATCH + "stray\n" * 3).warnings) == 3
    for rows in (4, 9):
        with pytest.raises(TriageError, match="limit of 3 rows with another number of cells"):
            read_content(BATCH + "stray\n" * rows)


def test_decimal_comma_makes_other_column_ambiguous(read_content):
    loaded_batch = read_content(BATCH, 'id,description,quantity,price\np1,Pen,1.000,"0,50"\n')
    assert get_warning_locations(loaded_batch) == [(2, "quantity")]
    assert loaded_batch.batch.lines["quantity"].isna().all()


def test_mojibake_warns(read_content):
    mixed = BATCH.encode() + "p3,café,TX\n".encode() + "p4,café,TX\n".encode("cp1252")
    assert get_warning_locations(read_content(mixed)) == [(4, "project_title")]
    assert get_warning_locations(read_content(BATCH + "p3,SÃO PAULO and a château,TX\n")) == []
    assert get_warning_locations(read_content(BATCH, CARTS + "p1,Childâ€™s pen,1,1\n")) == [
        (5, "description")
    ]


@pytest.mark.parametrize("lines", ["2 x 3", "2 x 3; many", "2 x 3; 1 x 4 (2 lines)"])
def test_inconsistent_exported_lines_keep_summary(read_content, lines):
    loaded_batch = read_content(
        "project_title,resource_description,resource_total_cost,resource_lines\n"
        f'Art,"Pen\nInk",10,{lines}\nMusic,Drum,5,1 x 5\n'
    )
    assert loaded_batch.batch.lines.to_numpy().tolist() == [[1, "Drum", 1, 5]]
    assert loaded_batch.batch.get_numeric_column("total_cost").tolist() == [10, 5]
    assert get_warning_locations(loaded_batch) == [(2, "resource_lines")]


def test_export_reads_as_original(read_content):
    original = read_content(
        "id,project_title,project_essay_2\n-p,=1+1,\tHello\n",
        "id,description,quantity,price\n-p,,1,2\n-p,@Pen,3,4\n",
    )
    exported = read_content(
        "\ufeffrank,id,approval_probability,model,project_title,project_essay_2,resource_description,"
        "resource_items,resource_quantity,resource_mean_price,resource_total_cost\n"
        "1,'-p,0.9,Starter,'=1+1,'\tHello,\"\n@Pen\",2,4,3,14\n"
    )
    pd.testing.assert_frame_equal(
        exported.batch.applications, original.batch.applications, check_like=True
    )
    assert exported.warnings == ()


def test_apostrophes_unescaped_only_in_export(read_content):
    assert read_content("project_title\n'=1\n").batch.applications["title"][0] == "'=1"


def test_progress_monotonic_and_cancellable(read_content):
    fractions = []
    progress = Progress(lambda _, fraction: fractions.append(round(fraction, 9)))
    read_content(BATCH, CARTS, progress=progress)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)

    progress = Progress(lambda stage, _: "items.csv" in stage and progress.cancel())
    with pytest.raises(JobCancelledError):
        read_content(BATCH, CARTS, progress=progress)
