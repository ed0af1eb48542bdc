"""Bayesian blending of a new stack with a parent model, for small training sets."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from triage_model.array_types import FloatArray
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.evaluation import metrics


class WeightPrior(NamedTuple):
    """A hypothesis: its prior odds, and normal priors for the child and parent weights."""

    odds: float
    means: tuple[float, float]
    stds: tuple[float, float]


def fit_parent_blend(
    log_odds: FloatArray, labels: FloatArray, parent_row_count: int
) -> MetaLearner:
    """Fit logistic regression under three priors, and average the fits by their evidence.

    `log_odds` has the shape (rows, 2): the new stack, then the parent.
    """
    child_fraction = len(labels) / (len(labels) + parent_row_count)
    priors = (
        WeightPrior(1, (child_fraction, 1 - child_fraction), (0.1, 0.15)),  # Same distribution.
        WeightPrior(0.3, (0.5, 0.5), (0.3, 0.3)),  # The approval criteria have shifted.
        WeightPrior(0.5, (1, 0), (0.3, 0.02)),  # The parent was trained on another task.
    )
    means = log_odds.mean(axis=0)
    design_matrix = np.column_stack([np.ones(len(labels)), log_odds - means])
    solutions, log_evidence = zip(
        *(_fit_with_prior(design_matrix, labels, prior) for prior in priors), strict=True
    )
    coefficients = softmax(log_evidence) @ np.array(solutions)
    return MetaLearner("blend", float(coefficients[0] - means @ coefficients[1:]), coefficients[1:])


def _fit_with_prior(
    design_matrix: FloatArray, labels: FloatArray, prior: WeightPrior
) -> tuple[FloatArray, float]:
    """Return the MAP intercept and weights, and the log evidence (Laplace approximation)."""
    from scipy.optimize import minimize

    means = np.array([logit(labels.mean().clip(0.01, 0.99)), *prior.means])
    precisions = np.array([1, *prior.stds]) ** -2.0

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_odds, prior_gradient = design_matrix @ coefficients, precisions * (coefficients - means)
        value = (
            metrics.compute_log_losses(labels, log_odds).sum()
            + prior_gradient @ (coefficients - means) / 2
        )
        return value, (expit(log_odds) - labels) @ design_matrix + prior_gradient

    bounds = [(None, None), (0, None), (0, None)]
    solution = minimize(compute_loss, means, jac=True, method="L-BFGS-B", bounds=bounds)
    probabilities = expit(design_matrix @ solution.x)
    hessian = (design_matrix.T * (probabilities * (1 - probabilities))) @ design_matrix + np.diag(
        precisions
    )
    log_determinant_ratio = np.linalg.slogdet(hessian)[1] - np.log(precisions).sum()
    return solution.x, float(np.log(prior.odds) - solution.fun - log_determinant_ratio / 2)
