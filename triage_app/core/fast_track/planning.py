"""Chooses the bet, and each round's length and sampling rate, to maximise the unread approvals.

This is the only use of the model's probabilities. A poor plan approves fewer applications, but
cannot invalidate the bound. The model's calibration is treated as unknown: every forecast averages
over offsets to its log-odds, weighted by the audit's outcomes so far.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, ndtr, softmax

from triage_app.core.fast_track.bound import (
    LOG_THRESHOLD,
    Evidence,
    compute_error_costs,
    find_certified_lane,
    get_min_sampling_rate,
)
from triage_model.array_types import FloatArray

MIN_ROUND_SAMPLE_SIZE = 100
MAX_ROUND_SAMPLE_SIZE = 300
# Drawing a round hashes the text of all its candidates.
MAX_ROUND_LENGTH = 10_000
TARGET_ROUND_COUNT = 8
# The audit ends when continuing is expected to add fewer unread approvals than this.
MIN_EXPECTED_GAIN = 5
MAX_BET = 0.5
# Below 1, plans prefer a likely, moderate gain to an unlikely, large one.
UTILITY_EXPONENT = 0.5

_BLOCK_COUNT = 30
_OFFSETS = np.sinh(np.linspace(-2.6, 2.6, 27)) * 0.75
_OFFSET_LOG_PRIOR = -np.log1p((_OFFSETS / 0.4) ** 2) + np.log(np.gradient(_OFFSETS))
# Sampling rates, as fractions of the range from the minimum rate to 1.
_RATE_FRACTIONS = np.geomspace(0.004, 0.8, 24)
# Lagrange multipliers: the value of an unread approval, relative to the slack that it adds.
_UNREAD_VALUES = np.array([0, 0.05, 0.12, 0.25, 0.5, 1, 3, 10])


class Round(NamedTuple):
    """The next `length` candidates, each sampled with probability `sampling_rate`."""

    length: int
    sampling_rate: float


class Forecast(NamedTuple):
    """The expected additional unread approvals, and the sample that obtaining them needs."""

    gain: float
    sample_size: float
    first_sampling_rate: float
    utility: float


NO_GAIN = Forecast(0, 0, 1, 0)


def compute_error_log_odds(approval_probabilities: FloatArray) -> FloatArray:
    """Extreme probabilities are clipped, so that a wrong model cannot rule out an audit."""
    return np.asarray(-logit(np.clip(approval_probabilities, 0.25, 0.995)))


def create_empty_evidence(bet: float) -> Evidence:
    mask = np.zeros(0, bool)
    return Evidence(bet, np.zeros(0), mask, mask, mask, mask)


def choose_bet(error_log_odds: FloatArray, max_error: float) -> float:
    """Return the bet with the highest expected utility for candidates with `error_log_odds`."""
    min_bet = min(LOG_THRESHOLD / (max_error * max(len(error_log_odds), 1)), MAX_BET)
    bets: list[float] = np.geomspace(min_bet, MAX_BET, 24).tolist()
    return max(
        bets,
        key=lambda bet: (
            forecast_audit(error_log_odds, create_empty_evidence(bet), max_error).utility
        ),
    )


def plan_round(error_log_odds: FloatArray, evidence: Evidence, max_error: float) -> Round | None:
    """Return the round that follows `evidence`, or None if the audit should end."""
    forecast = forecast_audit(error_log_odds, evidence, max_error)
    if forecast.gain < MIN_EXPECTED_GAIN:
        return None
    sample_size = np.clip(
        forecast.sample_size / TARGET_ROUND_COUNT, MIN_ROUND_SAMPLE_SIZE, MAX_ROUND_SAMPLE_SIZE
    )
    remaining_count = len(error_log_odds) - len(evidence.is_sampled)
    rate = forecast.first_sampling_rate
    return Round(min(int(sample_size / rate), remaining_count, MAX_ROUND_LENGTH), rate)


def forecast_audit(error_log_odds: FloatArray, evidence: Evidence, max_error: float) -> Forecast:
    """Forecast the rest of the audit. `error_log_odds` covers all candidates, drawn or not."""
    remaining_log_odds = error_log_odds[len(evidence.is_sampled) :]
    if not len(remaining_log_odds):
        return NO_GAIN
    bet = evidence.bet
    edges = np.unique(
        (np.linspace(0, 1, _BLOCK_COUNT + 1) ** 1.5 * len(remaining_log_odds)).astype(int)
    )
    sizes = np.diff(edges)
    error_rates = expit(remaining_log_odds[(edges[:-1] + edges[1:]) // 2] + _OFFSETS[:, None])

    # Axes: unread value, offset, block and, until the argmax, sampling rate.
    min_rate = get_min_sampling_rate(bet)
    rate_options = min_rate + (1 - min_rate) * _RATE_FRACTIONS
    cost_options = compute_error_costs(rate_options, bet)
    allowances = (1 - rate_options) * max_error * bet
    choices = np.argmax(
        allowances * (1 + _UNREAD_VALUES[:, None, None, None])
        - error_rates[..., None] * (rate_options * cost_options),
        axis=-1,
    )
    rates, costs = rate_options[choices], cost_options[choices]

    # A lane is certified if its slack, the allowance minus the cost of its errors, is non-negative.
    unread_count = int(evidence.is_unread.sum())
    total_error_cost = compute_error_costs(evidence.sampling_rates[evidence.is_error], bet).sum()
    slack = unread_count * max_error * bet - LOG_THRESHOLD - total_error_cost
    error_counts = sizes * rates * error_rates
    slack_means = slack + np.cumsum(sizes * allowances[choices] - error_counts * costs, axis=-1)
    slack_deviations = np.sqrt(np.cumsum(error_counts * costs**2, axis=-1))
    lane = find_certified_lane(evidence, max_error)
    uncertified_count = unread_count - (lane.unread_count if lane else 0)
    possible_gains = uncertified_count + np.cumsum(sizes * (1 - rates), axis=-1)
    success_probabilities = ndtr(slack_means / slack_deviations)
    utilities = success_probabilities * possible_gains**UTILITY_EXPONENT

    offsets = np.arange(len(_OFFSETS))
    values, ends = np.divmod(
        utilities.swapaxes(0, 1).reshape(len(offsets), -1).argmax(axis=1), len(sizes)
    )
    best = values, offsets, ends
    weights = _compute_offset_weights(error_log_odds, evidence) * success_probabilities[best]
    if not weights.sum():
        return NO_GAIN
    return Forecast(
        float(weights @ possible_gains[best]),
        float(np.average(np.cumsum(sizes * rates, axis=-1)[best], weights=weights)),
        float(np.average(rates[values, offsets, 0], weights=weights)),
        float(weights @ possible_gains[best] ** UTILITY_EXPONENT),
    )


def _compute_offset_weights(error_log_odds: FloatArray, evidence: Evidence) -> FloatArray:
    """Return the posterior probability of each of `_OFFSETS`."""
    (indices,) = np.nonzero(evidence.is_sampled & ~evidence.is_awaited)
    signs = np.where(evidence.is_error[indices], 1, -1)
    log_likelihoods = log_expit(signs * (error_log_odds[indices] + _OFFSETS[:, None])).sum(axis=1)
    return np.asarray(softmax(_OFFSET_LOG_PRIOR + log_likelihoods))
