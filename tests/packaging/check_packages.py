"""Each package format installs outside the checkout and scores the sample.

`pytest tests/packaging/check_packages.py` runs this; it needs the `package` extra and a registry.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from program.contents import ROOT, list_project_files

SCORE_ARGUMENTS = ("score", "--sample", "--reasons")
PRINT_PACKAGE_PATHS = """
import triage_app, triage_model, triage_resources
print(*triage_app.__path__, *triage_model.__path__, *triage_resources.__path__, sep="\\n")
"""
# Git's default line ending conversion on Windows.
GIT_CRLF_ENVIRONMENT = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.autocrlf",
    "GIT_CONFIG_VALUE_0": "true",
}


def build_distribution(package_format, directory):
    subprocess.run(
        [sys.executable, "-m", "build", f"--{package_format}", "-o", directory, ROOT], check=True
    )
    return str(next(directory.iterdir()))


def create_snapshot_repository(directory):
    """Commit the working tree, including uncommitted changes, and return the URL for pip."""
    subprocess.run(["git", "init", "--quiet", "--bare", directory], check=True)
    git = ["git", f"--git-dir={directory}", f"--work-tree={ROOT}"]
    author = ["-c", "user.name=Check", "-c", "user.email=check@example.org"]
    subprocess.run([*git, "add", "--all"], check=True, cwd=ROOT)
    subprocess.run([*git, *author, "commit", "--quiet", "-m", "Check"], check=True, cwd=ROOT)
    return f"git+{directory.as_uri()}"


@pytest.mark.parametrize("package_format", ["wheel", "sdist", "git"])
def test_installed_package_scores_match_source(
    package_format, tmp_path, monkeypatch, run_from_source
):
    expected = run_from_source(*SCORE_ARGUMENTS)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    package = (
        create_snapshot_repository(tmp_path / "git")
        if package_format == "git"
        else build_distribution(package_format, tmp_path / "dist")
    )
    venv.create(prefix := tmp_path / "environment")
    paths = sysconfig.get_paths("venv", {"base": prefix, "platbase": prefix})
    scripts, site = Path(paths["scripts"]), Path(paths["purelib"])
    python = scripts / ("python.exe" if sys.platform == "win32" else "python")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, package], check=True, env=os.environ | GIT_CRLF_ENVIRONMENT)
    # Reuse the installed dependencies. Python does not process .pth files in a directory that is
    # added this way, so the editable install of the checkout stays unreachable.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    package_paths = subprocess.check_output(
        [python, "-c", PRINT_PACKAGE_PATHS], text=True
    ).splitlines()
    assert {Path(installed_path).parent.resolve() for installed_path in package_paths} == {
        site.resolve()
    }
    for installed_path, source_path in list_project_files().items():
        assert (site / installed_path).read_bytes() == source_path.read_bytes(), installed_path
    assert (
        subprocess.check_output([scripts / "triage", *SCORE_ARGUMENTS], encoding="utf-8")
        == expected
    )
    assert list(scripts.glob("triage-gui*"))
