import csv
import io
import subprocess
import sys

import pytest

from tests.support.cli import run_cli
from triage_app.core.config.preferences import Preferences
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService, find_earlier_batches
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict

BATCH = """\
id,teacher_id,school_state,project_submitted_datetime,project_title,project_essay_2,resource_total_cost
p1,t1,TX,2024-03-01 09:00:00,Globes,We study maps. Write to me at ann@school.example today.,120
p2,t2,NY,2024-01-01 09:00:00,Books,Our class reads every day and needs new books.,300
p3,t1,TX,2024-02-01 09:00:00,Robots,We will build and program small robots.,900
"""


@pytest.fixture
def run_triage(tmp_path, monkeypatch, capsys):
    """A function that runs a command and returns its exit status and stderr.

    The working directory has batch.csv, whose p2 is sent back.
    """
    monkeypatch.chdir(tmp_path)
    (tmp_path / "batch.csv").write_text(BATCH)
    with ReviewStore() as store:
        review_service = ReviewService(store, read_batch(tmp_path / "batch.csv"), "Ann")
        review_service.record_decision(1, Verdict.SENT_BACK, ["Other"], "Which books?")

    def run_command(command, stdin_text=""):

        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin_text))
        return run_cli(*command.split()), capsys.readouterr().err

    return run_command


def read_rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def test_export_uses_costly_line_preference(run_triage, tmp_path):
    carts = "id,description,quantity,price\np2,Books,1,200\np2,Trampoline,1,100\n"
    (tmp_path / "resources.csv").write_text(carts)
    flags = []
    for amount in (150, 100):
        Preferences(costly_line_threshold=amount).save_to_disk()
        assert run_triage("export batch.csv -o out.csv --search books")[0] == 0
        flags += [row["flags"] for row in read_rows(tmp_path / "out.csv")]
    assert ["never mentioned" in text for text in flags] == [False, True]


def test_export_includes_reasons_flags_and_decisions(run_triage, tmp_path):
    assert run_triage("export batch.csv -o out.csv --order oldest")[0] == 0
    books, _, globes = read_rows(tmp_path / "out.csv")
    assert " ".join(books).startswith(
        "rank id approval_probability main_reasons flags lane "
        "decision decision_reasons reviewer decided_at decided_in_bulk "
        "decision_letter note model teacher_id"
    )
    decision_cells = [books[name] for name in ("decision", "decision_reasons", "reviewer", "note")]
    assert decision_cells == ["sent back", "Other", "Ann", "Which books?"]
    assert books["decided_at"].endswith("Z")
    assert "Identifying details" in globes["flags"]
    assert globes["main_reasons"]
    assert globes["decision"] == globes["decided_at"] == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ("--status to-review --order oldest", ["p3", "p1"]),
        ("--deadline 5 --top 1", ["p3"]),
        ("--state tx --max-cost 500 --min-chance 0.1", ["p1"]),
        ("--flag identifying --format kaggle", ["p1"]),
        ("--search ROBOT", ["p3"]),
        ("--status approved", []),
        ("--format kaggle", ["p1", "p2", "p3"]),
    ],
)
def test_export_filter_options(run_triage, tmp_path, options, expected_ids):
    assert run_triage(f"export batch.csv -o out.csv {options}")[0] == 0
    assert [row["id"] for row in read_rows(tmp_path / "out.csv")] == expected_ids


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("export batch.csv -o out.csv --state Texas", "“NY”, “TX”"),
        ("export batch.csv -o out.csv --min-cost 9 --max-cost 1", "--min-cost"),
        ("export batch.csv -o batch.csv", "read from"),
        ("store backup batch.csv", "exists already"),
        ("store erase p2 --yes", "--file"),
    ],
)
def test_invalid_command_writes_nothing(run_triage, tmp_path, command, expected_message):
    status, stderr = run_triage(command)
    assert status == 2
    assert expected_message in stderr
    assert (tmp_path / "batch.csv").read_text() == BATCH
    assert not (tmp_path / "out.csv").exists()


def test_export_does_not_link_earlier_batch(run_triage, tmp_path):
    (tmp_path / "old.csv").write_text("project_title\nGlobes\n")
    (tmp_path / "new.csv").write_text("project_title\nGlobes\nPaints\n")
    with ReviewStore() as store:
        ReviewService(store, read_batch(tmp_path / "old.csv")).record_decision(0, Verdict.APPROVED)
        assert "may continue old.csv" in run_triage("export new.csv -o out.csv")[1]
        assert find_earlier_batches(store, read_batch(tmp_path / "new.csv"))


@pytest.mark.slow
def test_score_top_to_workbook_creates_no_store(tmp_path, triage_home):
    output = tmp_path / "top.xlsx"
    command = ["-m", "triage_app", "score", "--sample", "--top", "2", "-o", output]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    assert read_batch(output).source_table["rank"].tolist() == ["1", "2"]
    assert not triage_home.exists()


@pytest.mark.parametrize(
    ("command", "stdin_text", "note"),
    [("t2", "n\n", "Which books?"), ("t2", "y\n", ""), ("p2 --file batch.csv --yes", "", "")],
)
def test_erase_confirms_and_keeps_backup(run_triage, tmp_path, command, stdin_text, note):
    assert run_triage("store backup copy.sqlite")[0] == 0
    assert run_triage(f"store erase {command}", stdin_text)[0] == (1 if note else 0)
    with ReviewStore() as store, ReviewStore(tmp_path / "copy.sqlite") as backup_store:
        assert store.get_history_page()[0].note == note
        assert backup_store.get_history_page()[0].note == "Which books?"


def test_erase_lists_applications_before_prompt(run_triage):
    status, output = run_triage("store erase t2", "n\n")
    assert status == 1
    assert output.index('p2  "Books"  2024-01-01  batch.csv') < output.index("Erase the text")
