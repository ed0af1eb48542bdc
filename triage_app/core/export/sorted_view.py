"""A table that is reordered chunk by chunk, so that its text is never fully copied."""

from dataclasses import dataclass

import pyarrow as pa

from triage_model.array_types import IntArray
from triage_model.data.batch import take_chunked

CHUNK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class SortedTableView:
    """A view of `table` restricted to the indices `rows`, in that order."""

    table: pa.Table
    rows: IntArray

    def take_chunk(self, start: int) -> pa.Table:
        """Return up to `CHUNK_ROWS` rows of the view, from its row `start`."""
        rows = self.rows[start : start + CHUNK_ROWS]
        return pa.table(
            [take_chunked(cells, rows) for cells in self.table.columns], self.table.column_names
        )

    @property
    def chunk_starts(self) -> range:
        return range(0, len(self.rows), CHUNK_ROWS)

    def to_table(self) -> pa.Table:
        return pa.concat_tables([self.table.slice(0, 0), *map(self.take_chunk, self.chunk_starts)])
