from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from tests.support.batches import simulate_labelled_batch
from triage_model.config import PRESETS, Preset
from triage_model.data.batch import Batch
from triage_model.evaluation import metrics
from triage_model.evaluation.evaluate import predict_out_of_sample
from triage_model.explanation.explain import explain_application
from triage_model.persistence.archive import load_model, save_model
from triage_model.progress import NULL_PROGRESS
from triage_model.training.blending import fit_parent_blend
from triage_model.training.train import train_model
from triage_model.training.transfer import ParentCandidate

FAST_CONFIG = PRESETS[Preset.QUICK].model_copy(update={"fold_count": 3, "learners": ("linear",)})


@pytest.fixture(scope="module")
def new_data():
    return simulate_labelled_batch(900, seed=2)


def train_child(parent, data, rows):
    batch, labels = data
    return train_model(batch.take_rows(rows), labels[rows], FAST_CONFIG, "decisions", parent=parent)


@pytest.fixture(scope="module")
def child(trained_model, new_data):
    return train_child(trained_model, new_data, np.arange(120))


@pytest.mark.slow
def test_small_child_keeps_parent_ranking_and_variance(child, trained_model, new_data):
    batch, labels = new_data[0].take_rows(np.arange(300, 900)), new_data[1][300:]
    new, old = child.predict_probability(batch), trained_model.predict_probability(batch)
    assert metrics.compute_ranking_gain(labels, new, old).value > -0.01
    assert logit(new).std() > 0.6 * logit(old).std()
    assert child.report.stacks[0].learners[-1].title == f"Ancestor: {trained_model.card.name}"
    assert child.report.stacks[0].has_skill


def test_child_explanation_is_additive_and_keeps_parent_reasons(child, trained_model, new_data):
    batch = new_data[0].take_rows(np.arange(400, 404))
    names, grouped = child.feature_groups[0], child.compute_group_contributions(batch)
    for row, probability in enumerate(child.predict_probability(batch)):
        explanation = explain_application(child, batch, row)
        total = explanation.base_log_odds + sum(
            contribution.log_odds for contribution in explanation.contributions
        )
        assert total == pytest.approx(logit(probability), abs=1e-6)
        for reason in explanation.reasons:
            assert reason.log_odds == pytest.approx(
                grouped[row, names.index(reason.group)], abs=1e-5
            )
        assert explain_application(trained_model, batch, row).reasons[0].group in [
            top_reason.group for top_reason in explanation.reasons[:3]
        ]
        features = [
            (contribution.group, contribution.feature) for contribution in explanation.contributions
        ]
        assert len(set(features)) == len(features)


def test_parent_training_rows_use_out_of_fold_scores(child, trained_model, labelled_history):
    batch = labelled_history[0].take_rows(np.arange(200))
    out_of_fold = trained_model.unpenalized_out_of_fold.get_log_odds(batch, trained_model)
    assert np.array_equal(
        ParentCandidate.from_model(trained_model, batch, NULL_PROGRESS).log_odds[1], out_of_fold
    )

    assert child.has_trained_on(batch).all()
    child = replace(child, penalties=None)
    child_log_odds = logit(replace(child, parent=None).predict_probability(batch))
    expected = child.parent.blend_with_cart(np.column_stack([child_log_odds, out_of_fold]))
    assert predict_out_of_sample(child, batch) == pytest.approx(expit(expected), abs=1e-5)


def test_model_trained_on_same_rows_is_no_candidate(trained_model, labelled_history):
    assert ParentCandidate.from_model(trained_model, labelled_history[0], NULL_PROGRESS) is None


@pytest.mark.slow
def test_repeated_retraining_keeps_one_parent(child, trained_model, new_data, tmp_path):
    grandchild = train_child(child, new_data, np.arange(150))
    assert grandchild.parent.predictor.features is trained_model.features
    assert grandchild.parent.predictor.parent is None
    for name, model in {"child": child, "grandchild": grandchild}.items():
        save_model(model, tmp_path / name)
    assert (tmp_path / "grandchild").stat().st_size < 1.05 * (tmp_path / "child").stat().st_size
    batch = new_data[0].take_rows(np.arange(500, 520))
    assert np.array_equal(
        load_model(tmp_path / "grandchild").predict_probability(batch),
        grandchild.predict_probability(batch),
    )


def test_generation_with_higher_weight_becomes_parent(child, new_data):
    blended = replace(child.parent.blend_with_cart, weights=np.array([1, 0.1]))
    parent = replace(child, parent=replace(child.parent, blend_with_cart=blended))
    candidate = ParentCandidate.from_model(
        parent, new_data[0].take_rows(np.arange(500, 520)), NULL_PROGRESS
    )
    assert candidate.predictor.features is child.features
    assert candidate.out_of_fold is child.parent.child_out_of_fold


@pytest.mark.slow
def test_parent_cart_stack_is_kept_without_new_carts(trained_model, new_data):
    batch, labels = new_data
    table = batch.applications.drop(
        columns=["cart", *batch.applications.filter(regex="cart_|_price|_cost")]
    )
    model = train_child(trained_model, (batch.from_frames(table), labels), np.arange(120))
    assert model.stack_with_cart is None
    assert model.get_weighted_stacks(True)[1][1].stack is trained_model.stack_with_cart


@pytest.mark.parametrize(("true", "low", "high"), [((0, 1), 0.8, 1.2), ((1, 0), 0, 0.1)])
def test_blend_weight_reflects_parent_relevance(true, low, high):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=(400, 2))
    labels = (rng.random(400) < expit(log_odds @ true)).astype(float)
    assert low <= fit_parent_blend(log_odds, labels, 5000).weights[1] <= high


@pytest.mark.slow
@pytest.mark.parametrize(("cart_text_count", "has_parent"), [(0, True), (5, True), (5, False)])
def test_cart_totals_are_used_in_scoring(starter_model, new_data, cart_text_count, has_parent):
    table = new_data[0].applications.copy()
    table.loc[cart_text_count:, "cart"] = ""
    batch, costs = Batch.from_frames(table), table["total_cost"]
    labels = np.where(costs > costs.quantile(0.7), 0, new_data[1])
    model = train_child(starter_model if has_parent else None, (batch, labels), np.arange(400))

    assert bool(model.parent) == has_parent
    holdout_metric = metrics.compute_ranking_metric(
        labels[400:], model.predict_probability(batch)[400:]
    )
    assert holdout_metric.value == pytest.approx(
        model.report.stacks[0].ranking_metric.value, abs=0.07
    )
