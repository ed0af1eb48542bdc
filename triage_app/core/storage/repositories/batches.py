"""Queries on the opened batches, and on each reviewer's position in them."""

import time
from typing import NamedTuple

from sqlalchemy import select

from triage_app.core.storage.repositories.base import Repository
from triage_app.core.storage.tables import batches_table, positions_table
from triage_app.core.storage.types import sanitize_text


class BatchRecord(NamedTuple):
    """Batches that continue one another share a `series_id`. `opened_at` is in Unix seconds."""

    id: str
    name: str
    series_id: str
    opened_at: float


class BatchRepository(Repository):
    """Queries on the tables `batches` and `positions`."""

    def list_batches(self) -> list[BatchRecord]:
        """Return every batch, least recently opened first."""
        query = select(*batches_table.c["id", "name", "series", "opened_at"])
        rows = self._connection.execute(query.order_by(batches_table.c.opened_at))
        return [BatchRecord(*row) for row in rows]

    def get_series_id(self, batch_id: str) -> str | None:
        """Return the series of `batch_id`, or None if the batch was never opened."""
        return self._connection.scalars(
            select(batches_table.c.series).filter_by(id=batch_id)
        ).first()

    def save_batch(self, batch_id: str, name: str, series_id: str) -> None:
        """Insert or update `batch_id`, as opened now."""
        values = {"name": sanitize_text(name), "series": series_id, "opened_at": time.time()}
        update = batches_table.update().filter_by(id=batch_id).values(values)
        if not self._connection.execute(update).rowcount:
            self._connection.execute(batches_table.insert().values(id=batch_id, **values))

    def get_position(self, batch_id: str, reviewer: str) -> tuple[int | None, int]:
        """Return the saved row index and log entry number, or (None, 0)."""
        query = select(*positions_table.c["row", "entry"])
        position = self._connection.execute(query.filter_by(batch=batch_id, reviewer=reviewer))
        return next(iter(position.all()), (None, 0))

    def save_position(self, batch_id: str, reviewer: str, row: int, entry_number: int) -> None:
        key = {"batch": batch_id, "reviewer": reviewer}
        self._replace_row(positions_table, key, row=row, entry=entry_number)
