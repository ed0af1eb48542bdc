import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_batch
from triage_app.core.checks.duplicates import build_duplicate_index
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.text_comparison import compare_texts


def test_duplicates_in_sample_batch(sample_batch):
    index = build_duplicate_index(sample_batch)
    pairs = {
        (row + 1, match.row + 1) for row in range(64) for match in index.find_closest_matches(row)
    }
    assert pairs == {(9, 55), (55, 9), (10, 30), (30, 10), (16, 43), (43, 16)}
    assert (np.flatnonzero(index.flags == CheckFlag.DUPLICATE) + 1).tolist() == [
        9,
        10,
        16,
        30,
        43,
        55,
    ]
    assert index.build_finding(9).message == "The essay is 96% the same as that of sample-030."
    assert index.find_closest_matches(15)[0].similarity == 1
    assert index.find_closest_matches(15)[0].is_same_teacher
    assert index.build_finding(0) is None


def test_edited_duplicates_among_boilerplate(sample_batch):
    rng, essays = random.Random(0), sample_batch.applications["project"].tolist()
    originals = [essay for essay in essays if len(essay.split()) > 80]
    edited = [
        " ".join("changed" if rng.random() < 0.06 else word for word in essay.split())
        for essay in originals
    ]
    index = build_duplicate_index(make_batch(project=originals + edited + [essays[0]] * 3000))
    assert index.has_duplicate.all()
    assert len(index.find_closest_matches(500)) == 3
    assert "and like 3,000 more" in index.build_finding(500).message


def test_earlier_version_is_not_duplicate(sample_batch):
    first, second, third = sample_batch.applications["project"][:3]
    index = build_duplicate_index(
        make_batch(project=[first, second]), make_batch(project=[first, third, second])
    )
    assert index.has_duplicate.tolist() == [False, True]
    (match,) = index.find_closest_matches(1)
    assert (match.is_earlier, match.row, match.id, match.text) == (True, 2, "a2", second)


def test_students_essay_compared_only_without_project_essay(sample_batch):
    first, second, third = sample_batch.applications["project"][:3]
    assert not build_duplicate_index(
        make_batch(students=[first] * 2, project=[second, third])
    ).has_duplicate.any()
    assert build_duplicate_index(make_batch(students=[first] * 2)).has_duplicate.all()


@pytest.mark.parametrize(
    ("teacher_id", "expected"),
    [("t1", True), ("", False), ("N/A", False), ("unknown", False), ("0", False)],
)
def test_same_teacher_ignores_placeholder_ids(sample_batch, teacher_id, expected):
    essay = sample_batch.applications["project"][0]
    index = build_duplicate_index(make_batch(project=[essay] * 2, teacher=[teacher_id] * 2))
    assert index.find_closest_matches(0)[0].is_same_teacher == expected
    assert ("by the same teacher" in index.build_finding(0).message) == expected


def test_short_essays_are_not_duplicates():
    assert not build_duplicate_index(
        make_batch(project=["", "", "Thank you!", "Thank you!"])
    ).has_duplicate.any()
    assert not build_duplicate_index(make_batch(title=["Pens", "Pens"])).has_duplicate.any()


TEXTS = st.lists(st.sampled_from(["we", "need", "Six", "6", "café", "😀", ","])).map(" ".join)


@given(TEXTS, TEXTS)
def test_compare_texts_spans_partition_words(left, right):
    def extract_words(text, spans):
        joined = " ".join(text[span.start : span.end] for span in spans)
        return [word for word in joined.split() if word.isalnum()]

    result = compare_texts(left, right)
    assert extract_words(left, result.left.shared_spans) == extract_words(
        right, result.right.shared_spans
    )
    for text, side in ((left, result.left), (right, result.right)):
        spans = sorted(side.shared_spans + side.unique_spans, key=lambda span: span.start)
        assert extract_words(text, spans) == [word for word in text.split() if word.isalnum()]
    assert 0 <= result.similarity <= 1
