"""A form with its own questions in a team."""

from tests.support.forms import make_form_batch
from triage_app.core.verdicts import Verdict


def test_published_form_keeps_its_questions_in_decisions(team_fixture):
    loaded_batch = make_form_batch({"Your plan": ["Repair the roof.", "Plant an orchard."]})
    team_fixture.publish_batch(loaded_batch)
    ann = team_fixture.open_driver("ann")
    assert ann.review.loaded_batch.batch.schema == loaded_batch.batch.schema
    ann.review.record_decision(row := ann.claim_next_row(), Verdict.APPROVED)
    ann.sync_decisions()
    admin = team_fixture.connect_client("ada")
    admin.sync_with_server()
    decided = admin.store.load_decided_batch().batch
    assert decided.schema == loaded_batch.batch.schema
    assert (
        decided.applications["text_your_plan"][0]
        == loaded_batch.batch.applications["text_your_plan"][row]
    )
