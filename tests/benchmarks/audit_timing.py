"""Time planning and starting a fast-track audit on a batch of which a fifth is decided.

python -m tests.benchmarks.audit_timing DIRECTORY [--model FILE]

DIRECTORY has applications.csv and, optionally, resources.csv. Reading, scoring and recording the
decisions are not timed. No row counts as flagged, which gives the audit the most candidates.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from triage_app.core.fast_track.service import FastTrackService
from triage_app.core.readers import read_batch
from triage_app.core.review import ReviewService
from triage_app.core.storage import ReviewStore
from triage_app.core.verdicts import Verdict
from triage_model.persistence.archive import load_model
from triage_resources import STARTER_MODEL_PATH

DECIDED_FRACTION = 0.2
STEPS = {"Planning an audit": False, "Starting an audit": True, "Reopening an audit": False}


def time_audit(review: ReviewService, max_error: float) -> None:
    """Print each step's time. Each has a new service, so it reuses no hash of an earlier step."""
    row_count = len(review.statuses)
    rows = np.random.default_rng(0).choice(row_count, int(row_count * DECIDED_FRACTION), False)
    review.decide_each(rows, Verdict.APPROVED)
    print(f"{row_count:,} applications, {len(rows):,} decisions")
    for label, may_start in STEPS.items():
        start, cpu_start = time.perf_counter(), time.process_time()
        service = FastTrackService(review)
        report = service.update_audit(np.zeros(row_count, bool), max_error, may_start=may_start)
        print(
            f"{label}: {time.perf_counter() - start:.2f} s, "
            f"{time.process_time() - cpu_start:.2f} s of CPU time ({report.status})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model", type=Path, default=STARTER_MODEL_PATH)
    parser.add_argument("--max-error", type=float, default=0.05)
    options = parser.parse_args()
    resources_path = options.directory / "resources.csv"
    loaded_batch = read_batch(
        options.directory / "applications.csv", resources_path if resources_path.exists() else None
    )
    probabilities = load_model(options.model).predict_probability(loaded_batch.batch)
    with TemporaryDirectory() as directory, ReviewStore(Path(directory, "reviews.sqlite")) as store:
        time_audit(ReviewService(store, loaded_batch, "Ann", "", probabilities), options.max_error)


if __name__ == "__main__":
    main()
