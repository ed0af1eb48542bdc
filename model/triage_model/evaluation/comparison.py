"""Comparison of a candidate model with the active one, on rows that neither was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data import hashing
from triage_model.data.batch import SIMULATED_PREFIX, Batch
from triage_model.ensemble.model import Model
from triage_model.evaluation import metrics
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.tokenization import tokenize_batch
from triage_model.training import folds
from triage_model.training.grouping import group_applications
from triage_model.training.input_validation import MIN_ROWS_PER_CLASS, has_enough_labels

_HOLDOUT_FRACTION = 0.2
_MAX_HOLDOUT_ROWS = 10_000
# The candidate keeps at least the remaining fraction of the eligible rows for training.
_MAX_POOL_FRACTION = 0.5
_SLICE_COUNT = 40
_MIN_UNBIASED_ROWS = 100


class ComparisonOutcome(StrEnum):
    """The candidate's result against the active model. The values are shown to users."""

    BETTER = "better"
    WORSE = "worse"
    INCONCLUSIVE = "too little data to tell"


class LabelSource(StrEnum):
    """The origin of the held-out labels."""

    UNBIASED = "blind decisions or complete labelled files"
    POSSIBLY_BIASED = (
        "decisions that a score may have swayed, which flatters the model that gave it"
    )
    SIMULATED = "invented applications, so the figures are not accuracy"


@dataclass(frozen=True)
class HoldoutSplit:
    """Row indices. `holdout_rows` share no teacher and no essay with `training_rows`."""

    training_rows: IntArray
    holdout_rows: IntArray
    holdout_groups: IntArray  # One group id per held-out row.
    label_source: LabelSource


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """The result on `row_count` held-out rows. The AUC estimates are None if those are too few.

    `candidate_auc` describes a trial model, which was fitted on `training_row_count` other rows.
    """

    active_name: str
    label_source: LabelSource
    row_count: int
    training_row_count: int
    candidate_auc: metrics.Estimate | None = None
    active_auc: metrics.Estimate | None = None
    auc_difference: metrics.Estimate | None = None

    @property
    def outcome(self) -> ComparisonOutcome:
        low, high = self.auc_difference.interval if self.auc_difference else (0, 0)
        return (
            ComparisonOutcome.BETTER
            if low > 0
            else ComparisonOutcome.WORSE
            if high < 0
            else ComparisonOutcome.INCONCLUSIVE
        )

    @property
    def outcome_text(self) -> str:
        if self.outcome is ComparisonOutcome.INCONCLUSIVE:
            return f"Too little data to tell if the new model beats “{self.active_name}”."
        return f"The new model ranks {self.outcome} than “{self.active_name}”."

    @property
    def holdout_text(self) -> str:
        """A sentence about the held-out rows that the models were compared on."""
        if not self.auc_difference:
            return (
                f"A comparison needs {MIN_ROWS_PER_CLASS} approved and {MIN_ROWS_PER_CLASS} "
                "sent-back applications that neither model has learned from, and fewer could be "
                "set aside."
            )
        return (
            f"These figures are for a trial model of {self.training_row_count:,} applications, "
            f"judged on {self.row_count:,} that neither it nor the active model has learned from: "
            f"{self.label_source}. The new model was then trained the same way on all of the data."
        )

    @property
    def metric_lines(self) -> list[str]:
        """Both AUCs and their difference as text. Empty if too few rows were held out."""
        if not self.auc_difference:
            return []
        return [
            f"AUC, with its 95% interval: trial {self.candidate_auc}, active {self.active_auc}.",
            "Difference: {:+.3f} ({:+.3f} to {:+.3f}).".format(
                self.auc_difference.value, *self.auc_difference.interval
            ),
        ]

    @property
    def summary_lines(self) -> list[str]:
        return [self.outcome_text, self.holdout_text, *self.metric_lines]


def split_holdout(
    batch: Batch,
    labels: FloatArray,
    is_unbiased: BoolArray,
    previous_models: Sequence[Model],
    progress: Progress = NULL_PROGRESS,
) -> HoldoutSplit:
    """Hold out about a fifth of `batch`, from groups that no `previous_models` were trained on.

    The holdout uses only `is_unbiased` rows if there are enough, and shrinks to leave enough rows
    for training.
    """
    groups = _compute_groups(batch, progress)
    is_trained_on = np.any([model.has_trained_on(batch) for model in previous_models], axis=0)
    is_real = ~batch.applications["id"].str.startswith(SIMULATED_PREFIX).to_numpy()
    is_eligible = ~np.isin(groups, groups[is_trained_on]) & (is_real if is_real.any() else True)

    def make_split(is_eligible: BoolArray, label_source: LabelSource) -> HoldoutSplit:
        rows = np.flatnonzero(is_eligible)
        slices = (
            folds.assign_folds(labels[rows], groups[rows], _SLICE_COUNT, seed=0)
            if len(rows)
            else rows
        )
        target_size = min(
            _HOLDOUT_FRACTION * len(batch), _MAX_HOLDOUT_ROWS, _MAX_POOL_FRACTION * len(rows)
        )
        # Adjacent slices contain similar groups, so take them in random order.
        order = np.random.default_rng(0).permutation(_SLICE_COUNT)[slices]
        for slice_count in range(round(_SLICE_COUNT * target_size / max(len(rows), 1)), -1, -1):
            holdout_rows = rows[order < slice_count]
            training_rows = np.flatnonzero(~np.isin(groups, groups[holdout_rows]))
            if has_enough_labels(labels[training_rows]):
                break
        return HoldoutSplit(training_rows, holdout_rows, groups[holdout_rows], label_source)

    if not is_real.any():
        split = make_split(is_eligible, LabelSource.SIMULATED)
    else:
        split = make_split(is_eligible & is_unbiased, LabelSource.UNBIASED)
        is_large_enough = len(split.holdout_rows) >= _MIN_UNBIASED_ROWS and _can_evaluate(
            labels[split.holdout_rows]
        )
        if not is_large_enough and not is_unbiased[is_eligible].all():
            split = make_split(is_eligible, LabelSource.POSSIBLY_BIASED)
    if _can_evaluate(labels[split.holdout_rows]):
        return split
    # The holdout is too small to evaluate, so train on all rows.
    return HoldoutSplit(
        np.arange(len(batch)), split.holdout_rows[:0], groups[:0], split.label_source
    )


def compare_models(
    candidate: Model,
    active: Model,
    batch: Batch,
    labels: FloatArray,
    holdout: HoldoutSplit,
    progress: Progress = NULL_PROGRESS,
) -> ModelComparison:
    """Score the held-out rows with both models, and estimate the paired difference in AUC."""
    training_row_count = len(holdout.training_rows)
    batch, labels = batch.take_rows(holdout.holdout_rows), labels[holdout.holdout_rows]
    candidate_scores = candidate.predict_probability(batch, progress.create_subrange(0, 0.5))
    active_scores = active.predict_probability(batch, progress.create_subrange(0.5, 1))
    if not _can_evaluate(labels):
        return ModelComparison(
            active.card.name, holdout.label_source, len(batch), training_row_count
        )
    return ModelComparison(
        active.card.name,
        holdout.label_source,
        len(batch),
        training_row_count,
        candidate_auc=metrics.compute_ranking_metric(
            labels, candidate_scores, holdout.holdout_groups
        ),
        active_auc=metrics.compute_ranking_metric(labels, active_scores, holdout.holdout_groups),
        auc_difference=metrics.compute_ranking_gain(
            labels, candidate_scores, active_scores, holdout.holdout_groups
        ),
    )


def _can_evaluate(labels: FloatArray) -> bool:
    return metrics.count_minority_class(labels) >= MIN_ROWS_PER_CLASS


def _compute_groups(batch: Batch, progress: Progress) -> IntArray:
    """Group rows as for folds, and also group an application's versions by id and time."""
    table = batch.applications
    chunks = tokenize_batch(batch, progress.create_subrange(0, 0.5))
    version_keys = hashing.hash_values(
        table["id"] + " " + table["submitted"].astype("str").fillna("")
    )
    fold_count = round(1 / _HOLDOUT_FRACTION)
    return group_applications(
        batch, chunks, fold_count, progress.create_subrange(0.5, 1), [version_keys]
    )
