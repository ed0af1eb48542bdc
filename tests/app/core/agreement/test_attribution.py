"""Reviewers of one name, notes in lists, previews and undoing an import."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reviewer_group import (
    ReviewerGroup,
    get_current_decisions,
    get_exported_verdicts,
    import_lists,
    list_disagreements,
)
from triage_app.core.agreement import (
    build_agreement_report,
    import_decisions,
    resolve_disagreement,
    undo_import,
)
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

APPROVED, SENT_BACK, UNSURE = Verdict


def read_list(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def export_as_first_release(team, review):
    """Export in the 0.1.0 format: without reviewer ids, and with the notes in the record."""
    path = team.export_list(review)
    table = read_list(path)
    for index in table.index[table["triage_record"] != ""]:
        record = json.loads(table.loc[index, "triage_record"])
        for fields in record[3]:
            fields.pop("reviewer_id", None)
            if fields.pop("note_in_cell", False):
                fields["note"] = table.loc[index, "note"]
        table.loc[index, "triage_record"] = json.dumps(record)
    table.to_csv(path, index=False)
    return path


@pytest.fixture(params=["current", "0.1.0"])
def export_list(request, team):
    if request.param == "current":
        return team.export_list
    return lambda review: export_as_first_release(team, review)


def get_decision_summaries(review):
    return {
        (decision.reviewer, decision.verdict, decision.note)
        for decision in get_current_decisions(review)
    }


def test_import_same_name_replaces_no_decision_or_note(team, export_list):
    local, other = team.add_reviewer("Sam"), team.add_reviewer("Sam")
    local.record_decision(0, APPROVED, note="mine")
    other.record_decision(0, SENT_BACK, note="theirs")
    other.record_decision(1, APPROVED, note="second")
    imported = import_lists(local, export_list(other))
    assert (imported.updated_count, imported.renamed_reviewers) == (0, {"Sam (2)": "Sam"})
    assert get_exported_verdicts(local)[:2] == ["disputed", "approved"]
    other.clear_decision(other.get_decision(0))
    assert import_lists(local, export_list(other)).updated_count == 1
    assert get_decision_summaries(local) == {
        ("Sam", APPROVED, "mine"),
        ("Sam (2)", APPROVED, "second"),
    }
    assert (local.get_decision(0).verdict, local.get_note(0)) == (APPROVED, "mine")


def test_import_keeps_same_name_reviewers_distinct(team, export_list):
    first, second, admin = (
        team.add_reviewer("Sam"),
        team.add_reviewer("Sam"),
        team.add_reviewer("Ada"),
    )
    first.record_decision(0, APPROVED)
    second.record_decision(0, SENT_BACK)
    for _ in range(2):
        import_lists(admin, export_list(first), export_list(second))
        assert get_decision_summaries(admin) == {("Sam", APPROVED, ""), ("Sam (2)", SENT_BACK, "")}
    assert import_lists(second, export_list(admin)).new_counts_by_reviewer == {"Sam (2)": 1}
    assert get_decision_summaries(second) == {("Sam (2)", APPROVED, ""), ("Sam", SENT_BACK, "")}


def test_import_own_older_list_changes_nothing(team, export_list):
    sam = team.add_reviewer("Sam")
    sam.record_decision(0, APPROVED)
    sam.record_decision(1, APPROVED)
    sam.undo_operation()
    path = export_list(sam)
    sam.record_decision(0, SENT_BACK)
    assert import_lists(sam, path).already_known_count == 1
    assert get_decision_summaries(sam) == {("Sam", SENT_BACK, "")}
    with pytest.raises(TriageError, match="no import to undo"):
        undo_import(sam.store, "Sam")


def test_import_keeps_later_local_decisions_of_same_name(team, export_list):
    local, other = team.add_reviewer("Sam"), team.add_reviewer("Sam")
    other.record_decision(0, APPROVED)
    assert import_lists(local, export_list(other)).new_counts_by_reviewer == {"Sam": 1}
    local.record_decision(1, APPROVED, note="mine")
    other.record_decision(1, SENT_BACK)
    imported = import_lists(local, export_list(other))
    assert (
        imported.already_known_count,
        imported.updated_count,
        imported.new_counts_by_reviewer,
    ) == (1, 0, {"Sam (2)": 1})
    assert ("Sam", APPROVED, "mine") in get_decision_summaries(local)


def test_import_match_by_name_preview_and_undo(team):
    desktop, laptop = team.add_reviewer("Sam"), team.add_reviewer("Sam")
    desktop.record_decision(0, APPROVED, note="mine")
    laptop.record_decision(0, SENT_BACK)
    laptop.record_decision(1, UNSURE)
    paths, before = [team.export_list(laptop)], desktop.build_export_table()
    preview = import_decisions(desktop, paths, preview=True, match_by_name=True)
    assert preview.format_changes() == [
        ["000", "Sam", "approved -> sent back, note replaced"],
        ["001", "Sam", "new: unsure"],
    ]
    assert "replace 1 decision made here" in preview.summary
    assert desktop.refresh_decisions() == []
    import_decisions(desktop, paths, match_by_name=True)
    desktop.refresh_decisions()
    assert get_exported_verdicts(desktop)[:2] == ["sent back", "unsure"]
    assert undo_import(desktop.store, "Sam").restored_count == 2
    desktop.refresh_decisions()
    assert desktop.build_export_table() == before
    assert import_lists(desktop, *paths).new_counts_by_reviewer == {"Sam (2)": 2}


def test_undo_import_skips_later_decisions(team):
    ann, bob = team.add_reviewer("Ann"), team.add_reviewer("Bob")
    bob.record_bulk_decision([0, 1], APPROVED)
    team.send_list(bob, ann)
    ann.record_decision(0, SENT_BACK)
    assert undo_import(ann.store, "Ann")[1:] == (1, 1)
    ann.refresh_decisions()
    assert get_exported_verdicts(ann)[:2] == ["sent back", None]


ACTIONS = st.sampled_from([*Verdict, "undo", "clear", "note", "resolve", "send"])


@pytest.mark.slow
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), ACTIONS), min_size=4, max_size=10))
def test_undo_import_restores_each_earlier_state(tmp_path_factory, starter_model, actions):
    def get_state(review):
        review.refresh_decisions()
        return (
            review.build_export_table(),
            review.get_decision(0),
            build_agreement_report(review.store),
        )

    with ReviewerGroup(tmp_path_factory.mktemp("team"), starter_model) as team:
        ann, bob = team.add_reviewer("Ann"), team.add_reviewer("Bob")
        bob.record_decision(1, APPROVED)
        paths = [team.export_list(bob)]
        for is_bob, action in actions:
            review = bob if is_bob else ann
            if isinstance(action, Verdict):
                review.record_decision(0, action)
            elif action == "undo" and review.get_decision(0):
                review.undo_operation()
            elif action == "clear" and review.get_decision(0):
                review.clear_decision(review.get_decision(0))
            elif action == "note":
                review.save_note(0, f"Note {len(paths)}")
            elif action == "resolve" and list_disagreements(review):
                resolve_disagreement(
                    review.store, list_disagreements(review)[0], review.reviewer, APPROVED
                )
            elif action == "send" and ann.get_decision(0):
                team.send_list(ann, bob)
            review.refresh_decisions()
            if is_bob and bob.get_decision(1):
                paths.append(team.export_list(bob))
        states = []
        for path in paths:
            state = get_state(ann)
            import_lists(ann, path)
            if get_state(ann) != state:
                states.append(state)
        for expected in reversed(states):
            assert undo_import(ann.store, "Ann").skipped_count == 0
            assert get_state(ann) == expected


def test_export_has_notes_only_in_note_column(team):
    ann, bob = team.add_reviewer("Ann"), team.add_reviewer("Bob")
    bob.record_decision(0, APPROVED, note="private")
    path = team.export_list(bob)
    read_list(path).drop(columns="note").to_csv(path, index=False)
    assert "private" not in path.read_text("utf-8")
    assert (import_lists(ann, path).new_counts_by_reviewer, ann.get_note(0)) == ({"Bob": 1}, "")
    assert (team.send_list(bob, ann).updated_count, ann.get_note(0)) == (1, "private")
    ann.record_decision(1, SENT_BACK)
    bob.record_decision(1, APPROVED, note="disputed and private")
    team.send_list(bob, ann)
    assert team.export_list(ann).read_text("utf-8").count("private") == 1
