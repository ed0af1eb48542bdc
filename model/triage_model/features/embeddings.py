"""Pooled word embeddings of each field, and cosine similarities between fields."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import Self

import numpy as np

from triage_model.array_types import FloatArray
from triage_model.features import groups
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
)
from triage_model.features.field_pairs import iter_field_pairs
from triage_model.text.embeddings import WordVectors, normalize_rows
from triage_model.text.tokenization import AnalyzedChunk

# The combined request keeps all dimensions; each field keeps only the leading ones.
_FIELD_DIMENSIONS = 32
# The fields of a long form share this many.
_MAX_TOTAL_DIMENSIONS = 256


@dataclass(frozen=True)
class EmbeddingFeatures(DenseExtractor):
    """Pools `vectors` over each field's content stems."""

    vectors: WordVectors

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls(context.vectors)

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        schema = chunk.schema
        sums = {
            key: self.vectors.pool_vectors(chunk[key].content_counts, chunk.lexicon)
            for key in schema.text_keys
        }

        @cache
        def pool_fields(*keys: str) -> FloatArray:
            parts = [sums[key] for key in keys] or [np.zeros_like(sums["cart"])]
            return normalize_rows(reduce(np.add, parts))

        for spec, first, second in iter_field_pairs(schema, "Closeness in meaning of"):
            yield spec, np.einsum("ij,ij->i", pool_fields(*first), pool_fields(*second))

        yield from iter_embedding_columns(
            "request", groups.TOPIC, schema.main_key, pool_fields(*schema.topic_keys)
        )
        dimension_count = min(_FIELD_DIMENSIONS, _MAX_TOTAL_DIMENSIONS // len(sums))
        for key in schema.text_keys:
            group, leading = groups.get_wording_group(key, schema), pool_fields(key)
            yield from iter_embedding_columns(
                schema.get_phrase(key), group, key, leading[:, :dimension_count]
            )


def iter_embedding_columns(name: str, group: str, field: str, vectors: FloatArray) -> DenseColumns:
    """Yield one column per dimension. They share a name, so explanations sum their SHAP values."""
    spec = FeatureSpec(f"Overall meaning of the {name}", group, field, FeatureKind.EMBEDDING)
    for values in np.ascontiguousarray(vectors.T):
        yield spec, values
