from dataclasses import replace

import numpy as np
import pytest

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.config.preferences import Preferences
from triage_app.core.queue.filters import QueueFilter
from triage_app.core.review import ReviewService
from triage_app.core.review.session import ReviewSession
from triage_app.core.scoring.batch_scoring import load_and_score_batch
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_resources import SAMPLE_APPLICATIONS_PATH


@pytest.fixture
def session():
    scored_batch = load_and_score_batch(SAMPLE_APPLICATIONS_PATH, None)
    preferences = Preferences(reviewer="Sam", blind_mode=True)
    with ReviewStore() as store:
        service = ReviewService(store, scored_batch.loaded_batch, preferences.reviewer)
        yield ReviewSession(scored_batch, preferences, store, service)


def approve_row(session, row, was_score_hidden=True):
    session.record_decision(row, Verdict.APPROVED, (), "", was_score_hidden)
    return session.get_decision(row)


def test_record_decision_is_blind_only_without_exposure(session):
    session.mark_score_seen([1])
    assert approve_row(session, 0).is_blind
    assert not approve_row(session, 1).is_blind
    assert not approve_row(session, 2, was_score_hidden=False).is_blind
    session.review_service.undo_operation()
    assert session.exposures.is_exposed(2)
    assert not approve_row(session, 2).is_blind


def test_draft_note_exists_only_while_it_differs_from_stored_note(session):
    session.review_service.save_note(0, "stored")
    session.set_draft_note(0, "edited")
    assert (session.get_note(0), session.draft_notes) == ("edited", {0: "edited"})
    session.set_draft_note(0, "stored ")
    assert not session.draft_notes
    session.set_draft_note(0, "stored", is_write_pending=True)
    session.mark_note_saved(0, "edited")
    assert session.draft_notes == {0: "stored"}
    session.mark_note_saved(0, "stored")
    assert not session.draft_notes


def test_replace_scores_keeps_review_state(session):
    approve_row(session, 0)
    session.set_draft_note(1, "draft")
    flags = session.queue.flags = BatchFlags(np.ones(len(session.scored_batch.batch), int))
    probabilities = np.full(len(session.scored_batch.batch), 0.25)
    session.replace_scores(replace(session.scored_batch, probabilities=probabilities))
    assert session.queue.scored_batch is session.scored_batch
    assert session.review_service.probabilities is probabilities
    assert (session.get_note(1), session.queue.flags) == ("draft", flags)
    assert [session.is_score_hidden(row) for row in (0, 1)] == [False, True]
    approve_row(session, 1)
    assert [session.get_status(row) for row in (0, 1)] == [ReviewStatus.APPROVED] * 2


def list_rows(session, **criteria):
    return sorted(session.queue.query_rows(queue_filter=QueueFilter(**criteria)).rows)


def test_reviewer_and_reason_filters_follow_current_decisions(session):
    service = session.review_service
    service.record_decision(0, Verdict.SENT_BACK, ["Vague", "Costly"])
    service.record_decision(1, Verdict.APPROVED, ["Not a send-back reason"])
    service.reviewer = "Ann"
    service.record_bulk_decision([2, 3], Verdict.SENT_BACK, ["Vague"])
    counts = session.queue.query_rows(queue_filter=QueueFilter(reviewers=["Ann"])).facet_counts
    assert (counts.reviewers, counts.reasons) == ({"Ann": 2, "Sam": 2}, {"Costly": 0, "Vague": 2})
    assert list_rows(session, reasons=["Vague"]) == [0, 2, 3]
    service.undo_operation()
    session.replace_scores(session.scored_batch)
    assert list_rows(session, reasons=["Vague"]) == [0]
    assert list_rows(session, reviewers=["Ann"]) == []
    service.record_decision(0, Verdict.APPROVED)
    assert list_rows(session, reviewers=["Ann"]) == [0]
    assert session.queue.query_rows().facet_counts.reasons == {}


@pytest.mark.parametrize("is_indexed", [False, True])
def test_search_covers_current_notes(session, is_indexed):
    service = session.review_service
    if is_indexed:
        session.queue.build_indexes()
    assert list_rows(session, search_query="xylograph") == []
    service.save_note(0, "Ask about the Xylograph press")
    service.record_decision(1, Verdict.UNSURE, note="xylograph?")
    session.set_draft_note(2, "xylograph")
    assert list_rows(session, search_query="xylograph") == [0, 1, 2]
    assert list_rows(session, search_query='"xylograph press"') == [0]
    assert list_rows(session, search_query=f"xylograph {session.get_application(1).id}") == [1]
    session.set_draft_note(0, "")
    service.clear_decision(service.get_decision(1))
    assert list_rows(session, search_query="xylograph") == [2]


def test_read_only_session_rejects_decision(session):
    read_only_session = ReviewSession(session.scored_batch, Preferences())
    with pytest.raises(RuntimeError, match="read-only"):
        approve_row(read_only_session, 0)
