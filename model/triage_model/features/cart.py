"""Features of the cart's size and cost."""

from dataclasses import dataclass

import numpy as np

from triage_model.features.base import (
    CART_TOTALS_FIELD,
    DenseColumns,
    DenseExtractor,
    FeatureSpec,
    divide_or_nan,
)
from triage_model.features.groups import CART_SIZE, COST
from triage_model.text.tokenization import AnalyzedChunk

_LINE_VALUE_LABELS = {
    "quantity": ("quantity on a line", CART_SIZE),
    "price": ("unit price", COST),
    "cost": ("cost of a line", COST),
}


@dataclass(frozen=True)
class CartFeatures(DenseExtractor):
    """Cart totals, and statistics of the lines' quantities, prices and costs."""

    def extract_dense(self, chunk: AnalyzedChunk) -> DenseColumns:
        line_counts, quantity, price, cost = map(
            chunk.batch.get_numeric_column,
            ("cart_lines", "cart_quantity", "mean_price", "total_cost"),
        )
        yield _make_spec("Cart lines", CART_SIZE), line_counts
        yield _make_spec("Total quantity", CART_SIZE), quantity
        yield _make_spec("Total cost", COST), cost
        yield _make_spec("Sum of unit prices", COST), price * line_counts
        yield _make_spec("Average cost of an item", COST), divide_or_nan(cost, quantity)

        # A cart without lines has averages, but no minimum or maximum.
        averages = {
            "quantity": divide_or_nan(quantity, line_counts),
            "price": price,
            "cost": divide_or_nan(cost, line_counts),
        }
        cart_lines = chunk.batch.lines
        values = {name: cart_lines[name].to_numpy() for name in ("quantity", "price")}
        values["cost"] = values["quantity"] * values["price"]
        rows, starts = np.unique(cart_lines["row"].to_numpy(), return_index=True)
        for column, (name, group) in _LINE_VALUE_LABELS.items():
            yield _make_spec(f"Average {name}", group), averages[column]
            for prefix, reducer in ("Lowest", np.fmin), ("Highest", np.fmax):
                extremes = np.full(len(chunk), np.nan)
                extremes[rows] = reducer.reduceat(values[column], starts)
                yield _make_spec(f"{prefix} {name}", group), extremes


def _make_spec(name: str, group: str) -> FeatureSpec:
    return FeatureSpec(name, group, CART_TOTALS_FIELD)
