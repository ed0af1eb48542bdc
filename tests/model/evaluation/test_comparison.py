from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.batches import make_batch
from triage_model.evaluation.comparison import (
    ComparisonOutcome,
    LabelSource,
    compare_models,
    split_holdout,
)
from triage_model.training.input_validation import has_enough_labels


def make_labelled_batch(rows, per_teacher=2):
    batch = make_batch(
        teacher=[f"t{row // per_teacher}" for row in range(rows)],
        previous_projects=np.arange(rows),
    )
    return batch, (np.random.default_rng(rows).random(rows) < 0.6).astype(float)


def make_stub_model(scores=None, known=0):
    """Return a stub of a model that was trained on the first `known` rows."""
    return SimpleNamespace(
        card=SimpleNamespace(name="Old"),
        has_trained_on=lambda batch: np.arange(len(batch)) < known,
        predict_probability=lambda batch, _: scores[
            batch.get_numeric_column("previous_projects").astype(int)
        ],
    )


@settings(max_examples=20)
@given(st.integers(100, 900), st.integers(1, 5), st.floats(0, 1), st.floats(0, 1))
def test_holdout_is_disjoint_by_teacher_and_leaves_enough_rows(rows, per_teacher, known, blind):
    batch, labels = make_labelled_batch(rows, per_teacher)
    is_unbiased, known = np.arange(rows) >= rows * blind, round(rows * known)
    holdout = split_holdout(batch, labels, is_unbiased, [make_stub_model(known=known)])
    training_rows = np.append(holdout.training_rows, np.arange(known))
    assert not set(holdout.holdout_rows // per_teacher) & set(training_rows // per_teacher)
    assert has_enough_labels(labels[holdout.training_rows])
    assert (
        holdout.label_source is LabelSource.POSSIBLY_BIASED
        or is_unbiased[holdout.holdout_rows].all()
    )


@pytest.mark.parametrize(
    ("blind", "label_source"), [(400, LabelSource.UNBIASED), (60, LabelSource.POSSIBLY_BIASED)]
)
def test_holdout_prefers_unbiased_labels(blind, label_source):
    batch, labels = make_labelled_batch(1000)
    holdout = split_holdout(batch, labels, np.arange(1000) < blind, [make_stub_model()])
    assert holdout.label_source is label_source
    assert 180 <= len(holdout.holdout_rows) <= 220


def test_holdout_keeps_copied_essays_together():
    essays = [f"Robots teach patient careful {'xyz' * (1 + row % 50)} coding" for row in range(500)]
    holdout = split_holdout(
        make_batch(project=essays),
        make_labelled_batch(500)[1],
        np.ones(500, bool),
        [make_stub_model()],
    )
    assert len(holdout.holdout_rows)
    assert not set(holdout.holdout_rows % 50) & set(holdout.training_rows % 50)


@pytest.mark.parametrize(
    ("rows", "new", "old", "outcome"),
    [
        (1000, 2, 0, ComparisonOutcome.BETTER),
        (1000, 0, 2, ComparisonOutcome.WORSE),
        (1000, 1, 1, ComparisonOutcome.INCONCLUSIVE),
        (104, 9, 0, ComparisonOutcome.INCONCLUSIVE),
    ],
)
def test_compare_models_outcome(rows, new, old, outcome):
    batch, labels = make_labelled_batch(rows)
    noise = np.random.default_rng(1).normal(size=(2, rows))
    candidate, active = (
        make_stub_model(new * labels + noise[0]),
        make_stub_model(old * labels + noise[1]),
    )
    holdout = split_holdout(batch, labels, np.ones(rows, bool), [active])
    comparison = compare_models(candidate, active, batch, labels, holdout)
    assert comparison.outcome is outcome
    assert outcome in comparison.summary_lines[0].lower()
    assert comparison.row_count == len(holdout.holdout_rows)
    assert len(holdout.holdout_rows) + len(holdout.training_rows) == rows
