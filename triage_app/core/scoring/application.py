"""One scored application as plain data for display."""

from __future__ import annotations

import dataclasses
import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from triage_app.core.form_fields import format_number, get_title, list_other_columns
from triage_app.core.programme import CLASSROOM_PROGRAMME, Programme
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema
from triage_model.explanation.types import Span

if TYPE_CHECKING:
    import pandas as pd

    from triage_app.core.scoring.batch_scoring import ScoredBatch


@dataclass(frozen=True)
class CartLine:
    """One cart line. `text_offset` locates `description` in the application's `cart` text."""

    description: str
    text_offset: int
    quantity: float | None
    price: float | None

    @property
    def cost(self) -> float | None:
        return None if self.quantity is None or self.price is None else self.quantity * self.price

    @property
    def span(self) -> Span:
        return Span("cart", self.text_offset, self.text_offset + len(self.description))


class CartLines:
    """A sequence of `CartLine`. Each is built on access, as a cart may have millions."""

    def __init__(self, cart: pd.DataFrame) -> None:
        self._descriptions = cart["description"].array
        self._quantities = cart["quantity"].to_numpy()
        self._prices = cart["price"].to_numpy()
        lengths = cart["description"].str.len().to_numpy(int) + 1
        self._starts = lengths.cumsum() - lengths

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> CartLine:
        return CartLine(
            self._descriptions[index],
            int(self._starts[index]),
            _convert_nan_to_none(self._quantities[index]),
            _convert_nan_to_none(self._prices[index]),
        )

    def find_index(self, offset: int) -> int:
        """Return the index of the line at `offset` in the application's `cart` text."""
        return bisect_right(self._starts, offset) - 1


@dataclass(frozen=True)
class Application:
    """One application.

    Unknown text is empty and other unknown values are None. A summarised cart has no `lines`.
    `texts` has the text fields and the `list_other_columns` of `schema`, by key.
    """

    id: str
    title: str
    rank: int
    probability: float
    texts: dict[str, str]
    grade: str
    subjects: str
    state: str
    submitted_at: datetime | None
    previous_project_count: float | None
    cart_line_count: float | None
    total_cost: float | None
    lines: CartLines = dataclasses.field(compare=False)
    days_waiting: int | None = None
    is_overdue: bool = False
    schema: FormSchema = DEFAULT_SCHEMA
    programme: Programme = CLASSROOM_PROGRAMME
    is_provisional: bool = False


def build_application(scored_batch: ScoredBatch, row: int) -> Application:
    """Extract `row` of `scored_batch`."""
    schema = scored_batch.batch.schema
    values = scored_batch.batch.applications.iloc[row]
    submitted = values["submitted"]
    keys = (*schema.text_keys, *(column.key for column in list_other_columns(schema)))
    return Application(
        id=values["id"],
        title=get_title(scored_batch.batch, row),
        rank=int(scored_batch.ranks[row]),
        probability=float(scored_batch.probabilities[row]),
        texts={
            key: values[key] if isinstance(values[key], str) else format_number(values[key])
            for key in keys
        },
        grade=values["grade"],
        subjects=values["subjects"],
        state=values["state"],
        submitted_at=submitted if submitted == submitted else None,  # NaT != NaT
        previous_project_count=_convert_nan_to_none(values["previous_projects"]),
        cart_line_count=_convert_nan_to_none(values["cart_lines"]),
        total_cost=_convert_nan_to_none(values["total_cost"]),
        lines=CartLines(scored_batch.batch.get_cart_lines(row)),
        schema=schema,
        programme=scored_batch.programme,
        is_provisional=scored_batch.is_provisional,
    )


def _convert_nan_to_none(number: float) -> float | None:
    return None if math.isnan(number) else float(number)
