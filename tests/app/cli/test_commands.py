import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from scipy.special import logit
from textblob import TextBlob

from triage_app.core.scoring import batch_scoring
from triage_resources import SAMPLE_APPLICATIONS_PATH, STARTER_MODEL_PATH


@pytest.mark.slow
def test_score_stdout_contains_only_ranking():
    command = [sys.executable, "-m", "triage_app", "score", "--sample", "--reasons"]
    process = subprocess.run(command, capture_output=True, check=True)
    ranked = pd.read_csv(io.BytesIO(process.stdout))
    assert list(ranked.columns[:4]) == ["rank", "id", "approval_probability", "main_reasons"]
    assert ranked["rank"].tolist() == list(range(1, 65))
    assert ranked["approval_probability"].is_monotonic_decreasing
    assert b"Read 64 applications" in process.stderr


def test_score_kaggle_format(run_triage, tmp_path):
    assert run_triage("score", "--sample", "--format", "kaggle", "-o", tmp_path / "out.csv")[0] == 0
    assert list(pd.read_csv(tmp_path / "out.csv").columns) == ["id", "project_is_approved"]


def test_explain_matches_score_and_textblob(run_triage):
    first = pd.read_csv(io.StringIO(run_triage("score", "--sample")[1])).iloc[0]
    document = json.loads(run_triage("explain", SAMPLE_APPLICATIONS_PATH, first["id"], "--json")[1])
    assert document["approval_probability"] == pytest.approx(
        first["approval_probability"], abs=1e-12
    )
    total = document["base_log_odds"] + sum(
        contribution["log_odds"] for contribution in document["contributions"]
    )
    assert total == pytest.approx(logit(document["approval_probability"]), abs=1e-6)
    summary = first["project_resource_summary"]
    assert document["sentiment"]["summary"] == pytest.approx(TextBlob(summary).sentiment._asdict())
    assert document["key_counts"]["summary"][","] == summary.count(",")
    assert list(document["key_counts"]) == ["title", "students", "project", "summary", "cart"]
    assert "chance of approval" in run_triage("explain", SAMPLE_APPLICATIONS_PATH, first["id"])[1]


@pytest.mark.slow
def test_simulate_train_and_evaluate(run_triage, tmp_path):
    old, new, model = tmp_path / "old", tmp_path / "new", tmp_path / "own.triage"
    settings = tmp_path / "own.toml"
    settings.write_text("folds = 3\n[parameters.lightgbm]\nrounds = 20")
    run_triage("simulate", 700, old, "--seed", 1)
    run_triage("simulate", 700, new, "--seed", 2)
    status, report, _ = run_triage(
        "train", old / "applications.csv", "-o", model, "--preset", "quick", "--settings", settings
    )
    assert status == 0 and "LightGBM" in report and "not accuracy" in report
    assert "Passed: Essays repeated" in report
    document = json.loads(
        run_triage("evaluate", new / "applications.csv", "--model", model, "--json")[1]
    )
    assert document["auc"] > 0.65 and document["simulated"] and not document["trained_on"]
    text = run_triage("evaluate", old / "applications.csv", "--model", model)[1]
    assert "out-of-fold scores" in text and "Check by time" in text


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["score", "gone.csv"], "gone.csv"),
        (["score", "picture.csv"], "picture.csv"),
        (["score", "other.csv"], "other.csv"),
        (["score"], "FILE"),
        (["score", "other.csv", "--map", "colour"], "HEADER=COLUMN"),
        (["check", "other.csv", "--map", "size=id", "--map", "size=extra"], "twice"),
        (["columns", "other.csv", "--remember"], "no mapping to remember"),
        (["columns", "other.csv", "--map", "colour=hue", "--remember"], "cannot be mapped"),
        (["score", "--sample", "--model", "cut.triage"], "cut.triage is damaged"),
        (["explain", SAMPLE_APPLICATIONS_PATH, "nobody"], "no application with the id “nobody”"),
        (["evaluate", SAMPLE_APPLICATIONS_PATH], "project_is_approved"),
        (["train", "applications.csv", "-o", "applications.csv"], "choose another name"),
        (["train", "applications.csv", "-o", "gone/own.triage"], "folder is missing"),
        (["train", "applications.csv", "-o", "own.triage"], "1 approved and 0 rejected"),
        (["simulate", 10, "."], "is not simulated"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(
    run_triage, tmp_path, monkeypatch, arguments, expected_message
):
    files = {
        "applications.csv": b"id,project_title,project_is_approved\np1,Books,1\n",
        "picture.csv": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "other.csv": b"colour,size\nred,3\n",
        "cut.triage": STARTER_MODEL_PATH.read_bytes()[:5000],
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    status, stdout, message = run_triage(*arguments)
    assert (status, stdout, message.count("\n")) == (2, "", 1)
    assert expected_message in message
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == files


def test_explain_replaces_escape_codes(run_triage, tmp_path):
    (tmp_path / "in.csv").write_text("id,project_title\np\x1b[2J1,Books\n")
    status, stdout, _ = run_triage("explain", tmp_path / "in.csv", "p\x1b[2J1")
    assert status == 0 and "\x1b" not in stdout


def test_columns_remember_and_forget_mapping(run_triage, tmp_path):
    standard_path, foreign_path = tmp_path / "own.csv", tmp_path / "other.csv"
    standard_path.write_text("id,project_title,project_essay_2\np1,Globes,We study maps.\n")
    foreign_path.write_text("Ref,Title,a=b\np1,Globes,We study maps.\n")

    def run_score(*arguments):
        return run_triage("score", *arguments, "--format", "kaggle")

    essay = ["--map", "a=b=Project Essay 2"]
    map_options = [*essay, "--map", "ref=id", "--map", "Title=project_title"]
    assert run_score(foreign_path, *map_options)[1] == run_score(standard_path)[1]
    assert run_triage("explain", foreign_path, "p1", *map_options)[0] == 0
    assert run_score(foreign_path)[0] == 2
    assert run_triage("columns", foreign_path)[1].split("\n")[1].split() == [
        "Ref",
        "carried",
        "id",
        '"p1"',
    ]

    assert run_triage("columns", foreign_path, "--guess", *essay, "--remember")[0] == 0
    _, stdout, stderr = run_score(foreign_path)
    assert stdout == run_score(standard_path)[1] and "remembered column mapping" in stderr
    assert "Forgot" in run_triage("columns", foreign_path, "--forget")[2]
    assert run_score(foreign_path)[0] == 2


def test_check_lists_all_warnings(run_triage, tmp_path):
    (tmp_path / "in.csv").write_text("project_title,resource_items\n" + "Art,many\n" * 30)
    assert "triage check" in run_triage("score", tmp_path / "in.csv")[2]
    assert run_triage("check", tmp_path / "in.csv")[1].count("is not a number") == 30


@pytest.mark.parametrize(
    ("error", "status", "lines"), [(ValueError("Ann's essay"), 1, 1), (KeyboardInterrupt(), 130, 0)]
)
def test_unexpected_error_prints_no_traceback(
    run_triage, triage_home, monkeypatch, error, status, lines
):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr(batch_scoring, "load_and_score_batch", raise_error)
    exit_status, _, stderr = run_triage("score", "--sample")
    assert (exit_status, stderr.count("\n")) == (status, lines)
    assert stderr.count(str(triage_home / "errors.log")) == lines
    assert "Ann" not in stderr


def test_closed_pipe_exits_silently():
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [sys.executable, "-m", "triage_app", "columns", SAMPLE_APPLICATIONS_PATH]
    process = subprocess.run(command, stdout=write_fd, stderr=subprocess.PIPE, check=False)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (1, b"")


NO_NETWORK_SCRIPT = """
import os, sys

def forbid(event, _):
    if event.startswith("socket.") and event != "socket.gethostname":
        print(event, file=sys.stderr, flush=True)
        os._exit(3)  # an exception could be swallowed

sys.addaudithook(forbid)
from triage_app.cli import main
main()
"""


@pytest.mark.slow
def test_score_opens_no_socket():
    command = [sys.executable, "-c", NO_NETWORK_SCRIPT, "score", "--sample", "--reasons"]
    process = subprocess.run(command, capture_output=True, check=False)
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith(b"rank,id")
