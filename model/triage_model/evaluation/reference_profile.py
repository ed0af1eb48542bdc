"""Aggregate statistics of the training rows, for drift detection."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.data import hashing
from triage_model.data.batch import Batch
from triage_model.data.inputs import find_numeric_extras
from triage_model.data.schema import FormSchema
from triage_model.features.base import CART_TOTALS_FIELD
from triage_model.features.categories import CategoryEncoder
from triage_model.features.groups import format_input_name, get_heading
from triage_model.features.numeric import find_categorical_extras
from triage_model.text.applicants import ApplicantIndex
from triage_model.text.tokenization import AnalyzedChunk, analyze_single_chunk, tokenize_batch

TAIL_FRACTION = 0.1
_WORDING_KEY = "wording"
_SAMPLE_ROWS = 2000
_COMMON_WORD_COUNT = 30
# Very specific essays also use fewer common words, and should not trigger a warning.
_WORDING_TOLERANCE_FACTOR = 0.6
_DISPLAY_NAMES = {
    "teacher": "{applicant}'s id",
    "prefix": "{applicant}'s title",
    "previous_projects": "number of earlier projects",
    "submitted": "date",
    "subjects": "subject",
    "subcategories": "subcategory",
    "cart_lines": "number of cart lines",
    "total_cost": "cost",
}


class DriftFeature(NamedTuple):
    """One value per application, computed from `inputs`; NaN if missing.

    `low_message` and `high_message` describe a shift in each direction. An empty message disables
    that direction.
    """

    key: str
    inputs: tuple[str, ...]
    values: FloatArray
    low_message: str
    high_message: str = ""


@dataclass(frozen=True)
class ReferenceProfile:
    """The training distribution.

    `fill_rates` is the fraction of rows that had each input. `reference_ranges` has, for each drift
    feature, its lower and upper `TAIL_FRACTION` quantiles and its sample size. `known_hashes` has
    the hashes of the most frequent words and of each category's values. `input_importance` has each
    input's fraction of the model's importance: without carts, then with.
    """

    row_count: int = dataclasses.field(metadata={"key": "rows"})
    fill_rates: dict[str, float] = dataclasses.field(metadata={"key": "filled"})
    reference_ranges: dict[str, FloatArray] = dataclasses.field(metadata={"key": "usual"})
    known_hashes: dict[str, IntArray] = dataclasses.field(metadata={"key": "familiar"})
    input_importance: list[dict[str, float]] = dataclasses.field(metadata={"key": "reliance"})

    @classmethod
    def from_batch(
        cls, batch: Batch, input_importance: list[dict[str, float]]
    ) -> "ReferenceProfile":
        # Select the known values on one half and measure on the other, as for a new batch.
        sample = sample_rows(batch, _SAMPLE_ROWS)
        selection_half, measurement_half = (
            sample.take_rows(np.arange(start, len(sample), 2)) for start in (0, 1)
        )
        categories = [
            "state",
            "grade",
            "subjects",
            "subcategories",
            *find_categorical_extras(batch),
        ]
        # Stored hashes can be tested against guesses, so they follow the vocabulary privacy rule.
        (chunk,) = tokenize_batch(selection_half)
        applicants = ApplicantIndex.from_chunks(selection_half, [chunk])
        known_hashes = {}
        for name in categories:
            category_hashes = _hash_categories(selection_half, name)
            known_hashes[name] = applicants.find_shared_values(
                category_hashes.to_numpy(), category_hashes.index.to_numpy()
            )
        counts, stems = _count_content_stems(AnalyzedChunk(chunk))
        frequent = np.argsort(-(counts > 0).sum(axis=0))[:_COMMON_WORD_COUNT]
        is_shared = applicants.find_shared_terms(
            counts[:, frequent], np.arange(len(selection_half))
        )
        known_hashes[_WORDING_KEY] = stems[frequent[is_shared]]
        reference_ranges = {
            feature.key: np.append(
                np.quantile(values, [TAIL_FRACTION, 1 - TAIL_FRACTION]), len(values)
            )
            for feature in iter_drift_features(
                measurement_half, known_hashes, find_numeric_extras(batch)
            )
            if len(values := feature.values[np.isfinite(feature.values)])
        }
        if _WORDING_KEY in reference_ranges:
            reference_ranges[_WORDING_KEY][0] *= _WORDING_TOLERANCE_FACTOR
        inputs = {name for weights in input_importance for name in weights} - {
            "cart",
            CART_TOTALS_FIELD,
        }
        fill_rates = {name: count_non_missing(batch, name) / len(batch) for name in sorted(inputs)}
        return cls(len(batch), fill_rates, reference_ranges, known_hashes, input_importance)

    @property
    def common_word_rate(self) -> float:
        """The typical fraction of an application's content words that are among the most common."""
        low, high, _ = self.reference_ranges.get(_WORDING_KEY, np.zeros(3))
        return float(low / _WORDING_TOLERANCE_FACTOR + high) / 2


def get_display_name(column: str, schema: FormSchema) -> str:
    """Return the name of the input `column` for drift warnings."""
    if column in schema.text_keys:
        return schema.get_phrase(column)
    if heading := get_heading(column, schema):
        return f"column “{heading}”"
    name = _DISPLAY_NAMES.get(column, "").format(applicant=schema.applicant_noun)
    return name or format_input_name(column)


def count_non_missing(batch: Batch, column: str) -> int:
    """Count the rows with a value in `column`; 0 if `batch` lacks the column."""
    if column not in batch.applications:
        return 0
    values = batch.applications[column]
    return int((values != "").sum() if values.dtype == "str" else values.count())


def sample_rows(batch: Batch, max_rows: int) -> Batch:
    """Return a deterministic random sample of at most `max_rows` rows."""
    rows = np.random.default_rng(0).choice(len(batch), min(max_rows, len(batch)), replace=False)
    return batch.take_rows(rows)


def iter_drift_features(
    sample: Batch, known_hashes: dict[str, IntArray], extra_columns: list[str]
) -> Iterator[DriftFeature]:
    """Yield the drift features. Text features use content words, which text reduction preserves."""
    chunk = analyze_single_chunk(sample)
    schema = sample.schema
    common_counts, word_counts = count_common_words(chunk, known_hashes)
    common_fractions = common_counts / _replace_zeros_with_nan(word_counts)
    yield DriftFeature(
        _WORDING_KEY, schema.question_keys, common_fractions, "the wording is unfamiliar"
    )
    for field in schema.question_keys:
        prefix = f"the {get_display_name(field, schema)} is much"
        lengths = _replace_zeros_with_nan(chunk[field].content_stems.lengths)
        yield DriftFeature(field, (field,), lengths, f"{prefix} shorter", f"{prefix} longer")

    numbers = {
        column: sample.get_numeric_column(column)
        for column in ("previous_projects", "cart_lines", "total_cost")
    }
    numbers |= {
        column: sample.extra_numbers[column].to_numpy()
        for column in extra_columns
        if column in sample.extra_numbers
    }
    for name, values in numbers.items():
        prefix = f"the {get_display_name(name, schema)} is much"
        source = CART_TOTALS_FIELD if name in ("cart_lines", "total_cost") else name
        yield DriftFeature(name, (source,), values, f"{prefix} lower", f"{prefix} higher")

    for name in filter(sample.applications.__contains__, known_hashes):
        is_known = (
            _hash_categories(sample, name)
            .isin(known_hashes[name])
            .groupby(level=0)
            .max()
            .astype(float)
        )
        values = is_known.reindex(range(len(sample))).to_numpy()
        message = f"the {get_display_name(name, schema)} is mostly one it has not seen"
        yield DriftFeature(name, (name,), values, message)


def count_common_words(
    chunk: AnalyzedChunk, known_hashes: dict[str, IntArray], max_words: int | None = None
) -> tuple[FloatArray, FloatArray]:
    """Count each row's words that were among the `max_words` most common in training, and all its
    content words.
    """
    counts, stems = _count_content_stems(chunk)
    is_common = np.isin(stems, known_hashes[_WORDING_KEY][:max_words])
    return counts @ is_common.astype(float), counts.sum(axis=1)


def _count_content_stems(chunk: AnalyzedChunk) -> tuple[csr_array, IntArray]:
    """Return each row's content stem counts over all answers, and the stems' hashes."""
    counts = chunk.join_fields(chunk.schema.question_keys).content_counts
    return counts, hashing.hash_values(pd.Series(chunk.lexicon.stems, dtype="str"))


def _hash_categories(sample: Batch, column_name: str) -> pd.Series:
    """Return the hashes of the categories in `column_name`, indexed by row."""
    cells = pd.Series(
        [
            list(CategoryEncoder.parse_categories(column_name, cell))
            for cell in sample.applications[column_name]
        ]
    )
    categories = cells.explode().dropna()
    return pd.Series(hashing.hash_values(categories), categories.index)


def _replace_zeros_with_nan(counts: FloatArray | IntArray) -> FloatArray:
    return np.where(counts > 0, counts, np.nan)
