"""These checks need Windows CPython. `.ci/wine` runs them under Wine."""

import sys

import pytest

from tests.support.cli import run_cli


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """Use a working directory and a data directory that no Windows code page can encode."""
    assert sys.platform == "win32"
    working_directory = tmp_path / "Zoë's 申請 #1 100%"
    working_directory.mkdir()
    monkeypatch.chdir(working_directory)
    monkeypatch.setenv("TRIAGE_HOME", str(working_directory / "данные"))
    return working_directory / "данные"


@pytest.fixture
def run_triage(capsys):
    """Run a command and assert its exit `status`. Return stdout if that is 0, or else stderr."""

    def run_command(*arguments, status=0):
        actual_status = run_cli(*arguments)
        stdout, stderr = capsys.readouterr()
        assert actual_status == status, stderr
        return stderr if status else stdout

    return run_command
