import shlex

import pytest

from tests.support.cli import run_cli
from triage_app.core.exposures import ScoreExposures
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict

HEADER = "id,teacher_id,project_title,project_essay_2\n"
ROWS = [f"p{index},t{index},Title {index},We need {index} books.\n" for index in range(300)]


@pytest.fixture
def run_decide(tmp_path, monkeypatch, capsys, small_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ModelRegistry, "load_active", lambda _: small_model)
    (tmp_path / "batch.csv").write_text(HEADER + "".join(ROWS))

    def run_command(arguments):
        return run_cli("decide", *shlex.split(arguments)), capsys.readouterr().err

    return run_command


def get_decisions():
    with ReviewStore() as store:
        return {decision.source_id: decision for decision in store.get_history_page(1000)}


def test_decide_records_individual_decisions_with_scores(run_decide, tmp_path, small_model):
    ids = " ".join(f"p{index}" for index in range(250))
    status, message = run_decide(
        f"batch.csv {ids} p7 --verdict sent-back --reason 'too little DETAIL' --reason Late "
        "--note 'Which books?' --reviewer Ann"
    )
    assert status == 0 and "Recorded 250 applications as sent back." in message
    decisions = get_decisions()
    assert len(decisions) == 250
    assert {
        (
            decision.verdict,
            decision.reasons,
            decision.note,
            decision.reviewer,
            decision.is_bulk,
            decision.is_blind,
        )
        for decision in decisions.values()
    } == {(Verdict.SENT_BACK, ("Too little detail", "Late"), "Which books?", "Ann", False, False)}
    expected_scores = small_model.predict_probability(read_batch(tmp_path / "batch.csv").batch)
    assert decisions["p7"].score == pytest.approx(expected_scores[7])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("p1 p999 --reviewer Ann", "p999"),
        ("p1 p2 --reviewer Ann", "p2"),
        ("p1 --reviewer ' '", "empty"),
    ],
)
def test_decide_invalid_arguments_record_nothing(run_decide, tmp_path, arguments, expected):
    (tmp_path / "batch.csv").write_text(HEADER + "".join(ROWS[:3]) + "p2,t9,Other,Other text.\n")
    status, message = run_decide(f"batch.csv --verdict approved {arguments}")
    assert status == 2 and expected in message
    assert not get_decisions()


def test_decide_keeps_existing_notes(run_decide, tmp_path):
    with ReviewStore() as store:
        ReviewService(store, read_batch(tmp_path / "batch.csv"), "Ann").save_note(
            1, "Typed earlier."
        )
    run_decide("batch.csv p1 p2 --verdict unsure --note Ask. --reviewer Ann")
    _, message = run_decide("batch.csv p1 p2 --verdict approved --reviewer Ann")
    assert "replacing 2 earlier decisions" in message
    notes = {key: decision.note for key, decision in get_decisions().items()}
    assert notes == {"p1": "Typed earlier. Ask.", "p2": "Ask."}


def test_decide_published_applications_in_team_store(team_fixture, run_decide, tmp_path):
    (tmp_path / "batch.csv").write_text(HEADER + "".join(ROWS[:4]))
    (tmp_path / "part.csv").write_text(HEADER + ROWS[3] + ROWS[2] + ROWS[9])
    team_fixture.publish_batch(read_batch(tmp_path / "batch.csv"))
    admin = team_fixture.open_driver("ada")
    team_fixture.connect_client("ann")
    assert "must be your login" in run_decide("batch.csv p1 --verdict approved --reviewer bo")[1]
    assert run_decide("batch.csv p1 --verdict approved --reviewer ann")[0] == 0
    assert run_decide("part.csv p3 --verdict unsure --reviewer ann")[0] == 0
    assert "“p9” is missing" in run_decide("part.csv p2 p9 --verdict unsure --reviewer ann")[1]
    assert "own store" in run_decide("part.csv p9 --verdict unsure --reviewer ann")[1]
    assert list(get_decisions()) == ["p9"]
    team_fixture.connect_client("bo")
    assert "only an admin" in run_decide("batch.csv p0 p1 --verdict unsure --reviewer bo")[1]
    expected = [None, ("ann", Verdict.APPROVED), None, ("ann", Verdict.UNSURE)]
    assert [admin.get_visible_decision(row) for row in range(4)] == expected


def test_export_reports_late_carts_and_score_records_exposures(
    run_decide, tmp_path, monkeypatch, capsys
):
    def run_command(*arguments):
        run_cli(*arguments)
        return capsys.readouterr()

    run_decide("batch.csv p1 --verdict approved --reviewer Ann")
    top_id = run_command("score", "batch.csv", "--top", "1").out.splitlines()[1].split(",")[1]
    exposures = ScoreExposures(loaded_batch := read_batch(tmp_path / "batch.csv"))
    top_row = loaded_batch.find_row(top_id.strip('"'))
    assert [exposures.is_exposed(row) for row in (top_row, (top_row + 1) % 300)] == [True, False]
    (tmp_path / "resources.csv").write_text("id,description,quantity,price\np1,Books,1,80000\n")
    message = run_command("export", "batch.csv", "-o", "out.csv", "--top", "1").err
    assert "1 decided application returned to the queue" in message
