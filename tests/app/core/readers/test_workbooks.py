"""Sheet selection, merged cells and damaged cells."""

from contextlib import contextmanager
from datetime import date

import pytest
import xlsxwriter

from triage_app.core.config.file_options import FileOptions, save_file_options
from triage_app.core.readers import read_batch
from triage_app.core.readers.formats import open_table_file
from triage_model.errors import TriageError


@contextmanager
def create_workbook(path, rows_by_sheet, first_cell=(0, 0)):
    with xlsxwriter.Workbook(path, {"default_date_format": "d-mmm"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows, first_cell[0]):
                sheet.write_row(index, first_cell[1], row)
        yield workbook.worksheets()


@pytest.fixture
def rounds_path(tmp_path):
    rows_by_sheet = {
        "Old": [["id", "project_title"], ["p0", "Drums"]],
        "North": [["id", "project_title"], ["p1", "Art"]],
        "South": [["Project title", "id"], ["Maps", "p2"], ["#REF!", "p3"]],
        "Items": [["id", "description", "quantity", "price"], ["p1", "Paint", 1, 2]],
    }
    with create_workbook(tmp_path / "rounds.xlsx", rows_by_sheet) as sheets:
        sheets[1].activate()
        sheets[0].hide()
    return tmp_path / "rounds.xlsx"


@pytest.mark.parametrize(
    ("sheets", "expected_titles"),
    [((), ["Art"]), (("old",), ["Drums"]), (("Renamed",), ["Art"])],
)
def test_saved_sheet_or_first_visible_read(rounds_path, sheets, expected_titles):
    save_file_options(rounds_path, FileOptions(sheets))
    assert read_batch(rounds_path).batch.applications["title"].tolist() == expected_titles


def test_sheets_combined_by_header(rounds_path):
    save_file_options(rounds_path, FileOptions(("North", "South")))
    loaded_batch = read_batch(rounds_path)
    assert loaded_batch.batch.applications["title"].tolist() == ["Art", "Maps", ""]
    assert loaded_batch.batch.has_cart.tolist() == [True, False, False]
    locations = {(warning.file, warning.row) for warning in loaded_batch.warnings}
    assert locations == {("sheet South of rounds.xlsx", 3)}


def test_unknown_sheet_lists_sheets(rounds_path):
    with (
        pytest.raises(TriageError, match=r'no sheet "West".*"North", "South"'),
        open_table_file(rounds_path, FileOptions(("West",))),
    ):
        pass


def test_merged_value_applies_to_each_row(tmp_path):
    rows = [["id", "school_state", "project_title"], *([f"p{n}", "", "Art"] for n in range(3))]
    with create_workbook(tmp_path / "a.xlsx", {"A": rows}, first_cell=(2, 1)) as [sheet]:
        sheet.merge_range("C4:C5", "CA")
    assert read_batch(tmp_path / "a.xlsx").batch.applications["state"].tolist() == ["CA", "CA", ""]


def test_damaged_cells_named(tmp_path):
    header = ["id", "project_title", "project_grade_category", "resource_total_cost"]
    rows = [header, ["p1", "Art", date(2026, 6, 8), 5], ["p2", "", "K", 5], ["p3", "Go", "K", 5]]
    with create_workbook(tmp_path / "a.xlsx", {"A": rows}, first_cell=(0, 1)) as [sheet]:
        sheet.write_formula("C3", "=-books", None, "#NAME?")
        sheet.write_formula("E3", "=2+3", None, 5)
        sheet.write_formula("E4", "=2+3")
    loaded_batch = read_batch(tmp_path / "a.xlsx")
    assert loaded_batch.batch.applications["title"].tolist() == ["Art", "", "Go"]
    locations = [(warning.row, warning.column) for warning in loaded_batch.warnings]
    assert locations == [(2, header[2]), (3, header[1]), (3, None), (4, header[3])]
