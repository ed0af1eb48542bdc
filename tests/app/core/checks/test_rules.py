import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_batch
from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.checks.batch_flags import list_flags
from triage_app.core.checks.custom_rules import check_custom_rule, match_custom_rule
from triage_app.core.checks.findings import Finding, Lane
from triage_app.core.checks.flags import FLAG_NAMES, CheckFlag
from triage_app.core.checks.reason_suggestions import suggest_reasons
from triage_app.core.checks.rules import (
    BUILT_IN_FLAGS,
    MAX_CUSTOM_RULES,
    MAX_PHRASE_CHARS,
    MAX_PHRASES,
    CustomRule,
    RuleSet,
)
from triage_app.core.review import ReviewService
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_app.core.review.rule_preview import count_rule_hits, find_rule_hits
from triage_app.core.storage import DEFAULT_SEND_BACK_REASONS, ReviewStore, SendBackReason
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS

DRONE_RULE = CustomRule(name="Drones", phrases=("drone",), reason="Item not eligible")


def list_messages(batch, **fields):
    result = check_custom_rule(batch, CustomRule(name="R", **fields))
    return [finding.message for finding in result.build_findings()] if result.is_flagged[0] else []


@pytest.mark.parametrize(
    ("phrase", "text", "is_expected"),
    [
        ("kit", "A KIT, please", True),
        ("kit", "kitchen toolkit kits", False),
        ("field trip", "a field\n trip", True),
        ("field trip", "a field-trip", True),
        ("e-reader", "an e reader", True),
        ("teacher's desk", "the teacher\u2019s desk", True),
        ("café", "Un CAFÉ.", True),
        ("caf", "café", False),
        ("C++", "we teach c++17", True),
        ("$500", "US$500 each", True),
        ("$500", "$5000", False),
        (".*", "anything", False),
        ("(a|b)+", "a b", False),
        ("(a|b)+", "x (a|b)+ y", True),
    ],
)
def test_phrase_is_plain_text_on_word_boundaries(phrase, text, is_expected):
    assert bool(list_messages(make_batch(project=[text]), phrases=(phrase,))) == is_expected


@given(
    st.text(r"ab é1_-.'$(\[+", min_size=1, max_size=5).filter(str.strip),
    st.lists(st.text("aAbÉ1_ \n-.'$(\\[+", max_size=8), min_size=2, max_size=2),
    st.booleans(),
)
def test_row_is_flagged_exactly_if_it_has_a_finding(phrase, context, is_inserted):
    batch = make_batch(project=[(f" {phrase} " if is_inserted else "").join(context)])
    result = check_custom_rule(batch, CustomRule(name="R", phrases=(phrase,)))
    assert result.is_flagged[0] == bool(list(result.build_findings()))
    assert result.is_flagged[0] or not is_inserted


def test_finding_quotes_each_sentence_and_cart_line_of_the_selected_fields():
    batch = make_batch(
        [(0, "Rug", 1, 90), (0, "Mini Drone, blue", 1, 40)],
        title=["Drone club"],
        project=["We code. A drone maps the yard, and a drone films it! Then we rest."],
    )
    assert list_messages(batch, phrases=("drone",), fields=("project", "cart")) == [
        "R: “Mini Drone” in the cart.",
        "R: “A drone maps the yard, and a drone films it!”",
    ]
    assert list_messages(batch, phrases=("drone",), fields=("summary",)) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"max_total_cost": 500}, []),
        ({"max_total_cost": 499}, ["R: the cart comes to $500.00, over the limit of $499.00."]),
        ({"max_line_cost": 250}, ["R: “Rug” comes to $300.00, over the limit of $250.00."]),
        ({"max_quantity": 15}, ["R: 20 of “Kite”, over the limit of 15."]),
        ({"max_line_cost": 250, "phrases": ("kite",)}, []),
        ({"max_total_cost": 1, "phrases": ("drone",)}, []),
    ],
)
def test_limits_sum_split_lines_and_require_the_phrase(fields, expected):
    batch = make_batch([(0, "Kite", 10, 10), (0, "Rug", 1, 300), (0, "Kite", 10, 10)], title=["A"])
    assert list_messages(batch, **fields) == expected


def test_line_limit_on_summarised_cart_uses_the_mean_line():
    batch = make_batch(
        cart=["Rug", "Rug and more"], cart_lines=[1, 4], mean_price=[400, 100], total_cost=[400] * 2
    )
    rule = CustomRule(name="R", max_line_cost=150)
    assert match_custom_rule(batch, rule).tolist() == [True, False]


def test_largest_rule_compiles():
    phrases = tuple(f"{index} ".ljust(MAX_PHRASE_CHARS - 1, "é") for index in range(MAX_PHRASES))
    phrases = tuple(phrase.replace("éé", "é ") + "x" for phrase in phrases)
    assert list_messages(make_batch(title=[phrases[-1]]), phrases=phrases)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": " \n"}, "a name"),
        ({"name": "a;b"}, "semicolon"),
        ({"name": "spelling"}, "Another rule"),
        ({"phrases": (" ",)}, "a word, a phrase or a limit"),
        ({"phrases": ("x" * 101,)}, "over 100 characters"),
        ({"fields": ()}, "where to look"),
        ({"fields": ("teacher",)}, "got ['teacher']"),
        ({"max_quantity": -1}, "greater than or equal to 0"),
    ],
)
def test_invalid_rule_is_rejected(fields, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        RuleSet(custom=(CustomRule(**{"name": "R", "phrases": ("x",)} | fields),))


@pytest.fixture(scope="module")
def analyzer():
    batch = make_batch(
        [(0, "Drone", 1, 40), (1, "Visa Gift Card", 2, 25), (2, "Rug", 400, 90)],
        title=["A drone", "A Visa gift card", "A rug", "A globe", ""],
    )
    return BatchAnalyzer(batch, None, 150)


@pytest.mark.slow
@given(st.sets(st.sampled_from(BUILT_IN_FLAGS)), st.booleans())
def test_flags_findings_and_lanes_agree_under_any_rules(analyzer, disabled_flags, is_enabled):
    analyzer.rules = RuleSet(
        disabled=tuple(FLAG_NAMES[flag] for flag in disabled_flags),
        custom=(DRONE_RULE.model_copy(update={"is_enabled": is_enabled}),),
    )
    flags = analyzer.compute_batch_flags(NULL_PROGRESS)
    for row in range(len(analyzer.batch)):
        findings = analyzer.check_application(row).findings
        labels = dict.fromkeys(finding.label for finding in findings)
        assert flags.format_labels(row) == "; ".join(labels)
        assert not disabled_flags.intersection(list_flags(flags.masks[row]))
        assert flags.get_lane(row) is (Lane.ATTENTION if findings else Lane.STANDARD)


def test_every_custom_rule_has_its_own_label(analyzer):
    rules = [CustomRule(name=f"R{n}", max_quantity=n) for n in range(MAX_CUSTOM_RULES)]
    flags = analyzer.compute_batch_flags(NULL_PROGRESS, rules=RuleSet(custom=rules))
    assert flags.format_labels(1) == "Cash or gift cards; R0; R1"
    assert flags.count_labels(np.arange(3))[:2] == [("R0", 3), ("R1", 2)]
    assert f"R{MAX_CUSTOM_RULES - 1}" in flags.format_labels(2)


def test_preview_counts_disabled_rules_but_not_towards_attention(analyzer):
    counts = count_rule_hits(
        analyzer, RuleSet(disabled=("cash",), custom=(DRONE_RULE,)), NULL_PROGRESS
    )
    assert counts.attention_count == 3
    assert counts.hit_counts[CheckFlag.CASH] == counts.hit_counts[DRONE_RULE] == 1
    hits = find_rule_hits(analyzer, DRONE_RULE, NULL_PROGRESS)
    assert hits == (5, 1, [("A drone", "“Drone” in the cart. “A drone”")])


def test_store_keeps_rules_under_fixed_keys():
    with ReviewStore() as store:
        assert store.get_rules() == RuleSet()
        store.set_rules(RuleSet(disabled=("copy",), custom=(DRONE_RULE,)))
    with ReviewStore() as store:
        assert store.get_rules().custom == (DRONE_RULE,)
        with store.open_write_transaction() as transaction:
            assert transaction.policies.get_value("rules") == {
                "disabled": ["copy"],
                "custom": [
                    {
                        "name": "Drones",
                        "phrases": ["drone"],
                        "fields": ["title", "students", "project", "summary", "cart"],
                        "max_line_cost": None,
                        "max_total_cost": None,
                        "max_quantity": None,
                        "reason": "Item not eligible",
                        "is_enabled": True,
                    }
                ],
            }
            transaction.policies.set_value("rules", {"custom": [{"name": "Empty"}]})
        with pytest.raises(TriageError, match="rules cannot be read: Give the rule a word"):
            store.get_rules()


@pytest.mark.parametrize("available_reasons", [DEFAULT_SEND_BACK_REASONS, ()])
def test_every_built_in_flag_suggests_a_default_reason(available_reasons):
    for flag in BUILT_IN_FLAGS:
        (reason,) = suggest_reasons([Finding(flag, "")], available_reasons)
        assert reason in DEFAULT_SEND_BACK_REASONS


def test_suggestions_follow_edited_reasons():
    defaults = dict(DEFAULT_SEND_BACK_REASONS)
    reasons = [
        SendBackReason("Can't fund", defaults["Item not eligible"]),
        SendBackReason("Student privacy"),
        SendBackReason("PERSONAL GAIN", "No."),
    ]
    findings = [
        Finding(CheckFlag.PERSONAL_GAIN, ""),
        Finding(CheckFlag.STUDENT_IDENTITY, ""),
        Finding(CheckFlag.CUSTOM_RULE, "", rule=DRONE_RULE),
        Finding(CheckFlag.CUSTOM_RULE, "", rule=CustomRule(name="No reason", max_quantity=1)),
        Finding(CheckFlag.CASH, ""),
    ]
    assert suggest_reasons(findings, reasons) == reasons[::-1]


def test_bulk_decision_is_never_a_similar_case():
    loaded_batch = make_loaded_batch(3, title=["Globes"] * 3, project=["We study maps."] * 3)
    with ReviewStore() as store:
        review_service = ReviewService(store, loaded_batch, "Ann")
        review_service.decide_each([1, 2], Verdict.APPROVED)
        analyzer = BatchAnalyzer(loaded_batch.batch, review_service, 150)
        analyzer.compute_batch_flags(NULL_PROGRESS)
        assert len(analyzer.find_similar_cases(0)) == 2
        review_service.record_bulk_decision([1], Verdict.APPROVED)
        assert [case.decision.source_id for case in analyzer.find_similar_cases(0)] == ["p2"]
