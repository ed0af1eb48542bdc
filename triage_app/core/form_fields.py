"""The names under which a form's text fields and other columns are displayed."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from triage_model.data.schema import (
    CART_KEY,
    DEFAULT_SCHEMA,
    ColumnKind,
    FormColumn,
    FormSchema,
    TextRole,
)

if TYPE_CHECKING:
    import pandas as pd

    from triage_model.data.batch import Batch

# The length of a title that is taken from another answer, in a form without a title question.
_MAX_EXCERPT_CHARS = 120
# In display order.
_DEFAULT_FIELD_TITLES = {
    "title": "Title",
    "summary": "Summary",
    "students": "Students",
    "project": "Project",
}

# The most specific first.
_AMOUNT_PATTERNS = (
    r"\b(amount|fund(s|ing)|budget|sum|total|grant|how much)\b.*"
    r"\b(request|sought|seek|appl|ask|need)"
    r"|^request(ed)? (amount|fund|budget|sum|total|grant)",
    r"^((total|project|grant|funding) )*(amount|budget|cost|goal)( \W.*)?$",
)


def has_default_label(schema: FormSchema, key: str) -> bool:
    """Return whether the question `key` has DonorsChoose's label and not a user's heading."""
    return schema.get_question(key) in DEFAULT_SCHEMA.questions


def get_field_titles(schema: FormSchema, has_carts: bool = True) -> dict[str, str]:
    """Return the one-line heading of each text field by key, in display order."""
    keys = tuple(_DEFAULT_FIELD_TITLES) if schema.has_default_questions else schema.question_keys
    titles = {
        key: _DEFAULT_FIELD_TITLES[key]
        if has_default_label(schema, key)
        else " ".join(schema.get_question(key).label.split())
        for key in keys
    }
    return titles | ({CART_KEY: "Cart"} if has_carts else {})


def get_title_key(schema: FormSchema) -> str | None:
    """Return the key of the question that is the application's title, if there is one."""
    return next(iter(schema.get_keys(TextRole.TITLE)), None)


def get_titles(batch: "Batch") -> "pd.Series":
    """Return each row's title or, if the form has none, the start of its first request."""
    if key := get_title_key(batch.schema):
        return batch.applications[key]
    return batch.applications[get_caption_key(batch.schema)].str.slice(0, _MAX_EXCERPT_CHARS)


def get_title(batch: "Batch", row: int) -> str:
    """Return `get_titles(batch)` at `row`, without reading the other rows."""
    if key := get_title_key(batch.schema):
        return str(batch.applications[key].iloc[row])
    return str(batch.applications[get_caption_key(batch.schema)].iloc[row])[:_MAX_EXCERPT_CHARS]


def get_caption_key(schema: FormSchema) -> str:
    """Return the key of the title or, if the form has none, of the answer that stands in for it."""
    return get_title_key(schema) or (*schema.get_keys(TextRole.REQUEST), *schema.text_keys)[0]


def list_other_columns(schema: FormSchema) -> tuple[FormColumn, ...]:
    """Return the columns to display by heading: those that have no place in the fixed layout."""
    hidden_keys = {"id", "submitted", CART_KEY}
    return tuple(column for column in schema.columns if column.key not in hidden_keys)


@lru_cache(64)
def find_amount_column(schema: FormSchema) -> FormColumn | None:
    """Return the number that holds the requested amount, unless carts give that amount."""
    if schema.has_carts:
        return None
    columns = sorted(schema.get_columns(ColumnKind.NUMBER), key=lambda column: column.key)
    matches = (
        column
        for pattern in _AMOUNT_PATTERNS
        for column in columns
        if re.search(pattern, column.label[:200].lower().replace("_", " "))
    )
    return next(matches, None)


def get_sort_values(batch: "Batch", key: str) -> "pd.Series":
    """Return the column `key`, parsed if it is a number. "title" is the `get_caption_key`."""
    if any(column.key == key for column in batch.schema.get_columns(ColumnKind.NUMBER)):
        return batch.extra_numbers[key]
    return batch.applications[get_caption_key(batch.schema) if key == "title" else key]


def format_number(number: float) -> str:
    """Format `number` with thousands separators and at most two decimals, or "" if it is NaN."""
    return f"{number:,.2f}".rstrip("0").rstrip(".") if number == number else ""
