"""The columns in which an earlier export holds reviewers' decisions and private notes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from triage_app.core.letters import LETTER_COLUMN
from triage_app.core.readers.columns import BULK_COLUMN, RECORD_COLUMN, is_export, normalize_header
from triage_app.core.verdicts import ReviewStatus
from triage_model.array_types import IntArray

NOTE = "note"
_DECISION_COLUMNS = (
    "decision",
    "decision_reasons",
    "reviewer",
    "decided_at",
    BULK_COLUMN,
    LETTER_COLUMN,
    NOTE,
    RECORD_COLUMN,
)
# Another input may have a `note` or `reviewer` column, but is unlikely to have these.
_MARKERS = ("decision_reasons", "decided_at")


def _find_decision_headers(headers: Sequence[str]) -> list[str]:
    """Return the decision headers of an export. Empty for any other input."""
    keys = [normalize_header(header) for header in headers]
    if normalize_header(RECORD_COLUMN) not in keys and not all(
        normalize_header(name) in keys for name in _MARKERS
    ):
        # An export's own columns come before `model`, and those of its input after it.
        end = keys.index("model") if is_export(headers) and "model" in keys else 0
        headers = headers[:end]
    first_by_key = {normalize_header(header): header for header in reversed(headers)}
    return [
        first_by_key[normalize_header(name)]
        for name in _DECISION_COLUMNS
        if normalize_header(name) in first_by_key
    ]


def count_importable_decisions(source_table: pd.DataFrame, statuses: IntArray | None = None) -> int:
    """Count an export's decided rows. With `statuses`, count only those still to review."""
    headers = {
        normalize_header(header): header
        for header in _find_decision_headers(list(source_table.columns))
    }
    if not headers.keys() >= {"decision", normalize_header(RECORD_COLUMN)}:
        return 0
    is_decided = (source_table[headers["decision"]] != "") & (
        source_table[headers[normalize_header(RECORD_COLUMN)]] != ""
    )
    if statuses is not None:
        is_decided &= statuses == ReviewStatus.TO_REVIEW
    return int(np.count_nonzero(is_decided))


def find_review_headers(headers: Sequence[str]) -> list[str]:
    """Return all decision and note headers, including those prefixed by a repeated export."""
    review_headers = _find_decision_headers(headers)
    prefix = "input_"
    while f"{prefix}decided_at" in headers and is_export(headers):
        review_headers += [prefix + name for name in _DECISION_COLUMNS if prefix + name in headers]
        prefix += "input_"
    return review_headers


def find_note_headers(headers: Sequence[str]) -> list[str]:
    """Return the headers of letters and private notes. 0.1.0 also wrote notes to the record."""
    return [
        header
        for header in find_review_headers(headers)
        if normalize_header(header).endswith(
            tuple(map(normalize_header, (NOTE, LETTER_COLUMN, RECORD_COLUMN)))
        )
    ]
