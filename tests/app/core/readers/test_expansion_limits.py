"""A small file that expands past the size limit is refused before it is loaded."""

import io
import zipfile

import pytest
import python_calamine
import xlsxwriter

from tests.support.expanding_files import (
    BUILDERS,
    build_ods,
    build_parquet_list,
    build_xlsx,
    build_zip,
)
from triage_app.core.readers import limits, parquet
from triage_model.errors import TriageError

TEXT = "ab" * 15_000
MAX_BYTES = 8_000_000


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "compute_max_uncompressed_bytes", lambda _: MAX_BYTES)


@pytest.mark.parametrize("file_format", BUILDERS)
def test_repeated_text_within_limit(read_content, file_format):
    loaded_batch = read_content(BUILDERS[file_format](TEXT, 200))
    assert loaded_batch.batch.applications["title"].tolist() == [TEXT] * 200


@pytest.mark.parametrize("file_format", BUILDERS)
def test_repeated_text_past_limit_raises_early(read_content, monkeypatch, file_format):
    content = BUILDERS[file_format](TEXT, 1000)
    convert_to_text, decoded_sizes = parquet.convert_to_text, []

    def record_size(cells):
        decoded_sizes.append((text := convert_to_text(cells)).nbytes)
        return text

    monkeypatch.setattr(python_calamine, "CalamineWorkbook", None)
    monkeypatch.setattr(parquet, "MAX_BLOCK_BYTES", MAX_BYTES // 8)
    monkeypatch.setattr(parquet, "convert_to_text", record_size)
    with pytest.raises(TriageError, match="more than its limit of 8 MB"):
        read_content(content)
    assert not decoded_sizes


def test_parquet_list_elements_count_toward_limit(read_content):
    assert read_content(build_parquet_list("Art", 2)).batch.applications["title"][0] == "Art, Art"
    for text, element_count in ((TEXT, 1000), ("a", 100_000)):
        with pytest.raises(TriageError, match="more than its limit"):
            read_content(build_parquet_list(text, element_count))


def test_ods_repeated_spaces_count_toward_limit(read_content):
    with pytest.raises(TriageError, match="more than its limit"):
        read_content(build_ods('a<text:s text:c="9000000"/>b', 1))


def test_workbooks_in_zip_share_limit(read_content):
    workbook = build_xlsx(TEXT, 200)
    loaded_batch = read_content(build_zip({"first.xlsx": workbook, "second.xlsx": workbook}))
    assert "second.xlsx in batch.csv holds more than its limit" in str(*loaded_batch.warnings)


def test_sheet_without_dimension_is_measured(read_content):
    with pytest.raises(TriageError, match="reaches cell XFD4001"):
        read_content(build_xlsx("Art", 4000, column="XFD"))


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("<sheetData>", '<dimension ref="A1:A2"/><sheetData>'),
        ("sheet1.xml", "sheet1.dat"),
        ('"XFD', '"xfd'),
        ('"', "'"),
    ],
)
def test_sheet_is_measured_however_declared(read_content, monkeypatch, original, replacement):
    with zipfile.ZipFile(io.BytesIO(build_xlsx("Art", 4000, column="XFD"))) as archive:
        members = {
            name.replace(original, replacement): text.replace(original, replacement)
            for name in archive.namelist()
            for text in [archive.read(name).decode()]
        }
    monkeypatch.setattr(python_calamine, "CalamineWorkbook", None)
    with pytest.raises(TriageError, match=r"(?i)reaches cell XFD4001"):
        read_content(build_zip(members))


@pytest.mark.parametrize("is_filled", [True, False])
def test_distant_cell_counts_only_if_filled(read_content, is_filled):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["project_title", "Art"])
        sheet.write("Z100000", "stray" if is_filled else None, workbook.add_format({"bold": True}))
    if is_filled:
        with pytest.raises(TriageError, match="more than its limit"):
            read_content(output.getvalue())
    else:
        assert read_content(output.getvalue()).batch.applications["title"].tolist() == ["Art"]
