import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def run_from_source():
    """Return a function that runs the checkout's `triage` and returns its stdout."""

    def run_command(*arguments):
        command = [sys.executable, "-m", "triage_app", *map(str, arguments)]
        return subprocess.check_output(command, encoding="utf-8")

    return run_command
