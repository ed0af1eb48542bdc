"""Reading, scoring and ranking a batch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from triage_app.core.programme import Programme, detect_programme
from triage_app.core.readers import (
    DEFAULT_READ_OPTIONS,
    ColumnMapping,
    LoadedBatch,
    NoTextColumnError,
    ReadOptions,
    read_batch,
)
from triage_app.core.readers.mapping_sources import find_model_mapping
from triage_app.core.scoring.booster_imports import import_boosters
from triage_app.core.scoring.cache import ArrayCacheEntry, compute_cache_key, get_batch_digest
from triage_app.core.scoring.top_reasons import TopReasonCache
from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.data.missing_text import mask_missing_text
from triage_model.progress import NULL_PROGRESS, Progress
from triage_resources import SAMPLE_APPLICATIONS_PATH

if TYPE_CHECKING:
    from triage_model.ensemble.model import Model

LOAD_PROGRESS_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    """A batch with `probabilities` and `ranks` in file order. Rank 1 is the most probable.

    If `cache_key` is None, nothing is cached on disk.
    """

    loaded_batch: LoadedBatch
    model: "Model"
    probabilities: FloatArray
    ranks: IntArray
    cache_key: str | None = None

    @property
    def batch(self) -> Batch:
        return self.loaded_batch.batch

    @property
    def ranked_rows(self) -> IntArray:
        """Row indices by descending probability."""
        rows = np.empty_like(self.ranks)
        rows[self.ranks - 1] = np.arange(len(rows))
        return rows

    @cached_property
    def top_reasons(self) -> TopReasonCache:
        cache_entry = ArrayCacheEntry(self.cache_key, "reasons") if self.cache_key else None
        return TopReasonCache(self.model, self.batch, cache_entry)

    @cached_property
    def programme(self) -> Programme:
        return detect_programme(self.batch)

    @cached_property
    def is_provisional(self) -> bool:
        """Whether the batch is unlike the training data, so that its scores are only an order."""
        return self.model.is_provisional(self.batch)

    @cached_property
    def is_sample(self) -> bool:
        return self.loaded_batch.path.resolve() == SAMPLE_APPLICATIONS_PATH.resolve()


def load_and_score_batch(
    path: Path,
    resources_path: Path | None = None,
    model_path: Path | None = None,
    progress: Progress = NULL_PROGRESS,
    *,
    mapping: ColumnMapping | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    use_cache: bool = True,
) -> ScoredBatch:
    """Read a batch and score it with the model at `model_path`, or else the active model.

    Raises `ActiveModelError` if the active model is needed and cannot be loaded.
    """
    loaded_batch, model = load_batch_and_model(
        path,
        resources_path,
        model_path,
        progress.create_subrange(0, LOAD_PROGRESS_FRACTION),
        mapping=mapping,
        options=options,
    )
    return score_batch(
        loaded_batch,
        model,
        progress.create_subrange(LOAD_PROGRESS_FRACTION, 1),
        use_cache=use_cache,
    )


def score_batch(
    loaded_batch: LoadedBatch,
    model: "Model",
    progress: Progress = NULL_PROGRESS,
    *,
    use_cache: bool = True,
) -> ScoredBatch:
    """Score and rank `loaded_batch` with `model`, using the disk cache if `use_cache` is set."""
    cache_key = compute_cache_key(get_batch_digest(loaded_batch), model) if use_cache else None
    cache_entry = ArrayCacheEntry(cache_key, "scores") if cache_key else None
    if cache_entry and (cached_scores := cache_entry.load_array()) is not None:
        probabilities = np.array(cached_scores)
    else:
        probabilities = model.predict_probability(loaded_batch.batch, progress)
        if cache_entry:
            cache_entry.save_array(pa.array(probabilities))
    ranks = rank_applications(loaded_batch.batch, probabilities)
    return ScoredBatch(loaded_batch, model, probabilities, ranks, cache_key)


def load_batch_and_model(
    path: Path,
    resources_path: Path | None,
    model_path: Path | None,
    progress: Progress,
    *,
    mapping: ColumnMapping | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> tuple[LoadedBatch, "Model"]:
    """Read a batch and load a model concurrently.

    A file of the form that the model was trained on is then read again, as it was in training.
    """
    read_file = partial(read_batch, path, resources_path, mapping=mapping, progress=progress)
    with ThreadPoolExecutor(1, "load-model") as pool:
        model_future = pool.submit(load_scoring_model, model_path)
        try:
            loaded_batch = read_file(options=options)
        except NoTextColumnError:
            loaded_batch = None
        progress.report_stage("Loading the model", 1)
        model = model_future.result()
    options = replace(options, model_schema=model.schema)
    if loaded_batch is None or (
        loaded_batch.batch.schema != model.schema
        and find_model_mapping(list(loaded_batch.source_table.columns), options)
    ):
        loaded_batch = read_file(options=options)
    return loaded_batch, model


def rank_applications(batch: Batch, probabilities: FloatArray) -> IntArray:
    """Rank by probability. Rows without text are last, which a 0.1.0 model does not ensure."""
    return compute_ranks(probabilities - mask_missing_text(batch))


def compute_ranks(probabilities: FloatArray) -> IntArray:
    """Return one-based ranks by descending probability. Ties keep their input order."""
    ranks = np.empty(len(probabilities), np.int64)
    ranks[np.argsort(-probabilities, kind="stable")] = np.arange(1, len(probabilities) + 1)
    return ranks


def load_scoring_model(path: Path | None = None) -> "Model":
    """Return the model at `path`, or else the active model."""
    # Deferred, so that the slow import of the model's libraries overlaps with reading the file.
    from triage_app.core.model_registry import ModelRegistry
    from triage_model.persistence.archive import load_model

    import_boosters()
    return load_model(path) if path else ModelRegistry().load_active()
