"""Maximum a posteriori weights of a linear model with a dense and a sparse design matrix.

scikit-learn's solvers take one penalty and one matrix, and would copy both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.feature_matrix import split_into_slices
from triage_model.learners.base import FitContext

_MAX_ITERATIONS = 150
# The relative loss reduction at which to stop. A tenth of it changes no held-out AUC.
_LOSS_TOLERANCE = 1e-4
# The residual variance of log-odds in the least-squares fit to soft labels.
_NOISE_VARIANCE = 0.5
# Few enough for a decoded block to stay in the CPU cache.
_BLOCK_ROWS = 1024


class QuantizedBlock(NamedTuple):
    """The values of the matrix rows `rows` are `codes * scales[:, None]`."""

    rows: IntArray
    codes: NDArray[np.int8]
    scales: FloatArray


@dataclass(frozen=True)
class DenseDesign:
    """A transposed design matrix at one byte per value, and the moments of its exact columns."""

    blocks: list[QuantizedBlock]
    means: FloatArray
    variances: FloatArray
    target_covariances: FloatArray

    @classmethod
    def from_blocks(
        cls, context: FitContext, build_block: Callable[[IntArray], FloatArray]
    ) -> Self:
        """`build_block` maps matrix rows to float32 values of shape (columns, rows)."""
        targets = context.targets
        targets = (targets - targets[context.rows].mean()).astype(np.float32)
        blocks, sums = [], []
        for block in split_into_slices(len(context.rows), _BLOCK_ROWS):
            values = build_block(rows := context.rows[block])
            squares = np.einsum("ij,ij->i", values, values)
            sums.append([values.sum(axis=1), squares, values @ targets[rows]])
            scales = np.abs(values).max(axis=1) / 127 + 1e-30
            values /= scales[:, None]
            blocks.append(QuantizedBlock(rows, np.rint(values, out=values).astype(np.int8), scales))
        means, mean_squares, covariances = np.sum(sums, axis=0, dtype=float) / len(context.rows)
        return cls(blocks, means, (mean_squares - means**2).clip(0), covariances)


def solve_map_weights(
    context: FitContext,
    design: DenseDesign,
    word_means: FloatArray,
    word_row_counts: FloatArray,
    prior_stds: FloatArray,
) -> tuple[float, FloatArray]:
    """Return the intercept and the weights of the centred columns, under normal priors.

    The columns are those of `design`, then those of `context.matrix.weights`.
    """
    from scipy.optimize import minimize

    all_targets, has_soft_labels = context.targets, context.has_soft_labels
    targets, dense_count = all_targets[context.rows], len(design.means)
    # Use the full sparse matrix in place: a copy of the fit's rows could take gigabytes.
    words, means = context.matrix.weights, np.concatenate([design.means, word_means])
    curvature = 1 / _NOISE_VARIANCE if has_soft_labels else float(targets.var())
    # Scaling by the Hessian's approximate diagonal saves most of the iterations.
    word_squares = (word_means * len(targets)) ** 2 / word_row_counts.clip(1)
    squares = np.concatenate([design.variances * len(targets), word_squares])
    scale = 1 / np.sqrt(1 + curvature * squares * prior_stds**2)
    intercept_scale = 1 / np.sqrt(curvature * len(targets))

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        context.progress.raise_if_cancelled()
        standardized = coefficients[1:] * scale
        weights = (standardized * prior_stds).astype(np.float32)
        log_odds = (words @ weights[dense_count:]).astype(float)
        log_odds += coefficients[0] * intercept_scale - means @ weights
        residuals, dense_gradient = np.zeros(len(log_odds), np.float32), np.zeros(dense_count)
        for rows, codes, scales in design.blocks:
            values = codes.astype(np.float32)
            log_odds[rows] += (weights[:dense_count] * scales) @ values
            residuals[rows] = (
                (log_odds[rows] - all_targets[rows]) / _NOISE_VARIANCE
                if has_soft_labels
                else expit(log_odds[rows]) - all_targets[rows]
            )
            dense_gradient += values @ residuals[rows] * scales
        log_odds, residual_sum = log_odds[context.rows], residuals.sum(dtype=float)
        if has_soft_labels:
            data_loss = np.sum((log_odds - targets) ** 2) / (2 * _NOISE_VARIANCE)
        else:
            data_loss = np.logaddexp(0, log_odds).sum() - targets @ log_odds
        data_gradient = np.concatenate([dense_gradient, residuals @ words]) - residual_sum * means
        gradient = np.append(
            residual_sum * intercept_scale, (data_gradient * prior_stds + standardized) * scale
        )
        return data_loss + standardized @ standardized / 2, gradient

    initial = np.zeros(len(prior_stds) + 1)
    initial[0] = (targets.mean() if has_soft_labels else logit(targets.mean())) / intercept_scale
    solution = minimize(
        compute_loss,
        initial,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_ITERATIONS, "ftol": _LOSS_TOLERANCE, "maxcor": 6},
    ).x
    return float(solution[0] * intercept_scale), solution[1:] * scale * prior_stds
