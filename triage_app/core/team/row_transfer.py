"""Reads and inserts the rows that are copied between a replica and the server.

Every member copies every decision, so the cost per row is kept low: JSON columns stay encoded, and
rows are passed directly to the driver.
"""

from collections.abc import Collection, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

from sqlalchemy import JSON, Connection, Table, Text, cast, select

from triage_app.core.storage.repositories.base import KEYS_PER_QUERY, Query, select_by_keys

RowDict = dict[str, Any]


def select_rows(
    connection: Connection, table: Table, column_name: str, keys: Collection[str | None]
) -> list[RowDict]:
    """Return the rows whose `column_name` is in `keys`, in primary key order.

    JSON values are text. `number` is omitted, because it is local to each database.
    """
    present_keys = {key for key in keys if key is not None}
    rows = sorted(
        select_by_keys(connection, _build_query(table), table.c[column_name], present_keys),
        key=itemgetter(-1),
    )
    names = _list_copied_columns(table)
    return [dict(zip(names, row, strict=False)) for row in rows]


def insert_missing_rows(connection: Connection, table: Table, rows: Sequence[RowDict]) -> None:
    """Insert `rows`, whose JSON values are text, skipping those whose key already exists."""
    if not rows:
        return
    names = ", ".join(f'"{name}"' for name in rows[0])
    placeholders = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(rows[0]))
    sql = f"INSERT INTO {table.name} ({names}) VALUES ({placeholders}) ON CONFLICT DO NOTHING"
    # In blocks, because the server disconnects a client that is idle in a transaction.
    for start in range(0, len(rows), KEYS_PER_QUERY):
        block = rows[start : start + KEYS_PER_QUERY]
        connection.exec_driver_sql(sql, [tuple(row.values()) for row in block])


@cache
def _list_copied_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if column.name != "number"]


@cache
def _build_query(table: Table) -> Query:
    """Select the copied columns, and then the primary key."""
    columns = [
        cast(column, Text) if isinstance(column.type, JSON) else column
        for column in table.c[tuple(_list_copied_columns(table))]
    ]
    return select(*columns, *table.primary_key)
