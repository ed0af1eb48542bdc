"""Deterministic estimates of SHAP values for a network's head.

Sampling coalitions is noisy, and `shap` samples from NumPy's global generator. Each application is
therefore reduced to few enough players to enumerate all coalitions: its most influential groups,
and the remainder as one player. A player's value is divided among its features by their marginal
effects.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.learners.base import FitContext, ShapValues

MAX_PLAYER_COUNT = 7

HeadFunction = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class ShapEstimator:
    """An input outside a coalition takes its `baseline` value.

    `input_features` has each input's feature index. `feature_groups` and `columns` have one entry
    per feature.
    """

    baseline: FloatArray
    input_features: IntArray = field(metadata={"key": "features"})
    feature_groups: IntArray = field(metadata={"key": "groups"})
    columns: IntArray

    @classmethod
    def from_context(
        cls, context: FitContext, source_columns: IntArray, baseline: FloatArray
    ) -> Self:
        """`source_columns` has the matrix column of each head input."""
        names = [context.specs[column].name for column in source_columns]
        _, first, features = np.unique(names, return_index=True, return_inverse=True)
        groups = [context.specs[column].group for column in source_columns[first]]
        return cls(
            baseline, features, np.unique(groups, return_inverse=True)[1], source_columns[first]
        )

    def estimate_shap_values(self, head: HeadFunction, inputs: FloatArray) -> ShapValues:
        """Return SHAP values of shape (rows, features) for the rows of `inputs`."""
        base_value = float(head(self.baseline[None])[0])
        if not len(self.columns):
            return ShapValues(base_value, np.zeros((len(inputs), 0)))
        log_odds = head(inputs)
        player_count = min(MAX_PLAYER_COUNT, self.feature_groups.max() + 1)
        effects = self._compute_marginal_effects(head, inputs, log_odds - base_value)
        players = np.array([self._assign_players(row, player_count) for row in effects])
        player_values = self._compute_player_values(head, inputs, players, player_count)
        values = np.zeros_like(effects)
        for player in range(player_count):
            player_mask = players == player
            # The epsilon keeps the residual within the player's features if all effects are 0.
            values += (
                ShapValues(0, (effects + 1e-12) * player_mask)
                .distribute_residual(player_values[:, player])
                .values
            )
        return ShapValues(base_value, values).distribute_residual(log_odds)

    def _compute_marginal_effects(
        self, head: HeadFunction, inputs: FloatArray, total: FloatArray
    ) -> FloatArray:
        """Average each feature's effect on joining the coalition first and on joining last."""
        singleton_masks = self.input_features == np.arange(len(self.columns))[:, None]
        first, last = (
            self._evaluate_coalitions(head, inputs, masks)
            for masks in (singleton_masks, ~singleton_masks)
        )
        return (first - last + total[:, None]) / 2

    def _evaluate_coalitions(
        self, head: HeadFunction, inputs: FloatArray, coalition_masks: BoolArray
    ) -> FloatArray:
        return np.array([head(np.where(coalition_masks, row, self.baseline)) for row in inputs])

    def _assign_players(self, effects: FloatArray, player_count: int) -> IntArray:
        order = np.argsort(-np.bincount(self.feature_groups, np.abs(effects)), kind="stable")
        return np.minimum(np.argsort(order), player_count - 1)[self.feature_groups]

    def _compute_player_values(
        self, head: HeadFunction, inputs: FloatArray, players: IntArray, player_count: int
    ) -> FloatArray:
        from shap import KernelExplainer

        def evaluate_coalitions(coalitions: FloatArray) -> FloatArray:
            """Return one output per application, so that one call explains all of them."""
            masks = coalitions > 0
            outputs = [
                head(np.where(masks[:, row_players[self.input_features]], row, self.baseline))
                for row, row_players in zip(inputs, players, strict=True)
            ]
            return np.column_stack(outputs)

        explainer = KernelExplainer(evaluate_coalitions, np.zeros((1, player_count)))
        values = explainer.shap_values(
            np.ones(player_count), nsamples=2**player_count, l1_reg=False
        )
        return np.reshape(values, (player_count, len(inputs))).T
