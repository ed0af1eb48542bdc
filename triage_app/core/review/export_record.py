"""The `triage_record` column of an export, from which another store can import decisions.

A record is one cell of ASCII JSON, which spreadsheets do not convert to a number, date or formula.
It identifies its application, so it is unaffected when other cells are re-saved. It contains no
notes or letters: deleting their columns must remove them all.
"""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.letters import LETTER_COLUMN
from triage_app.core.readers.columns import BULK_COLUMN, RECORD_COLUMN
from triage_app.core.review.decision_cache import DecisionCache
from triage_app.core.review.decision_history import (
    DEFAULT_BY_KEY,
    ReviewerDecision,
    VersionDecisions,
    iter_version_decisions,
)
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import ApplicationIdentity
from triage_app.core.verdicts import BULK_CELLS, DISPUTED_LABEL

# Keys of a listed decision. For a cell key, true means that the text is in the row's cell, and
# false that it is omitted because that cell belongs to another decision. Release 0.1.0 wrote the
# note itself, under "note".
REVIEWER_ID_KEY, NOTE_CELL_KEY, LETTER_CELL_KEY = "reviewer_id", "note_in_cell", "letter_in_cell"


class ListedDecision(NamedTuple):
    """A decision in an exported list. `reviewer_id` is empty if it is unknown."""

    decision: ReviewerDecision
    reviewer_id: str
    is_note_omitted: bool
    is_letter_omitted: bool


class ExportRecord(NamedTuple):
    """A parsed record. `decision_text` is the exported `decision` cell, used to detect edits."""

    decision_text: str
    identity: ApplicationIdentity
    digest: VersionDigest
    reviewer_decisions: list[ListedDecision]


def append_export_records(
    table: pa.Table, transaction: StoreTransaction, decision_cache: DecisionCache
) -> pa.Table:
    """Return the decision `table` with effective decisions in its cells, and a record column."""
    rows_by_key = decision_cache.rows_by_key
    identities = transaction.applications.load_identities(rows_by_key)
    verdict_cells = table["decision"].to_pylist()
    notes = table["note"].to_pylist()
    local_ids = transaction.log.get_local_reviewer_ids()
    imported_ids = transaction.policies.get_imported_reviewer_ids()
    records: list[str | None] = [None] * len(table)
    cells_by_row = {}
    for version in iter_version_decisions(transaction, rows_by_key):
        row = rows_by_key[version.application_key]
        if verdict_cells[row] and not version.has_version(
            decision_cache.decisions_by_row[row].version_id
        ):
            continue
        # A pending row exports only tombstones, so that a second reviewer stays independent.
        decisions = [
            decision
            for decision in version.decisions_by_slot.values()
            if verdict_cells[row] or not decision.verdict
        ]
        if verdict_cells[row] and len(decisions) > 1 and (cells := _build_outcome_cells(version)):
            cells_by_row[row] = cells
        decision_text = (
            cells_by_row[row]["decision"] if row in cells_by_row else verdict_cells[row] or ""
        )
        shown_decision_id, has_note = None, False
        if row in cells_by_row and (outcome := version.effective_decision):
            shown_decision_id, has_note = outcome.id, bool(outcome.note)
        elif row not in cells_by_row and verdict_cells[row]:
            shown_decision_id, has_note = decision_cache.decisions_by_row[row].id, bool(notes[row])
        if decisions:
            listed = [
                _serialize_reviewer_decision(
                    decision,
                    (imported_ids if decision.id in version.imported_ids else local_ids).get(
                        decision.reviewer
                    ),
                    is_shown=decision.id == shown_decision_id,
                    has_note_cell=has_note and decision.id == shown_decision_id,
                )
                for decision in decisions
            ]
            record = [decision_text, identities[version.application_key], version.digest, listed]
            records[row] = json.dumps(record, separators=(",", ":"))
    return _replace_rows(table, cells_by_row).append_column(
        RECORD_COLUMN, pa.array(records, pa.large_string())
    )


def _serialize_reviewer_decision(
    reviewer_decision: ReviewerDecision,
    reviewer_id: str | None,
    is_shown: bool,
    has_note_cell: bool,
) -> dict[str, Any]:
    implied_values = DEFAULT_BY_KEY | {
        "id": reviewer_decision.id,
        "note": reviewer_decision.note,
        "letter": reviewer_decision.letter,
    }
    fields = {
        name: value
        for name, value in reviewer_decision.to_row().items()
        if implied_values.get(name, ...) != value
    }
    if reviewer_id:
        fields[REVIEWER_ID_KEY] = reviewer_id
    if has_note_cell or reviewer_decision.note:
        fields[NOTE_CELL_KEY] = has_note_cell
    if reviewer_decision.letter:
        fields[LETTER_CELL_KEY] = is_shown
    return fields


def _build_outcome_cells(version_decisions: VersionDecisions) -> dict[str, Any] | None:
    if version_decisions.is_disputed:
        return {
            "decision": DISPUTED_LABEL,
            "reviewer": "; ".join(
                decision.reviewer for decision in version_decisions.reviewer_decisions
            ),
        }
    outcome = version_decisions.effective_decision
    return outcome and {
        "decision": str(outcome.verdict),
        "decision_reasons": "; ".join(outcome.reasons),
        "reviewer": outcome.reviewer,
        "decided_at": datetime.fromtimestamp(outcome.decided_at, UTC),
        BULK_COLUMN: BULK_CELLS[outcome.is_bulk],
        LETTER_COLUMN: outcome.letter,
        "note": outcome.note,
    }


def _replace_rows(table: pa.Table, cells_by_row: Mapping[int, dict[str, Any]]) -> pa.Table:
    rows = sorted(cells_by_row)
    cells = pa.Table.from_pylist([cells_by_row[row] for row in rows], table.schema)
    indices = np.arange(len(table))
    indices[rows] = len(table) + np.arange(len(rows))
    return pc.take(pa.concat_tables([table, cells]), indices)
