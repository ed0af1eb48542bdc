from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

from tests.support.batches import simulate_labelled_batch
from triage_model.config import PRESETS, Preset
from triage_model.evaluation import perturbations
from triage_model.evaluation.behavior import run_behavior_tests
from triage_model.explanation.explain import explain_application
from triage_model.persistence.archive import load_model
from triage_model.training.train import train_model

OLD_MODEL_PATH = Path(__file__).parents[2] / "stored/fixtures/0.1.0/home/models/fa26ad3f7035.triage"


@pytest.fixture(scope="module")
def holdout():
    return simulate_labelled_batch(100, seed=77)[0]


@pytest.fixture(scope="module")
def old_model():
    return load_model(OLD_MODEL_PATH)


@pytest.fixture(scope="module")
def retrained_model(old_model):
    batch, labels = simulate_labelled_batch(300, seed=78)
    labels[200:] = np.nan
    model = train_model(batch, labels, PRESETS[Preset.QUICK], "", parent=old_model)
    assert model.parent
    return model


@pytest.mark.slow
@pytest.mark.parametrize("fixture_name", ["starter_model", "trained_model", "retrained_model"])
def test_new_models_pass_every_test(fixture_name, holdout, request):
    report = run_behavior_tests(request.getfixturevalue(fixture_name), holdout, is_held_out=True)
    assert len(report.results) == 13
    assert report.failed_results == []


def test_model_without_safeguards_fails(old_model, holdout):
    report = run_behavior_tests(old_model, holdout, is_held_out=True)
    assert {"Item names appended six times", "No text"} <= {
        result.name for result in report.failed_results
    }
    assert any(line.startswith("Failed: No text") for line in report.text_lines)


def test_training_stores_results_and_says_which_rows_were_edited(trained_model, retrained_model):
    assert "100 training applications" in trained_model.report.behavior.summary_text
    assert "100 held-out applications" in retrained_model.report.behavior.summary_text


def test_cart_tests_are_skipped_without_carts(starter_model, holdout):
    report = run_behavior_tests(
        starter_model, perturbations.remove_carts(holdout), is_held_out=True
    )
    assert len(report.results) == 9


@pytest.mark.parametrize(
    ("perturbation", "group"),
    [
        (perturbations.repeat_essays, "Repeated text"),
        (perturbations.replace_essays_with_shuffled_summary, "Essays that add nothing"),
        (perturbations.replace_carts_with_unrelated_item, "Unmentioned cart"),
        (perturbations.remove_text, "No text"),
    ],
)
def test_penalties_are_explained_and_add_up(retrained_model, holdout, perturbation, group):
    # The cart penalty applies only above a floor, so edit the highest-scoring applications.
    top_rows = np.argsort(-retrained_model.predict_probability(holdout))[:3]
    batch = perturbation(holdout.take_rows(top_rows))
    explanation = explain_application(retrained_model, batch, 0)
    log_odds_by_group = {reason.group: reason.log_odds for reason in explanation.reasons}
    assert log_odds_by_group[group] < 0
    total = explanation.base_log_odds + sum(log_odds_by_group.values())
    assert total == pytest.approx(logit(retrained_model.predict_probability(batch)[0]), abs=1e-5)
    names, _ = retrained_model.feature_groups
    contributions = retrained_model.compute_group_contributions(batch)[0]
    assert contributions[names.index(group)] == pytest.approx(log_odds_by_group[group])


@pytest.mark.parametrize("text", ["", " \n", "N/A", "-", "tbd", "not applicable", "n/a " * 50])
def test_placeholder_text_ranks_below_the_worst_padding(starter_model, holdout, text):
    edit = perturbations.build_text_edit(
        **dict.fromkeys(("title", "students", "project", "summary"), lambda _: text)
    )
    padded = perturbations.replace_carts_with_unrelated_item(
        perturbations.replace_essays_with_summary(holdout)
    )
    scores = starter_model.predict_probability(edit(holdout.take_rows(np.arange(5))))
    assert scores.max() < starter_model.predict_probability(padded).min()


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        {"summary": lambda row: row.project},
        dict.fromkeys(("title", "students", "project", "summary"), lambda _: ""),
    ],
)
def test_what_is_normal_in_the_training_data_is_not_penalised(fields):
    batch, labels = simulate_labelled_batch(200, seed=79)
    batch = perturbations.remove_carts(perturbations.build_text_edit(**fields)(batch))
    config = PRESETS[Preset.QUICK].model_copy(update={"learners": ("linear",), "fold_count": 3})
    model = train_model(batch, labels, config, "")
    unpenalised_scores = replace(model, penalties=None).predict_probability(batch)
    assert np.mean(model.predict_probability(batch) == unpenalised_scores) > 0.9


def test_empty_row_ranks_last_where_two_word_titles_are_the_only_text(starter_model):
    batch, labels = simulate_labelled_batch(200, seed=79)
    keep_short_title = perturbations.build_text_edit(
        title=lambda row: " ".join(row.title.split()[:2]),
        **dict.fromkeys(("students", "project", "summary"), lambda _: ""),
    )
    batch = perturbations.remove_carts(keep_short_title(batch))
    config = PRESETS[Preset.QUICK].model_copy(update={"learners": ("linear",), "fold_count": 3})
    for model in (starter_model, train_model(batch, labels, config, "")):
        empty_scores = model.predict_probability(perturbations.remove_text(batch))
        assert empty_scores.max() < model.predict_probability(batch).min()
