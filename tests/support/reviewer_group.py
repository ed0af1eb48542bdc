"""Reviewers with separate stores, who exchange exported lists."""

from contextlib import ExitStack
from itertools import count

import numpy as np
import pandas as pd

from triage_app.core.agreement import build_agreement_report, import_decisions
from triage_app.core.export import export_batch
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.review.decision_history import iter_version_decisions
from triage_app.core.scoring.batch_scoring import ScoredBatch, compute_ranks
from triage_app.core.storage import ReviewStore


def write_batch_file(path, rows=6, drop=(), **columns):
    table = {
        "id": [f"00{row}" for row in range(rows)],
        "teacher_id": [f"t{row}" for row in range(rows)],
        "project_submitted_datetime": pd.date_range("2024-03-01 09:00:41", periods=rows, freq="D"),
        "project_title": [f"=Title {row} 🔬" for row in range(rows)],
        "project_essay_2": [f"We need {row} more books." for row in range(rows)],
    }
    pd.DataFrame(table | columns).drop(columns=list(drop)).to_csv(path, index=False)
    return path


class ReviewerGroup(ExitStack):
    def __init__(self, directory, model):
        super().__init__()
        self.directory, self._model, self._numbers = directory, model, count()
        self.batch = write_batch_file(directory / "batch.csv")

    def add_reviewer(self, name, path=None, store=None):
        store = store or self.enter_context(
            ReviewStore(self.directory / f"{next(self._numbers)}.sqlite")
        )
        loaded_batch = read_batch(path or self.batch)
        return ReviewService(
            store, loaded_batch, name, "Starter", np.linspace(0.9, 0.4, len(loaded_batch.batch))
        )

    def make_scored_batch(self, review):
        return ScoredBatch(
            review.loaded_batch,
            self._model,
            review.probabilities,
            compute_ranks(review.probabilities),
        )

    def export_list(self, review, suffix=".csv"):
        path = self.directory / f"list-{next(self._numbers)}{suffix}"
        export_batch(
            self.make_scored_batch(review), path, decision_table=review.build_export_table()
        )
        return path

    def send_list(self, sender, receiver):
        return import_lists(receiver, self.export_list(sender))


def import_lists(review, *paths):
    imported = import_decisions(review, paths)
    review.refresh_decisions()
    return imported


def get_current_decisions(review):
    """Return every reviewer's active decisions, without their store-specific ids."""
    with review.store.open_read_transaction() as transaction:
        decisions = [
            decision
            for version in iter_version_decisions(transaction)
            for decision in version.decisions_by_slot.values()
        ]
    return {decision._replace(id="") for decision in decisions if decision.verdict}


def get_exported_verdicts(review):
    return review.build_export_table()["decision"].to_pylist()


def list_disagreements(review):
    return build_agreement_report(review.store).disagreements
