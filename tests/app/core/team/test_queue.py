import time
from queue import SimpleQueue

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.loaded_batches import make_loaded_batch
from tests.support.postgres import get_skip_reason
from triage_app.core import agreement
from triage_app.core.dashboard.summary import compute_dashboard
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.retraining.dataset import TrainingSources, assemble_dataset
from triage_app.core.team import open_team_client
from triage_app.core.verdicts import ReviewStatus, Verdict
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS

if not get_skip_reason():
    from triage_app.core.storage import postgres
    from triage_app.core.team import leases, replication, sync_worker
    from triage_app.core.team.sync_worker import SyncWorker

APPROVED, SENT_BACK = Verdict.APPROVED, Verdict.SENT_BACK
SET_LEASE_DURATION_SQL = (
    "CREATE OR REPLACE FUNCTION lease_duration() RETURNS interval RETURN interval '{}'"
)


def test_claim_returns_best_unleased_row(team_fixture):
    team_fixture.publish_batch()
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    ranked_rows = ann.ranked_rows
    assert [ann.claim_next_row(), bo.claim_next_row()] == ranked_rows[:2]
    ann.review.record_decision(ranked_rows[0], APPROVED)
    assert ann.claim_next_row() == ranked_rows[2]
    ann.renew_leases()  # the prefetched row, and the row with an unsent decision
    assert bo.claim_next_row() == ranked_rows[4]  # skips bo's current row
    bo.renew_leases(is_releasing=True)
    assert team_fixture.open_driver("cy").claim_next_row() == ranked_rows[1]


def test_new_leases_are_returned_in_queue_order(team_fixture):
    publication = team_fixture.publish_batch()
    team_fixture.execute_sql("UPDATE queue SET audit_rank = -1 - position")
    server = team_fixture.connect_client("ann").server
    assert server.acquire_leases(publication.id, "client", [], 3, []) == [5, 4, 3]


def test_prefetch_count_follows_decision_rate(team_fixture, monkeypatch):
    team_fixture.publish_batch(make_loaded_batch(20))
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    monkeypatch.setattr(leases, "PREFETCH_SECONDS", 3600)
    for expected_row in ann.ranked_rows[:9]:
        assert ann.claim_next_row() == expected_row
        ann.review.record_decision(expected_row, APPROVED)
    ann.sync_decisions().renew_leases()
    assert bo.claim_next_row() == ann.ranked_rows[9 + leases.MAX_PREFETCH_COUNT]
    assert [ann.lease_manager.advance_to_next_row() for _ in range(2)] == ann.ranked_rows[9:11]
    monkeypatch.setattr(leases, "PREFETCH_SECONDS", 0)
    ann.renew_leases()  # retains the current row and one prefetched row
    assert team_fixture.execute_sql("SELECT count(*) FROM queue WHERE desk LIKE 'ann/%'") == [(2,)]


def test_skipped_row_is_offered_last(team_fixture):
    team_fixture.publish_batch(make_loaded_batch(2))
    ann = team_fixture.open_driver("ann")
    first, second = ann.claim_next_row(), ann.claim_next_row()
    ann.review.record_decision(second, APPROVED)
    assert [ann.claim_next_row(), ann.lease_manager.is_exhausted, ann.claim_next_row()] == [
        None,
        False,
        first,
    ]
    ann.review.record_decision(first, APPROVED)
    assert [ann.claim_next_row(), ann.lease_manager.is_exhausted] == [None, True]


def test_lease_expires_unless_renewed_or_server_restarted(team_fixture):
    team_fixture.publish_batch()
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    top_row = ann.claim_next_row()
    team_fixture.execute_sql("UPDATE queue SET renewed = renewed - interval '1 day'")
    team_fixture.execute_sql(
        SET_LEASE_DURATION_SQL.format("12 hours")
    )  # longer than the server has been up
    assert bo.claim_next_row() != top_row
    uptime = team_fixture.execute_sql("SELECT now() - pg_postmaster_start_time()")[0][0]
    team_fixture.execute_sql(SET_LEASE_DURATION_SQL.format(f"{uptime.total_seconds()} seconds"))
    assert team_fixture.open_driver("cy").claim_next_row() == top_row
    ann.renew_leases()
    assert ann.lease_manager.is_contested
    assert bo.claim_next_row() != top_row


def test_idle_client_releases_leases(team_fixture, monkeypatch):
    team_fixture.publish_batch()
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    top_row = ann.claim_next_row()
    with monkeypatch.context() as patch:
        patch.setattr(leases, "IDLE_TIMEOUT_SECONDS", 0)
        ann.renew_leases()
    assert bo.claim_next_row() == top_row


def test_undo_and_clear_requeue_application(team_fixture):
    team_fixture.publish_batch()
    ann, ada = team_fixture.open_driver("ann"), team_fixture.open_driver("ada")
    ann.review.record_bulk_decision(range(6), APPROVED)
    ann.sync_decisions()
    assert ada.sync_decisions().claim_next_row() is None
    ada.review.clear_decision(ada.review.get_decision(3))
    assert ada.sync_decisions().claim_next_row() == 3
    ann.sync_decisions().review.undo_operation()
    assert (
        ann.sync_decisions().team.server.count_pending_applications(ann.batch.publication.id) == 6
    )


def test_undo_keeps_other_reviewers_decision(team_fixture):
    team_fixture.publish_batch()
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    ann.review.record_decision(0, APPROVED)
    bo.review.record_decision(0, SENT_BACK)
    bo.sync_decisions()
    assert ann.get_visible_decision(0) == bo.get_visible_decision(0) == ("ann", APPROVED)
    assert team_fixture.execute_sql("SELECT count(*) FROM versions") == [(1,)]
    ann.review.undo_operation()
    assert ann.get_visible_decision(0) == bo.get_visible_decision(0) == ("bo", SENT_BACK)
    assert ann.team.server.count_pending_applications(ann.batch.publication.id) == 5


def list_dashboard_reviewers(driver):
    review, queue = driver.sync_decisions().review, ReviewQueue(driver.batch.scored_batch)
    queue.statuses, queue.decision_columns = review.statuses, review.decision_columns
    return list(compute_dashboard(queue, review).counts_by_reviewer)


def test_double_review_is_hidden_until_resolved(team_fixture):
    team_fixture.publish_batch(make_loaded_batch(1), double_review_fraction=1)
    ann, bo, cy, ada = map(team_fixture.open_driver, ["ann", "bo", "cy", "ada"])
    ann.review.record_decision(ann.claim_next_row(), APPROVED, note="quokka")
    assert ann.sync_decisions().claim_next_row() is None
    ann.renew_leases()
    assert (ada.get_visible_decision(0), ada.claim_next_row()) == (("ann", APPROVED), None)
    for table in ("applications", "versions", "contents", "decisions", "entries"):
        assert team_fixture.execute_sql(f"SELECT * FROM {table}", "bo") == []

    assert (bo.get_visible_decision(0), bo.claim_next_row()) == (None, 0)
    bo.review.record_decision(0, APPROVED)
    bo.sync_decisions().review.undo_operation()
    assert bo.get_visible_decision(0) is None
    bo.review.record_decision(0, SENT_BACK)
    assert [driver.get_visible_decision(0) for driver in (bo, ann, cy)] == [
        ("bo", SENT_BACK),
        ("ann", APPROVED),
        ("bo", SENT_BACK),
    ]
    assert cy.claim_next_row() is None
    assert list(map(list_dashboard_reviewers, (bo, ann, cy))) == [["bo"], ["ann"], ["ann", "bo"]]

    store = ada.sync_decisions().team.store
    (disagreement,) = agreement.build_agreement_report(store).disagreements
    with pytest.raises(TriageError, match="admins"):
        agreement.resolve_disagreement(cy.team.store, disagreement, "", APPROVED)
    agreement.resolve_disagreement(store, disagreement, "", APPROVED)
    assert [driver.get_visible_decision(0) for driver in (ada, ann, bo, cy)] == [
        ("ada", APPROVED)
    ] * 4
    assert list_dashboard_reviewers(bo) == ["ann", "bo"]
    assert assemble_dataset(
        TrainingSources(include_decisions=True), None, NULL_PROGRESS
    ).labelled_batch.labels.tolist() == [1]


def test_changed_application_is_requeued_in_newer_batch(team_fixture):
    team_fixture.publish_batch(make_loaded_batch(3, name="old.csv"))
    ann = team_fixture.open_driver("ann")
    ann.review.record_bulk_decision([0, 1], SENT_BACK)
    ann.sync_decisions()
    team_fixture.publish_batch(
        make_loaded_batch(4, name="new.csv", title=["Title 0", "Better", "Title 2", "New"])
    )
    bo = team_fixture.open_driver("bo", "new.csv")
    assert bo.review.statuses.tolist() == [ReviewStatus.SENT_BACK, ReviewStatus.CHANGED, 0, 0]
    assert bo.review.compute_diffs(1)
    bo.review.record_bulk_decision([1, 2], APPROVED)
    assert bo.sync_decisions().team.server.count_pending_applications(bo.batch.publication.id) == 1
    assert not bo.team.store.list_rejections()


def test_push_is_idempotent_after_lost_response(team_fixture, monkeypatch):
    team_fixture.publish_batch()
    ann, send = team_fixture.open_driver("ann"), replication._insert_operations
    ann.review.record_decision(0, APPROVED)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(replication, "_insert_operations", lambda *parts: send(*parts) or 1 / 0)
        ann.sync_decisions()
    assert ann.team.store.count_unsent_operations() == 1
    ann.review.record_decision(1, APPROVED)  # in one page with the delivered operation
    assert ann.sync_decisions().team.store.count_unsent_operations() == 0
    assert not ann.team.store.list_rejections()
    assert team_fixture.execute_sql("SELECT count(*) FROM entries") == [(2,)]


def test_idle_writer_is_disconnected(team_fixture, monkeypatch):
    team_fixture.publish_batch()
    ann = team_fixture.open_driver("ann")
    ann.review.record_decision(0, APPROVED)
    monkeypatch.setattr(
        postgres, "TRANSACTION_SETUP_SQL", postgres.TRANSACTION_SETUP_SQL.replace("20s", "300ms")
    )
    with (
        pytest.raises(postgres.ServerUnavailableError),
        team_fixture.connect_client("bo").server.open_write_transaction(),
    ):
        assert ann.sync_decisions().team.store.count_unsent_operations() == 0


def test_sync_resends_operations_to_restored_server(team_fixture):
    team_fixture.publish_batch()
    ann = team_fixture.open_driver("ann")
    ann.review.record_decision(0, APPROVED)
    ann.sync_decisions().review.record_decision(1, APPROVED)
    ann.sync_decisions()
    team_fixture.execute_sql(
        "DELETE FROM entries WHERE number = 2; DELETE FROM steps WHERE number = 2"
    )
    ann.sync_decisions()
    assert team_fixture.open_driver("bo").review.statuses.tolist() == [1, 1, 0, 0, 0, 0]


@pytest.fixture
def start_worker(team_fixture, monkeypatch):
    """Starts a driver's `SyncWorker`; returns it and a function that waits for a status."""
    monkeypatch.setattr(sync_worker, "SYNC_INTERVAL_SECONDS", 0.02)

    def start_sync_worker(driver):
        statuses = SimpleQueue()
        worker = SyncWorker(driver.team, statuses.put, driver.lease_manager)
        team_fixture.stack.callback(worker.join_thread)
        team_fixture.stack.callback(worker.stop)

        def wait_until(predicate):
            deadline = time.monotonic() + 30
            while not predicate(status := statuses.get(timeout=30)):
                assert time.monotonic() < deadline, status
            return status

        return worker, wait_until

    return start_sync_worker


def test_sync_worker_recovers_from_outage(team_fixture, start_worker):
    team_fixture.publish_batch()
    ann = team_fixture.open_driver("ann")
    worker, wait_until = start_worker(ann)
    wait_until(lambda _: ann.lease_manager.next_row is not None)
    row = ann.lease_manager.advance_to_next_row()
    with team_fixture.server.simulate_outage():
        ann.review.record_decision(row, APPROVED)
        wait_until(
            lambda status: status.unsent_count == 1 and "cannot be reached" in status.error_message
        )
        with open_team_client() as reopened:
            assert (
                reopened.open_publication(reopened.find_publication(None)).review_service.statuses[
                    row
                ]
                == ReviewStatus.APPROVED
            )
    wait_until(lambda status: not status.unsent_count and not status.error_message)
    worker.stop()
    assert worker.join_thread(30)
    assert team_fixture.execute_sql("SELECT reviewer FROM decisions") == [("ann",)]
    assert team_fixture.execute_sql("SELECT * FROM queue WHERE desk IS NOT NULL") == []


def test_offline_guesses_do_not_collide(team_fixture):
    team_fixture.publish_batch(make_loaded_batch(30))
    drivers = [team_fixture.open_driver(login) for login in ("ann", "bo", "cy")]
    claimed_rows = [driver.claim_next_row() for driver in drivers]
    for driver in drivers * 4:
        claimed_rows.append(
            driver.lease_manager.guess_next_row(list(driver.team.team_config.is_admin_by_login))
        )
        driver.review.record_decision(claimed_rows[-1], APPROVED)
    assert len(set(claimed_rows)) == 15


def test_rejected_operation_is_reported_and_does_not_block(team_fixture, start_worker):
    team_fixture.publish_batch()
    ada, ann = team_fixture.open_driver("ada"), team_fixture.open_driver("ann")
    ann.review.record_decision(0, APPROVED)
    ann.sync_decisions()
    ada.team.server.add_member("bo", is_admin=True)
    bo = team_fixture.open_driver("bo")
    bo.review.record_decision(0, SENT_BACK, ["Vague"], "Which books?")
    bo.review.record_decision(1, SENT_BACK)
    ada.team.server.add_member("bo", is_admin=False)
    _, wait_until = start_worker(bo)
    status = wait_until(lambda status: not status.unsent_count)
    (rejection,) = status.rejections
    assert rejection.description == "“p0”: sent back; Vague; Which books?"
    assert "Only an admin" in rejection.reason
    assert bo.review.statuses[:2].tolist() == [ReviewStatus.APPROVED, ReviewStatus.SENT_BACK]
    bo.team.store.dismiss_rejection(rejection)
    wait_until(lambda status: not status.rejections)


ACTIONS = st.tuples(
    st.sampled_from(["ada", "ann", "bo"]),
    st.sampled_from(["decide", "decide", "bulk", "clear", "undo", "redo", "sync", "sync"]),
    st.integers(0, 1),
)


def test_replicas_and_queue_converge(team_fixture):
    team_fixture.publish_batch(make_loaded_batch(2))
    drivers = {login: team_fixture.open_driver(login) for login in ("ada", "ann", "bo")}

    @settings(max_examples=10, suppress_health_check=list(HealthCheck))
    @given(st.lists(ACTIONS, min_size=5, max_size=12))
    def check_convergence(actions):
        for login, action, row in actions:
            review = drivers[login].review
            try:
                match action:
                    case "decide":
                        review.record_decision(row, SENT_BACK)
                    case "bulk":
                        review.record_bulk_decision([0, 1], APPROVED)
                    case "clear" if review.get_decision(row):
                        review.clear_decision(review.get_decision(row))
                    case "undo" | "redo":
                        getattr(review, f"{action}_operation")()
                    case "sync":
                        drivers[login].sync_decisions()
            except TriageError as error:
                assert "only an admin" in str(error)
        for driver in [*drivers.values()] * 2:
            assert not driver.sync_decisions().team.store.list_rejections()
        decision_sets = {
            tuple(map(driver.review.get_decision, (0, 1))) for driver in drivers.values()
        }
        assert len(decision_sets) == 1
        pending_rows = np.flatnonzero(drivers["ada"].review.statuses == 0).tolist()
        assert [
            row
            for (row,) in team_fixture.execute_sql(
                "SELECT position FROM queue WHERE open ORDER BY 1"
            )
        ] == pending_rows

    check_convergence()
