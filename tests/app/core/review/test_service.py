from dataclasses import replace

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.review import ReviewService, UndoResult
from triage_app.core.review.statistics import compute_decisions_per_hour
from triage_app.core.storage import OperationType, ReviewStore
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.errors import TriageError
from triage_model.progress import JobCancelledError, Progress


def test_record_decision_stores_reviewer_model_and_score(store):
    review = ReviewService(
        store, make_loaded_batch(), "Ann", "Starter", np.array([0.1, 0.25, 0.3, 0.4], "f4")
    )
    review.record_decision(1, Verdict.SENT_BACK, ["Vague", "Other"], "'; é\0\ud83d", is_blind=True)
    decision = review.get_decision(1)
    assert (decision.reviewer, decision.model_name, decision.score) == ("Ann", "Starter", 0.25)
    assert (decision.is_blind, decision.is_bulk, decision.note) == (True, False, "'; é?")

    review.edit_note(decision, "Better")
    assert replace(review.get_decision(1), id=decision.id) == replace(decision, note="Better")
    undecided_row, decided_row, *_ = (
        review.build_export_table().drop_columns("triage_record").to_pylist()
    )
    assert set(undecided_row.values()) == {None}
    assert decided_row == {
        "decided_in_bulk": "no",
        "decision": "sent back",
        "decision_letter": decision.letter,
        "decision_reasons": "Vague; Other",
        "reviewer": "Ann",
        "decided_at": decision.decided_at.replace(microsecond=0),
        "note": "Better",
    }
    assert (
        review.compute_statistics().reviewed_count,
        review.compute_statistics().pending_count,
    ) == (1, 3)


def test_pending_note_survives_decision_and_undo(store):
    review, other_review = (
        ReviewService(store, make_loaded_batch()),
        ReviewService(store, make_loaded_batch()),
    )
    review.save_note(1, "Ask Jo")
    review.save_note(2, "Costly")
    assert (
        review.compute_statistics().reviewed_count,
        review.undoable_operation,
        store.get_history_page(),
    ) == (0, None, [])
    reopened = ReviewService(store, make_loaded_batch())
    assert reopened.build_export_table({0: "Typed"})["note"].to_pylist() == [
        "Typed",
        "Ask Jo",
        "Costly",
        None,
    ]

    other_review.record_bulk_decision([2, 3], Verdict.APPROVED, note="Fine")
    review.record_decision(1, Verdict.UNSURE, note="Ask Jo again")
    assert [review.get_note(row) for row in range(4)] == ["", "Ask Jo again", "Costly Fine", "Fine"]
    other_review.undo_operation()
    review.undo_operation()
    assert [review.get_note(row) for row in range(4)] == ["", "Ask Jo again", "Costly", ""]


def test_erase_deletes_pending_note(triage_home):
    with ReviewStore() as store:
        review = ReviewService(store, make_loaded_batch())
        review.save_note(1, "quokka")
        review.erase_applications(review.find_applicant_keys(1))
        assert review.get_note(1) == ""
        assert not [path for path in triage_home.iterdir() if b"quokka" in path.read_bytes()]


def test_replace_decision_of_another_batch(store):
    ReviewService(store, make_loaded_batch(), "Ann").record_bulk_decision([2], Verdict.APPROVED)
    review = ReviewService(store, make_loaded_batch(1, id=["other"]), "Bo")
    (old,) = store.get_history_page()
    review.replace_decision(old, Verdict.UNSURE)
    (new,) = store.get_history_page()
    assert (new.verdict, new.reviewer, new.is_bulk, old.is_bulk) == (
        Verdict.UNSURE,
        "Bo",
        False,
        True,
    )
    assert review.find_row(new) is None
    assert review.undo_operation() == UndoResult(OperationType.CHANGE, [], 0)
    assert store.get_history_page() == [old]
    review.clear_decision(old)
    with pytest.raises(TriageError, match="already been cleared"):
        review.edit_note(old, "late")


def test_undo_skips_superseded_decisions(store):
    ann, bo = (
        ReviewService(store, make_loaded_batch(), "Ann"),
        ReviewService(store, make_loaded_batch(), "Bo"),
    )
    ann.record_bulk_decision([0, 1, 2], Verdict.APPROVED)
    bo.record_decision(1, Verdict.UNSURE)
    assert ann.undo_operation() == UndoResult(OperationType.BULK, [0, 2], 1)
    assert bo.refresh_decisions() == [0, 2]
    assert ann.statuses.tolist() == bo.statuses.tolist() == [0, ReviewStatus.UNSURE, 0, 0]


def test_bulk_decision_is_atomic(store):
    review = ReviewService(store, make_loaded_batch(9000))
    rows = np.arange(1, 9000, 4)
    progress = Progress(lambda _, done: done or progress.cancel())
    with pytest.raises(JobCancelledError):
        review.record_bulk_decision(rows, Verdict.APPROVED, progress=progress)
    assert not review.compute_statistics().reviewed_count and not store.get_history_page()
    review.record_bulk_decision(rows[::-1], Verdict.APPROVED)
    assert np.array_equal(np.flatnonzero(ReviewService(store, review.loaded_batch).statuses), rows)
    assert review.get_decision(8997).title == "Title 8997"
    assert (
        review.undo_operation().rows == rows.tolist()
        and not review.compute_statistics().reviewed_count
    )


def test_resume_row_is_latest_position_or_decision(store):
    review = ReviewService(store, make_loaded_batch(), "Ann")
    assert review.get_resume_row() is None
    review.record_decision(1, Verdict.APPROVED)
    review.save_position(3)
    assert ReviewService(store, make_loaded_batch(), "Ann").get_resume_row() == 3
    review.record_decision(2, Verdict.APPROVED)
    assert ReviewService(store, make_loaded_batch(), "Ann").get_resume_row() == 2
    assert ReviewService(store, make_loaded_batch(6), "Ann").get_resume_row() == 2
    assert ReviewService(store, make_loaded_batch(), "Bo").get_resume_row() is None


def test_decisions_per_hour_excludes_breaks():
    assert compute_decisions_per_hour([0, 60, 120, 9000, 9060]) == 60
    assert compute_decisions_per_hour([0, 60]) is None


ROWS = st.integers(0, 3)
VERDICTS = st.sampled_from(Verdict)
BATCH_VERSIONS = [
    make_loaded_batch(),
    make_loaded_batch(project=["New", "Also new", *[f"We need {n} more books." for n in (2, 3)]]),
]


class ReviewStateMachine(RuleBasedStateMachine):
    """The model is a list of snapshots, each mapping a row to its verdict, note and essay."""

    def __init__(self, open_store):
        super().__init__()
        self.open_store, self.store = open_store, None
        self.undo_states, self.state, self.redo_states = [], {}, []
        self.reopen_store(BATCH_VERSIONS[0])

    def teardown(self):
        self.store.close()

    def apply_changes(self, changes):
        self.undo_states, self.redo_states = [*self.undo_states, self.state], []
        self.state = {row: value for row, value in (self.state | changes).items() if value}

    @rule(loaded_batch=st.sampled_from(BATCH_VERSIONS))
    def reopen_store(self, loaded_batch):
        if self.store:
            self.store.close()
        self.store = self.open_store()
        self.review = ReviewService(self.store, loaded_batch, "Ann")
        self.essays = loaded_batch.batch.applications["project"].tolist()

    @rule(row=ROWS, verdict=VERDICTS)
    def record_decision(self, row, verdict):
        self.review.record_decision(row, verdict)
        self.apply_changes({row: (verdict, "", self.essays[row])})

    @rule(rows=st.lists(ROWS, min_size=1), verdict=VERDICTS)
    def record_bulk_decision(self, rows, verdict):
        self.review.record_bulk_decision(rows, verdict)
        self.apply_changes({row: (verdict, "", self.essays[row]) for row in rows})

    @rule(row=ROWS, note=st.sampled_from([None, "a", "b"]))
    def edit_or_clear_decision(self, row, note):
        if decision := self.review.get_decision(row):
            self.review.edit_note(decision, note) if note else self.review.clear_decision(decision)
            self.apply_changes({row: note and (decision.verdict, note, self.state[row][2])})

    @rule()
    def undo_operation(self):
        assert bool(self.review.undo_operation()) == bool(self.undo_states)
        if self.undo_states:
            self.redo_states, self.state = [*self.redo_states, self.state], self.undo_states.pop()

    @rule()
    def redo_operation(self):
        assert bool(self.review.redo_operation()) == bool(self.redo_states)
        if self.redo_states:
            self.undo_states, self.state = [*self.undo_states, self.state], self.redo_states.pop()

    @invariant()
    def check_matches_model(self):
        expected = [ReviewStatus.TO_REVIEW] * 4
        for row, (verdict, note, essay) in self.state.items():
            expected[row] = (
                ReviewStatus[verdict.name] if essay == self.essays[row] else ReviewStatus.CHANGED
            )
            assert self.review.get_decision(row).note == note
        assert self.review.statuses.tolist() == expected
        assert len(self.store.get_history_page()) == len(self.state)


@pytest.mark.slow
def test_review_service_matches_reference_model(new_store):
    short_run = settings(max_examples=12, stateful_step_count=25)
    run_state_machine_as_test(lambda: ReviewStateMachine(new_store()), settings=short_run)
