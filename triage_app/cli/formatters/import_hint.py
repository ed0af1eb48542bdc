"""The hint that an opened export contains decisions that can be imported."""

import shlex

from triage_app.cli.formatters.console import print_message
from triage_app.core.formatting import format_count
from triage_app.core.readers import LoadedBatch
from triage_app.core.readers.review_columns import count_importable_decisions
from triage_model.array_types import IntArray


def print_import_hint(loaded_batch: LoadedBatch, statuses: IntArray | None = None) -> None:
    """Print the import command if the file has decisions that `statuses` (per row) lacks."""
    if decision_count := count_importable_decisions(loaded_batch.source_table, statuses):
        path = shlex.quote(str(loaded_batch.path))
        qualifier = "" if statuses is None else " that your review store lacks"
        print_message(
            f"{loaded_batch.path.name} holds "
            f"{format_count(decision_count, 'decision')}{qualifier}. "
            f"To import them, run: triage team import {path} {path}"
        )
