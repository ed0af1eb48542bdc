"""Column selection and boosting schedules shared by the tree learners."""

import numpy as np

from triage_model.array_types import FloatArray, IntArray
from triage_model.features.base import FeatureKind
from triage_model.learners.base import FitContext

EARLY_STOPPING_ROUNDS = 15
_MIN_FEATURE_ROWS = 10
# Limits rows times frequent words. On many rows, weak associations are detected anyway.
_MAX_WORD_CELLS = 4_000_000
# Frequent bigrams are mostly pairs of stop words.
_BIGRAM_DISCOUNT = 0.25
_NOMINAL_ROWS = 2500
_MAX_LEARNING_RATE_FACTOR = 3
_FULL_CAPACITY_ROWS = 12_000
_MAX_CAPACITY_FACTOR = 2.5
_VALIDATION_FOLD_COUNT = 10
# On fewer rows, early stopping is noisy and the held-out rows are needed for training.
_MIN_EARLY_STOPPING_ROWS = 12_000


def compute_capacity_factor(context: FitContext) -> float:
    """Return the multiplier of model capacity, which grows with the number of training rows."""
    return float(np.clip((len(context.rows) / _FULL_CAPACITY_ROWS) ** 0.5, 1, _MAX_CAPACITY_FACTOR))


def select_sparse_columns(context: FitContext) -> IntArray:
    """Return the counts and words that are most associated with the label, and frequent words.

    A word that matters only together with a category or another word has no association of its own.
    """
    parameters, offset = context.parameters, context.matrix.dense_column_count
    row_counts, label_sums = context.count_sparse_presence()
    associations = np.abs(label_sums - row_counts * context.labels[context.rows].mean()) / np.sqrt(
        row_counts + 20
    )
    counts, words = (
        columns[row_counts[columns - offset] >= _MIN_FEATURE_ROWS]
        for columns in map(context.select_columns, (FeatureKind.COUNT, FeatureKind.WORD))
    )
    word_count = parameters["words"] * compute_capacity_factor(context)
    parts = [
        _select_highest(counts, associations[counts - offset], parameters["counts"]),
        _select_highest(words, associations[words - offset], word_count),
    ]
    if frequent_count := min(parameters["frequent_words"], _MAX_WORD_CELLS // len(context.rows)):
        is_bigram = [" " in (context.specs[column].term or "") for column in words.tolist()]
        frequencies = row_counts[words - offset] * np.where(is_bigram, _BIGRAM_DISCOUNT, 1)
        parts.append(_select_highest(words, frequencies, frequent_count))
    return np.unique(np.concatenate(parts))


def _select_highest(columns: IntArray, scores: FloatArray, max_count: float) -> IntArray:
    return columns[np.argsort(-scores, kind="stable")[: int(max_count)]]


def select_leading_dimensions(context: FitContext, max_count: float) -> IntArray:
    """Return the columns of the first `max_count` dimensions of each pooled embedding."""
    columns = context.select_columns(FeatureKind.EMBEDDING)
    names = np.array([context.specs[column].name for column in columns])
    vectors = [columns[names == name][: int(max_count)] for name in dict.fromkeys(names)]
    return np.concatenate([columns[:0], *vectors])


def select_tree_columns(context: FitContext) -> IntArray:
    """Return all numeric columns, plus the configured numbers of counts, words and dimensions."""
    parts = (
        context.select_columns(FeatureKind.NUMBER),
        select_leading_dimensions(
            context, context.parameters["dimensions"] * compute_capacity_factor(context)
        ),
        select_sparse_columns(context),
    )
    columns = np.sort(np.concatenate(parts))
    # The libraries reject a table without columns; an uninformative one gives the base rate.
    return columns if len(columns) else np.flatnonzero(context.column_mask)[:1]


def compute_boosting_schedule(
    context: FitContext, growth_exponent: float
) -> tuple[FitContext, IntArray | None, int, float]:
    """Return the fit context, the early-stopping rows or None, the round limit and the learning
    rate, which grows with the row count to the power `growth_exponent`.
    """
    # More rows support more boosting. A higher learning rate provides it at no extra cost.
    growth = (len(context.rows) / _NOMINAL_ROWS) ** growth_exponent
    learning_rate = context.parameters["learning_rate"] * min(growth, _MAX_LEARNING_RATE_FACTOR)
    max_rounds = round(context.parameters["rounds"] * compute_capacity_factor(context))
    if len(context.rows) < _MIN_EARLY_STOPPING_ROWS:
        return context, None, max_rounds, learning_rate
    return *context.split_validation(_VALIDATION_FOLD_COUNT), max_rounds, learning_rate
