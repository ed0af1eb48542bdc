from hypothesis import given
from hypothesis import strategies as st

from triage_app.gui.widgets.pagination import (
    MAX_PARAGRAPHS,
    MAX_WORD_LENGTH,
    PART_LENGTH,
    count_parts,
    find_part_index,
    get_part_bounds,
    split_paragraphs,
)

RUNS = st.tuples(st.text("ab \n😀", min_size=1, max_size=5), st.integers(0, 7000))
TEXTS = st.lists(RUNS, max_size=4).map(lambda runs: "".join(unit * count for unit, count in runs))


@given(TEXTS)
def test_parts_are_bounded_and_cover_the_text(text):
    bounds = [get_part_bounds(text, index) for index in range(count_parts(text))]
    assert "".join(text[start:end] for start, end in bounds) == text
    for index, (start, end) in enumerate(bounds if text else []):
        assert 0 < end - start <= PART_LENGTH + MAX_WORD_LENGTH
        assert find_part_index(text, start) == find_part_index(text, end - 1) == index
        paragraphs = [text[slice(*span)] for span in split_paragraphs(text, start, end)]
        assert len(paragraphs) <= MAX_PARAGRAPHS
        assert " ".join(paragraphs).split() == text[start:end].split()
