"""Runs the command line in the test process."""

import sys
from unittest.mock import patch

import pytest

from triage_app.cli import main


def run_cli(*arguments):
    """Run `triage` with `arguments` and return its exit status."""
    argv = ["triage", *map(str, arguments)]
    with patch.object(sys, "argv", argv), pytest.raises(SystemExit) as exit_info:
        main()
    return exit_info.value.code
