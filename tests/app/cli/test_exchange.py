"""Exports and imports between two data directories, through the command line."""

import csv
import shlex
from pathlib import Path

import pytest

from tests.support.cli import run_cli
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch
from triage_app.core.storage import ReviewStore
from triage_app.core.team.batch_serialization import deserialize_batch, serialize_batch
from triage_app.core.team.keys import compute_published_keys
from triage_model.progress import NULL_PROGRESS

TITLE = "Art\x1b]0;owned\x07\x9b2J\u202e;=4+4;"


@pytest.fixture
def run_triage(tmp_path, monkeypatch, capsys, small_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ModelRegistry, "load_active", lambda _: small_model)
    rows = [f"p{index},t{index},{TITLE},We need {index} books.\n" for index in range(3)]
    header = "id,teacher_id,project_title,project_essay_2\n"
    Path("batch.csv").write_text(header + "".join(rows), "utf-8")

    def run_command(home, arguments):
        monkeypatch.setenv("TRIAGE_HOME", str(tmp_path / home))
        exit_status = run_cli(*shlex.split(arguments))
        output = "".join(capsys.readouterr())
        assert exit_status == 0, output
        return output

    run_command("first", "decide batch.csv p1 --verdict approved --note secret --reviewer Sam")
    run_command("first", "export batch.csv -o list.csv")
    return run_command


def read_decisions(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: (row["decision"], row["note"]) for row in csv.DictReader(file)}


def test_export_without_decisions_omits_notes(run_triage):
    assert Path("list.csv").read_text("utf-8").count("secret") == 1
    outputs = [run_triage("first", "score list.csv")]
    for source in ("batch.csv", "list.csv"):
        run_triage("first", f"export {source} --no-decisions -o public.csv")
        outputs.append(Path("public.csv").read_text("utf-8"))
    for output in outputs:
        assert "We need 1 books" in output
        assert "secret" not in output and "Sam" not in output


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["score batch.csv", "columns batch.csv", "explain batch.csv p1"]
)
def test_output_has_no_control_characters(run_triage, command):
    assert not set(run_triage("first", command)) & set("\x1b\x07\x9b\u202e")


def test_import_hint_dry_run_import_and_undo(run_triage):
    hint = run_triage("second", "export list.csv -o again.csv")
    command = hint.partition("run: triage ")[2].splitlines()[0]
    assert "p1           Sam       new: approved" in run_triage("second", f"{command} --dry-run")
    assert "Imported 1 new decision (Sam 1)" in run_triage("second", command)
    assert "To import" not in run_triage("second", "export list.csv -o again.csv")
    assert read_decisions("again.csv")["p1"] == ("approved", "secret")
    assert "restored 1 application" in run_triage("second", "team undo-import")
    run_triage("second", "export list.csv -o again.csv")
    assert read_decisions("again.csv")["p1"] == ("", "")


def test_published_export_omits_notes(run_triage):
    loaded_batch = read_batch(Path("list.csv"))
    with ReviewStore() as store:
        _, keys = compute_published_keys(store, loaded_batch, NULL_PROGRESS)
    source = deserialize_batch(serialize_batch(loaded_batch, keys))[0].source_table
    assert set(loaded_batch.source_table) - set(source) == {
        "note",
        "decision_letter",
        "triage_record",
    }
