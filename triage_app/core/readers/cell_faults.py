"""Warnings about cells that a spreadsheet or an export has damaged."""

import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers.columns import ESSAY_COLUMNS, SUBMITTED_COLUMN
from triage_app.core.readers.raw_table import RawTable, to_bool_array
from triage_model.data.text_cleaning import find_error_values

# What a spreadsheet makes of "6-8" or "3/4": a date cell, or "8-Jun" once saved as CSV.
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE_PATTERN = (
    rf"^(\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?-{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d\d?/\d\d?/\d{{4}})$"
)
_MAX_FAULT_BYTES = 40


def report_damaged_cells(table: RawTable, headers_by_column: dict[str, str]) -> None:
    """Log error values, categories converted to dates and doubly quoted ids."""
    for name, header in headers_by_column.items():
        cells = table[header]
        lengths = pc.binary_length(cells).to_numpy()
        is_short = (lengths > 0) & (lengths <= _MAX_FAULT_BYTES)
        if not is_short.any():
            continue
        values = cells.filter(is_short).unique()
        if name == "id" and pc.all(pc.match_substring_regex(values, '^".*"$')).as_py():
            message = "every id is in quote marks, so the file was quoted twice: export it again"
            table.warning_log.add_warning(message, None, header)
        suspects = values.filter(find_error_values(values))
        if name in ESSAY_COLUMNS[2:]:  # there, "#N/A" is an answer
            suspects = suspects.filter(pc.not_equal(suspects, "#N/A"))
        if len(suspects):
            message = "{} is a spreadsheet error, and the cell's content is lost"
            table.report_cells(to_bool_array(pc.is_in(cells, suspects)), header, message)
        if name != SUBMITTED_COLUMN:
            _report_converted_dates(table, name, header, values)


def _report_converted_dates(table: RawTable, name: str, header: str, values: pa.Array) -> None:
    dates = values.filter(pc.match_substring_regex(values, _DATE_PATTERN))
    if not len(dates):
        return
    is_date = to_bool_array(pc.is_in(table[header], dates))
    # A form's own column may be meant to contain dates.
    if name == "project_grade_category" or (len(dates) <= 12 and len(values) >= 1.5 * len(dates)):
        message = "{} is a date: a spreadsheet may have converted a value such as 6-8"
        table.report_cells(is_date, header, message)
