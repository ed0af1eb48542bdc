"""An admin's erasure, on the server and on every member's computer."""

import pytest

from tests.support.loaded_batches import make_loaded_batch
from tests.support.team_erasure import SECRET, count_server_copies, make_erasure_batch
from triage_app.core.config.unsent_note import UnsentNote, load_unsent_note, save_unsent_note
from triage_app.core.letters import LetterWording
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError


def erase_teacher(team, teacher_id="0xA"):
    from triage_app.core.team import erasure

    plan = erasure.plan_teacher_erasure(team, teacher_id)
    erasure.execute_erasure(team, plan)
    return plan


def find_local_copies(team):
    """Return the files in the member's directory that contain `SECRET`, even compressed."""
    from triage_app.core.team.batch_serialization import deserialize_batch

    def has_secret(data):
        if b"about.json" in data:
            loaded_batch, _ = deserialize_batch(data)
            data = (
                loaded_batch.source_table.to_csv() + loaded_batch.batch.applications.to_csv()
            ).encode()
        return SECRET.encode() in data

    paths = team.membership.directory.rglob("*")
    return [path for path in paths if path.is_file() and has_secret(path.read_bytes())]


def test_letters_and_wording_replicate_until_erased(team_fixture):
    team_fixture.publish_batch(make_erasure_batch())
    ada, ann, bo = map(team_fixture.open_driver, ("ada", "ann", "bo"))
    with pytest.raises(TriageError, match="admins"):
        ann.team.store.set_letter_wording(LetterWording("Hi", ""))
    ada.team.store.set_letter_wording(LetterWording("On {title}", "Regards"))
    ann.sync_decisions().review.record_bulk_decision([0], Verdict.SENT_BACK)
    ann.review.record_decision(1, Verdict.SENT_BACK, letter=f"Dear {SECRET}")
    ann.sync_decisions()
    letters = [bo.sync_decisions().review.get_decision(row).letter for row in (0, 1)]
    assert letters == ["On “Title 0”\n\nRegards", f"Dear {SECRET}"]
    bo.review.record_decision(3, Verdict.SENT_BACK, letter=f"Sent late to {SECRET}")
    erase_teacher(ada.team)
    bo.team.push_changes()
    assert count_server_copies(team_fixture) == 0
    for driver in (ada, ann, bo):
        assert find_local_copies(driver.sync_decisions().team) == []


def test_erasure_reaches_server_and_replicas(team_fixture):
    original = team_fixture.publish_batch(make_erasure_batch())
    ann, bo = team_fixture.open_driver("ann"), team_fixture.open_driver("bo")
    ann.review.record_decision(1, Verdict.APPROVED, note=f"Ask about {SECRET}")
    ann.review.record_decision(2, Verdict.SENT_BACK, note="Another teacher")
    ann.sync_decisions()
    bo.sync_decisions().review.save_note(3, f"{SECRET} again")
    save_unsent_note(UnsentNote(application=("p3", "Title 3"), reasons=(), text=SECRET))
    assert count_server_copies(team_fixture) == 2
    assert len(find_local_copies(bo.team)) >= 2

    ada = team_fixture.connect_client("ada")
    assert [application.source_id for application in erase_teacher(ada).applications] == [
        "p1",
        "p3",
    ]
    assert count_server_copies(team_fixture) == 0
    assert (
        team_fixture.execute_sql(f"SELECT 1 FROM pieces WHERE file = '{original.batch_blob_id}'")
        == []
    )
    assert load_unsent_note() is None
    for team in (ada, ann.team, bo.team):
        team.sync_with_server()
        assert find_local_copies(team) == []
    history = [
        (decision.source_id, decision.verdict, decision.note)
        for decision in bo.team.store.get_history_page()
    ]
    assert history == [("p2", Verdict.SENT_BACK, "Another teacher"), ("p1", Verdict.APPROVED, "")]


def test_erasure_keeps_other_scores_and_queue_rows(team_fixture):
    team_fixture.publish_batch(make_erasure_batch())
    before = team_fixture.open_driver("ann")
    before.review.record_decision(2, Verdict.SENT_BACK)
    before.sync_decisions()
    erase_teacher(team_fixture.connect_client("ada"))

    bo, claimed_ids = team_fixture.open_driver("bo"), []
    ids = bo.batch.scored_batch.batch.applications["id"].tolist()
    assert ids == ["p0", "p2", "p4", "p5"]
    assert (
        bo.batch.scored_batch.probabilities.tolist()
        == before.batch.scored_batch.probabilities[[0, 2, 4, 5]].tolist()
    )
    assert bo.get_visible_decision(1) == ("ann", Verdict.SENT_BACK)
    while (row := bo.claim_next_row()) is not None:
        claimed_ids.append(ids[row])
        bo.review.record_decision(row, Verdict.APPROVED)
        bo.sync_decisions()
    assert claimed_ids == [f"p{row}" for row in before.ranked_rows if row in (0, 4, 5)]
    assert bo.team.store.list_rejections() == []


def test_erasure_survives_stale_client_and_republishing(team_fixture):
    team_fixture.publish_batch(make_erasure_batch())
    ann = team_fixture.open_driver("ann")
    ann.review.record_decision(1, Verdict.APPROVED, note=SECRET)
    erase_teacher(team_fixture.connect_client("ada"))
    ann.team.push_changes()
    assert count_server_copies(team_fixture) == 0
    ann.sync_decisions().review.record_decision(3, Verdict.APPROVED, note=SECRET)
    assert find_local_copies(ann.sync_decisions().team) == []
    assert team_fixture.execute_sql("SELECT count(*) FROM decisions") == [(2,)]
    assert team_fixture.publish_batch(make_erasure_batch()).application_count == 4
    assert find_local_copies(team_fixture.open_driver("bo").team) == []


def test_erasure_deletes_local_only_text_and_keeps_later_applications(team_fixture):
    from triage_app.core.team.publishing import withdraw_batch

    ada, first = (
        team_fixture.connect_client("ada"),
        team_fixture.publish_batch(make_erasure_batch()),
    )
    ann = team_fixture.open_driver("ann")
    ann.review.save_note(1, SECRET)
    withdraw_batch(ada, first)
    team_fixture.publish_batch(make_loaded_batch(1, teacher=["0xA"], id=["q0"]))
    erase_teacher(ada)
    assert ada.team_config.publications == []
    assert find_local_copies(ann.sync_decisions().team) == []

    team_fixture.publish_batch(make_loaded_batch(1, teacher=["0xA"], id=["r0"]))
    ann = team_fixture.open_driver("ann")
    ann.review.record_decision(0, Verdict.APPROVED, note="New")
    assert ann.sync_decisions().sync_decisions().team.store.get_history_page()[0].note == "New"


def test_erasure_requires_admin_and_handles_placeholder_id(team_fixture):
    from triage_app.core.team import erasure

    publication, ada = (
        team_fixture.publish_batch(make_erasure_batch()),
        team_fixture.connect_client("ada"),
    )
    with pytest.raises(TriageError, match="admin"):
        erase_teacher(team_fixture.connect_client("bo"))
    with pytest.raises(TriageError, match="placeholder"):
        erase_teacher(ada, "N/A")
    plan = erasure.plan_row_erasure(ada, publication, 4)
    assert [application.source_id for application in plan.applications] == ["p4"]
