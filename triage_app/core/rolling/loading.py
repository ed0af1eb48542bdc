"""Reads and scores the files of a queue, from their snapshots where those are current."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from triage_app.core.config.file_options import load_file_options
from triage_app.core.config.paths import get_data_directory
from triage_app.core.config.preferences import BatchFiles
from triage_app.core.readers.cart_locator import list_sibling_cart_files
from triage_app.core.rolling.file_digests import compute_file_digest
from triage_app.core.rolling.joining import join_scored_batches
from triage_app.core.scoring.batch_scoring import (
    LOAD_PROGRESS_FRACTION,
    ScoredBatch,
    load_batch_and_model,
    load_scoring_model,
    score_batch,
)
from triage_app.core.scoring.cache import compute_cache_key
from triage_app.core.snapshots import Snapshot, has_snapshot, load_snapshot
from triage_model.data.schema import FormSchema
from triage_model.progress import NULL_PROGRESS, Progress

if TYPE_CHECKING:
    from triage_model.ensemble.model import Model

_READ_RESULT_FIELDS = {"digest", "resources_digest", "modified_at"}


@dataclass(frozen=True, eq=False)
class LoadedQueue:
    """`files` have their digests. `unsaved_snapshots` are of the files that had to be parsed."""

    files: list[BatchFiles]
    scored_batch: ScoredBatch
    unsaved_snapshots: list[Snapshot]


def load_queue(
    queue_files: Sequence[BatchFiles], progress: Progress = NULL_PROGRESS
) -> LoadedQueue:
    """Score each of `queue_files` with the active model, and join them in order."""
    file_count = len(queue_files)
    queue = load_file(queue_files[0], None, progress.create_subrange(0, 1 / file_count))
    for index, files in enumerate(queue_files[1:], 1):
        file_progress = progress.create_subrange(index / file_count, (index + 1) / file_count)
        added = load_file(files, queue.scored_batch.model, file_progress)
        times = (queue.files[0].modified_at, added.files[0].modified_at)
        joined = join_scored_batches(
            queue.scored_batch, added.scored_batch, times, file_progress.create_subrange(1, 1)
        )
        snapshots = queue.unsaved_snapshots + added.unsaved_snapshots
        queue = LoadedQueue(queue.files + added.files, joined.scored_batch, snapshots)
    return queue


def load_file(
    files: BatchFiles, model: "Model | None", progress: Progress = NULL_PROGRESS
) -> LoadedQueue:
    """Read one file, and score it with `model` or else the active model."""
    path = files.path.absolute()
    resources_path = files.resources_path and files.resources_path.absolute()
    files = files.model_copy(update={"path": path, "resources_path": resources_path})
    progress.report_stage(f"Reading {path.name}", 0)
    input_paths = [path, *([resources_path] if resources_path else list_sibling_cart_files(path))]
    file_states, get_digest = _stat_files(input_paths), cache(compute_file_digest)

    def compute_snapshot_key(model_schema: FormSchema) -> str:
        saved_mappings = sorted(get_data_directory().glob("mappings/*.json"))
        return compute_cache_key(
            model_schema,
            [load_file_options(item) for item in input_paths],
            files.model_dump_json(exclude=_READ_RESULT_FIELDS | {"resources_path"}),
            [[str(item), get_digest(item)] for item in (*input_paths, *saved_mappings)],
        )

    snapshot, unsaved_snapshots = None, []
    # Without a snapshot, the reader goes first, so that it refuses an oversized file quickly.
    if has_snapshot(path):
        active_model = load_scoring_model()
        snapshot = load_snapshot(path, compute_snapshot_key(active_model.schema))
    if snapshot is None:
        loaded_batch, active_model = load_batch_and_model(
            path,
            resources_path,
            None,
            progress.create_subrange(0, LOAD_PROGRESS_FRACTION),
            mapping=files.mapping,
        )
        loaded_batch.check_questions_are_mapped()
        snapshot = Snapshot(compute_snapshot_key(active_model.schema), loaded_batch)
        if _stat_files(input_paths) == file_states:
            unsaved_snapshots.append(snapshot)
    scored_batch = score_batch(
        snapshot.loaded_batch,
        model or active_model,
        progress.create_subrange(LOAD_PROGRESS_FRACTION, 1),
    )
    cart_path = snapshot.loaded_batch.resources_path
    values: dict[str, object] = {
        "digest": get_digest(path),
        "resources_digest": get_digest(cart_path) if cart_path else "",
    }
    if files.digest != get_digest(path) and path in file_states:  # a mere copy keeps its time
        values["modified_at"] = file_states[path][0]
    return LoadedQueue([files.model_copy(update=values)], scored_batch, unsaved_snapshots)


def _stat_files(paths: Sequence[Path]) -> dict[Path, tuple[float, int]]:
    """Return the modification time and size of each of `paths` that exists."""
    states = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            states[path] = (status.st_mtime, status.st_size)
    return states
