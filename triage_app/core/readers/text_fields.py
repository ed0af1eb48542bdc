"""Conversion of a table's text columns to the text fields of a batch."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_app.core.readers.columns import CART_TEXT_COLUMN, ESSAY_COLUMNS, list_text_columns
from triage_app.core.readers.raw_table import TEXT_TYPE, RawTable, find_blank_rows
from triage_app.core.readers.text import clear_non_answers
from triage_app.core.readers.values import to_dataframe
from triage_model.array_types import BoolArray
from triage_model.data.schema import QUESTION_PREFIX
from triage_model.data.text_cleaning import (
    clean_text,
    contains_byte,
    contains_escapes,
    contains_joiners,
    copy_to_system_pool,
    find_markup,
    normalize_text,
)
from triage_model.data.verbatim import VERBATIM_PREFIX
from triage_model.progress import Progress

TEXT_CLEANING_THREAD_COUNT = 2


@contextmanager
def clean_text_in_background(
    table: RawTable, headers_by_column: dict[str, str]
) -> Iterator[Callable[[Progress], pd.DataFrame]]:
    """Clean the text fields in a thread pool, and yield a function that waits for the result."""
    names = [
        name
        for name in (*list_text_columns(headers_by_column), CART_TEXT_COLUMN)
        if name in headers_by_column
    ]
    texts = pa.table([table[headers_by_column[name]] for name in names], names)
    pool = ThreadPoolExecutor(TEXT_CLEANING_THREAD_COUNT)  # Arrow releases the GIL
    has_escapes = any(
        contains_escapes(cells) for column in texts.columns for cells in column.chunks
    )
    futures = [pool.submit(_build_text_fields, chunk, has_escapes) for chunk in texts.to_batches()]

    def wait_for_text(progress: Progress) -> pd.DataFrame:
        for completed_count, future in enumerate(futures):
            progress.report_stage("Reading the essays", completed_count / len(futures))
            future.result()
        fields = pa.concat_tables(
            [future.result() for future in futures], promote_options="default"
        )
        columns = [cells.fill_null("") if cells.null_count else cells for cells in fields.columns]
        return to_dataframe(pa.table(columns, fields.column_names))

    try:
        yield wait_for_text
    finally:
        pool.shutdown(cancel_futures=True)


def _build_text_fields(chunk: pa.RecordBatch, has_escapes: bool) -> pa.Table:
    """Return the cleaned fields, and the verbatim text of those that differ from it."""
    verbatim_fields = fields = _build_answers(chunk, partial(normalize_text, keep_joiners=True))
    if any(
        _needs_cleaning(chunk[name], has_escapes)
        for name in chunk.column_names
        if name != CART_TEXT_COLUMN
    ):
        fields = _build_answers(chunk, partial(clean_text, decode_escapes=has_escapes))
        for key, verbatim in verbatim_fields.items():
            if not verbatim.equals(fields[key]):
                is_changed = pc.not_equal(verbatim, fields[key])
                fields[VERBATIM_PREFIX + key] = pc.if_else(is_changed, verbatim, "")
    # An item without a description is an empty line.
    cart = normalize_text(_get_column(chunk, CART_TEXT_COLUMN), keep_outer_lines=True)
    return pa.table(fields | {"cart": cart})


def _needs_cleaning(cells: pa.Array, has_escapes: bool) -> bool:
    has_typed_backslash = not has_escapes and contains_byte(cells, b"\\")
    return (
        has_typed_backslash or contains_joiners(cells) or bool(pc.any(find_markup(cells)).as_py())
    )


def _build_answers(
    chunk: pa.RecordBatch, clean_cells: Callable[[pa.Array], pa.Array]
) -> dict[str, pa.Array]:
    def clean_column(name: str) -> pa.Array:
        cells = _get_column(chunk, name)
        return clean_cells(cells) if name in chunk.column_names else cells

    students, project, third, fourth = map(clean_column, ESSAY_COLUMNS)
    third, fourth = clear_non_answers(third), clear_non_answers(fourth)
    has_four_essays = ~find_blank_rows([third, fourth], len(chunk))
    if has_four_essays.any():
        students, project = (
            _replace_with_joined_parts(students, has_four_essays, students, project),
            _replace_with_joined_parts(project, has_four_essays, third, fourth),
        )
    return {
        "title": clean_column("project_title"),
        "students": students,
        "project": project,
        "summary": clean_column("project_resource_summary"),
        **{key: clean_column(key) for key in chunk.column_names if key.startswith(QUESTION_PREFIX)},
    }


def _get_column(chunk: pa.RecordBatch, name: str) -> pa.Array:
    if name in chunk.column_names:
        return chunk[name]
    return pa.repeat(pa.scalar("", TEXT_TYPE), len(chunk))


def _replace_with_joined_parts(text: pa.Array, mask: BoolArray, *parts: pa.Array) -> pa.Array:
    # Join with a space: line breaks are a feature, and the applicant typed none here.
    space = pa.scalar(" ", TEXT_TYPE)
    joined = pc.binary_join_element_wise(*(part.filter(mask) for part in parts), space)
    return copy_to_system_pool(pc.replace_with_mask(text, mask, pc.utf8_trim_whitespace(joined)))
