"""The neural learners, trained on small synthetic tasks."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import eye_array
from scipy.special import expit, logit, softmax

from tests.support.batches import make_batch, make_chunk
from triage_model.config import TrainingConfig
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.ensemble.stack import Stack
from triage_model.errors import TriageError
from triage_model.evaluation import metrics
from triage_model.explanation.explain import explain_application
from triage_model.features.base import FeatureKind
from triage_model.features.sequences import PADDING_INDEX, SEQUENCE_LENGTHS, SequenceFeatures
from triage_model.learners.neural.inputs import NetworkInputs
from triage_model.learners.neural.shapley import MAX_PLAYER_COUNT, ShapEstimator
from triage_model.learners.registry import LEARNERS
from triage_model.parallel.execution import map_in_threads
from triage_model.persistence.archive import save_model
from triage_model.persistence.probes import ProbeSet
from triage_model.progress import NULL_PROGRESS, JobCancelledError, Progress
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.training.input_validation import validate_config
from triage_model.training.train import train_model
from triage_model.training.training_data import StackVariant, TrainingData

NEURAL_LEARNERS = ("mlp", "lstm", "capsule")
SEQUENCE_LEARNERS = ("lstm", "capsule")
FILLERS = ["class", "paint", "music", "garden", "science", "chair", "story", "number", "team"]

needs_torch = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("onnx")) and not os.environ.get("CI"),
    reason='training needs the extra: pip install ".[neural]"',
)


def make_word_order_batch(rows, seed):
    """Return a batch that is approved where "books" precedes "tablets". Every essay has both."""
    rng = np.random.default_rng(seed)
    labels, essays = rng.integers(2, size=rows), []
    for label in labels:
        words = list(rng.choice(FILLERS, rng.integers(3, 9)))
        first, second = np.sort(rng.choice(len(words), 2, replace=False))
        words[first], words[second] = ("books", "tablets") if label else ("tablets", "books")
        essays.append(" ".join(words))
    carts = [(row, rng.choice(FILLERS), 1, rng.lognormal(3, 2)) for row in range(rows)]
    return make_batch(carts, project=essays), labels.astype(float)


def build_training_data(batch, labels, *families):
    return TrainingData.from_batch(
        batch, labels, TrainingConfig(families=families), load_bundled_vectors(), NULL_PROGRESS
    )


@cache
def get_word_order_data():
    return build_training_data(
        *make_word_order_batch(1000, 0), "cart", "vectors", "sequences", "words"
    )


def make_fit_context(name, training_data, with_cart=True, **parameters):
    """Return the fit context of the first fold."""
    context = training_data.fit_contexts[
        training_data.stack_variants[0] if with_cart else StackVariant.WITHOUT_CART, 0
    ]
    return replace(context, parameters=LEARNERS[name].default_parameters | parameters)


def get_held_out_fold(training_data):
    rows = np.flatnonzero(training_data.folds == 0)
    return training_data.full_context.matrix.take_rows(rows), training_data.full_context.labels[
        rows
    ]


def compute_held_out_metric(learner, training_data):
    matrix, labels = get_held_out_fold(training_data)
    return metrics.compute_ranking_metric(labels, learner.predict_log_odds(matrix)).value


@cache
def get_fitted_learner(name):
    return LEARNERS[name].fit(make_fit_context(name, get_word_order_data()))


def fit_one_epoch(name, **overrides):
    return LEARNERS[name].fit(
        replace(make_fit_context(name, get_word_order_data(), epochs=1), **overrides)
    )


def test_sequences_hold_first_known_words_in_order():
    vectors = load_bundled_vectors()
    chunk = make_chunk(title=["Tablets, zzxqj books!", "", "pen " * 99 + "book"])
    actual = np.array(
        [v for spec, v in SequenceFeatures(vectors).extract_dense(chunk) if spec.field == "title"]
    ).T
    words = [[vectors.stems[int(row)] for row in text if row != PADDING_INDEX] for text in actual]
    assert words == [["tablet", "book"], [], ["pen"] * SEQUENCE_LENGTHS["title"]]


def test_missing_cart_text_is_not_imputed():
    features = get_word_order_data().features
    is_cart_sequence = [
        spec.field == "cart" and spec.kind == FeatureKind.SEQUENCE for spec in features.specs
    ]
    matrix = features.build_matrix(make_chunk(project=["books"], total_cost=[20]))
    assert (
        matrix.dense[0, np.flatnonzero(is_cart_sequence)].tolist()
        == [PADDING_INDEX] * SEQUENCE_LENGTHS["cart"]
    )


def test_inputs_read_whole_fields_and_exclude_masked_cart():
    context = make_fit_context("lstm", get_word_order_data(), with_cart=False)
    halved = context.column_mask & (np.arange(len(context.column_mask)) % 2 == 0)
    network_inputs = NetworkInputs.fit(
        replace(context, column_mask=halved), LEARNERS["lstm"].feature_kinds
    )
    assert [context.specs[column].field for column in network_inputs.columns] == [
        "project"
    ] * SEQUENCE_LENGTHS["project"]


@needs_torch
@pytest.mark.parametrize("name", SEQUENCE_LEARNERS)
def test_sequence_learners_learn_word_order(name):
    assert compute_held_out_metric(get_fitted_learner(name), get_word_order_data()) > 0.97


@needs_torch
@pytest.mark.parametrize("name", ["linear", "mlp"])
def test_bag_of_words_learners_cannot_learn_word_order(name):
    context = make_fit_context(name, get_word_order_data())
    # Bigrams would encode part of the word order.
    pairs = [spec.kind == FeatureKind.WORD and " " in spec.term for spec in context.specs]
    learner = LEARNERS[name].fit(
        replace(context, column_mask=context.column_mask & ~np.array(pairs))
    )
    assert compute_held_out_metric(learner, get_word_order_data()) < 0.62


@needs_torch
@pytest.mark.parametrize("name", ["mlp", "capsule"])
def test_networks_learn_skewed_missing_and_interacting_numbers(name):
    rng = np.random.default_rng(1)
    cost, previous_counts = rng.lognormal(0, 4, (2, 1000))
    unknown = rng.random(1000) < 0.2
    labels = unknown | ((cost > 1) ^ (previous_counts > 1))
    batch = make_batch(
        total_cost=cost, previous_projects=np.where(unknown, np.nan, previous_counts)
    )
    training_data = build_training_data(batch, labels.astype(float), "cart", "numbers")
    assert (
        compute_held_out_metric(
            LEARNERS[name].fit(make_fit_context(name, training_data)), training_data
        )
        > 0.95
    )


@needs_torch
def test_soft_labels_are_fitted_in_log_odds():
    previous_counts = np.random.default_rng(2).normal(size=600)
    training_data = build_training_data(
        make_batch(previous_projects=previous_counts), expit(1.5 + previous_counts), "numbers"
    )
    matrix, labels = get_held_out_fold(training_data)
    actual = LEARNERS["mlp"].fit(make_fit_context("mlp", training_data)).predict_log_odds(matrix)
    assert np.abs(actual - logit(labels)).mean() < 0.2


@needs_torch
@pytest.mark.parametrize("name", NEURAL_LEARNERS)
def test_empty_column_mask_predicts_base_rate(name):
    learner = fit_one_epoch(
        name, column_mask=np.zeros_like(get_word_order_data().full_context.column_mask)
    )
    matrix, _ = get_held_out_fold(get_word_order_data())
    shap = learner.compute_shap_values(matrix, eye_array(matrix.column_count, format="csr"))
    assert learner.predict_log_odds(matrix) == pytest.approx(np.full(len(matrix), shap.base_value))
    assert expit(shap.base_value) == pytest.approx(
        get_word_order_data().full_context.labels.mean(), abs=0.03
    )
    assert not shap.values.any()


@needs_torch
@pytest.mark.parametrize("name", NEURAL_LEARNERS)
def test_held_out_rows_do_not_affect_fit(name):
    full_context, is_held_out = get_word_order_data().full_context, get_word_order_data().folds == 0
    dense = np.where(
        is_held_out[:, None], full_context.matrix.dense[::-1], full_context.matrix.dense
    )
    labels = np.where(is_held_out, 1 - full_context.labels, full_context.labels)
    changed = fit_one_epoch(name, labels=labels, matrix=replace(full_context.matrix, dense=dense))
    assert changed.onnx_network == fit_one_epoch(name).onnx_network


@needs_torch
@pytest.mark.parametrize("name", NEURAL_LEARNERS)
def test_fit_is_deterministic_across_threads(name):
    serial = fit_one_epoch(name, seed=1).onnx_network
    same, other = map_in_threads(
        lambda seed: fit_one_epoch(name, seed=seed), [1, 2], NULL_PROGRESS, ""
    )
    assert same.onnx_network == serial != other.onnx_network


@needs_torch
def test_cancellation_stops_at_next_batch():
    class SelfCancellingProgress(Progress):
        def raise_if_cancelled(self):
            checks.append(None)
            if len(checks) == 10:
                raise JobCancelledError

    checks = []
    with pytest.raises(JobCancelledError):
        fit_one_epoch("lstm", progress=SelfCancellingProgress())


@pytest.mark.slow
@needs_torch
@pytest.mark.parametrize(
    ("name", "rounds"), [("mlp", 0), ("lstm", 0), ("capsule", 1), ("capsule", 3)]
)
def test_onnx_matches_pytorch(name, rounds):
    import torch

    from triage_model.learners.neural.trainer import train_network

    context = make_fit_context(name, get_word_order_data(), epochs=2, routing_rounds=rounds)
    learner, (matrix, _) = LEARNERS[name].fit(context), get_held_out_fold(get_word_order_data())
    network = train_network(context, learner.network_inputs, learner.encoder_name)
    sequences = learner.network_inputs.iter_sequences(matrix.dense, np.arange(len(matrix)))
    texts = [[torch.from_numpy(part) for part in text] for text in sequences]
    expected = (
        network(torch.from_numpy(learner.network_inputs.scale_numeric_inputs(matrix.dense)), texts)
        .detach()
        .numpy()
    )
    assert expected.std() > 1e-3
    assert learner.predict_log_odds(matrix) == pytest.approx(expected, abs=2e-6)


@needs_torch
@pytest.mark.parametrize("name", NEURAL_LEARNERS)
def test_shap_values_are_additive_and_independent_of_batch(name):
    learner, matrix = (
        get_fitted_learner(name),
        get_word_order_data().full_context.matrix.take_rows(np.arange(150)),
    )
    columns = eye_array(matrix.column_count, format="csr")
    batch_log_odds, shap = (
        learner.predict_log_odds(matrix),
        learner.compute_shap_values(matrix, columns),
    )
    assert shap.base_value + shap.values.sum(axis=1) == pytest.approx(batch_log_odds, abs=1e-9)
    assert set(np.flatnonzero(shap.values.any(axis=0))) <= set(learner.columns)
    for row in range(0, 150, 15):
        single_row = matrix.take_rows(np.array([row]))
        row_shap = learner.compute_shap_values(single_row, columns)
        assert learner.predict_log_odds(single_row)[0] == pytest.approx(
            batch_log_odds[row], abs=2e-6
        )
        assert row_shap.base_value == shap.base_value
        assert row_shap.values[0] == pytest.approx(shap.values[row], abs=1e-5)


@needs_torch
def test_squash_keeps_direction_and_bounds_length():
    import torch

    from triage_model.learners.neural.networks import squash_capsules

    capsules = torch.tensor([[3.0, 4.0], [0.0, -1.0], [0.0, 0.0]], requires_grad=True)
    squashed = squash_capsules(capsules)
    expected = [[0.6 * 25 / 26, 0.8 * 25 / 26], [0, -0.5], [0, 0]]
    assert squashed.detach().numpy() == pytest.approx(np.array(expected))
    assert torch.autograd.grad(squashed.sum(), capsules)[0].isfinite().all()


@needs_torch
@given(st.integers(0, 1000), st.integers(1, 4))
def test_routing_matches_reference_algorithm(seed, rounds):
    import torch

    from triage_model.learners.neural.networks import route_by_agreement

    votes = np.random.default_rng(seed).normal(size=(3, 5, 4))
    logits, capsules = np.zeros((5, 3)), np.zeros((3, 4))
    for _ in range(rounds):
        couplings = softmax(logits, axis=1)
        for capsule, capsule_votes in enumerate(votes):
            total = couplings[:, capsule] @ capsule_votes
            capsules[capsule] = total * np.linalg.norm(total) / (1 + total @ total)
            logits[:, capsule] += capsule_votes @ capsules[capsule]
    assert route_by_agreement(torch.from_numpy(votes[None]), rounds)[0].numpy() == pytest.approx(
        capsules
    )


@needs_torch
def test_routing_favours_agreeing_capsule():
    import torch

    from triage_model.learners.neural.networks import route_by_agreement

    agreeing, scattered = [[1.0, 0], [1, 0], [1, 0]], [[1.0, 0], [-1, 0], [0, 1]]
    votes = torch.tensor([[agreeing, scattered]])
    lengths = np.array(
        [route_by_agreement(votes, rounds)[0].norm(dim=1).numpy() for rounds in (1, 2, 3)]
    )
    assert np.sign(np.diff(lengths, axis=0)).tolist() == [[1, -1], [1, -1]]


def make_shap_estimator(groups):
    features = np.arange(len(groups))
    return ShapEstimator(
        np.zeros(len(groups)), features, np.unique(groups, return_inverse=True)[1], features
    )


@given(st.lists(st.integers(0, 2 * MAX_PLAYER_COUNT), min_size=1, max_size=30))
def test_shap_estimate_is_exact_for_additive_head(groups):
    inputs = np.random.default_rng(0).normal(size=(3, len(groups)))
    before = np.random.get_state()[1:3]
    shap = make_shap_estimator(groups).estimate_shap_values(
        lambda rows: 2 + np.tanh(rows).sum(axis=1), inputs
    )
    assert shap.base_value == 2
    assert shap.values == pytest.approx(np.tanh(inputs), abs=1e-8)
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_shap_estimate_splits_interaction_equally():
    def head(rows):
        return rows[:, :3].prod(axis=1) + rows[:, 3]

    shap = make_shap_estimator(range(5)).estimate_shap_values(head, np.array([[1.0, 2, 3, 5, 7]]))
    assert shap.values[0] == pytest.approx([2, 2, 2, 5, 0], abs=1e-8)


@pytest.mark.parametrize("parameters", [{"kept_share": 0}, {"kept_share": 2}, {"capsules": 0}])
def test_out_of_range_parameters_are_rejected(parameters):
    with pytest.raises(TriageError, match=r"parameters\.capsule\.\w+ must be"):
        validate_config(TrainingConfig(parameters={"capsule": parameters}), make_batch(title=["x"]))


@pytest.fixture(scope="module")
def model():
    """A model whose config omits the sequences family, which training adds."""
    config = TrainingConfig(
        families=("cart", "shape"),
        learners=NEURAL_LEARNERS,
        meta_learners=("power",),
        fold_count=3,
        parameters={name: {"epochs": 4} for name in NEURAL_LEARNERS},
    )
    return train_model(*make_word_order_batch(400, 3), config, "invented essays")


@pytest.mark.slow
@needs_torch
def test_explanation_names_decisive_field(model):
    batch, labels = make_word_order_batch(100, 4)
    assert metrics.compute_ranking_metric(labels, model.predict_probability(batch)).value > 0.9
    actual = explain_application(model, batch, 0)
    total = actual.base_log_odds + sum(reason.log_odds for reason in actual.reasons)
    assert total == pytest.approx(logit(actual.probability), abs=1e-6)
    assert actual.is_approximate
    assert actual.reasons[0].contributions[0].feature == (
        "The essay about the project, read word by word"
    )


SCRIPT_WITHOUT_PYTORCH = """
import sys
from importlib.machinery import PathFinder
from pathlib import Path

class WithoutTheExtra(PathFinder):
    @classmethod
    def find_spec(cls, name, *where):
        return None if name in ("torch", "onnx") else super().find_spec(name, *where)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTheExtra
from triage_model.learners.registry import LEARNERS
assert not {"onnxruntime", "shap"} & set(sys.modules)

from tests.support.batches import make_batch
from triage_model.persistence.archive import load_model
from triage_model.errors import TriageError
from triage_model.explanation.explain import explain_application

batch = make_batch(project=["books then tablets"])
explanation = explain_application(load_model(Path(sys.argv[1])), batch, 0)
print(explanation.probability, explanation.reasons[0].log_odds)
try:
    LEARNERS["mlp"].check_installed()
except TriageError as error:
    print(error)
"""


@pytest.mark.slow
@needs_torch
def test_saved_model_runs_without_pytorch(model, tmp_path, pytestconfig):
    # A selected meta-learner could drop a learner, so build the stack directly.
    stack = Stack(
        [[get_fitted_learner(name)] for name in NEURAL_LEARNERS],
        MetaLearner("Sum", 0, np.ones(len(NEURAL_LEARNERS))),
    )
    model = replace(
        model,
        features=get_word_order_data().features,
        stack_without_cart=stack,
        stack_with_cart=None,
    )
    model = replace(model, probes=ProbeSet.from_predictor(model))
    save_model(model, tmp_path / "neural.triage")
    command = [sys.executable, "-c", SCRIPT_WITHOUT_PYTORCH, tmp_path / "neural.triage"]
    output_lines = subprocess.check_output(
        command, text=True, cwd=pytestconfig.rootpath
    ).splitlines()
    expected = explain_application(model, make_batch(project=["books then tablets"]), 0)
    assert output_lines[0] == f"{expected.probability} {expected.reasons[0].log_odds}"
    assert 'pip install ".[neural]"' in output_lines[1]
