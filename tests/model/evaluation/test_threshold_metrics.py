import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from tests.support.batches import make_batch
from triage_model.evaluation import intervals
from triage_model.evaluation.fairness import (
    POOLED_GROUP_NAME,
    UNKNOWN_GROUP_NAME,
    compute_fairness_breakdowns,
)
from triage_model.evaluation.threshold_metrics import assess_predictions


def make_calibrated_predictions(rows, seed=0):
    rng = np.random.default_rng(seed)
    probabilities = rng.uniform(0.4, 1, rows)
    return (rng.random(rows) < probabilities).astype(float), probabilities


def test_threshold_result_counts_top_rows():
    labels, probabilities = make_calibrated_predictions(1000)
    actual = assess_predictions(make_batch(title=[""] * 1000), labels, probabilities)
    result, top = actual.threshold_results[19], np.argsort(-probabilities)[:200]
    assert (result.percent, result.row_count, result.min_probability) == (
        20,
        200,
        probabilities[top].min(),
    )
    assert result.sent_back_count == (labels[top] == 0).sum()
    assert result.send_back_recall == pytest.approx(
        (np.delete(labels, top) == 0).sum() / (labels == 0).sum()
    )
    false_positive_rates, true_positive_rates = actual.roc_curve
    assert np.trapezoid(true_positive_rates, false_positive_rates) == pytest.approx(
        roc_auc_score(labels, probabilities), abs=0.002
    )


@given(st.lists(st.tuples(st.sampled_from([0.0, 1.0]), st.sampled_from([0.2, 0.5, 0.9]))))
def test_threshold_results_ignore_order_of_ties(rows):
    labels, probabilities = np.array([*rows, (0, 0.5), (1, 0.5)]).T
    batch = make_batch(title=[""] * len(labels))
    results = assess_predictions(batch, labels, probabilities).threshold_results
    assert results == assess_predictions(batch, labels[::-1], probabilities[::-1]).threshold_results
    assert all(
        0 <= result.send_back_recall <= 1 and 0 <= result.send_back_rate.value <= 1
        for result in results
    )


@pytest.mark.parametrize(("count", "rows"), [(0, 12), (7, 40), (300, 300)])
def test_proportion_interval_matches_wilson(count, rows):
    actual = intervals.estimate_proportion(count / rows, rows)
    expected = binomtest(count, rows).proportion_ci(method="wilson")
    assert (actual.low, actual.high) == pytest.approx(expected, abs=1e-4)


def test_fairness_merges_spellings_and_pools_small_groups():
    titles = ["Mrs."] * 150 + ["mrs"] * 50 + ["Mr."] * 60 + ["Dr."] * 20 + ["Rev."] * 20 + [""] * 40
    grades = ["A"] * 200 + ["B"] * 139 + ["One alone"]
    labels, probabilities = make_calibrated_predictions(340)
    title, grade = compute_fairness_breakdowns(
        make_batch(prefix=titles, grade=grades), labels, probabilities
    )
    assert {group.name: group.row_count for group in title.groups} == {
        "Mrs.": 200,
        "Mr.": 60,
        POOLED_GROUP_NAME: 40,
        UNKNOWN_GROUP_NAME: 40,
    }
    assert [group.name for group in grade.groups] == ["A", "B"]
    mrs, mr = title.groups[:2]
    assert mr.is_small and not mrs.is_small
    assert mrs.mean_score.value == pytest.approx(probabilities[:200].mean())
    assert mrs.ranking_metric.value == pytest.approx(
        roc_auc_score(labels[:200], probabilities[:200])
    )
    assert mrs.fast_track_rate.value == np.isin(range(200), np.argsort(-probabilities)[:102]).mean()


def test_fairness_single_outcome_group_has_no_auc_and_wide_interval():
    labels, probabilities = make_calibrated_predictions(200)
    labels[:40], probabilities[:40] = 1, 0.97
    (state,) = compute_fairness_breakdowns(
        make_batch(state=["VT"] * 40 + ["CA"] * 160), labels, probabilities
    )
    assert state.groups[1].ranking_metric is None
    assert state.groups[1].calibration_gap.low < 0 < state.groups[1].calibration_gap.high


def test_fairness_flags_only_biased_state():
    labels, probabilities = make_calibrated_predictions(20_000)
    states = np.arange(20_000) % 40
    batch = make_batch(state=[f"S{state}" for state in states])
    (fair,) = compute_fairness_breakdowns(batch, labels, probabilities)
    (biased,) = compute_fairness_breakdowns(batch, labels, probabilities - 0.15 * (states == 7))
    assert not fair.miscalibrated_groups and not fair.fast_track_outliers
    assert [group.name for group in biased.miscalibrated_groups] == ["S7"]
    assert [group.name for group in biased.fast_track_outliers] == ["S7"]


def test_model_stores_out_of_fold_assessment(trained_model, labelled_history):
    batch, labels = labelled_history
    out_of_fold = expit(trained_model.out_of_fold.get_log_odds(batch, trained_model))
    actual = trained_model.report.assessment
    assert actual.ranking_metric.value == pytest.approx(
        roc_auc_score(labels, out_of_fold), abs=1e-3
    )
    assert len(actual.fairness) == 4
