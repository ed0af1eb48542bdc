"""Grouped, stratified folds that keep a teacher's applications and copied essays together."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.data.hashing import UNKNOWN_HASH


def group_rows(
    keys: list[IntArray], fold_count: int, optional_keys: Sequence[IntArray] = ()
) -> IntArray:
    """Return a group id per row. Rows that share a key are in the same group.

    No group may be larger than a fold. To ensure that, `optional_keys` are dropped first, and then
    the most frequent key values, such as a placeholder id.
    """
    max_rows_per_key = max_group_size = max(1, len(keys[0]) // fold_count)
    groups = _find_connected_rows([*keys, *optional_keys], max_rows_per_key)
    while np.bincount(groups).max() > max_group_size:
        groups, max_rows_per_key = (
            _find_connected_rows(keys, max_rows_per_key),
            max_rows_per_key // 2,
        )
    return groups


def _find_connected_rows(keys: list[IntArray], max_rows_per_key: int) -> IntArray:
    from scipy.sparse.csgraph import connected_components

    row_count = len(keys[0])
    unique_results = [
        np.unique(key_values, return_index=True, return_inverse=True, return_counts=True)
        for key_values in keys
    ]
    first_rows = np.concatenate([first[inverse] for _, first, inverse, _ in unique_results])
    key_counts = np.concatenate([counts[inverse] for _, _, inverse, counts in unique_results])
    row_indices = np.tile(np.arange(row_count), len(keys))
    is_linked = (np.concatenate(keys) != UNKNOWN_HASH) & (key_counts <= max_rows_per_key)
    graph = coo_array(
        (np.ones(is_linked.sum()), (row_indices[is_linked], first_rows[is_linked])),
        (row_count, row_count),
    )
    return connected_components(graph, directed=False)[1]


def assign_folds(labels: FloatArray, groups: IntArray, fold_count: int, seed: int) -> IntArray:
    """Return each row's fold.

    Groups are sorted by approval rate and size, then assigned round-robin.
    """
    _, group_indices, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rates = np.round(np.bincount(group_indices, labels) / sizes, 1)
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, rates))
    fold_by_group = np.empty(len(sizes), np.int64)
    fold_by_group[order] = np.arange(len(sizes)) % fold_count
    return fold_by_group[group_indices]
