"""A model's fitted extractors, which convert a chunk to a `FeatureMatrix`."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.adaptation import match_questions
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema
from triage_model.explanation.types import Span
from triage_model.features.absent_inputs import mark_absent_inputs
from triage_model.features.base import (
    DenseExtractor,
    ExtractorFitContext,
    FeatureExtractor,
    FeatureKind,
    FeatureSpec,
    SparseBlock,
    SparseExtractor,
)
from triage_model.features.interactions import PairwiseInteractions
from triage_model.features.policy import PolicyFeatures
from triage_model.features.registry import EXTRACTORS
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import Progress
from triage_model.text.chunk_adaptation import adapt_chunk
from triage_model.text.repetition import deduplicate_chunk
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk

# With fewer missing values than this, learners cannot model missingness, so they are imputed.
_MIN_MISSING_ROWS = 30
_MAX_ABSOLUTE_VALUE = 1e15
_CHUNKS_PER_BLOCK = 10


@dataclass(frozen=True)
class FeatureSet:
    """`fill_values` imputes each dense column: its training median, or NaN to leave it missing.

    `schema` is the form of the training data. Methods accept chunks of any form, and adapt them.
    """

    dense_extractors: list[DenseExtractor] = field(metadata={"key": "dense"})
    sparse_extractors: list[SparseExtractor] = field(metadata={"key": "sparse"})
    fill_values: FloatArray = field(metadata={"key": "stand_ins"})
    interactions: PairwiseInteractions = field(metadata={"key": "combinations"})
    schema: FormSchema = DEFAULT_SCHEMA

    @classmethod
    def fit(
        cls, context: ExtractorFitContext, progress: Progress
    ) -> tuple["FeatureSet", FeatureMatrix]:
        """Fit the configured extractors. Return them with the matrix of the training rows."""
        config, schema = context.config, context.batch.schema
        extractors = [
            EXTRACTORS[name].fit(context) for name in EXTRACTORS if name in config.families
        ]
        dense = [extractor for extractor in extractors if isinstance(extractor, DenseExtractor)]
        sparse = [extractor for extractor in extractors if isinstance(extractor, SparseExtractor)]
        if config.reduced_text:
            dense = [
                dense_extractor
                for dense_extractor in dense
                if not all(spec.needs_raw_text for spec in dense_extractor.build_specs(schema))
            ]
        feature_set = cls(
            [PolicyFeatures.fit(context), *dense],
            sparse,
            np.full(1, np.nan, np.float32),
            PairwiseInteractions.create_empty(),
            schema,
        )
        matrix = FeatureMatrix.concatenate_rows(
            list(feature_set._iter_training_blocks(context.tokenized_chunks, progress))
        )
        sample = matrix.dense[:: 1 + len(matrix) // 5000]
        medians = pd.DataFrame(sample).median().to_numpy()
        is_rarely_missing = np.isnan(matrix.dense).sum(axis=0) < _MIN_MISSING_ROWS
        fill_values = np.where(is_rarely_missing, medians, np.nan).astype(np.float32)
        np.copyto(matrix.dense, fill_values, where=np.isnan(matrix.dense))
        return replace(feature_set, fill_values=fill_values), matrix

    def _iter_training_blocks(
        self, tokenized_chunks: list[TokenizedChunk], progress: Progress
    ) -> Iterator[FeatureMatrix]:
        """Yield a few chunks at a time, because freed small arrays are not returned to the OS."""

        def build_compact_matrix(chunk: TokenizedChunk) -> FeatureMatrix:
            matrix = self.build_matrix(AnalyzedChunk(chunk, is_training=True))
            matrix.counts.data = matrix.counts.data.clip(max=255).astype(np.uint8)
            return replace(matrix, dense=np.ascontiguousarray(matrix.dense))

        for start in range(0, len(tokenized_chunks), _CHUNKS_PER_BLOCK):
            chunks = tokenized_chunks[start : start + _CHUNKS_PER_BLOCK]
            subrange = progress.create_subrange(
                start / len(tokenized_chunks), (start + len(chunks)) / len(tokenized_chunks)
            )
            yield FeatureMatrix.concatenate_rows(
                map_in_threads(build_compact_matrix, chunks, subrange, "Measuring the applications")
            )

    @cached_property
    def specs(self) -> list[FeatureSpec]:
        return self._complete_specs(self._dense_specs, self.schema)

    def get_specs(self, batch_schema: FormSchema) -> list[FeatureSpec]:
        """Return `specs`, named and grouped for a batch that has the form `batch_schema`."""
        if batch_schema == self.schema:
            return self.specs
        if batch_schema not in self._specs_by_schema:
            schema = match_questions(batch_schema, self.schema)
            specs = self._complete_specs(_build_specs(self.dense_extractors, schema), schema)
            self._specs_by_schema[batch_schema] = mark_absent_inputs(specs, schema)
        return self._specs_by_schema[batch_schema]

    @cached_property
    def _specs_by_schema(self) -> dict[FormSchema, list[FeatureSpec]]:
        return {}

    def _complete_specs(self, dense: list[FeatureSpec], schema: FormSchema) -> list[FeatureSpec]:
        sparse = _build_specs(self.sparse_extractors, schema)
        return [*dense, *self.interactions.build_specs(dense), *sparse]

    @cached_property
    def kinds(self) -> IntArray:
        return np.array([spec.kind for spec in self.specs], np.int8)

    @cached_property
    def first_equal_columns(self) -> IntArray:
        """For each column, the index of the first with an equal spec, as in one embedding."""
        first_index_by_spec: dict[FeatureSpec, int] = {}
        return np.array(
            [first_index_by_spec.setdefault(spec, index) for index, spec in enumerate(self.specs)]
        )

    @cached_property
    def word_columns(self) -> dict[str, IntArray]:
        """The word columns of each text field that has any."""
        fields = np.array(
            [spec.field if spec.kind == FeatureKind.WORD else "" for spec in self.specs]
        )
        return {
            field: np.flatnonzero(fields == field)
            for field in self.schema.text_keys
            if field in fields
        }

    @cached_property
    def _dense_specs(self) -> list[FeatureSpec]:
        return _build_specs(self.dense_extractors, self.schema)

    def has_cart_text_columns(self, columns: IntArray) -> bool:
        return any(
            self._dense_specs[column].field == "cart"
            for column in columns[columns < len(self._dense_specs)]
        )

    def prepare_chunk(self, chunk: AnalyzedChunk) -> AnalyzedChunk:
        """Return `chunk` as in training: deduplicated, except for models of release 0.1.0."""
        has_policy = any(
            isinstance(extractor, PolicyFeatures) for extractor in self.dense_extractors
        )
        return deduplicate_chunk(chunk) if has_policy else chunk

    def extract_dense(self, chunk: AnalyzedChunk) -> FloatArray:
        """Return the dense extractors' values, of shape (rows, columns), NaN if missing."""
        chunk = adapt_chunk(chunk, self.schema)
        dense_values = np.empty((len(self._dense_specs), len(chunk)), np.float32)
        columns = (
            column
            for extractor in self.dense_extractors
            for column in extractor.extract_dense(chunk)
        )
        with np.errstate(over="ignore"):
            for output_row, (_, values) in zip(dense_values, columns, strict=True):
                output_row[:] = values
        # Sequences encode an empty text as padding, and a median word index is meaningless.
        is_cart_text = np.array(
            [
                spec.field == "cart" and spec.kind != FeatureKind.SEQUENCE
                for spec in self._dense_specs
            ],
            bool,
        )
        dense_values[np.ix_(is_cart_text, chunk["cart"].tokens.lengths == 0)] = np.nan
        return dense_values.clip(-_MAX_ABSOLUTE_VALUE, _MAX_ABSOLUTE_VALUE, out=dense_values).T

    def build_matrix(
        self, chunk: AnalyzedChunk, dense_values: FloatArray | None = None
    ) -> FeatureMatrix:
        """Extract and impute all features.

        Pass `dense_values` to reuse the result of `extract_dense`.
        """
        chunk = adapt_chunk(chunk, self.schema)
        dense = self.extract_dense(chunk) if dense_values is None else dense_values.copy()
        np.copyto(dense, self.fill_values, where=np.isnan(dense))
        empty_block = SparseBlock(
            csr_array(np.zeros((len(chunk), 0), np.float32)), np.zeros(0, np.float32)
        )
        blocks = [
            empty_block,
            *(
                block
                for extractor in self.sparse_extractors
                for block in extractor.extract_sparse(chunk)
            ),
        ]
        counts = csr_array(hstack([block.counts for block in blocks], format="csr"))
        weights = hstack(
            [FeatureMatrix.from_arrays(dense, *block).weights for block in blocks], format="csr"
        )
        return FeatureMatrix.from_arrays(
            self.interactions.append_interactions(dense), counts, weights.data
        )

    def find_spans(self, column: int, span_index: SpanIndex) -> tuple[Span, ...]:
        """Return the text spans that determine the matrix column `column`.

        `span_index` must index a chunk that is adapted to `schema`.
        """
        starts, extractors = self._extractor_offsets
        index = bisect_right(starts, column) - 1
        return (
            extractor.find_spans(column - starts[index], self.specs[column], span_index)
            if (extractor := extractors[index])
            else ()
        )

    @cached_property
    def _extractor_offsets(self) -> tuple[list[int], list[FeatureExtractor | None]]:
        """The first column index of each extractor, and the extractors.

        None marks the interactions.
        """
        extractors: list[FeatureExtractor | None] = [
            *self.dense_extractors,
            None,
            *self.sparse_extractors,
        ]
        widths = [
            len(extractor.build_specs(self.schema) if extractor else self.interactions.pairs)
            for extractor in extractors
        ]
        return [0, *accumulate(widths)], extractors


def _build_specs(extractors: Sequence[FeatureExtractor], schema: FormSchema) -> list[FeatureSpec]:
    return [spec for extractor in extractors for spec in extractor.build_specs(schema)]
