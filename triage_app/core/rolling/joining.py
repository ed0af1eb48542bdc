"""Joins a scored file to a scored queue. The later version of each application is kept."""

from dataclasses import dataclass, replace

import numpy as np

from triage_app.core.formatting import format_count
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.joined_batch import BatchSource, JoinedBatch, flatten_batch
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.rolling.frames import RowUpdate
from triage_app.core.rolling.pairing import VersionPair, pair_versions
from triage_app.core.scoring.batch_scoring import ScoredBatch, rank_applications
from triage_app.core.scoring.cache import compute_cache_key, get_batch_digest, set_batch_digest
from triage_app.core.tolerance import are_times_compatible
from triage_model.progress import NULL_PROGRESS, Progress


@dataclass(frozen=True, eq=False)
class JoinResult:
    """`outdated_count` rows of the file were ignored, because the queue has a later version."""

    scored_batch: ScoredBatch
    update: RowUpdate
    unchanged_count: int
    outdated_count: int

    def describe_counts(self) -> str:
        text = (
            f"{len(self.update.new_rows):,} new, {len(self.update.replaced_rows):,} replaced by a "
            f"later version, {self.unchanged_count:,} unchanged"
        )
        if self.outdated_count:
            text += f", {format_count(self.outdated_count, 'older version')} ignored"
        return text


def join_scored_batches(
    queue: ScoredBatch,
    added: ScoredBatch,
    modification_times: tuple[float, float],
    progress: Progress = NULL_PROGRESS,
) -> JoinResult:
    """Join `added` to `queue`, which must have been scored by the same model.

    `modification_times` are those of the queue's first file and of the added file.
    """
    progress.report_stage("Joining the files", 0)
    queue_batch = _to_joined_batch(queue.loaded_batch, modification_times[0])
    source = _describe_source(added.loaded_batch, modification_times[1])
    pairs = pair_versions(queue.loaded_batch, added.loaded_batch, progress.create_subrange(0, 0))
    changed = [pair for pair in pairs if _has_new_content(pair)]
    is_correction = 2 * len(changed) > len(added.batch)
    later = sorted(
        (pair[1].row, pair[0].row)
        for pair in changed
        if _is_later_version(pair, source, queue_batch, is_correction)
    )
    replaced_rows, replacement_rows = np.array(later, np.int64).reshape(-1, 2).T
    new_rows = np.delete(np.arange(len(added.batch)), [pair[0].row for pair in pairs])
    update = RowUpdate(len(queue.batch), replaced_rows, replacement_rows, new_rows)

    progress.report_stage("Joining the files", 0.5)
    source = replace(source, new_row_count=len(new_rows))
    joined = _join_loaded_batches(queue_batch, added.loaded_batch, source, update)
    probabilities = update.join_arrays(queue.probabilities, added.probabilities)
    digests = [get_batch_digest(side.loaded_batch) for side in (queue, added)]
    digest = compute_cache_key(digests, update.changed_rows, update.added_rows)
    set_batch_digest(joined, digest)
    cache_key = queue.cache_key and compute_cache_key(queue.cache_key, digest)
    ranks = rank_applications(joined.batch, probabilities)
    scored_batch = replace(
        queue, loaded_batch=joined, probabilities=probabilities, ranks=ranks, cache_key=cache_key
    )
    return JoinResult(scored_batch, update, len(pairs) - len(changed), len(changed) - len(later))


def _has_new_content(pair: VersionPair) -> bool:
    added, queued = pair
    has_more_answers = sum(map(bool, added.answers)) > sum(map(bool, queued.answers))
    return has_more_answers or not queued.digest.is_superset_of(added.digest)


def _is_later_version(
    pair: VersionPair, source: BatchSource, queue: JoinedBatch, is_correction: bool
) -> bool:
    """Compare the submission times, then the files' last submissions, then their file times.

    A file of corrections has only early submissions, so its file time takes precedence.
    """
    added, queued = pair
    if added.digest.is_superset_of(queued.digest):  # it only adds a cart or an answer
        return True
    minute, queued_minute = (version.candidate.identity.submitted_minute for version in pair)
    if minute and queued_minute and not are_times_compatible(minute, queued_minute):
        return minute > queued_minute
    queued_source = queue.sources[queue.version_sources[queued.row]]
    if source.last_submitted > queued_source.last_submitted:
        return True
    if source.last_submitted < queued_source.last_submitted and not is_correction:
        return False
    return bool(source.modified_at >= queued_source.modified_at)


def _describe_source(loaded_batch: LoadedBatch, modified_at: float) -> BatchSource:
    return BatchSource(
        loaded_batch.path,
        loaded_batch.resources_path,
        BatchIdentities(loaded_batch).fingerprint,
        loaded_batch.has_ids,
        len(loaded_batch.batch),
        modified_at,
        np.fmax.reduce(loaded_batch.batch.applications["submitted"].to_numpy()),
    )


def _to_joined_batch(loaded_batch: LoadedBatch, modified_at: float) -> JoinedBatch:
    if isinstance(loaded_batch, JoinedBatch):
        return loaded_batch
    return JoinedBatch(
        **vars(flatten_batch(loaded_batch)),
        sources=(_describe_source(loaded_batch, modified_at),),
        version_sources=np.zeros(len(loaded_batch.batch), np.int64),
    )


def _join_loaded_batches(
    queue: JoinedBatch, added: LoadedBatch, source: BatchSource, update: RowUpdate
) -> JoinedBatch:
    headers = _align_headers(queue, added)
    added_columns = {
        name: headers.get(header, header) for name, header in added.headers_by_column.items()
    }
    return replace(
        queue,
        resources_path=queue.resources_path or added.resources_path,
        batch=update.join_batches(queue.batch, added.batch),
        source_table=update.join_frames(
            queue.source_table, added.source_table.rename(columns=headers)
        ),
        warnings=(*queue.warnings, *added.warnings),
        has_ids=queue.has_ids or added.has_ids,
        source_row_numbers=update.join_arrays(queue.source_row_numbers, added.source_row_numbers),
        headers_by_column=added_columns | queue.headers_by_column,
        mapping_suggestions=added.mapping_suggestions,
        sources=(*queue.sources, source),
        version_sources=update.join_arrays(
            queue.version_sources, np.full(len(added.batch), len(queue.sources))
        ),
    )


def _align_headers(queue: LoadedBatch, added: LoadedBatch) -> dict[str, str]:
    """Return the joined header of each of `added`'s: the queue's for the same standard column."""
    columns_by_header = {header: name for name, header in added.headers_by_column.items()}
    headers = {
        header: queue.headers_by_column[name]
        for header, name in columns_by_header.items()
        if name in queue.headers_by_column
    }
    for header in added.source_table.columns:
        if header not in headers:
            is_taken = header in queue.headers_by_column.values()
            headers[header] = f"{header} ({added.path.name})" if is_taken else header
    return headers
