from collections import Counter

import pytest

from tests.support.reviewer_group import get_exported_verdicts, list_disagreements, write_batch_file
from triage_app.core.agreement import (
    build_agreement_report,
    reopen_disagreement,
    resolve_disagreement,
)
from triage_app.core.retraining.decisions import load_training_decisions
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

APPROVED, SENT_BACK, UNSURE = Verdict


def load_labels(review):
    excluded_counts = Counter()
    decisions = load_training_decisions(review.store, excluded_counts).decisions
    return [(decision.reviewer, decision.verdict) for decision in decisions], dict(+excluded_counts)


def get_pair_counts(review):
    statistics = build_agreement_report(review.store).agreement
    return (
        statistics.both_approved_count,
        statistics.disagreement_count,
        statistics.both_sent_back_count,
    )


@pytest.fixture
def ann(team):
    """Ann has approved the first application, and imported Bob's send-back of it."""
    ann, bob = team.add_reviewer("Ann"), team.add_reviewer("Bob")
    ann.record_decision(0, APPROVED)
    bob.record_decision(0, SENT_BACK, ["Other"], "Which books?")
    team.send_list(bob, ann)
    return ann


def test_disagreement_has_no_label_until_resolved(ann):
    (disagreement,) = list_disagreements(ann)
    assert [(decision.reviewer, decision.note) for decision in disagreement.reviewer_decisions] == [
        ("Ann", ""),
        ("Bob", "Which books?"),
    ]
    assert load_labels(ann) == ([], {"with an unresolved disagreement": 1})
    row = ann.build_export_table().to_pylist()[0]
    assert (row["decision"], row["reviewer"], row["note"]) == ("disputed", "Ann; Bob", None)

    for verdict in (SENT_BACK, APPROVED):
        resolve_disagreement(ann.store, disagreement, "Ada", verdict)
        ann.refresh_decisions()
        assert load_labels(ann) == ([("Ada", verdict)], {})
        assert get_exported_verdicts(ann)[0] == ann.get_decision(0).verdict == verdict
    report = build_agreement_report(ann.store)
    assert [rate.reviewer for rate in report.approval_rates] == ["Ann", "Bob"]
    assert get_pair_counts(ann) == (0, 1, 0)

    assert reopen_disagreement(ann.store, disagreement, "Cy") == disagreement
    ann.refresh_decisions()
    assert get_exported_verdicts(ann)[0] == "disputed"
    with pytest.raises(TriageError, match="not resolved"):
        reopen_disagreement(ann.store, disagreement, "Cy")


def test_conceding_ends_dispute_without_counting_as_agreement(ann):
    ann.record_decision(0, SENT_BACK)
    assert (list_disagreements(ann), get_exported_verdicts(ann)[0], get_pair_counts(ann)) == (
        [],
        "sent back",
        (0, 1, 0),
    )
    ann.undo_operation()
    assert get_exported_verdicts(ann)[0] == "disputed"
    ann.redo_operation()
    assert load_labels(ann) == ([("Ann", SENT_BACK)], {})


def test_third_reviewer_cannot_resolve_dispute(team, ann):
    cy = team.add_reviewer("Cy", store=ann.store)
    cy.record_decision(0, APPROVED)
    (disagreement,) = list_disagreements(cy)
    resolve_disagreement(cy.store, disagreement, "Ada", SENT_BACK)
    cy.record_decision(0, APPROVED)
    cy.clear_decision(cy.get_decision(0))
    assert load_labels(cy) == ([("Ada", SENT_BACK)], {})


def test_resolver_can_change_resolution_in_queue(team, ann):
    resolve_disagreement(ann.store, list_disagreements(ann)[0], "Ada", SENT_BACK)
    ada = team.add_reviewer("Ada", store=ann.store)
    ada.save_note(0, "Checked")
    assert list_disagreements(ada)[0].resolution.note == "Checked"
    ada.record_decision(0, APPROVED)
    assert load_labels(ada) == ([("Ada", APPROVED)], {})


def test_informed_change_overrules_and_is_not_paired(team):
    ann = team.add_reviewer("Ann")
    ann.record_decision(0, APPROVED)
    bob = team.add_reviewer("Bob", store=ann.store)
    bob.replace_decision(bob.get_decision(0), SENT_BACK)
    assert (load_labels(bob), get_pair_counts(bob), list_disagreements(bob)) == (
        ([("Bob", SENT_BACK)], {}),
        (0, 0, 0),
        [],
    )
    assert build_agreement_report(bob.store).excluded_pair_count == 1
    ada = team.add_reviewer("Ada")
    team.send_list(bob, ada)
    assert (load_labels(ada), get_pair_counts(ada), get_exported_verdicts(ada)) == (
        load_labels(bob),
        get_pair_counts(bob),
        get_exported_verdicts(bob),
    )
    bob.clear_decision(bob.get_decision(0))
    team.send_list(bob, ada)
    assert load_labels(bob) == load_labels(ada) == ([], {})
    assert ada.get_decision(0) is None


def test_report_excludes_unsure_and_bulk_decisions(team):
    ann, bob = team.add_reviewer("Ann"), team.add_reviewer("Bob")
    for row, verdict in enumerate([APPROVED, APPROVED, SENT_BACK, SENT_BACK]):
        ann.record_decision(row, verdict)
    bob.record_decision(0, UNSURE)
    bob.record_bulk_decision([1, 2], APPROVED)
    bob.record_decision(3, SENT_BACK)
    bob.record_decision(4, APPROVED)
    team.send_list(bob, ann)
    assert get_exported_verdicts(ann) == [
        "approved",
        "approved",
        "disputed",
        "sent back",
        "approved",
        None,
    ]
    assert load_labels(ann)[0] == [
        ("Ann", APPROVED),
        ("Ann", APPROVED),
        ("Bob", SENT_BACK),
        ("Bob", APPROVED),
    ]
    report = build_agreement_report(ann.store)
    assert (get_pair_counts(ann), report.excluded_pair_count) == ((0, 0, 1), 3)
    rates = [
        (rate.decision_count, rate.observed_rate, rate.expected_rate)
        for rate in (*report.approval_rates, report.overall_rate)
    ]
    assert rates == [
        pytest.approx(rate) for rate in [(4, 0.5, 0.75), (2, 0.5, 0.55), (6, 0.5, 4.1 / 6)]
    ]


def test_resolving_earlier_version_keeps_current_decision(team, ann):
    revised = write_batch_file(team.directory / "revised.csv", project_essay_2="Now it is clear.")
    later = team.add_reviewer("Cy", revised, ann.store)
    later.record_decision(0, APPROVED)
    resolve_disagreement(ann.store, list_disagreements(ann)[0], "Ada", SENT_BACK)
    later.refresh_decisions()
    assert (later.get_decision(0).reviewer, get_exported_verdicts(later)[0]) == ("Cy", "approved")
    assert load_labels(later)[0] == [("Cy", APPROVED), ("Ada", SENT_BACK)]
