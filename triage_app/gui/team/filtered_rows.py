"""Splitting and publishing apply to the rows that the queue lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from triage_app.gui.controllers.job_runner import JobRunner
from triage_app.gui.controllers.navigation import QueueView

if TYPE_CHECKING:
    from triage_model.array_types import IntArray


def request_filtered_rows(
    queue_view: QueueView, job_runner: JobRunner, on_loaded: Callable[[IntArray | None], object]
) -> None:
    """Pass `on_loaded` the rows of the current search, filters and lane, or None if none is set."""
    if queue_view.is_filtered:
        job_runner.run_job(
            "Applying the filter", queue_view.build_query(), lambda result: on_loaded(result.rows)
        )
    else:
        on_loaded(None)


def describe_filter_scope(count: int, total_count: int, noun_phrase: str) -> str:
    """Return a sentence that states the effect of the filter, or "" if it excludes nothing."""
    if count == total_count:
        return ""
    return (
        f"The queue's current lane, filters and search apply: {count:,} of the {total_count:,} "
        f"{noun_phrase} are included. Clear them to include all."
    )
