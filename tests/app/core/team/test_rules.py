"""What the database itself enforces, tried with plain SQL as ordinary logins."""

import pytest

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.checks.rules import CustomRule, RuleSet
from triage_app.core.storage import SendBackReason
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

format_operation_insert = (
    "INSERT INTO steps (id, action, reviewer, at, target) VALUES ('s', '{}', '{}', 0, {});"
).format
format_decision_insert = (
    "INSERT INTO decisions SELECT 'd', version, batch, '{}', note, '{}', model, '{}', decided_at, "
    "blind, bulk, score FROM decisions;"
).format
format_entry_insert = (
    "INSERT INTO entries (step, application, decision, previous) "
    "SELECT {}, application, {}, {} FROM entries;"
).format
ANN_OPERATION_ID = "(SELECT step FROM entries)"
TABLES = ["applications", "versions", "contents", "decisions", "steps", "entries", "batches"]
FORBIDDEN = [
    ("bo", format_decision_insert("approved", "ann", "[]"), "own name"),
    ("ada", format_decision_insert("approved", "ann", "[]"), "own name"),
    ("bo", format_operation_insert("decide", "ann", "NULL"), "own name"),
    ("bo", format_operation_insert("resolve", "bo", "NULL"), "Only an admin"),
    ("bo", format_operation_insert("erase", "bo", "NULL"), "check constraint"),
    ("bo", format_decision_insert("maybe", "bo", "[]"), "check constraint"),
    ("bo", format_decision_insert("approved", "bo", "[1]"), "check constraint"),
    ("bo", format_entry_insert("step", "NULL", "decision"), "your own steps"),
    (
        "bo",
        format_operation_insert("decide", "bo", "NULL")
        + format_entry_insert("'s'", "decision", "NULL"),
        "own name",
    ),
    (
        "bo",
        format_operation_insert("clear", "bo", "NULL")
        + format_entry_insert("'s'", "NULL", "decision"),
        "Only an admin",
    ),
    (
        "bo",
        format_operation_insert("undo", "bo", ANN_OPERATION_ID)
        + format_entry_insert("'s'", "NULL", "decision"),
        "your own steps",
    ),
    ("ann", "UPDATE decisions SET verdict = 'unsure'", "permission denied"),
    ("ann", "DELETE FROM entries", "permission denied"),
    ("ann", "TRUNCATE entries", "permission denied"),
    ("ann", "INSERT INTO entries (number) VALUES (0)", "permission denied"),
    ("bo", "UPDATE members SET admin = true", "permission denied"),
    ("bo", "DELETE FROM publications", "permission denied"),
    ("bo", "SELECT * FROM double_review_salt", "permission denied"),
    ("bo", "SELECT is_hidden_version('v')", "permission denied"),
    ("bo", "SELECT terminate_transactions('zed')", "Only an admin"),
    ("ada", "SELECT terminate_transactions('bo')", "still a member"),
    ("bo", "SELECT record_erasure('e', '{}', NULL, '{}')", "Only an admin"),
    ("bo", "SELECT remove_queue_rows('b', '{}')", "Only an admin"),
    ("bo", "SELECT delete_text('{}')", "permission denied"),
    (
        "bo",
        format_decision_insert("approved", "bo", "[]").replace("score", "'NaN'"),
        "check constraint",
    ),
    (
        "bo",
        format_operation_insert("decide", "bo", "NULL").replace(" 0,", " 'NaN',"),
        "check constraint",
    ),
    ("bo", "SELECT * FROM queue", "permission denied"),
    ("bo", "SELECT * FROM doubles", "permission denied"),
    ("bo", "SELECT * FROM active_decisions", "permission denied"),
    ("bo", "INSERT INTO members VALUES ('zed', true)", "permission denied"),
    ("bo", "INSERT INTO policies VALUES ('reasons', '[]')", "permission denied"),
    ("bo", "INSERT INTO pieces VALUES ('f', 0, '')", "permission denied"),
    ("bo", "SELECT enqueue('b', '{}', '{}', '{}', 0)", "Only an admin"),
    ("bo", "SELECT rerank('b', '{}')", "Only an admin"),
    ("zed", format_operation_insert("decide", "zed", "NULL"), "row-level security"),
    ("zed", "SELECT hold('b', 'w', '{}', 1, '{}')", "not a member"),
]


@pytest.fixture
def ann(team_fixture):
    team_fixture.publish_batch()
    driver = team_fixture.open_driver("ann")
    driver.review.record_decision(0, Verdict.APPROVED)
    return driver.sync_decisions()


def test_database_rejects_forbidden_statements(team_fixture, ann):
    import psycopg

    for login, statement, message in FORBIDDEN:
        with pytest.raises(psycopg.Error, match=message):
            team_fixture.execute_sql(statement, login)
    for table in [*TABLES, "members", "pieces", "publications", "policies", "waiting"]:
        assert team_fixture.execute_sql(f"SELECT 1 FROM {table}", "bo")
        assert team_fixture.execute_sql(f"SELECT 1 FROM {table}", "zed") == []


def test_client_rejects_admin_operations_for_reviewer(team_fixture, ann):
    from triage_app.core.team.publishing import publish_batch, withdraw_batch

    bo = team_fixture.open_driver("bo")
    review, decision = bo.review, bo.review.get_decision(0)
    review.reviewer = "ann"
    for attempt in (
        lambda: review.record_decision(0, Verdict.SENT_BACK),
        lambda: review.clear_decision(decision),
        lambda: bo.team.store.set_checklist(["Mine"]),
        lambda: bo.team.store.set_rules(RuleSet(disabled=("cash",))),
        lambda: bo.team.server.add_member("zed"),
        lambda: publish_batch(bo.team, make_loaded_batch()),
        lambda: withdraw_batch(bo.team, bo.batch.publication),
    ):
        with pytest.raises(TriageError, match="admin"):
            attempt()
    with pytest.raises(TriageError, match="ann's name"):
        review.edit_note(decision, "Mine")
    with pytest.raises(TriageError, match="cannot erase"):
        review.erase_applications({decision.application_key})
    assert bo.team.store.count_unsent_operations() == 0
    review.record_decision(1, Verdict.APPROVED)
    assert bo.get_visible_decision(1) == ("bo", Verdict.APPROVED)


def test_member_receives_rules_and_cannot_overwrite_them(team_fixture):
    import psycopg

    rules = RuleSet(disabled=("spelling",), custom=(CustomRule(name="Drones", phrases=("drone",)),))
    member = team_fixture.connect_client("bo")
    team_fixture.connect_client("ada").store.set_rules(rules)
    with (
        team_fixture.server.connect(team_fixture.database, "bo") as connection,
        pytest.raises(psycopg.errors.InsufficientPrivilege),
    ):
        connection.execute("DELETE FROM triage.policies WHERE name = 'rules'")
    member.sync_with_server()
    assert member.store.get_rules() == rules


def test_late_decision_cannot_replace_resolution(team_fixture, ann):
    bo = team_fixture.open_driver("bo")
    bo.review.record_decision(1, Verdict.APPROVED)
    ada = team_fixture.open_driver("ada")
    ada.review.record_decision(1, Verdict.SENT_BACK)
    ada.sync_decisions()
    team_fixture.execute_sql("UPDATE steps SET action = 'resolve' WHERE reviewer = 'ada'")
    assert bo.get_visible_decision(1) == ("ada", Verdict.SENT_BACK)
    assert "already settled" in bo.team.store.list_rejections()[0].reason


def test_removed_member_keeps_unsent_operations(team_fixture, ann):
    ada = team_fixture.connect_client("ada")
    ann.review.record_decision(1, Verdict.APPROVED)
    ada.server.remove_member("ann")
    for attempt in (ann.team.sync_with_server, ann.team.push_changes):
        with pytest.raises(TriageError, match=r"not a member|does not let"):
            attempt()
    ada.server.add_member("ann")
    assert ann.team.store.count_unsent_operations() == 1
    assert ann.sync_decisions().team.store.count_unsent_operations() == 0
    with pytest.raises(TriageError, match="another admin"):
        ada.server.remove_member("ada")


def test_reasons_and_checklist_are_shared(team_fixture):
    ada, bo = team_fixture.connect_client("ada"), team_fixture.connect_client("bo")
    ada.store.set_send_back_reasons([SendBackReason("Late", "Too late.")])
    bo.sync_with_server()
    assert (
        ada.store.get_send_back_reasons()
        == bo.store.get_send_back_reasons()
        == [SendBackReason("Late", "Too late.")]
    )
    assert len(bo.store.get_checklist()) > 1


@pytest.mark.parametrize(
    "upgrade", ["UPDATE team SET format = format + 1", "UPDATE alembic_version SET version_num = 9"]
)
def test_newer_database_is_rejected_before_push(team_fixture, ann, upgrade):
    ann.review.record_decision(1, Verdict.APPROVED)
    team_fixture.execute_sql(upgrade)
    with pytest.raises(TriageError, match="newer Triage"):
        ann.team.sync_with_server()
    assert ann.team.store.count_unsent_operations() == 1
