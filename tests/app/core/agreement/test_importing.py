import csv
from dataclasses import replace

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
    write_batch_file,
)
from triage_app.core.agreement import (
    build_agreement_report,
    reopen_disagreement,
    resolve_disagreement,
)
from triage_app.core.verdicts import Verdict
from triage_model.errors import TriageError

APPROVED, SENT_BACK, UNSURE = Verdict


def edit_list(path, edit, **options):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    edit(table).to_csv(path, index=False, **options)
    return path


def get_last_entry_number(review):
    with review.store.open_read_transaction() as transaction:
        return transaction.log.get_last_entry_number()


@pytest.fixture
def bob(team):
    bob = team.add_reviewer("Bob")
    bob.record_decision(0, SENT_BACK, ["One; two", "=Other"], '-1/2 "é" \\n 😀', is_blind=True)
    bob.record_bulk_decision([1, 2], APPROVED)
    return bob


@pytest.mark.parametrize("file_variant", [".csv", ".tsv", ".xlsx", "saved again"])
def test_import_is_complete_and_idempotent(team, bob, file_variant):
    def apply_excel_formatting(table):
        times = {"decided_at": "02/01/2027 17:20", "project_submitted_datetime": "03/01/2024"}
        return table.assign(id="1,2E+15", **times)[::-1]

    path = team.export_list(bob, file_variant if file_variant[0] == "." else ".csv")
    if file_variant == "saved again":
        edit_list(path, apply_excel_formatting, sep=";", encoding="utf-8-sig")
    ann = team.add_reviewer("Ann")
    assert import_lists(ann, path).new_counts_by_reviewer == {"Bob": 3}
    keys = dict.fromkeys(("id", "application_key", "version_id"), "")
    for row in range(3):
        assert replace(ann.get_decision(row), **keys) == replace(bob.get_decision(row), **keys)
    for review in (ann, bob):
        before = get_last_entry_number(review)
        repeated = import_lists(review, path)
        assert (
            repeated.new_counts_by_reviewer.total(),
            repeated.updated_count,
            repeated.already_known_count,
        ) == (0, 0, 3)
        assert get_last_entry_number(review) == before
    assert ann.undoable_operation is None


ACTIONS = st.sampled_from([*Verdict, "undo", "redo", "clear", "note", "send"])


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(st.tuples(st.booleans(), ACTIONS), min_size=6, max_size=14), st.randoms())
def test_import_is_order_independent(tmp_path_factory, starter_model, actions, random):
    with ReviewerGroup(tmp_path_factory.mktemp("team"), starter_model) as team:
        reviews, lists = [team.add_reviewer("Ann"), team.add_reviewer("Bob")], []
        for review in reviews:
            review.record_decision(1, APPROVED)
        for reviewer_index, action in actions:
            review = reviews[reviewer_index]
            if isinstance(action, Verdict):
                review.record_decision(0, action)
            elif action in ("undo", "redo") and review.get_decision(0):
                getattr(review, f"{action}_operation")()
            elif action == "clear" and review.get_decision(0):
                review.clear_decision(review.get_decision(0))
            elif action == "note":
                review.save_note(0, f"Note {len(lists)}")
            lists.append(team.export_list(review))
            if action == "send":
                import_lists(reviews[not reviewer_index], lists[-1])
        lists += map(team.export_list, reviews)
        at_once, shuffled = team.add_reviewer("Ada"), team.add_reviewer("Cy")
        import_lists(at_once, *lists[-2:])
        for path in random.sample(lists, len(lists)):
            import_lists(shuffled, path)
        import_lists(reviews[0], lists[-1])
        for review in (shuffled, reviews[0]):
            assert get_current_decisions(review) == get_current_decisions(at_once)
            assert get_exported_verdicts(review) == get_exported_verdicts(at_once)
            actual, expected = (
                build_agreement_report(review.store),
                build_agreement_report(at_once.store),
            )
            assert actual.agreement == expected.agreement
            assert [rate.decision_count for rate in actual.approval_rates] == [
                rate.decision_count for rate in expected.approval_rates
            ]


def test_import_applies_only_newer_decisions(team, bob):
    bob.record_decision(0, APPROVED)
    older = team.export_list(bob)
    bob.undo_operation()
    bob.save_note(0, "On second thoughts")
    bob.clear_decision(bob.get_decision(1))
    ann = team.add_reviewer("Ann")
    import_lists(ann, older)
    assert team.send_list(bob, ann).updated_count == 2
    assert import_lists(ann, older).already_known_count == 3
    assert get_exported_verdicts(ann)[:3] == ["sent back", None, "approved"]
    assert ann.get_note(0) == "On second thoughts"


def test_import_replaces_resolution_only_by_same_author(team, bob):
    ann = team.add_reviewer("Ann")
    ann.record_decision(0, APPROVED)
    team.send_list(bob, ann)
    resolve_disagreement(ann.store, list_disagreements(ann)[0], "Ann", SENT_BACK)
    ann.refresh_decisions()
    team.send_list(ann, bob)
    resolve_disagreement(ann.store, list_disagreements(ann)[0], "Ann", APPROVED)
    ann.refresh_decisions()
    team.send_list(ann, bob)
    assert get_exported_verdicts(bob)[0] == "approved"
    for action in (
        lambda: reopen_disagreement(bob.store, list_disagreements(bob)[0], "Bob"),
        lambda: bob.record_decision(0, SENT_BACK, note="I insist"),
        lambda: resolve_disagreement(bob.store, list_disagreements(bob)[0], "Bob", SENT_BACK),
    ):
        action()
        bob.refresh_decisions()
        assert "The resolution stands on 1 application." in team.send_list(bob, ann).summary
        assert (get_exported_verdicts(ann)[0], ann.get_decision(0).verdict) == (
            "approved",
            APPROVED,
        )


def test_import_reports_changed_text_and_rejects_other_batch(team, bob):
    essays = ["Revised."] + [f"We need {row} more books." for row in range(1, 6)]
    ann = team.add_reviewer(
        "Ann", write_batch_file(team.directory / "revised.csv", project_essay_2=essays)
    )
    path = team.export_list(bob)
    result = import_lists(ann, path)
    assert (result.new_counts_by_reviewer, result.unmatched_locations) == (
        {"Bob": 2},
        [f"{path.name}, row 2"],
    )
    other = team.add_reviewer("Ann", write_batch_file(team.directory / "other.csv", teacher_id="x"))
    with pytest.raises(TriageError, match="choose the batch that it was made from"):
        import_lists(other, path)


def test_import_does_not_restore_erased_text(team, bob):
    ann = team.add_reviewer("Ann")
    ann.record_decision(0, APPROVED)
    ann.erase_applications(ann.find_applicant_keys(0))
    team.send_list(bob, ann)
    (disagreement,) = list_disagreements(ann)
    assert (
        disagreement.load_content(ann.store),
        [decision.note for decision in disagreement.reviewer_decisions],
    ) == (
        None,
        ["", ""],
    )


def make_record_editor(old, new):
    return lambda table: table.assign(triage_record=table["triage_record"].str.replace(old, new))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: table.drop(columns="triage_record"), "has no triage_record column"),
        (lambda table: table.assign(decision="approved"), "row 2, column decision"),
        (lambda table: table.assign(triage_record=""), "row 2, column decision"),
        (lambda table: table[3:], "has no decisions"),
        (make_record_editor("}]]", ""), "row 2, column triage_record: the cell is damaged"),
        (make_record_editor('"score":0.8', '"score":8'), "row 3, column triage_record"),
        (make_record_editor('"since":', '"since":NaN,"x":'), "the cell is damaged"),
        (make_record_editor('"verdict":"approved"', '"verdict":"yes"'), "the cell is damaged"),
    ],
)
def test_import_invalid_list_imports_nothing(team, bob, edit, message):
    ann = team.add_reviewer("Ann")
    with pytest.raises(TriageError, match=message):
        import_lists(ann, team.export_list(bob), edit_list(team.export_list(bob), edit))
    assert not get_current_decisions(ann)


def test_import_rejects_truncated_list(team, bob):
    path = team.export_list(bob)
    header, first, second, *_ = csv.reader(path.read_text("utf-8-sig").splitlines())
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, first, second[:5]])
    with pytest.raises(TriageError, match="row 3"):
        import_lists(team.add_reviewer("Ann"), path)
