import numpy as np
import pytest

from triage_app.core.scoring.application import build_application
from triage_app.core.scoring.batch_scoring import compute_ranks, load_and_score_batch
from triage_model.errors import TriageError
from triage_model.progress import JobCancelledError, Progress
from triage_resources import SAMPLE_APPLICATIONS_PATH


def test_compute_ranks_ties_keep_input_order():
    assert compute_ranks(np.array([0.5, 0.9, 0.5, 0.9, 0.1])).tolist() == [3, 1, 4, 2, 5]


def test_score_sample_with_monotonic_progress():
    fractions = []
    scored_batch = load_and_score_batch(
        SAMPLE_APPLICATIONS_PATH, progress=Progress(lambda _, fraction: fractions.append(fraction))
    )
    assert scored_batch.is_sample
    assert (np.diff(scored_batch.probabilities[scored_batch.ranked_rows]) <= 0).all()
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < fractions[-1] <= 1


def test_cart_line_text_offsets():
    scored_batch = load_and_score_batch(SAMPLE_APPLICATIONS_PATH)
    application = build_application(
        scored_batch, int(scored_batch.batch.get_numeric_column("cart_lines").argmax())
    )
    assert len(application.lines) > 1
    for line in application.lines:
        assert application.texts["cart"].startswith(line.description, line.text_offset)
    assert sum(line.cost for line in application.lines) == pytest.approx(application.total_cost)


def test_damaged_model_raises(tmp_path):
    damaged = tmp_path / "damaged.triage"
    damaged.write_bytes(b"no model")
    with pytest.raises(TriageError, match=r"damaged\.triage"):
        load_and_score_batch(SAMPLE_APPLICATIONS_PATH, model_path=damaged)


def test_load_and_score_cancellation():
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(JobCancelledError):
        load_and_score_batch(SAMPLE_APPLICATIONS_PATH, progress=progress)
