from collections import Counter

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.readers import read_batch
from triage_app.core.retraining import LabelledFile, TrainingSources, summarize_dataset
from triage_app.core.retraining.dataset import assemble_dataset
from triage_app.core.retraining.decisions import load_training_decisions
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.config import Preset
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS
from triage_resources import SAMPLE_APPLICATIONS_PATH

DECISIONS = TrainingSources(include_decisions=True)


@pytest.fixture
def store():
    with ReviewStore() as opened:
        yield opened


def get_labels(sources):
    labelled_batch = assemble_dataset(sources, None, NULL_PROGRESS).labelled_batch
    return list(zip(labelled_batch.batch.applications["title"], labelled_batch.labels, strict=True))


def write_labelled_file(path, rows, label="yes", drop=(), **columns):
    table = pd.DataFrame(
        {
            "id": [f"p{row}" for row in rows],
            "teacher_id": [f"t{row}" for row in rows],
            "project_submitted_datetime": [f"2024-03-20 09:{row:02}:41" for row in rows],
            "project_title": [f"Title {row}" for row in rows],
            "project_essay_2": "We need more books.",
            "project_is_approved": label,
        }
        | columns
    )
    table.drop(columns=list(drop)).to_csv(path, index=False)
    return LabelledFile(path)


def test_each_version_keeps_its_label(store):
    ReviewService(store, make_loaded_batch(1, title=["First"])).record_decision(
        0, Verdict.SENT_BACK
    )
    revised = ReviewService(store, make_loaded_batch(1, title=["Second"]))
    revised.record_decision(0, Verdict.APPROVED)
    assert get_labels(DECISIONS) == [("First", 0), ("Second", 1)]
    revised.clear_decision(revised.get_decision(0))
    assert get_labels(DECISIONS) == [("First", 0)]


def test_unsure_bulk_and_erased_are_excluded(store):
    review_service = ReviewService(store, make_loaded_batch(7))
    review_service.record_decision(0, Verdict.SENT_BACK, is_blind=True)
    for row in (1, 2, 3, 4):
        review_service.record_decision(row, Verdict.APPROVED)
    review_service.undo_operation()
    review_service.record_decision(1, Verdict.UNSURE)
    review_service.record_bulk_decision([5, 6], Verdict.APPROVED)
    review_service.erase_applications(review_service.find_applicant_keys(2))
    dataset = assemble_dataset(DECISIONS, None, NULL_PROGRESS)
    assert get_labels(DECISIONS) == [("Title 0", 0), ("Title 3", 1)]
    assert dataset.labelled_batch.is_unbiased.tolist() == [True, False]
    assert dataset.excluded_counts == {"marked unsure": 1, "decided in bulk": 2, "erased": 1}


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*Verdict, "undo", "redo", "clear", "note"]), max_size=10))
def test_label_is_current_decision(tmp_path_factory, actions):
    with ReviewStore(tmp_path_factory.mktemp("store") / "reviews.sqlite") as store:
        review_service = ReviewService(store, make_loaded_batch(1))
        for action in actions:
            if isinstance(action, Verdict):
                review_service.record_decision(0, action)
            elif action in ("undo", "redo"):
                getattr(review_service, f"{action}_operation")()
            elif decision := review_service.get_decision(0):
                review_service.clear_decision(
                    decision
                ) if action == "clear" else review_service.edit_note(decision, "n")
        decisions = load_training_decisions(store, Counter()).decisions
        assert decisions == [
            decision for decision in store.get_history_page() if decision.verdict != Verdict.UNSURE
        ]


def test_sample_decisions_require_practice_flag(store):
    ReviewService(store, read_batch(SAMPLE_APPLICATIONS_PATH)).record_decision(0, Verdict.APPROVED)
    default_summary = summarize_dataset(DECISIONS)
    assert (default_summary.row_count, default_summary.excluded_counts) == (
        0,
        {"on invented applications": 1},
    )
    practice_summary = summarize_dataset(
        TrainingSources(include_decisions=True, include_practice_decisions=True)
    )
    assert (practice_summary.row_count, practice_summary.is_simulated) == (1, True)


def test_sample_rows_in_file_are_simulated(tmp_path):
    path = tmp_path / "tried.csv"
    pd.read_csv(SAMPLE_APPLICATIONS_PATH).assign(project_is_approved=1).to_csv(path, index=False)
    assert summarize_dataset(TrainingSources((LabelledFile(path),))).is_simulated


@pytest.mark.slow
@pytest.mark.parametrize(
    "resaved",
    [
        {},
        {"drop": ["id"]},
        {"drop": ["id", "teacher_id", "project_submitted_datetime"]},
        {"project_submitted_datetime": "2024-03-20"},
        {"project_essay_2": "We  need\nmore books."},
        {"extra_size": "3", "resource_total_cost": "12.50"},
    ],
)
def test_duplicates_use_latest_source(store, tmp_path, resaved):
    first = write_labelled_file(tmp_path / "a.csv", [0, 1, 2])
    second = write_labelled_file(tmp_path / "b.csv", [1, 2, 3], "no", **resaved)
    ReviewService(store, read_batch(first.path)).record_decision(2, Verdict.APPROVED)
    labels_by_title = dict(
        labels := get_labels(TrainingSources((first, second), include_decisions=True))
    )
    assert len(labels) == 4
    assert labels_by_title == {"Title 0": 1, "Title 1": 0, "Title 2": 1, "Title 3": 0}


def test_same_text_from_other_teacher_is_kept(tmp_path):
    file = write_labelled_file(tmp_path / "a.csv", [0, 1], project_title="Books")
    assert len(get_labels(TrainingSources((file,)))) == 2


def test_concatenation_keeps_cart_alignment(store, tmp_path):
    ReviewService(store, make_loaded_batch(2, [(1, "Globe", 1, 20.0)])).record_decision(
        1, Verdict.APPROVED
    )
    batch = assemble_dataset(
        TrainingSources(include_decisions=True, simulated_row_count=5), tmp_path, NULL_PROGRESS
    ).labelled_batch.batch
    assert batch.get_cart_lines(5)["description"].tolist() == ["Globe"]


def test_summarize_dataset_lines(tmp_path):
    file = write_labelled_file(tmp_path / "a.csv", [0, 1, 2], ["yes", "", "no"])
    summary = summarize_dataset(TrainingSources((file,), include_decisions=True))
    assert summary.lines == [
        "2 labelled applications: 1 approved and 1 sent back.",
        "From: a.csv (2), recorded decisions (0).",
        "Submitted from 2024-03-20 to 2024-03-20.",
        "Left out: 1 without a label.",
    ]
    assert "at least 100" in summary.blocking_error
    assert 0 < summary.estimated_seconds[Preset.QUICK] < summary.estimated_seconds[Preset.STANDARD]
    assert not assemble_dataset(
        TrainingSources((file,)), None, NULL_PROGRESS
    ).labelled_batch.is_unbiased.any()
    with pytest.raises(TriageError, match="Choose a labelled file"):
        summarize_dataset(TrainingSources())
