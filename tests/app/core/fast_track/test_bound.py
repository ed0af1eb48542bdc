from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.audit_replay import build_evidence, replay_audits
from triage_app.core.fast_track.bound import (
    SIGNIFICANCE,
    compute_error_costs,
    compute_max_unread_errors,
    compute_share_bounds,
    find_certified_lane,
    get_min_sampling_rate,
)


def compute_failure_probability(bet, choose_rate, error_count):
    """Return the exact probability that any prefix's bound is broken, over every sample."""
    total, stack = 0, [([], [], 1.0)]
    while stack:
        rates, draws, probability = stack.pop()
        is_sampled = np.array(draws, bool)
        evidence = build_evidence(bet, np.array(rates), is_sampled, np.ones(error_count, bool))
        if draws and (~is_sampled).sum() > compute_max_unread_errors(evidence)[-1]:
            total += probability
        elif len(draws) < error_count:
            rate = choose_rate(sum(draws))
            stack.append(([*rates, rate], [*draws, True], probability * rate))
            stack.append(([*rates, rate], [*draws, False], probability * (1 - rate)))
    return total


@given(st.floats(0.5, 1.5), st.lists(st.floats(0.01, 0.9), min_size=1, max_size=3))
def test_exact_failure_probability_is_within_significance_for_adaptive_rates(bet, fractions):
    min_rate = get_min_sampling_rate(bet)

    def choose_rate(error_count):
        return min_rate + (1 - min_rate) * fractions[error_count % len(fractions)]

    assert 0 < compute_failure_probability(bet, choose_rate, 8) <= SIGNIFICANCE


def test_bound_is_nearly_attained():
    rate = get_min_sampling_rate(0.6) + 0.001
    assert compute_failure_probability(0.6, lambda _: rate, 8) > 0.049


def draw_evidence(seed):
    generator = np.random.default_rng(seed)
    is_sampled, is_error = generator.random(900) < 0.4, generator.random(900) < 0.02
    return build_evidence(0.2, np.full(900, 0.4), is_sampled, is_error)


@given(st.integers(0, 999), st.integers(0, 899))
def test_extra_error_or_outside_decision_never_lowers_a_bound(seed, index):
    evidence = draw_evidence(seed)
    is_changed = np.arange(900) == index
    changed = replace(
        evidence,
        is_error=evidence.is_error | (is_changed & evidence.is_sampled),
        is_unread=evidence.is_unread & ~is_changed,
    )
    assert (compute_share_bounds(changed) >= compute_share_bounds(evidence)).all()


@given(st.integers(0, 999), st.integers(0, 899))
def test_lane_ends_before_the_first_awaited_outcome(seed, index):
    evidence = replace(draw_evidence(seed), is_awaited=np.arange(900) == index)
    assert len(compute_share_bounds(evidence)) == index
    if lane := find_certified_lane(evidence, 0.2):
        assert lane.length <= index and lane.error_upper_bound <= 0.2


def test_rate_at_the_minimum_is_rejected():
    with pytest.raises(ValueError, match="must exceed"):
        compute_error_costs(np.array([get_min_sampling_rate(0.1)]), 0.1)


@pytest.mark.parametrize("error_rate", [0.1, 0.11, 0.13])
def test_replay_keeps_the_limit_with_an_overconfident_model(error_rate):
    is_error = np.random.default_rng(1).permutation(3000) < 3000 * error_rate
    replay = replay_audits(np.linspace(0.99, 0.95, 3000), is_error, 0.1, run_count=60)
    assert (replay.error_shares > 0.1).mean() <= SIGNIFICANCE


def test_replay_approves_with_a_good_model_and_never_with_reversed_labels():
    probabilities = np.linspace(0.995, 0.9, 4000)
    is_error = np.random.default_rng(2).random(4000) > probabilities
    assert replay_audits(probabilities, is_error, 0.1, 20).approved_counts.mean() > 2000
    assert not replay_audits(probabilities, ~is_error, 0.1, 20).approved_counts.any()


def test_replay_approves_despite_a_pessimistic_model():
    replay = replay_audits(np.full(3000, 0.7), np.zeros(3000, bool), 0.05, run_count=5)
    assert replay.approved_counts.min() > 2000
