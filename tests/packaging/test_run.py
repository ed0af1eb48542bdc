import ast
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

import run
from run import Target


@pytest.fixture
def venv_directory(tmp_path, monkeypatch):
    directory = tmp_path / ".venv"
    python_path = directory / run.VENV_PYTHON.relative_to(run.VENV_DIRECTORY)
    monkeypatch.setattr(run, "VENV_DIRECTORY", directory)
    monkeypatch.setattr(run, "VENV_PYTHON", python_path)
    return directory


@pytest.mark.parametrize(
    "target",
    [
        Target("Windows", "amd64", "10.0.26100", "3.14.2"),
        Target("macOS", "arm64", "26.1", "3.14.0"),
        Target("macOS", "arm64", "13.7.8", "3.13.9"),
        Target("macOS", "x86_64", "15.0", "3.11.0"),
        Target("Linux with glibc", "x86_64", "2.34", "3.12.3"),
    ],
)
def test_supported_target_is_accepted(target):
    assert run.check_target(target) is None


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (Target("Windows", "amd64", "10.0.26100", "3.15.0"), "with Python 3.15.0 on Windows"),
        (Target("Windows", "arm64", "10.0.26100", "3.13.1"), r"\(x64\) build of Python"),
        (Target("macOS", "arm64", "15.1", "3.9.6"), "3.11 to 3.14 on macOS 14 or newer"),
        (Target("macOS", "arm64", "12.7", "3.12.0"), "on macOS 12.7"),
        (Target("macOS", "x86_64", "15.0", "3.14.0"), r"3.13 on macOS 13 or newer \(x86_64"),
        (Target("Linux with glibc", "x86_64", "2.4", "3.12.3"), "glibc 2.34 or newer"),
    ],
)
def test_unsupported_target_is_refused(target, expected):
    with pytest.raises(SystemExit, match=expected):
        run.check_target(target)


def test_script_parses_on_old_python():
    assert ast.parse(Path(run.__file__).read_text(), feature_version=(3, 6))


def test_package_requires_the_supported_python_versions():
    project = tomllib.loads((run.ROOT / "pyproject.toml").read_text())["project"]
    candidates = [f"3.{minor}" for minor in range(30)]
    oldest, *_, newest = SpecifierSet(project["requires-python"]).filter(candidates)
    assert oldest == run.MIN_PYTHON_VERSION
    assert newest == max(target.python_version for target in run.SUPPORTED_TARGETS)


def test_venv_of_this_interpreter_is_kept(venv_directory):
    run.prepare_venv()
    (venv_directory / "library").touch()
    run.prepare_venv()
    assert (venv_directory / "library").exists()


@pytest.mark.parametrize("interpreter", ["", "#!/bin/sh\necho 3.9"], ids=["broken", "different"])
def test_venv_of_another_interpreter_is_rebuilt(venv_directory, interpreter):
    venv.create(venv_directory, symlinks=sys.platform != "win32")
    (venv_directory / "library").touch()
    run.VENV_PYTHON.unlink()
    run.VENV_PYTHON.write_text(interpreter)
    run.VENV_PYTHON.chmod(0o700)
    run.prepare_venv()
    assert not (venv_directory / "library").exists()
    assert ascii(sys.version).encode() in run.get_interpreter_identity(run.VENV_PYTHON)


def test_other_directory_is_not_deleted(venv_directory):
    venv_directory.mkdir()
    (venv_directory / "notes.txt").touch()
    with pytest.raises(SystemExit, match="move it away"):
        run.prepare_venv()
    assert [path.name for path in venv_directory.iterdir()] == ["notes.txt"]
