"""Joining a file to a queue: versions, identities and decisions."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.joined_files import START, join_files, make_file
from tests.support.matching import ANONYMOUS, decide_all_rows, get_matched_notes
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.data.batch import Batch
from triage_model.data.schema import DEFAULT_SCHEMA, TextField, TextRole


def get_counts(result):
    update = result.update
    counts = (len(update.new_rows), len(update.replaced_rows))
    return (*counts, result.unchanged_count, result.outdated_count)


NUMBERS = st.lists(st.integers(0, 7), min_size=1, unique=True)


@pytest.mark.slow
@given(NUMBERS, NUMBERS, st.sets(st.integers(0, 7)))
def test_join_equals_one_file_of_latest_versions(first, second, edited):
    second = [*second, 9]
    result = join_files(make_file(first), make_file(second, edited))
    numbers, edited = list(dict.fromkeys(first + second)), edited & set(second)
    joined, expected = result.scored_batch, make_file(numbers, edited)
    pd.testing.assert_frame_equal(joined.batch.applications, expected.batch.applications)
    pd.testing.assert_frame_equal(joined.batch.lines, expected.batch.lines)
    pd.testing.assert_frame_equal(joined.loaded_batch.source_table, expected.source_table)
    assert joined.probabilities.tolist() == [n in edited or n not in first for n in numbers]
    repeated = join_files(joined.loaded_batch, make_file(second, edited))
    assert get_counts(repeated) == (0, 0, len(second), 0)


@pytest.mark.parametrize("times", [(1, 0), (0, 1)])
def test_older_file_replaces_nothing(times):
    result = join_files(make_file([2, 3, 4], edited=[2]), make_file([0, 1, 2]), times)
    assert get_counts(result) == (2, 0, 0, 1)


@pytest.mark.parametrize(("times", "expected"), [((0, 1), (0, 1, 0, 0)), ((1, 0), (0, 0, 0, 1))])
def test_file_of_corrections_is_ordered_by_modification_time(times, expected):
    assert get_counts(join_files(make_file([0, 1, 2]), make_file([0], [0]), times)) == expected


def test_resubmission_is_ordered_by_submission_time():
    original = make_file([0, 1])
    rewritten = make_file([0], submitted=START + pd.Timedelta(days=9), project="All new.")
    assert get_counts(join_files(original, rewritten, (1, 0))) == (0, 1, 0, 0)
    assert get_counts(join_files(rewritten, original)) == (1, 0, 0, 1)


@pytest.mark.parametrize("identity", [ANONYMOUS, {"teacher": "t", "submitted": START.date()}])
@pytest.mark.parametrize(("ids", "has_ids"), [("123", True), ("234", False)])
def test_row_numbers_replace_no_unrelated_application(identity, ids, has_ids):
    options = {"id": list(ids), "has_ids": has_ids, "title": "Books", **identity}
    queue = make_file([0, 1, 2], **options)
    assert get_counts(join_files(queue, make_file([3, 4, 5], **options))) == (3, 0, 0, 0)
    assert get_counts(join_files(queue, make_file([0, 2, 5], [0], **options))) == (1, 1, 1, 0)


def test_restarted_codes_replace_nothing_but_stable_ids_do():
    queue = make_file([0, 1, 2], **ANONYMOUS)
    restarted = make_file([3, 4, 5], id=["p0", "p1", "p2"], **ANONYMOUS)
    assert get_counts(join_files(queue, restarted)) == (3, 0, 0, 0)
    rewritten = make_file([3, 4, 5], id=["p0", "p4", "p5"], **ANONYMOUS)
    assert get_counts(join_files(queue, rewritten)) == (2, 1, 0, 0)


def test_copy_under_another_id_is_new():
    assert get_counts(join_files(make_file([0]), make_file([0], id=["p7"]))) == (1, 0, 0, 0)


@pytest.mark.parametrize("options", [{}, ANONYMOUS, {"id": list("123"), **ANONYMOUS}])
def test_decisions_follow_rows_live_after_reopening_and_in_each_file(options):
    first, second = make_file([0, 1, 2], **options), make_file([0, 1, 5], [1], **options)
    result = join_files(first, second)
    joined = result.scored_batch
    with ReviewStore() as store:
        service = decide_all_rows(store, first).extend_batch(
            joined.loaded_batch, joined.probabilities, result.update.changed_rows
        )
        assert get_matched_notes(service) == ["0", "1*", "2", None]
        service.record_decision(3, Verdict.APPROVED, note="added")
        service.save_position(3)
        reopened = ReviewService(store, joined.loaded_batch)
        assert get_matched_notes(reopened) == ["0", "1*", "2", "added"]
        assert reopened.get_resume_row() == 3
        assert get_matched_notes(ReviewService(store, second))[2] == "added"
        alone = ReviewService(store, first)
        assert (get_matched_notes(alone), alone.get_resume_row()) == (["0", "1", "2"], None)
        assert [service.undo_operation().rows for _ in range(2)] == [[3], [2]]


def test_resubmission_with_a_new_time_shows_the_earlier_decision_diff_and_note():
    first = make_file([0, 1])
    second = make_file([0, 1], [0, 1], submitted=START + pd.Timedelta(days=9))
    result = join_files(first, second)
    joined = result.scored_batch
    with ReviewStore() as store:
        original = ReviewService(store, first, "Ann")
        original.record_decision(0, Verdict.SENT_BACK, ["Too vague"])
        original.save_note(1, "Ask about the price")
        live = original.extend_batch(
            joined.loaded_batch, joined.probabilities, result.update.changed_rows
        )
        for service in (live, ReviewService(store, joined.loaded_batch)):
            assert service.get_earlier_decision(0).reasons == ("Too vague",)
            assert service.compute_diffs(0)
            assert service.get_note(1) == "Ask about the price"
            assert service.build_export_table()["note"].to_pylist()[1] == "Ask about the price"
        live.undo_operation()
        assert live.get_earlier_decision(0) is None
        live.record_decision(0, Verdict.APPROVED)
        assert ReviewService(store, second).get_decision(0).verdict is Verdict.APPROVED


def test_applicant_without_a_teacher_id_includes_the_superseded_application():
    first = make_file([0], teacher="")
    second = make_file([0], [0], teacher="", submitted=START + pd.Timedelta(days=9))
    joined = join_files(first, second).scored_batch.loaded_batch
    with ReviewStore() as store:
        (key,) = decide_all_rows(store, first).get_application_keys([0])
        assert ReviewService(store, joined).find_applicant_keys(0) == {key}


def test_added_question_keeps_decisions_and_own_headers_align():
    first, second = make_file([0, 1]), make_file([1, 2], text_why=["Because.", "Why not?"])
    question = TextField("text_why", "Why?", TextRole.REQUEST)
    schema = replace(DEFAULT_SCHEMA, questions=(*DEFAULT_SCHEMA.questions, question))
    first = replace(first, headers_by_column={"project_title": "title"})
    second = replace(
        second,
        batch=Batch.from_frames(second.source_table, second.batch.lines, schema=schema),
        source_table=second.source_table.rename(columns={"title": "Name", "teacher": "title"}),
        headers_by_column={"project_title": "Name"},
    )
    joined = join_files(first, second).scored_batch.loaded_batch
    assert joined.batch.applications["text_why"].tolist() == ["", "Because.", "Why not?"]
    assert joined.source_table["title"].tolist() == ["Title 0", "Title 1", "Title 2"]
    with ReviewStore() as store:
        decide_all_rows(store, first)
        assert get_matched_notes(ReviewService(store, joined)) == ["0", "1", None]
