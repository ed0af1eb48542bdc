from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.batches import remove_carts, simulate_labelled_batch
from triage_app.core.readers import read_batch
from triage_model.evaluation.drift import detect_drift
from triage_resources import SAMPLE_APPLICATIONS_PATH


@pytest.fixture(scope="module")
def unseen_batch():
    return simulate_labelled_batch(600, seed=9)[0]


def replace_columns(batch, **columns):
    return replace(batch, applications=batch.applications.assign(**columns))


def test_drift_ignores_normal_batches(trained_model, unseen_batch):
    rng = np.random.default_rng(0)
    for rows in [0, 1, 2, 50, 600, *[10] * 30]:
        assert (
            detect_drift(
                trained_model, unseen_batch.take_rows(rng.permutation(len(unseen_batch))[:rows])
            )
            is None
        )


def test_drift_ignores_later_dates_single_state_and_missing_carts(trained_model, unseen_batch):
    later = unseen_batch.applications["submitted"] + pd.Timedelta(days=4000)
    assert (
        detect_drift(trained_model, replace_columns(unseen_batch, submitted=later, state="CA"))
        is None
    )
    assert detect_drift(trained_model, remove_carts(unseen_batch)) is None


def test_drift_weights_missing_inputs_by_importance(starter_model):
    sample = read_batch(SAMPLE_APPLICATIONS_PATH).batch
    assert detect_drift(starter_model, sample) is None
    assert (
        detect_drift(starter_model, replace_columns(sample, state="", prefix="", title="")) is None
    )
    warning = detect_drift(starter_model, replace_columns(sample, state="", summary=""))
    assert "lack the summary," in warning and "state" not in warning


def test_drift_names_shifted_inputs(trained_model, unseen_batch):
    in_cents = replace_columns(
        unseen_batch, total_cost=100 * unseen_batch.applications["total_cost"]
    )
    assert "the cost is much higher" in detect_drift(trained_model, in_cents)
    text = "Quisiera comprar veinte libros nuevos para nuestra pequeña biblioteca escolar."
    warning = detect_drift(
        trained_model,
        replace_columns(unseen_batch, students=text, project=text, summary=text, title=text),
    )
    assert "the wording is unfamiliar" in warning and "shorter" in warning
