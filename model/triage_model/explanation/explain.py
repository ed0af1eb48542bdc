"""Per-application explanations, built from SHAP values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import eye_array
from scipy.special import expit

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.ensemble.model import Model, Predictor
from triage_model.explanation.evidence import Evidence, find_undiscussed_items, measure_evidence
from triage_model.explanation.statements import StatementWriter
from triage_model.explanation.types import (
    Contribution,
    Explanation,
    GroupContribution,
    KeyCount,
    SentimentScore,
)
from triage_model.features.base import INDEX_KINDS, FeatureKind, FeatureSpec
from triage_model.features.feature_set import FeatureSet
from triage_model.features.groups import ABSENT, NAMED_ITEMS, TONE
from triage_model.features.key_counts import count_key_terms, list_field_terms
from triage_model.features.sentiment import SentimentFeatures
from triage_model.features.word_ngrams import format_word_feature_name
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.chunk_adaptation import adapt_chunk
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk, analyze_single_row

_TOP_REASON_COUNT = 3
_MIN_TOP_REASON_LOG_ODDS = 0.02
_MAX_DETAIL_WORDS = 3
_MAX_QUOTED_CHARACTERS = 30
_MIN_QUOTED_LOG_ODDS = 0.025
_KINDS_WITHOUT_DISPLAY_VALUE = (FeatureKind.EMBEDDING, FeatureKind.CHAR_NGRAM, *INDEX_KINDS)
# The batch's field and the key term of each count that a model reads. None stands for sentiment.
_UsedFeatures = set[tuple[str, str | None]]


def explain_application(model: Model, batch: Batch, row: int) -> Explanation:
    """Explain the score of the application at index `row` of `batch`."""
    written_chunk = analyze_single_row(batch, row)
    chunk = model.features.prepare_chunk(written_chunk)
    span_index = SpanIndex(adapt_chunk(chunk, model.schema), chunk)
    has_cart = bool(model.should_use_cart(chunk.batch)[0])
    base_log_odds, weighted_stacks = model.get_weighted_stacks(has_cart)
    matrices = []
    contributions: list[tuple[FeatureSpec, Contribution]] = []
    used_features: _UsedFeatures = set()
    for features, stack, weight in weighted_stacks:
        dense_values = features.extract_dense(chunk)
        matrices.append(matrix := features.build_matrix(chunk, dense_values))
        shap = stack.compute_shap_values(matrix, eye_array(matrix.column_count, format="csr"))
        base_log_odds += weight * shap.base_value
        values = np.append(matrix.dense[0], matrix.counts.toarray()[0])
        # Show imputed values as missing: they do not come from the application.
        values[: dense_values.shape[1]] = dense_values[0]
        stack_index = span_index
        if (adapted_chunk := adapt_chunk(chunk, features.schema)) is not span_index.chunk:
            stack_index = SpanIndex(adapted_chunk, chunk)
        contributions += _iter_contributions(features, stack_index, values, weight * shap.values[0])
        used_features |= _find_used_features(features, stack.columns, adapted_chunk)
    penalties = model.compute_penalties(has_cart, matrices)[0]
    contributions += _iter_penalty_contributions(
        model.features, span_index, matrices[0].dense[0], penalties
    )
    base_log_odds += sum(item.log_odds for spec, item in contributions if spec.group == ABSENT)
    contributions = [(spec, item) for spec, item in contributions if spec.group != ABSENT]
    evidence = Evidence.from_row(measure_evidence(model, chunk, matrices)[0].tolist())
    return Explanation(
        id=chunk.batch.applications["id"].iloc[0],
        probability=float(expit(model.predict_log_odds(has_cart, matrices)[0])),
        base_log_odds=base_log_odds,
        is_approximate=any(
            weighted_stack.stack.is_approximate for weighted_stack in weighted_stacks
        ),
        reasons=_group_contributions(
            _merge_contributions(contributions),
            StatementWriter.from_model(model, batch.schema),
            evidence,
            find_undiscussed_items(model, span_index),
        ),
        sentiment=_compute_sentiment_scores(written_chunk, used_features),
        key_counts=_collect_key_counts(written_chunk, span_index, used_features),
    )


def compute_top_reasons(
    model: Model, batch: Batch, progress: Progress = NULL_PROGRESS
) -> list[str]:
    """Return one line per application that states its largest group contributions."""
    if not len(batch):
        return []
    names = model.get_feature_groups(batch.schema)[0]
    writer = StatementWriter.from_model(model, batch.schema)
    table = model.map_chunks(
        batch,
        partial(Predictor.compute_group_shap_values, schema=batch.schema),
        progress,
        "Finding the main reasons",
        measure_evidence,
    )
    values, evidence_rows = np.hsplit(table, [len(names)])
    values[:, [name == ABSENT for name in names]] = 0
    top_groups = np.argsort(-np.abs(values), axis=-1, kind="stable")[..., :_TOP_REASON_COUNT]
    top_values = np.take_along_axis(values, top_groups, axis=-1)
    return [
        "; ".join(
            # One fact, such as a missing essay, can be the finding of several groups.
            dict.fromkeys(
                f"{'Raises' if log_odds > 0 else 'Lowers'}: "
                + writer.describe_reason(names[group], log_odds, evidence)
                for group, log_odds in zip(groups, row_values, strict=True)
                if abs(log_odds) >= _MIN_TOP_REASON_LOG_ODDS
            )
        )
        for groups, row_values, evidence in zip(
            top_groups.tolist(),
            top_values.tolist(),
            map(Evidence.from_row, evidence_rows.tolist()),
            strict=True,
        )
    ]


def _iter_contributions(
    features: FeatureSet, span_index: SpanIndex, values: FloatArray, shap: FloatArray
) -> Iterator[tuple[FeatureSpec, Contribution]]:
    """Yield one contribution per named feature. Absent words are summed into one per field."""
    schema, specs = span_index.chunk.schema, features.get_specs(span_index.source.schema)
    is_absent = (features.kinds == FeatureKind.WORD) & (values == 0)
    for field, field_columns in features.word_columns.items():
        if total := float(shap[field_columns] @ is_absent[field_columns]):
            spec = specs[field_columns[0]]
            name = f"Words that the {schema.get_phrase(field)} does not have"
            yield spec, Contribution(name, spec.group, None, total)

    totals = np.bincount(features.first_equal_columns, np.where(is_absent, 0, shap))
    for column in np.flatnonzero(totals).tolist():
        spec = specs[column]
        name, term = spec.name, spec.term
        value = values[column]
        spans = features.find_spans(column, span_index)
        if spec.kind == FeatureKind.WORD and spans:
            source_text = span_index.text_by_field[spans[0].field][spans[0].start : spans[0].end]
            term = " ".join(source_text.lower().split())
            phrase = schema.get_phrase(spec.field)
            if all(span.field == spans[0].field for span in spans):
                phrase = span_index.source.schema.get_phrase(spans[0].field)
            name = format_word_feature_name(term, phrase)
        has_value = spec.kind not in _KINDS_WITHOUT_DISPLAY_VALUE and not np.isnan(value)
        # Convert through `str`, so that float32 23.4 is displayed as 23.4.
        display_value = float(str(value)) if has_value else None
        yield (
            spec,
            Contribution(name, spec.group, display_value, float(totals[column]), spans, term),
        )


def _iter_penalty_contributions(
    features: FeatureSet, span_index: SpanIndex, values: FloatArray, penalties: FloatArray
) -> Iterator[tuple[FeatureSpec, Contribution]]:
    for column in np.flatnonzero(penalties).tolist():
        spec = features.get_specs(span_index.source.schema)[column]
        spans = features.find_spans(column, span_index)
        value = float(str(values[column]))
        yield spec, Contribution(spec.name, spec.group, value, float(penalties[column]), spans)


def _merge_contributions(
    contributions: list[tuple[FeatureSpec, Contribution]],
) -> Iterable[tuple[FeatureSpec, Contribution]]:
    """Sum the contributions of each feature that both the model and its parent read."""
    merged: dict[tuple[str, str], tuple[FeatureSpec, Contribution]] = {}
    for spec, contribution in contributions:
        if (key := (contribution.group, contribution.feature)) in merged:
            spec, previous = merged[key]
            contribution = replace(previous, log_odds=previous.log_odds + contribution.log_odds)
        merged[key] = spec, contribution
    return merged.values()


def _group_contributions(
    contributions: Iterable[tuple[FeatureSpec, Contribution]],
    writer: StatementWriter,
    evidence: Evidence,
    undiscussed_items: list[str],
) -> tuple[GroupContribution, ...]:
    groups: dict[str, list[tuple[FeatureSpec, Contribution]]] = defaultdict(list)
    for spec, contribution in sorted(contributions, key=lambda pair: -abs(pair[1].log_odds)):
        groups[spec.group].append((spec, contribution))
    reasons = []
    for group, pairs in groups.items():
        total = sum(contribution.log_odds for _, contribution in pairs)
        detail = _quote_top_words(pairs, total)
        if group == NAMED_ITEMS and total < 0 and undiscussed_items:
            detail = f"missing: {_quote_words(undiscussed_items)}"
        reasons.append(
            GroupContribution(
                group,
                writer.describe_reason(group, total, evidence),
                detail,
                total,
                tuple(contribution for _, contribution in pairs),
            )
        )
    return tuple(sorted(reasons, key=lambda reason: -abs(reason.log_odds)))


def _quote_top_words(
    contributions: list[tuple[FeatureSpec, Contribution]], total_log_odds: float
) -> str:
    """Quote the words that contribute most in the direction of `total_log_odds`."""
    words = [
        contribution.term or ""
        for spec, contribution in contributions
        if spec.kind == FeatureKind.WORD
        and contribution.spans
        and contribution.log_odds * np.sign(total_log_odds) >= _MIN_QUOTED_LOG_ODDS
    ]
    return _quote_words(words)


def _quote_words(words: list[str]) -> str:
    return ", ".join(f"“{word[:_MAX_QUOTED_CHARACTERS]}”" for word in words[:_MAX_DETAIL_WORDS])


def _find_used_features(
    features: FeatureSet, columns: IntArray, adapted_chunk: AnalyzedChunk
) -> _UsedFeatures:
    columns = columns[np.isin(features.kinds[columns], (FeatureKind.NUMBER, FeatureKind.COUNT))]
    return {
        (key, spec.term)
        for spec in map(features.specs.__getitem__, columns.tolist())
        if spec.term or spec.group == TONE
        for key in adapted_chunk.schema.get_source_keys(spec.field)
    }


def _compute_sentiment_scores(
    chunk: AnalyzedChunk, used_features: _UsedFeatures
) -> dict[str, SentimentScore]:
    columns = list(SentimentFeatures().extract_dense(chunk))
    scores = {}
    for field in chunk.schema.text_keys:
        polarity, subjectivity = (
            float(values[0]) for spec, values in columns if spec.field == field
        )
        scores[field] = SentimentScore(polarity, subjectivity, (field, None) in used_features)
    return scores


def _collect_key_counts(
    chunk: AnalyzedChunk, span_index: SpanIndex, used_features: _UsedFeatures
) -> tuple[KeyCount, ...]:
    counts = count_key_terms(chunk)[0].tolist()
    return tuple(
        KeyCount(
            field,
            term.key,
            term.label,
            term.is_word,
            int(count),
            (field, term.label) in used_features,
            term.find_spans(field, span_index.text_by_field[field]) if count else (),
        )
        for (field, term), count in zip(list_field_terms(chunk.schema), counts, strict=True)
    )
