import subprocess
import sys
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from importlib.util import find_spec

import pytest
from PySide6.QtWidgets import QMessageBox

from triage_app.cli import main
from triage_app.core import startup
from triage_model.errors import make_missing_extra_error


@pytest.fixture
def run_main(monkeypatch):
    def get_exit_status(*command):
        monkeypatch.setattr(sys, "argv", list(command))
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code

    return get_exit_status


@pytest.fixture
def make_package_empty(monkeypatch, tmp_path):
    """Return a function that makes a package resolve to an empty directory."""

    def replace_package(package):
        spec = ModuleSpec(package, None, origin=str(tmp_path / "__init__.py"))
        monkeypatch.setattr(
            startup, "find_spec", lambda name: spec if name == package else find_spec(name)
        )
        return tmp_path

    return replace_package


def test_version_option_prints_version(run_main, capsys):
    assert run_main("triage", "--version") == 0
    assert capsys.readouterr().out == f"Triage {version('triage')}\n"


def test_missing_sentiment_lexicon_prevents_startup(run_main, make_package_empty, capsys):
    make_package_empty("textblob")
    assert run_main("triage", "score", "--sample") == 2
    assert capsys.readouterr() == (
        "",
        "TextBlob's sentiment lexicon is missing, so reinstall Triage.\n",
    )


def test_gui_launcher_shows_startup_error_in_dialog(
    run_main, make_package_empty, monkeypatch, qapp
):
    messages = []
    monkeypatch.setattr(QMessageBox, "exec", lambda box: messages.append(box.text()))
    make_package_empty("textblob")
    assert run_main("triage-gui") == 2
    assert "lexicon is missing" in messages[0]


def test_lightgbm_load_failure_on_macos_names_libomp(
    run_main, make_package_empty, monkeypatch, capsys
):
    (library_directory := make_package_empty("lightgbm") / "lib").mkdir()
    (library_directory / "lib_lightgbm.dylib").write_text("not a library")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert run_main("triage", "models", "list") == 2
    assert "brew install libomp" in capsys.readouterr().err


def test_installation_check_imports_no_library():
    code = "import sys, triage_app.cli as c; c.check_installation(); print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"textblob", "lightgbm", "numpy"}.isdisjoint(module_names)


@pytest.mark.parametrize(
    ("command", "status"),
    [("--help", 0), ("score --sample", 0), ("score nothing.csv", 2), ("retrain --simulated 9", 2)],
)
def test_commands_run_without_standard_streams(command, status, run_main, monkeypatch):
    streams = ("stdin", "stdout", "stderr")
    with monkeypatch.context() as patch:
        for name in streams:
            patch.setattr(sys, name, None)
        assert run_main("triage", *command.split()) == status
        for name in streams:
            getattr(sys, name).close()


def test_spawned_process_does_not_run_main():
    code = "import runpy; runpy.run_module('triage_app.__main__', run_name='__mp_main__')"
    assert subprocess.check_output([sys.executable, "-c", code, "--version"]) == b""


def test_missing_extra_error_omits_pip_when_frozen(monkeypatch):
    assert 'pip install ".[cluster]"' in str(make_missing_extra_error("It needs Dask", "cluster"))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert "pip" not in str(make_missing_extra_error("It needs Dask", "cluster"))
