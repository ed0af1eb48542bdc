"""Parallel fitting of base learners, with optional hyperparameter search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from triage_model.config import Hyperparameters, TrainingConfig
from triage_model.evaluation import metrics
from triage_model.learners.base import BaseLearner, FitContext
from triage_model.learners.registry import LEARNERS
from triage_model.parallel.execution import map_parallel
from triage_model.progress import Progress
from triage_model.training.training_data import StackVariant, TrainingData

_MAX_SEARCH_ROWS = 20_000
_SEARCH_FOLD_COUNT = 4


class FitJob(NamedTuple):
    """A learner to fit for one stack variant, on all rows outside `fold`."""

    learner_name: str
    variant: StackVariant
    fold: int
    stage: str


def fit_learners(
    training_data: TrainingData, jobs: Sequence[FitJob], config: TrainingConfig, progress: Progress
) -> list[BaseLearner]:
    """Run `jobs` in parallel and return the fitted learners in the same order."""
    return map_parallel(
        partial(_fit_learner, config), training_data, jobs, progress, [job.stage for job in jobs]
    )


def _fit_learner(
    config: TrainingConfig, training_data: TrainingData, job: FitJob, progress: Progress
) -> BaseLearner:
    learner_class, fixed_parameters = (
        LEARNERS[job.learner_name],
        config.parameters.get(job.learner_name, {}),
    )
    context = training_data.fit_contexts[job.variant, job.fold]
    context = replace(
        context, parameters=learner_class.default_parameters | fixed_parameters, progress=progress
    )
    return learner_class.fit(
        replace(
            context,
            parameters=_search_hyperparameters(learner_class, context, fixed_parameters, config),
        )
    )


def _search_hyperparameters(
    learner_class: type[BaseLearner],
    context: FitContext,
    fixed_parameters: Hyperparameters,
    config: TrainingConfig,
) -> Hyperparameters:
    """Return the best of the defaults and random trials, validated on part of `context.rows`."""
    space = {
        name: bounds
        for name, bounds in learner_class.search_space.items()
        if name not in fixed_parameters
    }
    if not space or not config.search_trials:
        return context.parameters
    rng = np.random.default_rng(context.seed)
    trials = [context.parameters]
    for _ in range(config.search_trials):
        sampled = {
            name: float(np.exp(rng.uniform(*np.log(bounds)))) for name, bounds in space.items()
        }
        trials.append(context.parameters | sampled)

    sample_rows = np.sort(rng.permutation(context.rows)[:_MAX_SEARCH_ROWS])
    fit_context, validation_rows = replace(context, rows=sample_rows).split_validation(
        _SEARCH_FOLD_COUNT
    )
    matrix, labels = context.matrix.take_rows(validation_rows), context.labels[validation_rows]
    if labels.min() == labels.max():
        return context.parameters
    scores = [
        learner_class.fit(replace(fit_context, parameters=trial)).predict_log_odds(matrix)
        for trial in trials
    ]
    # A trial must beat the defaults by more than one standard error, to avoid selecting noise.
    gains = [
        metrics.compute_ranking_gain(labels, trial_scores, scores[0]) for trial_scores in scores
    ]
    return trials[int(np.argmax([gain.value - gain.standard_error for gain in gains]))]
