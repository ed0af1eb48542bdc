"""Assigns ranked applications to reviewers, and stores which of them have two reviewers.

Only the store that made a split has these assignments. An import uses them to withhold the first
reviewer's decision until the second has decided.
"""

import secrets

import numpy as np

from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import sanitize_text
from triage_model.array_types import BoolArray, IntArray


def assign_reviewers(
    application_count: int, reviewer_count: int, double_review_fraction: float, seed: int
) -> BoolArray:
    """Return a boolean assignment matrix of shape (reviewer_count, application_count).

    Columns are ranks, of which `double_review_fraction` (0 to 1) get two reviewers. Every range of
    ranks is spread evenly over the reviewers and over all their pairs. `seed` determines the double
    reviews, so it must be kept from the reviewers.
    """
    generator = np.random.default_rng(seed)
    double_count = round(application_count * double_review_fraction)
    edges = np.arange(double_count + 1) * application_count // max(double_count, 1)
    double_ranks = generator.integers(edges[:-1], edges[1:])
    assignments = np.zeros((reviewer_count, application_count), bool)
    for reviewer_indices in np.resize(_list_reviewer_pairs(reviewer_count), (double_count, 2)).T:
        assignments[reviewer_indices, double_ranks] = True

    single_ranks = np.setdiff1d(np.arange(application_count), double_ranks)
    rounds = np.tile(np.arange(reviewer_count), (len(single_ranks) // reviewer_count, 1))
    least_loaded = np.argsort(assignments.sum(axis=1), kind="stable")
    reviewer_indices = np.append(
        generator.permuted(rounds, axis=1), least_loaded[: len(single_ranks) % reviewer_count]
    )
    assignments[reviewer_indices, single_ranks] = True
    return assignments


def _list_reviewer_pairs(reviewer_count: int) -> IntArray:
    """Return every pair of reviewer indices, ordered in rounds in which no reviewer repeats."""
    first, second = np.triu_indices(reviewer_count, 1)
    order = np.argsort((first + second) % reviewer_count, kind="stable")
    return np.column_stack([first, second])[order]


def save_double_review_rows(
    transaction: StoreTransaction,
    batch_id: str,
    rows_by_reviewer: dict[str, list[int]],
    split_rows: set[int] | None = None,
) -> None:
    """Save the row indices that each reviewer shares with another.

    They replace an earlier split of `split_rows`, by default of the whole batch.
    """
    policy_key = _build_policy_key(batch_id)
    value = {_normalize_reviewer_name(name): rows for name, rows in rows_by_reviewer.items()}
    if split_rows is not None:
        for name, rows in (transaction.policies.get_value(policy_key) or {}).items():
            value[name] = [*value.get(name, []), *sorted(set(rows) - split_rows)]
    transaction.policies.set_value(policy_key, value)


def load_double_review_rows(
    transaction: StoreTransaction, batch_id: str, reviewer: str
) -> list[int]:
    """Return the row indices that `reviewer` shares with another, or an empty list."""
    rows_by_reviewer: dict[str, list[int]] = (
        transaction.policies.get_value(_build_policy_key(batch_id)) or {}
    )
    return rows_by_reviewer.get(_normalize_reviewer_name(reviewer), [])


def ensure_split_seed(transaction: StoreTransaction, batch_id: str) -> int:
    """Return the batch's secret seed, which is stored so that a repeated split is identical."""
    name = f"split seed {batch_id}"
    if (seed := transaction.policies.get_value(name)) is None:
        transaction.policies.set_value(name, seed := secrets.token_hex(16))
    return int(seed, 16)


def _build_policy_key(batch_id: str) -> str:
    return f"split {batch_id}"


def _normalize_reviewer_name(reviewer: str) -> str:
    return sanitize_text(reviewer).casefold()
