# ruff: noqa: RUF001
"""Features of each distinct token of a lexicon. Call these through `Lexicon.compute_cached`."""

import re
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from triage_model.array_types import BoolArray
from triage_model.text.spelling import load_english_dictionary
from triage_model.text.vocabulary import Lexicon

_ABBREVIATIONS = "mr mrs ms dr st jr sr vs ave rd ct blvd apt sen gov rep prof e.g i.e u.s a.m p.m"
_ABBREVIATION_PATTERN = (
    rf"""^["'“(]*(?:[A-Z]|(?i:{"|".join(map(re.escape, _ABBREVIATIONS.split()))}))\.$"""
)
_SENTENCE_END_PATTERN = r"""[.!?…]["'”’)\]]*$"""


class TokenShape(IntEnum):
    """Properties of a token that stemming discards. The value indexes the stored embeddings."""

    GIVEN_NAME = 0
    CAPITALISED = 1
    CAPITALISED_UNKNOWN = 2
    NUMBER = 3
    DOLLAR_AMOUNT = 4
    COLON = 5
    POSSESSIVE = 6


@dataclass(frozen=True)
class TokenClasses:
    """Masks over the tokens of a lexicon, for segmentation."""

    is_sentence_end: BoolArray
    is_content: BoolArray
    is_capitalised: BoolArray
    is_lowercase_word: BoolArray


def build_token_array(lexicon: Lexicon) -> pa.Array:
    """Return the lexicon's tokens as an Arrow array of large strings."""
    return pa.array(lexicon.tokens, pa.large_string())


def classify_tokens(lexicon: Lexicon) -> TokenClasses:
    """Return the per-token masks that segmentation uses."""
    tokens = lexicon.compute_cached(build_token_array)
    is_abbreviation = match_pattern(tokens, _ABBREVIATION_PATTERN)
    return TokenClasses(
        is_sentence_end=match_pattern(tokens, _SENTENCE_END_PATTERN) & ~is_abbreviation,
        is_content=lexicon.stem_ids_by_token.sum_weights(lexicon.is_content.astype(np.float32)) > 0,
        is_capitalised=match_pattern(tokens, r"^\PL*\p{Lu}"),
        is_lowercase_word=match_pattern(tokens, r"^\p{Ll}+$"),
    )


def build_token_features(lexicon: Lexicon, given_names: AbstractSet[str]) -> csr_array:
    """A matrix with a row per token, and a column per stem of `lexicon`, then per `TokenShape`.

    A token in `given_names` has only its shape, so that the classifier treats all names alike.
    """
    tokens = lexicon.compute_cached(build_token_array)
    stem_ids = lexicon.stem_ids_by_token
    is_name_word = np.array([word in given_names for word in lexicon.words], np.float32)
    is_name = lexicon.word_ids_by_token.sum_weights(is_name_word) > 0
    is_unknown_stem = load_english_dictionary().mask_unknown_stems(lexicon)
    is_unknown = stem_ids.sum_weights(is_unknown_stem.astype(np.float32)) > 0
    is_content = lexicon.compute_cached(classify_tokens).is_content
    is_capitalised = match_pattern(tokens, r"^\PL*\p{Lu}\PL?\p{Lu}?\p{Ll}") & ~is_name
    masks = {
        TokenShape.GIVEN_NAME: is_name,
        TokenShape.CAPITALISED: is_capitalised & is_content,
        TokenShape.CAPITALISED_UNKNOWN: is_capitalised & is_unknown,
        TokenShape.NUMBER: match_pattern(tokens, r"^[^\pL$]*\d"),
        TokenShape.DOLLAR_AMOUNT: match_pattern(tokens, r"\$\d"),
        TokenShape.COLON: match_pattern(tokens, ":$"),
        TokenShape.POSSESSIVE: match_pattern(tokens, r"\pL['’]s\b"),
    }
    shape_columns = np.column_stack([masks[shape] for shape in TokenShape]).astype(np.float32)
    stem_ids = stem_ids.filter_values(np.repeat(~is_name, stem_ids.lengths))
    stem_columns = stem_ids.to_occurrence_matrix(len(lexicon.stems))
    return csr_array(hstack([stem_columns, csr_array(shape_columns)]))


def match_pattern_in_columns(columns: Sequence[pa.Array], pattern: str) -> BoolArray:
    """Return a (column, row) mask of the matches of `pattern`, compiling it only once."""
    return match_pattern(pa.concat_arrays(columns), pattern).reshape(len(columns), len(columns[0]))


def match_pattern(texts: pa.Array, pattern: str) -> BoolArray:
    """Whether each of `texts` contains a match of the RE2 `pattern`."""
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)
