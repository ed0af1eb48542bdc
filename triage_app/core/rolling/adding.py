"""Adds a file to an open queue. Only the added rows are scored, matched and checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from triage_app.core.config.preferences import BatchFiles, Preferences
from triage_app.core.fast_track.service import find_blind_rows
from triage_app.core.formatting import format_count
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.joined_batch import list_sources
from triage_app.core.review.session import ReviewSession
from triage_app.core.rolling.joining import join_scored_batches
from triage_app.core.rolling.loading import LoadedQueue, load_file
from triage_app.core.rolling.relocation import find_missing_files
from triage_model.array_types import IntArray
from triage_model.progress import NULL_PROGRESS, Progress


@dataclass(frozen=True, eq=False)
class Addition:
    """`session` is None if the file changed nothing. `queue.files` ends with the added file."""

    message: str
    session: ReviewSession | None
    queue: LoadedQueue
    changed_rows: IntArray


def add_file(
    session: ReviewSession,
    queue_files: Sequence[BatchFiles],
    added_files: BatchFiles,
    preferences: Preferences,
    progress: Progress = NULL_PROGRESS,
) -> Addition:
    """Return a session with `added_files` joined to `session`, which stays usable."""
    scored_batch, review_service = session.scored_batch, session.require_review_service()
    added = load_file(added_files, scored_batch.model, progress.create_subrange(0, 0.9))
    (added_files,) = added.files
    times = (queue_files[0].modified_at, added_files.modified_at)
    joined = join_scored_batches(
        scored_batch, added.scored_batch, times, progress.create_subrange(0.9, 1)
    )
    update, counts = joined.update, joined.describe_counts()
    if not len(update.changed_rows):
        return Addition(
            f"{added_files.path.name} adds nothing: {counts}.", None, added, update.changed_rows
        )

    loaded_batch = joined.scored_batch.loaded_batch
    joined_service = review_service.extend_batch(
        loaded_batch, joined.scored_batch.probabilities, update.changed_rows
    )
    joined_session = ReviewSession(joined.scored_batch, preferences, session.store, joined_service)
    joined_session.queue.audit_mask[find_blind_rows(joined_service)] = True

    files = [
        *queue_files[:-1],
        _pin_resources(queue_files[-1], scored_batch.loaded_batch),
        _pin_resources(added_files, added.scored_batch.loaded_batch),
    ]
    message = f"Added {added_files.path.name}: {counts}."
    rows = update.replaced_rows
    is_reopened = joined_session.queue.pending_mask[rows] & ~session.queue.pending_mask[rows]
    if reopened_count := int(is_reopened.sum()):
        message += f" {format_count(reopened_count, 'decided application')} returned to the queue."
    if names := ", ".join(missing.path.name for missing in find_missing_files(files)):
        message += (
            f" The earlier {names} was overwritten or moved, and is needed to reopen the whole "
            "queue: export the queue if you have no copy."
        )
    queue = LoadedQueue(files, joined.scored_batch, added.unsaved_snapshots)
    return Addition(message, joined_session, queue, update.changed_rows)


def _pin_resources(files: BatchFiles, loaded_batch: LoadedBatch) -> BatchFiles:
    """Name a resources file that was found beside the batch, so that no later one replaces it."""
    source = list_sources(loaded_batch)[-1]
    if source.resources_path == source.path:
        return files
    return files.model_copy(update={"resources_path": source.resources_path})
