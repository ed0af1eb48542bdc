"""Network inputs: scaled numeric features and embedded word sequences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.features.base import FeatureKind
from triage_model.features.sequences import PADDING_INDEX
from triage_model.learners.base import FitContext
from triage_model.learners.splines import PiecewiseLinear, SplineBasis
from triage_model.text.embeddings import WordVectors, normalize_rows

_MAX_SCALING_ROWS = 20_000
# Embedded sequences take up to 330 kB per row.
_INFERENCE_BATCH_SIZE = 128


class EmbeddedSequence(NamedTuple):
    """`embeddings` has the shape (positions, rows, dimensions). `mask` is 0 at padding, else 1."""

    embeddings: FloatArray
    mask: FloatArray


@dataclass(frozen=True)
class NetworkInputs:
    """`sequence_columns` has the matrix columns of each field that is read as a sequence."""

    scalers: PiecewiseLinear = field(metadata={"key": "curves"})
    sequence_columns: list[IntArray] = field(metadata={"key": "texts"})
    vectors: WordVectors
    dimensions: int

    @classmethod
    def fit(cls, context: FitContext, kinds: Sequence[FeatureKind]) -> Self:
        is_selected = np.isin(context.kinds, kinds)
        is_sequence = context.kinds == FeatureKind.SEQUENCE
        sequence_columns = group_columns_by_field(context, is_selected & is_sequence)
        dimensions = min(
            round(context.parameters.get("word_dimensions", 0)), context.vectors.dimensions
        )
        columns = np.flatnonzero(is_selected & ~is_sequence & context.column_mask)
        return cls(_fit_scalers(context, columns), sequence_columns, context.vectors, dimensions)

    @cached_property
    def columns(self) -> IntArray:
        return np.unique(np.concatenate([self.scalers.columns, *self.sequence_columns]))

    def scale_numeric_inputs(self, dense: FloatArray) -> FloatArray:
        return np.ascontiguousarray(self.scalers.evaluate_columns(dense), np.float32)

    def iter_sequences(self, dense: FloatArray, rows: IntArray) -> Iterator[EmbeddedSequence]:
        """Yield each field's sequences for `rows`, truncated to the longest text."""
        for columns in self.sequence_columns:
            word_indices = dense[rows, columns[0] : columns[-1] + 1].T.astype(np.intp)
            word_indices = word_indices[
                : max(1, np.count_nonzero((word_indices != PADDING_INDEX).any(axis=1)))
            ]
            mask = np.ascontiguousarray(word_indices != PADDING_INDEX, np.float32)[..., None]
            yield EmbeddedSequence(
                _build_embedding_table(self.vectors, self.dimensions).take(word_indices, axis=0),
                mask,
            )


def group_columns_by_field(context: FitContext, is_selected: BoolArray) -> list[IntArray]:
    """Return the selected columns of each field that has an enabled one among them."""
    fields: dict[str, list[int]] = {}
    for column in np.flatnonzero(is_selected).tolist():
        fields.setdefault(context.specs[column].field, []).append(column)
    # Read all of a field or none of it: a random subset of positions is not a sequence.
    return [np.array(columns) for columns in fields.values() if context.column_mask[columns].any()]


def split_into_batches(rows: IntArray, batch_size: int = _INFERENCE_BATCH_SIZE) -> list[IntArray]:
    """Split `rows` into consecutive arrays of at most `batch_size` indices."""
    return np.split(rows, range(batch_size, len(rows), batch_size))


def _fit_scalers(context: FitContext, columns: IntArray) -> PiecewiseLinear:
    """Map numbers to normal scores and centre embeddings.

    Missing values give 0 and set an indicator.
    """
    rows = context.rows[:: 1 + len(context.rows) // _MAX_SCALING_ROWS]
    values = context.matrix.dense[np.ix_(rows, columns)]
    scores = SplineBasis.fit(columns, values).normal_scores
    centred = scores.knots - np.median(scores.knots, axis=1, keepdims=True)
    is_embedding = context.kinds[columns, None] == FeatureKind.EMBEDDING
    knot_values = np.where(
        is_embedding, centred * context.parameters.get("vectors", 0), scores.knot_values
    )
    # Embedding dimensions need no indicators: numeric features are missing with them.
    has_indicator = np.isnan(values).any(axis=0) & ~is_embedding[:, 0]
    return PiecewiseLinear(
        np.append(columns, columns[has_indicator]),
        np.vstack([scores.knots, scores.knots[has_indicator]], dtype=np.float32),
        np.vstack([knot_values, np.zeros_like(knot_values[has_indicator])], dtype=np.float32),
        np.repeat([0.0, 1.0], [len(columns), has_indicator.sum()]),
    )


@lru_cache(maxsize=2)
def _build_embedding_table(vectors: WordVectors, dimensions: int) -> FloatArray:
    """Return the leading `dimensions` with unit mean square, and a zero row for padding."""
    unit_vectors = normalize_rows(vectors.table[:, :dimensions].astype(np.float32))
    return np.pad(unit_vectors * dimensions**0.5, ((0, 1), (0, 0)))
