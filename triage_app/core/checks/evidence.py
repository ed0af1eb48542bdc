"""Formatting of the passages, cart lines and amounts that findings quote."""

import textwrap

from triage_app.core.formatting import to_single_line
from triage_model.data.batch import Batch
from triage_model.explanation.types import Span

_MAX_ITEM_NAME_CHARS = 50
_MAX_PASSAGE_CHARS = 160


def format_item_name(batch: Batch, line_index: int) -> str:
    """Return the short name of the item in `batch.lines` at `line_index`."""
    description = batch.lines["description"].iloc[line_index]
    return _shorten_text(description.split(", ")[0], _MAX_ITEM_NAME_CHARS) or "Unnamed item"


def quote_passage(batch: Batch, span: Span) -> str:
    """Return the start of `span` in a single-row batch, quoted and on one line."""
    passage = batch.applications[span.field].iloc[0][span.start : span.end]
    return f"“{_shorten_text(passage, _MAX_PASSAGE_CHARS)}”"


def format_dollars(amount: float) -> str:
    """Format `amount` in whole dollars, or with cents if it is nonzero and below $10."""
    return f"${amount:,.0f}" if amount >= 10 or amount == 0 else f"${amount:.2f}"


def _shorten_text(text: str, max_chars: int) -> str:
    line = to_single_line(" ".join(text.split())[: 2 * max_chars])
    # `shorten` returns only the placeholder if the first word exceeds the width.
    shortened = textwrap.shorten(line, max_chars, placeholder="…")
    return line[:max_chars] + shortened if shortened == "…" else shortened
