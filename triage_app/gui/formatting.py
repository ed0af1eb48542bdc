"""Display formatting of numbers, dates and text."""

from __future__ import annotations

import html
import re
from datetime import datetime
from typing import TYPE_CHECKING

from triage_app.core.formatting import format_count as format_count
from triage_app.core.scoring.waterfall import to_display_percent
from triage_app.core.verdicts import ReviewStatus, Verdict

if TYPE_CHECKING:
    from triage_app.core.storage import Decision

DOT_SEPARATOR = "  \N{MIDDLE DOT}  "
UNKNOWN_TEXT = "\N{EN DASH}"
MAX_LABEL_LENGTH = 600
STATUS_LABELS = {
    ReviewStatus.TO_REVIEW: "To review",
    ReviewStatus.APPROVED: "Approved",
    ReviewStatus.SENT_BACK: "Sent back",
    ReviewStatus.UNSURE: "Unsure",
    ReviewStatus.CHANGED: "Changed since its decision",
    ReviewStatus.DISPUTED: "Disputed",
}
# (button text, shortcut key) per verdict.
VERDICT_BUTTONS = {
    Verdict.APPROVED: ("Approve", "A"),
    Verdict.SENT_BACK: ("Send back", "R"),
    Verdict.UNSURE: ("Unsure", "U"),
}
VERDICT_PAST_TENSE = {
    Verdict.APPROVED: "Approved",
    Verdict.SENT_BACK: "Sent back",
    Verdict.UNSURE: "Marked unsure",
}
_CONTROL_CHARACTER_PATTERN = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufdd0\ufdd1\ufffc]"
)


def format_probability(probability: float) -> str:
    """Format a probability between 0 and 1 as a whole percentage."""
    return f"{to_display_percent(probability)}%"


def format_score(probability: float, is_provisional: bool) -> str:
    """Format as a percentage or, if it is only a provisional score, as a number up to 100."""
    return format_probability(probability).removesuffix("%" if is_provisional else "")


def format_money(amount: float | None, decimals: int = 0) -> str:
    """Format a dollar `amount`, or return `UNKNOWN_TEXT` for None."""
    return UNKNOWN_TEXT if amount is None else f"${amount:,.{decimals}f}"


def format_signed(number: float, decimals: int = 0) -> str:
    """Format `number` with an explicit sign, unless it rounds to zero."""
    if round(number, decimals) == 0:
        return f"{0:.{decimals}f}"
    return f"{number:+.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def format_date(timestamp: datetime | None) -> str:
    """Format as "4 Mar 2026", or return `UNKNOWN_TEXT` for None."""
    return UNKNOWN_TEXT if timestamp is None else f"{timestamp.day} {timestamp:%b %Y}"


def format_local_datetime(timestamp: datetime) -> str:
    """Format `timestamp` as a date and time in the local time zone."""
    local_time = timestamp.astimezone()
    return f"{format_date(local_time)}, {local_time:%H:%M}"


def format_waiting_time(days: int, is_overdue: bool) -> str:
    """Return text such as "overdue, waiting 12 days"."""
    return f"{'overdue, ' if is_overdue else ''}waiting {format_count(days, 'day')}"


def describe_decision(decision: Decision) -> str:
    """Return text such as "Sent back by Sam on 4 Mar 2026"."""
    date_text = format_date(decision.decided_at.astimezone())
    bulk_suffix = " in bulk" if decision.is_bulk else ""
    return (
        f"{VERDICT_PAST_TENSE[decision.verdict]}{bulk_suffix} by {decision.reviewer} on {date_text}"
    )


def format_decision_details(decision: Decision) -> str:
    """Join the reasons and the quoted note of `decision`."""
    return "; ".join([*decision.reasons, *([f"“{decision.note}”"] if decision.note else [])])


def quote_title(title: str, max_length: int = 48) -> str:
    """Return `title` on one line in curly quotes, truncated to `max_length` characters."""
    title = " ".join(replace_control_characters(truncate_text(title)).split()) or "Untitled"
    return f"“{title}”" if len(title) <= max_length else f"“{title[: max_length - 1].rstrip()}…”"


def format_duration(seconds: float) -> str:
    """Return a rounded duration such as "about 3 minutes"."""
    if seconds < 5:
        return "a few seconds"
    if seconds < 55:
        return f"about {5 * round(seconds / 5)} seconds"
    if seconds < 90 * 60:
        return f"about {format_count(round(seconds / 60), 'minute')}"
    return f"about {format_count(round(seconds / 3600), 'hour')}"


def format_time_remaining(seconds: float) -> str:
    """Return text such as "about 3 minutes left"."""
    return f"{format_duration(seconds)} left"


def truncate_text(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Truncate `text` to `max_length` characters, including the ellipsis.

    Qt lays out the whole text of a label or cell, however little of it is visible.
    """
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def replace_control_characters(text: str) -> str:
    """Replace each control character with one space, which preserves character offsets."""
    return _CONTROL_CHARACTER_PATTERN.sub(" ", text)


def format_tooltip(text: str) -> str:
    """Return `text` as escaped HTML, because Qt auto-detects markup in tooltips."""
    return "<qt>" + html.escape(truncate_text(text)).replace("\n", "<br>") + "</qt>"


def add_dropdown_arrow(text: str) -> str:
    """Append the arrow that marks a button with a menu."""
    return f"{text} \N{BLACK DOWN-POINTING SMALL TRIANGLE}"
