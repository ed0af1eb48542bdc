"""File and directory selection, by dialog or by drag and drop."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from triage_app.core.config.preferences import BatchFiles, ExportFormat, Preferences

if TYPE_CHECKING:
    from triage_app.core.scoring.batch_scoring import ScoredBatch

INPUT_FILE_FILTER = "Tables (*.csv *.tsv *.txt *.xlsx *.parquet *.gz *.zip);;All files (*)"
MODEL_FILE_TYPE, MODEL_SUFFIX = "Triage model", ".triage"
EXPORT_FILE_TYPES: dict[ExportFormat, tuple[str, str]] = {
    "csv": ("CSV for spreadsheets", "ranked.csv"),
    "xlsx": ("Excel workbook", "ranked.xlsx"),
    "kaggle": ("CSV for the competition", "submission.csv"),
}


def choose_batch_file(
    parent: QWidget, preferences: Preferences, on_selected: Callable[[BatchFiles], object]
) -> None:
    """Prompt for an applications file."""
    dialog = _make_open_dialog(parent, "Open applications", _get_recent_directory(preferences))
    _open_file_dialog(dialog, lambda path: on_selected(BatchFiles(path=path)))


def choose_batch_resources(
    parent: QWidget, scored_batch: ScoredBatch, on_selected: Callable[[Path], None]
) -> None:
    """Prompt for a resources (cart) file, starting in the batch's directory."""
    choose_resources_file(parent, _get_batch_directory(scored_batch), on_selected)


def choose_resources_file(
    parent: QWidget, directory: Path, on_selected: Callable[[Path], None]
) -> None:
    """Prompt for a resources (cart) file, starting in `directory`."""
    choose_input_file(parent, "Choose the file of carts", directory, on_selected)


def choose_input_file(
    parent: QWidget, title: str, directory: Path, on_selected: Callable[[Path], object]
) -> None:
    _open_file_dialog(_make_open_dialog(parent, title, directory), on_selected)


def choose_multiple_files(
    parent: QWidget, title: str, preferences: Preferences, on_selected: Callable[[list[Path]], None]
) -> None:
    """Prompt for one or more input files, starting in the most recent batch's directory."""
    dialog = _make_open_dialog(parent, title, _get_recent_directory(preferences))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.filesSelected.connect(lambda names: on_selected([Path(name) for name in names]))
    dialog.open()


def choose_model_file(parent: QWidget, on_selected: Callable[[Path], None]) -> None:
    """Prompt for a model file to import."""
    name_filter = f"{MODEL_FILE_TYPE} (*{MODEL_SUFFIX});;All files (*)"
    _open_file_dialog(
        _make_open_dialog(parent, "Import a model", Path.home(), name_filter), on_selected
    )


def choose_model_destination(
    parent: QWidget, name: str, on_selected: Callable[[Path], None]
) -> None:
    """Prompt for a model's output path, with a default derived from its `name`."""
    stem = "-".join(re.findall(r"\w+", name)) or "model"
    _prompt_save_path(
        parent,
        "Export the model",
        Path.home() / f"{stem}{MODEL_SUFFIX}",
        MODEL_FILE_TYPE,
        on_selected,
    )


def choose_report_destination(parent: QWidget, on_selected: Callable[[Path], None]) -> None:
    """Prompt for the output path of the HTML model report."""
    _prompt_save_path(
        parent, "Save the report", Path.home() / "model-report.html", "Web page", on_selected
    )


def choose_certificate_destination(parent: QWidget, on_selected: Callable[[Path], None]) -> None:
    """Prompt for the output path of a fast-track certificate."""
    path = Path.home() / "fast-track-certificate.html"
    _prompt_save_path(parent, "Save the certificate", path, "Web page", on_selected)


def choose_export_destination(
    parent: QWidget,
    scored: ScoredBatch,
    export_format: ExportFormat,
    on_selected: Callable[[Path], None],
) -> None:
    """Prompt for an export's output path, with a default derived from the batch's file name."""
    file_type, name_suffix = EXPORT_FILE_TYPES[export_format]
    stem = "sample" if scored.is_sample else scored.loaded_batch.path.stem
    _prompt_save_path(
        parent,
        "Export the list",
        _get_batch_directory(scored) / f"{stem}-{name_suffix}",
        file_type,
        on_selected,
    )


def choose_pdf_destination(
    parent: QWidget, scored: ScoredBatch, on_selected: Callable[[Path], None]
) -> None:
    """Prompt for the output path of printed applications, starting in the batch's directory."""
    path = _get_batch_directory(scored) / "applications.pdf"
    _prompt_save_path(parent, "Save as PDF", path, "PDF document", on_selected)


def choose_directory(
    parent: QWidget, title: str, scored: ScoredBatch, on_selected: Callable[[Path], None]
) -> None:
    """Prompt for a directory, starting in the batch's directory."""
    dialog = QFileDialog(parent, title, str(_get_batch_directory(scored)))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    _open_file_dialog(dialog, on_selected)


def choose_backup_destination(parent: QWidget, on_selected: Callable[[Path], None]) -> None:
    """Prompt for the output path of a review store backup."""
    path = Path.home() / f"triage-reviews-{date.today()}.sqlite"
    _prompt_save_path(parent, "Back up the review store", path, "Review store", on_selected)


def parse_dropped_files(mime_data: QMimeData) -> BatchFiles | None:
    """Return the batch that the dropped local files form, or None.

    A single file is the applications file. Of two files, exactly one must have "resource" in its
    name, and is the resources file.
    """
    paths = [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]
    resources_paths = [path for path in paths if "resource" in path.name.lower()]
    if len(paths) == 1:
        return BatchFiles(path=paths[0])
    if len(paths) == 2 and len(resources_paths) == 1:
        paths.remove(resources_paths[0])
        return BatchFiles(path=paths[0], resources_path=resources_paths[0])
    return None


def _get_batch_directory(scored: ScoredBatch) -> Path:
    """Return the batch file's directory, or the home directory for a sample or shared batch."""
    path = scored.loaded_batch.path
    return Path.home() if scored.is_sample or not path.is_file() else path.parent


def _get_recent_directory(preferences: Preferences) -> Path:
    recent_batches = preferences.recent_batches
    return recent_batches[0].list_paths()[-1].parent if recent_batches else Path.home()


def _make_open_dialog(
    parent: QWidget, title: str, directory: Path, name_filter: str = INPUT_FILE_FILTER
) -> QFileDialog:
    dialog = QFileDialog(parent, title, str(directory), name_filter)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    return dialog


def _prompt_save_path(
    parent: QWidget,
    title: str,
    default_path: Path,
    file_type: str,
    on_selected: Callable[[Path], None],
) -> None:
    dialog = QFileDialog(
        parent, title, str(default_path.parent), f"{file_type} (*{default_path.suffix})"
    )
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(default_path.suffix)
    dialog.selectFile(default_path.name)
    _open_file_dialog(dialog, on_selected)


def _open_file_dialog(dialog: QFileDialog, on_selected: Callable[[Path], object]) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: on_selected(Path(name)))
    dialog.open()
