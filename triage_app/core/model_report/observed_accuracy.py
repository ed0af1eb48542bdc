"""A model's AUC on the recorded decisions."""

from dataclasses import dataclass

import numpy as np

from triage_app.core.config.paths import get_data_directory
from triage_app.core.retraining.dataset import TrainingSources, assemble_dataset
from triage_app.core.storage.store import STORE_FILE_NAME
from triage_app.core.team import Membership
from triage_model.ensemble.model import Model
from triage_model.evaluation import metrics
from triage_model.evaluation.evaluate import compute_grouped_ranking_metric, predict_out_of_sample
from triage_model.progress import NULL_PROGRESS, Progress

MIN_DECISION_COUNT = 50
MIN_DECISIONS_PER_VERDICT = 10


@dataclass(frozen=True)
class ObservedAccuracy:
    """The AUC on `decision_count` decisions.

    `training_overlap_count` of them were training rows and use out-of-fold scores.
    """

    auc: metrics.Estimate
    decision_count: int
    is_blind_only: bool
    training_overlap_count: int

    @property
    def summary(self) -> str:
        qualifier = "blind " if self.is_blind_only else ""
        text = (
            f"On your {self.decision_count:,} {qualifier}decisions, the model ranks an"
            f" approved application above one sent back {self.auc.value:.0%} of the time:"
            f" AUC {self.auc}, where 0.5 is guessing."
        )
        if not self.is_blind_only:
            text += (
                " Too few were blind, so this includes decisions made while seeing a score, which"
                " flatter the model."
            )
        if self.training_overlap_count:
            text += (
                f" It learned from {self.training_overlap_count:,}, "
                "which count with held-out scores."
            )
        return text


def compute_observed_accuracy(
    model: Model, progress: Progress = NULL_PROGRESS
) -> ObservedAccuracy | None:
    """Return the AUC on the decisions that retraining would use, or None if there are too few.

    Only blind decisions are used if there are enough of them.
    """
    if not ((get_data_directory() / STORE_FILE_NAME).exists() or Membership.load_from_disk()):
        return None
    _, batch, labels, is_blind = assemble_dataset(
        TrainingSources(include_decisions=True), None, progress.create_subrange(0, 0.3)
    ).labelled_batch
    for is_blind_only in True, False:
        rows = np.flatnonzero(is_blind | (not is_blind_only))
        minority_count = metrics.count_minority_class(labels[rows])
        if len(rows) >= MIN_DECISION_COUNT and minority_count >= MIN_DECISIONS_PER_VERDICT:
            batch = batch.take_rows(rows)
            probabilities = predict_out_of_sample(model, batch, progress.create_subrange(0.3, 1))
            auc = compute_grouped_ranking_metric(batch, labels[rows], probabilities)
            return ObservedAccuracy(
                auc, len(rows), is_blind_only, int(model.has_trained_on(batch).sum())
            )
    return None
