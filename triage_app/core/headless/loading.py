"""Loads the review state of a batch for commands that run without a window."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from triage_app.core.exposures import ScoreExposures
from triage_app.core.fast_track.service import add_fast_track_lane
from triage_app.core.headless.checks import create_analyzer
from triage_app.core.queue.filters import FacetCounts, QueueFilter
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.readers import LoadedBatch
from triage_app.core.review import ReviewService, find_earlier_batches
from triage_app.core.review.late_carts import describe_late_carts
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_app.core.storage import ReviewStore
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

MAX_LISTED_VALUES = 12


def create_review_service(
    store: ReviewStore, loaded_batch: LoadedBatch, progress: Progress = NULL_PROGRESS
) -> ReviewService:
    """Attach `loaded_batch` to `store`.

    Raises `TriageError` if the batch may continue an earlier one. Only the window can ask about
    that, and attaching would permanently record that it does not.
    """
    if earlier := find_earlier_batches(store, loaded_batch):
        raise TriageError(
            f"{loaded_batch.path.name} may continue {earlier[0].name}: "
            "open it in the window once, to say whether it does."
        )
    review = ReviewService(store, loaded_batch, progress=progress)
    ScoreExposures(loaded_batch).track(review.batch_id, review.was_opened_here)
    return review


def load_queue_and_decisions(
    scored_batch: ScoredBatch, run_checks: bool, progress: Progress
) -> tuple[ReviewQueue, pa.Table, str]:
    """Return the queue, the decision table and a message about late carts, which may be empty.

    The queue has the stored statuses and, if `run_checks` is true, the check flags.
    """
    queue = ReviewQueue(scored_batch)
    with ReviewStore.open_practice_store() if scored_batch.is_sample else ReviewStore() as store:
        review = create_review_service(
            store, scored_batch.loaded_batch, progress.create_subrange(0, 0.1)
        )
        queue.statuses = review.statuses
        if run_checks:
            flags = create_analyzer(scored_batch.batch, review).compute_batch_flags(
                progress.create_subrange(0.1, 1), in_foreground=True
            )
            queue.flags = add_fast_track_lane(flags, review)
        return queue, review.build_export_table(), describe_late_carts(review.find_late_cart_rows())


def resolve_filter_values(queue_filter: QueueFilter, facet_counts: FacetCounts) -> QueueFilter:
    """Return `queue_filter` with its subjects, grades and states in the batch's letter case."""
    resolved: dict[str, Any] = {}
    for facet in ("subjects", "grades", "states"):
        values, requested = getattr(facet_counts, facet), getattr(queue_filter, facet)
        resolved[facet] = [
            value for value in values if value.casefold() in map(str.casefold, requested)
        ]
        for value in requested:
            if value.casefold() not in map(str.casefold, values):
                quoted = [f"“{option}”" for option in values if option]
                ellipsis = ", …" if len(quoted) > MAX_LISTED_VALUES else ""
                options = ", ".join(quoted[:MAX_LISTED_VALUES]) + ellipsis
                raise TriageError(
                    f"“{value}” is not among this batch's {facet}: {options or 'none'}."
                )
    return replace(queue_filter, **resolved)
