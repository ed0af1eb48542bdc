"""Nearest-neighbour search for decided applications with a similar request."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from triage_app.core.checks.chunking import map_chunks
from triage_model.array_types import FloatArray
from triage_model.data.batch import Batch
from triage_model.data.schema import CART_KEY, TextRole
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.embeddings import load_bundled_vectors, normalize_rows
from triage_model.text.mentions import select_informative_stems
from triage_model.text.tokenization import AnalyzedChunk, analyze_single_row

KeyT = TypeVar("KeyT", bound=Hashable)

# Background is excluded because it rarely describes the request.
_ROLE_WEIGHTS = {TextRole.TITLE: 0.3, TextRole.REQUEST: 1.0, TextRole.SUMMARY: 1.0}
_EMBEDDING_DIMENSIONS = 192
_MIN_COSINE_SIMILARITY = 0.75


@dataclass(frozen=True)
class SimilarityMatch(Generic[KeyT]):
    """A match and its cosine similarity, which is an ordering and not a percentage."""

    key: KeyT
    similarity: float


class SimilarityIndex(Generic[KeyT]):
    """A thread-safe index of application embeddings under caller-defined keys."""

    def __init__(self) -> None:
        self._vectors = np.zeros((0, _EMBEDDING_DIMENSIONS), np.float32)
        self._keys: list[KeyT] = []
        self._index_by_key: dict[KeyT, int] = {}
        self._lock = Lock()

    def add_applications(
        self, batch: Batch, keys: Sequence[KeyT], progress: Progress = NULL_PROGRESS
    ) -> None:
        """Index each row of `batch` under its entry in `keys`, replacing existing keys."""
        if len(keys) != len(batch):
            raise ValueError(f"Expected {len(batch)} keys, one per row of batch; got {len(keys)}.")
        offset = 0
        for vectors in map_chunks(_embed_chunk, batch, progress, "Reading earlier decisions"):
            with self._lock:
                indices = [
                    self._get_or_allocate_index(key) for key in keys[offset : offset + len(vectors)]
                ]
                self._vectors[indices] = vectors
            offset += len(vectors)

    def find_nearest(
        self, batch: Batch, row: int, excluded_key: KeyT | None = None, max_count: int = 3
    ) -> list[SimilarityMatch[KeyT]]:
        """Return up to `max_count` matches of at least `_MIN_COSINE_SIMILARITY`, nearest first."""
        (query,) = _embed_chunk(analyze_single_row(batch, row))
        with self._lock:
            cosines = self._vectors[: len(self._keys)] @ query
        candidates = np.flatnonzero(cosines >= _MIN_COSINE_SIMILARITY)
        nearest = candidates[
            np.argsort(-cosines[candidates], kind="stable")[: max_count + 1]
        ].tolist()
        matches = [
            SimilarityMatch(self._keys[index], min(float(cosines[index]), 1)) for index in nearest
        ]
        return [match for match in matches if match.key != excluded_key][:max_count]

    def _get_or_allocate_index(self, key: KeyT) -> int:
        if key not in self._index_by_key:
            if len(self._keys) == len(self._vectors):
                self._vectors = np.pad(self._vectors, ((0, len(self._keys) // 2 + 64), (0, 0)))
            self._index_by_key[key] = len(self._keys)
            self._keys.append(key)
        return self._index_by_key[key]


def _embed_chunk(chunk: AnalyzedChunk) -> FloatArray:
    embeddings = np.zeros((len(chunk), _EMBEDDING_DIMENSIONS), np.float32)
    schema = chunk.batch.schema
    weights = {
        key: weight for role, weight in _ROLE_WEIGHTS.items() for key in schema.get_keys(role)
    }
    for field, weight in (weights | {CART_KEY: 1.0}).items():
        counts = chunk[field].content_counts.multiply(select_informative_stems(chunk, field))
        embeddings += weight * normalize_rows(
            load_bundled_vectors().pool_vectors(counts, chunk.lexicon)[:, :_EMBEDDING_DIMENSIONS]
        )
    return normalize_rows(embeddings)
