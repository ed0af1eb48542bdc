"""Policy measures: the inputs of `ensemble.penalties`. No learner reads them.

Every newly trained model has this extractor first, and reads deduplicated text because of it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.missing_text import mask_missing_text
from triage_model.explanation.types import Span
from triage_model.features.base import (
    CART_TOTALS_FIELD,
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
)
from triage_model.text.cart_matching import match_cart_lines
from triage_model.text.embeddings import WordVectors
from triage_model.text.repetition import find_echo_spans, find_repeated_spans, measure_repetition
from triage_model.text.repetition_counts import Repetition
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon

POLICY_SPECS = (
    FeatureSpec("Content words that repeat other text", "Repeated text", "project"),
    FeatureSpec("The essays only echo the summary or cart", "Essays that add nothing", "project"),
    FeatureSpec("There is no essay", "Missing essays", "project"),
    FeatureSpec(
        "Share of the cart's cost that is never mentioned", "Unmentioned cart", CART_TOTALS_FIELD
    ),
    FeatureSpec("There is no text", "No text", "project"),
)
REPEATED_COLUMN, ECHO_COLUMN, NO_ESSAY_COLUMN, UNMENTIONED_COLUMN, NO_TEXT_COLUMN = range(5)

# Each range is (no severity, full severity).
_ECHO_FRACTION_RANGE = (0.2, 0.9)
# Of the training median of an essay's original words.
_ORIGINAL_WORD_RANGE = (0.38, 0.18)
# A field with no more than this is a placeholder, such as "n/a" or "to be determined".
_MAX_PLACEHOLDER_STEMS = 2
_MAX_PLACEHOLDER_CHARACTERS = 24
# Below the severity of empty fields, which stay penalised where two-word texts are normal.
_PLACEHOLDER_SEVERITY = 0.5


@dataclass(frozen=True)
class PolicyFeatures(DenseExtractor):
    vectors: WordVectors
    median_original_counts: dict[str, float]

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        measures = [measure_repetition(AnalyzedChunk(chunk)) for chunk in context.tokenized_chunks]
        medians = {
            field: float(np.median(np.concatenate([m.original_counts[field] for m in measures])))
            for field in context.batch.schema.essay_keys
        }
        return cls(context.vectors, medians)

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        repetition, schema = measure_repetition(chunk), chunk.schema
        is_placeholder = {field: _mask_placeholders(chunk, field) for field in schema.question_keys}
        # A form that asks for no essay, or for no text, lacks none.
        asks_for_essay = any(map(schema.get_source_keys, schema.essay_keys))
        has_no_essay = np.full(len(chunk), asks_for_essay)
        has_only_placeholders = np.full(len(chunk), bool(schema.questions))
        is_empty = mask_missing_text(chunk.batch)
        # Short copies are few repeated words. Squared, so that one shared answer costs little.
        echo = repetition.copied_essay_fractions**2
        for field in schema.question_keys:
            has_only_placeholders &= is_placeholder[field]
        for field in schema.essay_keys:
            has_no_essay &= is_placeholder[field]
            echo = np.maximum(echo, self._compute_echo_severity(repetition, field))
        matches = match_cart_lines(chunk, self.vectors)
        values = (
            repetition.total_repeated_counts.astype(float),
            echo,
            has_no_essay.astype(float),
            matches.compute_unmentioned_fractions(len(chunk)),
            np.where(is_empty, 1, _PLACEHOLDER_SEVERITY * has_only_placeholders),
        )
        specs = list(POLICY_SPECS)
        if not schema.has_carts:
            specs[ECHO_COLUMN] = specs[ECHO_COLUMN]._replace(
                name="Answers that only echo other answers"
            )
        yield from zip(specs, values, strict=True)

    def find_spans(self, column: int, spec: FeatureSpec, span_index: SpanIndex) -> tuple[Span, ...]:
        chunk = span_index.chunk
        if column == REPEATED_COLUMN:
            return find_repeated_spans(span_index.source)
        if column != ECHO_COLUMN:
            return ()
        return tuple(
            span
            for field in chunk.schema.essay_keys
            if self._compute_echo_severity(measure_repetition(chunk), field)[0] > 0
            for key in chunk.schema.get_source_keys(field)
            for span in find_echo_spans(span_index.source, key)
        )

    def _compute_echo_severity(self, repetition: Repetition, field: str) -> FloatArray:
        return compute_echo_severity(repetition, field, self.median_original_counts[field])


def compute_echo_severity(repetition: Repetition, field: str, median_count: float) -> FloatArray:
    """Return 1 where an essay is mostly echo and has few other words, down to 0.

    `median_count` is the number of original words in a typical essay of this field.
    """
    original_fractions = repetition.original_counts[field] / max(median_count, 1)
    echo_severity = interpolate_severity(
        repetition.compute_echo_fractions(field), *_ECHO_FRACTION_RANGE
    )
    return echo_severity * interpolate_severity(original_fractions, *_ORIGINAL_WORD_RANGE)


def interpolate_severity(values: FloatArray, zero_at: float, one_at: float) -> FloatArray:
    return np.asarray(((values - zero_at) / (one_at - zero_at)).clip(0, 1))


def _mask_placeholders(chunk: AnalyzedChunk, field: str) -> BoolArray:
    stems = chunk[field].content_indicators
    # The character limit spares scripts without spaces, in which a sentence is one word.
    character_counts = stems @ chunk.lexicon.compute_cached(_compute_stem_lengths)
    is_short = np.diff(stems.indptr) <= _MAX_PLACEHOLDER_STEMS
    return np.asarray(is_short & (character_counts <= _MAX_PLACEHOLDER_CHARACTERS))


def _compute_stem_lengths(lexicon: Lexicon) -> FloatArray:
    return np.array([len(stem.encode()) for stem in lexicon.stems], np.float32)
