"""Export of the ranked list. `export_batch` is the entry point; the rest are its steps."""

from triage_app.core.export.delimited import write_delimited
from triage_app.core.export.files import check_output_path, export_batch, write_export_file
from triage_app.core.export.table import build_kaggle_table, build_ranked_table

__all__ = [
    "build_kaggle_table",
    "build_ranked_table",
    "check_output_path",
    "export_batch",
    "write_delimited",
    "write_export_file",
]
