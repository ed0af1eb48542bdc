"""Data stored by each release still opens. On failure, write a migration; never edit a fixture."""

import json
import os
import shutil
import subprocess
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.stored import snapshots
from tests.support.postgres import (
    SUPERUSER,
    find_server_directory,
    get_password,
    use_memory_keyring,
)
from tests.support.team import TeamFixture
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_model.errors import TriageError
from triage_model.features.registry import EXTRACTORS
from triage_model.learners.registry import LEARNERS

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=sorted(directory.name for directory in FIXTURES.iterdir()))
def release(request, triage_home):
    """The release's fixture directory. A copy of its data directory is `TRIAGE_HOME`."""
    shutil.copytree(FIXTURES / request.param / "home", triage_home)
    return FIXTURES / request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text("utf-8"))


def test_review_store_resumes_and_redoes(release, expected):
    with ReviewStore() as store:
        review = ReviewService(store, read_batch(release / "applications.csv"), "Zoë")
        assert snapshots.read_decisions(review) == expected["decisions"]
        assert snapshots.read_history(store) == expected["history"]
        assert snapshots.read_policy(store) == expected["policy"]
        assert review.get_resume_row() == 10
        assert review.redo_operation().rows == [9]


def test_models_reproduce_scores_and_reasons(release, expected):
    actual = snapshots.compute_registry_scores(read_batch(release / "applications.csv").batch)
    assert actual.keys() == expected["scores"].keys()
    for name, scores in expected["scores"].items():
        assert actual[name] == pytest.approx(scores, abs=1e-5)
    assert ModelRegistry().load_active().card.name == "Tiny"
    assert ModelRegistry().roll_back().card.name == "Networks on trees"


def test_preferences_and_mappings_load(release, expected):
    preferences = snapshots.read_preferences()
    assert (
        snapshots.select_stored_keys(preferences, expected["preferences"])
        == expected["preferences"]
    )
    assert snapshots.read_mapped_titles(release) == expected["mapped"] == ["Clay"]


@pytest.fixture
def restored_team(release, postgres, team_template_database):
    """The release's team database, not yet upgraded."""
    with postgres.open_temporary_database("template0", "ada") as name, ExitStack() as stack:
        run_client(
            "psql", "--set=ON_ERROR_STOP=1", "-f", release / "team.sql", postgres.get_url(name)
        )
        yield TeamFixture(postgres, name, stack, use_memory_keyring())


def run_client(program, *arguments):
    environment = os.environ | {"PGPASSWORD": get_password(SUPERUSER)}
    return subprocess.check_output(
        [find_server_directory() / program, *arguments], env=environment, text=True
    )


def dump_database(url, *options):
    lines = run_client("pg_dump", *options, url).splitlines()
    return [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict"))]


def is_outdated(team_fixture):
    from triage_app.core.team.schema import FORMAT

    return team_fixture.execute_sql("SELECT format FROM team") != [(FORMAT,)]


def upgrade_database(team_fixture, login="ada"):
    from triage_app.core.team.connection import parse_url
    from triage_app.core.team.server import TeamServer

    with closing(
        TeamServer(parse_url(team_fixture.get_url(login))[0], get_password(login))
    ) as server:
        server.initialize_database()


def test_team_database_upgrades_and_receives_unsent_decision(restored_team, expected):
    team_fixture = restored_team
    if is_outdated(team_fixture):
        with pytest.raises(
            TriageError, match=r"older format: “ada” must .* `triage team init URL`"
        ):
            team_fixture.connect_client("ann")
        with pytest.raises(TriageError, match="Only “ada”"):
            upgrade_database(team_fixture, "ann")
        upgrade_database(team_fixture)
    assert team_fixture.connect_client("ann").store.count_unsent_operations() == 1
    assert team_fixture.open_driver("ann").team.store.list_rejections() == []
    assert snapshots.read_decisions(team_fixture.open_driver("ada").review) == expected["team"]


@pytest.mark.parametrize("login", ["ada", SUPERUSER])
def test_upgraded_team_schema_matches_new(restored_team, team_template_database, login):
    if is_outdated(restored_team):
        upgrade_database(restored_team, login)
    upgraded = dump_database(restored_team.get_url(SUPERUSER), "--schema-only")
    assert upgraded == dump_database(
        restored_team.server.get_url(team_template_database), "--schema-only"
    )


@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_failed_team_upgrade_changes_nothing(restored_team):
    restored_team.execute_sql(
        "ALTER TABLE team ADD CONSTRAINT fails_last_statement CHECK (format = 1)"
    )
    before = dump_database(restored_team.get_url(SUPERUSER))
    with pytest.raises(TriageError, match="fails_last_statement"):
        upgrade_database(restored_team)
    assert dump_database(restored_team.get_url(SUPERUSER)) == before


def test_fixtures_cover_every_family_and_learner():
    states = ""
    for path in FIXTURES.rglob("*.triage"):
        with zipfile.ZipFile(path) as model:
            states += model.read("model.json").decode()
    types = [*(f"family.{name}" for name in EXTRACTORS), *(f"member.{name}" for name in LEARNERS)]
    assert [name for name in [*types, "ancestor"] if f'"type": "{name}"' not in states] == []
