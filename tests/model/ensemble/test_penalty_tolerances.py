import numpy as np
import pytest

from triage_model.ensemble.penalties import Penalties
from triage_model.evaluation import metrics
from triage_model.features.policy import POLICY_SPECS, REPEATED_COLUMN

ROW_COUNT = 2000
LABELS = np.arange(ROW_COUNT) % 2 * 1.0
LOG_ODDS = 5 * LABELS - 2.5 + np.random.default_rng(0).normal(scale=2, size=ROW_COUNT)


def fit_penalties(padded_rows, repeated_word_counts):
    dense = np.zeros((ROW_COUNT, len(POLICY_SPECS)))
    dense[padded_rows, REPEATED_COLUMN] = repeated_word_counts
    penalties = Penalties.fit(dense, LABELS, LOG_ODDS, LOG_ODDS)
    return penalties, penalties.compute_severities(dense)


@pytest.mark.parametrize("padded_count", [20, 80])
def test_penalty_costs_little_auc_where_approved_applications_repeat_text(padded_count):
    penalties, severities = fit_penalties(
        np.arange(padded_count), np.linspace(40, 200, padded_count)
    )
    penalized = LOG_ODDS + penalties.compute_contributions(severities, LOG_ODDS, None).sum(axis=1)
    assert metrics.compute_ranking_gain(LABELS, penalized, LOG_ODDS).value > -0.003


@pytest.mark.parametrize("padded_rows", [[1], list(range(0, 80, 2))], ids=["one", "declined"])
def test_penalty_stays_unless_several_padded_applications_were_approved(padded_rows):
    _, severities = fit_penalties(padded_rows, 200)
    assert severities[padded_rows, REPEATED_COLUMN].min() == 1
