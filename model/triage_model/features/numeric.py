"""Numeric inputs: the teacher's previous project count and numeric extra columns."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from triage_model.data.batch import Batch
from triage_model.data.inputs import find_numeric_extras
from triage_model.features import groups
from triage_model.features.base import (
    DenseColumns,
    DenseExtractor,
    ExtractorFitContext,
    FeatureSpec,
)
from triage_model.text.tokenization import AnalyzedChunk


@dataclass(frozen=True)
class NumericFeatures(DenseExtractor):
    """`extra_columns` are the extra columns that were numeric in the training data."""

    extra_columns: list[str] = field(metadata={"key": "extras"})

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        return cls(find_numeric_extras(context.batch))

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        group = groups.get_experience_group(chunk.schema)
        spec = FeatureSpec("Earlier projects", group, "previous_projects")
        yield spec, chunk.batch.get_numeric_column("previous_projects")
        table = chunk.batch.extra_numbers.reindex(columns=self.extra_columns, fill_value=np.nan)
        for extra in self.extra_columns:
            name = groups.get_input_group(extra, chunk.schema)
            yield (
                FeatureSpec(name, name, extra),
                table[extra].to_numpy(float),
            )


def find_categorical_extras(batch: Batch) -> list[str]:
    """Return the extra columns that are not numeric, sorted by name."""
    return sorted(set(batch.extra_columns) - set(find_numeric_extras(batch)))
