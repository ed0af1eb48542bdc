"""Pairwise interactions: sums, differences and products of numeric features.

Pairs are selected using labels, so each fold selects its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from triage_model.array_types import FloatArray, IntArray
from triage_model.features.base import FeatureKind, FeatureSpec
from triage_model.features.groups import INTERACTIONS

FAMILY_NAME = "combinations"
_OPERATIONS = (("plus", np.add), ("less", np.subtract), ("times", np.multiply))
_MAX_PAIR_COUNT = 8
_MAX_Z_SCORE = 4


@dataclass(frozen=True)
class PairwiseInteractions:
    """Each row of `pairs` is (operation, column, column).

    `means` and `scales` standardise inputs.
    """

    means: FloatArray = field(metadata={"key": "centre"})
    scales: FloatArray = field(metadata={"key": "scale"})
    pairs: IntArray

    @classmethod
    def create_empty(cls) -> "PairwiseInteractions":
        return cls(np.zeros(0), np.zeros(0), np.zeros((0, 3), np.int64))

    @classmethod
    def fit_scaling(cls, dense: FloatArray, numeric_columns: IntArray) -> "PairwiseInteractions":
        """Fit the standardisation of `numeric_columns`, with no pairs selected."""
        means, scales = np.zeros(dense.shape[1]), np.ones(dense.shape[1])
        logs = _compute_signed_log(dense[:, numeric_columns])
        means[numeric_columns], scales[numeric_columns] = (
            np.nanmean(logs, axis=0),
            np.nanstd(logs, axis=0) + 1e-9,
        )
        return cls(means, scales, cls.create_empty().pairs)

    def select_best_pairs(
        self, dense: FloatArray, labels: FloatArray, rows: IntArray, numeric_columns: IntArray
    ) -> IntArray:
        """Return the pairs whose Pearson correlation with the label most exceeds that of both
        inputs.
        """
        values = self._standardize_values(dense[np.ix_(rows, numeric_columns)], numeric_columns)
        target = labels[rows] - labels[rows].mean()
        mean, moments = values.mean(axis=0), values.T @ values / len(rows)
        covariance = moments - np.outer(mean, mean)
        variance, label_covariances = np.diag(covariance), target @ values / len(rows)
        variance_sums = np.add.outer(variance, variance)
        pair_covariances = [
            np.add.outer(label_covariances, label_covariances),
            np.subtract.outer(label_covariances, label_covariances),
        ]
        pair_covariances.append(values.T @ (values * target[:, None]) / len(rows))
        pair_variances = [variance_sums + 2 * covariance, variance_sums - 2 * covariance]
        pair_variances.append((values**2).T @ values**2 / len(rows) - moments**2)

        single_correlations = np.abs(label_covariances) / np.sqrt(variance + 1e-6)
        pair_correlations = np.abs(pair_covariances) / np.sqrt(np.maximum(pair_variances, 0) + 1e-6)
        gain = np.triu(
            pair_correlations - np.maximum.outer(single_correlations, single_correlations), 1
        )
        top_indices = np.argsort(-gain, axis=None, kind="stable")[:_MAX_PAIR_COUNT]
        operation, first, second = np.unravel_index(
            top_indices[gain.flat[top_indices] > 0], gain.shape
        )
        return np.column_stack([operation, numeric_columns[first], numeric_columns[second]])

    def append_interactions(self, dense: FloatArray) -> FloatArray:
        if not len(self.pairs):
            return dense
        interaction_columns = [
            _OPERATIONS[pair[0]][1](*self._standardize_values(dense[:, pair[1:]], pair[1:]).T)
            for pair in self.pairs
        ]
        return np.column_stack([dense, *interaction_columns]).astype(np.float32, copy=False)

    def build_specs(self, base_specs: Sequence[FeatureSpec]) -> list[FeatureSpec]:
        return [
            _make_spec(_OPERATIONS[operation][0], base_specs[first], base_specs[second])
            for operation, first, second in self.pairs
        ]

    def _standardize_values(self, values: FloatArray, columns: IntArray) -> FloatArray:
        scores = np.nan_to_num(
            (_compute_signed_log(values) - self.means[columns]) / self.scales[columns]
        )
        return scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE).astype(np.float32)


def _compute_signed_log(values: FloatArray) -> FloatArray:
    logs: FloatArray = np.sign(values) * np.log1p(np.abs(values))
    return logs


def _make_spec(operation: str, first: FeatureSpec, second: FeatureSpec) -> FeatureSpec:
    return FeatureSpec(
        f"{first.name}, {operation}: {second.name}",
        first.group if first.group == second.group else INTERACTIONS,
        second.field if second.needs_cart else first.field,
        FeatureKind.INTERACTION,
    )
