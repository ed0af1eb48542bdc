import numpy as np
import pandas as pd
import pytest

from tests.support.batches import make_batch
from triage_model.config import TrainingConfig
from triage_model.features.history import build_teacher_timeline, hash_teacher_ids
from triage_model.features.time import get_timestamps
from triage_model.progress import NULL_PROGRESS
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.text.tokenization import analyze_single_chunk
from triage_model.training.training_data import TrainingData


@pytest.mark.parametrize("placeholder", ["N/A", "unknown", "-", "1.23457E+17"])
def test_placeholder_teacher_id_has_no_history(placeholder):
    batch = make_batch(
        teacher=[placeholder, "t1", placeholder, "t1"],
        submitted=pd.date_range("2026-01-01", periods=4, freq="10D", unit="s"),
    )
    timeline, _ = build_teacher_timeline(batch)
    earlier_counts = timeline.count_before(hash_teacher_ids(batch), get_timestamps(batch))
    assert earlier_counts.tolist() == [0, 0, 0, 1]


ROW_COUNT = 200
TEACHERS = [f"t{row % 20}" for row in range(ROW_COUNT)]
TITLES = [f"Request number {row}" for row in range(ROW_COUNT)]
LABELS = np.random.default_rng(0).integers(0, 2, ROW_COUNT).astype(float)


def prepare_history(batch, labels):
    config = TrainingConfig(families=("history", "shares", "time"))
    return TrainingData.from_batch(batch, labels, config, load_bundled_vectors(), NULL_PROGRESS)


def find_approved_column(training_data):
    return [spec.name for spec in training_data.features.specs].index("Earlier requests approved")


def test_undated_history_counts_every_training_outcome_for_a_new_application():
    training_data = prepare_history(make_batch(teacher=TEACHERS, title=TITLES), LABELS)
    chunk = analyze_single_chunk(make_batch(teacher=["t3", "newcomer"], title=["A", "B"]))
    approved = training_data.features.extract_dense(chunk)[:, find_approved_column(training_data)]
    assert approved.tolist() == [LABELS[3::20].sum(), 0]


def test_undated_history_hides_the_outcome_of_a_training_row_and_its_copy():
    batch = make_batch(teacher=TEACHERS, title=[*TITLES[:20], TITLES[0], *TITLES[21:]])
    flipped_labels = LABELS.copy()
    flipped_labels[[0, 20]] = 1 - LABELS[[0, 20]]
    original, flipped = (
        data.full_context.matrix.dense[:, find_approved_column(data)]
        for data in (prepare_history(batch, LABELS), prepare_history(batch, flipped_labels))
    )
    assert original.max() > 3
    assert original[[0, 20]].tolist() == flipped[[0, 20]].tolist()


def test_temporal_split_features_do_not_depend_on_holdout_labels():
    submitted = pd.date_range("2026-01-01", periods=ROW_COUNT, freq="D", unit="s")
    batch = make_batch(teacher=TEACHERS, title=TITLES, submitted=submitted)
    flipped_labels = np.append(LABELS[:160], 1 - LABELS[160:])
    original, flipped = prepare_history(batch, LABELS), prepare_history(batch, flipped_labels)
    matrices = [data.full_context.matrix.dense for data in (original, flipped)]
    assert original.temporal_split.holdout_rows.tolist() == list(range(160, ROW_COUNT))
    assert not np.array_equal(*matrices, equal_nan=True)
    for matrix, data in zip(matrices, (original, flipped), strict=True):
        matrix[:, data.temporal_split.columns] = data.temporal_split.values
    np.testing.assert_array_equal(*matrices)
