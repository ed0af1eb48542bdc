import pytest

from tests.support.batches import make_chunk
from triage_model.text.cart_matching import match_cart_lines
from triage_model.text.embeddings import load_bundled_vectors

LAPTOP = "Lenovo Chromebook, Intel Celeron, 4GB Memory, Solid State Drive"


def match_lines(*descriptions, **fields):
    lines = [(0, description, 1, 200) for description in descriptions]
    chunk = make_chunk(lines, **{field: [text] for field, text in fields.items()})
    return match_cart_lines(chunk, load_bundled_vectors())


@pytest.mark.parametrize(
    ("fields", "is_mentioned"),
    [
        ({"project": "Each group will share a laptop."}, True),
        ({"summary": "My students need computers."}, True),
        ({"project": "Computers matter. A computer for each team beats one computer."}, True),
        ({"summary": "My students need headphones.", "project": "They fit any computer."}, False),
        ({"summary": "My students need iPads.", "project": "A tablet for each group."}, False),
        ({"summary": "Memory games for the state test drive learning."}, False),
        ({"students": "Few have a laptop at home."}, False),
    ],
)
def test_laptop_needs_more_than_a_word_in_passing(fields, is_mentioned):
    matches = match_lines(LAPTOP, **fields)
    assert (matches.is_mentioned[0], matches.is_unmentioned[0]) == (is_mentioned, not is_mentioned)


def test_weak_match_counts_once_another_line_is_evident():
    fields = {"summary": "My students need headphones.", "project": "They fit any computer."}
    matches = match_lines(LAPTOP, "Stereo Headphones", "Espresso Grinder", **fields)
    assert matches.is_mentioned.tolist() == [True, True, False]
    assert matches.compute_unmentioned_fractions(1) == pytest.approx([1 / 3])


def test_summarised_cart_is_one_entry():
    chunk = make_chunk(summary=["a rug", "a kite", "a drum"], cart=["Rug Gong", "Rug Gong", ""])
    matches = match_cart_lines(chunk, load_bundled_vectors())
    assert matches.compute_unmentioned_fractions(3).tolist() == [0, 1, 0]
