"""The base class and query helpers of the repositories."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    any_,
    bindparam,
    cast,
    func,
    select,
)

KEYS_PER_QUERY = 2000
Query = Select[*tuple[Any, ...]]


class Repository:
    """Runs queries in the transaction of `connection`, which the caller commits."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _select(
        self, query: Query, column: ColumnElement[Any], keys: Collection[str] | None
    ) -> Iterable[Any]:
        """Return the rows of `query` whose `column` is in `keys`, or all rows if it is None."""
        if keys is None:
            return self._connection.execute(query)
        return select_by_keys(self._connection, query, column, keys)

    def _replace_row(self, table: Table, key: dict[str, Any], **values: Any) -> None:
        self._connection.execute(table.delete().filter_by(**key))
        self._connection.execute(table.insert(), [key | values])


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows` into `table`. An empty sequence inserts nothing."""
    if rows:
        connection.execute(table.insert(), rows)


def select_by_keys(
    connection: Connection, query: Query, column: ColumnElement[Any], keys: Collection[str]
) -> Iterator[Any]:
    """Yield the rows of `query` whose `column` is in `keys`, at most `KEYS_PER_QUERY` per query."""
    sorted_keys = sorted(keys)
    query = _filter_by_keys(query, column, connection.dialect.name)
    for start in range(0, len(sorted_keys), KEYS_PER_QUERY):
        keys_json = json.dumps(sorted_keys[start : start + KEYS_PER_QUERY])
        yield from connection.execute(query, {"keys": keys_json}).all()


@lru_cache(64)
def _filter_by_keys(query: Query, column: ColumnElement[Any], dialect_name: str) -> Query:
    """Restrict `column` to the JSON array `:keys`, which is cheaper than a parameter per key."""
    keys_json = bindparam("keys", type_=Text)
    if dialect_name == "sqlite":
        return query.where(column.in_(select(func.json_each(keys_json).table_valued("value"))))
    keys = select(func.json_array_elements_text(cast(keys_json, JSON))).scalar_subquery()
    return query.where(column == any_(func.array(keys)))
