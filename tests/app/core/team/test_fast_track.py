"""Fast track on a team's server."""

import numpy as np
import pytest

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.fast_track.service import FastTrackService
from triage_app.core.fast_track_marker import REASON_PREFIX
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.errors import TriageError

ROW_COUNT = 240
MAX_ERROR = 0.4
IS_FLAGGED = np.arange(ROW_COUNT) >= 230


@pytest.fixture
def ada(team_fixture, monkeypatch):
    """The admin, with a published batch. Short rounds keep the tests fast."""
    from triage_app.core.fast_track import planning

    monkeypatch.setattr(planning, "MIN_ROUND_SAMPLE_SIZE", 15)
    generator = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda *_: generator)
    team_fixture.publish_batch(make_loaded_batch(ROW_COUNT))
    return team_fixture.open_driver("ada")


def update_audit(driver):
    return FastTrackService(driver.review).update_audit(IS_FLAGGED, MAX_ERROR, may_start=True)


def approve_lane(driver):
    return FastTrackService(driver.review).approve_lane(IS_FLAGGED, MAX_ERROR)


def complete_audit(admin, reviewer):
    while (report := update_audit(admin)).status == "auditing":
        reviewer.review.decide_each(report.audit_rows, Verdict.APPROVED)
        reviewer.sync_decisions()
    return report


def list_served_rows(team_fixture, login):
    """Return the rows that the server offers to `login`, in blocks of ten."""
    server, rows = team_fixture.connect_client(login).server, []
    batch_id = team_fixture.execute_sql("SELECT id FROM publications")[0][0]
    while block := server.acquire_leases(batch_id, "client", [], 10, rows):
        rows += block
    return rows


def test_queue_serves_mixed_sample_first_and_withholds_lane(team_fixture, ada):
    report = update_audit(ada)
    ann = team_fixture.open_driver("ann")
    assert len(report.decoy_rows) == len(report.audit_rows) > 0
    assert {ann.claim_next_row() for _ in report.mixed_rows} == set(report.mixed_rows)
    ann.renew_leases(is_releasing=True)
    served_rows = list_served_rows(team_fixture, "bo")
    assert sorted(served_rows) == np.setdiff1d(range(ROW_COUNT), report.unread_rows).tolist()
    assert ann.team.team_config.is_auditing_by_batch == {ann.review.batch_id: True}


def test_reviewer_cannot_read_or_run_an_audit(team_fixture, ada):
    import psycopg

    update_audit(ada)
    assert team_fixture.execute_sql("SELECT name FROM audits", "ada")
    assert team_fixture.execute_sql("SELECT name FROM audits", "ann") == []
    for statement in (
        "SELECT audit_rank FROM queue",
        "DELETE FROM audits",
        "SELECT set_audit_ranks('batch', '{}')",
    ):
        with pytest.raises(psycopg.Error, match=r"permission denied|Only an admin"):
            team_fixture.execute_sql(statement, "ann")
    ann = team_fixture.open_driver("ann")
    with pytest.raises(TriageError, match="admins"):
        update_audit(ann)
    ann.review.record_bulk_decision([0], Verdict.APPROVED, [f"{REASON_PREFIX}1"])
    (rejection,) = ann.sync_decisions().team.store.list_rejections()
    assert rejection.reason == "Only an admin can fast-track."


def test_second_admin_sees_same_sample_and_late_errors(team_fixture, ada):
    ada.team.server.add_member("cy", is_admin=True)
    ann, bo, cy = map(team_fixture.open_driver, ("ann", "bo", "cy"))
    first = update_audit(ada)
    assert update_audit(cy).audit.rounds == first.audit.rounds
    bo.review.record_decision(first.audit_rows[0], Verdict.UNSURE)  # offline
    bo.review.undo_operation()
    ann.review.decide_each(first.audit_rows, Verdict.APPROVED)
    ann.sync_decisions()
    second = update_audit(cy)
    assert second.error_count == 0
    bo.sync_decisions()
    third = update_audit(ada)
    assert third.error_count == 1
    assert third.audit.rounds[: second.round_count] == second.audit.rounds


def test_approval_is_one_step_that_closes_double_reviews(team_fixture, ada):
    team_fixture.publish_batch(make_loaded_batch(ROW_COUNT), double_review_fraction=1)
    ann = team_fixture.open_driver("ann")
    rows = complete_audit(ada, ann).eligible_rows
    assert len(rows) and not set(rows) & set(list_served_rows(team_fixture, "bo"))
    approve_lane(ada)
    assert (ann.sync_decisions().review.statuses[rows] == ReviewStatus.APPROVED).all()
    assert ann.team.team_config.is_auditing_by_batch == {}
    assert not set(rows) & set(list_served_rows(team_fixture, "bo"))
    ada.review.undo_operation()
    update_audit(ada)
    assert set(rows) <= set(list_served_rows(team_fixture, "bo"))


def test_approval_never_overwrites_a_decision(team_fixture, ada, monkeypatch):
    ann = team_fixture.open_driver("ann")
    rows = complete_audit(ada, ann).eligible_rows
    ann.review.record_decision(rows[0], Verdict.SENT_BACK)
    record_bulk_decision = ada.review.record_bulk_decision

    def record_after_ann(*arguments, **options):
        ann.sync_decisions()
        record_bulk_decision(*arguments, **options)

    monkeypatch.setattr(ada.review, "record_bulk_decision", record_after_ann)
    with pytest.raises(TriageError, match=r"Nothing was approved.*decided meanwhile"):
        approve_lane(ada)
    assert (ada.review.statuses[rows[1:]] == ReviewStatus.TO_REVIEW).all()
    ann.review.record_decision(rows[1], Verdict.SENT_BACK)  # offline
    monkeypatch.delattr(ada.review, "record_bulk_decision")
    assert approve_lane(ada).fast_tracked_rows.tolist() == rows[1:].tolist()
    ann.sync_decisions()
    expected = [ReviewStatus.SENT_BACK, ReviewStatus.DISPUTED, ReviewStatus.APPROVED]
    assert ada.sync_decisions().review.statuses[rows[:3]].tolist() == expected
