"""Features of the submission time."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from triage_model.array_types import FloatArray
from triage_model.data.batch import Batch
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
)
from triage_model.features.groups import DATE
from triage_model.text.tokenization import AnalyzedChunk

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class TimeFeatures(DenseExtractor):
    """Clamps dates to the training range, in Unix seconds, so that no trend is extrapolated."""

    min_timestamp: float = field(metadata={"key": "first"})
    max_timestamp: float = field(metadata={"key": "last"})

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        timestamps = get_timestamps(context.batch)
        timestamps = timestamps[~np.isnan(timestamps)]
        return (
            cls(float(timestamps.min()), float(timestamps.max()))
            if len(timestamps)
            else cls(0.0, 0.0)
        )

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        clamped = get_timestamps(chunk.batch).clip(self.min_timestamp, self.max_timestamp)
        years = pd.to_datetime(clamped, unit="s").year.to_numpy(float)
        for name, values in (extract_time_components(chunk.batch) | {"year": years}).items():
            yield FeatureSpec(f"{name.capitalize()} submitted", DATE, "submitted"), values
        days = (clamped - self.min_timestamp) / SECONDS_PER_DAY
        yield FeatureSpec("Days since the first training date", DATE, "submitted"), days


def get_timestamps(batch: Batch) -> FloatArray:
    """Return submission times in Unix seconds, NaN if missing."""
    submitted = batch.applications["submitted"].to_numpy()
    return np.where(np.isnat(submitted), np.nan, submitted.astype(np.int64))


def extract_time_components(batch: Batch) -> dict[str, FloatArray]:
    """Return the submission's year, month, day, weekday and hour, NaN if missing."""
    submitted = batch.applications["submitted"].dt
    parts = submitted.year, submitted.month, submitted.day, submitted.day_of_week, submitted.hour
    names = "year", "month", "day", "weekday", "hour"
    return {name: part.to_numpy(float) for name, part in zip(names, parts, strict=True)}
