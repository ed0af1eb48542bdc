"""Frequency encoding of the applicant, the categories and the submission time."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from triage_model.array_types import IntArray
from triage_model.data import hashing
from triage_model.data.batch import EXTRA_PREFIX, Batch
from triage_model.features import groups
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
)
from triage_model.features.history import EventTimeline, build_teacher_timeline, hash_chunk_teachers
from triage_model.features.numeric import find_categorical_extras
from triage_model.features.time import extract_time_components, get_timestamps
from triage_model.text.tokenization import AnalyzedChunk

_TEXT_INPUTS = ("state", "grade", "subjects", "subcategories")
_ENCODED_COLUMNS = (*_TEXT_INPUTS, "previous_projects")


@dataclass(frozen=True)
class FrequencyEncoder(DenseExtractor):
    """Encodes each input value by its frequency in the training rows. Values are stored hashed."""

    row_count: int = field(metadata={"key": "rows"})
    value_hashes: dict[str, IntArray] = field(metadata={"key": "values"})
    counts: dict[str, IntArray]
    teacher_timeline: EventTimeline = field(metadata={"key": "teachers"})

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        value_counts = {}
        batch = context.batch
        # Another form's categories take the place of the state, grade and subjects.
        extra_columns = [] if batch.schema.has_default_questions else find_categorical_extras(batch)
        for name, values in _hash_input_values(batch, extra_columns).items():
            # Stored hashes can be tested against guesses.
            if name in (*_TEXT_INPUTS, *extra_columns):
                shared_values = context.applicants.find_shared_values(
                    values, np.arange(len(values))
                )
                values = np.where(np.isin(values, shared_values), values, hashing.UNKNOWN_HASH)
            value_counts[name] = np.unique(values, return_counts=True)
        return cls(
            len(context.batch),
            {name: values for name, (values, _) in value_counts.items()},
            {name: counts for name, (_, counts) in value_counts.items()},
            build_teacher_timeline(context.batch)[0],
        )

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        # Count only earlier rows: approved teachers apply again, so later rows leak the label.
        earlier_counts = self.teacher_timeline.count_before(
            hash_chunk_teachers(chunk), get_timestamps(chunk.batch)
        )
        schema = chunk.schema
        spec = FeatureSpec(
            f"Share with the same {schema.applicant_noun}",
            groups.get_experience_group(schema),
            "teacher",
        )
        yield (
            spec,
            earlier_counts / self.row_count,
        )
        extra_columns = [name for name in self.value_hashes if name.startswith(EXTRA_PREFIX)]
        for name, values in _hash_input_values(chunk.batch, extra_columns).items():
            indices = np.searchsorted(self.value_hashes[name], values).clip(
                max=len(self.value_hashes[name]) - 1
            )
            counts = np.where(
                self.value_hashes[name][indices] == values, self.counts[name][indices], 0
            )
            # Leave-one-out in training, to match new applications, which are not counted.
            frequencies = (counts - chunk.is_training).clip(min=0) / self.row_count
            is_column = name in _ENCODED_COLUMNS or name in extra_columns
            heading = groups.get_heading(name, schema) or groups.format_input_name(name)
            spec = FeatureSpec(
                f"Share with the same {heading}",
                groups.get_input_group(name, schema) if is_column else groups.DATE,
                name if is_column else "submitted",
            )
            yield spec, np.where(values == hashing.UNKNOWN_HASH, np.nan, frequencies)


def _hash_input_values(batch: Batch, extra_columns: list[str]) -> dict[str, IntArray]:
    table = batch.applications.reindex(columns=[*_ENCODED_COLUMNS, *extra_columns], fill_value="")
    columns = {name: table[name] for name in table.columns}
    columns |= {name: pd.Series(values) for name, values in extract_time_components(batch).items()}
    return {name: hashing.hash_values(spec) for name, spec in columns.items()}
