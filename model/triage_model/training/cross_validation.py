"""Cross-validation of base learners, meta-learner selection and the final fit."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from triage_model.array_types import FloatArray
from triage_model.config import TrainingConfig
from triage_model.ensemble import meta_learners
from triage_model.ensemble.meta_learners import MetaLearner
from triage_model.ensemble.stack import Stack
from triage_model.evaluation import metrics
from triage_model.evaluation.report import describe_variant
from triage_model.learners.base import BaseLearner
from triage_model.learners.registry import LEARNERS
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import Progress
from triage_model.training.fitting import FitJob, fit_learners
from triage_model.training.training_data import FULL_FIT_FOLD, StackVariant, TrainingData

# Folds share training rows, so cross-validated metrics vary more than their standard error.
_SKILL_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class CrossValidationResult:
    """The fold models and out-of-fold predictions of one stack variant.

    `learner_log_odds` has the shape (rows, learners). Each fold's `stack_log_odds` come from a
    meta-learner that was both selected and fitted on the other folds.
    """

    fold_models: list[list[BaseLearner]]
    learner_log_odds: FloatArray
    stack_log_odds: FloatArray
    meta_learner_fitter: meta_learners.MetaLearnerFitter
    meta_learner: MetaLearner
    has_skill: bool


ValidationsByVariant = dict[StackVariant, CrossValidationResult]
# The variant, the learner's name and the held-out fold.
_FitKey = tuple[StackVariant, str, int]


def run_cross_validation(
    training_data: TrainingData, config: TrainingConfig, progress: Progress
) -> ValidationsByVariant:
    """Fit every learner on every fold, then select and fit each variant's meta-learner."""
    variants, folds = training_data.stack_variants, range(config.fold_count)
    # One queue for all variants keeps every core busy until the last fit. Learners alternate,
    # so that the one with the highest peak memory seldom runs twice at once.
    keys = [
        (variant, name, fold) for variant, fold, name in product(variants, folds, config.learners)
    ]
    fitted = _fit_by_key(training_data, keys, config, progress.create_subrange(0, 0.9))
    validations = {}
    for index, variant in enumerate(variants):
        fold_models = [[fitted[variant, name, fold] for fold in folds] for name in config.learners]
        subrange = progress.create_subrange(0.9, 1).create_subrange(
            index / len(variants), (index + 1) / len(variants)
        )
        validations[variant] = _combine_fold_models(
            training_data, variant, fold_models, config, subrange
        )
    return validations


def _combine_fold_models(
    training_data: TrainingData,
    variant: StackVariant,
    fold_models: list[list[BaseLearner]],
    config: TrainingConfig,
    progress: Progress,
) -> CrossValidationResult:
    labels, folds = training_data.full_context.labels, range(config.fold_count)
    learner_log_odds, stack_log_odds = (
        np.empty((len(labels), len(fold_models))),
        np.empty(len(labels)),
    )

    def predict_fold(fold: int) -> None:
        rows = np.flatnonzero(training_data.folds == fold)
        learner_log_odds[rows] = training_data.predict_rows(
            [models[fold] for models in fold_models], rows
        )

    evaluation_rows = training_data.evaluation_rows[variant]
    is_expensive = np.array([LEARNERS[name].is_expensive for name in config.learners])

    def fit_meta_learner(fold: int) -> meta_learners.MetaLearnerFitter:
        is_held_out = training_data.folds == fold
        fit_rows = evaluation_rows[training_data.folds[evaluation_rows] != fold]
        fitter = meta_learners.select_cost_effective_meta_learner(
            config.meta_learners,
            learner_log_odds[fit_rows],
            labels[fit_rows],
            training_data.folds[fit_rows],
            is_expensive,
        )
        if is_held_out.any():
            stack_log_odds[is_held_out] = fitter(learner_log_odds[fit_rows], labels[fit_rows])(
                learner_log_odds[is_held_out]
            )
        return fitter

    map_in_threads(
        predict_fold, folds, progress.create_subrange(0, 0.5), "Scoring the held-out folds"
    )
    *_, fitter = map_in_threads(
        fit_meta_learner,
        [*folds, FULL_FIT_FOLD],
        progress.create_subrange(0.5, 1),
        "Combining members",
    )

    has_skill = has_significant_skill(training_data, variant, stack_log_odds)
    meta_learner = fitter(learner_log_odds[evaluation_rows], labels[evaluation_rows])
    if not has_skill:
        meta_learner = meta_learner.shrink_to_base_rate(
            learner_log_odds[evaluation_rows], float(labels[evaluation_rows].mean())
        )
    return CrossValidationResult(
        fold_models, learner_log_odds, stack_log_odds, fitter, meta_learner, has_skill
    )


def has_significant_skill(
    training_data: TrainingData, variant: StackVariant, out_of_fold: FloatArray
) -> bool:
    """Return whether the ranking metric of `out_of_fold` is significantly above chance."""
    ranking = training_data.compute_ranking_metric(variant, out_of_fold)
    return (
        ranking.value - _SKILL_STANDARD_ERRORS * ranking.standard_error
        > metrics.get_chance_level(training_data.full_context.labels)
    )


def fit_final_stacks(
    training_data: TrainingData,
    validations: ValidationsByVariant,
    config: TrainingConfig,
    progress: Progress,
) -> dict[StackVariant, Stack]:
    """Refit each learner with nonzero weight on all rows, or keep its fold models."""
    should_refit = config.refit and config.feature_fraction == 1
    keys = [
        (variant, name, FULL_FIT_FOLD)
        for variant, validation in validations.items()
        for name, weight in zip(config.learners, validation.meta_learner.weights, strict=True)
        if weight and should_refit and LEARNERS[name].should_refit
    ]
    refitted = _fit_by_key(training_data, keys, config, progress)
    stacks = {}
    for variant, validation in validations.items():
        learners = []
        for name, weight, fold_models in zip(
            config.learners, validation.meta_learner.weights, validation.fold_models, strict=True
        ):
            learner = refitted.get((variant, name, FULL_FIT_FOLD))
            learners.append([learner] if learner else fold_models if weight else [])
        stacks[variant] = Stack(learners, validation.meta_learner)
    return stacks


def _fit_by_key(
    training_data: TrainingData, keys: list[_FitKey], config: TrainingConfig, progress: Progress
) -> dict[_FitKey, BaseLearner]:
    shared_keys = [
        (variant if LEARNERS[name].reads_cart else StackVariant.WITHOUT_CART, name, fold)
        for variant, name, fold in keys
    ]
    jobs = {
        (variant, name, fold): FitJob(
            name, variant, fold, _format_stage(name, variant, fold, config, training_data)
        )
        for variant, name, fold in shared_keys
    }
    learners = fit_learners(training_data, list(jobs.values()), config, progress)
    fitted = dict(zip(jobs, learners, strict=True))
    return {key: fitted[shared_key] for key, shared_key in zip(keys, shared_keys, strict=True)}


def _format_stage(
    learner_name: str,
    variant: StackVariant,
    fold: int,
    config: TrainingConfig,
    training_data: TrainingData,
) -> str:
    rows = "all rows" if fold == FULL_FIT_FOLD else f"fold {fold + 1} of {config.fold_count}"
    scope = ""
    if len(training_data.stack_variants) > 1 and LEARNERS[learner_name].reads_cart:
        scope = f" {describe_variant(variant.has_cart, training_data.features.schema)}"
    return f"{LEARNERS[learner_name].title}{scope}, {rows}"
