import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_chunk
from triage_model.text.ragged import RaggedArray
from triage_model.text.words import extract_words, iter_stem_spans, stem_words

LISTS = st.lists(st.lists(st.integers(0, 5), max_size=6), max_size=6)


def to_lists(ragged):
    return [ragged.slice_rows(n, n + 1).values.tolist() for n in range(len(ragged))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hands-on,", ["hands", "on"]),
        ("can't", ["can", "not"]),
        ("They\u2019re", ["they", "are"]),
        ("student's", ["student"]),
        ("Café", ["cafe"]),
        ("Cafe\u0301s", ["cafes"]),
        ("16GB", ["gb"]),
    ],
)
def test_extract_words_normalises(text, words):
    assert extract_words(text) == words


def test_verb_forms_share_stem():
    assert len(set(stem_words(["teach", "teaches", "teaching", "taught"]))) == 1


@given(st.lists(st.text(max_size=40), min_size=1, max_size=5))
def test_tokenization_matches_stem_spans(texts):
    chunk = make_chunk(title=texts)
    actual = [[chunk.lexicon.stems[n] for n in stems] for stems in to_lists(chunk["title"].stems)]
    assert actual == [[stem for stem, _, _ in iter_stem_spans(text)] for text in texts]


@given(LISTS, st.lists(st.lists(st.integers(0, 9), max_size=3), min_size=6, max_size=6))
def test_ragged_array_matches_lists(lists, table):
    ragged = RaggedArray.from_lists(lists)
    assert to_lists(ragged.filter_values(ragged.values > 2)) == [
        [v for v in row if v > 2] for row in lists
    ]
    expanded = [[item for value in row for item in table[value]] for row in lists]
    assert to_lists(ragged.expand_values(RaggedArray.from_lists(table))) == expanded
    assert to_lists(RaggedArray.concatenate_rowwise([ragged, ragged])) == [
        row + row for row in lists
    ]
    counts = [[row.count(value) for value in range(6)] for row in lists]
    assert ragged.to_csr_counts(6).toarray().tolist() == counts
