"""Column definitions and sort order labels of the queue table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from triage_app.core.config.preferences import SortOrder
from triage_app.core.form_fields import format_number, get_title_key, list_other_columns
from triage_app.gui import formatting
from triage_model.data.schema import ColumnKind

if TYPE_CHECKING:
    from triage_app.core.scoring.batch_scoring import ScoredBatch
    from triage_model.data.batch import Batch


@dataclass(frozen=True)
class QueueColumn:
    """One column of the queue table.

    `key` is "status", "rank", "chance", "waiting" or a column name of the batch. A
    `width_in_digits` of 0 stretches the column. `sort_labels` are (ascending, descending).
    `header_text`, if set, replaces `name` in the header.
    """

    key: str
    name: str
    width_in_digits: float
    formatter: Callable[[Any], str] = str
    is_number: bool = False
    is_optional: bool = True
    sort_labels: tuple[str, str] | None = None
    header_text: str | None = None

    @property
    def sort_key(self) -> str:
        """The `SortOrder.key` that sorts by this column."""
        return {"chance": "rank", "waiting": "submitted"}.get(self.key, self.key)


RANK_SORT_LABELS = ("Likeliest first", "Least likely first")
AGE_SORT_LABELS = ("Oldest first", "Newest first")
QUEUE_COLUMNS = (
    QueueColumn(
        "status",
        "Status",
        2,
        formatting.STATUS_LABELS.__getitem__,
        is_optional=False,
        header_text="",
    ),
    QueueColumn(
        "rank",
        "Rank",
        2,
        "{:,}".format,
        is_number=True,
        is_optional=False,
        sort_labels=RANK_SORT_LABELS,
        header_text="#",
    ),
    QueueColumn(
        "chance",
        "Chance",
        6.5,
        formatting.format_probability,
        is_optional=False,
        sort_labels=RANK_SORT_LABELS,
    ),
    QueueColumn("title", "Title", 0, is_optional=False),
    QueueColumn(
        "total_cost",
        "Cost",
        6,
        formatting.format_money,
        is_number=True,
        sort_labels=("Lowest cost first", "Highest cost first"),
    ),
    QueueColumn(
        "waiting",
        "Days waiting",
        4.5,
        "{:,}".format,
        is_number=True,
        sort_labels=AGE_SORT_LABELS,
        header_text="Days",
    ),
    QueueColumn("submitted", "Submitted", 11, formatting.format_date, sort_labels=AGE_SORT_LABELS),
    QueueColumn("grade", "Grade", 13),
    QueueColumn("subjects", "Subject", 18),
    QueueColumn("state", "State", 6),
    QueueColumn("id", "ID", 9),
)
PROVISIONAL_SORT_LABELS = ("Provisional order", "Provisional order, reversed")
PROVISIONAL_SCORE_COLUMN = QueueColumn(
    "chance",
    "Score",
    6.5,
    partial(formatting.format_score, is_provisional=True),
    is_optional=False,
    sort_labels=PROVISIONAL_SORT_LABELS,
)
MAX_NAME_LENGTH = 60
MAX_SORT_NAME_LENGTH = 20


def build_sort_labels(columns: Sequence[QueueColumn]) -> dict[SortOrder, str]:
    """Return the label of each order in which a table of `columns` can be sorted."""
    return {
        SortOrder(): RANK_SORT_LABELS[0],
        SortOrder(descending=True): RANK_SORT_LABELS[1],
        SortOrder(key="certainty"): "Least certain first",
        SortOrder(key="submitted"): AGE_SORT_LABELS[0],
        SortOrder(key="submitted", descending=True): AGE_SORT_LABELS[1],
    } | {
        SortOrder(key=column.sort_key, descending=descending): title
        for column in columns[1:]
        for descending, title in zip(
            (False, True), column.sort_labels or _make_sort_labels(column), strict=True
        )
    }


def _make_sort_labels(column: QueueColumn) -> tuple[str, str]:
    name = formatting.truncate_text(column.name, MAX_SORT_NAME_LENGTH)
    if column.is_number:
        return f"{name}, lowest first", f"{name}, highest first"
    return f"{name}, A to Z", f"{name}, Z to A"


DEFAULT_SORT_LABELS = build_sort_labels(QUEUE_COLUMNS)


def build_queue_columns(scored_batch: ScoredBatch) -> tuple[QueueColumn, ...]:
    """Return `QUEUE_COLUMNS` under the form's headings, then its numbers and categories."""
    schema = scored_batch.batch.schema
    names = {
        column.key: formatting.truncate_text(" ".join(column.label.split()), MAX_NAME_LENGTH)
        for column in list_other_columns(schema)
    }
    if get_title_key(schema) is None:
        names["title"] = "Application"
    columns = {
        column.key: replace(column, name=names.get(column.key, column.name))
        for column in QUEUE_COLUMNS
    }
    if scored_batch.is_provisional:
        columns["chance"] = PROVISIONAL_SCORE_COLUMN
    for column in schema.get_columns(ColumnKind.NUMBER, ColumnKind.CATEGORY):
        key, name = column.key, names[column.key]
        columns[key] = (
            QueueColumn(key, name, 10, format_number, is_number=True)
            if column.kind is ColumnKind.NUMBER
            else QueueColumn(key, name, 14)
        )
    return tuple(columns.values())


def find_empty_columns(batch: Batch) -> set[str]:
    """Return the keys of the optional columns for which no row of `batch` has a value."""
    empty_keys = set()
    for column in QUEUE_COLUMNS:
        if column.is_optional:
            values = batch.applications[column.sort_key]
            if (values == "").all() if column.formatter is str else values.isna().all():
                empty_keys.add(column.key)
    return empty_keys
