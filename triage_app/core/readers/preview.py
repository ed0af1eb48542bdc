"""Selecting the applications table in a file, and previewing its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from triage_app.core.config import column_mappings
from triage_app.core.config.file_options import FileOptions
from triage_app.core.readers import limits
from triage_app.core.readers.columns import (
    PASSTHROUGH_TARGET,
    TEXT_COLUMNS,
    TEXT_TARGET,
    ColumnMapping,
    compute_effective_mapping,
    guess_column,
    has_text_column,
    list_export_headers,
    normalize_mapping,
    resolve_application_columns,
    resolve_cart_columns,
    validate_mapping,
)
from triage_app.core.readers.form_schema import convert_schema_to_mapping
from triage_app.core.readers.formats import open_table_file
from triage_app.core.readers.guessing import infer_question_target
from triage_app.core.readers.mapping_sources import (
    SavedMatch,
    compute_header_digest,
    find_saved_mapping,
    resolve_mapping,
)
from triage_app.core.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from triage_app.core.readers.raw_table import TableReader, is_blank
from triage_model.progress import NULL_PROGRESS

PREVIEW_ROWS = 20


@dataclass(frozen=True)
class TableSource:
    """Where a table was found in its file, and how its text was decoded.

    `options` are those in effect. `guessed_encoding` is a label, and None unless it was guessed.
    """

    options: FileOptions
    sheet_names: tuple[str, ...]
    hidden_sheets: tuple[str, ...]
    read_sheets: tuple[str, ...]
    encoding: str | None
    guessed_encoding: str | None


@dataclass(frozen=True)
class FilePreview:
    """The headers and first rows of a file, for choosing a column mapping.

    effective_mapping  the current target of every header
    suggested_mapping  the same, with a guessed target for unused headers
    explicit_mapping   the entries that no name implies, which may name a resources file's headers
    header_digest      identifies the set of headers, in any order; see `config.column_mappings`
    saved_digests      the digests of the saved mappings that fit these headers
    optional_headers   the headers of empty columns, and those that an export added
    """

    headers: tuple[str, ...]
    sample_rows: tuple[tuple[str, ...], ...]
    effective_mapping: ColumnMapping
    suggested_mapping: ColumnMapping
    explicit_mapping: ColumnMapping
    header_digest: str
    saved_digests: tuple[str, ...]
    optional_headers: frozenset[str]
    source: TableSource

    def complete_mapping(self, targets: ColumnMapping) -> ColumnMapping:
        """Return the mapping to apply or save, given the chosen `targets` of all headers.

        An unused empty column is left out, so that it is guessed once it has values.
        """
        return self.explicit_mapping | {
            header: target
            for header, target in targets.items()
            if header not in self.optional_headers
            or {target, self.suggested_mapping[header]} != {PASSTHROUGH_TARGET}
        }

    def delete_saved_mappings(self) -> bool:
        """Delete every saved mapping that fits these headers, and return whether one existed."""
        digests = {self.header_digest, *self.saved_digests}
        return sum(map(column_mappings.delete_mapping, digests)) > 0


def read_file_preview(
    path: Path,
    mapping: ColumnMapping | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    use_saved_mapping: bool = True,
) -> FilePreview:
    """Read the first rows of `path`. `mapping` overrides entries of the saved mapping."""
    with open_table_file(path, options.file_options) as opened_file:
        saved = find_saved_mapping(opened_file.table_readers, ignore_errors=not use_saved_mapping)
        if not use_saved_mapping:
            saved = replace(saved, mapping={})
        reader = select_table(opened_file.table_readers, mapping or {}, saved, options)
        cells = reader.read_table(
            limits.MAX_APPLICATION_ROWS, NULL_PROGRESS, first_block_only=True
        ).cells
    headers = cells.column_names
    resolved = resolve_mapping(cells, mapping or {}, saved, options)
    effective_mapping = {
        header: infer_question_target(header) if target == TEXT_TARGET else target
        for header, target in compute_effective_mapping(headers, resolved.mapping).items()
    }
    empty_headers = [header for header in headers if is_blank(cells[header]).all()]
    return FilePreview(
        tuple(headers),
        tuple(tuple(row.values()) for row in cells.slice(0, PREVIEW_ROWS).to_pylist()),
        effective_mapping,
        effective_mapping | resolved.guesses,
        resolved.mapping,
        compute_header_digest(reader),
        saved.header_digests,
        frozenset([*empty_headers, *list_export_headers(headers)]),
        TableSource(
            opened_file.options,
            tuple(opened_file.sheet_names),
            tuple(opened_file.hidden_sheet_names),
            reader.sheet_names,
            reader.encoding,
            reader.guessed_encoding,
        ),
    )


def select_table(
    table_readers: Sequence[TableReader],
    explicit_mapping: ColumnMapping,
    saved: SavedMatch,
    options: ReadOptions,
) -> TableReader:
    """Return the applications table. Raises `TriageError` if `explicit_mapping` is invalid."""
    model_mapping = convert_schema_to_mapping(options.model_schema) if options.model_schema else {}
    reader = _select_applications_table(
        table_readers, model_mapping | saved.mapping | explicit_mapping
    )
    validate_mapping(
        normalize_mapping(reader.headers, explicit_mapping), reader.headers, reader.name
    )
    return reader


def contains_applications(table_reader: TableReader, mapping: ColumnMapping) -> bool:
    """Return whether the table has a text column, ignoring item columns beside a price."""
    cart_columns = resolve_cart_columns(table_reader.headers, mapping)
    other_headers = [
        header
        for header in table_reader.headers
        if "price" not in cart_columns or header not in cart_columns.values()
    ]
    return has_text_column(resolve_application_columns(other_headers, mapping))


def _select_applications_table(
    table_readers: Sequence[TableReader], mapping: ColumnMapping
) -> TableReader:
    """Return the first table with a text column, or else the one most likely to have one."""

    def rank_table(reader: TableReader) -> tuple[int, ...]:
        if contains_applications(reader, mapping):
            return (True,)
        has_price = "price" in resolve_cart_columns(reader.headers, mapping)
        return (
            False,
            not has_price,
            any(guess_column(header, TEXT_COLUMNS) for header in reader.headers),
            len(reader.headers),
        )

    return max(table_readers, key=rank_table)
