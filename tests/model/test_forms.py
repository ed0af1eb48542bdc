"""Models on forms other than the default one."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from scipy.special import logit

from tests.support.batches import make_batch
from tests.support.grant_form import QUESTIONS, make_grant_form, read_grant_form
from triage_model.config import PRESETS, Preset
from triage_model.data.adaptation import concatenate_batches, match_questions
from triage_model.data.schema import (
    DEFAULT_SCHEMA,
    ColumnKind,
    FormColumn,
    FormSchema,
    TextField,
    TextRole,
    derive_unique_keys,
)
from triage_model.explanation.explain import compute_top_reasons, explain_application
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.tokenization import tokenize_batch
from triage_model.training.train import train_model

FRESH = make_grant_form(12, seed=1)
CLASSROOM_WORDS = re.compile(r"(?i)teacher|students|cart\b")


@pytest.fixture
def grant_model(grant_classifier):
    return grant_classifier.model_


def assert_explained_under_own_questions(model, batch):
    explanation = explain_application(model, batch, 0)
    total = explanation.base_log_odds + sum(reason.log_odds for reason in explanation.reasons)
    assert total == pytest.approx(logit(model.predict_probability(batch)[0]), abs=1e-4)
    assert tuple(explanation.sentiment) == batch.schema.text_keys
    row = batch.applications.iloc[0]
    for contribution in explanation.contributions:
        for span in contribution.spans:
            assert 0 <= span.start < span.end <= len(row[span.field])
    texts = [f"{reason.group} {reason.statement}" for reason in explanation.reasons]
    texts += [item.feature for item in explanation.contributions if not item.term]
    assert not list(filter(CLASSROOM_WORDS.search, texts + compute_top_reasons(model, batch)))
    assert any(QUESTIONS[1] in text for text in texts)


@settings(derandomize=True, max_examples=40)
@given(st.lists(st.text("aB1 .?é", max_size=5), max_size=6))
def test_keys_are_unique(headings):
    assert len(set(derive_unique_keys(headings))) == len(headings)


def test_key_ignores_case_punctuation_and_numbering():
    assert derive_unique_keys(["Q3. Why  US?"]) == derive_unique_keys(["why us"]) == ["text_why_us"]


@settings(derandomize=True, max_examples=40)
@given(*[st.dictionaries(st.sampled_from("abcdef"), st.sampled_from(TextRole))] * 2)
def test_matching_uses_each_question_once_and_prefers_its_key(source_roles, target_roles):
    source, target = (
        FormSchema(tuple(TextField(key, key, role) for key, role in roles.items()))
        for roles in (source_roles, target_roles)
    )
    for schema in (target, DEFAULT_SCHEMA):
        matched = match_questions(source, schema)
        used_keys = [key for name in schema.question_keys for key in matched.get_source_keys(name)]
        assert matched.layout == schema.layout
        assert len(set(used_keys)) == len(used_keys)
        for key in source_roles.keys() & schema.question_keys:
            assert matched.get_source_keys(key) == (key,)
    assert sorted(used_keys) == sorted(source_roles)


def test_stored_schema_keeps_its_keys():
    question = {"key": "text_why", "label": "Why?", "role": "request"}
    column = {"key": "extra_area", "label": "Area", "kind": "category"}
    stored = {"questions": [question], "columns": [column], "has_carts": True}
    assert TypeAdapter(FormSchema).validate_python(stored) == FormSchema(
        (TextField("text_why", "Why?", TextRole.REQUEST),),
        (FormColumn("extra_area", "Area", ColumnKind.CATEGORY),),
        has_carts=True,
    )


def test_concatenation_fills_the_questions_that_a_batch_lacks():
    short, full = read_grant_form(FRESH.drop(columns=QUESTIONS[2])), read_grant_form(FRESH)
    joined = concatenate_batches([short, full])
    (key,) = set(joined.schema.question_keys) - set(short.schema.question_keys)
    assert joined.applications[key].tolist() == [""] * len(short) + full.applications[key].tolist()


def test_model_learns_from_the_last_question_the_number_and_the_category(grant_model):
    assert [question.label for question in grant_model.schema.questions][1:] == QUESTIONS
    importance = grant_model.report.stacks[0].importance
    assert {f"Wording of the answer to “{QUESTIONS[-1]}”", "Amount", "Area"} <= set(
        list(importance)[:5]
    )
    assert all(result.passed for result in grant_model.report.behavior.results)
    assert not CLASSROOM_WORDS.search(f"{grant_model.card.description} {importance}")


def test_reordered_added_and_reworded_columns_change_no_score(grant_model):
    expected = grant_model.predict_probability(read_grant_form(FRESH))
    added = FRESH.assign(**{"Is there anything else to tell us?": "Thanks for reading it all."})
    reworded = FRESH.rename(columns={QUESTIONS[1]: "Describe the solution that you propose"})
    for table in (FRESH[FRESH.columns[::-1]], reworded):
        assert np.array_equal(grant_model.predict_probability(read_grant_form(table)), expected)
    batch = read_grant_form(added, {added.columns[-1]: "text"})
    assert np.array_equal(grant_model.predict_probability(batch), expected)


def test_training_rows_are_recognised_in_reordered_columns(grant_model):
    table = make_grant_form(200, seed=0)
    assert grant_model.has_trained_on(read_grant_form(table[table.columns[::-1]])).all()
    assert not grant_model.has_trained_on(read_grant_form(FRESH)).any()


def test_explanations_use_the_batch_questions(grant_model, starter_model):
    assert_explained_under_own_questions(starter_model, read_grant_form(FRESH))
    reduced_batch = read_grant_form(FRESH.drop(columns=[QUESTIONS[0], "Area"]))
    assert_explained_under_own_questions(grant_model, reduced_batch)


@pytest.mark.parametrize("sentence_count", [1, 3])
def test_pasting_an_answer_under_every_question_gains_nothing(
    grant_model, starter_model, sentence_count
):
    answer = FRESH[QUESTIONS[1]].str.split(".").str[:sentence_count].str.join(".")
    mapping = dict.fromkeys(QUESTIONS, "text")
    once = read_grant_form(
        FRESH.assign(**dict.fromkeys(QUESTIONS, "") | {QUESTIONS[1]: answer}), mapping
    )
    pasted = read_grant_form(FRESH.assign(**dict.fromkeys(QUESTIONS, answer)), mapping)
    for model in (grant_model, starter_model):
        assert (model.predict_probability(pasted) < model.predict_probability(once)).all()


def test_only_another_programme_is_provisional(grant_model, starter_model, labelled_history):
    grants, classroom = read_grant_form(FRESH[:5]), labelled_history[0].take_rows(np.arange(5))
    renamed = tuple(replace(question, label="Box") for question in DEFAULT_SCHEMA.questions)
    assert starter_model.is_provisional(grants)
    assert grant_model.is_provisional(classroom)
    assert not grant_model.is_provisional(grants)
    assert not starter_model.is_provisional(replace(classroom, schema=FormSchema(renamed)))


@pytest.mark.slow
def test_retraining_blends_a_parent_of_another_form(grant_model):
    table = make_grant_form(100, seed=5).drop(columns=QUESTIONS[0])
    labels = (table["Status"] == "Funded").to_numpy(float)
    model = train_model(
        read_grant_form(table), labels, PRESETS[Preset.QUICK], "", parent=grant_model
    )
    assert model.parent.predictor.schema.layout != model.schema.layout
    assert model.has_trained_on(read_grant_form(make_grant_form(200, seed=0))).all()
    assert_explained_under_own_questions(model, read_grant_form(FRESH))


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["school"] * 8, True),
        (["N/A"] * 4 + list("abcd"), True),
        (["t1"] * 5 + list("abc"), False),
        (["t1"] * 4 + [""] * 4, False),
    ],
)
def test_term_of_one_id_is_stored_only_if_the_id_identifies_nobody(ids, expected):
    batch = make_batch(teacher=ids)
    index = ApplicantIndex.from_chunks(batch, tokenize_batch(batch))
    assert len(index.find_shared_values(np.ones(4, int), np.arange(4))) == expected
