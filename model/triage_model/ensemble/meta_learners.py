"""Meta-learners, which combine the base learners' log-odds into calibrated log-odds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.config import MetaLearnerName
from triage_model.evaluation import metrics

if TYPE_CHECKING:
    from lightgbm import Booster

BLEND_POWERS = (4, 8, 16, 32, 64)
_MIN_WEIGHT_FRACTION = 0.03
# Fewer rows are too few to detect interactions between learners.
_MIN_BOOSTING_ROWS = 1000
_WEIGHT_PRIOR_STD = 0.25
_NO_SKILL_LOG_ODDS_STD = 0.01


@dataclass(frozen=True)
class MetaLearner:
    """Computes `intercept + log_odds @ weights`, plus any `trees` (in LightGBM text format)."""

    title: str
    intercept: float
    weights: FloatArray
    trees: bytes = b""

    @cached_property
    def _booster(self) -> "Booster":
        from lightgbm import Booster

        return Booster(model_str=self.trees.decode())

    def __call__(self, log_odds: FloatArray) -> FloatArray:
        combined: FloatArray = self.intercept + (log_odds * self.weights).sum(axis=1)
        if self.trees:
            active_log_odds = log_odds[:, self.weights > 0]
            combined += np.asarray(
                self._booster.predict(active_log_odds, raw_score=True, num_threads=1)
            )
        return combined

    def shrink_to_base_rate(self, log_odds: FloatArray, base_rate: float) -> "MetaLearner":
        """Return a meta-learner with the same linear ranking and predictions near `base_rate`."""
        weights = self.weights * min(
            1, _NO_SKILL_LOG_ODDS_STD / ((log_odds @ self.weights).std() + 1e-12)
        )
        return MetaLearner(
            self.title, float(logit(base_rate) - (log_odds @ weights).mean()), weights
        )


MetaLearnerFitter = Callable[[FloatArray, FloatArray], MetaLearner]


def fit_linear(log_odds: FloatArray, labels: FloatArray) -> MetaLearner:
    """Fit non-negative logistic regression, then refit without learners of negligible weight."""
    _, weights = _fit_nonnegative_logistic(log_odds, labels)
    is_kept = weights >= _MIN_WEIGHT_FRACTION * weights.sum()
    intercept, weights[is_kept] = _fit_nonnegative_logistic(log_odds[:, is_kept], labels)
    return MetaLearner("logistic regression", intercept, weights * is_kept)


def fit_power_blend(log_odds: FloatArray, labels: FloatArray, power: float) -> MetaLearner:
    """Weight each learner by its relative ranking metric raised to `power`, then calibrate."""
    return _fit_power_blends(log_odds, labels, [power])[0]


def fit_best_learner(log_odds: FloatArray, labels: FloatArray) -> MetaLearner:
    """Calibrate the single learner with the highest ranking metric."""
    return fit_power_blend(log_odds, labels, np.inf)


def _fit_power_blends(
    log_odds: FloatArray, labels: FloatArray, powers: Sequence[float]
) -> list[MetaLearner]:
    """Return a blend for each of `powers`. An infinite power keeps only the best learner."""
    metric_values = np.array(
        [metrics.compute_ranking_metric(labels, column).value for column in log_odds.T]
    )
    blends = []
    for power in powers:
        if np.isinf(power):
            title = "best single member"
            weights = np.eye(len(metric_values))[np.argmax(metric_values)]
        else:
            title = f"power blend ({power})"
            weights = (metric_values.clip(1e-3) / metric_values.clip(1e-3).max()) ** power
            weights[weights < _MIN_WEIGHT_FRACTION * weights.sum()] = 0
        blends.append(_calibrate_weights(title, weights, log_odds, labels))
    return blends


def fit_boosted(log_odds: FloatArray, labels: FloatArray) -> MetaLearner:
    """Boost trees on top of the linear meta-learner, whose weights are kept for explanations."""
    import lightgbm

    linear = fit_linear(log_odds, labels)
    if len(labels) < _MIN_BOOSTING_ROWS or not linear.weights.any():
        return linear
    options = {
        "objective": "cross_entropy",
        "num_leaves": 4,
        "min_data_in_leaf": 100,
        "max_bin": 31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    dataset = lightgbm.Dataset(log_odds[:, linear.weights > 0], labels, init_score=linear(log_odds))
    trees = lightgbm.train(options, dataset, 20).model_to_string().encode()
    return replace(linear, title="boosted trees", trees=trees)


def select_meta_learner(
    names: Sequence[MetaLearnerName], log_odds: FloatArray, labels: FloatArray, folds: IntArray
) -> MetaLearnerFitter:
    """Choose among `names` and the best single learner by cross-validated log loss.

    `log_odds` has the shape (rows, learners). An alternative must beat `linear` by one standard
    error. Boosted trees make SHAP values approximate, so they must beat the best other by two, and
    also improve the ranking by one.
    """
    powers = [np.inf, *(BLEND_POWERS if "power" in names else ())]
    blended = np.empty((len(powers), len(labels)))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        blends = _fit_power_blends(log_odds[~is_held_out], labels[~is_held_out], powers)
        blended[:, is_held_out] = [blend(log_odds[is_held_out]) for blend in blends]
    best_index = int(np.argmin(metrics.compute_log_losses(labels, blended).mean(axis=1)))
    best_fitter: MetaLearnerFitter = (
        partial(fit_power_blend, power=powers[best_index]) if best_index else fit_best_learner
    )
    best = blended[best_index]
    if "linear" in names:
        linear = predict_out_of_fold(fit_linear, log_odds, labels, folds)
        if not _has_lower_loss(labels, best, linear, 1):
            best_fitter, best = fit_linear, linear
    if "boosted" in names:
        boosted = predict_out_of_fold(fit_boosted, log_odds, labels, folds)
        if _has_lower_loss(labels, boosted, best, 2):
            gain = metrics.compute_ranking_gain(labels, boosted, best)
            if gain.value > gain.standard_error:
                return fit_boosted
    return best_fitter


def select_cost_effective_meta_learner(
    names: Sequence[MetaLearnerName],
    log_odds: FloatArray,
    labels: FloatArray,
    folds: IntArray,
    is_expensive: BoolArray,
) -> MetaLearnerFitter:
    """Like `select_meta_learner`, but the learners in `is_expensive` get zero weight unless they
    lower the cross-validated log loss by one standard error.
    """
    if is_expensive.any() and not is_expensive.all():
        inexpensive_log_odds = log_odds[:, ~is_expensive]
        complete, reduced = (
            predict_out_of_fold(fit_linear, inputs, labels, folds)
            for inputs in (log_odds, inexpensive_log_odds)
        )
        if not _has_lower_loss(labels, complete, reduced, 1):
            fitter = select_meta_learner(names, inexpensive_log_odds, labels, folds)
            return partial(_fit_learner_subset, fitter, ~is_expensive)
    return select_meta_learner(names, log_odds, labels, folds)


def predict_out_of_fold(
    fit: MetaLearnerFitter, log_odds: FloatArray, labels: FloatArray, folds: IntArray
) -> FloatArray:
    """Return each row's log-odds from a meta-learner fitted on the other folds."""
    combined = np.empty(len(labels))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        combined[is_held_out] = fit(log_odds[~is_held_out], labels[~is_held_out])(
            log_odds[is_held_out]
        )
    return combined


def _has_lower_loss(
    labels: FloatArray, candidate: FloatArray, baseline: FloatArray, standard_errors: float
) -> bool:
    losses = metrics.compute_log_losses(labels, np.array([baseline, candidate]))
    improvements = losses[0] - losses[1]
    return bool(
        improvements.mean() > standard_errors * improvements.std() / np.sqrt(len(improvements))
    )


def _fit_learner_subset(
    fit: MetaLearnerFitter, is_included: BoolArray, log_odds: FloatArray, labels: FloatArray
) -> MetaLearner:
    meta_learner = fit(log_odds[:, is_included], labels)
    weights = np.zeros(len(is_included))
    weights[is_included] = meta_learner.weights
    return replace(meta_learner, weights=weights)


def _calibrate_weights(
    title: str, weights: FloatArray, log_odds: FloatArray, labels: FloatArray
) -> MetaLearner:
    weights = weights / weights.sum()
    intercept, slope = _fit_nonnegative_logistic((log_odds @ weights)[:, None], labels)
    return MetaLearner(title, intercept, slope * weights)


def _fit_nonnegative_logistic(inputs: FloatArray, labels: FloatArray) -> tuple[float, FloatArray]:
    """Return the intercept and non-negative weights. `labels` may be probabilities."""
    from scipy.optimize import minimize

    means = inputs.mean(axis=0)
    design = np.vstack([np.ones(len(labels)), (inputs - means).T])

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_odds = coefficients @ design
        # Weights of correlated learners are noisy, so shrink them towards their mean and zero.
        prior_gradient = (
            coefficients[1:] - coefficients[1:].mean()
        ) / _WEIGHT_PRIOR_STD**2 + 0.1 * coefficients[1:]
        penalty = np.append(0, prior_gradient) / len(labels)
        value = metrics.compute_log_losses(labels, log_odds).mean() + penalty @ coefficients / 2
        return value, design @ (expit(log_odds) - labels) / len(labels) + penalty

    initial = np.append(logit(labels.mean().clip(0.01, 0.99)), np.full(len(means), 1 / len(means)))
    bounds = [(None, None), *[(0, None)] * len(means)]
    solution = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(solution[0] - means @ solution[1:]), solution[1:]
