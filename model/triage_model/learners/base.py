"""Base classes for learners.

A learner is a frozen dataclass. Its fields are its fitted state, which the model file stores.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.config import Hyperparameters
from triage_model.data.feature_matrix import FeatureMatrix, split_into_slices
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema
from triage_model.evaluation import metrics
from triage_model.features.base import FeatureKind, FeatureSpec
from triage_model.progress import Progress
from triage_model.text.embeddings import WordVectors
from triage_model.text.pretrained_encoder import PretrainedEncoder
from triage_model.training import folds


@dataclass(frozen=True)
class FitContext:
    """The inputs of one fit: the `rows` of `matrix`, and the columns in `column_mask`.

    `labels` and `groups` have one entry per matrix row. `specs`, `kinds`, `column_mask` and
    `monotone_constraints` (+1, -1 or 0) have one per column.
    """

    matrix: FeatureMatrix
    labels: FloatArray
    groups: IntArray
    rows: IntArray
    specs: Sequence[FeatureSpec]
    kinds: IntArray
    column_mask: BoolArray
    monotone_constraints: IntArray
    vectors: WordVectors
    parameters: Hyperparameters
    seed: int
    progress: Progress
    schema: FormSchema = DEFAULT_SCHEMA
    encoder: PretrainedEncoder | None = None

    @property
    def has_soft_labels(self) -> bool:
        """Whether the labels are probabilities, whose log-odds are then fitted by least squares."""
        return metrics.has_soft_labels(self.labels)

    @property
    def targets(self) -> FloatArray:
        return metrics.to_log_odds(self.labels) if self.has_soft_labels else self.labels

    def select_columns(self, *kinds: FeatureKind) -> IntArray:
        """Return the indices of the enabled columns of `kinds`."""
        return np.flatnonzero(self.column_mask & np.isin(self.kinds, kinds))

    def split_validation(self, fold_count: int) -> tuple["FitContext", IntArray]:
        """Hold out one of `fold_count` folds.

        Return the remaining context and the held-out rows.
        """
        is_held_out = (
            folds.assign_folds(
                self.labels[self.rows], self.groups[self.rows], fold_count, self.seed
            )
            == 0
        )
        return replace(self, rows=self.rows[~is_held_out]), self.rows[is_held_out]

    def count_sparse_presence(self) -> tuple[FloatArray, FloatArray]:
        """For each sparse column, return the number of `rows` that have it and the sum of their
        labels.
        """
        counts = self.matrix.counts
        row_values = np.zeros((2, len(self.matrix)), np.float32)
        row_values[0, self.rows], row_values[1, self.rows] = 1, self.labels[self.rows]
        totals = np.zeros((2, counts.shape[1]))
        for block in split_into_slices(len(self.matrix)):
            # Slicing the index arrays is several times faster than indexing `counts`.
            offsets = counts.indptr[block.start : block.stop + 1]
            indices = counts.indices[offsets[0] : offsets[-1]]
            indicators = csr_array(
                (np.ones(len(indices), np.float32), indices, offsets - offsets[0]),
                shape=(len(offsets) - 1, counts.shape[1]),
            )
            totals += [values[block] @ indicators for values in row_values]
        return totals[0], totals[1]


class ShapValues(NamedTuple):
    """`base_value` plus the sum of a row of `values` is that application's log-odds."""

    base_value: float
    values: FloatArray

    def distribute_residual(self, log_odds: FloatArray) -> "ShapValues":
        """Adjust the values, in proportion to their magnitude, so that they sum to `log_odds`."""
        magnitudes = np.abs(self.values)
        magnitudes[~magnitudes.any(axis=1)] = 1
        residuals = log_odds - self.base_value - self.values.sum(axis=1)
        return ShapValues(
            self.base_value,
            self.values + magnitudes / magnitudes.sum(axis=1)[:, None] * residuals[:, None],
        )


class BaseLearner(ABC):
    """A first-level model of the stack."""

    title: ClassVar[str]
    default_parameters: ClassVar[Hyperparameters]
    # The range of each parameter that a search may try, on a log scale.
    search_space: ClassVar[dict[str, tuple[float, float]]] = {}
    # If False, the fold models are averaged instead of refitting on all rows.
    should_refit: ClassVar[bool] = True
    # False if SHAP values are estimated.
    has_exact_shap: ClassVar[bool] = True
    # If True, scoring is slow, so the stack keeps the learner only for a significant gain.
    is_expensive: ClassVar[bool] = False
    # If False, the stacks with and without carts share their fits.
    reads_cart: ClassVar[bool] = True
    # Feature families that training enables for this learner.
    required_families: ClassVar[tuple[str, ...]] = ()
    # The sorted indices of the columns that the learner reads.
    columns: IntArray

    @classmethod  # noqa: B027
    def check_installed(cls) -> None:
        """Raise `ConfigError` if a library needed for training is missing."""

    @classmethod
    @abstractmethod
    def fit(cls, context: FitContext) -> Self:
        """Fit on one thread, calling `context.progress.raise_if_cancelled` regularly."""

    @abstractmethod
    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray: ...

    @abstractmethod
    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        """Return SHAP values multiplied by `aggregation_matrix`, of shape (columns, groups)."""
