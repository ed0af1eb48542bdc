"""TF-IDF of the character 4-grams in the request.

They keep what stemming discards: suffixes, digits, punctuation, and parts of rare or misspelt
words.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, vstack

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.schema import FormSchema
from triage_model.features.base import (
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
    SparseBlock,
    SparseExtractor,
)
from triage_model.features.groups import TOPIC
from triage_model.features.word_ngrams import compute_tf_idf, select_vocabulary
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon

_MAX_NGRAM_COUNT = 20_000
_MAX_FIT_CHUNKS = 12
# More frequent n-grams duplicate common words, and are a quarter of a long text's sparse values.
_MAX_ROW_FRACTION = 0.15


@dataclass(frozen=True, eq=False)
class CharNgramTfidf(SparseExtractor):
    """An n-gram is four bytes of a lower-cased, space-padded token, packed into one integer."""

    ngrams: IntArray = field(metadata={"key": "fragments"})
    idf: FloatArray = field(metadata={"key": "rarity"})

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        chunks, row_indices = context.sample_chunks(_MAX_FIT_CHUNKS)
        token_ngrams = _extract_ngrams(chunks[0].lexicon)
        ngram_ids, distinct = pd.factorize(token_ngrams.values, sort=True)
        token_ngram_matrix = RaggedArray(token_ngrams.offsets, ngram_ids).to_csc_counts(
            len(distinct)
        )
        occurrences = csr_array(
            vstack([_count_ngrams(AnalyzedChunk(chunk), token_ngram_matrix) for chunk in chunks])
        )
        selected, idf = select_vocabulary(
            occurrences, row_indices, context.applicants, _MAX_NGRAM_COUNT
        )
        row_counts = np.bincount(occurrences.indices, minlength=len(distinct))[selected]
        is_kept = row_counts <= _MAX_ROW_FRACTION * len(row_indices)
        return cls(distinct[selected[is_kept]], idf[is_kept])

    def build_specs(self, schema: FormSchema) -> list[FeatureSpec]:
        name, kind = "Word forms in the request", FeatureKind.CHAR_NGRAM
        spec = FeatureSpec(name, TOPIC, schema.main_key, kind, needs_raw_text=True)
        return [spec] * len(self.ngrams)

    def _build_token_ngram_matrix(self, lexicon: Lexicon) -> csc_array:
        token_ngrams = _extract_ngrams(lexicon)
        column_indices = RaggedArray(
            token_ngrams.offsets, pd.Index(self.ngrams).get_indexer(pd.Index(token_ngrams.values))
        )
        return column_indices.filter_values(column_indices.values >= 0).to_csc_counts(
            len(self.ngrams)
        )

    def extract_sparse(self, chunk: AnalyzedChunk) -> Iterator[SparseBlock]:
        counts = _count_ngrams(chunk, chunk.lexicon.compute_cached(self._build_token_ngram_matrix))
        yield SparseBlock(counts, compute_tf_idf(counts, self.idf).data)


def _count_ngrams(chunk: AnalyzedChunk, token_ngram_matrix: csc_array) -> csr_array:
    tokens = chunk.join_tokens(chunk.schema.topic_keys)
    # In CSC format, the product's accumulators fit in the CPU cache.
    return csr_array(tokens.to_csc_counts(token_ngram_matrix.shape[0]) @ token_ngram_matrix)


def _extract_ngrams(lexicon: Lexicon) -> RaggedArray:
    text = np.frombuffer(("\n " + " \n ".join(lexicon.tokens).lower() + " \n").encode(), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(text, 4)
    token_offsets = np.flatnonzero(text == ord("\n")).clip(max=len(windows))
    ngrams = np.ascontiguousarray(windows).view("<u4")[:, 0].astype(np.int64)
    is_within_token = np.convolve(text == ord("\n"), np.ones(4, bool), "valid") == 0
    return RaggedArray(token_offsets[: len(lexicon.tokens) + 1], ngrams).filter_values(
        is_within_token
    )
