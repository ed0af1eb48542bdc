import numpy as np
import pandas as pd
import pytest

from tests.support.batches import make_batch, remove_carts, simulate_labelled_batch
from triage_model.config import TrainingConfig
from triage_model.data.batch import Batch
from triage_model.errors import TriageError
from triage_model.evaluation import metrics
from triage_model.evaluation.evaluate import evaluate_model
from triage_model.explanation.explain import explain_application
from triage_model.learners import trees
from triage_model.progress import JobCancelledError, Progress
from triage_model.training.train import train_model

FAST_PARAMETERS = {"lightgbm": {"rounds": 20}, "xgboost": {"rounds": 20}}


def make_config(**overrides):
    return TrainingConfig(
        **{"fold_count": 3, "meta_learners": ("linear",), "parameters": FAST_PARAMETERS} | overrides
    )


@pytest.fixture(scope="module")
def unseen_data():
    return simulate_labelled_batch(3000, seed=3)


@pytest.fixture(scope="module")
def small_data(labelled_history):
    batch, labels = labelled_history
    return remove_carts(batch.take_rows(np.arange(500))), labels[:500]


def add_extra_column(batch, name, values):
    text = pd.Series(values).astype("str").fillna("")
    numbers = pd.DataFrame({name: pd.to_numeric(text, errors="coerce")})
    return Batch.from_frames(batch.applications.assign(**{name: text}), batch.lines, numbers)


@pytest.mark.slow
@pytest.mark.parametrize("carts", [True, False])
def test_reported_interval_holds_on_unseen_rows(trained_model, unseen_data, carts):
    batch, labels = unseen_data
    (reported,) = (stack for stack in trained_model.report.stacks if stack.has_cart == carts)
    probabilities = trained_model.predict_probability(batch if carts else remove_carts(batch))
    low, high = reported.ranking_metric.interval
    assert 0.6 < low < metrics.compute_ranking_metric(labels, probabilities).value < high
    assert probabilities.mean() == pytest.approx(labels.mean(), abs=0.025)


def test_summarised_carts_keep_ranking_and_calibration(trained_model, unseen_data):
    batch, labels = unseen_data
    with_lines, summarised = (
        trained_model.predict_probability(batch),
        trained_model.predict_probability(Batch.from_frames(batch.applications)),
    )
    assert metrics.compute_ranking_gain(labels, summarised, with_lines).value > -0.015
    assert summarised.mean() == pytest.approx(with_lines.mean(), abs=0.025)


def test_report_is_complete(trained_model):
    report = trained_model.report
    stack = report.stacks[0]
    assert report.is_simulated and not report.warnings
    assert [
        learner_report.correlations[n] for n, learner_report in enumerate(stack.learners)
    ] == pytest.approx([1, 1, 1])
    assert next(iter(stack.importance)) == "How fully the cart is described"
    assert sum(point.row_count for point in stack.calibration) == report.row_count
    assert (
        report.temporal_validation.row_count == 300
        and report.temporal_validation.ranking_metric.value > 0.6
    )


def test_evaluate_uses_out_of_fold_scores_for_training_rows(trained_model, labelled_history):
    evaluation = evaluate_model(trained_model, *labelled_history, "history.csv")
    assert evaluation.training_overlap_count == evaluation.row_count
    assert evaluation.ranking_metric.value == pytest.approx(
        trained_model.report.stacks[0].ranking_metric.value, abs=1e-4
    )
    assert (
        evaluation.ranking_metric.value
        < metrics.compute_ranking_metric(
            labelled_history[1], trained_model.predict_probability(labelled_history[0])
        ).value
        - 0.03
    )


@pytest.mark.slow
def test_training_is_deterministic(small_data, unseen_data, monkeypatch):
    monkeypatch.setattr(trees, "_MIN_EARLY_STOPPING_ROWS", 200)
    sample = unseen_data[0].take_rows(np.arange(50))
    first, repeat, other = (
        train_model(*small_data, make_config(seed=n), "x").predict_probability(sample).tolist()
        for n in (1, 1, 2)
    )
    assert first == repeat != other


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_shuffled_labels_have_no_skill_despite_duplicates(labelled_history, unseen_data, seed):
    batch, labels = labelled_history
    tripled_rows = np.tile(np.arange(300), 3)
    shuffled = np.random.default_rng(seed).permutation(labels[:300])[tripled_rows]
    model = train_model(remove_carts(batch.take_rows(tripled_rows)), shuffled, make_config(), "x")
    assert not model.report.stacks[0].has_skill
    assert "No skill" in model.report.warnings[0]
    assert (
        np.abs(
            model.predict_probability(remove_carts(unseen_data[0].take_rows(np.arange(300))))
            - shuffled.mean()
        ).max()
        < 0.02
    )


def test_leaking_column_is_reported(small_data):
    batch, labels = small_data
    config = make_config(learners=("linear",), families=("numbers", "categories"))
    model = train_model(add_extra_column(batch, "extra_status", labels * 100), labels, config, "x")
    assert "“extra_status” seems to give the decision away" in model.report.warnings[0]


def test_temporal_validation_detects_concept_drift(small_data):
    batch, _ = small_data
    value = np.random.default_rng(0).normal(size=len(batch))
    late = batch.applications["submitted"] >= batch.applications["submitted"].quantile(0.8)
    labels = ((value > 0) != late).to_numpy(float)
    config = make_config(learners=("linear",), families=("numbers",))
    report = train_model(add_extra_column(batch, "extra_x", value), labels, config, "x").report
    assert (
        report.temporal_validation.ranking_metric.value
        < 0.2
        < 0.7
        < report.stacks[0].ranking_metric.value
    )
    assert "worse on the latest" in report.warnings[0]


def test_near_duplicates_have_no_skill(small_data):
    doubled_rows = np.tile(np.arange(150), 2)
    essays = small_data[0].applications["project"].to_numpy()[doubled_rows] + np.repeat(
        ["", " Thanks"], 150
    )
    labels = np.random.default_rng(0).integers(2, size=150)[doubled_rows].astype(float)
    report = train_model(
        make_batch(project=essays), labels, make_config(learners=("linear",)), "x"
    ).report
    assert not report.stacks[0].has_skill


def test_later_teacher_rows_do_not_leak_labels():
    rng, rows = np.random.default_rng(0), []
    for teacher in range(400):
        day, applies_again = rng.integers(300), True
        while applies_again:
            approved = rng.random() < 0.5
            rows.append((f"t{teacher}", day, float(approved)))
            day, applies_again = day + 10, rng.random() < (0.7 if approved else 0.05)
    teachers, days, labels = map(np.array, zip(*rows, strict=True))
    batch = make_batch(teacher=teachers, submitted=pd.to_datetime(days, unit="D"))
    config = make_config(learners=("linear",), families=("shares", "history"))
    assert not train_model(batch, labels, config, "x").report.stacks[0].has_skill


def test_minority_class_from_one_teacher_is_rejected():
    batch = make_batch(teacher=["ann"] * 10 + [f"t{n}" for n in range(90)], title=["Books"] * 100)
    with pytest.raises(TriageError, match=r"10 applications .* too few applicants"):
        train_model(batch, (np.arange(100) >= 10).astype(float), make_config(), "x")


def test_cart_presence_gives_cart_stack_no_skill(labelled_history):
    rng = np.random.default_rng(0)
    labels = (rng.random(600) < 0.7).astype(float)
    batch = remove_carts(
        labelled_history[0].take_rows(np.arange(600)), rng.random(600) < 0.7 - 0.55 * labels
    )
    config = make_config(learners=("linear",), families=("cart", "shape"))
    assert not train_model(batch, labels, config, "x").report.stacks[0].has_skill


def test_totals_without_text_score_as_missing_cart(trained_model, unseen_data):
    batch = unseen_data[0].take_rows(np.arange(20))
    totals = Batch.from_frames(batch.applications.assign(cart=""))
    assert (
        trained_model.predict_probability(totals).tolist()
        == trained_model.predict_probability(remove_carts(batch)).tolist()
    )


def test_training_rows_are_recognised_after_spreadsheet_edits(trained_model, labelled_history):
    table = (
        labelled_history[0].applications.drop(columns="teacher").assign(id="x", extra_note="seen")
    )
    table["project"] = table["project"].str.replace(" ", " \n")
    table["submitted"] = table["submitted"].dt.floor("D")
    assert trained_model.has_trained_on(Batch.from_frames(table)).all()


@pytest.mark.slow
def test_feature_sampling_keeps_fold_models_and_additivity(small_data):
    model = train_model(
        *small_data, make_config(feature_fraction=0.7, search_trials=1, learners=("linear",)), "x"
    )
    (fitted,) = model.stack_without_cart.learners
    assert len({learner.columns.tobytes() for learner in fitted}) == 3
    explanation = explain_application(model, small_data[0], 0)
    total = explanation.base_log_odds + sum(reason.log_odds for reason in explanation.reasons)
    assert 1 / (1 + np.exp(-total)) == pytest.approx(
        model.predict_probability(small_data[0])[0], abs=1e-7
    )


@pytest.mark.slow
def test_ignored_input_does_not_affect_scores(small_data):
    batch, labels = small_data
    model = train_model(batch, labels, make_config(ignored_inputs=("previous_projects",)), "x")
    changed = Batch.from_frames(batch.applications.assign(previous_projects=99.0))
    assert model.predict_probability(changed).tolist() == model.predict_probability(batch).tolist()


def test_monotone_constraint_holds(small_data):
    batch, labels = small_data
    config = make_config(
        learners=("lightgbm",), families=("numbers", "shape"), monotone={"Earlier projects": -1}
    )
    model = train_model(batch, labels, config, "x")
    novice, veteran = (
        model.predict_probability(Batch.from_frames(batch.applications.assign(previous_projects=n)))
        for n in (0, 90)
    )
    assert (veteran <= novice).all()


def test_missing_labels_are_skipped_and_counted(small_data):
    batch, labels = small_data
    labels = np.where(np.arange(len(labels)) < 40, np.nan, labels)
    report = train_model(batch, labels, make_config(learners=("linear",)), "x").report
    assert (report.row_count, report.unlabelled_count) == (460, 40)


@pytest.mark.parametrize(
    ("labels", "counts"),
    [
        ([1] * 500, "500 approved and 0 rejected"),
        ([1] * 495 + [0] * 5, "495 approved and 5 rejected"),
        ([1, 0] * 20 + [np.nan] * 460, r"20 approved and 20 rejected applications \(460 more"),
        ([np.nan] * 500, "0 approved and 0 rejected"),
    ],
)
def test_too_few_labels_are_rejected_before_fitting(small_data, labels, counts):
    stages = []
    with pytest.raises(TriageError, match=f"own.csv has {counts}"):
        train_model(
            small_data[0],
            np.array(labels, float),
            make_config(),
            "own.csv",
            Progress(lambda *s: stages.append(s)),
        )
    assert not stages


def test_cancellation_interrupts_cross_validation(small_data):
    progress = Progress(lambda stage, _: "fold 2" in stage and progress.cancel())
    with pytest.raises(JobCancelledError):
        train_model(*small_data, make_config(), "x", progress)
