"""Length and style statistics of each text field, and word overlap between fields."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import FloatArray
from triage_model.features import groups
from triage_model.features.base import DenseColumns, DenseExtractor, FeatureSpec, divide_or_nan
from triage_model.features.field_pairs import iter_field_pairs
from triage_model.text.mentions import count_row_entries
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon


@dataclass(frozen=True)
class TextStatistics(DenseExtractor):
    """Dense per-field statistics, and the overlap between pairs of fields."""

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        for field in chunk.schema.text_keys:
            yield from _compute_field_statistics(chunk, field)
        for spec, *sides in iter_field_pairs(chunk.schema, "Words in both"):
            first, second = (chunk.join_fields(keys).content_indicators for keys in sides)
            yield spec, count_row_entries(first.multiply(second))


def _compute_field_statistics(chunk: AnalyzedChunk, field: str) -> DenseColumns:
    texts, name = chunk[field], chunk.schema.get_phrase(field)
    wording_group = groups.get_wording_group(field, chunk.schema)
    group = groups.CART_SIZE if field == "cart" else groups.LENGTH
    content_counts = texts.content_stems.lengths.astype(float)
    distinct_counts = count_row_entries(texts.content_indicators)
    yield FeatureSpec(f"Content words in the {name}", group, field), content_counts
    yield FeatureSpec(f"Different content words in the {name}", group, field), distinct_counts
    yield (
        FeatureSpec(f"Variety of words in the {name}", group, field),
        divide_or_nan(distinct_counts, content_counts),
    )

    word_counts = texts.tokens.lengths.astype(float)
    character_counts, number_counts, capitalised, upper_case = texts.tokens.sum_weights(
        chunk.lexicon.compute_cached(_compute_token_properties)
    ).T
    if chunk.repetition:  # `raw_texts` still has the tokens that were removed.
        text_lengths = character_counts + (word_counts - 1).clip(0)
    else:
        text_lengths = pc.utf8_length(texts.raw_texts).to_numpy().astype(float)
    style_group = wording_group if field == "cart" else groups.SPELLING
    yield (
        FeatureSpec(f"Words in the {name}", group, field, needs_raw_text=True),
        word_counts,
    )
    for title, feature_group, values in (
        ("Characters", group, text_lengths),
        (
            "Average word length",
            wording_group,
            divide_or_nan(character_counts, word_counts),
        ),
        ("Numbers", wording_group, number_counts),
        ("Share of capitalised words", style_group, divide_or_nan(capitalised, word_counts)),
        ("Share of words all in capitals", style_group, divide_or_nan(upper_case, word_counts)),
    ):
        yield (
            FeatureSpec(f"{title} in the {name}", feature_group, field, needs_raw_text=True),
            values,
        )


def _compute_token_properties(lexicon: Lexicon) -> FloatArray:
    tokens = pa.array(lexicon.tokens, pa.large_string())
    lengths = pc.utf8_length(tokens)
    properties = (
        lengths,
        pc.match_substring_regex(tokens, "[0-9]"),
        pc.utf8_is_upper(pc.utf8_slice_codeunits(tokens, 0, 1)),
        pc.and_(pc.utf8_is_upper(tokens), pc.greater(lengths, 2)),
    )
    return np.column_stack([np.asarray(values, np.float32) for values in properties])
