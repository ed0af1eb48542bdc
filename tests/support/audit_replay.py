"""Replays fast-track audits on applications whose outcomes are known."""

from typing import NamedTuple

import numpy as np

from triage_app.core.fast_track.bound import Evidence, find_certified_lane
from triage_app.core.fast_track.planning import choose_bet, compute_error_log_odds, plan_round


class Replay(NamedTuple):
    """One value per run. `error_shares` is among the unread approvals, and 0 if there are none."""

    approved_counts: np.ndarray
    sample_sizes: np.ndarray
    error_shares: np.ndarray


def build_evidence(bet, sampling_rates, is_sampled, is_error):
    """Return the evidence once every sampled candidate, and no other, is decided."""
    is_sampled_error = is_sampled & is_error[: len(is_sampled)]
    is_awaited = np.zeros_like(is_sampled)
    return Evidence(bet, sampling_rates, is_sampled, is_sampled_error, is_awaited, ~is_sampled)


def replay_audits(probabilities, is_error, max_error, run_count, seed=0):
    order = np.argsort(-probabilities, kind="stable")
    log_odds, is_error = compute_error_log_odds(probabilities[order]), is_error[order]
    bet, generator, results = choose_bet(log_odds, max_error), np.random.default_rng(seed), []
    for _ in range(run_count):
        rates, is_sampled = np.zeros(0), np.zeros(0, bool)
        evidence = build_evidence(bet, rates, is_sampled, is_error)
        while planned := plan_round(log_odds, evidence, max_error):
            rates = np.append(rates, np.full(planned.length, planned.sampling_rate))
            draws = generator.random(planned.length) < planned.sampling_rate
            is_sampled = np.append(is_sampled, draws)
            evidence = build_evidence(bet, rates, is_sampled, is_error)
        lane = find_certified_lane(evidence, max_error)
        approved = np.flatnonzero(~is_sampled[: lane.length if lane else 0])
        error_share = is_error[approved].mean() if lane else 0
        results.append((len(approved), is_sampled.sum(), error_share))
    return Replay(*np.array(results).T)


def count_best_threshold_approvals(probabilities, is_error, max_error):
    """Return the length of the longest top of the ranking with an error share within the limit."""
    errors = np.cumsum(is_error[np.argsort(-probabilities, kind="stable")])
    lengths = np.arange(1, len(errors) + 1)
    return int(lengths[errors <= max_error * lengths].max(initial=0))
