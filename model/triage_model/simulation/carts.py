"""Synthetic carts, sampled from each subject's catalogue."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import BoolArray
from triage_model.simulation.text_generator import TextGenerator, load_toml_resource

MAX_CART_LINES = 100
MIN_CART_DOLLARS = 100
BLANK_DESCRIPTION_RATE = 0.0002


def generate_carts(generator: TextGenerator) -> pd.DataFrame:
    """Return cart lines sorted by `row`. `item` is the name that essays use for a line."""
    rng = generator.rng
    counts = np.ceil(rng.lognormal(0.95, 1.2, len(generator))).clip(max=MAX_CART_LINES).astype(int)
    budgets = MIN_CART_DOLLARS + rng.lognormal(5.3, 0.9, len(generator))
    rows = np.repeat(np.arange(len(generator)), counts)

    catalogues = [
        sorted(subject["items"].items(), key=lambda entry: entry[1])
        for subject in load_toml_resource("subjects").values()
    ]
    names, base_prices = zip(*(item for catalogue in catalogues for item in catalogue), strict=True)
    sizes = np.array([len(catalogue) for catalogue in catalogues])
    subjects = generator.subjects[rows]
    # Longer carts are skewed towards cheaper items.
    price_quantiles = rng.random(len(rows)) ** (0.6 * counts[rows] ** 0.7)
    item_indices = (sizes.cumsum() - sizes)[subjects] + (price_quantiles * sizes[subjects]).astype(
        int
    )

    items = pa.array(names).take(item_indices)
    prices = (np.array(base_prices)[item_indices] * rng.lognormal(0, 0.25, len(rows))).round(2)
    listings = generator.select_rows(rows, item=pc.utf8_title(items)).expand_placeholder("listing")
    is_blank: BoolArray = rng.random(len(rows)) < BLANK_DESCRIPTION_RATE
    return pd.DataFrame(
        {
            "row": rows,
            "item": items.to_pandas(),
            "description": listings.to_pandas().mask(is_blank),
            "quantity": np.ceil((budgets / counts)[rows] / prices).astype(int),
            "price": prices,
        }
    )
