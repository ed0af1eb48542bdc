import os
import subprocess
import sys
from pathlib import Path

import pytest

NEURAL_MODEL = Path(__file__).parents[1] / "stored/fixtures/0.1.0/home/models/b3c717aef821.triage"
# The hook exits before the import if the variable is wrong, so a failure sends nothing either.
SCORE_WITH_IMPORT_CHECK = """
import os, runpy, sys

def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("ORT_DISABLE_TELEMETRY", os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
        if os.environ["ORT_DISABLE_TELEMETRY"] != "1":
            os._exit(3)

sys.addaudithook(check_import)
runpy.run_module("triage_app", run_name="__main__")
"""


@pytest.mark.slow
def test_onnx_runtime_starts_with_telemetry_disabled_and_writes_no_file(tmp_path):
    directories = ["HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CACHE_HOME", "TMPDIR"]
    environment = os.environ | dict.fromkeys(directories, str(tmp_path))
    arguments = ["score", "--sample", "--model", NEURAL_MODEL]
    output = subprocess.check_output(
        [sys.executable, "-c", SCORE_WITH_IMPORT_CHECK, *arguments],
        env=environment | {"ORT_DISABLE_TELEMETRY": "0"},
    )
    assert output.startswith(b"ORT_DISABLE_TELEMETRY 1")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
