"""Agreement and resolution for decisions that arrive through a team's server."""

import json
import sys

import pytest

from triage_app.cli import main
from triage_app.core.agreement import import_decisions
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError


@pytest.fixture
def run_team_command(monkeypatch, capsys):
    def run(command):
        monkeypatch.setattr(sys, "argv", ["triage", "team", *command.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, "".join(capsys.readouterr())

    return run


def test_admin_resolves_team_disagreement(team_fixture, run_team_command, tmp_path):
    team_fixture.publish_batch(double_review_fraction=1)
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    for driver, verdict in ((ann, Verdict.APPROVED), (bo, Verdict.SENT_BACK)):
        driver.sync_decisions().review.record_decision(0, verdict)
        driver.review.record_decision(1, Verdict.APPROVED)
        driver.sync_decisions()
    assert run_team_command("resolve p0 approve")[0] == 2
    with pytest.raises(TriageError, match="not from lists"):
        import_decisions(bo.review, [tmp_path / "list.csv"])

    ada = team_fixture.open_driver("ada")
    statistics = json.loads(run_team_command("agreement --json")[1])["agreement"]
    assert (statistics["both_approved"], statistics["split"]) == (1, 1)
    assert ada.review.build_export_table()["decision"][0].as_py() == "disputed"
    for action in ("send-back", "approve", "reopen", "approve"):
        assert run_team_command(f"resolve p0 {action}")[0] == 0
    assert bo.get_visible_decision(0) == ("ada", Verdict.APPROVED)
    assert bo.review.build_export_table()["decision"][0].as_py() == "approved"
    assert json.loads(run_team_command("agreement --json --local")[1])["reviewers"] == []
