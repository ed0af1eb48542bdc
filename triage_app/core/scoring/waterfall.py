"""An explanation as additive steps in percentage points."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

from triage_app.core.highlights import MAX_SPANS
from triage_model.explanation.types import Explanation, GroupContribution, Span

# Almost every word has a small contribution, so only the largest are highlighted.
MAX_HIGHLIGHTED_FEATURES = 6
MAX_HIGHLIGHTED_TERMS = 12
# A smaller effect moves a chance of 85% by less than one percentage point.
MIN_HIGHLIGHT_LOG_ODDS = 0.08


@dataclass(frozen=True)
class WaterfallStep:
    """One reason's contribution to the probability, in percentage points."""

    title: str
    detail: str
    exact_points: float
    rounded_points: int
    spans: tuple[Span, ...]


def to_display_percent(probability: float) -> int:
    """Round `probability` to a percentage from 1 to 99, as no prediction is certain."""
    return min(max(round(100 * probability), 1), 99)


def compute_base_probability(explanation: Explanation) -> float:
    """Return the probability before any contribution: the sigmoid of `base_log_odds`."""
    return 1 / (1 + math.exp(-explanation.base_log_odds))


def compute_waterfall_steps(explanation: Explanation, max_steps: int) -> list[WaterfallStep]:
    """Return up to `max_steps` steps whose rounded points sum to the displayed change.

    The difference between the base and final probabilities is divided in proportion to log-odds, so
    no step depends on the order of the steps.
    """
    start = compute_base_probability(explanation)
    end = explanation.probability
    reasons = [reason for reason in explanation.reasons if reason.log_odds]
    total = sum(reason.log_odds for reason in reasons)
    slope = 100 * ((end - start) / total if abs(total) > 1e-4 else start * (1 - start))

    groups = [[reason] for reason in reasons]
    if len(groups) > max_steps:
        groups[max_steps - 1 :] = [reasons[max_steps - 1 :]]
    exact_points = [slope * sum(reason.log_odds for reason in group) for group in groups]
    rounded = _round_to_total(exact_points, to_display_percent(end) - to_display_percent(start))
    return [
        WaterfallStep(
            title=group[0].statement if len(group) == 1 else "Everything else",
            detail=group[0].detail if len(group) == 1 else f"{len(group)} smaller reasons",
            exact_points=exact,
            rounded_points=points,
            spans=_select_top_spans(group),
        )
        for group, exact, points in zip(groups, exact_points, rounded, strict=True)
    ]


def find_influential_spans(explanation: Explanation) -> dict[Span, bool]:
    """Map the most influential word spans to whether each raised the score.

    Only features with a `term` count. An aggregate feature, such as the fraction of the cart that
    is described, has many spans, none of which changed the score by itself.
    """
    effects: dict[Span, float] = defaultdict(float)
    term_contributions = (
        contribution
        for contribution in explanation.contributions
        if contribution.spans and contribution.term
    )
    for contribution in islice(term_contributions, MAX_HIGHLIGHTED_TERMS):
        for span in contribution.spans[:MAX_SPANS]:
            effects[span] += contribution.log_odds
    return {
        span: log_odds > 0
        for span, log_odds in effects.items()
        if abs(log_odds) >= MIN_HIGHLIGHT_LOG_ODDS
    }


def _select_top_spans(group_contributions: list[GroupContribution]) -> tuple[Span, ...]:
    contributions_with_spans = [
        contribution
        for reason in group_contributions
        for contribution in reason.contributions
        if contribution.spans
    ]
    contributions_with_spans.sort(key=lambda contribution: -abs(contribution.log_odds))
    return tuple(
        span
        for contribution in contributions_with_spans[:MAX_HIGHLIGHTED_FEATURES]
        for span in contribution.spans[:MAX_SPANS]
    )


def _round_to_total(values: list[float], total: int) -> list[int]:
    """Round `values` to integers that sum to `total`, with minimal error and no sign change."""
    rounded = [round(exact) for exact in values]
    while values and (remainder := total - sum(rounded)):
        increment = 1 if remainder > 0 else -1
        costs = [
            ((value + increment) * exact < 0, abs(value + increment - exact))
            for value, exact in zip(rounded, values, strict=True)
        ]
        rounded[costs.index(min(costs))] += increment
    return rounded
