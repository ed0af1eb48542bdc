import os
from functools import partial

import pytest
from hypothesis import settings

from tests.support.batches import simulate_labelled_batch
from tests.support.postgres import get_skip_reason, run_temporary_postgres, use_memory_keyring
from tests.support.team import small_model, team_fixture, team_template_database  # noqa: F401 (fixtures)
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.tables import metadata
from triage_model.config import PRESETS, Preset
from triage_model.persistence.archive import load_model
from triage_model.training.train import train_model
from triage_resources import STARTER_MODEL_PATH

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Mark the tests that need a PostgreSQL server or a Dask cluster as slow."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        needs_postgres = (
            "postgres" in item.fixturenames or parameters.get("new_store") == "postgres"
        )
        if needs_postgres or item.path.name == "test_dask_executor.py":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def triage_home(tmp_path, monkeypatch):
    home = tmp_path / "triage-home"
    monkeypatch.setenv("TRIAGE_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def postgres():
    if reason := get_skip_reason():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    use_memory_keyring()
    with run_temporary_postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_store(request, tmp_path_factory):
    """For each engine, a factory that empties a store and returns a function that opens it."""
    if request.param == "sqlite":
        return lambda: partial(ReviewStore, tmp_path_factory.mktemp("store") / "reviews.sqlite")
    server = request.getfixturevalue("postgres")
    from triage_app.core.storage.postgres import PostgresDatabase

    name = server.create_database()

    def open_postgres_store():
        return ReviewStore(PostgresDatabase(partial(server.connect, name), name))

    def reset_postgres_store():
        server.execute_sql(name, f"TRUNCATE {', '.join(metadata.tables)} RESTART IDENTITY")
        return open_postgres_store

    with open_postgres_store() as store, store.database.open_write_transaction() as connection:
        store.database.create_tables(connection)
    return reset_postgres_store


@pytest.fixture
def open_store(new_store):
    return new_store()


@pytest.fixture(scope="session")
def starter_model():
    return load_model(STARTER_MODEL_PATH)


@pytest.fixture(scope="session")
def labelled_history():
    """A simulated batch and its labels."""
    return simulate_labelled_batch(1500, seed=1)


@pytest.fixture(scope="session")
def trained_model(labelled_history):
    """A model trained on `labelled_history` with the `standard` preset."""
    return train_model(*labelled_history, PRESETS[Preset.STANDARD], "a simulation")
