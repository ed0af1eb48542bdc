"""The split of temporal validation, and the feature values that depend on it."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.evaluation import metrics
from triage_model.features.base import ExtractorFitContext
from triage_model.features.feature_set import FeatureSet
from triage_model.features.frequency_encoding import FrequencyEncoder
from triage_model.features.history import HistoryFeatures
from triage_model.features.time import TimeFeatures, get_timestamps
from triage_model.parallel.execution import map_in_threads
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk
from triage_model.training.input_validation import MIN_ROWS_PER_CLASS, has_enough_labels

_HOLDOUT_FRACTION = 0.2
# The only extractors that are fitted on dates or on labels.
_DATED_EXTRACTORS = (TimeFeatures, FrequencyEncoder, HistoryFeatures)


@dataclass(frozen=True)
class TemporalSplit:
    """The rows before `cutoff` (in Unix seconds), and the rest.

    `values` has every row's dense `columns`, from extractors that saw no date or outcome of
    `holdout_rows`.
    """

    cutoff: float
    earlier_rows: IntArray
    holdout_rows: IntArray
    columns: IntArray
    values: FloatArray

    @classmethod
    def from_batch(
        cls, batch: Batch, features: FeatureSet, context: ExtractorFitContext
    ) -> Self | None:
        """Return None if too few rows have a date. `features` were fitted on `context`."""
        times, labels = get_timestamps(batch), context.labels
        if np.isnan(times).all():
            return None
        cutoff = float(np.nanquantile(times, 1 - _HOLDOUT_FRACTION, method="higher"))
        earlier_rows, holdout_rows = np.flatnonzero(times < cutoff), np.flatnonzero(times >= cutoff)
        if (
            not has_enough_labels(labels[earlier_rows])
            or metrics.count_minority_class(labels[holdout_rows]) < MIN_ROWS_PER_CLASS
        ):
            return None
        # These extractors leave a row without a date out of their timelines and date counts.
        table = context.batch.applications
        table = table.assign(submitted=table["submitted"].where(times < cutoff))
        earlier_context = replace(context, batch=replace(context.batch, applications=table))
        return cls(cutoff, earlier_rows, holdout_rows, *_refit_columns(features, earlier_context))


def _refit_columns(
    features: FeatureSet, context: ExtractorFitContext
) -> tuple[IntArray, FloatArray]:
    """Return the dated extractors' column indices, and their values if fitted on `context`."""
    extractors = features.dense_extractors
    is_dated = [isinstance(extractor, _DATED_EXTRACTORS) for extractor in extractors]
    widths = [len(extractor.build_specs(features.schema)) for extractor in extractors]
    columns = np.flatnonzero(np.repeat(is_dated, widths))
    refitted = replace(
        features, dense_extractors=[dated.fit(context) for dated in compress(extractors, is_dated)]
    )

    def extract_chunk(chunk: TokenizedChunk) -> FloatArray:
        return refitted.extract_dense(AnalyzedChunk(chunk, is_training=True))

    values = np.concatenate(
        map_in_threads(
            extract_chunk, context.tokenized_chunks, context.progress, "Measuring the applications"
        )
    )
    return columns, np.where(np.isnan(values), features.fill_values[columns], values)
