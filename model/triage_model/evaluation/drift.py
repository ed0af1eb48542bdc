"""Detection of missing inputs and distribution shift in a batch."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from triage_model.data.adaptation import adapt_batch, match_questions
from triage_model.data.batch import Batch
from triage_model.ensemble.model import Model, Predictor, build_aggregation_matrix
from triage_model.evaluation.reference_profile import (
    TAIL_FRACTION,
    ReferenceProfile,
    count_non_missing,
    get_display_name,
    iter_drift_features,
    sample_rows,
)
from triage_model.text.tokenization import AnalyzedChunk, analyze_single_chunk

_SAMPLE_ROWS = 200
_IMPORTANCE_SAMPLE_ROWS = 100
# A warning requires important inputs, most of the batch, and statistical significance.
_MIN_IMPORTANCE = 0.04
_MIN_AFFECTED_FRACTION = 0.6
_SIGNIFICANCE_LEVEL = 1e-4
_MAX_LISTED_INPUTS = 3


def detect_drift(model: Model, batch: Batch) -> str | None:
    """Return a one-line warning, or None if `batch` resembles the training data.

    Missing carts are not drift.
    """
    if not (profile := model.profile) or not len(batch):
        return None
    sample = adapt_batch(sample_rows(batch, _SAMPLE_ROWS), model.schema)
    importance = defaultdict(float, profile.input_importance[int(sample.has_cart.mean() > 0.5)])
    clauses = []
    missing_inputs = sorted(
        _find_missing_inputs(profile, sample), key=lambda name: -importance[name]
    )
    if sum(importance[name] for name in missing_inputs) >= _MIN_IMPORTANCE:
        listed_inputs = [
            name
            for name in missing_inputs
            if importance[name] >= importance[missing_inputs[0]] / 10
        ]
        # The model's heading says more than the role of a question that the batch lacks.
        schema = sample.schema if model.schema.has_default_questions else model.schema
        names = _join_with_and(
            [f"the {get_display_name(name, schema)}" for name in listed_inputs[:_MAX_LISTED_INPUTS]]
        )
        clauses.append(f"most applications lack {names}, which the model relies on")
    if shifts := sorted(_find_shifted_features(profile, sample, importance), reverse=True):
        differences = _join_with_and(
            [text for _, text in shifts[: 1 if clauses else _MAX_LISTED_INPUTS]]
        )
        clauses.append(f"compared with what it learned from, {differences}")
    if not clauses:
        return None
    return f"The model may rank this batch poorly: {'; and '.join(clauses)}."


def build_reference_profile(predictor: Predictor, batch: Batch) -> ReferenceProfile:
    """Summarise the training rows in `batch` for `detect_drift`."""
    chunk = analyze_single_chunk(
        batch.take_rows(np.random.default_rng(0).permutation(len(batch))[:_IMPORTANCE_SAMPLE_ROWS])
    )
    return ReferenceProfile.from_batch(
        batch, [_compute_input_importance(predictor, chunk, has_cart) for has_cart in (False, True)]
    )


def _compute_input_importance(
    predictor: Predictor, chunk: AnalyzedChunk, has_cart: bool
) -> dict[str, float]:
    """Return each input's fraction of the total mean absolute SHAP value."""
    magnitudes: dict[str, float] = defaultdict(float)
    for features, stack, weight in predictor.get_weighted_stacks(has_cart)[1]:
        # A parent may have other questions, each of which stands for the first that it reads.
        source_keys = {
            question.key: next((source.key for source in question.sources), "")
            for question in match_questions(chunk.schema, features.schema).questions
        }
        inputs, aggregation_matrix = build_aggregation_matrix(
            [source_keys.get(spec.field, spec.field) for spec in features.specs]
        )
        rows = np.arange(len(chunk))[:: 4 if stack.is_approximate else 1]
        values = (
            weight
            * stack.compute_shap_values(
                features.build_matrix(chunk).take_rows(rows), aggregation_matrix
            ).values
        )
        for name, magnitude in zip(inputs, np.abs(values).mean(axis=0).tolist(), strict=True):
            magnitudes[name] += magnitude
    return {
        name: magnitude / sum(magnitudes.values())
        for name, magnitude in magnitudes.items()
        if magnitude > 0
    }


def _find_missing_inputs(profile: ReferenceProfile, sample: Batch) -> Iterator[str]:
    for name, fill_rate in profile.fill_rates.items():
        filled_count = count_non_missing(sample, name)
        is_widespread = filled_count < (1 - _MIN_AFFECTED_FRACTION) * fill_rate * len(sample)
        if is_widespread and _is_significant(
            len(sample) - filled_count, len(sample), 1 - fill_rate, profile.row_count
        ):
            yield name


def _find_shifted_features(
    profile: ReferenceProfile, sample: Batch, importance: dict[str, float]
) -> Iterator[tuple[float, str]]:
    extras = [name for name in profile.reference_ranges if name not in profile.known_hashes]
    for feature in iter_drift_features(sample, profile.known_hashes, extras):
        weight = sum(importance[name] for name in feature.inputs)
        if weight < _MIN_IMPORTANCE or feature.key not in profile.reference_ranges:
            continue
        low, high, reference_row_count = profile.reference_ranges[feature.key]
        values = feature.values[~np.isnan(feature.values)]
        for message, outlier_count in (
            (feature.low_message, (values < low).sum()),
            (feature.high_message, (values > high).sum()),
        ):
            is_widespread = message and outlier_count > _MIN_AFFECTED_FRACTION * len(values)
            if is_widespread and _is_significant(
                outlier_count, len(values), TAIL_FRACTION, reference_row_count
            ):
                yield weight, message


def _is_significant(
    observed_count: int, row_count: int, expected_rate: float, training_row_count: float
) -> bool:
    """Test whether `observed_count` of `row_count` exceeds `expected_rate` (one-sided binomial).

    `expected_rate` is raised to allow for its estimation from `training_row_count` rows.
    """
    expected_rate += (
        2 * np.sqrt(expected_rate * (1 - expected_rate) / training_row_count)
        + 1 / training_row_count
    )
    return bool(bdtrc(observed_count - 1, row_count, min(expected_rate, 1)) < _SIGNIFICANCE_LEVEL)


def _join_with_and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
