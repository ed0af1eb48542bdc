import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.explanation.evidence import Evidence
from triage_model.explanation.statements import StatementWriter
from triage_model.features import groups

RANGES = {"total_cost": (150, 1000), "cart_lines": (1, 12), "project": (40, 110)}
WRITER = StatementWriter(DEFAULT_SCHEMA, [DEFAULT_SCHEMA], RANGES)
TEXTS = {"essay_word_count": 150, "summary_word_count": 12, "cart_word_count": 20}


@pytest.mark.parametrize(
    ("group", "log_odds", "values", "expected"),
    [
        (
            groups.COST,
            -1,
            {"total_cost": 1240},
            "The cart costs $1,240, more than 9 in 10 past requests",
        ),
        (groups.COST, -1, {"total_cost": 400}, "The cart costs $400"),
        (groups.COST, 1, {}, "The cart's cost is not known"),
        (
            groups.NAMED_ITEMS,
            -1,
            {"summary_item_count": 4, "discussed_item_count": 0},
            "The project essay uses none of the 4 item words of the summary",
        ),
        (groups.LENGTH, -1, {"essay_word_count": 0}, "There is no project essay"),
        (
            groups.LENGTH,
            -1,
            {"essay_word_count": 0, "repeated_word_count": 128},
            "Apart from repeated passages, there is no project essay",
        ),
        (
            groups.WORDING_BY_FIELD["title"],
            1,
            {"answer_word_counts": (0, 90, 150, 12)},
            "There is no title",
        ),
    ],
)
def test_statement_cites_measured_values(group, log_odds, values, expected):
    assert WRITER.describe_reason(group, log_odds, Evidence(**TEXTS | values)) == expected


@settings(derandomize=True, max_examples=60)
@given(st.integers(0, 9), st.integers(0, 9), st.sampled_from([-1, 1]))
def test_cart_statement_agrees_with_counts_and_sign(mentioned_count, unmentioned_count, log_odds):
    assume(mentioned_count + unmentioned_count)
    evidence = Evidence(
        listed_line_count=mentioned_count + unmentioned_count,
        mentioned_line_count=mentioned_count,
        unmentioned_line_count=unmentioned_count,
        **TEXTS,
    )
    statement = WRITER.describe_reason(groups.CART_DESCRIBED, log_odds, evidence)
    is_fault = "never" in statement or "none" in statement
    assert not is_fault or unmentioned_count
    assert ("above average" in statement) == (is_fault and log_odds > 0)
    if mentioned_count and not unmentioned_count:
        assert ("below average" in statement) == (log_odds < 0)
