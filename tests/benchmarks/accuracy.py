"""Measure the gain from each feature family and member on a labelled file, with paired intervals.

python -m tests.benchmarks.accuracy TRAIN [--test FILE] [--repeats N] [--parts]

Without --test, every row is scored by a model trained from scratch on the other folds. With
--parts, each configured family and member is removed in turn, and each other one of the `full`
preset is added.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.support.batches import remove_carts
from triage_app.core.readers import read_batch, read_labels
from triage_model.array_types import FloatArray
from triage_model.config import PRESETS, Preset, TrainingConfig, read_training_config
from triage_model.data.batch import Batch
from triage_model.ensemble.model import Model
from triage_model.evaluation import metrics
from triage_model.progress import NULL_PROGRESS
from triage_model.text.tokenization import tokenize_batch
from triage_model.training import folds
from triage_model.training.grouping import group_applications
from triage_model.training.train import train_model

ConfigChanges = dict[str, tuple[str, ...]]


def iter_ablations(config: TrainingConfig) -> Iterator[tuple[str, ConfigChanges, int]]:
    """Yield (component name, config changes, sign): 1 if they add it, -1 if they remove it."""
    for key in ("families", "learners"):
        configured = getattr(config, key)
        for name in getattr(PRESETS[Preset.FULL], key):
            if name in configured:
                yield name, {key: tuple(other for other in configured if other != name)}, -1
            elif name != "sequences":
                yield name, {key: (*configured, name)}, 1


def predict_with_and_without_carts(model: Model, batch: Batch) -> FloatArray:
    """Return probabilities of shape (2, n_rows): for `batch` as given, then without its carts."""
    return np.array(
        [model.predict_probability(batch), model.predict_probability(remove_carts(batch))]
    )


def predict_out_of_fold(
    batch: Batch, labels: FloatArray, config: TrainingConfig, fold_count: int, seed: int
) -> FloatArray:
    groups = group_applications(batch, tokenize_batch(batch), fold_count, NULL_PROGRESS)
    probabilities, fold_ids = (
        np.empty((2, len(labels))),
        folds.assign_folds(labels, groups, fold_count, seed),
    )
    for fold in range(fold_count):
        train_rows, test_rows = np.flatnonzero(fold_ids != fold), np.flatnonzero(fold_ids == fold)
        model = train_model(batch.take_rows(train_rows), labels[train_rows], config, "")
        probabilities[:, test_rows] = predict_with_and_without_carts(
            model, batch.take_rows(test_rows)
        )
    return probabilities


def average_estimates(estimates: list[metrics.Estimate], sign: int = 1) -> metrics.Estimate:
    value, error = np.mean(
        [(estimate.value, estimate.standard_error) for estimate in estimates], axis=0
    )
    return metrics.Estimate(value=sign * value, standard_error=error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--label")
    parser.add_argument("--settings", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--parts", nargs="*", help="all parts, or only these")
    options = parser.parse_args()
    base_config = (
        read_training_config(options.settings) if options.settings else PRESETS[Preset.STANDARD]
    )
    loaded_batches = map(read_batch, (options.train, options.test or options.train))
    training_data, (test_batch, labels) = (
        (loaded.batch, read_labels(loaded, options.label)) for loaded in loaded_batches
    )

    def predict_repeats(config: TrainingConfig) -> list[FloatArray]:
        if options.test:
            return [
                predict_with_and_without_carts(train_model(*training_data, config, ""), test_batch)
            ]
        seeds = range(100, 100 + options.repeats)
        return [predict_out_of_fold(*training_data, config, options.folds, seed) for seed in seeds]

    baseline = predict_repeats(base_config)
    for variant_index, name in enumerate(
        ["as given", "without carts"][: 1 + int(test_batch.has_cart.any())]
    ):
        ranking = average_estimates(
            [
                metrics.compute_ranking_metric(labels, probabilities[variant_index])
                for probabilities in baseline
            ]
        )
        print(name, metrics.get_metric_name(labels), ranking, flush=True)
    for name, changes, sign in iter_ablations(base_config) if options.parts is not None else ():
        if not options.parts or name in options.parts:
            pairs = zip(
                predict_repeats(base_config.model_copy(update=changes)), baseline, strict=True
            )
            gain = average_estimates(
                [metrics.compute_ranking_gain(labels, new[0], old[0]) for new, old in pairs], sign
            )
            print(
                f"{name} {gain.value:+.4f} ± {metrics.Z_95 * gain.standard_error:.4f}", flush=True
            )


if __name__ == "__main__":
    main()
