"""Temporal validation: train on the earlier applications and evaluate on the latest."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from triage_model.config import TrainingConfig
from triage_model.data.batch import Batch
from triage_model.evaluation.evaluate import compute_grouped_ranking_metric
from triage_model.evaluation.report import TemporalValidation
from triage_model.features.base import FeatureKind
from triage_model.learners.registry import LEARNERS
from triage_model.progress import Progress
from triage_model.training.cross_validation import CrossValidationResult
from triage_model.training.fitting import FitJob, fit_learners
from triage_model.training.input_validation import has_enough_labels
from triage_model.training.training_data import FULL_FIT_FOLD, TrainingData


def run_temporal_validation(
    training_data: TrainingData,
    batch: Batch,
    validation: CrossValidationResult,
    config: TrainingConfig,
    progress: Progress,
) -> TemporalValidation | None:
    """Return the metrics on the latest rows, or None if too few rows have a date.

    This overwrites columns of the training matrix, which is too large to copy, so call it last.
    """
    if not (split := training_data.temporal_split):
        return None
    variant, context = training_data.stack_variants[0], training_data.full_context
    fit_rows = np.intersect1d(split.earlier_rows, training_data.evaluation_rows[variant])
    if not has_enough_labels(context.labels[fit_rows]):
        return None
    context.matrix.dense[:, split.columns] = split.values
    # Interactions were selected with the labels of all rows.
    column_mask = context.column_mask & (context.kinds != FeatureKind.INTERACTION)
    earlier_context = replace(context, rows=split.earlier_rows, column_mask=column_mask)
    earlier_data = replace(training_data, fit_contexts={(variant, FULL_FIT_FOLD): earlier_context})

    meta_learner = validation.meta_learner_fitter(
        validation.learner_log_odds[fit_rows], context.labels[fit_rows]
    )
    jobs = [
        FitJob(name, variant, FULL_FIT_FOLD, f"{LEARNERS[name].title}, on the earlier applications")
        for name, weight in zip(config.learners, meta_learner.weights, strict=True)
        if weight
    ]
    log_odds = np.zeros((len(split.holdout_rows), len(config.learners)))
    log_odds[:, meta_learner.weights > 0] = training_data.predict_rows(
        fit_learners(earlier_data, jobs, config, progress), split.holdout_rows
    )
    probabilities, labels = expit(meta_learner(log_odds)), context.labels[split.holdout_rows]
    return TemporalValidation(
        cutoff=pd.Timestamp(split.cutoff, unit="s").to_pydatetime(),
        row_count=len(labels),
        ranking_metric=compute_grouped_ranking_metric(
            batch.take_rows(split.holdout_rows), labels, probabilities
        ),
        predicted_rate=probabilities.mean(),
        observed_rate=labels.mean(),
    )
