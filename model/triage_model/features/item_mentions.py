"""Features for how specifically the text names items to buy. Most of them need no cart."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.schema import CART_KEY, TextRole
from triage_model.explanation.types import Span
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
    divide_or_nan,
)
from triage_model.features.embeddings import iter_embedding_columns
from triage_model.features.groups import NAMED_ITEMS, get_request_phrase
from triage_model.text.embeddings import WordVectors, normalize_rows
from triage_model.text.mentions import select_role_stems
from triage_model.text.ragged import RaggedArray
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, TokenizedField, to_indicator_matrix
from triage_model.text.vocabulary import Lexicon

_MAX_FIT_CHUNKS = 8
_MAX_SAMPLE_WEIGHT = 10
_RIDGE_PENALTY = 3
_EMBEDDING_DIMENSIONS = 96
_MIN_ITEM_PROBABILITY = 0.25
_ITEM_ROLES = (TextRole.REQUEST, TextRole.SUMMARY)


@dataclass(frozen=True, eq=False)
class ItemMentionFeatures(DenseExtractor):
    """`weights` map a word's embedding to the probability that the word is also in the cart.

    They are fitted on the training carts, without labels. The last weight is the intercept.
    """

    vectors: WordVectors
    weights: FloatArray

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        lexicon = context.tokenized_chunks[0].lexicon
        text_counts, cart_counts = np.zeros((2, len(lexicon.stems)))
        for chunk in map(AnalyzedChunk, context.tokenized_chunks[:_MAX_FIT_CHUNKS]):
            words = _collect_candidate_stems(chunk)
            text_counts += (chunk["cart"].content_stems.lengths > 0).astype(float) @ words
            cart_counts += words.multiply(chunk["cart"].content_indicators).sum(axis=0)
        observed_stems = np.flatnonzero(text_counts)
        unit_vectors = normalize_rows(
            lexicon.compute_cached(context.vectors.compute_weighted_vectors)[observed_stems]
        )
        design_matrix = np.column_stack([unit_vectors, np.ones(len(observed_stems))])
        weighted_design = design_matrix.T * np.minimum(
            text_counts[observed_stems], _MAX_SAMPLE_WEIGHT
        )
        penalty = _RIDGE_PENALTY * np.eye(design_matrix.shape[1])
        gram_matrix = weighted_design @ design_matrix + penalty
        rates = cart_counts[observed_stems] / text_counts[observed_stems]
        return cls(context.vectors, np.linalg.solve(gram_matrix, weighted_design @ rates))

    def _predict_item_probabilities(self, lexicon: Lexicon) -> FloatArray:
        unit_vectors = normalize_rows(lexicon.compute_cached(self.vectors.compute_weighted_vectors))
        probabilities = np.einsum("ij,j->i", unit_vectors, self.weights[:-1]) + self.weights[-1]
        return np.asarray(probabilities.clip(0, 1), np.float32)

    def mask_item_stems(self, lexicon: Lexicon) -> BoolArray:
        """Return a mask of the stems that probably name something to buy."""
        return lexicon.compute_cached(self._predict_item_probabilities) >= _MIN_ITEM_PROBABILITY

    def _compute_item_vectors(self, lexicon: Lexicon) -> FloatArray:
        unit_vectors = normalize_rows(
            lexicon.compute_cached(self.vectors.compute_weighted_vectors)
        )[:, :_EMBEDDING_DIMENSIONS]
        return unit_vectors * lexicon.compute_cached(self._predict_item_probabilities)[:, None]

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        probabilities = chunk.lexicon.compute_cached(self._predict_item_probabilities)
        schema, request_texts = chunk.schema, chunk.join_roles(TextRole.REQUEST)
        request_name, summary_name = (
            get_request_phrase(schema),
            schema.get_role_phrase(TextRole.SUMMARY),
        )
        request_key, summary_key = map(schema.get_first_key, _ITEM_ROLES)
        request, summary = (select_role_stems(chunk, role) for role in _ITEM_ROLES)
        counts = csr_array(request.multiply(request_texts.content_counts))
        shared_counts = csr_array(counts.multiply(summary))
        shared_totals = to_indicator_matrix(shared_counts) @ probabilities
        for name, values in (
            (f"Things to buy named in the {request_name}", request @ probabilities),
            (f"Mentions of things to buy in the {request_name}", counts @ probabilities),
            ("Repeated mentions of things to buy", (counts - request) @ probabilities),
            (
                "Mentions of the most discussed item",
                _compute_max_weighted_count(counts, probabilities),
            ),
        ):
            yield FeatureSpec(name, NAMED_ITEMS, request_key), values
        for name, values in (
            (f"Things to buy named in the {summary_name}", summary @ probabilities),
            (f"Things to buy in both summary and {request_name}", shared_totals),
            ("Mentions of the summary's items", shared_counts @ probabilities),
            (
                "Mentions of the summary's main item",
                _compute_max_weighted_count(shared_counts, probabilities),
            ),
            (
                "Share of the summary's items discussed",
                divide_or_nan(shared_totals, summary @ probabilities),
            ),
        ):
            yield FeatureSpec(name, NAMED_ITEMS, summary_key), values
        for key, phrase, texts in (
            (summary_key, summary_name, chunk.join_roles(TextRole.SUMMARY)),
            (CART_KEY, CART_KEY, chunk[CART_KEY]),
        ):
            name = f"Item phrases of the {phrase} that the {request_name} repeats"
            bigram_counts = _count_repeated_bigrams(request_texts, texts, probabilities)
            yield FeatureSpec(name, NAMED_ITEMS, key), bigram_counts

        vectors = chunk.lexicon.compute_cached(self._compute_item_vectors)
        for name, words in (
            ("named", counts.sqrt() + summary),
            ("discussed", to_indicator_matrix(shared_counts)),
        ):
            yield from iter_embedding_columns(
                f"items {name}", NAMED_ITEMS, request_key, normalize_rows(words @ vectors)
            )

    def find_spans(self, column: int, spec: FeatureSpec, span_index: SpanIndex) -> tuple[Span, ...]:
        if column:
            return ()
        chunk = span_index.chunk
        stems = _collect_candidate_stems(chunk).indices
        is_item = self.mask_item_stems(chunk.lexicon)[stems]
        return span_index.find_stems(chunk.schema.get_keys(*_ITEM_ROLES), stems[is_item])


def _collect_candidate_stems(chunk: AnalyzedChunk) -> csr_array:
    request, summary = (select_role_stems(chunk, role) for role in _ITEM_ROLES)
    return to_indicator_matrix(request + summary)


def _compute_max_weighted_count(counts: csr_array, item_probabilities: FloatArray) -> FloatArray:
    weighted_values = np.append(counts.data * item_probabilities.take(counts.indices), 0)
    return np.where(
        np.diff(counts.indptr), np.maximum.reduceat(weighted_values, counts.indptr[:-1]), 0
    )


def _count_repeated_bigrams(
    request: TokenizedField, other: TokenizedField, item_probabilities: FloatArray
) -> FloatArray:
    """Count the content bigrams that both fields have, weighted by item probability."""
    stem_count = len(item_probabilities)

    def encode_bigrams(content: RaggedArray) -> IntArray:
        rows = np.repeat(np.arange(len(content)), content.lengths)[1:]
        keys = (rows * stem_count + content.values[:-1]) * stem_count + content.values[1:]
        return np.asarray(keys[content.has_predecessor[1:]])

    request_bigrams = pd.Index(encode_bigrams(request.content_stems), copy=False)
    row_and_first_stem, second = np.divmod(
        request_bigrams[request_bigrams.isin(encode_bigrams(other.content_stems))].to_numpy(),
        max(stem_count, 1),
    )
    rows, first = np.divmod(row_and_first_stem, max(stem_count, 1))
    return np.bincount(
        rows, item_probabilities[first] + item_probabilities[second], len(request.tokens)
    ).astype(float)
