"""Base classes for feature extractors.

An extractor is a frozen dataclass. Its fields are its fitted state, which the model file stores.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import TrainingConfig
from triage_model.data.batch import Batch, concatenate_ranges
from triage_model.data.schema import FormSchema
from triage_model.explanation.types import Span
from triage_model.progress import Progress
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.embeddings import WordVectors
from triage_model.text.pretrained_encoder import PretrainedEncoder
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk, analyze_single_chunk

CART_TOTALS_FIELD = "cart totals"


class FeatureKind(IntEnum):
    """The type of a feature column, by which learners select their inputs."""

    NUMBER = 0
    EMBEDDING = 1  # One dimension of a pooled embedding.
    COUNT = 2
    WORD = 3
    SEQUENCE = 4  # One position in a text; the value is a row of the embedding table.
    INTERACTION = 5  # A pair of numbers. Trees learn interactions and overfit on these.
    CHAR_NGRAM = 6  # A character n-gram, which is not interpretable alone.
    SUBWORD = 7  # One position in a text; the value is an id of the text encoder's tokenizer.


# The kinds whose values are indices, which only the networks that embed them may read.
INDEX_KINDS = (FeatureKind.SEQUENCE, FeatureKind.SUBWORD)


class FeatureSpec(NamedTuple):
    """Metadata of a feature column.

    `name` and `group` are shown to reviewers. `field` is the source input: "cart" for cart text,
    and `CART_TOTALS_FIELD` for cart amounts. `needs_raw_text` marks features that depend on case,
    punctuation, stop words or inflection. `term` is the word, phrase or character that the column
    counts, if any.
    """

    name: str
    group: str
    field: str
    kind: FeatureKind = FeatureKind.NUMBER
    needs_raw_text: bool = False
    term: str | None = None

    @property
    def needs_cart(self) -> bool:
        return self.field in ("cart", CART_TOTALS_FIELD)


class SparseBlock(NamedTuple):
    """Sparse counts, and one weight per stored count for the linear learner."""

    counts: csr_array
    weights: FloatArray


@dataclass(frozen=True)
class ExtractorFitContext:
    """The training data and settings passed to `FeatureExtractor.fit`."""

    batch: Batch
    labels: FloatArray
    tokenized_chunks: list[TokenizedChunk]
    config: TrainingConfig
    vectors: WordVectors
    progress: Progress
    applicants: ApplicantIndex
    encoder: PretrainedEncoder | None = None

    def sample_chunks(self, max_count: int) -> tuple[list[TokenizedChunk], IntArray]:
        """Return at most `max_count` evenly spaced chunks, and the indices of their rows."""
        step = -(-len(self.tokenized_chunks) // max_count)
        lengths = np.array([len(chunk.batch) for chunk in self.tokenized_chunks])
        return self.tokenized_chunks[::step], concatenate_ranges(
            (np.cumsum(lengths) - lengths)[::step], lengths[::step]
        )


DenseColumns = Iterator[tuple[FeatureSpec, FloatArray]]


class FeatureExtractor(ABC):
    """A family of feature columns. Each value depends only on its row and the fitted state."""

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls()

    @abstractmethod
    def build_specs(self, schema: FormSchema) -> list[FeatureSpec]:
        """Return each column's spec, named by the headings of `schema`.

        `schema` has the layout of the training data, as do all chunks that an extractor reads.
        """

    def find_spans(self, column: int, spec: FeatureSpec, span_index: SpanIndex) -> tuple[Span, ...]:
        """Return the text spans that determine `column`, an index into this extractor's specs."""
        return ()


class DenseExtractor(FeatureExtractor):
    """An extractor that yields one array per column."""

    @abstractmethod
    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        """Yield each column's spec and values, NaN if missing.

        The specs depend only on `chunk.schema`.
        """

    def build_specs(self, schema: FormSchema) -> list[FeatureSpec]:
        blank_chunk = analyze_single_chunk(_create_blank_batch(schema))
        return [spec for spec, _ in self.extract_dense(blank_chunk)]


class SparseExtractor(FeatureExtractor):
    """An extractor that yields sparse count matrices."""

    @abstractmethod
    def extract_sparse(self, chunk: AnalyzedChunk) -> Iterator[SparseBlock]:
        """Yield the columns as one or more blocks, in the order of `build_specs`."""


@lru_cache(maxsize=1)
def _create_blank_batch(schema: FormSchema) -> Batch:
    return Batch.from_frames(pd.DataFrame({"id": [""]}), schema=schema)


def divide_or_nan(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide elementwise, giving NaN where `denominator` is not positive."""
    result: FloatArray = np.divide(
        numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0
    )
    return result
