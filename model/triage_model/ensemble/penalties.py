"""Policy penalties: log-odds subtracted where labels are silent and the screening policy is not.

Training data holds almost no padded applications, so no learner can be relied on to rank them.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from triage_model.array_types import FloatArray
from triage_model.evaluation import metrics
from triage_model.features.policy import (
    ECHO_COLUMN,
    NO_ESSAY_COLUMN,
    NO_TEXT_COLUMN,
    POLICY_SPECS,
    REPEATED_COLUMN,
    UNMENTIONED_COLUMN,
    interpolate_severity,
)

# Full penalties, in standard deviations of the model's out-of-fold log-odds.
_PADDING_DEVIATIONS = 4
_CART_DEVIATIONS = 1.5
_DEVIATION_RANGE = (0.25, 2)
# Scores without a cart vary little if the labels depend mostly on the cart.
_CART_DEVIATION_RANGE = (0.9, 2)
# Convex, so that one sentence written twice costs almost nothing.
_REPEATED_WORD_RANGE = (0, 90)
_REPETITION_EXPONENT = 1.5
_UNMENTIONED_FRACTION_RANGE = (0.5, 0.9)
# Below the median, so that an unmentioned cart never ranks in the upper half.
_MAX_FLOOR_QUANTILE = 0.4
# Below 1, so that rows at the floor keep their order.
_FLOOR_STRENGTH = 0.9
# Both are below any score of an application that has text.
_EMPTY_LOG_ODDS = -40
_PLACEHOLDER_LOG_ODDS = -35
# For each policy column, the quantile of approved training rows whose severity is tolerated.
_TOLERATED_QUANTILES = (0.95, 0.95, 0.99, 0.5, 0.95)
# Short answers overlap by chance, so partial echo is tolerated even if few approved rows have it.
_PARTIAL_ECHO_QUANTILE = 0.995
_MAX_PARTIAL_ECHO = 0.5
# For each policy column, the excess over its tolerance at which the penalty is full.
_FULL_EXCESSES = (1, 0.4, 1, 1, 1)
# A tolerance is raised through these quantiles while its penalty costs more than the maximum loss.
_PADDING_COLUMNS = (REPEATED_COLUMN, ECHO_COLUMN, NO_ESSAY_COLUMN)
_RELAXED_QUANTILES = (0.98, 0.99, 0.995, 1)
_MAX_RANKING_LOSS = 0.001


@dataclass(frozen=True)
class Penalties:
    """`tolerances` are the severities that are normal in the training data, and so cost nothing.

    They switch a rule off for a form that has no essays, or whose summary repeats the text.
    The full cart penalty is `cart_log_odds` below the score without a cart, but nearly stops at the
    log-odds `cart_floor`.
    """

    tolerances: FloatArray
    padding_log_odds: float
    cart_log_odds: float
    cart_floor: float

    @classmethod
    def fit(
        cls,
        dense: FloatArray,
        labels: FloatArray,
        log_odds: FloatArray,
        log_odds_without_cart: FloatArray,
    ) -> Self:
        """`dense` is the training matrix, and the log-odds are out of fold."""
        approved = _compute_severities(dense)[labels >= min(labels.mean(), 0.5)]
        tolerances = np.diagonal(np.quantile(approved, _TOLERATED_QUANTILES, axis=0)).copy()
        partial_echo = np.quantile(approved[:, ECHO_COLUMN], _PARTIAL_ECHO_QUANTILE)
        tolerances[ECHO_COLUMN] = np.maximum(
            tolerances[ECHO_COLUMN], partial_echo.clip(max=_MAX_PARTIAL_ECHO)
        )
        # Where unmentioned carts are often approved, the learners have the labels to judge them.
        floor_quantile = min(2 * np.mean(approved[:, UNMENTIONED_COLUMN] > 0), _MAX_FLOOR_QUANTILE)
        penalties = cls(
            tolerances,
            _PADDING_DEVIATIONS * float(log_odds.std().clip(*_DEVIATION_RANGE)),
            _CART_DEVIATIONS * float(log_odds_without_cart.std().clip(*_CART_DEVIATION_RANGE)),
            float(np.quantile(log_odds, floor_quantile)),
        )
        for column, quantile in product(_PADDING_COLUMNS, _RELAXED_QUANTILES):
            if penalties._has_ranking_loss(column, dense, labels, log_odds):
                tolerances = penalties.tolerances.copy()
                tolerances[column] = max(
                    tolerances[column], np.quantile(approved[:, column], quantile)
                )
                penalties = replace(penalties, tolerances=tolerances)
        return penalties

    def _has_ranking_loss(
        self, column: int, dense: FloatArray, labels: FloatArray, log_odds: FloatArray
    ) -> bool:
        """Return whether the penalty of `column` clearly worsens the ranking by `log_odds`."""
        penalties = self.compute_severities(dense)[:, column] * self.padding_log_odds
        gain = metrics.compute_ranking_gain(labels, log_odds - penalties, log_odds)
        return gain.value + gain.standard_error < -_MAX_RANKING_LOSS

    def compute_severities(self, dense: FloatArray) -> FloatArray:
        """Return a value from 0 to 1 for each row and policy column."""
        excess = (_compute_severities(dense) - self.tolerances).clip(0)
        return np.asarray(excess / (1 - self.tolerances).clip(1e-9, _FULL_EXCESSES)).clip(max=1)

    def compute_contributions(
        self, severities: FloatArray, log_odds: FloatArray, log_odds_without_cart: FloatArray | None
    ) -> FloatArray:
        """Return the log-odds, at most 0, that each policy column adds to `log_odds`.

        `log_odds_without_cart` is None if the rows are scored without their carts.
        """
        penalties = severities * self.padding_log_odds
        penalties[:, UNMENTIONED_COLUMN] = 0
        if log_odds_without_cart is not None:
            # A ceiling, so that what the learners already subtract is not subtracted again.
            ceilings = log_odds_without_cart - self.cart_log_odds
            ceilings += _FLOOR_STRENGTH * (self.cart_floor - ceilings).clip(0)
            excess = (log_odds - np.minimum(ceilings, log_odds_without_cart)).clip(0)
            penalties[:, UNMENTIONED_COLUMN] = severities[:, UNMENTIONED_COLUMN] * excess
        has_no_text = severities[:, NO_TEXT_COLUMN] > 0
        penalties[has_no_text] = 0
        is_empty = severities[:, NO_TEXT_COLUMN] == 1
        no_text_log_odds = np.where(is_empty, _EMPTY_LOG_ODDS, _PLACEHOLDER_LOG_ODDS)
        penalties[has_no_text, NO_TEXT_COLUMN] = (log_odds - no_text_log_odds)[has_no_text]
        return -penalties


def _compute_severities(dense: FloatArray) -> FloatArray:
    severities = dense[:, : len(POLICY_SPECS)].astype(float)
    repeated = interpolate_severity(severities[:, REPEATED_COLUMN], *_REPEATED_WORD_RANGE)
    severities[:, REPEATED_COLUMN] = repeated**_REPETITION_EXPONENT
    severities[:, UNMENTIONED_COLUMN] = interpolate_severity(
        severities[:, UNMENTIONED_COLUMN], *_UNMENTIONED_FRACTION_RANGE
    )
    return severities
