"""A cache of each row's main reasons, which are slow to compute."""

from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.scoring.cache import ArrayCacheEntry
from triage_model.array_types import IntArray
from triage_model.data.batch import Batch
from triage_model.parallel.context import get_executor
from triage_model.progress import NULL_PROGRESS, Progress

if TYPE_CHECKING:
    from triage_model.ensemble.model import Model

# A larger batch would occupy a core for minutes, for an export that may not be requested.
MAX_PREFETCH_ROWS = 50_000
PREFETCH_CHUNK_ROWS = 500
# A text encoder takes up to half a second per row, and a step must stay short.
_EXPENSIVE_PREFETCH_CHUNK_ROWS = 16
CHUNK_ROWS_PER_THREAD = 20_000


class TopReasonCache:
    """Computes main reasons on demand. Construction is cheap; methods are slow and thread-safe."""

    def __init__(self, model: "Model", batch: Batch, cache_entry: ArrayCacheEntry | None) -> None:
        self._model = model
        self._batch = batch
        self._cache_entry = cache_entry
        self._reason_texts: pa.Array | None = None
        self._lock = Lock()

    def get_reasons(self, rows: IntArray, progress: Progress = NULL_PROGRESS) -> pa.Array:
        """Return one string per row of the batch. Entries outside `rows` may be null."""
        is_requested = np.zeros(len(self._batch), bool)
        is_requested[rows] = True
        missing_rows = np.flatnonzero(is_requested & np.array(self._get_cached_reasons().is_null()))
        chunk_size = CHUNK_ROWS_PER_THREAD * (
            executor.thread_count if (executor := get_executor(progress)) else 1
        )
        for start in range(0, len(missing_rows), chunk_size):
            chunk_rows = missing_rows[start : start + chunk_size]
            self._compute_reasons(
                chunk_rows,
                progress.create_subrange(
                    start / len(missing_rows), (start + len(chunk_rows)) / len(missing_rows)
                ),
            )
        return self._get_cached_reasons()

    def prefetch_next_chunk(self, progress: Progress = NULL_PROGRESS) -> bool:
        """Compute up to `PREFETCH_CHUNK_ROWS` missing rows and return whether more remain."""
        if len(self._batch) > MAX_PREFETCH_ROWS:
            return False
        missing_rows = np.flatnonzero(self._get_cached_reasons().is_null())
        is_expensive = self._model.is_expensive
        row_count = _EXPENSIVE_PREFETCH_CHUNK_ROWS if is_expensive else PREFETCH_CHUNK_ROWS
        self.get_reasons(missing_rows[:row_count], progress)
        return len(missing_rows) > row_count

    def _get_cached_reasons(self) -> pa.Array:
        with self._lock:
            if self._reason_texts is None and self._cache_entry:
                self._reason_texts = self._cache_entry.load_array()
            if self._reason_texts is None:
                self._reason_texts = pa.nulls(len(self._batch), pa.large_string())
            return self._reason_texts

    def _compute_reasons(self, sorted_rows: IntArray, progress: Progress) -> None:
        # Deferred, as in `batch_scoring.load_scoring_model`.
        from triage_model.explanation.explain import compute_top_reasons

        reason_texts = compute_top_reasons(
            self._model, self._batch.take_rows(sorted_rows), progress
        )
        row_mask = np.zeros(len(self._batch), bool)
        row_mask[sorted_rows] = True
        with self._lock:
            self._reason_texts = pc.replace_with_mask(
                self._reason_texts, row_mask, pa.array(reason_texts, pa.large_string())
            )
            if self._cache_entry:
                self._cache_entry.save_array(self._reason_texts)
