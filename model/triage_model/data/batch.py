"""`Batch`, the in-memory form of a set of applications, and array helpers for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.schema import DEFAULT_SCHEMA, FormSchema

# `subjects` and `subcategories` may each hold several values, joined by commas.
CATEGORY_COLUMNS = ("teacher", "prefix", "state", "grade", "subjects", "subcategories")
NUMBER_COLUMNS = ("previous_projects", "cart_lines", "cart_quantity", "mean_price", "total_cost")
EXTRA_PREFIX = "extra_"
SIMULATED_PREFIX = "sim-"
# Cart totals are computed in blocks, to bound memory and the time that the GIL is held.
_CARTS_PER_BLOCK = 8192


@dataclass(frozen=True)
class Batch:
    """Applications with decoded text and parsed values. Rows are addressed by index.

    `applications` has `id`, `schema.text_keys` and the category columns (str, "" if missing), the
    numeric columns (float, NaN if missing), `submitted` (naive datetime64[s], NaT if missing) and
    the text of any `extra_*` columns. `cart` is the line descriptions joined by newlines, and
    `mean_price` is the mean unit price.

    `lines` has `row`, `description`, `quantity` and `price`, sorted by `row`. A cart that was given
    only as totals on its application's row has no lines.

    `extra_numbers` has each `extra_*` column parsed as numbers, NaN where parsing fails. The model
    chooses between text and numbers, so that the choice does not depend on the batch.
    """

    applications: pd.DataFrame
    lines: pd.DataFrame
    extra_numbers: pd.DataFrame
    schema: FormSchema = DEFAULT_SCHEMA

    @classmethod
    def from_frames(
        cls,
        applications: pd.DataFrame,
        lines: pd.DataFrame | None = None,
        extra_numbers: pd.DataFrame | None = None,
        schema: FormSchema = DEFAULT_SCHEMA,
    ) -> "Batch":
        """Build a batch: fill absent columns with missing values and compute the cart totals."""
        table = applications.reset_index(drop=True)
        for name in (*schema.text_keys, *CATEGORY_COLUMNS):
            table[name] = table[name].fillna("").astype("str") if name in table else ""
        for name in NUMBER_COLUMNS:
            table[name] = table[name].astype(float) if name in table else np.nan
        submitted = table["submitted"] if "submitted" in table else pd.Series(pd.NaT, table.index)
        table["submitted"] = submitted.astype("datetime64[s]")

        line_types = {"row": "int64", "description": "str", "quantity": "float", "price": "float"}
        lines = pd.DataFrame(columns=list(line_types)) if lines is None else lines
        lines = lines[list(line_types)].fillna({"description": ""}).astype(line_types)
        if not lines["row"].is_monotonic_increasing:
            lines = lines.take(np.argsort(lines["row"].to_numpy(), kind="stable"))
        lines = lines.reset_index(drop=True)
        if len(lines):
            starts = range(0, len(table), _CARTS_PER_BLOCK)
            totals = pd.concat(
                _compute_cart_totals(lines, table[start : start + _CARTS_PER_BLOCK])
                for start in starts
            )
            for name in totals.columns:
                table[name] = totals[name]

        if extra_numbers is None:
            extra_numbers = pd.DataFrame(index=table.index)
        return cls(table, lines, extra_numbers.reset_index(drop=True), schema)

    def __len__(self) -> int:
        return len(self.applications)

    @property
    def has_cart(self) -> BoolArray:
        table = self.applications
        has_cart = (table["cart"] != "") | table[["cart_lines", "total_cost"]].notna().any(axis=1)
        return has_cart.to_numpy()

    @property
    def is_simulated(self) -> bool:
        return bool(self.applications["id"].str.startswith(SIMULATED_PREFIX).any())

    @property
    def extra_columns(self) -> list[str]:
        """The names of the `extra_*` columns, in alphabetical order."""
        return sorted(name for name in self.applications.columns if name.startswith(EXTRA_PREFIX))

    @property
    def line_counts(self) -> IntArray:
        return np.bincount(self.lines["row"], minlength=len(self))

    def get_numeric_column(self, column: str) -> FloatArray:
        return self.applications[column].to_numpy(float)

    def join_answers(self, keys: Sequence[str]) -> pd.Series:
        """Return each row's answers to the questions `keys`, joined by spaces."""
        if not keys:
            return pd.Series("", self.applications.index, dtype="str")
        first, *others = (self.applications[key] for key in keys)
        for answers in others:
            first = (first + " " + answers).str.strip(" ")
        return first

    def get_cart_lines(self, row: int) -> pd.DataFrame:
        start, end = np.searchsorted(self.lines["row"].to_numpy(), [row, row + 1])
        return self.lines.iloc[start:end]

    def take_rows(self, rows: IntArray) -> "Batch":
        """Return the applications at the indices `rows`, in that order."""
        line_rows = self.lines["row"].to_numpy()
        starts, ends = np.searchsorted(line_rows, rows), np.searchsorted(line_rows, rows, "right")
        lines = _take_frame_rows(self.lines, concatenate_ranges(starts, ends - starts))
        lines["row"] = np.repeat(np.arange(len(rows)), ends - starts)
        return Batch(
            _take_frame_rows(self.applications, rows),
            lines,
            _take_frame_rows(self.extra_numbers, rows),
            self.schema,
        )

    def iter_chunks(self, chunk_size: int) -> Iterator["Batch"]:
        """Yield consecutive batches of at most `chunk_size` applications."""
        for start in range(0, len(self), chunk_size):
            yield self.take_rows(np.arange(start, min(start + chunk_size, len(self))))


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Concatenate `arange(start, start + length)` for each start and length."""
    ends = np.cumsum(lengths)
    positions: IntArray = np.repeat(starts - ends + lengths, lengths)
    return positions + np.arange(len(positions))


def to_arrow_array(column: pd.Series) -> pa.Array:
    """Convert a text column to one contiguous Arrow array of large strings."""
    return pa.table({"text": column})["text"].cast(pa.large_string()).combine_chunks()


def join_text_groups(texts: pa.Array, counts: IntArray, separator: str) -> pa.Array:
    """Join consecutive groups of `texts` with `separator`. Group `n` has `counts[n]` texts."""
    groups = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(counts)), texts)
    return pc.binary_join(groups, pa.scalar(separator, texts.type))


def take_chunked(cells: pa.ChunkedArray, rows: IntArray) -> pa.Array:
    """Return `cells` at the indices `rows`. Arrow's `take` would first concatenate all chunks."""
    unique_rows, inverse = np.unique(rows, return_inverse=True)
    starts = np.cumsum([0, *map(len, cells.chunks)])
    boundaries = np.searchsorted(unique_rows, starts)
    parts = [
        chunk.take(unique_rows[first:last] - start)
        for chunk, start, first, last in zip(
            cells.chunks, starts, boundaries, boundaries[1:], strict=False
        )
        if first < last
    ]
    return pa.concat_arrays([pa.array([], cells.type), *parts]).take(inverse)


def _take_frame_rows(table: pd.DataFrame, rows: IntArray) -> pd.DataFrame:
    if len(rows) and (np.diff(rows) == 1).all():  # A slice shares the text buffers.
        return table.iloc[rows[0] : rows[-1] + 1].reset_index(drop=True)
    columns = {
        name: pd.array(take_chunked(pa.table({"text": column})["text"], rows), dtype="str")
        if column.dtype == "str"
        else column.array.take(rows)
        for name, column in table.items()
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(rows)), copy=False)


def _compute_cart_totals(lines: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return the cart columns of the consecutive rows in `table`.

    Rows without lines keep theirs.
    """
    offsets = np.searchsorted(lines["row"].to_numpy(), np.append(table.index, table.index[-1] + 1))
    lines, counts = lines.iloc[offsets[0] : offsets[-1]], np.diff(offsets)
    carts = lines.assign(cost=lines["quantity"] * lines["price"]).groupby("row")
    text = pd.array(
        join_text_groups(to_arrow_array(lines["description"]), counts, "\n"), dtype="str"
    )
    totals = {
        "cart": pd.Series(text, table.index),
        "cart_lines": carts.size().astype(float),
        "cart_quantity": carts["quantity"].sum(skipna=False),
        "mean_price": carts["price"].mean(),
        "total_cost": carts["cost"].sum(skipna=False),
    }
    if counts.all():
        return pd.DataFrame(totals)
    return pd.DataFrame(
        {
            name: values.reindex(table.index).where(counts > 0, table[name])
            for name, values in totals.items()
        }
    )
