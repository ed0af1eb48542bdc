"""Cart checks: items that the text never mentions, and implausible prices."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice

import numpy as np
import pandas as pd

from triage_app.core.checks.evidence import format_dollars, format_item_name
from triage_app.core.checks.findings import CheckResult, Finding, LineMention
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.negation import mask_unrequested_lines
from triage_app.core.checks.quantities import detect_consumables
from triage_app.core.highlights import MAX_SPANS
from triage_model.array_types import BoolArray, FloatArray
from triage_model.data.batch import Batch
from triage_model.explanation.types import Span
from triage_model.text.cart_matching import match_cart_lines
from triage_model.text.embeddings import load_bundled_vectors
from triage_model.text.span_index import SpanIndex
from triage_model.text.tokenization import AnalyzedChunk

_MAX_CONSUMABLE_PRICE_DOLLARS = 500
_MAX_ITEM_PRICE_DOLLARS = 10_000
_MAX_LINE_COST_DOLLARS = 25_000


def convert_cart_summaries_to_lines(batch: Batch) -> Batch:
    """Return `batch` with one cart line for each cart that has only a summary."""
    table = batch.applications[["cart", "mean_price", "total_cost"]]
    is_summarised = (table["cart"] != "") & (batch.line_counts == 0)
    if not is_summarised.any():
        return batch
    summaries = table[is_summarised]
    price = summaries["mean_price"].fillna(summaries["total_cost"])
    summary_lines = {
        "description": summaries["cart"],
        "quantity": summaries["total_cost"] / price,
        "price": price,
    }
    lines = pd.concat([batch.lines, pd.DataFrame(summary_lines).reset_index(names="row")])
    return replace(batch, lines=lines.sort_values("row", kind="stable", ignore_index=True))


class CartChecker:
    """Checks the cart lines of a chunk. Mentions are checked only where `is_english` is set."""

    def __init__(self, chunk: AnalyzedChunk, is_english: BoolArray) -> None:
        self._chunk = chunk
        lines = chunk.batch.lines
        self._line_rows = lines["row"].to_numpy()
        self._prices = lines["price"].to_numpy()
        matches = match_cart_lines(chunk, load_bundled_vectors())
        self._costs = matches.costs[: len(lines)]
        self._matched_stems = matches.matched_stems.slice_rows(0, len(lines))
        self._is_unmentioned = matches.is_unmentioned[: len(lines)] & is_english[self._line_rows]
        self._is_mostly_unmentioned = is_english & (
            matches.compute_unmentioned_fractions(len(chunk)) > 0.5
        )

    def check_unmentioned_items(self, costly_line_threshold: float) -> CheckResult:
        """Flag a row with an unmentioned line that costs at least `costly_line_threshold` dollars.

        A row is also flagged if unmentioned lines exceed half of its total cost, or if the text
        declines a line.
        """
        is_costly = self._is_unmentioned & (self._costs >= costly_line_threshold)
        is_declined = mask_unrequested_lines(self._chunk.batch) & (self._matched_stems.lengths > 0)

        def build_findings() -> Iterator[Finding]:
            for line in self._sort_by_descending_cost(is_declined):
                item = f"“{self._format_item_name(line)}”{_format_cost_suffix(self._costs[line])}"
                message = f"{item} is mentioned only as something that is not needed."
                yield Finding(CheckFlag.UNMENTIONED_ITEMS, message, line_indices=(line,))
            listed_lines = self._sort_by_descending_cost(is_costly)
            grouped_lines = self._sort_by_descending_cost(self._is_unmentioned & ~is_costly)
            if len(grouped_lines) == 1:
                listed_lines.append(grouped_lines.pop())
            for line in listed_lines:
                cost_suffix = _format_cost_suffix(self._costs[line])
                message = f"“{self._format_item_name(line)}”{cost_suffix} is never mentioned."
                yield Finding(CheckFlag.UNMENTIONED_ITEMS, message, line_indices=(line,))
            if grouped_lines:
                count = f"{len(grouped_lines):,} {'smaller ' if listed_lines else ''}lines"
                cost_suffix = _format_cost_suffix(self._costs[grouped_lines].sum())
                message = f"{count}{cost_suffix} are never mentioned."
                yield Finding(
                    CheckFlag.UNMENTIONED_ITEMS, message, line_indices=tuple(grouped_lines)
                )

        return CheckResult(
            (self._sum_by_row(is_costly | is_declined) > 0) | self._is_mostly_unmentioned,
            build_findings,
        )

    def check_prices(self) -> CheckResult:
        """Flag a row with a zero price, or with a price or line cost at or above its limit."""
        is_consumable = detect_consumables(self._chunk)
        limit = np.where(is_consumable, _MAX_CONSUMABLE_PRICE_DOLLARS, _MAX_ITEM_PRICE_DOLLARS)
        has_implausible_price = (self._prices == 0) | (self._prices >= limit)
        is_implausible = has_implausible_price | (self._costs >= _MAX_LINE_COST_DOLLARS)

        def build_findings() -> Iterator[Finding]:
            for line in self._sort_by_descending_cost(is_implausible):
                price = format_dollars(self._prices[line])
                cost = format_dollars(self._costs[line])
                detail = (
                    f"is priced at {price}" if has_implausible_price[line] else f"comes to {cost}"
                )
                message = f"“{self._format_item_name(line)}” {detail}, which looks like a mistake."
                yield Finding(CheckFlag.IMPLAUSIBLE_PRICE, message, line_indices=(line,))

        return CheckResult(self._sum_by_row(is_implausible) > 0, build_findings)

    def iter_line_mentions(self, span_index: SpanIndex) -> Iterator[LineMention]:
        """Yield one `LineMention` per cart line of a single-row chunk."""

        # Memoized and capped, or the spans would grow as lines times occurrences.
        @cache
        def find_spans(stem: int) -> tuple[Span, ...]:
            return span_index.find_stems(self._chunk.batch.schema.question_keys, [stem])[:MAX_SPANS]

        for line, stems in enumerate(
            np.split(self._matched_stems.values, self._matched_stems.offsets[1:])[:-1]
        ):
            is_mentioned = True if len(stems) else False if self._is_unmentioned[line] else None
            spans = chain.from_iterable(map(find_spans, sorted(stems.tolist())))
            yield LineMention(is_mentioned, tuple(islice(spans, MAX_SPANS)))

    def list_unmentioned_items(self) -> tuple[str, ...]:
        """Return the distinct names of unmentioned lines, by descending cost."""
        return tuple(
            dict.fromkeys(
                map(self._format_item_name, self._sort_by_descending_cost(self._is_unmentioned))
            )
        )

    def _sum_by_row(self, line_values: FloatArray | BoolArray) -> FloatArray:
        return np.bincount(self._line_rows, np.nan_to_num(line_values), len(self._chunk)).astype(
            float
        )

    def _sort_by_descending_cost(self, line_mask: BoolArray) -> list[int]:
        order = np.argsort(-self._costs, kind="stable")
        lines: list[int] = order[line_mask[order]].tolist()
        return lines

    def _format_item_name(self, line_index: int) -> str:
        return format_item_name(self._chunk.batch, line_index)


def _format_cost_suffix(cost: float) -> str:
    return f" ({format_dollars(cost)})" if cost > 0 else ""
