import numpy as np
import pytest

from tests.support.batches import make_batch
from triage_model.evaluation.evaluate import compute_grouped_ranking_metric


def test_grouped_metric_error_ignores_repeated_teacher_rows():
    rng = np.random.default_rng(0)
    labels, probabilities = rng.integers(2, size=200).astype(float), rng.random(200)
    teachers = [f"t{number}" for number in range(200)]
    baseline = compute_grouped_ranking_metric(make_batch(teacher=teachers), labels, probabilities)
    repeated = np.tile(labels, 4), np.tile(probabilities, 4)
    assert compute_grouped_ranking_metric(
        make_batch(teacher=teachers * 4), *repeated
    ).standard_error == pytest.approx(baseline.standard_error)
    unknown = compute_grouped_ranking_metric(make_batch(teacher=[""] * 800), *repeated)
    assert unknown.standard_error == pytest.approx(baseline.standard_error / 2)
