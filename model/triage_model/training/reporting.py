"""Construction of the training report and the model card."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from time import thread_time

import numpy as np
from scipy.special import expit

from triage_model.array_types import FloatArray
from triage_model.config import TrainingConfig
from triage_model.data.batch import Batch
from triage_model.data.feature_matrix import FeatureMatrix
from triage_model.data.schema import FormSchema
from triage_model.ensemble.model import Predictor
from triage_model.evaluation import metrics
from triage_model.evaluation.report import (
    LearnerReport,
    ModelCard,
    StackReport,
    TemporalValidation,
    TrainingReport,
    describe_variant,
)
from triage_model.features.groups import ABSENT
from triage_model.learners.base import BaseLearner
from triage_model.learners.registry import LEARNERS
from triage_model.progress import NULL_PROGRESS
from triage_model.training.cross_validation import CrossValidationResult
from triage_model.training.training_data import StackVariant, TrainingData, get_for_variant

_IMPORTANCE_SAMPLE_ROWS = 300
_TIMING_SAMPLE_ROWS = 30
_MIN_NOTABLE_DROP = 0.03
_TEMPORAL_DROP_WARNING = (
    "It does clearly worse on the latest applications when it learns from the earlier ones alone, "
    "so expect about {:.2f} on future batches."
)
_POLICY_TEMPLATE = (
    "Repeated text is removed before scoring. Fixed penalties, which follow the screening policy "
    "and are not learned, lower the score for repeated text, {}. An application with no text "
    "ranks last."
)
POLICY_DESCRIPTION = _POLICY_TEMPLATE.format(
    "essays that only echo the summary or cart, missing essays and an unmentioned cart"
)
_POLICY_WITHOUT_CARTS = _POLICY_TEMPLATE.format(
    "answers that only echo the summary, and missing answers"
)
_NO_SKILL_WARNING = (
    "No skill {}: the ranking is no better than chance could give, so every such application "
    "scores close to the approval rate."
)


def build_stack_report(
    training_data: TrainingData,
    batch: Batch,
    predictor: Predictor,
    variant: StackVariant,
    validation: CrossValidationResult,
    config: TrainingConfig,
) -> StackReport:
    """Report the out-of-fold metrics and the group importances of one stack variant."""
    labels = training_data.full_context.labels
    titles = [LEARNERS[name].title for name in config.learners]
    if predictor.parent:
        titles.append(f"Ancestor: {predictor.parent.name}")
    scoring_seconds = {
        index: _measure_scoring_seconds(fold_models, training_data.full_context.matrix)
        for index, fold_models in enumerate(validation.fold_models)
        if fold_models[0].is_expensive
    }
    centred = validation.learner_log_odds - validation.learner_log_odds.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0).clip(1e-12)
    learner_reports = [
        LearnerReport(
            title=title,
            ranking_metric=training_data.compute_ranking_metric(
                variant, validation.learner_log_odds[:, index]
            ),
            weight=validation.meta_learner.weights[index],
            correlations=(centred[:, index] @ centred).tolist(),
            scoring_seconds=scoring_seconds.get(index),
        )
        for index, title in enumerate(titles)
    ]
    evaluation_rows = get_for_variant(training_data.evaluation_rows, variant)
    is_approximate = any(
        weighted_stack.stack.is_approximate
        for weighted_stack in predictor.get_weighted_stacks(variant.has_cart)[1]
    )
    sample_size = _IMPORTANCE_SAMPLE_ROWS // 10 if is_approximate else _IMPORTANCE_SAMPLE_ROWS
    sample = batch.take_rows(
        np.random.default_rng(config.seed).permutation(len(batch))[:sample_size]
    )
    shap_values = predictor.map_chunks(
        sample,
        lambda _predictor, _has_cart, matrices: predictor.compute_group_shap_values(
            variant.has_cart, matrices
        ),
        NULL_PROGRESS,
        "",
    )
    names, importances = predictor.feature_groups[0], np.abs(shap_values).mean(axis=0)
    return StackReport(
        has_cart=variant.has_cart,
        meta_learner=validation.meta_learner.title,
        ranking_metric=training_data.compute_ranking_metric(variant, validation.stack_log_odds),
        has_skill=validation.has_skill,
        learners=learner_reports,
        calibration=metrics.compute_calibration_curve(
            labels[evaluation_rows], expit(validation.stack_log_odds[evaluation_rows])
        ),
        importance={
            names[group]: importances[group]
            for group in np.argsort(-importances)
            if importances[group] > 1e-9 and names[group] != ABSENT
        },
    )


def _measure_scoring_seconds(fold_models: list[BaseLearner], matrix: FeatureMatrix) -> float:
    """Return the processor time that all `fold_models` take for 1,000 rows, from a sample."""
    learner = replace(fold_models[0])  # type: ignore[type-var]  # A copy has no cached results.
    rows = np.linspace(0, len(matrix) - 1, 1 + _TIMING_SAMPLE_ROWS, dtype=int)
    learner.predict_log_odds(matrix.take_rows(rows[:1]))  # The first call loads the learner.
    start_time = thread_time()
    learner.predict_log_odds(matrix.take_rows(rows[1:]))
    return (thread_time() - start_time) * len(fold_models) * 1000 / _TIMING_SAMPLE_ROWS


def build_model_card(
    source: str, labels: FloatArray, report: TrainingReport, predictor: Predictor
) -> ModelCard:
    """Return the card of a model trained on `labels` from `source`."""
    description = f"It learned from {metrics.describe_label_counts(labels)} in {source}."
    if report.is_simulated:
        description += " They are simulated, so its scores say nothing about real applications."
    if parent := predictor.parent:
        description += f" It builds on the earlier model “{parent.name}”."
    learners = [learner for stack in report.stacks for learner in stack.learners if learner.weight]
    if costs := [text for learner in learners if (text := learner.scoring_cost_text)]:
        description += f" {costs[0]}"
    policy = POLICY_DESCRIPTION if predictor.schema.has_carts else _POLICY_WITHOUT_CARTS
    return ModelCard(
        name=f"Trained on {source}",
        description="\n\n".join([description, policy, *report.warnings]),
        training_source=source,
        trained_at=datetime.now(UTC).replace(microsecond=0),
        row_count=len(labels),
    )


def iter_quality_warnings(
    stacks: list[StackReport], temporal_validation: TemporalValidation | None, schema: FormSchema
) -> Iterator[str]:
    """Yield warnings for stacks without skill and for a drop in temporal validation."""
    for stack in stacks:
        if not stack.has_skill:
            scope = describe_variant(stack.has_cart, schema)
            yield _NO_SKILL_WARNING.format(scope if len(stacks) > 1 else "was found")
    if temporal_validation and _is_significantly_worse(
        temporal_validation.ranking_metric, stacks[0].ranking_metric
    ):
        yield _TEMPORAL_DROP_WARNING.format(temporal_validation.ranking_metric.value)


def _is_significantly_worse(recent: metrics.Estimate, overall: metrics.Estimate) -> bool:
    return overall.value - recent.value > max(
        _MIN_NOTABLE_DROP, 3 * np.hypot(recent.standard_error, overall.standard_error)
    )
