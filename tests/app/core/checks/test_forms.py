"""The checks and the default policy outside a classroom programme."""

import re

import numpy as np

from tests.support.forms import make_form_batch
from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.checks.checker import BatchChecker
from triage_app.core.checks.custom_rules import match_custom_rule
from triage_app.core.checks.default_policy import (
    DEFAULT_CHECKLIST,
    DEFAULT_SEND_BACK_REASONS,
    select_checklist,
    select_reasons,
)
from triage_app.core.checks.duplicates import build_duplicate_index
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import CustomRule
from triage_app.core.programme import Programme, detect_programme

PLAN = (
    "We will repair the roof of the village hall before winter, so that the lunch club and the "
    "choir can keep meeting there every week."
)


def test_programme_follows_the_text_and_not_the_columns():
    assert not detect_programme(make_loaded_batch(20, project=PLAN).batch).is_classroom
    assert detect_programme(
        make_form_batch({"Why?": ["My students read."] * 20}).batch
    ).is_classroom


def test_only_a_question_that_nearly_all_answer_is_required():
    answers = {
        "Your plan": ["", *[PLAN] * 29],
        "Anything else?": [
            "",
            "",
            "Volunteers will paint the walls and chairs, and a builder has quoted for slates.",
        ]
        * 10,
        "Town": ["Ely"] * 29 + [""],
    }
    checker = BatchChecker(make_form_batch(answers).batch)
    assert np.flatnonzero(checker.compute_flags()).tolist() == [0]
    (finding,) = checker.check_application(0).findings
    assert finding.message == "The answer to “Your plan” is empty."


def test_classroom_checks_do_not_fire_elsewhere():
    texts = [
        "Please send cash to pay my rent. See https://example.org/bill",
        "Write to a@example.org",
    ]
    masks = BatchChecker(make_form_batch({"Why?": texts}).batch).compute_flags()
    assert masks.tolist() == [0, CheckFlag.PERSONAL_DATA]


def test_duplicates_and_custom_rules_cover_every_question():
    batch = make_form_batch(
        {"Town": ["Ely", "Rye", "Hay"], "Your plan": [PLAN, "A boat.", PLAN]}
    ).batch
    index = build_duplicate_index(batch)
    assert index.has_duplicate.tolist() == [True, False, True]
    assert index.build_finding(0).message == "The answer to “Your plan” is the same as that of p2."
    rule = CustomRule(name="Boats", phrases=("boat", "Hay"))
    assert match_custom_rule(batch, rule).tolist() == [False, True, True]


def test_default_policy_suits_the_programme_and_an_edited_one_is_kept():
    programme = Programme(is_classroom=False, has_carts=False)
    policy = (
        select_reasons(DEFAULT_SEND_BACK_REASONS, programme),
        select_checklist(DEFAULT_CHECKLIST, programme),
    )
    assert not re.search("teacher|student|class|cart|donor", str(policy), re.IGNORECASE)
    assert select_checklist(DEFAULT_CHECKLIST[:2], programme) == list(DEFAULT_CHECKLIST[:2])
