import subprocess
from importlib.metadata import PackageNotFoundError

import pytest
from packaging.utils import canonicalize_name

from program.contents import ROOT, resolve_dependencies
from triage_resources import STARTER_MODEL_PATH


@pytest.mark.parametrize("extra", ["dev", "team", "cluster", "package"])
@pytest.mark.skipif("sys.platform != 'linux'", reason="constraints.txt pins the Linux dependencies")
def test_every_dependency_is_pinned(extra):
    try:
        required = resolve_dependencies(extra)
    except PackageNotFoundError as error:
        pytest.skip(f"{error.name} is not installed")
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pinned = {canonicalize_name(line.partition("==")[0]) for line in lines}
    assert not required.keys() - pinned


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")
@pytest.mark.parametrize("file", [STARTER_MODEL_PATH, "tests/stored/fixtures/1/settings.json"])
def test_git_preserves_line_endings_of_models_and_fixtures(file):
    output = subprocess.check_output(["git", "check-attr", "text", file], cwd=ROOT, text=True)
    assert output.endswith("unset\n")
