import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from triage_model.evaluation import metrics


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 5)), min_size=2, max_size=40))
def test_auc_matches_scikit_learn_with_ties(pairs):
    labels, scores = np.array(pairs, float).T
    assume(labels.min() < labels.max())
    assert metrics.compute_ranking_metric(labels, scores).value == pytest.approx(
        roc_auc_score(labels, scores)
    )


def test_soft_labels_use_spearman():
    labels, noise = np.random.default_rng(0).random((2, 200))
    expected = spearmanr(labels, labels + noise).statistic
    assert metrics.compute_ranking_metric(labels, labels + noise).value == pytest.approx(expected)


@pytest.mark.parametrize("soft", [False, True])
def test_standard_errors_match_sampling_variation(soft):
    rng, unpaired, paired = np.random.default_rng(0), [], []
    for _ in range(200):
        signal, noise, extra_noise = rng.normal(size=(3, 300))
        labels = 1 / (1 + np.exp(-signal)) if soft else (signal > -0.8).astype(float)
        unpaired.append(metrics.compute_ranking_metric(labels, signal + noise))
        paired.append(
            metrics.compute_ranking_gain(labels, signal + noise, signal + noise + extra_noise)
        )
    for estimates in unpaired, paired:
        sample_std = np.std([estimate.value for estimate in estimates])
        assert np.mean([estimate.standard_error for estimate in estimates]) == pytest.approx(
            sample_std, rel=0.25
        )
