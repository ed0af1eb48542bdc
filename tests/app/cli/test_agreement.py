import json

import pytest

from tests.support.cli import run_cli
from tests.support.reviewer_group import ReviewerGroup, write_batch_file
from triage_app.core.verdicts import Verdict


@pytest.mark.slow
def test_split_import_and_resolve_workflow(tmp_path, starter_model, monkeypatch, capsys):
    def run_triage(command, expected_status=0):
        exit_status = run_cli(*command.split())
        captured = capsys.readouterr()
        assert exit_status == expected_status, captured.err
        return captured.out or captured.err

    monkeypatch.chdir(tmp_path)
    assert "No application has two" in run_triage("team agreement")
    write_batch_file(tmp_path / "week.csv", 40)
    assert "week-Bob.csv: 40" in run_triage("team split week.csv Ann Bob --twice 100")
    with ReviewerGroup(tmp_path, starter_model) as group:
        for name, sent_back in (("Ann", range(6)), ("Bob", range(2, 9))):
            member = group.add_reviewer(name, tmp_path / f"week-{name}.csv")
            for index in range(40):
                verdict = Verdict.SENT_BACK if index in sent_back else Verdict.APPROVED
                member.record_decision(
                    member.loaded_batch.find_row(f"00{index}"), verdict, note="\x1b[2J"
                )
            group.export_list(member).rename(f"{name}.csv")
    assert "80 new decisions (Ann 40, Bob 40)" in run_triage("team import week.csv Ann.csv Bob.csv")
    assert "has no triage_record column" in run_triage("team import week.csv week-Ann.csv", 2)

    text = run_triage("team agreement")
    assert "0.54  kappa" in text
    assert "5 to resolve, 0 resolved" in text
    assert "\x1b" not in text
    assert "--as NAME" in run_triage("team resolve 000 approve", 2)
    assert "have not disagreed" in run_triage("team resolve 003 approve --as Ada", 2)
    run_triage("team resolve 000 send-back --reason Other --as Ada")
    document = json.loads(run_triage("team agreement --json"))
    assert (document["agreement"]["pairs"], document["agreement"]["split"]) == (40, 5)
    assert [rate["approved"] for rate in document["reviewers"]] == [34 / 40, 33 / 40]
    resolution = document["disagreements"][-1]["resolution"]
    assert (resolution["reviewer"], resolution["reasons"]) == ("Ada", ["Other"])
    run_triage("export week.csv -o final.csv")
    assert (tmp_path / "final.csv").read_text("utf-8").count(',"disputed",') == 4
