"""Fixtures and drivers for a team on the temporary PostgreSQL server."""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.support.loaded_batches import make_loaded_batch
from tests.support.postgres import TemporaryPostgres, get_password, use_memory_keyring

REVIEWERS = ("ann", "bo", "cy")


@pytest.fixture(scope="session")
def team_template_database(postgres):
    """An initialised template database. ada is its admin, but no superuser; zed is not a member."""
    from triage_app.core.team.connection import parse_url
    from triage_app.core.team.server import TeamServer

    postgres.add_login("ada", "CREATEROLE")
    postgres.add_login("zed")
    name = postgres.create_database(owner="ada")
    server = TeamServer(parse_url(postgres.get_url(name, "ada"))[0], get_password("ada"))
    server.initialize_database()
    for login in REVIEWERS:
        server.add_member(login, password=get_password(login))
    server.close()
    return name


@dataclass
class TeamFixture:
    """One team's database, and a factory for its members' clients."""

    server: TemporaryPostgres
    database: str
    stack: ExitStack
    keyring: dict

    def get_url(self, login):
        return self.server.get_url(self.database, login)

    def execute_sql(self, statement, login="root"):
        return self.server.execute_sql(self.database, statement, login)

    def connect_client(self, login):
        from triage_app.core.team.client import TeamClient

        return self.stack.enter_context(
            TeamClient.join_team(self.get_url(login), get_password(login))
        )

    def publish_batch(self, loaded_batch=None, double_review_fraction=0):
        from triage_app.core.team.publishing import publish_batch

        return publish_batch(
            self.connect_client("ada"), loaded_batch or make_loaded_batch(6), double_review_fraction
        )

    def open_driver(self, login, name=None):
        team = self.connect_client(login)
        team.sync_with_server()
        return TeamClientDriver(team, team.open_publication(team.find_publication(name)))


class TeamClientDriver:
    """A client with an open batch. The test performs the steps of `SyncWorker` explicitly."""

    def __init__(self, team, batch):
        from triage_app.core.team.leases import LeaseManager

        self.team, self.batch, self.review = team, batch, batch.review_service
        self.lease_manager = LeaseManager(batch)
        self.ranked_rows = batch.scored_batch.ranked_rows.tolist()

    def renew_leases(self, **options):
        unsent = self.review.find_rows(self.team.store.get_unsent_application_keys())
        self.lease_manager.renew_leases(self.team.server, lambda: unsent, **options)

    def claim_next_row(self):
        self.renew_leases()
        return self.lease_manager.advance_to_next_row()

    def sync_decisions(self):
        self.team.sync_with_server()
        self.review.refresh_decisions()
        return self

    def get_visible_decision(self, row):
        decision = self.sync_decisions().review.get_decision(row)
        return decision and (decision.reviewer, decision.verdict)


@pytest.fixture(scope="session")
def small_model():
    """A replacement for the starter model, which is slow to upload and download."""
    from tests.support.batches import simulate_labelled_batch
    from triage_model.config import TrainingConfig
    from triage_model.training.train import train_model

    config = TrainingConfig(
        families=("shape", "time"), learners=("linear",), meta_learners=("linear",)
    )
    return train_model(*simulate_labelled_batch(300, seed=2), config, "a simulation")


@pytest.fixture
def team_fixture(postgres, team_template_database, small_model, monkeypatch):
    from triage_app.core.model_registry import ModelRegistry

    monkeypatch.setattr(ModelRegistry, "load_active", lambda _: small_model)
    with (
        postgres.open_temporary_database(team_template_database, "ada") as name,
        ExitStack() as stack,
    ):
        yield TeamFixture(postgres, name, stack, use_memory_keyring())
