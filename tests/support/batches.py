"""Builders of batches and chunks for tests."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from triage_app.core.readers import read_batch, read_labels
from triage_model.data.batch import Batch
from triage_model.simulation import simulate_applications
from triage_model.text.tokenization import analyze_single_chunk


def simulate_labelled_batch(row_count, seed):
    with TemporaryDirectory() as name:
        directory = Path(name)
        for table, stem in zip(
            simulate_applications(row_count, seed), ("applications", "resources"), strict=True
        ):
            table.to_csv(directory / f"{stem}.csv", index=False)
        loaded_batch = read_batch(directory / "applications.csv")
    return loaded_batch.batch, read_labels(loaded_batch)


def make_batch(lines=None, **columns):
    """Build a batch from column lists, and cart `lines` as (row, description, quantity, price)."""
    table = pd.DataFrame(columns)
    table["id"] = [f"a{row}" for row in table.index]
    lines = pd.DataFrame(lines or [], columns=["row", "description", "quantity", "price"])
    return Batch.from_frames(table, lines)


def make_chunk(lines=None, **columns):
    return analyze_single_chunk(make_batch(lines, **columns))


def remove_carts(batch, rows=None):
    """Return `batch` without the carts of `rows` (a boolean mask), or of all rows by default."""
    rows = np.ones(len(batch), bool) if rows is None else rows
    table = batch.applications.copy()
    table.loc[rows, "cart"] = ""
    table.loc[rows, ["cart_lines", "cart_quantity", "mean_price", "total_cost"]] = np.nan
    return Batch.from_frames(table, batch.lines[~rows[batch.lines["row"]]], batch.extra_numbers)
