"""The commands work on Windows, with non-ASCII paths and files that are open elsewhere."""

import io
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from triage_app.core import snapshots
from triage_app.core.config.preferences import BatchFiles
from triage_app.core.rolling.loading import load_queue

BATCH = (
    "id,teacher_id,project_title,project_essay_2\r\n"
    "p1,t1,Café 読書 📚,We will read picture books in pairs every morning.\r\n"
    "p2,t2,Pond life,With two microscopes we will study xylophagous beetles.\r\n"
)
# `.ci/wine` maps this share to a local directory.
NETWORK_SHARE = r"\\server\share"


@pytest.fixture
def batch_path():
    path = Path("été 一.csv")
    path.write_bytes(BATCH.encode())
    return path


@pytest.fixture
def network_directory(monkeypatch):
    # Windows resolves a share to its UNC path, but Wine to the local directory that it maps to.
    monkeypatch.setattr(Path, "resolve", Path.absolute)
    with TemporaryDirectory(prefix="été #", dir=NETWORK_SHARE) as directory:
        yield Path(directory)


def find_files_containing(directory, content):
    return [
        path for path in directory.rglob("*") if path.is_file() and content in path.read_bytes()
    ]


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # raised in pandas
def test_score_decide_export_back_up_and_erase(run_triage, batch_path, data_directory):
    scores = pd.read_csv(io.StringIO(run_triage("score", batch_path)), index_col="id")
    assert scores.loc["p1", "project_title"] == "Café 読書 📚"
    run_triage("decide", batch_path, "p2", "--verdict", "approved", "--reviewer", "Zoë")
    run_triage("export", batch_path, "-o", "résultat.xlsx")
    exported = pd.read_excel("résultat.xlsx", engine="calamine", index_col="id")
    assert exported.loc["p2", ["decision", "reviewer"]].tolist() == ["approved", "Zoë"]
    pd.testing.assert_series_equal(exported["approval_probability"], scores["approval_probability"])

    run_triage("store", "backup", "копия.sqlite")
    assert b"xylophagous" in Path("копия.sqlite").read_bytes()
    assert find_files_containing(data_directory, b"xylophagous")
    run_triage("store", "erase", "t2", "--yes")
    assert not find_files_containing(data_directory, b"xylophagous")


def test_snapshot_of_open_batch_is_erased(run_triage, batch_path, data_directory, monkeypatch):
    monkeypatch.setattr(snapshots, "MIN_SNAPSHOT_ROWS", 1)
    files = [BatchFiles(path=batch_path.absolute())]
    snapshots.save_snapshots(load_queue(files).unsaved_snapshots)
    reopened_queue = load_queue(files)
    assert not reopened_queue.unsaved_snapshots
    assert find_files_containing(data_directory, b"xylophagous")
    run_triage("store", "erase", "t2", "--yes")
    assert not find_files_containing(data_directory, b"xylophagous")
    batch_path.unlink()  # fails while any reader keeps the file open


def test_output_open_in_another_program_is_left_intact(run_triage, batch_path):
    output_path = Path("list.csv")
    output_path.write_text("earlier")
    with output_path.open(), batch_path.open("r+"):
        message = run_triage("score", batch_path, "-o", output_path, status=2)
    assert "open in another program" in message
    assert output_path.read_text() == "earlier"
    assert not list(Path().glob("*.part"))


@pytest.mark.parametrize(
    ("stream_name", "file_name"), [("stdout", "été 一.csv"), ("stderr", "読書")]
)
def test_redirected_stream_is_utf8(batch_path, stream_name, file_name):
    command = [sys.executable, "-m", "triage_app", "columns", file_name]
    process = subprocess.run(command, input=b"", capture_output=True)
    assert "読書".encode() in getattr(process, stream_name)


def test_retraining_finishes(run_triage):
    run_triage("retrain", "--simulated", 200, "--preset", "quick", "--keep", "--name", "Été")
    assert "Été" in run_triage("models", "list")


def test_backup_on_network_share_is_replaced(run_triage, batch_path, network_directory):
    backup_path = network_directory / "копия.sqlite"
    for application_id in ("p1", "p2"):
        run_triage("decide", batch_path, application_id, "--verdict", "approved", "--reviewer", "Z")
        run_triage("store", "backup", backup_path, "--replace")
    assert find_files_containing(network_directory, b"xylophagous") == [backup_path]


def test_data_directory_on_network_share_is_refused(run_triage, network_directory, monkeypatch):
    monkeypatch.setenv("TRIAGE_HOME", str(network_directory))
    assert "network share" in run_triage("store", "backup", "copy.sqlite", status=2)
