import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_app.core.scoring.waterfall import (
    compute_base_probability,
    compute_waterfall_steps,
    to_display_percent,
)
from triage_model.explanation.types import Explanation, GroupContribution


def make_explanation(base, effects):
    effects = sorted(effects, key=lambda effect: -abs(effect))
    reasons = tuple(
        GroupContribution("", f"group {index}", "", effect, ())
        for index, effect in enumerate(effects)
    )
    probability = 1 / (1 + math.exp(-base - sum(effects)))
    return Explanation("p1", probability, base, False, reasons, {}, ())


@settings(derandomize=True, deadline=None)
@given(st.floats(-4, 4), st.lists(st.floats(-3, 3), max_size=12), st.integers(2, 7))
def test_waterfall_points_sum_to_displayed_change(base, effects, max_steps):
    explanation = make_explanation(base, effects)
    steps = compute_waterfall_steps(explanation, max_steps)
    start = to_display_percent(compute_base_probability(explanation))
    assert len(steps) <= max_steps
    assert start + sum(step.rounded_points for step in steps) == to_display_percent(
        explanation.probability
    )
    assert all(
        step.rounded_points * step.exact_points >= 0
        and abs(step.rounded_points - step.exact_points) < 3
        for step in steps
    )


def test_waterfall_keeps_opposing_reasons():
    first, second = compute_waterfall_steps(make_explanation(0, [0.4, -0.4]), 6)
    assert (first.rounded_points, second.rounded_points) == (10, -10)


def test_waterfall_merges_small_reasons():
    *leading_steps, merged_step = compute_waterfall_steps(
        make_explanation(0, [0.8, -0.4, 0.1, 0.1]), 3
    )
    assert [step.title for step in leading_steps] == ["group 0", "group 1"]
    assert (merged_step.title, merged_step.detail) == ("Everything else", "2 smaller reasons")
    assert merged_step.exact_points == pytest.approx(leading_steps[0].exact_points / 4)


def test_display_percent_excludes_0_and_100():
    assert [to_display_percent(probability) for probability in (0.0001, 0.624, 0.9999)] == [
        1,
        62,
        99,
    ]
