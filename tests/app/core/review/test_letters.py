"""Drafting letters, and storing them on both database engines."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.letters import DEFAULT_LETTER_WORDING, LetterTemplate, LetterWording
from triage_app.core.review import ReviewService
from triage_app.core.storage import SendBackReason
from triage_app.core.verdicts import Verdict

TEMPLATE = LetterTemplate(
    DEFAULT_LETTER_WORDING, {"A": "Remove the\nphone number.", "B": "Remove the phone number."}
)


def test_draft_deduplicates_sentences_and_omits_reason_names():
    letter = TEMPLATE.draft_letter(["A", "B", "Suspected fraud"], "Hi", ["Gong"])
    assert letter.split("\n\n")[1:3] == [
        "Thank you for sending us “Hi”. It needs a little more work before we can approve it:",
        "• Remove the phone number.\n"
        "• Please say how you will use this item, or remove it:\n"
        "    • Gong",
    ]


def test_draft_truncates_title_and_item_list():
    letter = TEMPLATE.draft_letter([], "x" * 10**6, [f"Item {number}" for number in range(20)])
    assert letter.count("Item") == 5
    assert "and 15 more" in letter
    assert len(letter) < 700


def test_draft_without_reasons_or_title():
    letter = TEMPLATE.draft_letter([], " ")
    assert "us your application. It" in letter
    assert "approve it.\n\nWe look forward" in letter


@settings(max_examples=50, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["{title}", "{", "}", "{0.x}", "%s", "$a", r"\1", ":"]),
        min_size=1,
        max_size=8,
    )
)
def test_template_characters_stay_text(parts):
    text = "".join(parts)
    template = LetterTemplate(LetterWording("{title} {other}", ""), {"A": text})
    assert template.draft_letter(["A"], text) == f"“{text}” {{other}}\n\n• {text}"


def get_letters(review):
    return review.build_export_table()["decision_letter"].to_pylist()


def test_send_backs_get_drafts_without_notes(store):
    store.set_letter_wording(LetterWording("Re {title}:", "Regards"))
    store.set_send_back_reasons([SendBackReason("Short", "Say more.")])
    review = ReviewService(store, make_loaded_batch(), "Ann")
    review.save_note(0, "private")
    review.record_bulk_decision([0, 1], Verdict.SENT_BACK, ["Short"], "private")
    review.decide_each([2], Verdict.SENT_BACK, ["Short"], "private")
    review.record_decision(3, Verdict.APPROVED, letter="Not for an approval")
    expected = [f"Re “Title {row}”:\n\n• Say more.\n\nRegards" for row in range(3)]
    store.set_letter_wording(DEFAULT_LETTER_WORDING)
    assert get_letters(review) == [*expected, ""]


def test_drafts_follow_the_programme(store):
    review = ReviewService(store, make_loaded_batch(30), "Ann")  # no text speaks of students
    reasons = [reason.name for reason in store.get_send_back_reasons()]
    review.record_bulk_decision([0], Verdict.SENT_BACK, reasons)
    letter = review.get_decision(0).letter
    assert letter.count("•") > 3
    assert not re.search("teacher|student|cart|donor|essay", letter)


def test_edited_letter_follows_its_decision(store):
    review = ReviewService(store, make_loaded_batch(1), "Ann")
    review.record_decision(0, Verdict.SENT_BACK, ["Other"], letter="Dear Ms Lee")
    review.save_note(0, "A later note")
    review.decide_each([0], Verdict.SENT_BACK, ["Other"])
    assert get_letters(review) == ["Dear Ms Lee"]
    review.replace_decision(review.get_decision(0), Verdict.APPROVED)
    assert get_letters(review) == [""]
    for _ in range(4):
        review.undo_operation()
    assert get_letters(review) == [None]
    review.redo_operation()
    assert get_letters(ReviewService(store, make_loaded_batch(1), "Bo")) == ["Dear Ms Lee"]
