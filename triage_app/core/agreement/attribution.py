"""Attributes each imported decision to a reviewer name in this store.

Two decisions have the same author if their reviewer ids are equal. Lists from 0.1.0 have no ids, so
a decision that both stores hold, on the same application at the same instant, also identifies its
author. Any other reviewer whose name is in use gets a numbered name, such as "Sam (2)", and so
replaces nobody's decisions.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from typing import NamedTuple

from triage_app.core.review.decision_history import ReviewerDecision, VersionDecisions
from triage_app.core.review.export_record import ListedDecision
from triage_app.core.storage import OperationType
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.types import IMPORT_OPERATIONS

_DECIDING_OPERATIONS = (
    OperationType.DECIDE,
    OperationType.BULK,
    OperationType.CHANGE,
    OperationType.RESOLVE,
)
# A row index, and the timestamp of a decision on that row.
_Event = tuple[int, float]


class AttributedDecision(NamedTuple):
    """A listed decision, and the `name` of its author in this store.

    `former_name` is a name that the author was imported under before a local reviewer began to use
    it. `is_stored` is true if this decision was imported under that name.
    """

    listed: ListedDecision
    name: str
    former_name: str | None = None
    is_stored: bool = False

    def get_decision(self, version: VersionDecisions) -> ReviewerDecision:
        """Return the decision under the reviewer name whose slot in `version` it may fill."""
        if self.former_name is not None:
            former = self.listed.decision._replace(reviewer=self.former_name)
            existing = version.decisions_by_slot.get(former.slot)
            if existing and (
                existing.id in version.imported_ids
                or (self.is_stored and existing.updated_at >= former.updated_at)
            ):
                return former
        return self.listed.decision._replace(reviewer=self.name)


class Attribution:
    """Assigns local names to authors. `rows_by_key` maps application keys to row indices."""

    def __init__(self, transaction: StoreTransaction, rows_by_key: Mapping[str, int]) -> None:
        self._transaction = transaction
        local_ids = transaction.log.get_local_reviewer_ids()
        self._local_names_by_id = {reviewer_id: name for name, reviewer_id in local_ids.items()}
        self._local_names = transaction.log.find_reviewers(_DECIDING_OPERATIONS)
        self._imported_events: dict[str, set[_Event]] = {
            name: set() for name in sorted(transaction.log.find_imported_reviewers())
        }
        self._imported_ids = {
            name: reviewer_id
            for name, reviewer_id in transaction.policies.get_imported_reviewer_ids().items()
            if name in self._imported_events
        }
        self._local_events: dict[_Event, str] = {}
        self._load_events(rows_by_key)

    def attribute_list(
        self, listed_decisions: Sequence[tuple[int, ListedDecision]]
    ) -> Iterator[tuple[int, AttributedDecision]]:
        """Attribute one list's decisions, given as (row index, decision) pairs."""
        by_author = defaultdict(list)
        for row, listed in listed_decisions:
            if (name := self._find_local_name(row, listed)) is not None:
                yield row, AttributedDecision(listed, name)
            else:
                by_author[listed.reviewer_id, listed.decision.reviewer].append((row, listed))
        for (reviewer_id, listed_name), author_decisions in by_author.items():
            events = {(row, listed.decision.decided_at) for row, listed in author_decisions}
            name, former_name = self._assign_name(reviewer_id, listed_name, events)
            stored_events = self._imported_events[former_name] if former_name is not None else set()
            for row, listed in author_decisions:
                is_stored = (row, listed.decision.decided_at) in stored_events
                yield row, AttributedDecision(listed, name, former_name, is_stored)

    def save_ids(self) -> None:
        self._transaction.policies.set_imported_reviewer_ids(self._imported_ids)

    def _load_events(self, rows_by_key: Mapping[str, int]) -> None:
        entries = self._transaction.log.iter_unreverted_entries(rows_by_key)
        for author, decided_at, key, operation_type, actor, timestamp in entries:
            event = (rows_by_key[key], decided_at)
            if operation_type in (OperationType.CLEAR, OperationType.UNDO):
                self._local_events[rows_by_key[key], timestamp] = actor
            elif operation_type in _DECIDING_OPERATIONS and author == actor:
                self._local_events[event] = actor
            elif (
                operation_type in IMPORT_OPERATIONS
                and decided_at
                and event not in self._local_events
            ):
                self._imported_events[author].add(event)

    def _find_local_name(self, row: int, listed: ListedDecision) -> str | None:
        """Return the author's name if the decision was made in this store, or else None."""
        decision = listed.decision
        if listed.reviewer_id in self._local_names_by_id:
            return self._local_names_by_id[listed.reviewer_id]
        if decision.verdict:
            return self._local_events.get((row, decision.decided_at))
        is_local = self._local_events.get((row, decision.updated_at)) == decision.reviewer
        return decision.reviewer if is_local else None

    def _assign_name(
        self, reviewer_id: str, listed_name: str, events: set[_Event]
    ) -> tuple[str, str | None]:
        """Return the `name` and `former_name` for a reviewer from another store."""
        decision_events = {
            event for event in events if event[1]
        }  # a withdrawal has no `decided_at`
        known_names = [
            name for name, known_id in self._imported_ids.items() if known_id == reviewer_id
        ]
        known_names += [
            name
            for name, known_events in self._imported_events.items()
            if known_events & decision_events
        ]
        numbered = (f"{listed_name} ({number})".strip() for number in count(2))
        rows = {row for row, _ in events}
        available = (
            name
            for name in chain([listed_name], numbered)
            if self._is_available(name, reviewer_id, rows)
        )
        name = next(
            candidate
            for candidate in chain(known_names, available)
            if candidate not in self._local_names
        )
        self._imported_events.setdefault(name, set()).update(decision_events)
        if reviewer_id:
            self._imported_ids.setdefault(name, reviewer_id)
        return name, next(
            (candidate for candidate in known_names if candidate in self._local_names), None
        )

    def _is_available(self, name: str, reviewer_id: str, rows: set[int]) -> bool:
        """Return whether `name` is unused. Authors without ids may share it on disjoint rows."""
        if reviewer_id and name in self._imported_ids:
            return False
        return rows.isdisjoint(row for row, _ in self._imported_events.get(name, ()))
