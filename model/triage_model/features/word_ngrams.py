"""Counts and TF-IDF weights of each field's stem unigrams and bigrams."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.schema import FormSchema, TextField
from triage_model.explanation.types import Span
from triage_model.features import groups
from triage_model.features.base import (
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
    SparseBlock,
    SparseExtractor,
)
from triage_model.parallel.execution import map_in_threads
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.ragged import RaggedArray
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk
from triage_model.text.vocabulary import Lexicon, map_to_ids

_STEM_ID_BITS = 24
_MAX_STEM_ID = 2**_STEM_ID_BITS - 1
# By default key. The questions of one role share its limit.
_MAX_TERMS_BY_FIELD = {
    "title": 8000,
    "students": 10_000,
    "project": 25_000,
    "summary": 8000,
    "cart": 8000,
}
# More chunks hardly change which terms are most frequent.
_MAX_FIT_CHUNKS = 24


@dataclass(frozen=True)
class WordNgramTfidf(SparseExtractor):
    """`terms` has each field's vocabulary, encoded by `_encode_term` from indices into `stems`."""

    stems: list[str]
    terms: dict[str, IntArray]
    idf: dict[str, FloatArray] = dataclasses.field(metadata={"key": "rarity"})

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        chunks, row_indices = context.sample_chunks(_MAX_FIT_CHUNKS)
        is_reduced = context.config.reduced_text
        terms_by_chunk = map_in_threads(
            lambda chunk: _collect_row_terms(chunk, is_reduced),
            chunks,
            context.progress,
            "Listing words",
        )
        terms, idf = {}, {}
        schema = context.batch.schema
        for field in schema.text_keys:
            by_row = [chunk_terms.pop(field) for chunk_terms in terms_by_chunk]
            indices, keys = pd.factorize(
                np.concatenate([part_terms.values for part_terms in by_row]), sort=True
            )
            offsets = np.append(0, np.cumsum(np.concatenate([part.lengths for part in by_row])))
            occurrences = RaggedArray(offsets, indices).to_occurrence_matrix(len(keys))
            role_limit = _MAX_TERMS_BY_FIELD[schema.get_default_key(field)]
            max_terms = role_limit // schema.count_same_role(field)
            selected, idf[field] = select_vocabulary(
                occurrences, row_indices, context.applicants, max_terms
            )
            terms[field] = keys[selected]

        all_terms = np.concatenate(list(terms.values()))
        used_stem_ids = np.unique(np.concatenate([[0], *_decode_terms(all_terms)]))
        for field, keys in terms.items():
            terms[field] = _encode_term(*np.searchsorted(used_stem_ids, _decode_terms(keys)))
        return cls(
            [chunks[0].lexicon.stems[stem_id - 1] for stem_id in used_stem_ids[1:]], terms, idf
        )

    @cached_property
    def _phrases(self) -> list[tuple[str, list[str]]]:
        return [
            (field, [self.stems[stem_id - 1] for stem_id in pair if stem_id])
            for field, keys in self.terms.items()
            for pair in zip(*(ids.tolist() for ids in _decode_terms(keys)), strict=True)
        ]

    @cached_property
    def _specs_by_questions(self) -> dict[tuple[TextField, ...], list[FeatureSpec]]:
        return {}

    def build_specs(self, schema: FormSchema) -> list[FeatureSpec]:
        if schema.questions not in self._specs_by_questions:
            field_phrases = {field: schema.get_phrase(field) for field in self.terms}
            field_groups = {field: groups.get_wording_group(field, schema) for field in self.terms}
            self._specs_by_questions[schema.questions] = [
                FeatureSpec(
                    format_word_feature_name(" ".join(phrase), field_phrases[field]),
                    field_groups[field],
                    field,
                    FeatureKind.WORD,
                    term=" ".join(phrase),
                )
                for field, phrase in self._phrases
            ]
        return self._specs_by_questions[schema.questions]

    @cached_property
    def _term_indexes(self) -> dict[str, pd.Index]:
        indexes = {field: pd.Index(keys) for field, keys in self.terms.items()}
        for index in indexes.values():
            index.get_indexer(pd.Index([0]))  # Build the hash table now, to avoid a race.
        return indexes

    @cached_property
    def _stem_ids(self) -> dict[str, int]:
        return {stem: stem_id for stem_id, stem in enumerate(self.stems)}

    def _map_stem_ids(self, lexicon: Lexicon) -> IntArray:
        stem_ids = map_to_ids(lexicon.stems, self._stem_ids).astype(np.int64)
        return np.where(stem_ids < 0, _MAX_STEM_ID, stem_ids + 1)

    def extract_sparse(self, chunk: AnalyzedChunk) -> Iterator[SparseBlock]:
        stem_ids = chunk.lexicon.compute_cached(self._map_stem_ids)
        for field, index in self._term_indexes.items():
            stems = chunk[field].stems
            text_stem_ids = stem_ids.take(stems.values)
            is_known = text_stem_ids != _MAX_STEM_ID
            bigram_ends = (
                np.flatnonzero(is_known[:-1] & is_known[1:] & stems.has_predecessor[1:]) + 1
            )
            unigram_columns = index.get_indexer(pd.Index(_encode_term(stem_ids))).astype(np.int32)
            bigram_columns = index.get_indexer(
                pd.Index(_encode_term(text_stem_ids[bigram_ends - 1], text_stem_ids[bigram_ends]))
            )
            counts = _merge_bigrams(
                stems, unigram_columns.take(stems.values), bigram_ends, bigram_columns
            ).to_csr_counts(len(index))
            yield SparseBlock(counts, compute_tf_idf(counts, self.idf[field]).data)

    def find_spans(self, column: int, spec: FeatureSpec, span_index: SpanIndex) -> tuple[Span, ...]:
        return span_index.find_phrase(*self._phrases[column])


def format_word_feature_name(term: str, field_phrase: str) -> str:
    """Return the display name of the feature that counts `term` in a field."""
    return f"“{term}” in the {field_phrase}"


def select_vocabulary(
    occurrences: csr_array, row_indices: IntArray, applicants: ApplicantIndex, max_terms: int
) -> tuple[IntArray, FloatArray]:
    """Return the most frequent columns that enough applicants share, ascending, and their IDF."""
    row_counts = np.bincount(occurrences.indices, minlength=occurrences.shape[1])
    frequent = np.sort(np.argsort(-row_counts, kind="stable")[:max_terms])
    selected = frequent[applicants.find_shared_terms(occurrences[:, frequent], row_indices)]
    idf = 1 + np.log((1 + len(row_indices)) / (1 + row_counts[selected]))
    return selected, idf.astype(np.float32)


def _encode_term(first: IntArray, second: IntArray | int = 0) -> IntArray:
    """Pack one or two stem ids into an integer. Stem ids start at 1."""
    return first << _STEM_ID_BITS | second


def _decode_terms(terms: IntArray) -> tuple[IntArray, IntArray]:
    return terms >> _STEM_ID_BITS, terms & _MAX_STEM_ID


def _merge_bigrams(
    stems: RaggedArray, unigrams: IntArray, bigram_ends: IntArray, bigrams: IntArray
) -> RaggedArray:
    """Interleave `unigrams` with `bigrams`, which end at `bigram_ends`. Drop values of -1."""
    interleaved = np.full((len(unigrams), 2), -1, unigrams.dtype)
    interleaved[:, 0], interleaved[bigram_ends, 1] = unigrams, bigrams
    merged = RaggedArray(2 * stems.offsets, interleaved.ravel())
    return merged.filter_values(merged.values >= 0)


def _collect_row_terms(
    tokenized_chunk: TokenizedChunk, content_words_only: bool
) -> dict[str, RaggedArray]:
    """Return the distinct terms of each row, by field."""
    chunk = AnalyzedChunk(tokenized_chunk)
    terms_by_field = {}
    for field in chunk.schema.text_keys:
        stems = chunk[field].content_stems if content_words_only else chunk[field].stems
        text_stem_ids = stems.values.astype(np.int64) + 1
        bigram_ends = np.flatnonzero(stems.has_predecessor & (not content_words_only))
        terms = _merge_bigrams(
            stems,
            _encode_term(text_stem_ids),
            bigram_ends,
            _encode_term(text_stem_ids[bigram_ends - 1], text_stem_ids[bigram_ends]),
        )
        rows = np.repeat(np.arange(len(terms)), terms.lengths)
        row_term_keys = np.sort(rows << 2 * _STEM_ID_BITS | terms.values)
        by_row = RaggedArray(terms.offsets, row_term_keys & (2 ** (2 * _STEM_ID_BITS) - 1))
        terms_by_field[field] = by_row.filter_values(np.diff(row_term_keys, prepend=-1) > 0)
    return terms_by_field


def compute_tf_idf(counts: csr_array, idf: FloatArray) -> csr_array:
    """Return sublinear TF-IDF weights with L2-normalised rows."""
    weights = (1 + np.log(counts.data)) * idf.take(counts.indices)
    layout = counts.indices, counts.indptr
    squares = csr_array((weights**2, *layout), shape=counts.shape)
    lengths = np.sqrt(squares @ np.ones(counts.shape[1], np.float32))
    weights /= np.repeat(lengths, np.diff(counts.indptr))
    return csr_array((weights, *layout), shape=counts.shape)
