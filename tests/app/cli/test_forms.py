import pandas as pd
import pytest
import typer.main

from tests.support.grant_form import make_grant_form
from triage_app import cli
from triage_app.core.model_registry import ModelRegistry
from triage_model.data.schema import ColumnKind
from triage_model.persistence.archive import load_model

FORM = "Ref,Your idea,Budget\na1,Un café pour tous,120\n"


def test_columns_remembers_mapping_and_encoding(run_triage, tmp_path):
    path = tmp_path / "form.csv"
    path.write_text(FORM, "mac-roman")
    assert run_triage("check", path)[0] == 2
    options = ("--guess", "--map", "Your idea=text", "--encoding", "mac-roman")
    assert run_triage("columns", path, *options, "--remember")[0] == 0
    status, output, _ = run_triage("score", path)
    assert status == 0
    assert "model,Ref,Your idea,Budget,triage_columns" in output
    assert "Un café pour tous" in output
    assert "Forgot" in run_triage("columns", path, "--forget")[2]
    assert run_triage("check", path)[0] == 2


def iter_commands(command):
    yield command
    for subcommand in getattr(command, "commands", {}).values():
        yield from iter_commands(subcommand)


def test_every_command_with_map_has_all_reading_options():
    options_by_command = {
        command.name: {name for parameter in command.params for name in parameter.opts}
        for command in iter_commands(typer.main.get_command(cli.app))
    }
    reading_commands = [name for name, options in options_by_command.items() if "--map" in options]
    assert {"score", "train", "publish"} <= set(reading_commands)
    for name in reading_commands:
        assert {"--guess", "--sheet", "--encoding"} <= options_by_command[name], name


@pytest.mark.slow
def test_model_form_omits_leaking_guess_and_applies_to_every_command(run_triage, tmp_path):
    table, model_path = make_grant_form(160, seed=1), tmp_path / "grants.triage"
    table["Quality"] = (table["Status"] == "Funded") * 3 + table.index % 2
    table.to_csv(tmp_path / "past.csv", index=False)
    options = ("--guess", "--label", "Status", "--positive", "Funded", "--preset", "quick")
    status, _, messages = run_triage("train", tmp_path / "past.csv", *options, "-o", model_path)
    assert status == 0
    assert "“Quality” seems to give the decision away" in messages
    model = load_model(model_path)
    kinds = {column.label: column.kind for column in model.schema.columns}
    assert (kinds["Quality"], kinds["Amount"]) == (ColumnKind.CARRIED, ColumnKind.NUMBER)

    path = tmp_path / "new.csv"
    make_grant_form(3, seed=2).drop(columns="Status").to_csv(path, index=False)
    decision = ("G2-1", "--verdict", "approved", "--reviewer", "Ann")
    assert run_triage("decide", path, *decision, "--model", model_path)[0] == 0
    ModelRegistry().add_model(model, activate=True)
    assert "no problems" in run_triage("check", path)[1]
    assert "carried" not in run_triage("columns", path)[1]
    assert run_triage("export", path, "-o", tmp_path / "list.csv")[0] == 0
    decisions = pd.read_csv(tmp_path / "list.csv", index_col="id")["decision"]
    assert decisions.dropna().to_dict() == {"G2-1": "approved"}
