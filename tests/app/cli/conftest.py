import pytest

from tests.support.cli import run_cli


@pytest.fixture
def run_triage(capfd):
    """A function that runs a command and returns its exit status, stdout and stderr."""
    return lambda *arguments: (run_cli(*arguments), *capfd.readouterr())
