"""Queries on decisions, and on which of them are active and current."""

import json
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Text, case, cast, exists, func, select, tuple_

from triage_app.core.storage.contents import ApplicationContent
from triage_app.core.storage.repositories.base import KEYS_PER_QUERY, Query, Repository, insert_rows
from triage_app.core.storage.tables import (
    applications_table,
    contents_table,
    decisions_table,
    entries_table,
    versions_table,
)
from triage_app.core.storage.types import DEFINITE_VERDICTS, Decision, generate_id, sanitize_text
from triage_app.core.verdicts import Verdict

DecisionValues = dict[str, Any]  # by column of `decisions`

_DECISIONS_QUERY: Query = (
    select(
        decisions_table.c.verdict,
        cast(decisions_table.c.reasons, Text),
        *decisions_table.c["decided_at", "note", "reviewer"],
        *decisions_table.c["model", "score", "blind", "bulk", "id"],
        versions_table.c.application,
        *decisions_table.c["version", "batch"],
        applications_table.c.given_id,
        func.coalesce(contents_table.c.title, ""),
        decisions_table.c.letter,
    )
    .select_from(decisions_table)
    .join(versions_table)
    .join(applications_table)
    .outerjoin(contents_table)
)


def _is_later_entry(later: FromClause, entry: FromClause) -> ColumnElement[bool]:
    return (later.c.application == entry.c.application) & (later.c.number > entry.c.number)


def _is_active_entry(entry: FromClause) -> ColumnElement[bool]:
    later = entries_table.alias()
    is_replaced = exists().where(
        _is_later_entry(later, entry), later.c.previous == entry.c.decision
    )
    return entry.c.decision.is_not(None) & ~is_replaced


# A decision is active until an entry names it as `previous`. Independent reviewers can leave
# several active decisions, of which the last is the current one.
_ACTIVE_DECISIONS_QUERY = select(*entries_table.c["application", "decision"]).where(
    _is_active_entry(entries_table)
)
_competing_entries = entries_table.alias("competing")
CURRENT_DECISIONS_QUERY = _DECISIONS_QUERY.join(
    entries_table,
    (entries_table.c.application == versions_table.c.application)
    & (entries_table.c.decision == decisions_table.c.id),
).where(
    _is_active_entry(entries_table),
    ~exists().where(
        _is_later_entry(_competing_entries, entries_table), _is_active_entry(_competing_entries)
    ),
)
_NEWEST_FIRST_ORDER = (decisions_table.c.decided_at.desc(), decisions_table.c.id.desc())
MULTI_ENTRY_KEYS_QUERY = (
    select(entries_table.c.application)
    .group_by(entries_table.c.application)
    .having(func.count() > 1)
)


def build_decision_values(
    reviewer: str,
    verdict: Verdict,
    reasons: Iterable[str],
    note: str,
    *,
    letter: str = "",
    is_blind: bool = False,
    is_bulk: bool = False,
) -> DecisionValues:
    """Return the columns that a reviewer supplies, for a decision made now."""
    return {
        "reviewer": reviewer,
        "verdict": Verdict(verdict),
        "reasons": [sanitize_text(reason) for reason in reasons],
        "note": sanitize_text(note),
        "letter": sanitize_text(letter),
        "decided_at": time.time(),
        "blind": is_blind,
        "bulk": is_bulk,
    }


class DecisionRepository(Repository):
    """Queries on the table `decisions`, joined with the log where needed."""

    def insert_decisions(self, rows: Sequence[DecisionValues]) -> None:
        """Insert `rows`, ignoring any keys that are not columns."""
        insert_rows(self._connection, decisions_table, rows)

    def insert_amended_copy(self, decision_id: str, values: DecisionValues) -> str:
        """Insert a copy of `decision_id` with `values` replaced, and return its id."""
        original = self._connection.execute(select(decisions_table).filter_by(id=decision_id)).one()
        self.insert_decisions([original._asdict() | values | {"id": (copy_id := generate_id())}])
        return copy_id

    def get_by_ids(self, decision_ids: Collection[str]) -> dict[str, Decision]:
        rows = self._select(_DECISIONS_QUERY, decisions_table.c.id, decision_ids)
        return {decision.id: decision for decision in map(_build_decision, rows)}

    def get_current(self, keys: Collection[str]) -> dict[str, Decision]:
        """Return the current decision of each of the application `keys` that has one."""
        rows = self._select(CURRENT_DECISIONS_QUERY, entries_table.c.application, keys)
        return {decision.application_key: decision for decision in map(_build_decision, rows)}

    def get_note(self, decision_id: str | None) -> str | None:
        query = select(decisions_table.c.note).filter_by(id=decision_id)
        return self._connection.scalars(query).first()

    def get_active_ids(self, keys: Collection[str]) -> dict[str, list[str]]:
        """Return the ids of the active decisions of each of `keys` that has any."""
        ids_by_key: dict[str, list[str]] = {}
        rows = self._select(_ACTIVE_DECISIONS_QUERY, entries_table.c.application, keys)
        for key, decision_id in rows:
            ids_by_key.setdefault(key, []).append(decision_id)
        return ids_by_key

    def list_current_page(self, limit: int, after: Decision | None) -> list[Decision]:
        """Return up to `limit` current decisions that are older than `after`, newest first."""
        query = CURRENT_DECISIONS_QUERY.order_by(*_NEWEST_FIRST_ORDER).limit(limit)
        if after:
            sort_key = decisions_table.c["decided_at", "id"]
            cursor = self._connection.execute(select(*sort_key).filter_by(id=after.id)).one()
            query = query.where(tuple_(*sort_key) < tuple(cursor))
        return list(map(_build_decision, self._connection.execute(query)))

    def list_current_with_content(self, limit: int) -> list[tuple[Decision, ApplicationContent]]:
        """Return the last `limit` current decisions on unerased versions, newest first."""
        query = _add_content(CURRENT_DECISIONS_QUERY).order_by(*_NEWEST_FIRST_ORDER).limit(limit)
        return [(_build_decision(row), row.content) for row in self._connection.execute(query)]

    def list_with_content(self, ids: Collection[str]) -> list[tuple[Decision, ApplicationContent]]:
        """Return the decisions `ids` that are on unerased versions, oldest first."""
        rows = self._select(_add_content(_DECISIONS_QUERY), decisions_table.c.id, ids)
        rows = sorted(rows, key=lambda row: row.decided_at)
        return [(_build_decision(row), row.content) for row in rows]

    def list_keys_with_conflicting_verdicts(self, keys: Collection[str]) -> list[str]:
        """Return those of `keys` that have ever been both approved and sent back."""
        if len(keys) > KEYS_PER_QUERY:  # one scan of an index excludes most of them
            keys = set(self.list_multi_entry_keys()).intersection(keys)
        query = (
            select(versions_table.c.application)
            .join_from(versions_table, decisions_table)
            .where(decisions_table.c.verdict.in_(sorted(DEFINITE_VERDICTS)))
            .group_by(versions_table.c.application)
            .having(func.min(decisions_table.c.verdict) != func.max(decisions_table.c.verdict))
        )
        return [key for (key,) in self._select(query, versions_table.c.application, keys)]

    def find_keys_with_objections(self) -> set[str]:
        """Return the keys of the applications ever sent back or marked unsure, even if undone."""
        query = select(versions_table.c.application).join_from(decisions_table, versions_table)
        is_objection = decisions_table.c.verdict != Verdict.APPROVED
        return set(self._connection.scalars(query.where(is_objection)))

    def list_multi_entry_keys(self) -> list[str]:
        """Return the keys of the applications that have more than one log entry."""
        return list(self._connection.scalars(MULTI_ENTRY_KEYS_QUERY))

    def sum_single_entry_decisions(self) -> list[tuple[str, int, int, float]]:
        """Return (reviewer, decision count, approval count, score sum) for each reviewer.

        It covers scored, definite, individual decisions on applications with one log entry.
        """
        decisions = decisions_table.c
        approval_count = func.sum(case((decisions.verdict == Verdict.APPROVED, 1), else_=0))
        excluded = (
            select(versions_table.c.id)
            .where(versions_table.c.application.in_(MULTI_ENTRY_KEYS_QUERY))
            .subquery()
        )
        query = (
            select(decisions.reviewer, func.count(), approval_count, func.sum(decisions.score))
            .outerjoin(excluded, excluded.c.id == decisions.version)
            .where(excluded.c.id.is_(None), decisions.score.is_not(None))
            .where(decisions.verdict.in_(DEFINITE_VERDICTS), ~decisions.bulk)
            .group_by(decisions.reviewer)
        )
        return list(self._connection.execute(query))


def _add_content(query: Query) -> Query:
    return query.add_columns(contents_table.c.content).where(contents_table.c.version.is_not(None))


def _build_decision(row: Sequence[Any]) -> Decision:
    """Convert a row of `_DECISIONS_QUERY`, whose columns are in the order of the fields."""
    verdict, reasons = _parse_verdict_and_reasons(row[0], row[1])
    other_fields = row[3 : len(Decision.__match_args__)]
    return Decision(verdict, reasons, datetime.fromtimestamp(row[2], UTC), *other_fields)


@lru_cache(1024)
def _parse_verdict_and_reasons(verdict: str, reasons_json: str) -> tuple[Verdict, tuple[str, ...]]:
    return Verdict(verdict), tuple(json.loads(reasons_json))
