"""Piecewise-linear splines over the training quantiles of numeric features.

They make a linear model robust to skew, outliers and values outside the training range.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from triage_model.array_types import FloatArray, IntArray

STEP_COUNT = 5
_QUANTILES = np.linspace(0, 1, 33)
_NORMAL_SCORES = ndtri(np.linspace(0.01, 0.99, len(_QUANTILES)))
_STEP_WIDTH = 0.65
_STEP_CENTRES = [_STEP_WIDTH * (step - STEP_COUNT // 2) for step in range(STEP_COUNT)]


@dataclass(frozen=True)
class PiecewiseLinear:
    """Interpolates each column between `knots` and `knot_values`. NaN maps to `missing_values`."""

    columns: IntArray
    knots: FloatArray
    knot_values: FloatArray = field(metadata={"key": "heights"})
    missing_values: FloatArray = field(metadata={"key": "unknown"})

    def evaluate_columns(self, dense: FloatArray) -> FloatArray:
        values = dense[:, self.columns].T
        interpolated = np.empty(values.shape)
        for index, (knots, knot_values) in enumerate(
            zip(self.knots, self.knot_values, strict=True)
        ):
            interpolated[index] = np.interp(values[index], knots, knot_values)
        return np.where(np.isnan(values), self.missing_values[:, None], interpolated).T


@dataclass(frozen=True)
class SplineBasis:
    """Basis functions per column: its normal score, `STEP_COUNT` ramps and a missing indicator."""

    normal_scores: PiecewiseLinear

    @classmethod
    def fit(cls, columns: IntArray, values: FloatArray) -> "SplineBasis":
        knots, scores = np.zeros((2, len(columns), len(_QUANTILES)))
        for index, column in enumerate(np.sort(values.T)):
            present_values = column[~np.isnan(column)]
            if len(present_values):
                knots[index] = present_values[
                    np.rint(_QUANTILES * (len(present_values) - 1)).astype(int)
                ]
                _, ties = np.unique(knots[index], return_inverse=True)
                scores[index] = (np.bincount(ties, _NORMAL_SCORES) / np.bincount(ties))[ties]
        return cls(PiecewiseLinear(columns, knots, scores, np.full(len(columns), np.nan)))

    @property
    def column_count(self) -> int:
        return len(self.normal_scores.columns) * (STEP_COUNT + 2)

    def evaluate_basis(self, dense: FloatArray) -> FloatArray:
        """Return the basis functions of the matrix `dense`, of shape (`column_count`, rows)."""
        scores = self.normal_scores.evaluate_columns(dense).T.astype(np.float32)
        return _evaluate_basis(scores).swapaxes(0, 1).reshape(self.column_count, len(dense))

    def to_piecewise_linear(self, weights: FloatArray, means: FloatArray) -> PiecewiseLinear:
        """Return each column's weighted sum of basis functions, centred on its training mean."""
        weights, means = weights.reshape(-1, STEP_COUNT + 2), means.reshape(-1, STEP_COUNT + 2)
        centres = (weights * means).sum(axis=1)
        knot_values = (
            np.einsum("cp,pck->ck", weights, _evaluate_basis(self.normal_scores.knot_values))
            - centres[:, None]
        )
        return PiecewiseLinear(
            self.normal_scores.columns,
            self.normal_scores.knots,
            knot_values,
            weights[:, -1] - centres,
        )


def _evaluate_basis(scores: FloatArray) -> FloatArray:
    steps = [((scores - centre) / _STEP_WIDTH).clip(-0.5, 0.5) for centre in _STEP_CENTRES]
    basis: FloatArray = np.nan_to_num(np.array([scores, *steps, np.isnan(scores)]), copy=False)
    return basis
