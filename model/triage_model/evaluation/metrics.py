"""Ranking and calibration metrics."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import logit

from triage_model.array_types import FloatArray, IntArray
from triage_model.serialization import AliasedModel

Z_95 = 1.96
_CALIBRATION_BIN_COUNT = 10
_MAX_LABEL_PROBABILITY = 0.999


class Estimate(AliasedModel, frozen=True):
    """A value with its standard error."""

    value: float
    standard_error: Annotated[float, Field(alias="error")]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        return max(-1, self.value - Z_95 * self.standard_error), min(
            1, self.value + Z_95 * self.standard_error
        )

    def __str__(self) -> str:
        return "{:.3f} ({:.3f} to {:.3f})".format(self.value, *self.interval)


class CalibrationPoint(AliasedModel, frozen=True):
    """The predicted and observed approval rates of one probability bin."""

    row_count: Annotated[int, Field(alias="rows")]
    predicted_rate: Annotated[float, Field(alias="predicted")]
    observed_rate: Annotated[float, Field(alias="observed")]


def has_soft_labels(labels: FloatArray) -> bool:
    """Return whether any label is strictly between 0 and 1."""
    return bool(((labels > 0) & (labels < 1)).any())


def count_minority_class(labels: FloatArray) -> int:
    """Count the rows with the rarer outcome. With soft labels that vary, every row counts."""
    if has_soft_labels(labels):
        return len(labels) if labels.min() < labels.max() else 0
    return int(min(labels.sum(), len(labels) - labels.sum()))


def describe_label_counts(labels: FloatArray) -> str:
    """Return the class counts as text or, for soft labels, their count and range."""
    if has_soft_labels(labels):
        return f"{len(labels):,} probabilities, from {labels.min():g} to {labels.max():g}"
    return f"{labels.sum():,.0f} approved and {(1 - labels).sum():,.0f} rejected applications"


def get_metric_name(labels: FloatArray) -> Literal["AUC", "Spearman"]:
    """Return the name of the metric that `compute_ranking_metric` uses for `labels`."""
    return "Spearman" if has_soft_labels(labels) else "AUC"


def to_log_odds(probabilities: FloatArray) -> FloatArray:
    """Return the logit of `probabilities`, clipped so that 0 and 1 stay finite."""
    log_odds: FloatArray = logit(
        probabilities.clip(1 - _MAX_LABEL_PROBABILITY, _MAX_LABEL_PROBABILITY)
    )
    return log_odds


def compute_ranking_metric(
    labels: FloatArray, scores: FloatArray, groups: IntArray | None = None
) -> Estimate:
    """Return ROC AUC for binary labels, or Spearman's correlation for soft labels.

    The standard error is clustered by `groups`, if given.
    """
    return _build_estimate(*_compute_influence(labels, scores), groups)


def compute_ranking_gain(
    labels: FloatArray,
    scores: FloatArray,
    baseline_scores: FloatArray,
    groups: IntArray | None = None,
) -> Estimate:
    """Return the paired difference in ranking metric between `scores` and `baseline_scores`."""
    (value, influence), (baseline_value, baseline_influence) = (
        _compute_influence(labels, scores),
        _compute_influence(labels, baseline_scores),
    )
    return _build_estimate(value - baseline_value, influence - baseline_influence, groups)


def get_chance_level(labels: FloatArray) -> float:
    """Return the expected ranking metric of random scores."""
    return 0 if has_soft_labels(labels) else 0.5


def compute_log_losses(labels: FloatArray, log_odds: FloatArray) -> FloatArray:
    """Return each row's cross-entropy."""
    return np.logaddexp(0, log_odds) - labels * log_odds


def bin_by_probability(
    probabilities: FloatArray, bin_count: int, *tie_breakers: FloatArray
) -> list[IntArray]:
    """Split the row indices into at most `bin_count` equal-sized bins of ascending probability.

    Equal probabilities are ordered by `tie_breakers`, then by row index.
    """
    bins = np.array_split(np.lexsort([*tie_breakers, probabilities]), bin_count)
    return [rows for rows in bins if len(rows)]


def compute_calibration_curve(
    labels: FloatArray, probabilities: FloatArray
) -> list[CalibrationPoint]:
    """Return the predicted and observed approval rates of equal-sized probability bins."""
    return [
        CalibrationPoint(
            row_count=len(rows),
            predicted_rate=probabilities[rows].mean(),
            observed_rate=labels[rows].mean(),
        )
        for rows in bin_by_probability(probabilities, _CALIBRATION_BIN_COUNT)
    ]


def _build_estimate(value: float, influence: FloatArray, groups: IntArray | None) -> Estimate:
    if groups is not None:
        influence = np.bincount(groups, influence).astype(float)
    return Estimate(value=value, standard_error=float(np.sqrt(influence @ influence)))


def _compute_influence(labels: FloatArray, scores: FloatArray) -> tuple[float, FloatArray]:
    """Return the metric and each row's influence on it (for AUC, as in DeLong and others, 1988)."""
    ranks = _compute_ranks(scores)
    if has_soft_labels(labels):
        score_ranks, label_ranks = (
            (raw_ranks - raw_ranks.mean()) / (raw_ranks.std() or 1)
            for raw_ranks in (ranks, _compute_ranks(labels))
        )
        value = float((score_ranks * label_ranks).mean())
        # The factor allows for the ranks being estimates too (Fieller and others, 1957).
        return value, 1.03 * (
            score_ranks * label_ranks - value * (score_ranks**2 + label_ranks**2) / 2
        ) / len(labels)
    is_approved = labels == 1
    positive_placements = (ranks[is_approved] - _compute_ranks(scores[is_approved])) / (
        ~is_approved
    ).sum()
    negative_placements = (
        1 - (ranks[~is_approved] - _compute_ranks(scores[~is_approved])) / is_approved.sum()
    )
    value, influence = float(positive_placements.mean()), np.empty(len(labels))
    influence[is_approved] = (positive_placements - value) / len(positive_placements)
    influence[~is_approved] = (negative_placements - value) / len(negative_placements)
    return value, influence


def _compute_ranks(values: FloatArray) -> FloatArray:
    return pd.Series(values).rank().to_numpy()
