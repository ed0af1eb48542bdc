import lightgbm
import numpy as np
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, eye_array

from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.learners.lightgbm import LightGbmLearner
from triage_model.learners.xgboost import XgBoostLearner

COLUMN_COUNT = 12
COLUMNS = np.arange(COLUMN_COUNT)
IDENTITY = eye_array(COLUMN_COUNT, format="csr")


def create_table(random, row_count, missing_column_count):
    """Values are rounded, so that rows fall exactly on thresholds."""
    table = random.normal(size=(row_count, COLUMN_COUNT)).round(1).astype(np.float32)
    is_missing = (random.random(table.shape) < 0.2) & (missing_column_count > COLUMNS)
    return np.where(is_missing, np.float32("nan"), table)


def create_tables(seed, row_count):
    """Half of the columns have missing values only after training."""
    random = np.random.default_rng(seed)
    training_table = create_table(random, 400, COLUMN_COUNT // 2)
    targets = np.sin(3 * np.nan_to_num(training_table, nan=2)).sum(axis=1)
    return training_table, targets, create_table(random, row_count, COLUMN_COUNT)


def compute_contributions(learner, table):
    counts = csr_array((len(table), 0), dtype=np.float32)
    shap = learner.compute_shap_values(FeatureMatrix(table, counts, counts), IDENTITY)
    return np.column_stack([shap.values, np.full(len(table), shap.base_value)])


@settings(max_examples=15)
@given(st.integers(0, 99), st.sampled_from([1, 7, 600]), st.sampled_from([1, 3, 300]))
def test_lightgbm_values_equal_library_contributions(seed, row_count, min_leaf_rows):
    training_table, targets, table = create_tables(seed, row_count)
    options = {"num_leaves": 60, "min_data_in_leaf": min_leaf_rows, "num_threads": 1}
    booster = lightgbm.train(
        options | {"verbosity": -1}, lightgbm.Dataset(training_table, targets), 3
    )
    learner = LightGbmLearner(COLUMNS, booster.model_to_string().encode())
    expected = booster.predict(table, pred_contrib=True, num_threads=1)
    np.testing.assert_allclose(compute_contributions(learner, table), expected, atol=1e-10)


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([1, 7, 600]), st.sampled_from([1, 300]))
def test_xgboost_values_equal_library_contributions(seed, row_count, min_leaf_weight):
    training_table, targets, table = create_tables(seed, row_count)
    options = {"max_depth": 7, "min_child_weight": min_leaf_weight, "nthread": 1}
    booster = xgboost.train(options, xgboost.DMatrix(training_table, targets, nthread=1), 3)
    learner = XgBoostLearner(COLUMNS, bytes(booster.save_raw("ubj")))
    expected = booster.predict(xgboost.DMatrix(table, nthread=1), pred_contribs=True)
    np.testing.assert_allclose(compute_contributions(learner, table), expected, atol=1e-5)
