"""A reviewer's decision rate, and a batch's decisions as a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from triage_app.core.letters import LETTER_COLUMN
from triage_app.core.readers.columns import BULK_COLUMN
from triage_app.core.storage import Decision
from triage_app.core.verdicts import BULK_CELLS, PENDING_STATUSES
from triage_model.array_types import IntArray

RATE_WINDOW_DECISIONS = 50
MIN_INTERVAL_COUNT = 3
MAX_INTERVAL_SECONDS = 15 * 60


def compute_decisions_per_hour(timestamps: Sequence[float]) -> float | None:
    """Return the rate of the latest `timestamps` (Unix seconds), excluding breaks, or None."""
    intervals = np.diff(timestamps[-RATE_WINDOW_DECISIONS:])
    intervals = intervals[(intervals > 0) & (intervals < MAX_INTERVAL_SECONDS)]
    return 3600 / float(intervals.mean()) if len(intervals) >= MIN_INTERVAL_COUNT else None


def build_decision_table(
    statuses: IntArray, decisions_by_row: Mapping[int, Decision], notes_by_row: Mapping[int, str]
) -> pa.Table:
    """Return each row's decision, reasons, reviewer, time (UTC), bulk mark, letter and note.

    They are null for a pending row, including a changed one, whose verdict is on an earlier text.
    `notes_by_row` overrides the notes of decided and pending rows alike.
    """
    rows = np.flatnonzero(~np.isin(statuses, PENDING_STATUSES))
    decisions = [decisions_by_row[row] for row in rows.tolist()]
    text_type = pa.large_string()
    columns = {
        "decision": pa.array([decision.verdict.value for decision in decisions], text_type),
        "decision_reasons": pa.array(
            ["; ".join(decision.reasons) for decision in decisions], text_type
        ),
        "reviewer": pa.array([decision.reviewer for decision in decisions], text_type),
        "decided_at": pa.array(
            [decision.decided_at for decision in decisions], pa.timestamp("s", "UTC")
        ),
        BULK_COLUMN: pa.array([BULK_CELLS[decision.is_bulk] for decision in decisions], text_type),
        LETTER_COLUMN: pa.array([decision.letter for decision in decisions], text_type),
    }
    notes = {
        row: decision.note for row, decision in zip(rows.tolist(), decisions, strict=True)
    } | dict(notes_by_row)
    note = pa.array(notes.values(), text_type).take(_build_take_indices(list(notes), len(statuses)))
    return (
        pa.table(columns).take(_build_take_indices(rows, len(statuses))).append_column("note", note)
    )


def _build_take_indices(rows: IntArray | list[int], row_count: int) -> pa.Array:
    """Return each row's index in `rows`, or null if it is absent."""
    indices = np.full(row_count, -1)
    indices[rows] = np.arange(len(rows))
    return pa.array(indices, mask=indices < 0)
