"""Each reviewer's decision on each application version, and the disagreement rules.

The state is replayed from the log. A decision is independent unless it replaced another reviewer's
decision on the same version, or another reviewer's decision was imported before it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from triage_app.core.storage.digests import DIGEST_COLUMNS, VersionDigest
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.store import ReviewStore
from triage_app.core.storage.types import (
    DEFINITE_VERDICTS,
    IMPORT_OPERATIONS,
    Decision,
    OperationType,
)
from triage_app.core.verdicts import Verdict


class DecisionKind(StrEnum):
    """How a decision relates to other reviewers' decisions on the same version."""

    INDEPENDENT = "independent"
    INFORMED = "informed"  # made with access to another reviewer's decision
    RESOLUTION = "resolution"


DecisionSlot = tuple[DecisionKind, str]
RESOLUTION_SLOT: DecisionSlot = (DecisionKind.RESOLUTION, "")


# The JSON keys and SQL columns of the `ReviewerDecision` fields, in field order.
REVIEWER_DECISION_KEYS = (
    "kind",
    "reviewer",
    "since",
    "verdict",
    "reasons",
    "note",
    "decided_at",
    "model",
    "score",
    "blind",
    "bulk",
    "id",
    "letter",
)


class ReviewerDecision(NamedTuple):
    """One reviewer's decision or, if `verdict` is None, the tombstone of a withdrawn one.

    `updated_at` is the Unix time of the last change. Unlike `decided_at`, it advances when the note
    is edited or the decision is undone.
    """

    kind: DecisionKind
    reviewer: str
    updated_at: float
    verdict: Verdict | None = None
    reasons: tuple[str, ...] = ()
    note: str = ""
    decided_at: float = 0
    model_name: str = ""
    score: float | None = None
    is_blind: bool = False
    is_bulk: bool = False
    id: str = ""
    letter: str = ""

    def to_row(self) -> dict[str, Any]:
        return dict(zip(REVIEWER_DECISION_KEYS, self, strict=True))

    @property
    def slot(self) -> DecisionSlot:
        return (
            RESOLUTION_SLOT if self.kind is DecisionKind.RESOLUTION else (self.kind, self.reviewer)
        )

    @property
    def is_individual_and_definite(self) -> bool:
        """Whether this is an approval or a send-back that was not made in bulk."""
        return self.verdict in DEFINITE_VERDICTS and not self.is_bulk

    def to_tombstone(self, updated_at: float) -> "ReviewerDecision":
        return ReviewerDecision(self.kind, self.reviewer, updated_at, id=self.id)


FIELD_BY_KEY = dict(zip(REVIEWER_DECISION_KEYS, ReviewerDecision._fields, strict=True))
DEFAULT_BY_KEY = {
    key: ReviewerDecision._field_defaults[name]
    for key, name in FIELD_BY_KEY.items()
    if name in ReviewerDecision._field_defaults
}


@dataclass(eq=False, slots=True)
class VersionDecisions:
    """One version of one application, with the latest decision in each slot.

    `alias_version_ids` are compatible copies of the version, such as one stored with its cart.
    `imported_ids` are the ids of the decisions that were made in another store.
    """

    application_key: str
    version_id: str
    digest: VersionDigest
    decisions_by_slot: dict[DecisionSlot, ReviewerDecision] = field(default_factory=dict)
    alias_version_ids: tuple[str, ...] = ()
    imported_ids: set[str] = field(default_factory=set)

    def has_version(self, version_id: str) -> bool:
        return version_id == self.version_id or version_id in self.alias_version_ids

    @property
    def resolution(self) -> ReviewerDecision | None:
        decision = self.decisions_by_slot.get(RESOLUTION_SLOT)
        return decision if decision and decision.verdict else None

    @property
    def independent_decisions(self) -> list[ReviewerDecision]:
        return self._list_active_decisions(DecisionKind.INDEPENDENT)

    @property
    def reviewer_decisions(self) -> list[ReviewerDecision]:
        """Each reviewer's latest decision, oldest first, excluding overruled decisions.

        An informed decision by a reviewer who has no independent one overrules all earlier
        decisions, unless the independent decisions conflict.
        """
        independent = self.independent_decisions
        informed = self._list_active_decisions(DecisionKind.INFORMED)
        if not informed:
            return independent
        latest = sorted(
            {decision.reviewer: decision for decision in independent + informed}.values(),
            key=_get_sort_key,
        )
        independent_reviewers = {decision.reviewer for decision in independent}
        overruling = [
            decision for decision in informed if decision.reviewer not in independent_reviewers
        ]
        if overruling and not _has_conflicting_verdicts(independent):
            return latest[latest.index(overruling[-1]) :]
        return latest

    @property
    def is_disputed(self) -> bool:
        return not self.resolution and _has_conflicting_verdicts(self.reviewer_decisions)

    @property
    def effective_decision(self) -> ReviewerDecision | None:
        """The decision to act on, or None while the version is disputed.

        A resolution takes precedence; then definite verdicts, individual decisions and recency.
        """
        decisions = self.reviewer_decisions
        if self.resolution or not decisions or _has_conflicting_verdicts(decisions):
            return self.resolution
        return max(
            decisions,
            key=lambda decision: (
                decision.verdict in DEFINITE_VERDICTS,
                not decision.is_bulk,
                _get_sort_key(decision),
            ),
        )

    def _list_active_decisions(self, kind: DecisionKind) -> list[ReviewerDecision]:
        return sorted(
            (
                decision
                for decision in self.decisions_by_slot.values()
                if decision.kind is kind and decision.verdict
            ),
            key=_get_sort_key,
        )


def find_disputes(
    transaction: StoreTransaction, current_decisions: Mapping[str, Decision]
) -> dict[str, list[ReviewerDecision]]:
    """Return the reviewers' decisions, by application key, where the current one is disputed."""
    # Few applications ever had both verdicts, and only those need to be replayed.
    keys = transaction.decisions.list_keys_with_conflicting_verdicts(current_decisions)
    return {
        version.application_key: version.reviewer_decisions
        for version in iter_version_decisions(transaction, keys)
        if version.is_disputed
        and version.has_version(current_decisions[version.application_key].version_id)
    }


def load_disputes(
    store: ReviewStore, application_keys: Collection[str]
) -> dict[str, list[ReviewerDecision]]:
    """Return the reviewers' decisions on those of `application_keys` that are disputed."""
    with store.open_read_transaction() as transaction:
        return find_disputes(transaction, transaction.decisions.get_current(application_keys))


def iter_version_decisions(
    transaction: StoreTransaction, application_keys: Collection[str] | None = None
) -> Iterator[VersionDecisions]:
    """Yield the decided versions of `application_keys`, by default of every application."""
    for key, rows in groupby(transaction.log.iter_replay_rows(application_keys), itemgetter(0)):
        replayer = _LogReplayer(key)
        for row in rows:
            replayer.apply_entry(*row[1:])
        yield from (version for version in replayer.version_decisions if version.decisions_by_slot)


class _LogReplayer:
    """Rebuilds one application's `version_decisions` from its log entries, applied in order."""

    def __init__(self, application_key: str) -> None:
        self._application_key = application_key
        self.version_decisions: list[VersionDecisions] = []
        self._decisions_by_id: dict[str, tuple[VersionDecisions, ReviewerDecision]] = {}
        self._imported_ids: set[str] = set()
        # For undo and redo: each operation's version, and the decisions before and after it.
        self._changes_by_operation: dict[
            str, tuple[VersionDecisions, list[ReviewerDecision], list[ReviewerDecision]]
        ] = {}
        # For revert: each import operation's version, and its slots before the operation.
        self._snapshots: dict[
            str, tuple[VersionDecisions, dict[DecisionSlot, ReviewerDecision]]
        ] = {}

    def apply_entry(
        self,
        decision_id: str | None,
        previous_decision_id: str | None,
        operation_id: str,
        operation_type: str,
        actor: str,
        timestamp: float,
        version_id: str,
        reviewer: str,
        verdict: str,
        reasons: list[str],
        *remaining_columns: Any,
    ) -> None:
        if operation_type in (OperationType.UNDO, OperationType.REDO):
            if operation_id in self._changes_by_operation:
                version, before, after = self._changes_by_operation[operation_id]
                for decision in before if operation_type == OperationType.UNDO else after:
                    version.decisions_by_slot[decision.slot] = decision._replace(
                        updated_at=timestamp
                    )
            return
        if operation_type == OperationType.REVERT:
            version, slots = self._snapshots[operation_id]
            version.decisions_by_slot = dict(slots)
            return
        if decision_id in self._decisions_by_id:  # the entry only selects the current decision
            return
        digest_start = -len(DIGEST_COLUMNS)
        version = self._get_or_create_version(
            version_id, VersionDigest(*remaining_columns[digest_start:])
        )
        previous_version, previous = self._decisions_by_id.get(
            previous_decision_id or "", (None, None)
        )
        previous = previous if previous_version is version else None
        if decision_id:
            kind = self._classify_decision(version, operation_type, reviewer, previous)
            after = [
                ReviewerDecision(
                    kind,
                    reviewer,
                    timestamp,
                    Verdict(verdict),
                    tuple(reasons),
                    *remaining_columns[:digest_start],
                )
            ]
            self._decisions_by_id[decision_id] = version, after[0]
            if operation_type == OperationType.IMPORT:
                self._imported_ids.add(decision_id)
            if operation_type in IMPORT_OPERATIONS:
                self._snapshots[operation_id] = version, dict(version.decisions_by_slot)
            # Release 0.1.0 logged an imported resolution as the importer's operation.
            if (
                operation_type in IMPORT_OPERATIONS
                or (operation_type == OperationType.RESOLVE and actor != reviewer)
                or (
                    operation_type == OperationType.NOTE
                    and previous_decision_id in version.imported_ids
                )
            ):
                version.imported_ids.add(decision_id)
        else:
            after = [
                decision.to_tombstone(timestamp)
                for decision in _list_withdrawn_decisions(version, operation_type, actor, previous)
            ]
        before = [
            version.decisions_by_slot.get(decision.slot) or decision.to_tombstone(timestamp)
            for decision in after
        ]
        self._changes_by_operation[operation_id] = version, before, after
        for decision in after:
            version.decisions_by_slot[decision.slot] = decision

    def _get_or_create_version(self, version_id: str, digest: VersionDigest) -> VersionDecisions:
        for version in self.version_decisions:
            if version.has_version(version_id):
                return version
        for version in self.version_decisions:
            if version.digest.is_compatible_with(digest):
                version.alias_version_ids += (version_id,)
                return version
        self.version_decisions.append(VersionDecisions(self._application_key, version_id, digest))
        return self.version_decisions[-1]

    def _classify_decision(
        self,
        version_decisions: VersionDecisions,
        operation_type: str,
        reviewer: str,
        previous_decision: ReviewerDecision | None,
    ) -> DecisionKind:
        if operation_type in (OperationType.RESOLVE, OperationType.IMPORT_RESOLUTION):
            return DecisionKind.RESOLUTION
        if operation_type == OperationType.IMPORT:
            return DecisionKind.INFORMED if previous_decision else DecisionKind.INDEPENDENT
        if previous_decision and previous_decision.reviewer != reviewer:
            return DecisionKind.INFORMED
        if previous_decision and (
            operation_type == OperationType.NOTE
            or previous_decision.kind is not DecisionKind.INDEPENDENT
        ):
            return previous_decision.kind
        other_decisions = (
            decision
            for decision in version_decisions.decisions_by_slot.values()
            if decision.verdict and decision.reviewer != reviewer
        )
        is_informed = any(decision.id in self._imported_ids for decision in other_decisions)
        return DecisionKind.INFORMED if is_informed else DecisionKind.INDEPENDENT


def _list_withdrawn_decisions(
    version_decisions: VersionDecisions,
    operation_type: str,
    actor: str,
    cleared_decision: ReviewerDecision | None,
) -> list[ReviewerDecision]:
    """Return the decisions that an entry without a new decision withdraws.

    Clearing a decision also withdraws those it overruled, which must not become active again.
    """
    if cleared_decision is None:
        return []
    if operation_type != OperationType.CLEAR:
        return (
            [cleared_decision]
            if version_decisions.decisions_by_slot[cleared_decision.slot].id == cleared_decision.id
            else []
        )
    if cleared_decision.kind is DecisionKind.RESOLUTION:
        return [cleared_decision] if cleared_decision.reviewer == actor else []
    retained_reviewers = {
        decision.reviewer for decision in version_decisions.reviewer_decisions
    } - {cleared_decision.reviewer}
    individual_decisions = (
        decision
        for decision in version_decisions.decisions_by_slot.values()
        if decision.kind is not DecisionKind.RESOLUTION
    )
    return [
        decision
        for decision in individual_decisions
        if decision.verdict and decision.reviewer not in retained_reviewers
    ]


def _get_sort_key(reviewer_decision: ReviewerDecision) -> tuple[float, str]:
    return reviewer_decision.decided_at, reviewer_decision.reviewer


def _has_conflicting_verdicts(reviewer_decisions: Iterable[ReviewerDecision]) -> bool:
    return {decision.verdict for decision in reviewer_decisions} >= DEFINITE_VERDICTS
