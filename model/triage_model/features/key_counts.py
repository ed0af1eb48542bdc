"""Counts of 64 key characters and terms in each text field."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema
from triage_model.explanation.types import Span
from triage_model.features import groups
from triage_model.features.base import (
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
    SparseBlock,
    SparseExtractor,
)
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, TokenizedField, tokenize_batch
from triage_model.text.vocabulary import Lexicon

_KEY_CHARACTERS = [*"!?@#$%&*([{|-_=+.:;,/", r"\r", r"\t", r"\"", "..."]
_KEY_WORDS = """etc, http, poor, military, traditional, charter, head start, magnet, year-round,
alternative, art, book, basics, computer, laptop, tablet, kit, game, seat, food, cloth, hygiene,
instruction, technolog, lab, equipment, music, instrument, nook, desk, storage, sport, exercise,
trip, visitor, my students, our students, my class, our class"""
_WHITESPACE_BY_KEY = {r"\r": "\n", r"\t": "\t"}
_LABELS = {r"\r": "line break", r"\t": "tab", r"\"": '"', "technolog": "technology"}
_LETTER_PATTERN = r"[^\W\d_]"
# A word counts as a term if the rest of it is a suffix, or the second half of a compound.
_SUFFIXES = """s, (?<=[hsx])es, (?<=e)d, ed, ing, er, est, ly, y, ies, ic, ical, ically, al,
ally, ian, ist, istic, istically, istry, ism, ation, i[sz]ed?, ful, less, oratory, oratories"""
_COMPOUND_HEADS = "bag, board, case, mark, mate, manship, room, shelf, shelves, store, work"
_WORD_END_PATTERN = "(?=(?:{})?s?(?!{}))".format(
    "|".join(ending.strip() for ending in f"{_SUFFIXES}, {_COMPOUND_HEADS}".split(",")),
    _LETTER_PATTERN,
)
_MEAN_SAMPLE_ROWS = 2500
_LINEAR_WEIGHT = 0.1


@dataclass(frozen=True)
class KeyTerm:
    """A counted character or word. `end_pattern` must follow a word, and may be empty."""

    key: str
    is_word: bool
    end_pattern: str = _WORD_END_PATTERN

    @property
    def label(self) -> str:
        return _LABELS.get(self.key, self.key)

    @cached_property
    def pattern(self) -> str:
        if self.is_word:
            return r"\s+".join(map(_build_word_start_pattern, self.key.split())) + self.end_pattern
        # Word processors replace straight quotes with typographic ones.
        return (
            '["“”]' if self.key == r"\"" else re.escape(_WHITESPACE_BY_KEY.get(self.key, self.key))
        )

    def find_spans(self, field: str, text: str) -> tuple[Span, ...]:
        matches = re.finditer(self.pattern, text, re.IGNORECASE)
        return tuple(Span(field, *match.span()) for match in matches)


KEY_TERMS = (
    *(KeyTerm(key, is_word=False) for key in _KEY_CHARACTERS),
    *(KeyTerm(key.strip(), is_word=True) for key in _KEY_WORDS.split(",")),
)
# Models of release 0.1.0 count every word that starts with a term: "kitchen" for "kit".
_PREFIX_TERMS = tuple(replace(term, end_pattern="") for term in KEY_TERMS)


def list_field_terms(schema: FormSchema) -> list[tuple[str, KeyTerm]]:
    """Return the text field and the term of each column of `count_key_terms`."""
    return [(field, term) for field in schema.text_keys for term in KEY_TERMS]


@dataclass(frozen=True)
class KeyCountFeatures(SparseExtractor):
    """One sparse column per entry of `list_field_terms`."""

    checks_word_ends: bool = False

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls(checks_word_ends=True)

    @property
    def _terms(self) -> tuple[KeyTerm, ...]:
        return KEY_TERMS if self.checks_word_ends else _PREFIX_TERMS

    def build_specs(self, schema: FormSchema) -> list[FeatureSpec]:
        return [
            FeatureSpec(
                f"Count of “{term.label}” in the {schema.get_phrase(field)}",
                groups.get_wording_group(field, schema) if term.is_word else groups.PUNCTUATION,
                field,
                FeatureKind.COUNT,
                needs_raw_text=not term.key.isalpha(),
                term=term.label,
            )
            for field, term in list_field_terms(schema)
        ]

    def extract_sparse(self, chunk: AnalyzedChunk) -> Iterator[SparseBlock]:
        counts = csr_array(count_key_terms(chunk, self._terms))
        yield SparseBlock(counts, _LINEAR_WEIGHT * np.log1p(counts.data))

    def find_spans(self, column: int, spec: FeatureSpec, span_index: SpanIndex) -> tuple[Span, ...]:
        term = self._terms[column % len(KEY_TERMS)]
        return tuple(
            span
            for key in span_index.chunk.schema.get_source_keys(spec.field)
            for span in term.find_spans(key, span_index.text_by_field[key])
        )


def count_key_terms(chunk: AnalyzedChunk, terms: tuple[KeyTerm, ...] = KEY_TERMS) -> FloatArray:
    """Return counts with a column for each of `list_field_terms`."""
    index = chunk.lexicon.compute_cached(_TermIndex, terms)
    return np.hstack([index.count_terms(chunk[field]) for field in chunk.schema.text_keys])


def compute_mean_key_counts(
    batch: Batch, progress: Progress = NULL_PROGRESS
) -> dict[tuple[str, str], float]:
    """Return the mean count by field and term key, over evenly spaced rows of `batch`."""
    rows = np.unique(np.linspace(0, len(batch) - 1, _MEAN_SAMPLE_ROWS).round().astype(int))
    counts = [
        count_key_terms(AnalyzedChunk(chunk))
        for chunk in tokenize_batch(batch.take_rows(rows), progress)
    ]
    means = np.vstack(counts).mean(axis=0).tolist()
    keys = ((field, term.key) for field, term in list_field_terms(batch.schema))
    return dict(zip(keys, means, strict=True))


def _build_word_start_pattern(word: str) -> str:
    # The look-behind comes last so that the search can skip to the literal.
    return f"{re.escape(word)}(?<!{_LETTER_PATTERN}{re.escape(word)})"


class _TermIndex:
    """The key terms in each distinct token, and the tokens that start or end a two-word term."""

    def __init__(self, lexicon: Lexicon, terms: tuple[KeyTerm, ...]) -> None:
        lowered = [token.lower() for token in lexicon.tokens]
        self._text = " " + " ".join(lowered) + " "
        self._token_offsets = np.cumsum([1, *(len(token) + 1 for token in lowered)])
        self._phrase_masks: dict[int, tuple[BoolArray, BoolArray]] = {}
        term_counts = np.zeros((len(KEY_TERMS), len(lowered)), np.float32)
        for term_index, term in enumerate(terms):
            if " " in term.key:
                first, second = term.key.split()
                is_first_word = self._count_matches(f"{_build_word_start_pattern(first)}(?= )") > 0
                self._phrase_masks[term_index] = (
                    is_first_word,
                    self._count_matches(f"{second}(?<= {second}){term.end_pattern}") > 0,
                )
            else:
                term_counts[term_index] = self._count_matches(term.pattern)
        self._token_term_counts = csr_array(term_counts).T.tocsr()
        self._is_phrase_start = np.any(
            [is_first_word for is_first_word, _ in self._phrase_masks.values()], axis=0
        )

    def _count_matches(self, pattern: str) -> FloatArray:
        positions = np.fromiter(
            (match.start() for match in re.finditer(pattern, self._text)), np.int64
        )
        token_indices = np.searchsorted(self._token_offsets, positions, "right") - 1
        return np.bincount(token_indices, minlength=len(self._token_offsets) - 1).astype(np.float32)

    def count_terms(self, tokenized_field: TokenizedField) -> FloatArray:
        tokens = tokenized_field.tokens
        counts: FloatArray = (
            tokens.to_occurrence_matrix(self._token_term_counts.shape[0]) @ self._token_term_counts
        ).toarray()
        start_positions = np.flatnonzero(
            self._is_phrase_start.take(tokens.values[:-1]) & tokens.has_predecessor[1:]
        )
        for term_index, (is_first_word, is_second_word) in self._phrase_masks.items():
            match_positions = start_positions[
                is_first_word[tokens.values[start_positions]]
                & is_second_word[tokens.values[start_positions + 1]]
            ]
            counts[:, term_index] = np.bincount(
                tokens.find_rows(match_positions), minlength=len(tokens)
            )
        for term_index, term in enumerate(KEY_TERMS):
            if term.key in _WHITESPACE_BY_KEY:
                counts[:, term_index] = _count_character(
                    _WHITESPACE_BY_KEY[term.key], tokenized_field.raw_texts
                )
        return counts


def _count_character(character: str, texts: pa.Array) -> IntArray:
    """Count `character` in each large string. Arrow's `count_substring` is ten times slower."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    is_match = np.frombuffer(data, np.uint8)[starts[0] : starts[-1]] == ord(character)
    counts: IntArray = np.diff(np.searchsorted(np.flatnonzero(is_match), starts - starts[0]))
    return counts
