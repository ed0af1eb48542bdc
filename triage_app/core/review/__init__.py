"""Reviewing one batch: matching it to the store, recording decisions, and undo."""

from triage_app.core.review.diff import DiffOperation, DiffSegment, FieldDiff
from triage_app.core.review.matching import EarlierBatch, find_earlier_batches
from triage_app.core.review.service import ReviewService
from triage_app.core.review.undo_stack import UndoResult
from triage_app.core.verdicts import ReviewStatistics

__all__ = [
    "DiffOperation",
    "DiffSegment",
    "EarlierBatch",
    "FieldDiff",
    "ReviewService",
    "ReviewStatistics",
    "UndoResult",
    "find_earlier_batches",
]
