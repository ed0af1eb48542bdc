import pytest


@pytest.fixture
def store(open_store):
    with open_store() as store:
        yield store
