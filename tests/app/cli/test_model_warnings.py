from dataclasses import replace

import pytest

from tests.support.batches import make_batch
from tests.support.cli import run_cli
from triage_app.core.model_registry import ModelRegistry
from triage_model.errors import TriageError
from triage_model.simulation import simulate_applications


@pytest.fixture
def run_triage(monkeypatch, capfd, tmp_path):
    applications, _ = simulate_applications(120, seed=2)
    applications.assign(id=applications.index).to_csv(tmp_path / "batch.csv", index=False)
    monkeypatch.chdir(tmp_path)

    return lambda command: (run_cli(*command.split()), *capfd.readouterr())


def remove_skill(model, with_cart_values):
    stacks = [
        stack.model_copy(update={"has_skill": stack.has_cart not in with_cart_values})
        for stack in model.report.stacks
    ]
    return replace(model, report=model.report.model_copy(update={"stacks": stacks}))


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "score batch.csv",
        "export batch.csv -o out.csv --format kaggle",
        "explain batch.csv 0 --json",
        "evaluate batch.csv --json",
        "team split batch.csv Ann Bob",
    ],
)
def test_no_skill_warning_on_stderr(run_triage, starter_model, command):
    ModelRegistry().add_model(remove_skill(starter_model, {True, False}), "Noise", activate=True)
    status, stdout, stderr = run_triage(command)
    assert status == 0, stderr
    assert "Warning: The model “Noise” has no skill:" in stderr
    assert "has no skill" not in stdout


def test_no_skill_warning_depends_on_stack_used(starter_model):
    model = remove_skill(starter_model, {False})
    assert starter_model.get_no_skill_warning() is None
    assert model.get_no_skill_warning(make_batch([(0, "clay", 1, 5)], title=["Pots"])) is None
    assert "on applications without carts" in model.get_no_skill_warning(make_batch(title=["Pots"]))


@pytest.mark.parametrize("command", ["score batch.csv", "train batch.csv -o m.triage"])
@pytest.mark.parametrize("option", ["", "--allow-unencrypted"])
def test_allow_unencrypted_passed_to_address_check(run_triage, monkeypatch, command, option):
    def stop_before_connecting(address, *, allow_unencrypted):
        raise TriageError(f"{address} allow_unencrypted={allow_unencrypted}")

    monkeypatch.setattr("triage_model.parallel.execution.validate_address", stop_before_connecting)
    status, _, stderr = run_triage(f"{command} --scheduler address {option}")
    assert (status, stderr.strip()) == (2, f"address allow_unencrypted={bool(option)}")
