"""Helpers that trace which stored decision each row of a batch was matched to."""

import pandas as pd

from triage_app.core.review.service import ReviewService
from triage_app.core.verdicts import ReviewStatus, Verdict

ANONYMOUS = {"teacher": "", "submitted": pd.NaT}


def decide_all_rows(store, loaded_batch):
    """Decide every row, with its index as the note."""
    review = ReviewService(store, loaded_batch)
    for row in range(len(loaded_batch.batch)):
        review.record_decision(row, Verdict.SENT_BACK, ["Vague"], str(row))
    return review


def get_matched_notes(review):
    """Return the note of each row's decision, or None. A changed row's note ends with `*`."""
    return [
        (decision := review.get_decision(row))
        and decision.note + ("*" if status == ReviewStatus.CHANGED else "")
        for row, status in enumerate(review.statuses)
    ]
