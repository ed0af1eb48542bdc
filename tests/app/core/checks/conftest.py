import pytest

from triage_app.core.readers import read_batch
from triage_resources import SAMPLE_APPLICATIONS_PATH


@pytest.fixture(scope="session")
def sample_batch():
    return read_batch(SAMPLE_APPLICATIONS_PATH).batch
