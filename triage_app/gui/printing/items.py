"""The review state of the applications to print."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from triage_app.core.verdicts import ReviewStatus

if TYPE_CHECKING:
    from triage_app.core.review.session import ReviewSession
    from triage_app.core.storage import Decision


class PrintItem(NamedTuple):
    """A row and its review state, which is captured at once so that a long job is consistent."""

    row: int
    status: ReviewStatus
    decision: Decision | None
    note: str
    is_score_hidden: bool


def capture_print_items(session: ReviewSession, rows: list[int]) -> list[PrintItem]:
    """Return the items for `rows`, and record the exposure of the scores that they include."""
    is_hidden = session.queue.hidden_score_mask
    session.mark_score_seen([row for row in rows if not is_hidden[row]])
    return [
        PrintItem(
            row,
            session.get_status(row),
            session.get_decision(row),
            session.get_note(row),
            bool(is_hidden[row]),
        )
        for row in rows
    ]
