import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.support.grant_form import QUESTIONS, make_grant_form
from triage_app.core.readers import ReadOptions, read_batch
from triage_model import TriageClassifier, estimator
from triage_model.errors import TriageError
from triage_model.simulation import simulate_applications
from triage_resources import STARTER_MODEL_PATH

UNDECIDED = make_grant_form(12, seed=1).drop(columns="Status")


@pytest.fixture
def training_calls(monkeypatch, grant_classifier):
    """Replace training, which is slow, and record each call's batch and labels."""
    calls = []

    def train_model(batch, labels, *_):
        calls.append(SimpleNamespace(batch=batch, labels=labels))
        return grant_classifier.model_

    monkeypatch.setattr(estimator, "train_model", train_model)
    return calls


def test_package_import_does_not_load_the_estimator():
    code = "import sys, triage_model; sys.exit('sklearn' in sys.modules or 'pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_documented_example_runs_and_plots_accept_its_explanation(tmp_path, monkeypatch):
    mpl.use("agg")
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: mpl.pyplot.close("all"))
    make_grant_form(100, seed=2).to_csv("decided.csv", index=False)
    UNDECIDED.to_csv("undecided.csv", index=False)
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], names)

    explanation = names["classifier"].explain(UNDECIDED)
    names["shap"].plots.bar(explanation)
    names["shap"].plots.beeswarm(explanation)
    totals = explanation.base_values + explanation.values.sum(axis=1)
    assert totals == pytest.approx(names["classifier"].decision_function(UNDECIDED))
    assert np.ptp(explanation.base_values) < 1e-4
    loaded = TriageClassifier.load("grants.triage")
    assert np.array_equal(loaded.predict_proba(UNDECIDED), names["probabilities"])


@pytest.mark.slow
def test_frame_scores_equal_file_scores(grant_classifier, tmp_path):
    table = UNDECIDED.astype({"Amount": float})
    table.loc[0, QUESTIONS[0]] = "<p>We repair the&nbsp;mill.</p><p>And the pier.</p>"
    table.loc[1, [QUESTIONS[1], "Amount", "Area"]] = np.nan
    table.to_csv(path := tmp_path / "undecided.csv", index=False)
    model = grant_classifier.model_
    batch = read_batch(path, options=ReadOptions(model_schema=model.schema)).batch
    actual = grant_classifier.predict_proba(pd.read_csv(path))[:, 1]
    assert np.array_equal(actual, model.predict_probability(batch))


def test_cart_lists_and_four_essays_score_as_in_files(starter_model, tmp_path):
    applications, resources = simulate_applications(20, 3)
    applications.loc[0, ["project_essay_3", "project_essay_4"]] = "We will read daily.", "It helps."
    applications.to_csv(tmp_path / "applications.csv", index=False)
    resources.to_csv(tmp_path / "resources.csv", index=False)
    frame = pd.read_csv(tmp_path / "applications.csv")
    carts = {key: items.to_dict("records") for key, items in resources.groupby("id")}
    actual = TriageClassifier.load(STARTER_MODEL_PATH).predict_proba(
        frame.assign(cart=frame["id"].map(carts))
    )
    batch = read_batch(tmp_path / "applications.csv").batch
    assert batch.has_cart.any()
    assert np.array_equal(actual[:, 1], starter_model.predict_probability(batch))


@pytest.mark.slow
def test_pickle_keeps_scores(grant_classifier):
    expected = grant_classifier.predict_proba(UNDECIDED)
    restored = pickle.loads(pickle.dumps(grant_classifier))
    assert np.array_equal(restored.predict_proba(UNDECIDED), expected)


def test_cross_validation_clones_a_pipeline(training_calls):
    table = make_grant_form(60, seed=4)
    pipeline = make_pipeline(FunctionTransformer(), TriageClassifier(mapping={"Area": "carried"}))
    scores = cross_val_score(pipeline, table, table["Status"], cv=2, scoring="roc_auc")
    assert scores.min() > 0.7
    assert [call.batch.extra_columns for call in training_calls] == [["extra_amount"]] * 2


@pytest.mark.parametrize(
    ("approved", "declined", "pos_label"),
    [(True, False, None), ("FUNDED", "NOT FUNDED", None), ("b", "a", None), (1, 2, 1)],
)
def test_model_learns_approval_whatever_the_classes(
    training_calls, grant_classifier, approved, declined, pos_label
):
    classifier = TriageClassifier(pos_label=pos_label).fit(UNDECIDED, [approved, declined] * 6)
    assert training_calls[0].labels.tolist() == [1, 0] * 6
    expected = grant_classifier.predict_proba(UNDECIDED)[:, 1]
    column = classifier.classes_.tolist().index(approved)
    assert np.array_equal(classifier.predict_proba(UNDECIDED)[:, column], expected)
    assert np.array_equal(classifier.predict(UNDECIDED) == approved, expected > 0.5)


def test_invalid_input_is_refused(grant_classifier):
    with pytest.raises(NotFittedError):
        TriageClassifier().predict(UNDECIDED)
    with pytest.raises(ValueError, match="exactly 2 classes"):
        TriageClassifier().fit(UNDECIDED, [0, 1, 2] * 4)
    with pytest.raises(ValueError, match="pos_label"):
        TriageClassifier(pos_label="yes").fit(UNDECIDED, [0, 1] * 6)
    with pytest.raises(TypeError, match="DataFrame"):
        grant_classifier.predict(UNDECIDED.to_numpy())
    with pytest.raises(TriageError, match="no column of text"):
        grant_classifier.predict(UNDECIDED[["Amount"]])
