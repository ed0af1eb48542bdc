from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import eye_array
from scipy.special import logit

from tests.support.batches import make_batch, remove_carts, simulate_labelled_batch
from triage_model.config import TrainingConfig
from triage_model.ensemble import meta_learners, model
from triage_model.ensemble.stack import Stack
from triage_model.explanation.explain import compute_top_reasons, explain_application
from triage_model.learners.registry import LEARNERS
from triage_model.learners.xgboost import ABSENT_VALUE
from triage_model.progress import NULL_PROGRESS, JobCancelledError, Progress
from triage_model.text import tokenization
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.training.training_data import TrainingData

NON_NEURAL_LEARNERS = ["lightgbm", "xgboost", "forest", "linear"]


@pytest.fixture(scope="module")
def batch():
    return simulate_labelled_batch(60, seed=2)[0]


@pytest.fixture(scope="module", params=["starter_model", "trained_model"])
def any_model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def fit_context(labelled_history):
    return TrainingData.from_batch(
        *labelled_history, TrainingConfig(), load_bundled_vectors(), NULL_PROGRESS
    ).full_context


@pytest.fixture(scope="module")
def learners(fit_context):
    def fit(learner_class):
        return learner_class.fit(
            replace(fit_context, parameters=learner_class.default_parameters | {"rounds": 25})
        )

    return {name: fit(LEARNERS[name]) for name in NON_NEURAL_LEARNERS}


def compute_column_shap_values(estimator, matrix):
    return estimator.compute_shap_values(matrix, eye_array(matrix.column_count, format="csr"))


@pytest.mark.slow
@settings(max_examples=6)
@given(rows=st.lists(st.integers(0, 59), min_size=1, max_size=8))
def test_predict_is_independent_of_batch_and_order(any_model, batch, rows):
    expected = any_model.predict_probability(batch)[rows]
    assert (
        any_model.predict_probability(batch.take_rows(np.array(rows))).tolist() == expected.tolist()
    )


def test_predict_is_independent_of_chunking_and_mixed_carts(any_model, batch, monkeypatch):
    is_odd_row = np.arange(len(batch)) % 2 == 1
    expected = np.where(
        is_odd_row,
        any_model.predict_probability(remove_carts(batch)),
        any_model.predict_probability(batch),
    )
    monkeypatch.setattr(tokenization, "CHUNK_ROWS", 7)
    monkeypatch.setattr(model, "BLOCK_ROWS", 25)
    assert (
        any_model.predict_probability(remove_carts(batch, is_odd_row)).tolist() == expected.tolist()
    )


@pytest.mark.slow
@pytest.mark.parametrize("carts", [True, False])
def test_contributions_sum_to_log_odds(any_model, batch, carts):
    batch = batch if carts else remove_carts(batch)
    for row, probability in enumerate(any_model.predict_probability(batch)[:5]):
        explanation = explain_application(any_model, batch, row)
        total = explanation.base_log_odds + sum(
            contribution.log_odds for contribution in explanation.contributions
        )
        assert explanation.probability == probability
        assert total == pytest.approx(logit(probability), abs=1e-6)


@pytest.mark.slow
@settings(max_examples=15)
@given(
    text=st.text(max_size=80),
    number=st.floats(allow_infinity=False),
    submitted=st.none() | st.datetimes(),
)
def test_explain_accepts_arbitrary_values(trained_model, text, number, submitted):
    batch = make_batch(
        [(0, text, 1, number)],
        title=[text],
        project=[text],
        previous_projects=[number],
        submitted=pd.Series([submitted], dtype="datetime64[us]"),
    )
    explanation = explain_application(trained_model, batch, 0)
    total = explanation.base_log_odds + sum(reason.log_odds for reason in explanation.reasons)
    assert total == pytest.approx(logit(trained_model.predict_probability(batch)[0]), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", NON_NEURAL_LEARNERS)
def test_learner_shap_values_sum_to_log_odds(learners, fit_context, name):
    matrix = fit_context.matrix.take_rows(np.arange(20))
    shap = compute_column_shap_values(learners[name], matrix)
    expected = learners[name].predict_log_odds(matrix)
    np.testing.assert_allclose(shap.base_value + shap.values.sum(axis=1), expected, atol=1e-7)
    assert abs(expected.mean() - logit(fit_context.labels.mean())) < 1


@pytest.mark.filterwarnings("ignore:LightGBM binary classifier")
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "forest"])
def test_tree_shap_values_match_shap_library(learners, fit_context, name):
    import shap

    learner, matrix = learners[name], fit_context.matrix.take_rows(np.arange(20))
    table = matrix.to_dense(learner.columns, absent_value=ABSENT_VALUE if name == "xgboost" else 0)
    expected = shap.TreeExplainer(learner.booster).shap_values(table)
    # shap sums a forest's trees, whose mean is the prediction.
    expected /= learner.booster.num_trees() if name == "forest" else 1
    assert np.abs(expected).max() > 0.05
    actual = compute_column_shap_values(learner, matrix).values[:, learner.columns]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_linear_shap_values_are_centred(learners, fit_context):
    values = compute_column_shap_values(learners["linear"], fit_context.matrix).values
    assert np.abs(values.mean(axis=0)).max() < 0.005 < np.abs(values).mean(axis=0).max()


def test_boosted_stack_shap_values_are_additive_and_approximate(learners, fit_context):
    fitted = [learners["lightgbm"], learners["linear"]]
    inputs = np.column_stack([learner.predict_log_odds(fit_context.matrix) for learner in fitted])
    stack = Stack(
        [[learner] for learner in fitted], meta_learners.fit_boosted(inputs, fit_context.labels)
    )
    matrix = fit_context.matrix.take_rows(np.arange(20))
    shap = compute_column_shap_values(stack, matrix)
    np.testing.assert_allclose(
        shap.base_value + shap.values.sum(axis=1), stack.predict_log_odds(matrix)
    )
    assert stack.is_approximate


def test_word_contribution_has_term_and_spans(starter_model):
    essay = "🎉 We need Chromebooks. Each chromebook is shared."
    explanation = explain_application(starter_model, make_batch(project=[essay]), 0)
    (word,) = (
        contribution
        for contribution in explanation.contributions
        if contribution.term == "chromebooks"
    )
    assert [essay[span.start : span.end] for span in word.spans] == ["Chromebooks", "chromebook"]
    assert word.value == 2


def test_top_reasons_start_with_largest_group(any_model, batch):
    for row, line in enumerate(compute_top_reasons(any_model, batch.take_rows(np.arange(4)))):
        first = explain_application(any_model, batch, row).reasons[0]
        assert (
            line.split("; ")[0]
            == f"{'Raises' if first.log_odds > 0 else 'Lowers'}: {first.statement}"
        )


def test_top_reasons_cite_measurements_and_quote_no_text(starter_model):
    batch = make_batch(
        project=["We will plant a garden and watch it grow through the spring."],
        summary=["My students need ukuleles, headphones and pencils."],
    )
    reasons = {
        reason.group: reason for reason in explain_application(starter_model, batch, 0).reasons
    }
    reason = reasons["How clearly items are named"]
    assert reason.statement == "The project essay uses none of the 3 item words of the summary"
    assert reason.detail == "missing: “ukuleles”, “headphones”, “pencils”"
    (line,) = compute_top_reasons(starter_model, batch)
    assert reason.statement in line
    assert "ukulele" not in line


def test_predict_reports_progress_and_cancels(starter_model, batch):
    fractions = []
    starter_model.predict_probability(
        batch, Progress(lambda _, fraction: fractions.append(fraction))
    )
    assert fractions == sorted(fractions) and 0 <= fractions[0] < fractions[-1] <= 1
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(JobCancelledError):
        starter_model.predict_probability(batch, progress)
