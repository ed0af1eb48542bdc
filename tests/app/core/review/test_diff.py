from hypothesis import given
from hypothesis import strategies as st

from triage_app.core.review import DiffOperation
from triage_app.core.review.diff import compute_word_diff

TEXT = st.text("ab \n", max_size=30)


def test_word_diff_marks_only_changed_words():
    assert compute_word_diff("We need ten old books now.", "We need\nten new books") == [
        (DiffOperation.UNCHANGED, "We need\nten "),
        (DiffOperation.REMOVED, "old "),
        (DiffOperation.ADDED, "new "),
        (DiffOperation.UNCHANGED, "books"),
        (DiffOperation.REMOVED, "now."),
    ]


def test_word_diff_large_rewrite_is_one_replacement():
    segments = compute_word_diff("Start " + "a b " * 5000 + "end", "Start " + "b c " * 5000 + "end")
    assert [segment.operation for segment in segments] == [
        DiffOperation.UNCHANGED,
        DiffOperation.REMOVED,
        DiffOperation.ADDED,
        DiffOperation.UNCHANGED,
    ]


@given(TEXT, TEXT)
def test_word_diff_segments_reconstruct_both_texts(before, after):
    segments = compute_word_diff(before, after)
    assert (
        "".join(text for operation, text in segments if operation is not DiffOperation.REMOVED)
        == after
    )
    assert (
        " ".join(
            text for operation, text in segments if operation is not DiffOperation.ADDED
        ).split()
        == before.split()
    )
