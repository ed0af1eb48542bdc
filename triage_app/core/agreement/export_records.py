"""Parses the records of an exported list, and matches them to the rows of a batch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ConfigDict, TypeAdapter

from triage_app.core.formatting import quote_excerpt
from triage_app.core.letters import LETTER_COLUMN
from triage_app.core.readers import LoadedBatch, limits
from triage_app.core.readers.columns import RECORD_COLUMN, normalize_header
from triage_app.core.readers.formats import open_table_file
from triage_app.core.readers.review_columns import NOTE
from triage_app.core.review.decision_history import FIELD_BY_KEY, ReviewerDecision
from triage_app.core.review.export_record import (
    LETTER_CELL_KEY,
    NOTE_CELL_KEY,
    REVIEWER_ID_KEY,
    ExportRecord,
    ListedDecision,
)
from triage_app.core.review.identity import (
    BatchIdentities,
    MatchCandidate,
    match_candidates,
    strip_leading_zeros,
)
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.types import ApplicationIdentity, sanitize_text
from triage_model.errors import TriageError
from triage_model.progress import Progress

_FINITE_CONFIG = ConfigDict(allow_inf_nan=False)
_RECORD_ADAPTER = TypeAdapter(
    tuple[str, ApplicationIdentity, VersionDigest, list[dict[str, Any]]], config=_FINITE_CONFIG
)
_DECISION_ADAPTER = TypeAdapter(ReviewerDecision, config=_FINITE_CONFIG)
_MAX_TIMESTAMP_SECONDS = 2**33  # seconds: the year 2242
_REEXPORT_HINT = "export the list from Triage again, with its decisions"


def read_export_records(path: Path, progress: Progress) -> dict[int, ExportRecord]:
    """Return the records by spreadsheet row number. One invalid row rejects the whole file."""
    with open_table_file(path) as opened_file:
        sheet = max(
            opened_file.table_readers,
            key=lambda reader: (
                normalize_header(RECORD_COLUMN) in map(normalize_header, reader.headers)
            ),
        )
        headers = {normalize_header(header): header for header in reversed(sheet.headers)}
        for name in (RECORD_COLUMN, "decision"):
            if normalize_header(name) not in headers:
                raise TriageError(f"{sheet.name} has no {name} column: {_REEXPORT_HINT}.")
        table = sheet.read_all_rows(limits.MAX_APPLICATION_ROWS, progress)
    if row_warnings := [
        warning for warning in table.warning_log.list_warnings() if not warning.column
    ]:
        raise TriageError(f"Nothing was imported, because of {row_warnings[0]}")
    records = {}
    cells = (
        table[headers[normalize_header(name)]].to_pylist() for name in ("decision", RECORD_COLUMN)
    )
    texts = (
        table[headers[key]].to_pylist() if key in headers else [""] * len(table)
        for key in (NOTE, normalize_header(LETTER_COLUMN))
    )
    for row, note, letter, decision, cell in zip(
        table.row_numbers.tolist(), *texts, *cells, strict=True
    ):
        progress.raise_if_cancelled()
        if cell.strip():
            try:
                records[row] = _parse_record(cell, note, letter)
            except (ValueError, RecursionError):
                location = f"{sheet.name}, row {row}, column {RECORD_COLUMN}"
                raise TriageError(f"{location}: the cell is damaged; {_REEXPORT_HINT}.") from None
        if normalize_header(decision) != normalize_header(
            records[row].decision_text if row in records else ""
        ):
            raise TriageError(
                f"{sheet.name}, row {row}, column decision: {quote_excerpt(decision)} "
                "is not what was decided in Triage; decide it there, and export the list again."
            )
    if not records:
        raise TriageError(f"{sheet.name} has no decisions in it.")
    return records


def match_records_to_rows(
    loaded_batch: LoadedBatch,
    records_per_file: Sequence[dict[int, ExportRecord]],
    progress: Progress,
) -> list[dict[int, int]]:
    """For each file, map row numbers to batch row indices, omitting rows whose content differs."""
    identities = BatchIdentities(loaded_batch)
    candidates_per_file = [
        [
            MatchCandidate(str(row), record.identity, record.digest.text_digest)
            for row, record in records.items()
        ]
        for records in records_per_file
    ]
    all_candidates = [candidate for candidates in candidates_per_file for candidate in candidates]
    ids = strip_leading_zeros(
        pa.array([candidate.identity.source_id for candidate in all_candidates], pa.large_string())
    )
    is_candidate_row = np.array(pc.is_in(identities.normalized_ids, ids))
    if not (
        identities.has_id.all() and all(candidate.identity.has_id for candidate in all_candidates)
    ):
        is_candidate_row |= identities.match_title_or_time(all_candidates)
    is_candidate_row |= identities.find_rounding_candidates(all_candidates)
    rows, digests, row_candidates = np.flatnonzero(is_candidate_row), {}, []
    for row, content in zip(
        rows.tolist(), iter_contents(loaded_batch.batch, rows, progress), strict=True
    ):
        digests[row] = VersionDigest.from_content(content)
        row_candidates.append(identities.build_candidate(row, content, digests[row].text_digest))
    return [
        {
            int(record_candidate.row_or_key): int(row_candidate.row_or_key)
            for row_candidate, record_candidate in match_candidates(
                row_candidates, candidates, is_same_series=True
            )
            if digests[int(row_candidate.row_or_key)].is_compatible_with(
                records[int(record_candidate.row_or_key)].digest
            )
        }
        for records, candidates in zip(records_per_file, candidates_per_file, strict=True)
    ]


def _parse_record(cell: str, note: str, letter: str) -> ExportRecord:
    decision_text, identity, digest, decisions = _RECORD_ADAPTER.validate_python(json.loads(cell))
    return ExportRecord(
        decision_text,
        identity,
        digest,
        [_parse_listed_decision(fields, note, letter) for fields in decisions],
    )


def _parse_listed_decision(
    fields: dict[str, Any], note_cell: str, letter_cell: str
) -> ListedDecision:
    reviewer_id = sanitize_text(str(fields.pop(REVIEWER_ID_KEY, "")))
    is_note_in_cell = fields.pop(NOTE_CELL_KEY, None)
    if is_note_in_cell:
        fields["note"] = note_cell
    is_letter_in_cell = fields.pop(LETTER_CELL_KEY, None)
    if is_letter_in_cell:
        fields["letter"] = letter_cell
    values_by_field = {FIELD_BY_KEY.get(name, name): value for name, value in fields.items()}
    decision = _validate_reviewer_decision(_DECISION_ADAPTER.validate_python(values_by_field))
    return ListedDecision(
        decision,
        reviewer_id,
        is_note_in_cell is not None and not decision.note,
        is_letter_in_cell is not None and not decision.letter,
    )


def _validate_reviewer_decision(reviewer_decision: ReviewerDecision) -> ReviewerDecision:
    times = (reviewer_decision.updated_at, reviewer_decision.decided_at)
    if not (
        0 <= (reviewer_decision.score or 0) <= 1
        and all(0 <= timestamp < _MAX_TIMESTAMP_SECONDS for timestamp in times)
    ):
        raise ValueError("score or timestamp is out of range")
    return reviewer_decision._replace(
        reviewer=sanitize_text(reviewer_decision.reviewer),
        reasons=tuple(map(sanitize_text, reviewer_decision.reasons)),
        note=sanitize_text(reviewer_decision.note),
        letter=sanitize_text(reviewer_decision.letter),
        model_name=sanitize_text(reviewer_decision.model_name),
    )
