import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.config.unsent_note import UnsentNote, load_unsent_note, save_unsent_note
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.model_registry.provenance import find_models_trained_on
from triage_app.core.review import ReviewService, erasure
from triage_app.core.review.erasure import execute_erasure, plan_row_erasure, plan_teacher_erasure
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.data.teacher_ids import is_placeholder_id
from triage_model.errors import TriageError

STORED_HOME = Path(__file__).parents[3] / "stored" / "fixtures" / "0.1.0" / "home"


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(erasure, "find_models_trained_on", lambda *_, **__: [])  # slow
    with ReviewStore() as store:
        yield store


def decide_all(store, teachers, **columns):
    review = ReviewService(store, make_loaded_batch(len(teachers), teacher=teachers, **columns))
    review.record_bulk_decision(range(len(teachers)), Verdict.APPROVED, note="A note")
    return review


def get_ids(plan):
    return [application.source_id for application in plan.applications]


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file()).lower()


def test_find_keys_compares_teacher_ids_exactly(open_store):
    teachers = ["0Xa", "0xA", "Xa", "007", "7", "Straße", "STRASSE", "0Xa"]
    with open_store() as store:
        review = decide_all(store, teachers)
        for teacher in teachers:
            expected = {row for row, other in enumerate(teachers) if other == teacher}
            assert review.find_rows(store.find_keys_by_teacher(teacher)) == expected


def test_erasure_ignores_id_with_different_case(store):
    decide_all(store, ["0Xa", "0xA", "0Xa"])
    plan = plan_teacher_erasure(store, "0Xa")
    assert get_ids(plan) == ["p0", "p2"]
    execute_erasure(plan, store, "Ann")
    assert [
        (decision.source_id, decision.note) for decision in store.load_decided_batch().decisions
    ] == [("p1", "A note")]
    assert get_ids(plan_teacher_erasure(store, "0xA")) == ["p1"]


@pytest.mark.parametrize(
    "placeholder",
    ["", "N/A", "n.a", "#N/A", "None", "NULL", "-", "?", "0", "0.0", "-1", "Unknown", "1.2E+17"],
)
def test_erasure_placeholder_id_matches_no_other_row(store, placeholder):
    review = decide_all(store, [placeholder] * 3)
    assert get_ids(plan_row_erasure(review, 1)) == ["p1"]
    with pytest.raises(TriageError, match="placeholder"):
        plan_teacher_erasure(store, placeholder)


@given(st.from_regex(r"[A-Za-z]{0,4}[0-9]{0,3}[1-9]", fullmatch=True))
def test_ordinary_teacher_id_is_not_a_placeholder(teacher_id):
    assert not is_placeholder_id(teacher_id)


def test_erasure_deletes_note_added_after_earlier_erasure(store, triage_home):
    review = decide_all(store, ["t1", "t2"])
    execute_erasure(plan_teacher_erasure(store, "t1"), store, "Ann")
    review.save_note(0, "quokka")
    decide_all(store, ["t1"], id=["later"])
    execute_erasure(plan_teacher_erasure(store, "t1"), store, "Ann")
    assert b"quokka" not in read_all_bytes(triage_home)


def test_row_erasure_finds_applications_stored_without_teacher(store):
    decide_all(store, ["", "", ""])
    review = ReviewService(store, make_loaded_batch(3, teacher=["t1", "t2", "t1"]))
    assert get_ids(plan_row_erasure(review, 0)) == ["p0", "p2"]


@pytest.mark.parametrize(
    ("application", "teacher_id", "is_deleted"),
    [
        (("p0", "Title 0"), None, True),
        (("undecided", "Other"), "t1", True),
        (("undecided", "Other"), None, True),
        (("p1", "Title 1"), None, False),
        (("undecided", "Other"), "T1", False),
    ],
)
def test_erasure_leaves_no_text_in_data_directory(
    store, triage_home, application, teacher_id, is_deleted
):
    decide_all(store, ["t1", "T1"], project=["quokka", "walrus"])
    save_unsent_note(
        UnsentNote(application=application, reasons=(), text="wombat", teacher_id=teacher_id)
    )
    (triage_home / ".crashed.part").write_text(json.dumps({"text": "quokka"}))
    execute_erasure(plan_teacher_erasure(store, "t1"), store, "Ann")
    remaining = read_all_bytes(triage_home)
    assert b"quokka" not in remaining and b"walrus" in remaining
    assert (b"wombat" not in remaining, load_unsent_note() is None) == (is_deleted, is_deleted)


def test_find_keys_in_first_release_store(tmp_path):
    with ReviewStore(Path(shutil.copy(STORED_HOME / "reviews.sqlite", tmp_path))) as store:
        decision = store.load_decided_batch().decisions[0]
        teacher_id = store.load_content(decision)["teacher"]
        assert decision.application_key in store.find_keys_by_teacher(teacher_id)
        assert decision.application_key not in store.find_keys_by_teacher(teacher_id.swapcase())


@pytest.mark.slow
def test_erasure_plan_lists_trained_models(trained_model, labelled_history):
    ModelRegistry().add_model(trained_model, "Spring")
    known = labelled_history[0].take_rows(np.array([3]))
    teacher_id, essay = known.applications.iloc[0][["teacher", "project"]]
    with ReviewStore() as store:
        assert plan_teacher_erasure(store, teacher_id).model_names == ["Spring"]
        assert plan_teacher_erasure(store, "someone-else").model_names == []
    same_essay = make_loaded_batch(1, project=[essay]).batch
    assert find_models_trained_on(same_essay, match_teacher=False) == ["Spring"]
