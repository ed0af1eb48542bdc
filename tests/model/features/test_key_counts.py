import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_batch, make_chunk
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.features.key_counts import (
    KEY_TERMS,
    KeyCountFeatures,
    compute_mean_key_counts,
    count_key_terms,
    list_field_terms,
)

FIELD_TERMS = list_field_terms(DEFAULT_SCHEMA)

PARTS = [
    *(term.key for term in KEY_TERMS),
    "my",
    "Our",
    "CLASS",
    "st",
    " ",
    " ",
    "\n",
    "\t",
    '"',
    "é",
]


def count_title_terms(texts):
    return [
        {term.key: n for (field, term), n in zip(FIELD_TERMS, row, strict=True) if field == "title"}
        for row in count_key_terms(make_chunk(title=texts))
    ]


def test_key_terms_are_64_distinct_keys():
    assert len({term.key for term in KEY_TERMS}) == 64


def test_key_words_match_prefix_ignoring_case():
    (counts,) = count_title_terms(
        ['Artists start "art"...\nMY  Students, my classroom!!\tarmy students']
    )
    nonzero_counts = {key: count for key, count in counts.items() if count}
    assert nonzero_counts == {
        "art": 2, "my students": 1, "my class": 1, "!": 2, ".": 3, "...": 1, ",": 1,
        r"\"": 2, r"\r": 1, r"\t": 1,
    }  # fmt: skip


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=20).map("".join), min_size=1, max_size=4))
def test_key_count_equals_span_count(texts):
    for text, counts in zip(texts, count_title_terms(texts), strict=True):
        assert counts == {term.key: len(term.find_spans("title", text)) for term in KEY_TERMS}


def test_mean_key_counts_average_over_batch():
    assert compute_mean_key_counts(make_batch(title=["Go!!!", "Go", "Go!"]))[
        "title", "!"
    ] == pytest.approx(4 / 3)


@pytest.mark.parametrize(
    ("key", "counted", "not_counted"),
    [
        ("lab", "lab labs laboratory lab's", "labeled label labor"),
        ("kit", "kit Kits", "kitchen kitten kites"),
        ("art", "Artists artistic artwork arts", "article artifact artery"),
        ("seat", "seats seated seating", "Seattle"),
        ("trip", "trips", "triple tripod"),
    ],
)
def test_key_word_matches_only_its_own_forms(key, counted, not_counted):
    text = f"{counted} {not_counted}"
    assert count_title_terms([text])[0][key] == len(counted.split())
    column = [(field, term.key) for field, term in FIELD_TERMS].index(("title", key))
    (old_block,) = KeyCountFeatures(checks_word_ends=False).extract_sparse(make_chunk(title=[text]))
    assert old_block.counts[0, column] == len(text.split())
