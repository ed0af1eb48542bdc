"""One-hot features for state, grade, subjects and non-numeric extra columns."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema
from triage_model.features import groups
from triage_model.features.base import (
    ExtractorFitContext,
    FeatureKind,
    FeatureSpec,
    SparseBlock,
    SparseExtractor,
)
from triage_model.features.numeric import find_categorical_extras
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import AnalyzedChunk

_MULTI_VALUE_COLUMNS = ("subjects", "subcategories")
_MIN_CATEGORY_ROWS = 5
_MAX_CATEGORY_COUNT = 500
_LINEAR_WEIGHT = 0.5


@dataclass(frozen=True)
class CategoryEncoder(SparseExtractor):
    """`values` maps each input column to its frequent categories, in their first spelling."""

    values: dict[str, list[str]]

    @classmethod
    def get_input_columns(cls, batch: Batch) -> list[str]:
        return ["state", "grade", *_MULTI_VALUE_COLUMNS, *find_categorical_extras(batch)]

    @classmethod
    def parse_categories(cls, column_name: str, cell: str) -> Iterable[str]:
        """Split `cell` into its non-empty categories."""
        return filter(
            None, map(str.strip, cell.split(",") if column_name in _MULTI_VALUE_COLUMNS else [cell])
        )

    @classmethod
    def fit(cls, context: ExtractorFitContext) -> Self:
        values = {}
        for name in cls.get_input_columns(context.batch):
            row_counts: Counter[str] = Counter()
            spellings: dict[str, str] = {}
            for cell, count in context.batch.applications[name].value_counts().items():
                for category in cls.parse_categories(name, str(cell)):
                    row_counts[spellings.setdefault(category.casefold(), category)] += count
            frequent = sorted(
                category_name
                for category_name, row_count in row_counts.most_common(_MAX_CATEGORY_COUNT)
                if row_count >= _MIN_CATEGORY_ROWS
            )
            occurrences = cls._count_values(name, context.batch.applications[name], frequent)
            is_shared = context.applicants.find_shared_terms(
                occurrences, np.arange(len(context.batch))
            )
            values[name] = list(compress(frequent, is_shared))
        return cls(values)

    def build_specs(self, schema: FormSchema) -> list[FeatureSpec]:
        return [
            FeatureSpec(
                f"{groups.get_input_group(name, schema)}: {value}",
                groups.get_input_group(name, schema),
                name,
                FeatureKind.COUNT,
            )
            for name, values in self.values.items()
            for value in values
        ]

    def extract_sparse(self, chunk: AnalyzedChunk) -> Iterator[SparseBlock]:
        table = chunk.batch.applications.reindex(columns=list(self.values), fill_value="")
        for name, values in self.values.items():
            counts = self._count_values(name, table[name], values)
            yield SparseBlock(counts, np.full(counts.nnz, _LINEAR_WEIGHT, np.float32))

    @classmethod
    def _count_values(cls, name: str, column: pd.Series, values: list[str]) -> csr_array:
        index_by_value = {value.casefold(): index for index, value in enumerate(values)}
        codes, cells = pd.factorize(column)
        category_sets = [
            {category.casefold() for category in cls.parse_categories(name, cell)} for cell in cells
        ]
        indices = RaggedArray.from_lists(
            [
                sorted(index_by_value[key] for key in categories & index_by_value.keys())
                for categories in category_sets
            ]
        )
        return indices.to_occurrence_matrix(len(values))[codes]
