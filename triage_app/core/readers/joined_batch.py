"""A batch that joins several files. Adding a file never changes an existing row's index."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np

from triage_app.core.readers.batch_reader import LoadedBatch
from triage_model.array_types import IntArray
from triage_model.errors import TriageError


@dataclass(frozen=True)
class BatchSource:
    """One file of a `JoinedBatch`, which appended `new_row_count` rows.

    `fingerprint` is the file's own batch id, and `modified_at` is in Unix seconds.
    `last_submitted` is NaT if the file has no submission times.
    """

    path: Path
    resources_path: Path | None
    fingerprint: str
    has_ids: bool
    new_row_count: int
    modified_at: float
    last_submitted: np.datetime64


@dataclass(frozen=True, eq=False)
class JoinedBatch(LoadedBatch):
    """`path` is the first file's. `version_sources` indexes the source of each row's content."""

    sources: tuple[BatchSource, ...] = ()
    version_sources: IntArray = field(default_factory=lambda: np.zeros(0, np.int64))

    def check_not_source(self, path: Path) -> None:
        for source in self.sources:
            for source_path in filter(None, (source.path, source.resources_path)):
                if source_path.exists() and path.exists() and path.samefile(source_path):
                    raise TriageError(
                        f"{path} is a file that this queue was read from: choose another name."
                    )


def get_origin_sources(loaded_batch: LoadedBatch) -> IntArray:
    """Return the index of the file in which each row first appeared."""
    if not isinstance(loaded_batch, JoinedBatch):
        return np.zeros(len(loaded_batch.batch), np.int64)
    counts = [source.new_row_count for source in loaded_batch.sources]
    return np.repeat(np.arange(len(counts)), counts)


def flatten_batch(loaded_batch: LoadedBatch) -> LoadedBatch:
    """Return `loaded_batch` as if it had been read from one file."""
    return LoadedBatch(
        **{item.name: getattr(loaded_batch, item.name) for item in fields(LoadedBatch)}
    )


def select_rows(loaded_batch: LoadedBatch, rows: IntArray) -> LoadedBatch:
    """Return `rows`, in file order, without any warning that may quote another row's values."""
    rows = np.sort(rows)
    omitted_numbers = set(np.delete(loaded_batch.source_row_numbers, rows).tolist())
    warnings = tuple(
        warning
        for warning in loaded_batch.warnings
        if warning.row is None
        or (warning.file == loaded_batch.path.name and warning.row not in omitted_numbers)
    )
    return replace(
        flatten_batch(loaded_batch),
        batch=loaded_batch.batch.take_rows(rows),
        source_table=loaded_batch.source_table.take(rows).reset_index(drop=True),
        source_row_numbers=loaded_batch.source_row_numbers[rows],
        warnings=warnings,
    )


def list_sources(loaded_batch: LoadedBatch) -> Sequence[BatchSource | LoadedBatch]:
    """Return an object with `path` and `resources_path` for each file of `loaded_batch`."""
    return loaded_batch.sources if isinstance(loaded_batch, JoinedBatch) else [loaded_batch]


def list_source_paths(loaded_batch: LoadedBatch) -> list[Path]:
    return [source.path for source in list_sources(loaded_batch)]
