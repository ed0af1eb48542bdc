"""Carts added after a decision. A late cart that raises a new flag reopens its application."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.rules import RuleSet
from triage_app.core.config.preferences import Preferences
from triage_app.core.formatting import format_count
from triage_app.core.storage.contents import build_batch_from_contents, iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import Decision
from triage_model.array_types import IntArray
from triage_model.data.batch import Batch

# These depend on the other rows of the batch, so two versions cannot be compared by them.
BATCH_DEPENDENT_FLAGS = CheckFlag.SHORT_ESSAY | CheckFlag.PADDING


def has_new_cart_details(decided: VersionDigest, current: VersionDigest) -> bool:
    """Return whether `current` differs from `decided` only by having more cart details."""
    return decided.is_compatible_with(current) and not decided.is_superset_of(current)


def find_newly_flagged_rows(
    transaction: StoreTransaction, batch: Batch, decisions_by_row: Mapping[int, Decision]
) -> set[int]:
    """Return the rows with a flag that their decided version does not raise."""
    if not decisions_by_row:
        return set()
    rows = sorted(decisions_by_row)
    rules = transaction.policies.get_rules()
    current_flags = _compute_flags(batch.take_rows(np.array(rows)), rules).tolist()
    new_flags = {row: mask for row, mask in zip(rows, current_flags, strict=True) if mask}
    rows_by_version = {decisions_by_row[row].version_id: row for row in new_flags}
    if contents := transaction.applications.load_contents(rows_by_version):
        earlier_flags = _compute_flags(
            build_batch_from_contents(list(contents.values())), rules
        ).tolist()
        for version_id, mask in zip(contents, earlier_flags, strict=True):
            new_flags[rows_by_version[version_id]] &= ~mask
    return {row for row, mask in new_flags.items() if mask}


def find_late_cart_rows(
    transaction: StoreTransaction, batch: Batch, decisions_by_row: Mapping[int, Decision]
) -> list[int]:
    """Return the rows that differ from their decided version only by a late cart."""
    digests = transaction.applications.load_digests(
        {decision.application_key for decision in decisions_by_row.values()}
    )
    rows = sorted(decisions_by_row)
    return [
        row
        for row, content in zip(rows, iter_contents(batch, np.array(rows, int)), strict=True)
        if has_new_cart_details(
            digests[decisions_by_row[row].application_key][decisions_by_row[row].version_id],
            VersionDigest.from_content(content),
        )
    ]


def describe_late_carts(rows: Collection[int]) -> str:
    """Return a message for the user, or an empty string if `rows` is empty."""
    if not rows:
        return ""
    return (
        f"{format_count(len(rows), 'decided application')} returned to the queue: "
        "the cart arrived after the decision and raises a flag."
    )


def _compute_flags(batch: Batch, rules: RuleSet) -> IntArray:
    # Slow to import, and rarely needed.
    from triage_app.core.checks.checker import BatchChecker
    from triage_app.core.checks.custom_rules import match_custom_rule

    # Load the preferences here, so that the window and every command compute the same status.
    masks = BatchChecker(batch, Preferences.load_from_disk().costly_line_threshold).compute_flags()
    flags = BatchFlags.from_rules(masks, rules, partial(match_custom_rule, batch))
    return flags.masks & ~BATCH_DEPENDENT_FLAGS.value
