import pytest

from tests.support.grant_form import make_grant_form
from triage_model import TriageClassifier


@pytest.fixture(scope="session")
def grant_classifier():
    """A classifier trained on `make_grant_form(200, seed=0)`."""
    table = make_grant_form(200, seed=0)
    return TriageClassifier("quick").fit(table.drop(columns="Status"), table["Status"])
