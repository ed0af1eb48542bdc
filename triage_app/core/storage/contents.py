"""Conversion between batch rows and their JSON representation in the store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from triage_app.core.form_fields import get_titles
from triage_model.array_types import IntArray
from triage_model.data.adaptation import merge_schemas
from triage_model.data.batch import CATEGORY_COLUMNS, EXTRA_PREFIX, NUMBER_COLUMNS, Batch
from triage_model.data.schema import DEFAULT_SCHEMA, ColumnKind, FormSchema
from triage_model.data.verbatim import VERBATIM_PREFIX
from triage_model.progress import NULL_PROGRESS, Progress

# The columns of `Batch.applications`, with `submitted` in Unix seconds and None for a missing
# value; `lines`, a list of (description, quantity, price); and `extra_numbers` by column name.
# Carried columns are omitted. A form other than the default has its schema, as JSON text, in
# `SCHEMA_KEY`, its title in `title`, and empty text for the other default questions that it lacks.
ApplicationContent = dict[str, Any]

SCHEMA_KEY = "form"
LINE_COLUMNS = ["description", "quantity", "price"]
BLOCK_ROWS = 4096
TEXT_KEYS = frozenset({"id", *DEFAULT_SCHEMA.text_keys, *CATEGORY_COLUMNS})
REQUIRED_KEYS = TEXT_KEYS | {*NUMBER_COLUMNS, "submitted", "lines", "extra_numbers"}
MAX_LINE_NUMBER = 1e15  # the readers' limit for a quantity or price
MAX_NUMBER = 1e36  # keeps cart totals within float32
_SCHEMA_ADAPTER = TypeAdapter(FormSchema)


def iter_contents(
    batch: Batch, rows: IntArray, progress: Progress = NULL_PROGRESS
) -> Iterator[ApplicationContent]:
    """Yield the content of each of `rows`, which must be ascending row indices."""
    # Work in blocks: taking scattered rows from a whole column would first copy all its text.
    for block in np.split(rows, np.flatnonzero(np.diff(rows // BLOCK_ROWS)) + 1):
        if len(block):
            progress.report_stage("Going through the applications", block[0] / len(batch))
            span = batch.take_rows(np.arange(block[0], block[-1] + 1))
            yield from _serialize_rows(
                span if len(span) == len(block) else span.take_rows(block - block[0])
            )


def get_content_schema(content: ApplicationContent) -> FormSchema:
    return _parse_schema(content[SCHEMA_KEY]) if SCHEMA_KEY in content else DEFAULT_SCHEMA


def get_answers(content: ApplicationContent) -> dict[str, str]:
    """Return the answer to each question of the content's form, by key."""
    return {key: content[key] for key in get_content_schema(content).question_keys}


def build_batch_from_contents(contents: Sequence[ApplicationContent]) -> Batch:
    """Return a batch with one row per item of `contents`; the inverse of `iter_contents`.

    Its schema has the questions and columns of all their forms.
    """
    schemas = {content.get(SCHEMA_KEY): get_content_schema(content) for content in contents}
    schema = merge_schemas(list(schemas.values()) or [DEFAULT_SCHEMA])
    absent_keys = {
        text: {SCHEMA_KEY, *DEFAULT_SCHEMA.question_keys} - set(form.question_keys)
        for text, form in schemas.items()
    }
    rows = [
        {key: content[key] for key in content if key not in absent_keys[content[SCHEMA_KEY]]}
        if SCHEMA_KEY in content
        else content
        for content in contents
    ]
    table = pd.DataFrame(rows or {"id": [], "submitted": [], "lines": [], "extra_numbers": []})
    lines = [(row, *line) for row, cart in enumerate(table.pop("lines")) for line in cart]
    extra_numbers = pd.DataFrame(list(table.pop("extra_numbers")), table.index, dtype=float)
    table["submitted"] = table["submitted"].to_numpy(float).astype("datetime64[s]")
    for name in table.columns:
        if name == "id" or name.startswith((EXTRA_PREFIX, VERBATIM_PREFIX)):
            table[name] = table[name].fillna("").astype("str")
    return Batch.from_frames(
        table, pd.DataFrame(lines, columns=["row", *LINE_COLUMNS]), extra_numbers, schema
    )


def is_valid_content(content: object) -> bool:
    """Return whether `content` has the required keys and types.

    A format 1 team server accepted any JSON, which may remain on the server and in replicas.
    """
    return (
        isinstance(content, dict)
        and content.keys() >= REQUIRED_KEYS
        and all(_is_valid_field(key, value) for key, value in content.items())
        and _matches_schema(content)
    )


@lru_cache(64)
def _parse_schema(text: str) -> FormSchema:
    return _SCHEMA_ADAPTER.validate_json(text)


def _matches_schema(content: ApplicationContent) -> bool:
    try:
        keys = get_content_schema(content).question_keys
    except ValueError:
        return False
    return all(isinstance(content.get(key), str) for key in keys)


def _is_valid_field(key: str, value: Any) -> bool:
    if key == "extra_numbers":
        return isinstance(value, dict) and all(map(_is_number, value.values()))
    if key in TEXT_KEYS or key == SCHEMA_KEY or key.startswith(EXTRA_PREFIX):
        return isinstance(value, str)
    if key == "lines":
        return isinstance(value, list) and all(map(_is_valid_line, value))
    if key == "submitted":  # about the years 1 to 9999
        return value is None or (_is_number(value) and -7e10 < value < 2.6e11)
    return _is_number(value) or (key not in NUMBER_COLUMNS and isinstance(value, str | bool))


def _is_valid_line(line: object) -> bool:
    match line:
        case [str(), quantity, price]:
            return _is_number(quantity, MAX_LINE_NUMBER) and _is_number(price, MAX_LINE_NUMBER)
    return False


def _is_number(value: Any, limit: float = MAX_NUMBER) -> bool:
    """Return whether `value` is None (missing) or a number of magnitude at most `limit`."""
    return value is None or (type(value) in (int, float) and abs(value) <= limit)


def _serialize_rows(batch: Batch) -> Iterator[ApplicationContent]:
    schema = batch.schema
    carried_columns = schema.get_columns(ColumnKind.CARRIED)
    carried_keys = {column.key for column in carried_columns}
    columns = {
        str(name): _to_json_values(column)
        for name, column in batch.applications.items()
        if name not in carried_keys
    }
    if schema.questions != DEFAULT_SCHEMA.questions or not schema.has_students:
        stored_columns = tuple(column for column in schema.columns if column not in carried_columns)
        schema_text = _SCHEMA_ADAPTER.dump_json(replace(schema, columns=stored_columns)).decode()
        columns = (
            dict.fromkeys(DEFAULT_SCHEMA.question_keys, [""] * len(batch))
            | {"title": get_titles(batch).tolist(), SCHEMA_KEY: [schema_text] * len(batch)}
            | columns
        )
    extras = {name: _to_json_values(column) for name, column in batch.extra_numbers.items()}
    lines = list(zip(*(_to_json_values(batch.lines[name]) for name in LINE_COLUMNS), strict=True))
    starts = np.searchsorted(batch.lines["row"].to_numpy(), np.arange(len(batch) + 1)).tolist()
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        yield dict(
            zip(columns, values, strict=True),
            lines=lines[starts[row] : starts[row + 1]],
            extra_numbers={name: numbers[row] for name, numbers in extras.items()},
        )


def _to_json_values(column: pd.Series) -> list[Any]:
    values = column.to_numpy()
    if values.dtype.kind in "fM":
        numbers = values.astype(np.int64) if values.dtype.kind == "M" else values
        values = np.where(np.isfinite(values), numbers.astype(object), np.array(None))
    return list(values.tolist())
