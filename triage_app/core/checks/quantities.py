"""The quantity and cost of each item in a cart, and the check for implausible quantities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from triage_app.core.checks.evidence import format_dollars, format_item_name
from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.vocabulary import DURABLE_WORDS
from triage_app.core.highlights import MAX_SPANS
from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.text.catalog import CONSUMABLE_WORDS
from triage_model.text.tokenization import CART_LINES_FIELD, AnalyzedChunk
from triage_model.text.words import build_stem_set

_CONSUMABLE_STEMS = build_stem_set(CONSUMABLE_WORDS)
_DURABLE_STEMS = build_stem_set(DURABLE_WORDS)
# A secondary teacher has about 150 students, so one cheap item for each is plausible.
_MAX_QUANTITY = 200
_MAX_CHEAP_QUANTITY = 5000
_MAX_CHEAP_PRICE_DOLLARS = 3
_MAX_CHEAP_CONSUMABLE_PRICE_DOLLARS = 6
_MAX_EQUIPMENT_QUANTITY = 75
_MIN_EQUIPMENT_PRICE_DOLLARS = 50


class ItemTotals(NamedTuple):
    """For each cart line, its item's id and that item's total quantity and cost in the cart."""

    item_ids: IntArray
    quantities: FloatArray
    costs: FloatArray

    def group_lines(self, line_mask: BoolArray) -> list[tuple[int, ...]]:
        """Return the line indices in `line_mask` by item, for at most `MAX_SPANS` items."""
        item_ids = pd.unique(self.item_ids[line_mask])[:MAX_SPANS]
        return [
            tuple(np.flatnonzero(line_mask & (self.item_ids == item_id)).tolist())
            for item_id in item_ids
        ]


def compute_item_totals(batch: Batch) -> ItemTotals:
    """Sum the lines of a cart that have the same description, so that splitting evades no limit.

    A line that summarises several items gets their mean, a lower bound for the largest of them.
    """
    lines = batch.lines
    rows = lines["row"].to_numpy()
    summarised_counts = batch.get_numeric_column("cart_lines")[rows] / batch.line_counts[rows]
    quantities = lines["quantity"].fillna(1).to_numpy() / np.fmax(summarised_counts, 1)
    costs = np.nan_to_num(quantities * lines["price"].to_numpy())
    description_ids = pd.factorize(lines["description"])[0]
    # Lines without a description are distinct items.
    item_keys = np.where(
        lines["description"] == "", -1 - np.arange(len(rows)), description_ids * len(batch) + rows
    )
    item_ids = pd.factorize(item_keys)[0]
    return ItemTotals(
        item_ids,
        np.bincount(item_ids, quantities).astype(float)[item_ids],
        np.bincount(item_ids, costs).astype(float)[item_ids],
    )


def mask_rows_with_lines(batch: Batch, line_mask: BoolArray) -> BoolArray:
    """Return a mask of the rows of `batch` that have a cart line in `line_mask`."""
    return np.bincount(batch.lines["row"].to_numpy()[line_mask], minlength=len(batch)) > 0


def detect_consumables(chunk: AnalyzedChunk) -> BoolArray:
    """Return a mask of the cart lines that are supplies such as pencils, with no durable item."""
    consumable_counts, durable_counts = (
        chunk[CART_LINES_FIELD].content_stems.sum_weights(
            chunk.lexicon.mask_stems(stems).astype(np.float32)
        )
        for stems in (_CONSUMABLE_STEMS, _DURABLE_STEMS)
    )
    return np.asarray((consumable_counts > 0) & (durable_counts == 0))


def check_quantities(chunk: AnalyzedChunk) -> CheckResult:
    """Flag rows with more of an item than a teacher's classes could use.

    Without a price, only consumables count as cheap.
    """
    batch = chunk.batch
    totals = compute_item_totals(batch)
    prices = batch.lines["price"].to_numpy()
    is_cheap = (prices <= _MAX_CHEAP_PRICE_DOLLARS) | (
        detect_consumables(chunk) & ~(prices > _MAX_CHEAP_CONSUMABLE_PRICE_DOLLARS)
    )
    max_quantities = np.select(
        [is_cheap, prices >= _MIN_EQUIPMENT_PRICE_DOLLARS],
        [_MAX_CHEAP_QUANTITY, _MAX_EQUIPMENT_QUANTITY],
        _MAX_QUANTITY,
    )
    is_implausible = totals.quantities > max_quantities

    def build_findings() -> Iterator[Finding]:
        for line_indices in totals.group_lines(is_implausible):
            line = line_indices[0]
            cost = f" ({format_dollars(totals.costs[line])})" if totals.costs[line] else ""
            item = f"{totals.quantities[line]:,.0f} of “{format_item_name(batch, line)}”{cost}"
            message = f"{item} is more than one class is likely to need."
            yield Finding(CheckFlag.IMPLAUSIBLE_QUANTITY, message, line_indices=line_indices)

    return CheckResult(mask_rows_with_lines(batch, is_implausible), build_findings)
