"""What a member's own SQL cannot do to other people's decisions, data and locks."""

import json
from collections import Counter

import numpy as np
import pytest

from tests.support.loaded_batches import make_loaded_batch
from tests.support.postgres import get_password
from triage_app.core.agreement.report import build_agreement_report
from triage_app.core.queue.sampling import sample_rows
from triage_app.core.retraining.decisions import load_training_decisions
from triage_app.core.review.erasure import build_plan
from triage_app.core.storage.contents import is_valid_content, iter_contents
from triage_app.core.storage.tables import contents_table
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

FORGE_VERSION = """
    INSERT INTO versions (id, application, text) SELECT 'v', application, text FROM versions;
    INSERT INTO decisions (id, version, batch, verdict, note, reviewer, model, reasons, decided_at,
        blind, bulk)
    SELECT 'd', 'v', id, 'unsure', '', 'bo', '', '[]', 0, false, false FROM batches;
    INSERT INTO steps (id, action, reviewer, at) VALUES ('s', 'decide', 'bo', 0);
    INSERT INTO entries (step, application, decision, previous)
    SELECT 's', application, 'd', {previous} FROM entries;
"""
MALFORMED_FIELDS = [
    {"title": None},
    {"cart": ["x"]},
    {"total_cost": "1"},
    {"total_cost": 1e300},
    {"submitted": "today"},
    {"submitted": [1]},
    {"submitted": 1e14},
    {"lines": {}},
    {"lines": ["abc"]},
    {"lines": [["x", 1]]},
    {"lines": [["x", "1", 2]]},
    {"lines": [["x", 1e30, 1e30]]},
    {"extra_numbers": []},
    {"extra_numbers": {"extra_a": "x"}},
    {"extra_a": 1},
    {"other": {}},
]


def decide_first_row(team_fixture, login):
    team_fixture.publish_batch()
    driver = team_fixture.open_driver(login)
    driver.review.record_decision(0, Verdict.APPROVED)
    return driver.sync_decisions()


@pytest.mark.parametrize(
    ("login", "previous", "message"),
    [
        ("ann", "decision", "Only an admin"),
        ("ada", "decision", "Only an admin"),
        ("ada", "NULL", "another version"),
    ],
)
def test_forged_version_cannot_replace_decision(team_fixture, login, previous, message):
    import psycopg

    driver = decide_first_row(team_fixture, login)
    if login == "ada":
        team_fixture.execute_sql("UPDATE steps SET action = 'resolve'")
    with pytest.raises(psycopg.Error, match=message):
        team_fixture.execute_sql(FORGE_VERSION.format(previous=previous), "bo")
    assert driver.get_visible_decision(0) == (login, Verdict.APPROVED)


def test_repeated_undo_cannot_restore_changed_decision(team_fixture):
    import psycopg

    ann = decide_first_row(team_fixture, "ann")
    team_fixture.publish_batch(make_loaded_batch(6, project=["Revised."] * 6))
    bo = team_fixture.open_driver("bo")
    bo.review.record_decision(0, Verdict.UNSURE)
    bo.review.undo_operation()
    assert bo.get_visible_decision(0) == ("ann", Verdict.APPROVED)
    ann.sync_decisions().review.replace_decision(ann.review.get_decision(0), Verdict.SENT_BACK)
    ann.sync_decisions()
    repeat_undo = (
        "INSERT INTO entries (step, application, decision, previous) "
        "SELECT step, application, decision, previous FROM entries "
        "WHERE step = (SELECT id FROM steps WHERE action = 'undo')"
    )
    with pytest.raises(psycopg.Error, match="Only an admin"):
        team_fixture.execute_sql(repeat_undo, "bo")
    assert bo.get_visible_decision(0) == ("ann", Verdict.SENT_BACK)


def test_server_and_client_reject_same_malformed_contents(team_fixture):
    import psycopg

    (valid,) = iter_contents(make_loaded_batch(1, [(0, "Pens", 2, None)]).batch, np.arange(1))
    accepted = [valid, valid | {"project": "A \0 and a \\u0000", "submitted": None}]
    rejected = [{}, [], None, "text", *(valid | fields for fields in MALFORMED_FIELDS)]
    insert = "INSERT INTO contents VALUES (%s, '', %s)"
    decide_first_row(team_fixture, "ann")
    options = {"autocommit": True, "options": "-c search_path=triage"}
    with team_fixture.server.connect(team_fixture.database, "bo", **options) as connection:
        for index, content in enumerate(accepted + rejected):
            connection.execute(
                "INSERT INTO versions (id, application, text) SELECT %s, id, '' FROM applications",
                [str(index)],
            )
            assert is_valid_content(content) == (content in accepted), content
            if content in accepted:
                connection.execute(insert, [str(index), json.dumps(content)])
            else:
                with pytest.raises(psycopg.errors.CheckViolation):
                    connection.execute(insert, [str(index), json.dumps(content)])


def test_retraining_skips_malformed_format_1_content(team_fixture):
    ada = decide_first_row(team_fixture, "ada")
    with ada.team.store.database.open_write_transaction() as connection:
        connection.execute(contents_table.update().values(content={}))
    ada.review.record_decision(1, Verdict.SENT_BACK)
    store, excluded_counts = ada.team.store, Counter()
    for decided in (load_training_decisions(store, excluded_counts), store.load_decided_batch()):
        assert decided.batch.applications["id"].tolist() == ["p1"]
    assert +excluded_counts == {"with damaged text": 1}


@pytest.mark.parametrize("content", [{"title": 1}, ["text"], "text"])
def test_readers_skip_malformed_format_1_content(team_fixture, content):
    team_fixture.publish_batch(double_review_fraction=1)
    for login, verdict in (("ann", Verdict.APPROVED), ("bo", Verdict.SENT_BACK)):
        driver = team_fixture.open_driver(login)
        driver.review.record_decision(0, verdict)
        driver.sync_decisions()
    store = team_fixture.open_driver("ada").team.store
    (disagreement,) = build_agreement_report(store).disagreements
    assert disagreement.load_content(store)["id"] == "p0"

    with store.database.open_write_transaction() as connection:
        connection.execute(contents_table.update().values(content=content))
    assert disagreement.load_content(store) is None
    plan = build_plan(store, None, {disagreement.application_key}, {}, set())
    assert [application.source_id for application in plan.applications] == ["p0"]


@pytest.mark.parametrize("requested_count", [0, 10])
def test_leases_are_limited_per_login(team_fixture, requested_count):
    publication = team_fixture.publish_batch(make_loaded_batch(300))
    server = team_fixture.connect_client("bo").server
    for client_id, rows, expected_count in (
        ("first", range(60), 60),
        ("second", range(60, 300), 40),
        ("third", range(100, 300), 0),
    ):
        count = 0 if client_id == "first" else requested_count
        leased_rows = server.acquire_leases(publication.id, client_id, rows, count, [])
        assert len(leased_rows) == expected_count

    # A NULL among the retained rows must not stop the client's earlier leases being released.
    team_fixture.execute_sql(
        f"SELECT hold('{publication.id}', 'first', '{{NULL}}', 1, '{{}}')", "bo"
    )
    assert team_fixture.execute_sql("SELECT count(desk) FROM queue") == [(41,)]
    assert team_fixture.open_driver("ann").claim_next_row() is not None


def test_remove_member_releases_and_revokes_write_lock(team_fixture):
    import psycopg

    ann = decide_first_row(team_fixture, "ann")
    with team_fixture.server.connect(team_fixture.database, "bo") as holder:
        holder.execute("SELECT triage.take_turn()")
        team_fixture.connect_client("ada").server.remove_member("bo")
        with pytest.raises(psycopg.OperationalError):
            holder.execute("SELECT 1")
    assert team_fixture.execute_sql("SELECT pg_has_role('ada', 'bo', 'MEMBER')") == [(False,)]

    for statement in ("SELECT take_turn()", "SELECT FROM team FOR SHARE"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            team_fixture.execute_sql(statement, "bo")
    with pytest.raises(psycopg.Error, match="READ COMMITTED"):
        team_fixture.execute_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT take_turn()", "ann")
    with team_fixture.server.connect(team_fixture.database, "bo") as holder:
        holder.execute("SELECT pg_advisory_lock(hashtext('triage'))")
        ann.review.record_decision(1, Verdict.APPROVED)
        assert ann.sync_decisions().team.store.count_unsent_operations() == 0


def test_remove_member_reports_unterminated_transaction(team_fixture):
    with team_fixture.server.connect(team_fixture.database) as superuser:
        ada = team_fixture.connect_client("ada")
        ada.server.add_member("root")
        superuser.execute("SELECT triage.take_turn()")
        with pytest.raises(
            TriageError, match=rf"pg_terminate_backend\({superuser.info.backend_pid}\)"
        ):
            ada.server.remove_member("root")
    assert "root" not in ada.server.fetch_team_config().is_admin_by_login


def test_table_lock_requires_current_admin(team_fixture):
    import psycopg

    from triage_app.core.team.client import TeamClient

    ada = team_fixture.connect_client("ada")
    for login in ("ann", "bo"):
        ada.server.add_member(login, is_admin=True)
    with TeamClient.join_team(team_fixture.get_url("ann"), get_password("ann")) as ann:
        ann.server.remove_member("bo")
        ann.store.set_checklist(["By a second admin"])
    tables = team_fixture.execute_sql("SELECT tablename FROM pg_tables WHERE schemaname = 'triage'")
    for login in ("bo", "cy"):
        with team_fixture.server.connect(team_fixture.database, login) as connection:
            for (table,) in tables:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    connection.execute(f"LOCK TABLE triage.{table} IN SHARE MODE")
                connection.rollback()


def test_double_review_sample_is_stable_and_independent_of_blind_sample(team_fixture):
    def publish_with_salt(salt_digit):
        team_fixture.execute_sql(f"UPDATE double_review_salt SET salt = '{salt_digit * 32}'")
        team_fixture.publish_batch(loaded_batch, double_review_fraction=0.25)
        rows = team_fixture.execute_sql("SELECT position FROM queue JOIN doubles USING (version)")
        return {row for (row,) in rows}

    loaded_batch = make_loaded_batch(800)
    double_review_rows = publish_with_salt("1")
    blind = set(np.flatnonzero(sample_rows(loaded_batch.batch, 0.25)).tolist())
    assert len(double_review_rows) == pytest.approx(200, abs=40)
    assert len(double_review_rows & blind) == pytest.approx(50, abs=25)
    assert publish_with_salt("1") == double_review_rows
    team_fixture.execute_sql("DELETE FROM doubles")
    assert len(publish_with_salt("2") & double_review_rows) == pytest.approx(50, abs=25)
