"""A fitted stack: base learners and the meta-learner that combines them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.learners.base import BaseLearner, ShapValues


@dataclass(frozen=True)
class Stack:
    """`learners[n]` lists the fitted models whose mean log-odds is the meta-learner's input `n`.

    The list is empty if that input has zero weight.
    """

    learners: list[list[BaseLearner]] = field(metadata={"key": "members"})
    meta_learner: MetaLearner = field(metadata={"key": "combiner"})

    @property
    def is_approximate(self) -> bool:
        """Whether the SHAP values are estimates."""
        return bool(self.meta_learner.trees) or not all(
            learner.has_exact_shap for _, learner in self._iter_weighted_learners()
        )

    @property
    def is_expensive(self) -> bool:
        return any(learner.is_expensive for _, learner in self._iter_weighted_learners())

    @cached_property
    def columns(self) -> IntArray:
        """The sorted indices of the feature columns that any learner reads."""
        learner_columns = [learner.columns for _, learner in self._iter_weighted_learners()]
        return np.unique(np.concatenate([np.zeros(0, int), *learner_columns]))

    def predict_log_odds(self, matrix: FeatureMatrix) -> FloatArray:
        inputs = np.zeros((len(matrix), len(self.learners)))
        for index, models in enumerate(self.learners):
            for learner in models:
                inputs[:, index] += learner.predict_log_odds(matrix) / len(models)
        return self.meta_learner(inputs)

    def compute_shap_values(
        self, matrix: FeatureMatrix, aggregation_matrix: csr_array
    ) -> ShapValues:
        """Return the stack's SHAP values, multiplied by `aggregation_matrix`."""
        base_value = self.meta_learner.intercept
        values = np.zeros((len(matrix), aggregation_matrix.shape[1]))
        for weight, learner in self._iter_weighted_learners():
            learner_shap = learner.compute_shap_values(matrix, aggregation_matrix)
            base_value, values = (
                base_value + weight * learner_shap.base_value,
                values + weight * learner_shap.values,
            )
        shap = ShapValues(base_value, values)
        return (
            shap.distribute_residual(self.predict_log_odds(matrix))
            if self.meta_learner.trees
            else shap
        )

    def _iter_weighted_learners(self) -> Iterator[tuple[float, BaseLearner]]:
        for weight, models in zip(self.meta_learner.weights.tolist(), self.learners, strict=True):
            for learner in models:
                yield weight / len(models), learner
