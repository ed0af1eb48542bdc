"""Rates with their 95% confidence intervals."""

import numpy as np

from triage_model.array_types import FloatArray
from triage_model.evaluation.metrics import Z_95, has_soft_labels
from triage_model.serialization import AliasedModel


class ConfidenceInterval(AliasedModel, frozen=True):
    """A point estimate and the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float

    @property
    def standard_error(self) -> float:
        return (self.high - self.low) / (2 * Z_95)


def estimate_proportion(proportion: float, row_count: int) -> ConfidenceInterval:
    """Return the Wilson score interval, which suits few rows and proportions near 0 or 1."""
    shrinkage = Z_95**2 / row_count
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * (proportion * (1 - proportion) + shrinkage / 4)) / (
        1 + shrinkage
    )
    return ConfidenceInterval(
        value=proportion, low=max(0, centre - half_width), high=min(1, centre + half_width)
    )


def estimate_mean(values: FloatArray) -> ConfidenceInterval:
    """Return the mean of `values` with a normal-approximation interval."""
    mean, half_width = values.mean(), Z_95 * values.std() / np.sqrt(max(1, len(values) - 1))
    return ConfidenceInterval(value=mean, low=mean - half_width, high=mean + half_width)


def estimate_approval_rate(labels: FloatArray) -> ConfidenceInterval:
    """Return the mean of `labels`, with the interval that suits binary or soft labels."""
    return (
        estimate_mean(labels)
        if has_soft_labels(labels)
        else estimate_proportion(labels.mean(), len(labels))
    )
