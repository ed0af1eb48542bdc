"""Letters in exports, imports, resolutions, backups and erasure."""

import pandas as pd
import pytest

from tests.support.reviewer_group import import_lists, list_disagreements
from triage_app.core.agreement import resolve_disagreement
from triage_app.core.readers import read_batch
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict

LETTER = '=Dear Zebulon {title},\n\n- "one"; @two\n+three'


@pytest.fixture
def ann(team):
    review = team.add_reviewer("Ann")
    review.record_decision(0, Verdict.SENT_BACK, ["Other"], "private", LETTER)
    return review


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_letter_is_imported_but_is_no_input(team, ann, suffix):
    path = team.export_list(ann, suffix)
    bo = team.add_reviewer("Bo")
    import_lists(bo, path)
    assert bo.get_decision(0).letter == LETTER
    assert "Zebulon" not in read_batch(path).batch.applications.to_csv()
    exported_again = team.export_list(team.add_reviewer("Cy", path))
    assert "Zebulon" not in exported_again.read_text("utf-8")


def test_letter_is_only_in_its_escaped_column(team, ann):
    path = team.export_list(ann)
    table = pd.read_csv(path, dtype=str)
    assert table["decision_letter"][0].startswith("'=Dear")
    table.drop(columns="decision_letter").to_csv(path, index=False)
    assert "Zebulon" not in path.read_text("utf-8")
    bo = team.add_reviewer("Bo")
    import_lists(bo, path)
    assert bo.get_decision(0).letter == ""
    team.send_list(ann, bo)
    assert bo.get_decision(0).letter == LETTER


def test_dispute_exports_no_letter_until_resolved(team, ann):
    bo = team.add_reviewer("Bo")
    bo.record_decision(0, Verdict.APPROVED)
    team.send_list(ann, bo)
    assert "Zebulon" not in team.export_list(bo).read_text("utf-8")
    for verdict, expected in ((Verdict.APPROVED, ""), (Verdict.SENT_BACK, LETTER)):
        resolve_disagreement(bo.store, list_disagreements(bo)[0], "Ada", verdict)
        bo.refresh_decisions()
        assert bo.build_export_table()["decision_letter"][0].as_py() == expected


def test_backup_keeps_and_erasure_removes_letter(team, ann, tmp_path):
    path, backup_path = team.export_list(ann), tmp_path / "backup.sqlite"
    ann.store.back_up(backup_path)
    with ReviewStore(backup_path) as backup:
        assert backup.get_history_page()[0].letter == LETTER
    bo = team.add_reviewer("Bo")
    bo.record_decision(0, Verdict.SENT_BACK, letter=LETTER)
    bo.undo_operation()
    bo.erase_applications(bo.find_applicant_keys(0))
    import_lists(bo, path)
    for store_file in bo.store.path.parent.glob(f"{bo.store.path.name}*"):
        assert b"Zebulon" not in store_file.read_bytes()
