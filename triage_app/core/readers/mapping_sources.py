"""Combining the sources of a file's column mapping.

Each header takes its target from the first of these that names it: the label option, the explicit
mapping, a mapping saved for exactly these headers, an export's own mapping, a mapping saved for
similar headers, the model's form, the header's name, and a guess.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from triage_app.core.config import column_mappings
from triage_app.core.readers.columns import (
    INPUT_COLUMNS,
    ITEM_COLUMNS,
    LABEL_COLUMN,
    PASSTHROUGH_TARGET,
    QUESTION_TARGETS,
    TEXT_COLUMNS,
    ColumnMapping,
    compute_effective_mapping,
    has_text_column,
    normalize_header,
    normalize_mapping,
    resolve_application_columns,
)
from triage_app.core.readers.export_mapping import decode_mapping
from triage_app.core.readers.form_schema import convert_schema_to_mapping
from triage_app.core.readers.guessing import guess_mapping
from triage_app.core.readers.options import ReadOptions
from triage_app.core.readers.raw_table import TableReader


@dataclass(frozen=True)
class SavedMatch:
    """The saved mapping that best fits a file. `header_digests` names all that fit, best first."""

    mapping: ColumnMapping = field(default_factory=dict)
    header_digests: tuple[str, ...] = ()
    is_exact: bool = False
    is_complete: bool = False


@dataclass(frozen=True)
class ResolvedMapping:
    """The `mapping` to read a table with.

    added_questions  headers that a known form did not have, and that are read as questions
    guesses          the probable targets of the headers that are still unused
    """

    mapping: ColumnMapping
    added_questions: list[str]
    guesses: ColumnMapping


def compute_header_digest(table_reader: TableReader) -> str:
    """Return a digest of the set of headers, which ignores their order and case."""
    keys = sorted(normalize_header(header) for header in table_reader.raw_headers if header)
    return hashlib.sha256("\n".join(keys).encode()).hexdigest()[:16]


def find_saved_mapping(
    table_readers: Sequence[TableReader], *, ignore_errors: bool = False
) -> SavedMatch:
    """Return the mapping saved for a table's headers, or else for the most similar headers.

    Unless `ignore_errors`, an unreadable mapping for exactly these headers raises `TriageError`.
    """
    readable_mappings = column_mappings.load_readable_mappings()
    load_mapping = readable_mappings.get if ignore_errors else column_mappings.load_mapping
    similarities = {
        digest: (similarity, saved)
        for digest, saved in readable_mappings.items()
        if (
            similarity := max(
                _measure_similarity(saved.mapping, reader.headers) for reader in table_readers
            )
        )
    }
    # The sort is stable, so the most recently saved mapping wins a tie.
    digests = sorted(similarities, key=lambda digest: -similarities[digest][0])
    for digest in map(compute_header_digest, table_readers):
        if (saved := load_mapping(digest)) and saved.mapping:
            all_digests = tuple(dict.fromkeys([digest, *digests]))
            return SavedMatch(saved.mapping, all_digests, True, saved.is_complete)
    if not digests:
        return SavedMatch()
    saved = similarities[digests[0]][1]
    return SavedMatch(saved.mapping, tuple(digests), False, saved.is_complete)


def find_model_mapping(headers: Sequence[str], options: ReadOptions) -> ColumnMapping:
    """Return the mapping of the model's form, if `headers` resemble that form."""
    mapping = convert_schema_to_mapping(options.model_schema) if options.model_schema else {}
    return mapping if _measure_similarity(mapping, headers) else {}


def merge_mappings(headers: Sequence[str], *mappings: ColumnMapping) -> ColumnMapping:
    """Merge `mappings`. An earlier one keeps its headers and its standard columns."""
    merged: ColumnMapping = {}
    for mapping in mappings:
        # The applications and the carts each have an id, perhaps under two names.
        used_columns = {(name, header in headers) for header, name in merged.items()}
        for header, name in normalize_mapping(headers, mapping).items():
            is_present = header in headers
            if not (name in INPUT_COLUMNS and (name, is_present) in used_columns) and (
                is_present or name in ("id", *ITEM_COLUMNS)
            ):
                merged.setdefault(header, name)
    return merged


def resolve_mapping(
    cells: pa.Table, explicit_mapping: ColumnMapping, saved: SavedMatch, options: ReadOptions
) -> ResolvedMapping:
    """Combine every source of the mapping for the table `cells`."""
    headers = cells.column_names
    export_mapping = decode_mapping(cells)
    model_mapping = {} if export_mapping else find_model_mapping(headers, options)
    mapping = merge_mappings(
        headers,
        explicit_mapping,
        saved.mapping if saved.is_exact else {},
        export_mapping,
        {} if export_mapping else _drop_displacing_entries(headers, saved.mapping),
        _drop_displacing_entries(headers, model_mapping),
    )
    guesses = {} if export_mapping else guess_mapping(cells, mapping)
    added_questions = []
    if (saved.is_complete and saved.mapping) or (model_mapping and not saved.mapping):
        added_questions = [header for header in guesses if guesses[header] in QUESTION_TARGETS]
    for header in list(guesses) if options.accept_guesses else added_questions:
        mapping[header] = guesses.pop(header)
    if options.label_header is not None:
        (header,) = normalize_mapping(headers, {options.label_header: PASSTHROUGH_TARGET})
        guesses.pop(header, None)
        target = compute_effective_mapping(headers, mapping).get(header)
        if target not in (None, LABEL_COLUMN, PASSTHROUGH_TARGET):
            mapping[header] = PASSTHROUGH_TARGET
    return ResolvedMapping(mapping, added_questions, guesses)


def _drop_displacing_entries(headers: Sequence[str], mapping: ColumnMapping) -> ColumnMapping:
    """Remove entries whose standard column the file has under its standard name."""
    mapping = normalize_mapping(headers, mapping)
    named_columns = {
        name
        for name, header in resolve_application_columns(headers, {}).items()
        if header not in mapping and name not in ITEM_COLUMNS
    }
    return {
        header: name
        for header, name in mapping.items()
        if name not in named_columns or header not in headers
    }


def _measure_similarity(mapping: ColumnMapping, headers: Sequence[str]) -> float:
    """Return the Jaccard index of the two sets of headers, or 0 if they are of different forms.

    Forms often share a time, a name and a title, so half of the answers must be present too.
    """
    keys = set(map(normalize_header, headers))
    shared_count = sum(normalize_header(header) in keys for header in mapping)
    has_answer = [
        normalize_header(header) in keys
        for header, name in mapping.items()
        if name in (*QUESTION_TARGETS, *TEXT_COLUMNS[1:])
    ]
    if (
        2 * shared_count <= len(mapping)
        or 2 * sum(has_answer) < len(has_answer)
        or not has_text_column(resolve_application_columns(headers, mapping))
    ):
        return 0
    return shared_count / (len(keys) + len(mapping) - shared_count)
