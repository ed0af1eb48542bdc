import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import run_cli
from triage_app.core.checks.flags import FLAG_NAMES
from triage_app.core.checks.rules import RuleSet
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch, read_labels
from triage_app.core.storage import ReviewStore

HEADER = "id,teacher_id,project_title,project_essay_2\n"
ROWS = [f"p{index},t{index},Title {index},We need {index} books.\n" for index in range(250)]


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys, small_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ModelRegistry, "load_active", lambda _: small_model)
    (tmp_path / "batch.csv").write_text(HEADER + "".join(ROWS))
    with ReviewStore() as store:
        store.set_rules(RuleSet(disabled=tuple(FLAG_NAMES.values())))
    return lambda arguments: (run_cli(*shlex.split(arguments)), capsys.readouterr())


@pytest.mark.slow
def test_audit_approve_and_export(run_command):
    def get_report(options=""):
        status, output = run_command(f"fast-track batch.csv --max-error 0.4 --json {options}")
        assert status == 0, output.err
        return json.loads(output.out)

    assert get_report("--preview")["status"] == "not-started"
    assert get_report() == get_report()
    assert run_command("fast-track batch.csv --approve --reviewer Ann")[0] == 2
    while (report := get_report())["status"] == "auditing":
        ids = " ".join(report["audit_ids"])
        assert run_command(f"decide batch.csv {ids} --verdict approved --reviewer Bo")[0] == 0
    assert report["status"] == "ready" and report["error_upper_bound"] <= 0.4
    approved = get_report("--approve --reviewer Ann --certificate audit.html")
    assert approved["fast_tracked_count"] == report["eligible_count"] > 0
    assert report["audit"] in Path("audit.html").read_text("utf-8")

    assert run_command("export batch.csv -o out.csv --status approved")[0] == 0
    table = pd.read_csv("out.csv", keep_default_na=False)
    is_fast_tracked = table["decision_reasons"].str.contains(report["audit"])
    assert is_fast_tracked.sum() == report["eligible_count"]
    assert set(table["reviewer"][is_fast_tracked]) == {"Ann"}
    assert (table["lane"] == "fast-track").tolist() == is_fast_tracked.tolist()
    labels = read_labels(read_batch(Path("out.csv")), "decision")
    assert np.isnan(labels).tolist() == is_fast_tracked.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-error 5", "such as 0.05"),
        ("--max-error 0", "such as 0.05"),
        ("--max-error nan", "such as 0.05"),
        ("--approve", "--reviewer"),
        ("--approve --reviewer Ann", "Nothing was approved"),
        ("--certificate batch.csv", "must end in .html"),
    ],
)
def test_invalid_request_is_refused(run_command, options, message):
    status, output = run_command(f"fast-track batch.csv {options}")
    assert status == 2 and message in output.err


def test_published_batch_is_audited_by_admins_only(run_command, team_fixture):
    team_fixture.publish_batch(read_batch(Path("batch.csv")))
    Path("part.csv").write_text(HEADER + "".join(ROWS[:9]))
    assert "the file that was published" in run_command("fast-track part.csv")[1].err
    assert "your login" in run_command("fast-track batch.csv --approve --reviewer Bo")[1].err
    status, output = run_command("fast-track batch.csv --max-error 0.4 --json")
    assert status == 0 and json.loads(output.out)["audit_ids"]
    assert team_fixture.execute_sql("SELECT name FROM audits")
    team_fixture.connect_client("ann")
    status, output = run_command("fast-track batch.csv --preview")
    assert status == 2 and "admins" in output.err
