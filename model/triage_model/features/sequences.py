"""The first words of each field as embedding indices, for the sequence learners."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from triage_model.array_types import FloatArray
from triage_model.data.schema import FormSchema
from triage_model.features import groups
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
)
from triage_model.text.embeddings import WordVectors
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import AnalyzedChunk

PADDING_INDEX = -1
# By default key. The questions of one role share its length, down to the minimum.
SEQUENCE_LENGTHS = {"title": 16, "students": 64, "project": 160, "summary": 32, "cart": 48}
_MIN_SEQUENCE_LENGTH = 16


@dataclass(frozen=True)
class SequenceFeatures(DenseExtractor):
    """Skips words without an embedding, and pads short texts with `PADDING_INDEX`."""

    vectors: WordVectors

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls(context.vectors)

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        row_by_stem = chunk.lexicon.compute_cached(self.vectors.find_rows)
        schema = chunk.schema
        for field in schema.text_keys:
            stems = chunk[field].stems
            rows = row_by_stem[stems.values]
            words = RaggedArray(stems.offsets, rows).filter_values(rows >= 0)
            # All positions share a name, so explanations sum their SHAP values.
            name = f"The {schema.get_phrase(field)}, read word by word"
            spec = FeatureSpec(
                name,
                groups.get_wording_group(field, schema),
                field,
                FeatureKind.SEQUENCE,
                needs_raw_text=True,
            )
            for values in iter_position_values(words, get_sequence_length(schema, field)):
                yield spec, values


def get_sequence_length(schema: FormSchema, field: str) -> int:
    role_length = SEQUENCE_LENGTHS[schema.get_default_key(field)]
    return max(role_length // schema.count_same_role(field), _MIN_SEQUENCE_LENGTH)


def iter_position_values(sequences: RaggedArray, length: int) -> Iterator[FloatArray]:
    """Yield every sequence's value, or `PADDING_INDEX`, at each of the first `length` positions."""
    for position in range(length):
        values = np.full(len(sequences), PADDING_INDEX, np.float32)
        has_value = sequences.lengths > position
        values[has_value] = sequences.values[sequences.offsets[:-1][has_value] + position]
        yield values
