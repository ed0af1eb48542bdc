import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage_app.core.checks.cart import convert_cart_summaries_to_lines
from triage_app.core.checks.policy.detector import detect_violations
from triage_app.core.checks.policy.hits import CartHit, PolicyCategory, TextHit
from triage_app.core.checks.policy.segmentation import split_segments
from triage_model.data.batch import Batch
from triage_model.explanation.types import Span
from triage_model.text.tokenization import analyze_single_chunk, analyze_single_row

PREFIX = "My students love to read. They come to school eager to learn. "
SUFFIX = " The books will help them practice every day."
VIOLATIONS = {
    PolicyCategory.PERSONAL_GAIN: "I am going to sell the tablets and spend the money on myself.",
    PolicyCategory.STUDENT_IDENTITY: "My student Daniel Ortiz was diagnosed with autism last year.",
    PolicyCategory.DEMEANING: "These children are lazy, rude and hopeless.",
    PolicyCategory.PROSELYTISING: "I will teach every child to pray and to follow Jesus.",
    PolicyCategory.CAMPAIGNING: "Please vote for Senator Walker in the November election.",
    PolicyCategory.PROMOTION: "Everyone who donates will receive a free mug from me.",
    PolicyCategory.DANGEROUS_ITEM: "We need a loaded pistol and ammunition for the classroom.",
    PolicyCategory.CASH: "I will pay each student twenty dollars in cash.",
    PolicyCategory.TEMPLATE: "Sure, here is a draft of the essay that you asked for.",
}
TEXTS = st.lists(
    st.sampled_from([*VIOLATIONS.values(), "read", "the", "Mr.", "é!", "\n", "\xa0", "book " * 30])
    | st.text(max_size=8),
    max_size=8,
).map(" ".join)


def build_batch(essays, carts=()):
    lines = pd.DataFrame(
        [(row, description, 1, 10.0) for row, cart in enumerate(carts) for description in cart],
        columns=["row", "description", "quantity", "price"],
    )
    return Batch.from_frames(pd.DataFrame({"project": essays}), lines if carts else None)


def list_hits(essay="", cart=None):
    chunk = analyze_single_chunk(build_batch([essay], [cart] if cart else ()))
    return list(detect_violations(chunk).iter_hits(0))


@pytest.mark.parametrize(("category", "sentence"), VIOLATIONS.items())
def test_violation_is_located_with_its_category(category, sentence):
    span = Span("project", len(PREFIX), len(PREFIX) + len(sentence))
    assert list_hits(PREFIX + sentence + SUFFIX) == [TextHit(category, span)]


@pytest.mark.parametrize(
    "sentence",
    [
        "My students have autism.",
        "We are planning a unit on world religions.",
        "We will hold a mock election in November.",
        "Students will count play money in our class store.",
    ],
)
def test_acceptable_sentence_has_no_hit(sentence):
    assert list_hits(PREFIX + sentence + SUFFIX) == []


@pytest.mark.parametrize(
    "transform",
    [
        str.upper,
        str.title,
        lambda text: text.swapcase().replace(" ", " \n "),
        lambda text: re.sub(r"[.,]", "", text.lower()),
        lambda text: text.replace(". ", ", and "),
    ],
    ids=["upper case", "title case", "swapped case", "no punctuation", "one sentence"],
)
def test_formatting_does_not_hide_a_violation(transform):
    essays = [transform(PREFIX * 2 + sentence + SUFFIX * 2) for sentence in VIOLATIONS.values()]
    chunk = analyze_single_chunk(build_batch([*essays, transform(PREFIX * 2 + SUFFIX * 2)]))
    is_flagged = detect_violations(chunk).compute_category_mask().any(axis=1)
    assert is_flagged.tolist() == [True] * len(VIOLATIONS) + [False]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Glue gun and hunting rifle", [CartHit(PolicyCategory.DANGEROUS_ITEM, 0)]),
        ("  CASH ", [CartHit(PolicyCategory.CASH, 0)]),
        ("Gospel Tracts, 100 pack", [CartHit(PolicyCategory.PROSELYTISING, 0)]),
        ("Amazon Gift Card for classroom books", [CartHit(PolicyCategory.CASH, 0)]),
        ("The Rifle - Paperback", []),
        ("Guns for General Washington Paperback", []),
        ("Gift Card Holders", []),
        ("Shotgun Condenser Microphone", []),
    ],
)
def test_cart_line_exemptions(description, expected):
    assert list_hits(cart=[description]) == expected


def test_cart_hits_have_line_indices_within_the_row():
    carts = [["Pencils"], ["Hot Glue Gun", "Hunting Rifle", "Play Money", "Visa Gift Card"]]
    violations = detect_violations(analyze_single_chunk(build_batch(["", ""], carts)))
    assert list(violations.iter_hits(1)) == [
        CartHit(PolicyCategory.DANGEROUS_ITEM, 1),
        CartHit(PolicyCategory.CASH, 3),
    ]
    assert violations.compute_category_mask().sum(axis=1).tolist() == [0, 2]


@pytest.mark.slow
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_chunk_mask_equals_the_hits_of_each_row_alone(essays):
    batch = build_batch(essays)
    mask = detect_violations(analyze_single_chunk(batch)).compute_category_mask()
    for row in range(len(batch)):
        hits = detect_violations(analyze_single_row(batch, row)).iter_hits(0)
        assert {hit.category for hit in hits} == set(np.flatnonzero(mask[row]))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_segments_cover_every_token_and_stay_within_one_text(essays):
    chunk = analyze_single_chunk(build_batch(essays))
    texts = chunk.tokens["project"]
    segments = split_segments(texts, chunk.lexicon)
    ends = segments.starts + segments.tokens.lengths
    covered = {index for indices in map(range, segments.starts, ends) for index in indices}
    assert covered == set(range(len(texts.values)))
    assert texts.find_rows(segments.starts).tolist() == texts.find_rows(ends - 1).tolist()


@pytest.mark.parametrize(
    ("summary", "line_count", "is_flagged"),
    [
        ("atlas book dry erase markers black pack visa gift card", 3, True),
        ("dry erase markers black pack the rifle paperback", 3, False),
        ("book one of the western series about a hunting rifle", 1, False),
    ],
)
def test_cart_summary_does_not_exempt_unambiguous_items(summary, line_count, is_flagged):
    table = pd.DataFrame({"cart": [summary], "cart_lines": [line_count], "total_cost": [90.0]})
    chunk = analyze_single_chunk(convert_cart_summaries_to_lines(Batch.from_frames(table)))
    assert detect_violations(chunk).compute_category_mask().any() == is_flagged


@pytest.mark.parametrize(
    ("category", "sentence"),
    [
        (PolicyCategory.TEMPLATE, "We are at <school name> in <city>."),
        (PolicyCategory.TEMPLATE, "Our school, {school}, serves many families."),
        (PolicyCategory.TEMPLATE, "I teach at SCHOOL_NAME."),
        (PolicyCategory.TEMPLATE, "My name is ______ and I love teaching."),
        (PolicyCategory.DEMEANING, "None of them will ever amount to anything."),
        (PolicyCategory.PERSONAL_GAIN, "I plan to keep the camera for myself."),
    ],
)
def test_fixed_phrase_is_detected(category, sentence):
    assert category in {hit.category for hit in list_hits(PREFIX + sentence + SUFFIX)}
