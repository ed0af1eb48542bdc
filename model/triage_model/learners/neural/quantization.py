"""Symmetric 8-bit quantisation of a matrix, with one scale per row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from triage_model.array_types import FloatArray, IntArray


@dataclass(frozen=True)
class QuantizedMatrix:
    """Approximates a matrix as `values * scales`. `scales` has the shape (rows, 1)."""

    values: NDArray[np.int8]
    scales: FloatArray

    @classmethod
    def from_floats(cls, matrix: FloatArray) -> Self:
        scales = np.abs(matrix).max(axis=1, keepdims=True).clip(1e-12) / 127
        return cls(np.rint(matrix / scales).astype(np.int8), scales)

    def dequantize_rows(self, rows: IntArray) -> FloatArray:
        return self.values[rows] * self.scales[rows]
