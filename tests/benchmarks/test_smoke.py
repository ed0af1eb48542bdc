"""Smoke test of the benchmark. No duration is asserted."""

import subprocess
import sys
from pathlib import Path

import pytest

from triage_resources import SAMPLE_APPLICATIONS_PATH


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs the Unix `resource` module")
def test_benchmark_reports_timings_and_peer_failure():
    result = subprocess.run(
        [
            *(sys.executable, "-m", "tests.benchmarks", "--retrain"),
            *("--batches", SAMPLE_APPLICATIONS_PATH.parent),
            *("--features", "check", "score", "open", "find", "csv", "reopen"),
            *("--peer", "check", "cp {applications} {output}", "--peer", "score", "false"),
        ],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 1
    assert result.stderr.strip() == "sample: The peer ended with status 1:"
    for label in ("`triage score`", "The peer's check", "Window: export CSV", "Window: reopen"):
        assert f"| sample | {label}" in result.stdout
