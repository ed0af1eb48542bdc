"""Formatting of counts and untrusted text for messages and labels."""

from collections.abc import Sequence
from pathlib import Path

MAX_QUOTED_CHARS = 40
# Characters that a terminal interprets: C0 without tab and line feed, DEL, C1, and the
# bidirectional embeddings, overrides and isolates. Valid in both `re` and Arrow's RE2.
CONTROL_PATTERN = "[\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f\u202a-\u202e\u2066-\u2069]"


def to_single_line(text: str) -> str:
    """Replace each run of whitespace and non-printable characters with one space."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def quote_excerpt(text: str) -> str:
    """Return the first `MAX_QUOTED_CHARS` characters of `text`, quoted and on one line."""
    excerpt = to_single_line(text[:MAX_QUOTED_CHARS])
    return f'"{excerpt}{"…" if len(text) > MAX_QUOTED_CHARS else ""}"'


def format_count(count: float, noun: str) -> str:
    """Return a count with its regular noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_file_names(paths: Sequence[Path]) -> str:
    """Return the first file's name, as in "march.csv" or "march.csv + 2 files"."""
    return paths[0].name + (f" + {format_count(len(paths) - 1, 'file')}" if paths[1:] else "")


def format_cart_line(
    description: str,
    quantity: float | None,
    price: float | None,
    *,
    separator: str,
    missing_text: str,
) -> str:
    """Return a cart line such as "Pen: 2 at $3.00", with `missing_text` for a missing number."""
    quantity_text = missing_text if quantity is None else f"{quantity:g}"
    price_text = missing_text if price is None else f"${price:,.2f}"
    return f"{description}{separator}{quantity_text} at {price_text}"
