"""Small invented batches for the store and review tests."""

from pathlib import Path

import numpy as np
import pandas as pd

from triage_app.core.readers import LoadedBatch
from triage_model.data.batch import Batch


def make_loaded_batch(rows=4, lines=None, has_ids=True, name="batch.csv", **columns):
    """`columns` override the defaults; `lines` are (row, description, quantity, price)."""
    defaults = {
        "id": [f"p{row}" for row in range(rows)],
        "teacher": [f"t{row}" for row in range(rows)],
        "submitted": pd.date_range("2024-03-20 09:00:41", periods=rows, freq="h"),
        "title": [f"Title {row}" for row in range(rows)],
        "project": [f"We need {row} more books." for row in range(rows)],
    }
    table = pd.DataFrame(defaults | columns)
    lines = pd.DataFrame(lines or [], columns=["row", "description", "quantity", "price"])
    batch = Batch.from_frames(table, lines)
    return LoadedBatch(Path(name), None, batch, table, (), has_ids, np.arange(rows) + 2, None)
