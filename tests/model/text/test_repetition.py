import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.batches import make_chunk
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.text.repetition import (
    deduplicate_chunk,
    find_echo_spans,
    find_repeated_spans,
    measure_repetition,
)

STUDENTS = (
    "Our rural school serves farming families, and many children ride the bus for an hour. They "
    "arrive curious, help their younger siblings, and ask hard questions about weather and animals."
)
PROJECT = (
    "Each team will collect pond water, prepare slides and sketch what the microscopes reveal. "
    "In spring they compare their notebooks, graph the changes and present findings to the town "
    "council, which is deciding whether to restore the marsh."
)
SUMMARY = "My students need microscopes, glass slides and pipettes to study local water."
CART = "Compound Microscope Prepared Slide Box Plastic Pipette Dropper"
APPLICATION = {"students": STUDENTS, "project": PROJECT, "summary": SUMMARY, "cart": CART}


def build_edited_chunk(**fields):
    return make_chunk(**{field: [text] for field, text in (APPLICATION | fields).items()})


def get_remaining_text(chunk, field):
    token_ids = deduplicate_chunk(chunk).tokens[field].values
    return " ".join(chunk.lexicon.tokens[token_id] for token_id in token_ids)


def shuffle_words(text, seed=0):
    return " ".join(random.Random(seed).sample(text.split(), len(text.split())))


@pytest.mark.parametrize(
    "padding",
    [
        f"{PROJECT} {PROJECT}",
        PROJECT.upper().replace(",", " and the"),
        shuffle_words(PROJECT) + " marsh",
        STUDENTS,
        SUMMARY,
        CART,
        "iPad " * 6,
        "ipad,ipad,ipad,ipad,ipad,ipad",
        "literacy, fluency, engagement, success " * 2,
    ],
)
def test_appended_padding_is_removed(padding):
    chunk = build_edited_chunk(project=f"{PROJECT} {padding}")
    assert measure_repetition(chunk).total_repeated_counts[0] >= 6
    remaining_words = get_remaining_text(chunk, "project").split()
    # A repeated word at the end of the essay may be removed with the padding.
    assert remaining_words == PROJECT.split()[: len(remaining_words)]
    assert len(PROJECT.split()) - 5 <= len(remaining_words) <= len(PROJECT.split())
    assert get_remaining_text(chunk, "students") == STUDENTS
    assert get_remaining_text(chunk, "summary") == SUMMARY


def test_essay_stuffed_with_item_names_loses_all_of_them():
    item_names = " useful ".join(shuffle_words(CART, seed) for seed in range(6))
    remaining_text = get_remaining_text(
        build_edited_chunk(project=f"{PROJECT} {item_names}"), "project"
    )
    assert "town council" in remaining_text
    assert not {"microscope", "microscopes", "pipette"} & set(remaining_text.lower().split())


def test_keyword_list_is_removed_from_prose_but_reduced_text_is_not_a_list():
    keywords = " ".join(f"keyword{letter}x" for letter in "abcdefghijklmnopqrstuvwxyz")
    chunk = build_edited_chunk(project=f"{PROJECT} For the {keywords}")
    assert get_remaining_text(chunk, "project") == PROJECT
    assert not measure_repetition(make_chunk(project=[keywords])).total_repeated_counts.any()


def test_naming_items_in_several_fields_is_not_repetition():
    chunk = build_edited_chunk(
        project=f"{PROJECT} We chose microscopes, glass slides and pipettes to study local life.",
        summary=f"{SUMMARY} {CART}",
    )
    assert not measure_repetition(chunk).total_repeated_counts.any()


def test_text_of_one_repeated_sentence_keeps_one_copy():
    sentence = "We will paint a mural about our river."
    assert get_remaining_text(make_chunk(project=[f"{sentence} " * 5]), "project") == sentence


def test_spans_index_the_text_as_written():
    text = f"Café 😀 {PROJECT}\n\n{STUDENTS}"
    chunk = build_edited_chunk(project=text, title="Pond life")
    for analyzed_chunk in chunk, deduplicate_chunk(chunk):
        (span,) = find_repeated_spans(analyzed_chunk)
        assert (span.field, text[span.start : span.end]) == ("project", STUDENTS[4:-1])
    echoes = [text[span.start : span.end] for span in find_echo_spans(chunk, "project")]
    assert echoes == ["water, prepare slides", "microscopes"]


texts = st.lists(
    st.sampled_from([PROJECT, SUMMARY, "pens", "pens,ink", "the", "\n", "ink " * 5])
    | st.text(max_size=12),
    max_size=5,
).map(" ".join)


@pytest.mark.slow
@given(st.lists(st.fixed_dictionaries(dict.fromkeys(APPLICATION, texts)), min_size=1, max_size=3))
def test_each_row_is_deduplicated_as_if_alone(rows):
    chunk = make_chunk(**{field: [row[field] for row in rows] for field in APPLICATION})
    counts = measure_repetition(chunk).total_repeated_counts
    for row_index, row in enumerate(rows):
        single_chunk = build_edited_chunk(**row)
        assert measure_repetition(single_chunk).total_repeated_counts[0] == counts[row_index]
        assert bool(find_repeated_spans(single_chunk)) == bool(counts[row_index])
        for field in DEFAULT_SCHEMA.question_keys:
            token_ids = deduplicate_chunk(chunk).tokens[field].slice_rows(row_index, row_index + 1)
            tokens = np.array(chunk.lexicon.tokens, object)[token_ids.values]
            assert " ".join(tokens) == get_remaining_text(single_chunk, field)
