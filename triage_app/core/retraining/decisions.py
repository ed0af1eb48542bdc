"""Selects the stored decisions that serve as training labels, one per application version."""

from collections import Counter

from triage_app.core.review.decision_history import iter_version_decisions
from triage_app.core.storage import DecidedBatch, ReviewStore
from triage_app.core.verdicts import Verdict


def load_training_decisions(store: ReviewStore, excluded_counts: Counter[str]) -> DecidedBatch:
    """Return the labelled versions, oldest first; count the others in `excluded_counts`."""
    with store.open_read_transaction() as transaction:
        decision_ids = []
        for version in iter_version_decisions(transaction):
            if (outcome := version.effective_decision) is None:
                excluded_counts["with an unresolved disagreement"] += version.is_disputed
            elif outcome.verdict is Verdict.UNSURE:
                excluded_counts["marked unsure"] += 1
            elif outcome.is_bulk:
                excluded_counts["decided in bulk"] += 1
            else:
                decision_ids.append(outcome.id)
        pairs = transaction.decisions.list_with_content(decision_ids)
    excluded_counts["erased"] += len(decision_ids) - len(pairs)
    decided_batch = DecidedBatch.from_pairs(pairs)
    if damaged_count := len(pairs) - len(decided_batch.decisions):
        excluded_counts["with damaged text"] += damaged_count
    return decided_batch
