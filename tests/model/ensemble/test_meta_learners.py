import numpy as np
import pytest
from scipy.special import expit

from triage_model.ensemble import meta_learners

ROW_COUNT = 6000
FOLDS = np.arange(ROW_COUNT) % 5
META_LEARNER_NAMES = ("linear", "boosted", "power")


def make_log_odds_and_labels(true_log_odds):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=(ROW_COUNT, 3))
    return log_odds, (rng.random(ROW_COUNT) < expit(true_log_odds(*log_odds.T))).astype(float)


def test_linear_recovers_weights_and_drops_harmful_learner():
    log_odds, labels = make_log_odds_and_labels(lambda a, b, c: 1 + a + 0.5 * b - c / 4)
    meta_learner = meta_learners.fit_linear(log_odds, labels)
    assert meta_learner.weights == pytest.approx([1, 0.5, 0], abs=0.1)
    assert meta_learner.weights[2] == 0
    assert expit(meta_learner(log_odds)).mean() == pytest.approx(labels.mean(), abs=1e-3)


def test_higher_power_favours_best_learner():
    log_odds, labels = make_log_odds_and_labels(lambda a, b, c: a + 0.8 * b)
    low_power_weights, high_power_weights = (
        meta_learners.fit_power_blend(log_odds, labels, power).weights for power in (4, 32)
    )
    assert (
        0
        < high_power_weights[1] / high_power_weights[0]
        < low_power_weights[1] / low_power_weights[0]
        < 1
    )


def test_selection_drops_uninformative_learners():
    log_odds, labels = make_log_odds_and_labels(lambda a, b, c: 2 * b)
    meta_learner = meta_learners.select_meta_learner(META_LEARNER_NAMES, log_odds, labels, FOLDS)(
        log_odds, labels
    )
    assert np.flatnonzero(meta_learner.weights).tolist() == [1]


@pytest.mark.parametrize(("interaction", "boosted"), [(0, False), (2, True)])
def test_selection_chooses_trees_only_for_interactions(interaction, boosted):
    log_odds, labels = make_log_odds_and_labels(lambda a, b, c: a + b + interaction * a * b)
    assert (
        bool(
            meta_learners.select_meta_learner(META_LEARNER_NAMES, log_odds, labels, FOLDS)(
                log_odds, labels
            ).trees
        )
        == boosted
    )
