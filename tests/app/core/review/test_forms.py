"""Decisions on a form with its own questions, as the form and its answers change."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.forms import make_form_batch
from tests.support.loaded_batches import make_loaded_batch
from tests.support.matching import decide_all_rows, get_matched_notes
from triage_app.core.fast_track.row_hashes import RowHashes
from triage_app.core.retraining.dataset import TrainingSources, assemble_dataset
from triage_app.core.review import ReviewService, find_earlier_batches
from triage_app.core.review.erasure import execute_erasure, plan_row_erasure
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.answer_digests import are_texts_compatible, compute_text_digest
from triage_app.core.storage.contents import is_valid_content, iter_contents
from triage_app.core.verdicts import Verdict
from triage_model.data.schema import ColumnKind, FormColumn
from triage_model.progress import NULL_PROGRESS

PLAN = ["Repair the roof.", "Plant an orchard.", "Buy two kayaks."]
RISKS = ["Rain.", "", "Rain."]
ANSWERS = {"Your plan": PLAN, "2. Any risks?": RISKS}


@pytest.fixture
def local_store(tmp_path):
    with ReviewStore(tmp_path / "review.sqlite") as store:
        yield store


@given(
    st.dictionaries(st.sampled_from("abcdef"), st.text("xyz", max_size=3), min_size=1), st.randoms()
)
def test_text_digest_detects_each_edit_but_not_order_or_additions(answers, random):
    digest = compute_text_digest("", answers)
    items = random.sample(list(answers.items()), len(answers))
    assert compute_text_digest("", dict(items)) == digest
    assert are_texts_compatible(digest, compute_text_digest("", answers | {"new": "text"}))
    for key, answer in items:
        edited = answers | {key: answer + "x", "new": "text"}
        assert not are_texts_compatible(digest, compute_text_digest("", edited))


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"Any risks?": RISKS, "Added": ["a", "b", "c"], "Your plan": PLAN}, ["0", "1", "2"]),
        ({"Your plan": PLAN}, ["0", "1", "2"]),
        ({"Your plan": PLAN, "Any risks?": ["", "Frost.", "Rain. "]}, ["0*", "1*", "2"]),
        ({"The plan": ["Sell the roof.", *PLAN[1:]], "Any risks?": RISKS}, ["0*", "1", "2"]),
    ],
)
def test_only_an_edited_answer_reopens_a_decision(local_store, answers, expected):
    decide_all_rows(local_store, make_form_batch(ANSWERS))
    assert get_matched_notes(ReviewService(local_store, make_form_batch(answers))) == expected


def test_rows_without_ids_match_after_reordering_and_a_new_question(local_store):
    decide_all_rows(local_store, make_form_batch(ANSWERS, has_ids=False))
    answers = {"Added": ["a", "b", "c"], "Any risks?": RISKS[::-1], "Your plan": PLAN[::-1]}
    loaded_batch = make_form_batch(answers, has_ids=False)
    (earlier,) = find_earlier_batches(local_store, loaded_batch)
    review = ReviewService(local_store, loaded_batch, earlier_batch=earlier)
    assert get_matched_notes(review) == ["2", "1", "0"]


def test_decisions_on_mapped_columns_resume_under_the_forms_own_questions(local_store):
    mapped = make_loaded_batch(3, title="", project=PLAN, extra_2_any_risks=RISKS)
    decide_all_rows(local_store, mapped)
    review = ReviewService(
        local_store, make_form_batch(ANSWERS | {"2. Any risks?": ["Rain.", "", "Fog."]})
    )
    assert get_matched_notes(review) == ["0", "1", "2*"]
    assert [diff.heading for diff in review.compute_diffs(2)] == ["2. Any risks?"]


def test_stored_contents_rebuild_the_form_without_carried_columns(store):
    columns = [
        FormColumn("extra_amount", "Amount", ColumnKind.NUMBER),
        FormColumn("carried_email", "Email", ColumnKind.CARRIED),
    ]
    loaded_batch = make_form_batch(
        ANSWERS, columns=columns, extra_amount=["5", "", "7"], carried_email="a@example.org"
    )
    ReviewService(store, loaded_batch).record_decision(2, Verdict.APPROVED, [], "")
    decided = store.load_decided_batch()
    assert decided.batch.schema == replace(loaded_batch.batch.schema, columns=(columns[0],))
    assert decided.batch.applications["text_your_plan"].tolist() == PLAN[2:]
    assert decided.batch.extra_numbers["extra_amount"].tolist() == [7]
    assert decided.decisions[0].title == PLAN[2]
    assert "example.org" not in str(store.load_content(decided.decisions[0]))


@pytest.mark.parametrize("change", [{"form": "{}"}, {"form": 3}, {"text_your_plan": 3}])
def test_content_must_match_its_schema(change):
    (content,) = iter_contents(make_form_batch(ANSWERS).batch, np.array([0]))
    assert is_valid_content(content)
    assert not is_valid_content(content | change)


def test_decisions_are_trained_on_and_erased_under_their_questions():
    with ReviewStore() as store:
        review = decide_all_rows(store, make_form_batch(ANSWERS))
        execute_erasure(plan_row_erasure(review, 0), store, "Sam")
    dataset = assemble_dataset(TrainingSources(include_decisions=True), None, NULL_PROGRESS)
    batch = dataset.labelled_batch.batch
    assert batch.schema == review.loaded_batch.batch.schema
    assert sorted(batch.applications["text_your_plan"]) == sorted(PLAN[1:])


def test_fast_track_version_changes_with_any_answer_but_not_their_order():
    def hash_versions(answers):
        loaded_batch = make_form_batch(answers)
        row_hashes = RowHashes(loaded_batch.batch, BatchIdentities(loaded_batch))
        return row_hashes.hash_contents(np.arange(3))[0]

    edited = {"2. Any risks?": ["Fog.", *RISKS[1:]], "Your plan": PLAN}
    assert (hash_versions(ANSWERS) == hash_versions(edited)).tolist() == [False, True, True]
