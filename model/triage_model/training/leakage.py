"""Detection of label leakage: inputs that are filled in, or changed, after the decision."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import bdtrc, rel_entr

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.data.inputs import InputKind, ModelInput, list_inputs, mask_filled
from triage_model.evaluation import metrics
from triage_model.text.tokenization import CHUNK_ROWS, AnalyzedChunk, analyze_single_chunk

# Fractions of the distance from chance to a perfect ranking: AUCs of 0.85 and 0.99.
_MAX_VALUE_SKILL, _MAX_TEXT_SKILL = 0.7, 0.98
_MIN_PURITY = 0.99
_MIN_ROW_FRACTION = 0.02
# Such a run of one outcome occurs by chance with a probability below 1e-13.
_MIN_SURPRISAL_NATS = 30
_MAX_SAMPLE_ROWS = 20_000
_FOLD_COUNT, _BIN_COUNT = 5, 20
# An input is absent from undecided applications if they have it this much less often.
_MAX_ABSENT_RATIO = 0.1
_MAX_ABSENT_P_VALUE = 0.001
# What a checkbox or a score holds until somebody sets it.
_UNSET_VALUES = ("", "0", "no", "n", "false", "f", "unchecked")


@dataclass(frozen=True)
class ScreenedInput:
    """An input, and why it may leak the label, if it may.

    `is_unsafe` marks a leak that is probable enough to leave the input out by default.
    """

    input: ModelInput
    suspicion: str | None = None
    is_unsafe: bool = False

    @property
    def warning(self) -> str | None:
        return self.suspicion and (
            f"The input “{self.input.label}” {self.suspicion}. If it is only known after the "
            "decision, a model that learns from it looks better than it is."
        )


def sample_undecided(batch: Batch, is_undecided: BoolArray) -> Batch:
    """Return enough of the undecided rows for `screen_inputs`, without unfinished drafts."""
    rows = np.flatnonzero(is_undecided)
    sample = batch.take_rows(rows[:: 1 + len(rows) // CHUNK_ROWS])
    answers = sample.applications[list(sample.schema.essay_keys or sample.schema.question_keys)]
    return sample.take_rows(np.flatnonzero((answers != "").any(axis=1)))


def screen_inputs(
    batch: Batch, labels: FloatArray, undecided_batches: Sequence[Batch] = ()
) -> list[ScreenedInput]:
    """Check each input of `batch` against `labels`, and against any undecided applications."""
    inputs = list_inputs(batch)
    if not metrics.count_minority_class(labels):
        return [ScreenedInput(model_input) for model_input in inputs]
    rows = np.random.default_rng(0).permutation(len(batch))[:_MAX_SAMPLE_ROWS]
    text_rows = rows[:CHUNK_ROWS]
    chunk = analyze_single_chunk(batch.take_rows(text_rows))
    results = []
    for model_input in inputs:
        if model_input.kind is InputKind.APPLICANT:
            results.append(ScreenedInput(model_input))
            continue
        values = model_input.get_values(batch)
        undecided_values = [model_input.get_values(other) for other in undecided_batches]
        result = _screen_values(model_input, values, labels, rows, undecided_values)
        if model_input.kind is InputKind.QUESTION and not result.suspicion:
            result = _screen_words(model_input, chunk, labels[text_rows])
        results.append(result)
    return results


def _screen_values(
    model_input: ModelInput,
    values: pd.Series,
    labels: FloatArray,
    rows: IntArray,
    undecided_values: list[pd.Series],
) -> ScreenedInput:
    is_set = _mask_set(model_input, values)
    undecided_masks = [_mask_set(model_input, other) for other in undecided_values if len(other)]
    # Carts often arrive later, and a model has a separate stack for applications without one.
    if model_input.kind is not InputKind.CART:
        for mask in undecided_masks:
            p_value = bdtrc(int((~mask).sum()) - 1, len(mask), 1 - is_set.mean())
            if mask.mean() < _MAX_ABSENT_RATIO * is_set.mean() and p_value < _MAX_ABSENT_P_VALUE:
                suspicion = (
                    f"is filled in for {is_set.mean():.0%} of decided applications, but is absent "
                    f"from {1 - mask.mean():.0%} of undecided ones"
                )
                return ScreenedInput(model_input, suspicion, is_unsafe=True)

    is_set, labels = is_set[rows], labels[rows]
    is_question = model_input.kind is InputKind.QUESTION
    codes = is_set.astype(np.int64) if is_question else _encode_values(values.iloc[rows])
    if skill_clause := _describe_skill(_to_indicators(codes), labels, _MAX_VALUE_SKILL):
        return ScreenedInput(model_input, skill_clause, is_unsafe=True)
    # One bin of a number may well have one outcome, as with amounts over a programme's limit.
    groups = _to_indicators(codes if model_input.kind is InputKind.CATEGORY else is_set.astype(int))
    if _mask_single_outcome(groups, labels).any():
        # This is not unsafe, because an eligibility rule has the same effect.
        return ScreenedInput(
            model_input, "seems to give the decision away: one value has only one outcome"
        )
    return ScreenedInput(model_input)


def _screen_words(question: ModelInput, chunk: AnalyzedChunk, labels: FloatArray) -> ScreenedInput:
    stems = chunk[question.key].content_indicators
    suspicion = _describe_skill(stems, labels, _MAX_TEXT_SKILL)
    if not suspicion and _mask_single_outcome(stems, labels).any():
        suspicion = "seems to give the decision away: one word has only one outcome"
    return ScreenedInput(question, suspicion)


def _mask_set(model_input: ModelInput, values: pd.Series) -> BoolArray:
    if model_input.kind is InputKind.CATEGORY:
        return ~values.str.lower().isin(_UNSET_VALUES).to_numpy()
    return (mask_filled(values) & (values != 0)).to_numpy()


def _encode_values(values: pd.Series) -> IntArray:
    """Return a code for each category, or for each quantile of a number, and one for missing."""
    if values.dtype == float:
        values = values.rank(pct=True) * _BIN_COUNT // 1
    return pd.factorize(values, use_na_sentinel=False)[0]


def _to_indicators(codes: IntArray) -> csr_array:
    return csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def _describe_skill(indicators: csr_array, labels: FloatArray, max_skill: float) -> str | None:
    """Return a clause if cross-validated naive Bayes on `indicators` exceeds `max_skill`."""
    folds = np.arange(len(labels)) % _FOLD_COUNT
    scores = np.zeros(len(labels))
    for fold in range(_FOLD_COUNT):
        is_training = folds != fold
        approved, declined = (
            (outcome * is_training) @ indicators + outcome.mean()
            for outcome in (labels, 1 - labels)
        )
        weights = np.log(approved / declined) - metrics.to_log_odds(labels.mean(keepdims=True))
        scores[~is_training] = (indicators @ weights)[~is_training]
    estimate = metrics.compute_ranking_metric(labels, scores)
    chance_level = metrics.get_chance_level(labels)
    threshold = chance_level + max_skill * (1 - chance_level)
    if estimate.value < threshold or estimate.interval[0] < (threshold + chance_level) / 2:
        return None
    return (
        "seems to give the decision away: alone, it predicts too well "
        f"({metrics.get_metric_name(labels)} {estimate.value:.2f})"
    )


def _mask_single_outcome(indicators: csr_array, labels: FloatArray) -> BoolArray:
    """Return a mask of the columns whose rows have nearly one outcome, beyond chance."""
    row_counts = indicators.sum(axis=0)
    rate = np.clip(labels @ indicators / np.maximum(row_counts, 1), 0, 1)
    base_rate = labels.mean()
    surprisal = row_counts * (rel_entr(rate, base_rate) + rel_entr(1 - rate, 1 - base_rate))
    # Purity is relative to the base rate: 99% approved is less surprising if the base rate is 95%.
    is_pure = np.minimum(rate / base_rate, (1 - rate) / (1 - base_rate)) <= 2 * (1 - _MIN_PURITY)
    mask: BoolArray = (
        is_pure
        & (row_counts >= _MIN_ROW_FRACTION * len(labels))
        & (surprisal > _MIN_SURPRISAL_NATS)
    )
    return mask
