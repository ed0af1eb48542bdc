"""The feature matrix that learners read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from triage_model.array_types import FloatArray, IntArray

BLOCK_ROWS = 5000


@dataclass(frozen=True)
class FeatureMatrix:
    """Dense and sparse features, one row per application.

    Column indices run through `dense`, then through `counts`. `weights` has the sparsity structure
    of `counts`, with values scaled for a linear model (TF-IDF for words).
    """

    dense: FloatArray
    counts: csr_array
    weights: csr_array

    @classmethod
    def from_arrays(
        cls, dense: FloatArray, counts: csr_array, weights: FloatArray
    ) -> "FeatureMatrix":
        """Build a matrix from `weights`, which has one value per stored element of `counts`."""
        layout = counts.indices, counts.indptr
        return cls(dense, counts, csr_array((weights, *layout), shape=counts.shape))

    @classmethod
    def concatenate_rows(cls, matrices: list["FeatureMatrix"]) -> "FeatureMatrix":
        """Stack `matrices` vertically.

        The list is emptied, so that each array is freed once it is copied.
        """
        sparse_column_count = matrices[0].counts.shape[1]
        lengths = np.concatenate([[0], *(np.diff(part.counts.indptr) for part in matrices)])
        offsets = np.cumsum(lengths, dtype=np.int32 if lengths.sum() < 2**31 else np.int64)
        arrays = [
            (matrix.dense, matrix.counts.data, matrix.counts.indices, matrix.weights.data)
            for matrix in matrices
        ]
        array_groups = [list(group) for group in zip(*arrays, strict=True)]
        del matrices[:], arrays
        dense, counts, columns, weights = map(_concatenate_and_clear, array_groups)
        layout = counts, columns, offsets
        return cls.from_arrays(
            dense, csr_array(layout, shape=(len(dense), sparse_column_count)), weights
        )

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def dense_column_count(self) -> int:
        return int(self.dense.shape[1])

    @property
    def column_count(self) -> int:
        return self.dense_column_count + self.counts.shape[1]

    def take_rows(self, rows: IntArray) -> "FeatureMatrix":
        if len(rows) == len(self) and (np.diff(rows) == 1).all():
            return self
        return FeatureMatrix.from_arrays(
            self.dense[rows], self.counts[rows], self.weights[rows].data
        )

    def to_dense(self, columns: IntArray, absent_value: float = 0) -> FloatArray:
        """Return `columns` (ascending) as a float32 array, with `absent_value` for zero counts."""
        table = np.empty((len(self), len(columns)), np.float32)
        dense_count = np.searchsorted(columns, self.dense_column_count)
        table[:, :dense_count] = self.dense[:, columns[:dense_count]]
        table[:, dense_count:] = absent_value
        nonzero = self.counts[:, columns[dense_count:] - self.dense_column_count].tocoo()
        table[nonzero.row, nonzero.col + dense_count] = nonzero.data
        return table

    def take_sparse(self, rows: IntArray, columns: IntArray) -> csr_array:
        """Return `rows` and `columns` (ascending). Every dense value is stored, even a zero."""
        dense_columns, sparse_columns = np.split(
            columns, [np.searchsorted(columns, self.dense_column_count)]
        )

        def take_block(block_rows: IntArray) -> csr_array:
            values = self.dense[block_rows].take(dense_columns, axis=1)
            indices = np.tile(np.arange(len(dense_columns), dtype=np.int32), len(values))
            offsets = np.arange(len(values) + 1, dtype=np.int32) * len(dense_columns)
            dense = csr_array((values.ravel(), indices, offsets), shape=values.shape)
            counts = self.counts[block_rows][:, sparse_columns - self.dense_column_count]
            return csr_array(hstack([dense, counts], format="csr", dtype=np.float32))

        blocks = [take_block(rows[block]) for block in split_into_slices(len(rows))]
        return csr_array(vstack(blocks, format="csr"))


def _concatenate_and_clear(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """The result's pages are committed only as they are written, so peak memory is one copy."""
    end = sum(map(len, parts))
    result = np.empty((end, *parts[0].shape[1:]), np.result_type(*{part.dtype for part in parts}))
    while parts:
        start = end - len(parts[-1])
        result[start:end], end = parts.pop(), start
    return result


def split_into_slices(row_count: int, block_rows: int = BLOCK_ROWS) -> list[slice]:
    """Split `row_count` rows into slices that are small enough to copy."""
    return [slice(start, start + block_rows) for start in range(0, row_count, block_rows)]
