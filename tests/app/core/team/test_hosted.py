"""A team behind a transaction pooler, with TLS, as on a hosted PostgreSQL service."""

import os
from types import SimpleNamespace

import pytest

from tests.support import pgbouncer
from tests.support.pgbouncer import ALIAS_LOGIN
from tests.support.postgres import get_password
from triage_app.core.team import open_team_client
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

psycopg = pytest.importorskip("psycopg")
connection = pytest.importorskip("triage_app.core.team.connection")
TeamClient = pytest.importorskip("triage_app.core.team.client").TeamClient
pytestmark = pytest.mark.skipif(
    not pgbouncer.EXECUTABLE and os.environ.get("CI") != "true", reason="PgBouncer is not installed"
)


@pytest.fixture
def pooler(team_fixture):
    logins = ("ada", "ann", "bo")
    with pgbouncer.run_pgbouncer(team_fixture.server, team_fixture.database, logins) as running:
        team_fixture.get_url = running.get_url
        yield running


def connect(url, password=None):
    address, _ = connection.parse_url(url)
    with connection.open_connection(address, password or get_password(address["user"])) as opened:
        return opened.pgconn.ssl_in_use


def test_review_through_transaction_pooler(team_fixture, pooler):
    team_fixture.publish_batch()
    drivers = [team_fixture.open_driver(login) for login in ("ann", "bo")]
    rows = []
    for driver in drivers * 3:
        rows.append(driver.claim_next_row())
        driver.review.record_decision(rows[-1], Verdict.APPROVED)
        driver.sync_decisions()
    assert sorted(rows) == list(range(6))
    assert drivers[0].get_visible_decision(rows[-1]) == ("bo", Verdict.APPROVED)


def test_founding_admin_is_named_by_the_server(team_fixture, pooler):
    team_fixture.execute_sql("DROP SCHEMA triage CASCADE")
    url = pooler.get_url(ALIAS_LOGIN)
    TeamClient.join_team(url, get_password(ALIAS_LOGIN), initialize=True).close()
    with open_team_client() as client:
        client.sync_with_server()
        assert (client.login, client.is_admin) == ("ada", True)


def test_certificate_is_verified_against_the_ca_bundle(pooler, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert connect(
        pooler.get_url("ann", f"sslmode=verify-full&sslrootcert={pooler.certificate_path}")
    )
    with pytest.raises(TriageError, match="could not prove who it is"):
        connect(pooler.get_url("ann", "sslrootcert=system"))
    monkeypatch.setattr(connection.certifi, "where", lambda: str(pooler.certificate_path))
    assert connect(pooler.get_url("ann", "sslrootcert=system"))
    assert connect(pooler.get_url("ann", "sslmode=verify-full"))
    with pytest.raises(TriageError, match="could not prove who it is"):
        connect(pooler.get_url("ann", "sslrootcert=system&sslmode=require", host="127.0.0.1"))


def test_channel_binding_is_passed_to_the_driver(pooler):
    assert connect(pooler.get_url("ann", "sslmode=require&channel_binding=prefer"))
    with pytest.raises(TriageError, match="does not offer the channel binding"):
        connect(pooler.get_url("ann", "sslmode=disable&channel_binding=require"))


def test_pooler_rejects_wrong_password(pooler):
    with pytest.raises(connection.AuthenticationError):
        connect(pooler.get_url("ann"), "wrong")


@pytest.mark.parametrize(
    ("message", "is_rejected_password"),
    [
        ("FATAL:  Passwort-Authentifizierung für Benutzer »ann« fehlgeschlagen", True),
        ('ВАЖНО:  пользователь "ann" не прошёл проверку подлинности (по паролю)', True),
        ("FATAL:  la autentificación falló para el usuario «ann»", True),
        ("FATAL:  Datenbank »triage« existiert nicht", False),
        ('FATAL:  too many connections for role "ann"', False),
    ],
)
def test_wrong_password_is_recognised_in_any_language(monkeypatch, message, is_rejected_password):
    def fail(**_):
        pgconn = SimpleNamespace(needs_password=False, used_password=True)
        raise psycopg.OperationalError(f"connection failed: {message}", pgconn=pgconn)

    monkeypatch.setattr(psycopg, "connect", fail)
    with pytest.raises(TriageError) as raised:
        connect("ann@localhost/triage")
    assert isinstance(raised.value, connection.AuthenticationError) == is_rejected_password


def test_refused_login_creation_says_what_to_do(team_fixture):
    team_fixture.connect_client("ada").server.add_member("ann", is_admin=True)
    with pytest.raises(TriageError, match="add it without --new"):
        team_fixture.connect_client("ann").server.add_member("dee", password="secret")
