"""The built program works from its archive, without access to Python or the checkout.

After `python packaging/build_program.py`, `pytest tests/packaging/check_program.py` runs this.
"""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from build_program import ARCHIVE_PATH
from program import notices
from program.contents import ROOT, list_project_files
from tests.support.postgres import SUPERUSER, get_password
from triage_app.core.config.preferences import Preferences
from triage_resources import SAMPLE_APPLICATIONS_PATH

TIMEOUT_SECONDS = 600
SMALL_NEURAL_SETTINGS = """
preset = "full"
members = ["mlp", "lstm"]
combiners = ["linear"]
folds = 3
search_trials = 0
parameters = {mlp = {epochs = 1}, lstm = {epochs = 1, memory = 4, word_dimensions = 8}}
"""
ENCODER_MODEL_PATH = ROOT / "tests/stored/fixtures/0.2.0/home/models/e51612cd340f.triage"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="requires Linux")


class ProgramRunner:
    """Runs the built program in an empty directory, without this process's environment."""

    def __init__(self, directory, working_directory, triage_home):
        self.working_directory = working_directory
        self._executable_directory = directory / (
            "Triage.app/Contents/MacOS" if sys.platform == "darwin" else ""
        )
        path_variables = ("HOME", "USERPROFILE", "PATH", "TMPDIR", "TEMP")
        self.environment = dict.fromkeys(path_variables, str(working_directory)) | {
            "TRIAGE_HOME": str(triage_home)
        }
        if sys.platform == "win32":
            self.environment["SYSTEMROOT"] = os.environ["SYSTEMROOT"]

    @contextmanager
    def start_process(self, name, *arguments, **options):
        command = [self._executable_directory / name, *map(str, arguments)]
        options |= {
            "cwd": self.working_directory,
            "env": self.environment,
            "stdin": subprocess.DEVNULL,
        }
        with subprocess.Popen(command, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments, status=0):
        """Assert the exit `status`. Return stdout if it is 0, and stderr otherwise."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.start_process(
            "triage", *arguments, **pipes, encoding="utf-8", errors="replace"
        ) as process:
            stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == status, stderr
        return stderr if status else stdout


@pytest.fixture(scope="session")
def program_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("program") / "My downloads"
    directory.mkdir()
    if sys.platform == "win32":
        shutil.unpack_archive(ARCHIVE_PATH, directory)
    else:
        subprocess.run(["tar", "-xf", ARCHIVE_PATH, "-C", directory], check=True)
    yield directory / "Triage"
    shutil.rmtree(directory)


@pytest.fixture
def triage(program_directory, tmp_path, triage_home):
    (tmp_path / "empty").mkdir()
    return ProgramRunner(program_directory, tmp_path / "empty", triage_home)


@pytest.fixture
def virtual_display(triage, monkeypatch):
    """On Linux, start a virtual X display for the program and for xdotool."""
    if sys.platform != "linux":
        yield
        return
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1440x900x24", "-nolisten", "tcp"]
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        triage.environment["DISPLAY"] = f":{server.stdout.readline().strip()}"
        monkeypatch.setenv("DISPLAY", triage.environment["DISPLAY"])
        yield
        server.terminate()


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert process.poll() is None, "the window has closed"
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


def run_xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.split()


def read_csv_rows(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines(keepends=True)))


def read_first_id():
    return read_csv_rows(SAMPLE_APPLICATIONS_PATH)[0]["id"]


def get_log_odds_by_feature(explanation):
    return {
        contribution["feature"]: contribution["log_odds"]
        for contribution in explanation["contributions"]
    }


def test_program_retrains_in_subprocess_and_writes_report(triage):
    before = triage("score", "--sample")
    triage("retrain", "--simulated", 400, "--activate", "--name", "Fresh")
    assert triage("score", "--sample") != before
    triage("report", "-o", "report.html")
    page = (triage.working_directory / "report.html").read_text("utf-8")
    assert "Fresh" in page
    assert "svg" in page


@pytest.mark.skipif(not find_spec("torch"), reason="training the model needs the neural extra")
def test_program_scores_and_explains_neural_model(triage, run_from_source, tmp_path):
    (tmp_path / "small.toml").write_text(SMALL_NEURAL_SETTINGS)
    model = tmp_path / "full.triage"
    run_from_source("simulate", 300, tmp_path)
    run_from_source(
        "train", tmp_path / "applications.csv", "-o", model, "--settings", tmp_path / "small.toml"
    )
    assert_neural_model_matches_source(triage, run_from_source, model)


def test_program_scores_and_explains_encoder_model(triage, run_from_source):
    assert_neural_model_matches_source(triage, run_from_source, ENCODER_MODEL_PATH)


def assert_neural_model_matches_source(triage, run_from_source, model):
    score = ("score", "--sample", "--model", model)
    assert triage(*score) == run_from_source(*score)
    explain = ("explain", SAMPLE_APPLICATIONS_PATH, read_first_id(), "--model", model, "--json")
    actual, expected = (json.loads(run(*explain)) for run in (triage, run_from_source))
    assert actual["approximate"]
    assert get_log_odds_by_feature(actual) == pytest.approx(get_log_odds_by_feature(expected))


def test_program_scores_match_source(triage, run_from_source):
    assert triage("--version") == f"Triage {version('triage')}\n"
    assert triage("score", "--sample", "--reasons") == run_from_source(
        "score", "--sample", "--reasons"
    )


def test_program_explanation_includes_sentiment(triage):
    explanation = json.loads(triage("explain", SAMPLE_APPLICATIONS_PATH, read_first_id(), "--json"))
    assert explanation["contributions"]
    assert explanation["sentiment"]["students"]["polarity"] != 0


def test_program_writes_and_reads_workbook(triage):
    triage("export", "--sample", "-o", "ranked.xlsx")
    triage("score", "ranked.xlsx", "-o", "again.csv")
    assert len(read_csv_rows(triage.working_directory / "again.csv")) == len(
        read_csv_rows(SAMPLE_APPLICATIONS_PATH)
    )


def test_program_reads_parquet(triage):
    pd.read_csv(SAMPLE_APPLICATIONS_PATH).to_parquet(triage.working_directory / "batch.parquet")
    assert read_first_id() in triage("score", "batch.parquet")


def test_program_reports_excluded_extras(triage):
    triage("simulate", 300, ".")
    message = triage("train", "applications.csv", "-o", "m.triage", "--preset", "full", status=2)
    assert "PyTorch and ONNX, which this program leaves out" in message
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = "tcp://{}:{}".format(*listener.getsockname())
        message = triage("score", "--sample", "--scheduler", address, status=2)
    assert "Dask, which this program leaves out" in message


@linux_only
def test_program_initializes_team_and_publishes(triage, postgres):
    triage.environment["PGPASSWORD"] = get_password(SUPERUSER)
    triage("team", "init", postgres.get_url(postgres.create_database()))
    triage("team", "publish", SAMPLE_APPLICATIONS_PATH)
    assert "applications" in triage("team", "status")


def test_archive_is_under_250_megabytes():
    assert ARCHIVE_PATH.stat().st_size < 250e6


def test_keyring_entry_points_are_bundled(program_directory):
    assert (
        "keyring.backends"
        in next(program_directory.rglob("keyring-*/entry_points.txt")).read_text()
    )


def test_print_support_is_bundled(program_directory):
    assert list(program_directory.rglob("PySide6/QtPrintSupport.*"))
    if sys.platform == "linux":  # Elsewhere, Qt has no separate print plugin.
        assert list(program_directory.rglob("printsupport/libcupsprintersupport.so"))


def test_program_includes_every_project_file(program_directory):
    """This covers the team's SQL scripts, the migrations and modules that are imported by name."""
    bundle_directory = next(program_directory.rglob("triage_app/__init__.py")).parents[1]
    assert [path for path in list_project_files() if not (bundle_directory / path).is_file()] == []


def test_notices_list_only_bundled_libraries(program_directory):
    text = (program_directory / notices.FILE_NAME).read_text("utf-8")
    for library in ("PySide6_Essentials", "psycopg", "lightgbm", "textblob", "shap", "olefile"):
        assert f"\n{library} {version(library)}\n" in text
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in text
    assert f"\npytest {version('pytest')}\n" not in text


def test_window_opens_file(triage, virtual_display):
    with triage.start_process("triage-gui", SAMPLE_APPLICATIONS_PATH) as window:
        # A batch is added to the recent list once its queue is displayed.
        assert (
            wait_until(lambda: Preferences.load_from_disk().recent_batches, window)[0].path
            == SAMPLE_APPLICATIONS_PATH
        )


@linux_only
def test_window_starts_at_rank_1_and_saves_decision(triage, virtual_display):
    Preferences(reviewer="Sam").save_to_disk()
    with triage.start_process("triage-gui", "--sample") as window:
        window_ids = wait_until(
            lambda: run_xdotool("search", "--onlyvisible", "--name", "^Sample"), window
        )
        memory_map = Path(f"/proc/{window.pid}/maps").read_text()
        assert f"{ROOT}/" not in memory_map
        assert f"{sysconfig.get_path('purelib')}/" not in memory_map
        run_xdotool("windowfocus", "--sync", window_ids[0], "key", "--delay", "500", "a", "ctrl+q")
        assert window.wait(TIMEOUT_SECONDS) == 0
    triage("export", "--sample", "--status", "approved", "-o", "approved.csv")
    assert [row["rank"] for row in read_csv_rows(triage.working_directory / "approved.csv")] == [
        "1"
    ]
    assert not Path(triage.environment["TRIAGE_HOME"], "errors.log").exists()


@linux_only
def test_menu_script_adds_and_removes_desktop_entry(program_directory, tmp_path):
    environment = {"HOME": tmp_path, "PATH": os.defpath}
    entry = tmp_path / ".local/share/applications/triage.desktop"
    subprocess.run([program_directory / "add-to-menu.sh"], env=environment, check=True)
    subprocess.run(["desktop-file-validate", entry], check=True)
    assert f'Exec="{program_directory}/triage-gui" %f' in entry.read_text()
    assert list(tmp_path.rglob("triage.svg"))
    subprocess.run([program_directory / "add-to-menu.sh", "--remove"], env=environment, check=True)
    assert not list(tmp_path.rglob("triage.*"))
