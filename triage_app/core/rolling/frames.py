"""Replaces and appends rows of a large batch, copying as little of its text as possible."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from triage_app.core.readers.values import to_series
from triage_model.array_types import IntArray
from triage_model.data.adaptation import merge_schemas
from triage_model.data.batch import Batch, take_chunked
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import NULL_PROGRESS


@dataclass(frozen=True, eq=False)
class RowUpdate:
    """Maps an added file to a queue of `queue_length` rows.

    The queue's ascending `replaced_rows` receive the file's `replacement_rows`, and the file's
    `new_rows` are appended.
    """

    queue_length: int
    replaced_rows: IntArray
    replacement_rows: IntArray
    new_rows: IntArray

    @property
    def changed_rows(self) -> IntArray:
        """The ascending indices of the replaced and appended rows in the joined batch."""
        return np.append(self.replaced_rows, self.queue_length + np.arange(len(self.new_rows)))

    @property
    def added_rows(self) -> IntArray:
        """The file's row for each of `changed_rows`."""
        return np.append(self.replacement_rows, self.new_rows)

    def join_arrays(self, queue: NDArray[np.generic], added: NDArray[np.generic]) -> np.ndarray:
        joined = np.concatenate([queue, added[self.new_rows]])
        joined[self.replaced_rows] = added[self.replacement_rows]
        return joined

    def join_frames(self, queue: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
        """Return the union of the columns. A column that one side lacks is empty in its rows."""

        def join_column(name: str) -> object:
            if (queue if name in queue else added)[name].dtype == "str":
                return to_series(self._join_texts(_get_texts(queue, name), _get_texts(added, name)))
            return self.join_arrays(_get_values(queue, name), _get_values(added, name))

        names = list(dict.fromkeys([*queue.columns, *added.columns]))
        columns = dict(
            zip(names, map_in_threads(join_column, names, NULL_PROGRESS, ""), strict=True)
        )
        index = pd.RangeIndex(self.queue_length + len(self.new_rows))
        return pd.DataFrame(columns, index, copy=False)

    def join_batches(self, queue: Batch, added: Batch) -> Batch:
        """Return the joined batch. A replaced row keeps its id, which may be a row number."""
        applications = self.join_frames(queue.applications, added.applications)
        ids = [queue.applications["id"], added.applications["id"].iloc[self.new_rows]]
        applications["id"] = pd.concat(ids, ignore_index=True)
        added_lines = added.take_rows(self.added_rows).lines
        added_lines["row"] = self.changed_rows[added_lines["row"].to_numpy()]
        lines = pd.concat([queue.lines, added_lines], ignore_index=True)
        if len(self.replaced_rows):
            line_rows = lines["row"].to_numpy()
            is_replaced = np.isin(line_rows[: len(queue.lines)], self.replaced_rows)
            retained = np.delete(np.arange(len(lines)), np.flatnonzero(is_replaced))
            order = retained[np.argsort(line_rows[retained], kind="stable")]
            lines = _take_runs(lines, order)
        extra_numbers = self.join_frames(queue.extra_numbers, added.extra_numbers)
        schema = merge_schemas([queue.schema, added.schema])
        return Batch(applications, lines, extra_numbers, schema)

    def _join_texts(self, queue: pa.ChunkedArray, added: pa.ChunkedArray) -> pa.ChunkedArray:
        """Copy only the chunks of `queue` in which a cell changes."""
        replacements = take_chunked(added, self.replacement_rows)
        differs = np.array(pc.not_equal(take_chunked(queue, self.replaced_rows), replacements))
        rows, replacements = self.replaced_rows[differs], replacements.filter(differs)
        chunks, start = [], 0
        for chunk in queue.chunks:
            first, last = np.searchsorted(rows, [start, start + len(chunk)])
            if first < last:
                mask = np.zeros(len(chunk), bool)
                mask[rows[first:last] - start] = True
                chunk = pc.replace_with_mask(chunk, mask, replacements[first:last])
            chunks.append(chunk)
            start += len(chunk)
        return pa.chunked_array([*chunks, take_chunked(added, self.new_rows)])


def _take_runs(frame: pd.DataFrame, rows: IntArray) -> pd.DataFrame:
    """Return `frame` at `rows`, copying each run of consecutive indices as one slice."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    slices = [table.slice(run[0], len(run)) for run in runs if len(run)]
    taken: pd.DataFrame = pa.concat_tables([table[:0], *slices]).combine_chunks().to_pandas()
    return taken


def _get_texts(frame: pd.DataFrame, name: str) -> pa.ChunkedArray:
    texts = frame[name] if name in frame else pa.repeat("", len(frame))
    return pa.table({"text": texts})["text"].cast(pa.large_string())


def _get_values(frame: pd.DataFrame, name: str) -> NDArray[np.generic]:
    return frame[name].to_numpy() if name in frame else np.full(len(frame), np.nan)
