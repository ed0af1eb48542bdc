from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.evaluation import metrics
from triage_model.features.base import FeatureKind, FeatureSpec
from triage_model.learners import lightgbm
from triage_model.learners.base import FitContext
from triage_model.learners.lightgbm import LightGbmLearner
from triage_model.progress import NULL_PROGRESS

TRAINING_ROW_COUNT, ROW_COUNT, WORD_COUNT = 1000, 1500, 300


@pytest.fixture(scope="module")
def context():
    """Word 0 raises the chance of approval in one category, and lowers it in the other."""
    rng = np.random.default_rng(0)
    category, word = np.arange(ROW_COUNT) % 2, np.arange(ROW_COUNT) // 2 % 2
    labels = (rng.random(ROW_COUNT) < np.array([[0.3, 0.02], [0.7, 0.98]])[category, word]) * 1.0
    words = rng.random((ROW_COUNT, WORD_COUNT)) < 0.1
    counts = csr_array(np.column_stack([category, 3 * word, words[:, 1:]]).astype(np.float32))
    dense = rng.normal(size=(ROW_COUNT, 1)).astype(np.float32)
    dense[:5, 0] = [0, np.nan, 0, np.nan, 0]
    kinds = np.array([FeatureKind.NUMBER, FeatureKind.COUNT, *[FeatureKind.WORD] * WORD_COUNT])
    return FitContext(
        matrix=FeatureMatrix(dense, counts, counts),
        labels=labels,
        groups=np.arange(ROW_COUNT),
        rows=np.arange(TRAINING_ROW_COUNT),
        specs=[FeatureSpec("", "", "", kind) for kind in kinds],
        kinds=kinds,
        column_mask=np.ones(len(kinds), bool),
        monotone_constraints=np.zeros(len(kinds), int),
        vectors=None,
        parameters=LightGbmLearner.default_parameters | {"rounds": 30, "words": 20},
        seed=0,
        progress=NULL_PROGRESS,
    )


def compute_held_out_auc(context, **parameters):
    learner = LightGbmLearner.fit(replace(context, parameters=context.parameters | parameters))
    log_odds = learner.predict_log_odds(context.matrix)[TRAINING_ROW_COUNT:]
    return metrics.compute_ranking_metric(context.labels[TRAINING_ROW_COUNT:], log_odds).value


def test_lightgbm_learns_a_word_whose_effect_depends_on_the_category(context):
    assert compute_held_out_auc(context) > compute_held_out_auc(context, frequent_words=0) + 0.04


def test_lightgbm_fits_a_table_that_is_passed_in_blocks(context, monkeypatch, capfd):
    expected = compute_held_out_auc(context)
    monkeypatch.setattr(lightgbm, "_MAX_EAGER_ROWS", 500)
    monkeypatch.setattr(lightgbm, "BLOCK_ROWS", 400)
    monkeypatch.setattr(lightgbm._LazyTable, "batch_size", 300)
    assert compute_held_out_auc(context) == pytest.approx(expected, abs=0.015)
    assert capfd.readouterr().out == ""


@settings(max_examples=20)
@given(
    rows=st.lists(st.integers(0, 20), min_size=1, max_size=8),
    columns=st.sets(st.integers(0, 6), min_size=1),
)
def test_take_sparse_stores_every_dense_value_and_nonzero_count(context, rows, columns):
    rows, columns = np.array(rows), np.array(sorted(columns))
    table = context.matrix.take_sparse(rows, columns).tocoo()
    actual = np.full(table.shape, -1, np.float32)
    actual[table.row, table.col] = table.data
    expected = context.matrix.to_dense(columns, absent_value=-1)[rows]
    np.testing.assert_array_equal(actual, expected)


def test_count_sparse_presence_counts_only_the_fit_rows(context):
    is_present = context.matrix.counts.toarray()[context.rows] > 0
    row_counts, label_sums = context.count_sparse_presence()
    assert row_counts.tolist() == is_present.sum(axis=0).tolist()
    assert label_sums.tolist() == (context.labels[context.rows] @ is_present).tolist()
