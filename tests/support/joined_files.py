"""Small files of numbered applications, and their joins."""

import numpy as np
import pandas as pd

from tests.support.loaded_batches import make_loaded_batch
from triage_app.core.rolling.joining import join_scored_batches
from triage_app.core.scoring.batch_scoring import ScoredBatch

START = pd.Timestamp("2024-03-20 09:00:41")


def write_essay(number):
    return " ".join(f"word{number}x{index}" for index in range(30))


def make_file(numbers, edited=(), **overrides):
    """Application `n` has the same id, teacher and time in every file."""
    columns = {
        "id": [f"p{number}" for number in numbers],
        "teacher": [f"t{number}" for number in numbers],
        "submitted": [START + pd.Timedelta(days=number) for number in numbers],
        "title": [f"Title {number}" for number in numbers],
        "project": [write_essay(number) + " edited" * (number in edited) for number in numbers],
        "lines": [
            (row, f"Item {number}", 1, 2 + (number in edited)) for row, number in enumerate(numbers)
        ],
    }
    return make_loaded_batch(len(numbers), **(columns | overrides))


def join_files(queue, added, times=(0, 1)):
    """Each file's probabilities are its modification time."""
    sides = (
        ScoredBatch(side, None, np.full(len(side.batch), float(time)), None)
        for side, time in zip((queue, added), times, strict=True)
    )
    return join_scored_batches(*sides, times)
