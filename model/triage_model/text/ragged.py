"""Variable-length integer lists, stored as offsets and values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csc_array, csr_array

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import concatenate_ranges


@dataclass(frozen=True)
class RaggedArray:
    """List `n` is `values[offsets[n] : offsets[n + 1]]`."""

    offsets: IntArray
    values: IntArray

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[int]]) -> "RaggedArray":
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls(_compute_offsets(lengths), np.fromiter(chain.from_iterable(lists), np.int32))

    @classmethod
    def concatenate_rowwise(cls, parts: Sequence["RaggedArray"]) -> "RaggedArray":
        """Concatenate list `n` of every part into list `n` of the result."""
        bases = np.cumsum([0, *(len(part.values) for part in parts)])
        starts = np.column_stack([part.offsets[:-1] for part in parts]) + bases[:-1]
        lengths = np.column_stack([part.lengths for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(
            _compute_offsets(lengths.sum(axis=1)),
            values[concatenate_ranges(starts.ravel(), lengths.ravel())],
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> IntArray:
        return np.diff(self.offsets)

    @cached_property
    def has_predecessor(self) -> BoolArray:
        """For each value, whether the one before it is in the same list."""
        mask = np.ones(len(self.values) + 1, bool)
        mask[self.offsets] = False
        return mask[:-1]

    def find_rows(self, positions: IntArray) -> IntArray:
        """Return the index of the list that contains each of `positions` in `values`."""
        return np.searchsorted(self.offsets, positions, "right") - 1

    def slice_rows(self, start: int, end: int) -> "RaggedArray":
        offsets = self.offsets[start : end + 1]
        return RaggedArray(offsets - offsets[0], self.values[offsets[0] : offsets[-1]])

    def filter_values(self, mask: BoolArray) -> "RaggedArray":
        positions = np.flatnonzero(mask)
        return RaggedArray(np.searchsorted(positions, self.offsets), self.values[positions])

    def expand_values(self, table: "RaggedArray") -> "RaggedArray":
        """Replace each value `v` by list `v` of `table`."""
        lengths = table.lengths.take(self.values)
        values = table.values.take(concatenate_ranges(table.offsets.take(self.values), lengths))
        return RaggedArray(_compute_offsets(lengths)[self.offsets], values)

    def to_occurrence_matrix(self, column_count: int) -> csr_array:
        """A lists-by-values matrix with a 1 for each occurrence; repeats are not merged."""
        ones = np.ones(len(self.values), np.float32)
        layout = ones, self.values.astype(np.int32), self.offsets.astype(np.int32)
        return csr_array(layout, shape=(len(self), column_count))

    def to_csc_counts(self, column_count: int) -> csc_array:
        by_value = self.to_occurrence_matrix(column_count).tocsc()
        by_value.sum_duplicates()
        return by_value

    def to_csr_counts(self, column_count: int) -> csr_array:
        # The CSC round trip is a counting sort, which is much faster than sorting each row.
        return self.to_csc_counts(column_count).tocsr()

    def sum_weights(self, weights: FloatArray) -> FloatArray:
        return np.asarray(self.to_occurrence_matrix(len(weights)) @ weights)


def _compute_offsets(lengths: IntArray) -> IntArray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
