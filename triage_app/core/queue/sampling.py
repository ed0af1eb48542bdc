"""Deterministic sampling of applications for blind review."""

import numpy as np
import pandas as pd

from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.batch import Batch

_CHUNK_ROWS = 16_384


def sample_rows(batch: Batch, fraction: float) -> BoolArray:
    """Return a mask of about `fraction` (0 to 1) of the rows.

    A larger fraction gives a superset.
    """
    return hash_ids_to_unit_interval(batch) < fraction


def hash_ids_to_unit_interval(batch: Batch) -> FloatArray:
    """Return a value in [0, 1) per row that depends only on its id."""
    ids = batch.applications["id"].str.lstrip("0")  # a spreadsheet may have removed them
    hashes = [
        pd.util.hash_array(ids.iloc[start : start + _CHUNK_ROWS].to_numpy(object), categorize=False)
        for start in range(0, len(ids), _CHUNK_ROWS)  # chunked, as hashing holds the GIL
    ]
    return (np.concatenate(hashes) >> 11) / 2**53
