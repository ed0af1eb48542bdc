import csv
import io
import json

import pytest

from triage_app.core.checks.rules import CustomRule, RuleSet
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage.store import ReviewStore, get_store_path
from triage_app.core.verdicts import Verdict

BATCH = """\
id,project_title,lane
p1,Write to ann@school.example,north
p2,A drone for mapping,south
p3,Globes,east
"""
EXPECTED_ROWS = {"p1": ("", "standard"), "p2": ("Drones", "attention"), "p3": ("", "standard")}


@pytest.fixture(autouse=True)
def batch_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "batch.csv").write_text(BATCH)
    return tmp_path / "batch.csv"


@pytest.fixture
def stored_rules():
    rule = CustomRule(name="Drones", phrases=("drone",))
    with ReviewStore() as store:
        store.set_rules(RuleSet(disabled=("identifying",), custom=(rule,)))


def parse_rows(text):
    return {row["id"]: row for row in csv.DictReader(io.StringIO(text))}


@pytest.fixture
def export_rows(run_triage, tmp_path):
    def run_export(*options, source="batch.csv", output="out.csv"):
        assert run_triage("export", source, "-o", output, *options)[0] == 0
        return parse_rows((tmp_path / output).read_text("utf-8-sig"))

    return run_export


def test_check_uses_default_rules_without_creating_a_store(run_triage):
    output = run_triage("check", "batch.csv", "--flags")[1]
    assert output.endswith("1 of 3 needs attention.\n  p1: Identifying details\n")
    assert not get_store_path().exists()


@pytest.mark.slow
def test_every_command_applies_the_stored_rules(run_triage, export_rows, stored_rules):
    for rows in (export_rows(), parse_rows(run_triage("score", "batch.csv", "--flags")[1])):
        assert {key: (row["flags"], row["lane"]) for key, row in rows.items()} == EXPECTED_ROWS
    assert run_triage("check", "batch.csv", "--flags")[1].endswith("attention.\n  p2: Drones\n")
    assert "Lane: standard\n" in run_triage("explain", "batch.csv", "p1")[1]
    document = json.loads(run_triage("explain", "batch.csv", "p2", "--json")[1])
    assert document["lane"] == "attention"
    assert document["findings"] == [
        {"flag": "custom", "label": "Drones", "message": "Drones: “A drone for mapping”"}
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected_ids"),
    [
        ("--lane attention", {"p2"}),
        ("--lane standard --format kaggle", {"p1", "p3"}),
        ("--flag none", {"p1", "p3"}),
        ("--flag custom", {"p2"}),
    ],
)
def test_export_filters_by_lane_and_flag(export_rows, stored_rules, options, expected_ids):
    assert export_rows(*options.split()).keys() == expected_ids


def test_reopened_export_recomputes_the_lane_and_keeps_the_input_column(export_rows):
    first = export_rows()
    assert (first["p1"]["lane"], first["p1"]["input_lane"]) == ("attention", "north")
    assert export_rows(source="out.csv", output="again.csv") == first


def test_export_marks_bulk_decisions(export_rows, batch_file):
    with ReviewStore() as store:
        review_service = ReviewService(store, read_batch(batch_file), "Ann")
        review_service.record_bulk_decision([0], Verdict.APPROVED)
        review_service.record_decision(1, Verdict.APPROVED)
    marks = {key: row["decided_in_bulk"] for key, row in export_rows().items()}
    assert marks == {"p1": "yes", "p2": "no", "p3": ""}
