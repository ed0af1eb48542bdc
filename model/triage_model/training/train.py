"""The training pipeline: validate, prepare features, fit the stacks, evaluate."""

from dataclasses import replace

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from triage_model.array_types import FloatArray, IntArray
from triage_model.config import ENCODER_LEARNER, TrainingConfig
from triage_model.data import hashing
from triage_model.data.batch import Batch
from triage_model.data.inputs import clear_inputs
from triage_model.ensemble.model import Model, OutOfFoldPredictions, Predictor
from triage_model.ensemble.penalties import Penalties
from triage_model.evaluation import metrics
from triage_model.evaluation.behavior import run_behavior_tests
from triage_model.evaluation.drift import build_reference_profile
from triage_model.evaluation.report import TrainingReport
from triage_model.evaluation.threshold_metrics import assess_predictions
from triage_model.features.base import FeatureKind
from triage_model.learners.neural.learners import TorchLearner
from triage_model.learners.registry import LEARNERS
from triage_model.parallel.context import get_executor
from triage_model.persistence.probes import ProbeSet
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.text.embeddings import WordVectors, load_bundled_vectors, read_fasttext
from triage_model.training.cross_validation import (
    ValidationsByVariant,
    fit_final_stacks,
    run_cross_validation,
)
from triage_model.training.input_validation import (
    MIN_TRAINING_ROWS,
    validate_config,
    validate_labels,
    validate_names,
)
from triage_model.training.leakage import sample_undecided, screen_inputs
from triage_model.training.reporting import (
    build_model_card,
    build_stack_report,
    iter_quality_warnings,
)
from triage_model.training.temporal_validation import run_temporal_validation
from triage_model.training.training_data import StackVariant, TrainingData, get_for_variant
from triage_model.training.transfer import ParentCandidate, replace_weak_meta_learner


def train_model(
    batch: Batch,
    labels: FloatArray,
    config: TrainingConfig,
    source: str,
    progress: Progress = NULL_PROGRESS,
    parent: Model | None = None,
    *,
    run_diagnostics: bool = True,
) -> Model:
    """Train a model on the rows of `batch` whose entry in `labels` is not NaN.

    `source` names the data in messages and on the model card. `parent`, or its own parent, is
    blended into the new model if it improves the out-of-fold predictions. `run_diagnostics` adds
    the leakage checks, the temporal validation and the behavioural tests to the report.
    """
    if config.encoder and ENCODER_LEARNER not in config.learners:
        config = config.model_copy(update={"learners": (*config.learners, ENCODER_LEARNER)})
    validate_config(config, batch)
    if (executor := get_executor(progress)) and any(
        issubclass(LEARNERS[name], TorchLearner) for name in config.learners
    ):
        executor.require_libraries("torch", "onnx")
    config = _add_required_families(config)
    unlabelled_count = int(np.isnan(labels).sum())
    undecided_batch = sample_undecided(batch, np.isnan(labels))
    labelled_rows = np.flatnonzero(~np.isnan(labels))
    batch, labels = batch.take_rows(labelled_rows), labels[labelled_rows]
    validate_labels(labels, unlabelled_count, source)
    vectors = read_fasttext(config.word_vectors) if config.word_vectors else load_bundled_vectors()

    import scipy.optimize  # noqa: F401  Loads SciPy's BLAS, so that the limit below applies to it.

    # Fits run concurrently with one thread each, so results do not depend on the core count.
    with threadpool_limits(1, "blas"):
        candidate = (
            ParentCandidate.from_model(parent, batch, progress.create_subrange(0, 0.03))
            if parent
            else None
        )
        training_data = prepare_training_data(
            batch, labels, config, vectors, progress.create_subrange(0.03, 0.2)
        )
        row_hashes = hashing.hash_applications(batch)
        predictor, validations = fit_stacks(
            training_data, row_hashes, candidate, config, progress.create_subrange(0.2, 0.92)
        )
        unpenalized_out_of_fold = _build_out_of_fold_predictions(row_hashes, validations)
        predictor, validations = add_penalties(training_data, predictor, validations)
        report = evaluate_out_of_fold(
            training_data, batch, predictor, validations, config, unlabelled_count
        )
        profile = build_reference_profile(predictor, batch)
        primary_validation = validations[training_data.stack_variants[0]]
        temporal_validation, behavior, screened_inputs = None, None, []
        # A parent may have been trained on later applications.
        if run_diagnostics and not predictor.parent:
            temporal_validation = run_temporal_validation(
                training_data,
                batch,
                primary_validation,
                config,
                progress.create_subrange(0.92, 0.98),
            )
        del training_data
        if run_diagnostics:
            is_held_out = len(undecided_batch) >= MIN_TRAINING_ROWS
            behavior = run_behavior_tests(
                predictor,
                undecided_batch if is_held_out else batch,
                is_held_out=is_held_out,
                progress=progress.create_subrange(0.98, 1),
            )
            screened_inputs = screen_inputs(
                clear_inputs(batch, config.ignored_inputs), labels, [undecided_batch]
            )

    report = report.model_copy(
        update={
            "is_simulated": report.is_simulated
            or bool(parent and predictor.parent and parent.report.is_simulated),
            "temporal_validation": temporal_validation,
            "behavior": behavior,
            "warnings": [
                *(screened.warning for screened in screened_inputs if screened.warning),
                *iter_quality_warnings(report.stacks, temporal_validation, batch.schema),
            ],
        }
    )
    return Model(
        predictor.features,
        predictor.stack_without_cart,
        predictor.stack_with_cart,
        parent=predictor.parent,
        penalties=predictor.penalties,
        out_of_fold=_build_out_of_fold_predictions(row_hashes, validations),
        unpenalized_out_of_fold=unpenalized_out_of_fold,
        card=build_model_card(source, labels, report, predictor),
        config=config,
        report=report,
        profile=profile,
        probes=ProbeSet.from_predictor(predictor),
    )


def prepare_training_data(
    batch: Batch,
    labels: FloatArray,
    config: TrainingConfig,
    vectors: WordVectors,
    progress: Progress,
) -> TrainingData:
    """Fit the features and assign the folds, then check `config.monotone` against the features."""
    training_data = TrainingData.from_batch(batch, labels, config, vectors, progress)
    numeric_names = {
        spec.name for spec in training_data.features.specs if spec.kind == FeatureKind.NUMBER
    }
    validate_names("numeric feature", config.monotone, numeric_names)
    return training_data


def fit_stacks(
    training_data: TrainingData,
    row_hashes: IntArray,
    candidate: ParentCandidate | None,
    config: TrainingConfig,
    progress: Progress,
) -> tuple[Predictor, ValidationsByVariant]:
    """Cross-validate and fit each stack variant, then blend in `candidate` if that helps.

    `row_hashes` has the application hash of each training row.
    """
    if candidate and training_data.has_cart_totals_only:
        candidate = candidate.drop_cart_text_stack()
    validations = run_cross_validation(training_data, config, progress.create_subrange(0, 0.8))
    if candidate:
        validations = {
            variant: replace_weak_meta_learner(validation)
            for variant, validation in validations.items()
        }
    stacks = fit_final_stacks(training_data, validations, config, progress.create_subrange(0.8, 1))
    predictor = Predictor(
        training_data.features,
        stacks[StackVariant.WITHOUT_CART],
        stacks.get(StackVariant.WITH_CART),
    )
    if candidate and (
        blend := candidate.blend_with_stacks(
            training_data, validations, _build_out_of_fold_predictions(row_hashes, validations)
        )
    ):
        parent, blended_validations = blend
        return replace(predictor, parent=parent), blended_validations
    return predictor, validations


def add_penalties(
    training_data: TrainingData, predictor: Predictor, validations: ValidationsByVariant
) -> tuple[Predictor, ValidationsByVariant]:
    """Fit the policy penalties, and apply them to the out-of-fold log-odds that are reported."""
    context = training_data.full_context
    without_cart, with_cart = _get_out_of_fold_log_odds(validations)
    penalties = Penalties.fit(context.matrix.dense, context.labels, with_cart, without_cart)
    severities = penalties.compute_severities(context.matrix.dense)
    penalized = {}
    for variant, validation in validations.items():
        log_odds = validation.stack_log_odds
        contributions = penalties.compute_contributions(
            severities, log_odds, without_cart if variant.has_cart else None
        )
        penalized[variant] = replace(
            validation, stack_log_odds=log_odds + contributions.sum(axis=1)
        )
    return replace(predictor, penalties=penalties), penalized


def evaluate_out_of_fold(
    training_data: TrainingData,
    batch: Batch,
    predictor: Predictor,
    validations: ValidationsByVariant,
    config: TrainingConfig,
    unlabelled_count: int,
) -> TrainingReport:
    """Report the out-of-fold metrics. The diagnostics and warnings are left unset."""
    context = training_data.full_context
    without_cart, with_cart = _get_out_of_fold_log_odds(validations)
    probabilities = expit(np.where(predictor.should_use_cart(batch), with_cart, without_cart))
    return TrainingReport(
        metric_name=metrics.get_metric_name(context.labels),
        is_simulated=batch.is_simulated,
        row_count=len(batch),
        unlabelled_count=unlabelled_count,
        approval_rate=context.labels.mean(),
        stacks=[
            build_stack_report(training_data, batch, predictor, variant, validation, config)
            for variant, validation in validations.items()
        ],
        temporal_validation=None,
        warnings=[],
        assessment=assess_predictions(batch, context.labels, probabilities, context.groups),
    )


def _add_required_families(config: TrainingConfig) -> TrainingConfig:
    required = {family for name in config.learners for family in LEARNERS[name].required_families}
    missing = sorted(required - set(config.families))
    return config.model_copy(update={"families": (*config.families, *missing)})


def _build_out_of_fold_predictions(
    row_hashes: IntArray, validations: ValidationsByVariant
) -> OutOfFoldPredictions:
    unique_hashes, first_rows = np.unique(row_hashes, return_index=True)
    log_odds = _get_out_of_fold_log_odds(validations)
    return OutOfFoldPredictions(
        unique_hashes, *(values[first_rows].astype(np.float32) for values in log_odds)
    )


def _get_out_of_fold_log_odds(validations: ValidationsByVariant) -> tuple[FloatArray, FloatArray]:
    """Return the log-odds of the training rows without carts, and with carts."""
    return (
        validations[StackVariant.WITHOUT_CART].stack_log_odds,
        get_for_variant(validations, StackVariant.WITH_CART).stack_log_odds,
    )
