import os
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="the writers are forked, for speed")
def test_store_keeps_acknowledged_decisions_after_200_kills(tmp_path, pytestconfig):
    result = subprocess.run(
        [sys.executable, "-m", "tests.app.core.storage.crash_process", str(tmp_path), "200"],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    kills, acknowledged = map(int, result.stdout.split())
    assert kills == 200 and acknowledged >= 160
