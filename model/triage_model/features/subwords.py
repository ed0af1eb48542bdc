"""The first subword ids of each answer, for the text encoder."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from triage_model.array_types import BoolArray
from triage_model.data.schema import TextRole
from triage_model.features import groups
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
)
from triage_model.features.sequences import get_sequence_length, iter_position_values
from triage_model.text.pretrained_encoder import compile_tokenizer
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

# Model files do not store these constants, so changing one changes stored models' scores.
_MAX_TOKEN_CHARACTERS = 100
_MIN_KEYWORD_LIST_LENGTH = 6
_SENTENCE_END = re.compile(r"[.!?]\W{0,3}$")


@dataclass(frozen=True)
class SubwordFeatures(DenseExtractor):
    """`tokenizer` is the content of the pretrained encoder's `tokenizer.json`."""

    tokenizer: bytes

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        assert context.encoder
        return cls(context.encoder.tokenizer)

    @cached_property
    def _compiled_tokenizer(self) -> "CompiledTokenizer":
        return compile_tokenizer(self.tokenizer)

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        subwords_by_token = chunk.lexicon.compute_cached(self._encode_tokens)
        schema = chunk.schema
        for question in schema.questions:
            tokens = chunk.tokens[question.key]
            if question.role is not TextRole.TITLE:  # Titles often have no stop word.
                tokens = _remove_keyword_lists(tokens, chunk.lexicon)
            spec = FeatureSpec(
                f"The {schema.get_phrase(question.key)}, read by the text encoder",
                groups.get_wording_group(question.key, schema),
                question.key,
                FeatureKind.SUBWORD,
                needs_raw_text=True,
            )
            for values in iter_position_values(
                tokens.expand_values(subwords_by_token), get_sequence_length(schema, question.key)
            ):
                yield spec, values

    def _encode_tokens(self, lexicon: Lexicon) -> RaggedArray:
        """BERT splits text at whitespace first, so each distinct token is encoded once."""
        return RaggedArray.from_lists(
            [
                self._compiled_tokenizer.encode(
                    token[:_MAX_TOKEN_CHARACTERS],
                    add_special_tokens=False,
                    encode_special_tokens=True,  # An applicant's "[SEP]" is ordinary text.
                    padding=None,
                    truncation=None,
                ).ids
                for token in lexicon.tokens
            ]
        )


def _remove_keyword_lists(tokens: RaggedArray, lexicon: Lexicon) -> RaggedArray:
    """Remove long runs of tokens without a stop word, which mean pooling would reward.

    The end of the sentence that precedes a list is kept.
    """
    is_stop_word, is_sentence_end = (
        mask[tokens.values] for mask in lexicon.compute_cached(_classify_tokens)
    )
    is_run_start = is_stop_word | ~tokens.has_predecessor
    run_ids = np.cumsum(is_run_start) - 1
    run_starts = np.flatnonzero(is_run_start)
    run_offsets = np.arange(len(run_ids)) - run_starts[run_ids]
    is_list = np.bincount(run_ids, ~is_stop_word) >= _MIN_KEYWORD_LIST_LENGTH
    # The offset of each run's first sentence end, if it is too early to be part of a list.
    end_offsets = np.full(len(run_starts), _MIN_KEYWORD_LIST_LENGTH)
    np.minimum.at(end_offsets, run_ids[is_sentence_end], run_offsets[is_sentence_end])
    end_offsets[(end_offsets == _MIN_KEYWORD_LIST_LENGTH) | ~is_stop_word[run_starts]] = -1
    return tokens.filter_values(
        is_stop_word | ~is_list[run_ids] | (run_offsets <= end_offsets[run_ids])
    )


def _classify_tokens(lexicon: Lexicon) -> tuple[BoolArray, BoolArray]:
    """Return which tokens consist of stop words, and which end a sentence."""
    stems = lexicon.stem_ids_by_token
    has_content = stems.sum_weights(lexicon.is_content.astype(np.float32)) > 0
    is_sentence_end = [bool(_SENTENCE_END.search(token[-4:])) for token in lexicon.tokens]
    return (stems.lengths > 0) & ~has_content, np.array(is_sentence_end, bool)
