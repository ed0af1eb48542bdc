"""Finds the files of a queue that have moved, and points the queue at their new paths."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from triage_app.core.config.preferences import BatchFiles
from triage_app.core.rolling.file_digests import compute_file_digest
from triage_model.errors import TriageError


class FileReference(NamedTuple):
    """An applications or resources file. `digest` is empty in the settings of release 0.1.0."""

    path: Path
    digest: str


def find_missing_files(queue_files: Sequence[BatchFiles]) -> list[FileReference]:
    """Return the files that are absent, or that a later file of the queue has overwritten."""
    references = list(dict.fromkeys(_iter_references(queue_files)))
    latest_digests = dict(references)
    return [
        reference
        for reference in references
        if not os.access(reference.path, os.F_OK)
        or reference.digest != latest_digests[reference.path]
    ]


def relocate_file(
    queue_files: Sequence[BatchFiles], missing: FileReference, new_path: Path
) -> list[BatchFiles]:
    """Point `missing` at `new_path`, and other missing files at their copies beside it.

    Raises `TriageError` if `new_path` has other content.
    """
    if missing.digest and compute_file_digest(new_path) != missing.digest:
        raise TriageError(
            f"{new_path} is not the {missing.path.name} of this queue: its content differs. "
            "To use a later version, choose File > Add to this queue."
        )
    new_paths: dict[FileReference, Path | None] = {
        other: sibling
        for other in find_missing_files(queue_files)
        if other.digest
        and compute_file_digest(sibling := new_path.with_name(other.path.name)) == other.digest
    }
    return _replace_paths(queue_files, new_paths | {missing: new_path})


def remove_file(queue_files: Sequence[BatchFiles], missing: FileReference) -> list[BatchFiles]:
    """Return `queue_files` without `missing`, which may leave none."""
    return _replace_paths(queue_files, {missing: None})


def _iter_references(queue_files: Sequence[BatchFiles]) -> Iterator[FileReference]:
    for files in queue_files:
        yield FileReference(files.path, files.digest)
        if files.resources_path:
            yield FileReference(files.resources_path, files.resources_digest)


def _replace_paths(
    queue_files: Sequence[BatchFiles], new_paths: dict[FileReference, Path | None]
) -> list[BatchFiles]:
    replaced = []
    for files in queue_files:
        path = new_paths.get(FileReference(files.path, files.digest), files.path)
        resources_path = files.resources_path and new_paths.get(
            FileReference(files.resources_path, files.resources_digest), files.resources_path
        )
        if path:
            replaced.append(
                files.model_copy(update={"path": path, "resources_path": resources_path})
            )
    return replaced
