import subprocess
import sys

SCRIPT = """
import sys
from triage_app.core.scoring.booster_imports import import_boosters
import_boosters()
assert {"lightgbm", "xgboost"} <= sys.modules.keys() and "sklearn" not in sys.modules
import sklearn
"""


def test_import_boosters_skips_sklearn():
    assert subprocess.call([sys.executable, "-c", SCRIPT]) == 0
