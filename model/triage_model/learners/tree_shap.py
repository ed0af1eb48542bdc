"""Path-dependent TreeSHAP (Lundberg et al., 2020), vectorised over rows.

The values equal those of the libraries' own `pred_contrib`, which traverses every tree for each
row. But a leaf's contribution depends only on which conditions of its path a row meets, so rows can
share a lookup table of these patterns (Yang, 2021).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import BoolArray, FloatArray, IntArray

Node = TypeVar("Node")
# Conditions times rows in one step, which should fit in the CPU cache.
_BLOCK_CELLS = 400_000


class Split(NamedTuple):
    """Values of at most `threshold` go left. `left_fraction` of the training data did."""

    column: int
    threshold: float
    is_missing_left: bool
    left_fraction: float


class _Condition(NamedTuple):
    """All of a path's splits on one column. Values in (`lower`, `upper`] meet it."""

    lower: float = -np.inf
    upper: float = np.inf
    accepts_missing: bool = True
    fraction: float = 1


# Returns a leaf's value, or an internal node's split, left child and right child.
NodeReader = Callable[[Node], float | tuple[Split, Node, Node]]


class _Paths(NamedTuple):
    """Paths with equally many conditions. Every array has the shape (paths, conditions)."""

    leaf_values: FloatArray
    columns: IntArray
    lower: FloatArray
    upper: FloatArray
    accepts_missing: BoolArray
    fractions: FloatArray


@dataclass(frozen=True)
class TreePaths:
    """The root-to-leaf paths of additive trees. `expected_value` is their mean training output.

    `split_columns` are the ascending columns that any tree splits on. The paths index into them.
    """

    expected_value: float
    split_columns: IntArray
    path_groups: list[_Paths]

    @classmethod
    def from_trees(cls, roots: Iterable[Node], read_node: NodeReader[Node]) -> Self:
        expected_value = 0.0
        rows_by_length: dict[int, list[tuple[float, ...]]] = defaultdict(list)
        for root in roots:
            for leaf_value, leaf_fraction, path in _iter_paths(root, read_node):
                expected_value += leaf_value * leaf_fraction
                for column, condition in path.items():
                    rows_by_length[len(path)].append((leaf_value, column, *condition))
        groups = [_pack_paths(rows, length) for length, rows in rows_by_length.items()]
        split_columns = np.unique(
            np.concatenate([np.zeros(0, int), *(group.columns.ravel() for group in groups)])
        )
        groups = [
            group._replace(columns=split_columns.searchsorted(group.columns)) for group in groups
        ]
        return cls(expected_value, split_columns, groups)

    def compute_shap_values(self, table: FloatArray, aggregation_matrix: csr_array) -> FloatArray:
        """Return the SHAP values of the float32 `table`, multiplied by `aggregation_matrix`.

        Both have only the `split_columns`.
        """
        values_by_column = np.ascontiguousarray(table.T)
        totals = np.zeros((aggregation_matrix.shape[1], len(table)))
        for group in self.path_groups:
            step = 1 + _BLOCK_CELLS // (group.columns.shape[1] * max(len(table), 1))
            for start in range(0, len(group.columns), step):
                paths = _Paths._make(array[start : start + step] for array in group)
                values = _explain_paths(paths, values_by_column)
                totals += aggregation_matrix[paths.columns.T.ravel()].T @ values
        return totals.T


def _iter_paths(
    root: Node, read_node: NodeReader[Node]
) -> Iterator[tuple[float, float, dict[int, _Condition]]]:
    """Yield each leaf's value, its fraction of the training data, and its conditions by column."""
    pending: list[tuple[Node, float, dict[int, _Condition]]] = [(root, 1, {})]
    while pending:
        node, node_fraction, path = pending.pop()
        if not isinstance(content := read_node(node), tuple):
            yield content, node_fraction, path
            continue
        (column, threshold, is_missing_left, left_fraction), left, right = content
        lower, upper, accepts_missing, fraction = path.get(column, _Condition())
        for child, bounds, gets_missing, child_fraction in (
            (left, (lower, min(upper, threshold)), is_missing_left, left_fraction),
            (right, (max(lower, threshold), upper), not is_missing_left, 1 - left_fraction),
        ):
            condition = _Condition(
                *bounds, accepts_missing and gets_missing, fraction * child_fraction
            )
            pending.append((child, node_fraction * child_fraction, path | {column: condition}))


def _pack_paths(rows: list[tuple[float, ...]], length: int) -> _Paths:
    leaf_values, columns, lower, upper, accepts_missing, fractions = np.array(rows).T.reshape(
        len(_Paths._fields), -1, length
    )
    return _Paths(
        leaf_values,
        columns.astype(int),
        _floor_to_float32(lower),
        _floor_to_float32(upper),
        accepts_missing.astype(bool),
        fractions.clip(1e-30),
    )


def _floor_to_float32(bounds: FloatArray) -> FloatArray:
    """Round down, so that `<=` gives the same result for every float32."""
    with np.errstate(over="ignore"):
        rounded = bounds.astype(np.float32)
        return np.where(rounded > bounds, np.nextafter(rounded, -np.inf), rounded)


def _explain_paths(paths: _Paths, values_by_column: FloatArray) -> FloatArray:
    """Return SHAP values of shape (conditions * paths, rows)."""
    values = values_by_column[paths.columns]
    path_count, length, row_count = values.shape
    is_met = (values > paths.lower[..., None]) & (values <= paths.upper[..., None])
    is_met |= np.isnan(values) & paths.accepts_missing[..., None]
    if 2**length >= row_count:
        return _compute_shapley_values(paths, is_met).swapaxes(0, 1).reshape(-1, row_count)
    bit_values = (1 << np.arange(length)).astype(np.min_scalar_type(2**length))
    all_patterns = (np.arange(2**length) & bit_values[:, None]) > 0
    lookup = _compute_shapley_values(paths, all_patterns).swapaxes(0, 1).reshape(length, -1)
    patterns = np.einsum("pcr,c->pr", is_met.view(np.uint8), bit_values)
    indices = patterns + (np.arange(path_count) << length)[:, None]
    return np.asarray(lookup.take(indices, axis=1)).reshape(-1, row_count)


def _compute_shapley_values(paths: _Paths, is_met: BoolArray) -> FloatArray:
    """Return values of shape (paths, conditions, patterns), to which `is_met` broadcasts.

    The value of condition i is the leaf's value, times (met[i] - fraction[i]), times the integral
    from 0 to 1 of the product over j != i of the factors (1 - t) * fraction[j] + t * met[j].
    """
    points, weights = _get_quadrature(paths.columns.shape[1])
    fractions = paths.fractions[..., None]
    unmet_factors = (1 - points) * fractions
    met_factors = unmet_factors + points
    # Of all factors, with the shape (paths, points, patterns).
    products = np.exp(
        np.log(met_factors / unmet_factors).mT @ is_met.astype(float)
        + np.log(unmet_factors).sum(axis=1)[..., None]
    )
    weights = weights * paths.leaf_values[:, :1, None]
    met_values = (weights * (1 - fractions) / met_factors) @ products
    unmet_values = (weights / (points - 1)) @ products
    values: FloatArray = np.where(is_met, met_values, unmet_values)
    return values


@cache
def _get_quadrature(coefficient_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the Gauss-Legendre points and weights on [0, 1] that are exact for a polynomial."""
    points, weights = np.polynomial.legendre.leggauss((coefficient_count + 1) // 2)
    return (points + 1) / 2, weights / 2
