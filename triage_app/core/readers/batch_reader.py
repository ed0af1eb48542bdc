"""Reading a file of applications and its carts into a batch."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from triage_app.core.arrow_utils import release_unused_memory
from triage_app.core.formatting import format_count, quote_excerpt
from triage_app.core.programme import detect_programme
from triage_app.core.readers import limits
from triage_app.core.readers.applications import (
    drop_non_application_rows,
    group_item_rows,
    parse_application_ids,
    parse_application_values,
    report_mojibake,
)
from triage_app.core.readers.cart_codec import decode_cart_lines
from triage_app.core.readers.cart_locator import CartLocator
from triage_app.core.readers.carts import parse_cart_lines
from triage_app.core.readers.cell_faults import report_damaged_cells
from triage_app.core.readers.columns import (
    CART_LINES_COLUMN,
    CART_TEXT_COLUMN,
    EXTRA_TARGETS,
    ITEM_COLUMNS,
    LABEL_COLUMN,
    MAPPING_COLUMN,
    QUESTION_TARGETS,
    TITLE_COLUMN,
    ColumnMapping,
    NoTextColumnError,
    create_missing_column_error,
    has_text_column,
    list_text_columns,
    normalize_header,
    resolve_application_columns,
    resolve_cart_columns,
)
from triage_app.core.readers.diagnostics import ParseWarning
from triage_app.core.readers.form_schema import build_schema, find_numeric_keys, get_target
from triage_app.core.readers.formats import open_table_file
from triage_app.core.readers.mapping_sources import (
    ResolvedMapping,
    SavedMatch,
    find_model_mapping,
    find_saved_mapping,
    resolve_mapping,
)
from triage_app.core.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from triage_app.core.readers.preview import contains_applications, select_table
from triage_app.core.readers.raw_table import RawTable, TableReader
from triage_app.core.readers.text_fields import clean_text_in_background
from triage_app.core.readers.values import to_dataframe, to_series
from triage_model.array_types import IntArray
from triage_model.data.batch import Batch
from triage_model.data.missing_text import mask_missing_text
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress


@dataclass(frozen=True, eq=False)
class LoadedBatch:
    """A batch with its provenance and parse warnings.

    `resources_path` is the file that supplied the cart lines; it equals `path` for a workbook, a
    zip or a table with one row per item. `source_table` has the input's columns as text and
    `source_row_numbers` their spreadsheet row numbers; both are aligned with `batch`. Unless
    `has_ids`, the row numbers are the ids. `headers_by_column` maps each standard column to its
    input header, as well as each question and extra column, by key. `mapping_suggestions` maps
    unused headers to their probable columns.
    """

    path: Path
    resources_path: Path | None
    batch: Batch
    source_table: pd.DataFrame
    warnings: tuple[ParseWarning, ...]
    has_ids: bool
    source_row_numbers: IntArray
    label_column: str | None
    headers_by_column: dict[str, str] = field(default_factory=dict)
    mapping_suggestions: ColumnMapping = field(default_factory=dict)
    has_saved_mapping: bool = False
    guessed_encodings: dict[str, str] = field(default_factory=dict)  # label by file name

    @property
    def mapping(self) -> ColumnMapping:
        """The target of each header that was read, which reads the file in the same way again."""
        return {
            header: get_target(name, self.batch.schema)
            for name, header in self.headers_by_column.items()
        }

    @property
    def summary(self) -> str:
        no_cart_count = int((~self.batch.has_cart).sum())
        cart_phrases = {0: "all with a cart", len(self.batch): "none with a cart"}
        cart_phrase = cart_phrases.get(no_cart_count, f"{no_cart_count:,} without a cart")
        cart_phrase = f"{cart_phrase}, " if detect_programme(self.batch).has_carts else ""
        warning_count = sum(warning.count for warning in self.warnings)
        mapping_phrase = " with your remembered column mapping" if self.has_saved_mapping else ""
        return (
            f"Read {format_count(len(self.batch), 'application')}{mapping_phrase}, "
            f"{cart_phrase}and found "
            f"{format_count(warning_count, 'problem') if warning_count else 'no problems'}."
        ) + "".join(
            f" The encoding of {file_name} was guessed: {label}."
            for file_name, label in self.guessed_encodings.items()
        )

    def find_row(self, source_id: str) -> int:
        """Return the row index of `source_id`. Raises `TriageError` if absent or repeated."""
        matching_rows = np.flatnonzero(self.batch.applications["id"] == source_id.strip())
        if len(matching_rows) == 0:
            raise TriageError(f"{self.path.name} has no application with the id “{source_id}”.")
        if len(matching_rows) > 1:
            first, second = self.source_row_numbers[matching_rows[:2]]
            raise TriageError(
                f"{self.path.name} has the id “{source_id}” in rows {first} and {second}."
            )
        return int(matching_rows[0])

    def check_questions_are_mapped(self) -> None:
        """Raise `NoTextColumnError` for a form of which only the title has a standard name."""
        if list_text_columns(self.headers_by_column) == [TITLE_COLUMN] and any(
            target in QUESTION_TARGETS for target in self.mapping_suggestions.values()
        ):
            raise NoTextColumnError(
                f"{self.path.name} has questions that are not matched yet: match its columns."
            )

    def check_not_source(self, path: Path) -> None:
        """Raise `TriageError` if `path` is a file that the batch was read from."""
        for source in (self.path, self.resources_path):
            if source and source.exists() and path.exists() and path.samefile(source):
                raise TriageError(
                    f"{path} is a file that this batch was read from: choose another name."
                )


def read_batch(
    path: Path,
    resources_path: Path | None = None,
    *,
    mapping: ColumnMapping | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    progress: Progress = NULL_PROGRESS,
) -> LoadedBatch:
    """Read the applications in `path`.

    Carts come from `resources_path`, or else from `path` itself, or else from a sibling file.
    `mapping` overrides the other sources in `mapping_sources`.
    """
    progress.report_stage(f"Reading {path.name}", 0)
    resources_path = None if resources_path == path else resources_path
    with open_table_file(path, options.file_options) as opened_file:
        saved = find_saved_mapping(opened_file.table_readers)
        table_reader = select_table(opened_file.table_readers, mapping or {}, saved, options)
        opened_file.table_readers.remove(table_reader)
        table, resolved, headers_by_column = _read_applications(
            table_reader, mapping or {}, saved, options, progress.create_subrange(0, 0.45)
        )
        merged_mapping = resolved.mapping
        lines, lines_path = None, None
        if headers_by_column.keys() & ITEM_COLUMNS:
            item_table = table
            table, application_rows = group_item_rows(item_table, headers_by_column)
            if not resources_path:
                lines, lines_path = (
                    parse_cart_lines(item_table, headers_by_column, application_rows),
                    path,
                )
            del item_table
        elif (
            headers_by_column.keys() >= {CART_TEXT_COLUMN, CART_LINES_COLUMN} and not resources_path
        ):
            lines, lines_path = decode_cart_lines(table, headers_by_column), path
        ids = parse_application_ids(table, headers_by_column.get("id"))
        cart_locator = CartLocator(
            ids, headers_by_column.get("id"), merged_mapping, progress.create_subrange(0.55, 0.8)
        )
        with clean_text_in_background(table, headers_by_column) as wait_for_text:
            values, extras = parse_application_values(
                table, headers_by_column, merged_mapping, progress.create_subrange(0.45, 0.55)
            )
            if resources_path:
                cart_options = options.file_options and replace(options.file_options, sheets=())
                with open_table_file(resources_path, cart_options) as resources_file:
                    lines, lines_path = (
                        cart_locator.read_from_file(resources_file, resources_path),
                        resources_path,
                    )
            elif lines is None:
                lines, lines_path = cart_locator.find_and_read(opened_file, path)
            text = wait_for_text(progress.create_subrange(0.8, 0.9))
        for other_reader in opened_file.table_readers:
            if contains_applications(other_reader, merged_mapping):
                table.warning_log.add_warning(
                    "{} also holds applications, which were not read", value=other_reader.name
                )
    for header in mapping or {}:
        if normalize_header(header) not in map(
            normalize_header, [*table_reader.headers, *cart_locator.headers]
        ):
            raise create_missing_column_error(table_reader.name, header)
    suggestions = _report_mapping_suggestions(table, resolved, has_lines=lines is not None)

    progress.report_stage("Adding up the carts", 0.9)
    release_unused_memory()  # peak memory use follows, in aggregating the carts
    schema, carried_headers = build_schema(
        table.cells.column_names,
        headers_by_column,
        merged_mapping,
        find_numeric_keys(values, extras),
        has_cart_lines=lines is not None,
    )
    carried = [to_series(table[header]).rename(key) for key, header in carried_headers.items()]
    applications = pd.concat([to_series(ids).rename("id"), text, values, *carried], axis=1)
    batch = Batch.from_frames(applications, lines, extras, schema)
    for row_number in table.row_numbers[mask_missing_text(batch)].tolist():
        table.warning_log.add_warning(
            "the application has no written answer, so it is ranked last", row_number
        )
    loaded_batch = LoadedBatch(
        path,
        lines_path,
        batch,
        to_dataframe(table.cells),
        (*table.warning_log.list_warnings(), *opened_file.warnings, *cart_locator.warnings),
        has_ids="id" in headers_by_column,
        source_row_numbers=table.row_numbers,
        label_column=headers_by_column.get(LABEL_COLUMN),
        headers_by_column=headers_by_column,
        mapping_suggestions=suggestions,
        has_saved_mapping=bool(saved.mapping),
        guessed_encodings={
            reader.name: reader.guessed_encoding
            for reader in (table_reader, cart_locator.table_reader)
            if reader and reader.guessed_encoding
        },
    )
    progress.report_stage("Adding up the carts", 1)
    return loaded_batch


def _read_applications(
    table_reader: TableReader,
    explicit_mapping: ColumnMapping,
    saved: SavedMatch,
    options: ReadOptions,
    progress: Progress,
) -> tuple[RawTable, ResolvedMapping, dict[str, str]]:
    """Return the table's rows, its mapping and the header of each resolved column."""
    headers = table_reader.headers
    known_mapping = find_model_mapping(headers, options) | saved.mapping | explicit_mapping
    # Refuse before reading the rows, unless they may reveal a mapping.
    if not (
        options.accept_guesses
        or MAPPING_COLUMN in headers
        or has_text_column(resolve_application_columns(headers, known_mapping))
    ):
        raise _create_no_text_error(table_reader)
    table = table_reader.read_table(limits.MAX_APPLICATION_ROWS, progress)
    resolved = resolve_mapping(table.cells, explicit_mapping, saved, options)
    columns = resolve_application_columns(
        table.cells.column_names, resolved.mapping, table.warning_log
    )
    if not has_text_column(columns):
        raise _create_no_text_error(table_reader)
    table = drop_non_application_rows(table, columns)
    if not len(table):
        if row_warnings := [
            warning for warning in table.warning_log.list_warnings() if warning.row
        ]:
            raise TriageError(f"No application could be read from {row_warnings[0]}")
        raise TriageError(f"{table_reader.name} has a header but no applications below it.")
    report_mojibake(table, columns)
    report_damaged_cells(table, columns)
    return table, resolved, columns


def _report_mapping_suggestions(
    table: RawTable, resolved: ResolvedMapping, has_lines: bool
) -> ColumnMapping:
    """Report added questions, and return the guesses of questions and standard columns."""
    for header in resolved.added_questions:
        table.warning_log.add_warning(
            "it is new to this form, and is read as a question", None, header
        )
    suggestions = {
        header: name
        for header, name in resolved.guesses.items()
        if name not in EXTRA_TARGETS
        and not (has_lines and name.startswith("resource_"))  # cart lines supersede a summary
    }
    for header, name in suggestions.items():
        advice = (
            "map it to text if it is a question"
            if name in QUESTION_TARGETS
            else f"rename or map it if it is {name}"
        )
        table.warning_log.add_warning(f"it is not used: {advice}", None, header)
    return suggestions


def _create_no_text_error(table_reader: TableReader) -> TriageError:
    cart_columns = resolve_cart_columns(table_reader.headers, {})
    if "price" in cart_columns and len(table_reader.headers) <= len(cart_columns) + (
        "quantity" in cart_columns
    ):
        return TriageError(
            f"{table_reader.name} is a resources file, with the items in carts: "
            "open the file of applications that goes with it."
        )
    header_list = ", ".join(map(quote_excerpt, table_reader.headers[:5])) + (
        ", …" if len(table_reader.headers) > 5 else ""
    )
    return NoTextColumnError(
        f"{table_reader.name} has no column of text to score, "
        "such as project_title or project_essay_2: "
        f"match its columns ({header_list}) in the window, or add --guess or --map."
    )
