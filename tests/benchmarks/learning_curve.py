"""Compare transfer learning with keeping the parent model and with training from scratch.

Run `python tests/benchmarks/learning_curve.py LABELLED_FILE`. docs/figures.md has the method.
"""

import argparse
from pathlib import Path

import numpy as np

from triage_app.core.readers import read_batch, read_labels
from triage_model.config import PRESETS, Preset
from triage_model.evaluation import metrics
from triage_model.persistence.archive import load_model
from triage_model.training.train import train_model
from triage_resources import STARTER_MODEL_PATH

REPEATS_BY_SIZE = {100: 20, 300: 10, 1000: 4, 3000: 2, 10_000: 2}
PARENT_ROW_COUNT = TEST_ROW_COUNT = 5000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    loaded_batch = read_batch(parser.parse_args().file)
    batch, labels = loaded_batch.batch, read_labels(loaded_batch)
    rng = np.random.default_rng(0)
    by_time = np.argsort(batch.applications["submitted"].to_numpy(), kind="stable")
    halves = np.array_split(by_time[~np.isnan(labels[by_time])], 2)
    earlier_rows, later_rows = map(rng.permutation, halves)
    test_rows, pool_rows = np.split(later_rows, [min(TEST_ROW_COUNT, len(later_rows) // 2)])
    test_batch = batch.take_rows(test_rows)

    def train_on_rows(rows, parent=None):
        return train_model(
            batch.take_rows(rows), labels[rows], PRESETS[Preset.QUICK], "", parent=parent
        )

    def compute_test_auc(model):
        return metrics.compute_ranking_metric(
            labels[test_rows], model.predict_probability(test_batch)
        ).value

    parents = {
        "old": train_on_rows(earlier_rows[:PARENT_ROW_COUNT]),
        "starter": load_model(STARTER_MODEL_PATH),
    }
    parent_aucs = {name: compute_test_auc(parent) for name, parent in parents.items()}
    print(
        ", ".join(f"Keeping {name}: {value:.3f}" for name, value in parent_aucs.items()), end="\n\n"
    )
    print("| Decisions | Repeats | From scratch |", *(f"On {name} | Gain |" for name in parents))
    print("| ---: " * (3 + 2 * len(parents)) + "|")
    for size, repeats in REPEATS_BY_SIZE.items():
        if size > len(pool_rows):
            break
        samples = [rng.choice(pool_rows, size, replace=False) for _ in range(repeats)]
        scratch_aucs = np.array([compute_test_auc(train_on_rows(rows)) for rows in samples])
        cells = [f"{size:,}", repeats, f"{scratch_aucs.mean():.3f}"]
        for name, parent in parents.items():
            transfer_aucs = np.array(
                [compute_test_auc(train_on_rows(rows, parent)) for rows in samples]
            )
            gains = transfer_aucs - (
                scratch_aucs if scratch_aucs.mean() > parent_aucs[name] else parent_aucs[name]
            )
            standard_error = gains.std(ddof=1) / np.sqrt(repeats)
            cells += [f"{transfer_aucs.mean():.3f}", f"{gains.mean():+.4f} ± {standard_error:.4f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
