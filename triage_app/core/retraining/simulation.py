"""Writing simulated applications to a directory."""

from pathlib import Path

from triage_model.data.batch import SIMULATED_PREFIX
from triage_model.errors import TriageError
from triage_model.io_utils import open_atomic
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.simulation import simulate_applications

_FILE_NAMES = ("applications.csv", "resources.csv")


def write_simulation(
    row_count: int, output_directory: Path, seed: int, progress: Progress = NULL_PROGRESS
) -> None:
    """Write applications.csv and resources.csv. An existing file is replaced only if simulated."""
    paths = [output_directory / name for name in _FILE_NAMES]
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        for path in paths:
            if path.exists() and not _is_simulated(path):
                raise TriageError(f"{path} exists and is not simulated: choose another folder.")
    except OSError as error:
        raise TriageError(f"{output_directory} could not be written: {error.strerror}.") from error
    tables = simulate_applications(row_count, seed, progress.create_subrange(0, 0.5))
    for index, (table, path) in enumerate(zip(tables, paths, strict=True)):
        progress.report_stage(f"Writing {path.name}", 0.5 + 0.4 * index)
        with open_atomic(path) as file:
            table.to_csv(file, index=False, lineterminator="\n")


def _is_simulated(path: Path) -> bool:
    with path.open("rb") as file:
        file.readline()
        return file.readline().startswith(SIMULATED_PREFIX.encode())
