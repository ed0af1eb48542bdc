"""The order in which a team's shared queue serves a batch under audit. See `hold` in rules.sql."""

import numpy as np

from triage_app.core.fast_track.report import FastTrackReport, FastTrackStatus
from triage_model.array_types import IntArray

PUBLISHED_RANK = 0
WITHHELD_RANK = 2**31 - 1


def compute_queue_ranks(report: FastTrackReport, row_count: int) -> IntArray:
    """Return each row's rank. Negative ranks precede the published ones, 1 to `row_count`."""
    ranks = np.full(row_count, PUBLISHED_RANK)
    if report.status is FastTrackStatus.AUDITING:
        # The lane grows from the top, so the candidates that it may still reach are read last.
        ranks[report.undrawn_rows] = 2 * row_count - np.arange(len(report.undrawn_rows))
        ranks[report.unread_rows] = WITHHELD_RANK
        mixed_rows = report.mixed_rows
        ranks[mixed_rows] = -1 - np.random.default_rng().permutation(len(mixed_rows))
    elif report.audit and not report.audit.approval:  # undoing an approval releases its rows
        ranks[report.eligible_rows] = WITHHELD_RANK
    return ranks
