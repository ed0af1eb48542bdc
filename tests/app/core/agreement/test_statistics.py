import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from triage_app.core.agreement.statistics import AgreementStatistics, ApprovalRate


def test_kappa_equals_symmetrised_cohens_kappa():
    pairs = np.array([(1, 1)] * 70 + [(1, 0)] * 11 + [(0, 0)] * 9)
    symmetrised_pairs = np.concatenate([pairs, pairs[:, ::-1]])
    statistics = AgreementStatistics.from_counts(70, 11, 9)
    assert statistics.kappa.value == pytest.approx(cohen_kappa_score(*symmetrised_pairs.T))
    assert statistics.observed_agreement.value == pytest.approx(79 / 90)


def test_kappa_is_zero_for_random_approvals():
    statistics = AgreementStatistics.from_counts(7225, 2550, 225)
    assert (statistics.observed_agreement.value, statistics.chance_agreement) == pytest.approx(
        (0.745, 0.745)
    )
    assert statistics.kappa.value == pytest.approx(0)


@pytest.mark.parametrize("counts", [(0, 0, 0), (20, 5, 4), (200, 0, 0), (200, 3, 1), (0, 2, 90)])
def test_kappa_is_none_for_too_few_pairs(counts):
    statistics = AgreementStatistics.from_counts(*counts)
    assert statistics.kappa is None
    assert statistics.insufficient_data_message.startswith("Too few pairs")


@pytest.mark.parametrize(("pairs", "kappa"), [(30, 0.4), (60, 0), (60, 0.8), (300, 0.4)])
def test_kappa_interval_coverage(pairs, kappa):
    split = 2 * 0.85 * 0.15 * (1 - kappa)
    draws = np.random.default_rng(1).multinomial(pairs, [0.85 - split / 2, split, 0], 600)
    tables, frequencies = np.unique(draws, axis=0, return_counts=True)
    intervals = [AgreementStatistics.from_counts(*table.tolist()).kappa for table in tables]
    with_interval = frequencies * [interval is not None for interval in intervals]
    covered = frequencies * [
        bool(interval and interval.low <= kappa <= interval.high) for interval in intervals
    ]
    assert 0.92 <= covered.sum() / with_interval.sum() <= 0.985


def test_approval_rate_interval_coverage():
    random = np.random.default_rng(2)
    probabilities = random.beta(8.5, 1.5, (1000, 80))
    approvals = (random.random(probabilities.shape) < probabilities).sum(axis=1)
    differences = [
        ApprovalRate.from_counts("", 80, a, c).difference
        for a, c in zip(approvals, probabilities.sum(1), strict=True)
    ]
    assert (
        0.94
        <= np.mean([difference.low <= 0 <= difference.high for difference in differences])
        < 0.99
    )
    assert ApprovalRate.from_counts("", 80, 56, 68).difference.high < 0
    assert ApprovalRate.from_counts("", 19, 5, 16).difference is None
