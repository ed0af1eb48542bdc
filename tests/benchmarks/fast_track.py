"""Replay the fast track's audit on a labelled file, and count the runs that break the limit.

python -m tests.benchmarks.fast_track FILE [--model FILE] [--max-error 0.05] [--runs 1000]

The model must not have been trained on FILE. Exits with 1 if the limit is broken in more than 5% of
the runs of any scenario, or if anything is certified with reversed labels.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from tests.support.audit_replay import count_best_threshold_approvals, replay_audits
from triage_app.core.config.preferences import Preferences
from triage_app.core.fast_track.bound import SIGNIFICANCE
from triage_app.core.readers import read_batch, read_labels
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_model.persistence.archive import load_model
from triage_model.progress import NULL_PROGRESS
from triage_resources import STARTER_MODEL_PATH


def report_scenarios(probabilities, is_error, is_candidate, max_error, run_count) -> bool:
    """Print one line per scenario, and return whether all of them passed."""
    shuffled_indices = np.random.default_rng(0).permutation(len(is_error))
    scenarios = {
        "labels as given": is_error,
        # The hardest case: the scores mean nothing, and every lane is just over the limit.
        "errors at random": shuffled_indices < len(is_error) * max_error * 1.02,
        "labels reversed": ~is_error,
    }
    has_passed = True
    for name, errors in scenarios.items():
        start = time.perf_counter()
        replay = replay_audits(
            probabilities[is_candidate], errors[is_candidate], max_error, run_count
        )
        broken_count = int((replay.error_shares > max_error).sum())
        certified_count = np.count_nonzero(replay.approved_counts)
        print(
            f"{name}: of {run_count:,} runs, {certified_count} certified and {broken_count} broke "
            f"the limit. Mean audit {replay.sample_sizes.mean():,.0f}, mean approved unread "
            f"{replay.approved_counts.mean():,.0f}, best threshold "
            f"{count_best_threshold_approvals(probabilities, errors, max_error):,} "
            f"({time.perf_counter() - start:.0f} s)",
            flush=True,
        )
        has_passed &= broken_count <= SIGNIFICANCE * run_count
        has_passed &= not (name == "labels reversed" and certified_count)
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--label")
    parser.add_argument("--model", type=Path, default=STARTER_MODEL_PATH)
    parser.add_argument("--max-error", type=float, default=0.05)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--no-checks", action="store_true", help="audit flagged rows too")
    options = parser.parse_args()
    loaded_batch = read_batch(options.file)
    batch, labels = loaded_batch.batch, read_labels(loaded_batch, options.label)
    if not np.isin(labels, (0, 1)).all():
        parser.error("every row needs a label of 0 or 1")
    is_candidate = np.ones(len(batch), bool)
    if not options.no_checks:
        analyzer = BatchAnalyzer(batch, None, Preferences().costly_line_threshold)
        is_candidate = ~analyzer.compute_batch_flags(NULL_PROGRESS).attention_mask
    probabilities = load_model(options.model).predict_probability(batch)
    has_passed = report_scenarios(
        probabilities, labels == 0, is_candidate, options.max_error, options.runs
    )
    sys.exit(0 if has_passed else 1)


if __name__ == "__main__":
    main()
