"""Export to a file, in the format given by its suffix."""

import codecs
import os
from pathlib import Path

import pyarrow as pa

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.export.delimited import write_delimited
from triage_app.core.export.sorted_view import SortedTableView
from triage_app.core.export.table import build_kaggle_table, build_ranked_table
from triage_app.core.exposures import record_exposures
from triage_app.core.readers import LoadedBatch
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_model.array_types import IntArray
from triage_model.errors import TriageError
from triage_model.io_utils import open_atomic
from triage_model.progress import NULL_PROGRESS, Progress

DELIMITERS_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
WORKBOOK_SUFFIX = ".xlsx"
FILE_LOCKED_MESSAGE = (
    "it is open in another program or read-only; close it, or choose another name or folder"
)


def export_batch(
    scored_batch: ScoredBatch,
    path: Path,
    rows: IntArray | None = None,
    *,
    include_reasons: bool = False,
    flags: BatchFlags | None = None,
    decision_table: pa.Table | None = None,
    use_kaggle_format: bool = False,
    progress: Progress = NULL_PROGRESS,
) -> None:
    """Atomically write the ranked list to `path`, a .csv, .tsv or .xlsx file.

    rows               row indices in output order; by default all rows, by rank
    include_reasons    add the model's main reasons, which is slow unless they are cached
    flags              add the `flags` and `lane` columns
    decision_table     the columns from `ReviewService.build_export_table`
    use_kaggle_format  write only the competition's two columns, by default in input order
    """
    check_output_path(path, scored_batch.loaded_batch)
    build_fraction = (0.9 if include_reasons else 0.05) / (
        3 if path.suffix.lower() == WORKBOOK_SUFFIX else 1
    )
    if use_kaggle_format:
        table = build_kaggle_table(scored_batch, rows)
    else:
        build_progress = progress.create_subrange(0, build_fraction)
        table = build_ranked_table(
            scored_batch,
            rows,
            include_reasons=include_reasons,
            flags=flags,
            decision_table=decision_table,
            progress=build_progress,
        )
    record_exposures(scored_batch.loaded_batch, rows)
    write_export_file(
        table, path, scored_batch.loaded_batch, progress.create_subrange(build_fraction, 1)
    )


def check_output_path(path: Path, loaded_batch: LoadedBatch) -> None:
    """Raise `TriageError` if `path` has an unknown suffix, is unwritable or is an input file."""
    if path.suffix.lower() not in (*DELIMITERS_BY_SUFFIX, WORKBOOK_SUFFIX):
        raise TriageError(f"{path} cannot be written: its name must end in .csv, .tsv or .xlsx.")
    if not os.path.isdir(path.parent):  # noqa: PTH112 (`Path.is_dir` may raise)
        raise TriageError(f"{path} could not be written: there is no such folder.")
    if os.access(path, os.F_OK):
        loaded_batch.check_not_source(path)
        if not os.access(path, os.W_OK):
            raise TriageError(f"{path} could not be written: {FILE_LOCKED_MESSAGE}.")


def write_export_file(
    table_view: SortedTableView,
    path: Path,
    loaded_batch: LoadedBatch,
    progress: Progress = NULL_PROGRESS,
) -> None:
    """Atomically replace `path` with `table_view`."""
    check_output_path(path, loaded_batch)
    try:
        with open_atomic(path) as file:
            if path.suffix.lower() == WORKBOOK_SUFFIX:
                from triage_app.core.export.workbook import write_workbook  # slow to import

                write_workbook(table_view.to_table(), file, path.name, progress)
            else:
                file.write(codecs.BOM_UTF8)  # Excel needs it to detect UTF-8
                write_delimited(
                    table_view, file, progress, DELIMITERS_BY_SUFFIX[path.suffix.lower()]
                )
    except TriageError as error:
        if isinstance(error.__cause__, PermissionError):  # as on Windows while Excel has it open
            raise TriageError(f"{path} could not be written: {FILE_LOCKED_MESSAGE}.") from error
        raise
