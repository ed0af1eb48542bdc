"""Evaluation of a model on labelled applications."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit, logit

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.ensemble.model import Model
from triage_model.errors import InputError
from triage_model.evaluation import metrics
from triage_model.progress import NULL_PROGRESS, Progress
from triage_model.serialization import AliasedModel


class Evaluation(AliasedModel, frozen=True):
    """Metrics on `row_count` rows.

    The `training_overlap_count` training rows use out-of-fold scores.
    """

    metric_name: Annotated[Literal["AUC", "Spearman"], Field(alias="measure")]
    is_simulated: Annotated[bool, Field(alias="simulated")]
    row_count: Annotated[int, Field(alias="rows")]
    unlabelled_count: Annotated[int, Field(alias="unlabelled")]
    training_overlap_count: Annotated[int, Field(alias="trained_on")]
    ranking_metric: Annotated[metrics.Estimate, Field(alias="ranking")]
    brier_score: Annotated[float, Field(alias="brier")]
    predicted_rate: Annotated[float, Field(alias="predicted")]
    observed_rate: Annotated[float, Field(alias="observed")]
    calibration: list[metrics.CalibrationPoint]


def predict_out_of_sample(
    model: Model, batch: Batch, progress: Progress = NULL_PROGRESS
) -> FloatArray:
    """Return probabilities, using out-of-fold values for rows that the model or its parent trained
    on.
    """
    probabilities: FloatArray = expit(model.out_of_fold.get_log_odds(batch, model))
    unseen_rows = np.flatnonzero(np.isnan(probabilities))
    batch = batch.take_rows(unseen_rows)
    probabilities[unseen_rows] = model.predict_probability(batch, progress)
    if parent := model.parent:
        out_of_fold = parent.out_of_fold.get_log_odds(batch, parent.predictor)
        parent_rows = np.flatnonzero(~np.isnan(out_of_fold))
        batch, rows = batch.take_rows(parent_rows), unseen_rows[parent_rows]
        in_sample_bias = (
            logit(parent.predictor.predict_probability(batch, progress.create_subrange(1, 1)))
            - out_of_fold[parent_rows]
        )
        weights = parent.blend_with_cart.weights[1], parent.blend_without_cart.weights[1]
        weight = np.where(model.should_use_cart(batch), *weights)
        probabilities[rows] = expit(logit(probabilities[rows]) - weight * in_sample_bias)
    return probabilities


def compute_grouped_ranking_metric(
    batch: Batch, labels: FloatArray, probabilities: FloatArray
) -> metrics.Estimate:
    """Return the ranking metric, with its standard error clustered by teacher."""
    return metrics.compute_ranking_metric(labels, probabilities, group_by_teacher(batch))


def group_by_teacher(batch: Batch) -> IntArray:
    """Return a group id per row. One teacher's outcomes are correlated, so they share a group."""
    codes, _ = pd.factorize(teachers := batch.applications["teacher"].str.casefold())
    return np.where(teachers == "", np.arange(len(batch)), len(batch) + codes)


def select_labelled_rows(batch: Batch, labels: FloatArray, source: str) -> tuple[Batch, FloatArray]:
    """Drop the rows with a NaN label. Raise `InputError` unless both outcomes remain."""
    labelled_rows = np.flatnonzero(~np.isnan(labels))
    if not metrics.count_minority_class(labels[labelled_rows]):
        counts = metrics.describe_label_counts(labels[labelled_rows])
        raise InputError(
            f"{source} has {counts}, and a ranking can only be judged on both outcomes."
        )
    return batch.take_rows(labelled_rows), labels[labelled_rows]


def evaluate_model(
    model: Model, batch: Batch, labels: FloatArray, source: str, progress: Progress = NULL_PROGRESS
) -> Evaluation:
    """Evaluate `model` on the labelled rows of `batch`.

    `source` names the data in error messages.
    """
    unlabelled_count = int(np.isnan(labels).sum())
    batch, labels = select_labelled_rows(batch, labels, source)
    probabilities = predict_out_of_sample(model, batch, progress)
    return Evaluation(
        metric_name=metrics.get_metric_name(labels),
        is_simulated=batch.is_simulated,
        row_count=len(labels),
        unlabelled_count=unlabelled_count,
        training_overlap_count=int(model.has_trained_on(batch).sum()),
        ranking_metric=compute_grouped_ranking_metric(batch, labels, probabilities),
        brier_score=float(np.mean((probabilities - labels) ** 2)),
        predicted_rate=probabilities.mean(),
        observed_rate=labels.mean(),
        calibration=metrics.compute_calibration_curve(labels, probabilities),
    )
