import io
import json
import sys
import tempfile

import pytest

from triage_app.core import retraining
from triage_app.core.model_registry import ModelRegistry
from triage_model.errors import TriageError
from triage_model.persistence.archive import load_model


@pytest.mark.slow
def test_models_subcommands_round_trip(run_triage, tmp_path):
    file = tmp_path / "shared.triage"
    for command in (
        ("export", "starter", file),
        ("import", file, "--name", "Theirs"),
        ("rename", "theirs", "Ours"),
        ("activate", "Ours"),
    ):
        assert run_triage("models", *command)[0] == 0
    assert "* Ours" in run_triage("models", "list")[1]
    assert "exists already" in run_triage("models", "export", "Ours", file)[2]
    assert "“Starter” is now active" in run_triage("models", "rollback")[2]
    assert run_triage("models", "delete", "Ours", "--yes")[0] == 0
    assert run_triage("models", "activate", "Ours") == (
        2,
        "",
        "The library has no model named “Ours”.\n",
    )


@pytest.mark.slow
def test_retrain_registers_model_only_on_request(run_triage, monkeypatch, starter_model):
    comparison = retraining.ModelComparison("Starter", retraining.LabelSource.SIMULATED, 0, 0)
    monkeypatch.setattr(
        retraining,
        "train_candidate",
        lambda *_, **__: retraining.CandidateModel(starter_model, comparison),
    )
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    assert "add --activate" in run_triage("retrain", "--simulated", 200)[2]
    assert "at least 100" in run_triage("retrain", "--simulated", 20, "--keep")[2]
    assert "Too little data" in run_triage("retrain", "--simulated", 200, "--discard")[1]
    document = json.loads(run_triage("retrain", "--simulated", 200, "--discard", "--json")[1])
    assert all(result["passed"] for result in document["training"]["behavior"]["results"])
    assert len(ModelRegistry().list_entries()) == 1
    run_triage("retrain", "--simulated", 200, "--keep", "--name", "Kept")
    assert not ModelRegistry().find_by_name("Kept").is_active


@pytest.mark.slow
def test_retrain_registry_failure_saves_to_temp_directory(
    run_triage,
    monkeypatch,
    starter_model,
    tmp_path,
):
    def raise_disk_full(*_, **__):
        raise TriageError("The disk is full.")

    candidate = retraining.CandidateModel(
        starter_model, retraining.ModelComparison("", retraining.LabelSource.SIMULATED, 0, 0)
    )
    monkeypatch.setattr(retraining, "train_candidate", lambda *_, **__: candidate)
    monkeypatch.setattr(ModelRegistry, "add_model", raise_disk_full)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    status, _, message = run_triage("retrain", "--simulated", 200, "--keep")
    (temp_path,) = tmp_path.glob("*.triage")
    assert status == 2 and "disk is full" in message and str(temp_path) in message
    assert load_model(temp_path).card == starter_model.card
