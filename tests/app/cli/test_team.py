import csv
import io
import subprocess
import sys
from traceback import format_exception

import pytest

from tests.support.cli import run_cli
from tests.support.postgres import find_free_port, get_password, use_memory_keyring
from triage_app.cli import team
from triage_app.core.team import Membership, membership, open_team_client
from triage_model.errors import TriageError

BATCH = """\
id,teacher_id,project_title,project_essay_2
p1,t1,Globes,We study maps.
p2,t2,Books,We read.
"""


@pytest.fixture
def run_team(tmp_path, monkeypatch, capsys):
    """A function that runs `triage team ...` and returns its exit status and output."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, password=None):

        monkeypatch.setattr(sys, "stdin", io.StringIO())
        monkeypatch.setattr(sys.stdin, "isatty", lambda: bool(password))
        monkeypatch.setattr(team.typer, "prompt", lambda *_, **__: password)
        return run_cli("team", *arguments), "".join(capsys.readouterr())

    return run_command


@pytest.fixture
def url(postgres):
    with postgres.open_temporary_database() as name:
        yield postgres.get_url(name)


def add_password(url, password):
    return url.replace("@", f":{password}@", 1)


def test_team_lifecycle_from_init_to_export(run_team, postgres, url, tmp_path, triage_home):
    from triage_app.core.verdicts import Verdict

    keyring_entries, password = use_memory_keyring(), get_password("root")
    (tmp_path / "batch.csv").write_text(BATCH)
    assert "not prepared" in run_team("connect", url, password=password)[1]
    assert run_team("init", add_password(url, password))[0] == 0
    assert "prepared already" in run_team("init", url)[1]
    assert run_team("add", "Dee O'Neil", "--new", password="100% :s3cret")[0] == 0
    assert "has no login" in run_team("add", "nobody")[1]
    assert run_team("publish", "batch.csv", "--twice", "0")[0] == 0

    reviewer_url = url.replace("root", "Dee%20O'Neil")
    assert "needs a password" in run_team("connect", reviewer_url)[1]
    assert "did not accept" in run_team("connect", reviewer_url, password="wrong")[1]
    assert "as a reviewer" in run_team("connect", reviewer_url, password="100% :s3cret")[1]
    with open_team_client() as client:
        client.open_publication(client.find_publication(None)).review_service.record_decision(
            1, Verdict.APPROVED
        )
    assert "Unsent steps: 1" in run_team("disconnect")[1]
    assert Membership.load_from_disk() is None and list(keyring_entries.values()) == [password]
    assert "joined no team" in run_team("status")[1]
    run_team("connect", reviewer_url, password="100% :s3cret")
    assert run_team("status")[1].splitlines()[-1].split() == ["batch.csv", "2", "1", "0%"]
    assert "admins" in run_team("publish-model")[1]

    run_team("connect", url)
    assert "Dee O'Neil" in run_team("agreement", "--json")[1]
    assert run_team("export", "-o", "list.csv")[0] == 0
    rows = csv.DictReader(io.StringIO((tmp_path / "list.csv").read_text("utf-8-sig")))
    assert {row["id"]: row["reviewer"] for row in rows} == {"p1": "", "p2": "Dee O'Neil"}
    assert [run_team(*arguments)[0] for arguments in (["remove", "Dee O'Neil"], ["withdraw"])] == [
        0,
        0,
    ]
    written_paths = [postgres.log, *(path for path in triage_home.rglob("*") if path.is_file())]
    assert not [path for path in written_paths if b"s3cret" in path.read_bytes()]

    postgres.execute_sql(url.rpartition("/")[2], "UPDATE team SET format = 99")
    assert "newer Triage" in run_team("status")[1]


def test_password_from_pgpass_without_keyring(run_team, url, tmp_path, monkeypatch):
    import keyring
    from keyring.backends import fail

    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    assert "no unlocked keyring" in run_team("init", url, password=get_password("root"))[1]
    (file := tmp_path / "pgpass").write_text(f"*:*:*:root:{get_password('root')}\n")
    file.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(file))
    assert run_team("init", url)[0] == 0


@pytest.mark.parametrize(
    "password",
    ["s3cret", "a@s3cret", "a/s3cret", "12/s3cret", "%s3cret", "a b s3cret", "?s3cret=1"],
)
def test_url_password_not_in_error(postgres, password):
    from triage_app.core.team.client import TeamClient

    with pytest.raises(TriageError, match=r"cannot be reached|looks like") as error_info:
        TeamClient.join_team(f"postgresql://ann:{password}@127.0.0.1:{find_free_port()}/triage")
    assert "s3cret" not in "".join(format_exception(error_info.value))


def test_remote_host_defaults_to_verify_full(postgres):
    from triage_app.core.team.connection import parse_url

    def get_ssl_mode(address):
        return parse_url(f"postgresql://ann@{address}")[0].get("sslmode")

    assert [get_ssl_mode("db.example/t"), get_ssl_mode("localhost/t")] == ["verify-full", None]
    assert get_ssl_mode("db.example/t?sslmode=require") == "require"


def test_missing_team_extra_error(run_team, monkeypatch):
    monkeypatch.setattr(membership, "find_spec", lambda _: None)
    assert "needs the team extra" in run_team("connect", "postgresql://ann@localhost/triage")[1]


@pytest.mark.slow
def test_local_review_imports_no_team_dependency():
    script = (
        "import sys, triage_app.cli, triage_app.core.review.session, triage_app.core.team as team\n"
        "import triage_app.core.retraining.dataset\n"
        "assert not team.Membership.load_from_disk()\n"
        "assert not {'psycopg', 'keyring'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_erase_applicant_as_admin(run_team, team_fixture, tmp_path):
    (tmp_path / "batch.csv").write_text(f"{BATCH}p3,N/A,Paint,We paint.\np4,N/A,Clay,We sculpt.\n")
    team_fixture.connect_client("ada")
    assert run_team("publish", "batch.csv")[0] == 0
    assert "has nothing by" in run_team("erase", "T1", "--yes")[1]
    status, output = run_team("erase", "t1")  # standard input is empty, so the question is declined
    assert status != 0
    assert "Globes" in output
    assert team_fixture.execute_sql("SELECT size FROM publications") == [(4,)]
    assert run_team("erase", "t1", "--yes")[0] == 0
    assert run_team("erase", "p3", "--batch", "batch.csv", "--yes")[0] == 0
    assert "Erased applications left out: 2." in run_team("publish", "batch.csv")[1]
    assert run_team("export", "-o", "list.csv")[0] == 0
    with (tmp_path / "list.csv").open(encoding="utf-8-sig", newline="") as file:
        assert sorted(row["id"] for row in csv.DictReader(file)) == ["p2", "p4"]
