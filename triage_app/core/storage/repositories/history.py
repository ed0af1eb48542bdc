"""Searches the current decisions of all batches, with each bulk operation as one item."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, cast, func, select, tuple_

from triage_app.core.storage.repositories.base import Query, Repository
from triage_app.core.storage.repositories.decisions import (
    CURRENT_DECISIONS_QUERY,
    MULTI_ENTRY_KEYS_QUERY,
    DecisionRepository,
)
from triage_app.core.storage.tables import (
    applications_table,
    contents_table,
    decisions_table,
    versions_table,
)
from triage_app.core.storage.types import Decision
from triage_app.core.verdicts import Verdict

_columns = decisions_table.c
_REASONS_JSON = cast(_columns.reasons, Text)
# The decisions of a bulk operation share these values, even after a redo, import or note edit.
_BULK_KEY_COLUMNS = (_columns.decided_at, _columns.reviewer, _columns.verdict)
_SEARCHED_TEXT = (
    func.coalesce(contents_table.c.title, "", type_=Text)
    + "\x1b"  # not whitespace, so that a phrase cannot span two fields
    + applications_table.c.given_id
    + "\x1b"
    + _columns.note
    + "\x1b"
    + _columns.reviewer
)


class HistoryItem(NamedTuple):
    """A decision that stands for `decision_count` matching decisions of its bulk operation.

    `timestamp` is the stored Unix time, which is more precise than `decision.decided_at`.
    """

    timestamp: float
    decision: Decision
    decision_count: int


@dataclass(frozen=True)
class HistoryFilter:
    """Criteria that a decision must all satisfy. None matches any value.

    Each of `search_patterns` is a regular expression to find, ignoring case, in the title, id,
    note, reviewer or reasons. `bulk_item` selects its operation's decisions, ungrouped.
    """

    search_patterns: Sequence[str] = ()
    verdict: Verdict | None = None
    reviewer: str | None = None
    reason: str | None = None
    min_timestamp: float | None = None
    bulk_item: HistoryItem | None = None

    @property
    def is_empty(self) -> bool:
        return self == HistoryFilter()


class HistoryOptions(NamedTuple):
    """The values to offer for `HistoryFilter.reviewer` and `HistoryFilter.reason`."""

    reviewers: list[str]
    reasons: list[str]


class HistoryRepository(Repository):
    def list_items(
        self, history_filter: HistoryFilter, limit: int, after: HistoryItem | None = None
    ) -> list[HistoryItem]:
        """Return up to `limit` items that are older than `after`, newest first."""
        query = CURRENT_DECISIONS_QUERY.where(*self._build_conditions(history_filter))
        is_grouped = history_filter.bulk_item is None
        rows = self._list_single_rows(
            query.where(~_columns.bulk) if is_grouped else query, limit, after
        )
        if is_grouped:
            if len(rows) == limit:  # older bulk operations need not be counted yet
                query = query.where(_columns.decided_at >= rows[-1][0])
            rows = sorted(rows + self._list_bulk_rows(query, limit, after), reverse=True)[:limit]
        decisions = DecisionRepository(self._connection).get_by_ids([row[1] for row in rows])
        return [HistoryItem(timestamp, decisions[id_], count) for timestamp, id_, count in rows]

    def list_options(self) -> HistoryOptions:
        """Return the reviewers and send-back reasons of all decisions, including replaced ones."""
        reviewers = self._connection.scalars(select(_columns.reviewer).distinct())
        reason_lists = self._load_reason_lists(_columns.verdict == Verdict.SENT_BACK)
        reasons = {reason for values in reason_lists.values() for reason in values}
        return HistoryOptions(
            sorted(reviewers, key=str.casefold), sorted(reasons, key=str.casefold)
        )

    def list_multi_reviewer_keys(self) -> list[str]:
        """Return the keys of the applications that more than one reviewer has ever decided."""
        query = (
            select(versions_table.c.application)
            .join_from(versions_table, decisions_table)
            .where(versions_table.c.application.in_(MULTI_ENTRY_KEYS_QUERY))
            .group_by(versions_table.c.application)
            .having(func.min(_columns.reviewer) != func.max(_columns.reviewer))
        )
        return list(self._connection.scalars(query))

    def _list_single_rows(
        self, query: Query, limit: int, after: HistoryItem | None
    ) -> list[tuple[float, str, int]]:
        sort_key = _columns.decided_at, _columns.id
        if after:
            query = query.where(tuple_(*sort_key) < (after.timestamp, after.decision.id))
        query = query.with_only_columns(*sort_key).order_by(*(key.desc() for key in sort_key))
        return [(time, id_, 1) for time, id_ in self._connection.execute(query.limit(limit))]

    def _list_bulk_rows(
        self, query: Query, limit: int, after: HistoryItem | None
    ) -> list[tuple[float, str, int]]:
        sort_key = _columns.decided_at, func.max(_columns.id)
        query = query.where(_columns.bulk).group_by(*_BULK_KEY_COLUMNS)
        if after:
            query = query.where(_columns.decided_at <= after.timestamp)
            query = query.having(tuple_(*sort_key) < (after.timestamp, after.decision.id))
        query = query.with_only_columns(*sort_key, func.count())
        query = query.order_by(*(key.desc() for key in sort_key)).limit(limit)
        return [(time, id_, count) for time, id_, count in self._connection.execute(query)]

    def _build_conditions(self, history_filter: HistoryFilter) -> list[ColumnElement[bool]]:
        conditions = []
        if history_filter.verdict is not None:
            conditions.append(_columns.verdict == history_filter.verdict)
        if history_filter.reviewer is not None:
            conditions.append(_columns.reviewer == history_filter.reviewer)
        if history_filter.min_timestamp is not None:
            conditions.append(_columns.decided_at >= history_filter.min_timestamp)
        if item := history_filter.bulk_item:
            bulk_key = item.timestamp, item.decision.reviewer, item.decision.verdict.value
            conditions += [_columns.bulk, tuple_(*_BULK_KEY_COLUMNS) == bulk_key]
        if history_filter.reason is None and not history_filter.search_patterns:
            return conditions
        # Reasons are matched in Python, because their stored JSON escapes characters.
        reason_lists = self._load_reason_lists().items()
        if history_filter.reason is not None:
            matches = [text for text, reasons in reason_lists if history_filter.reason in reasons]
            conditions.append(_REASONS_JSON.in_(matches))
        for pattern in (f"(?i){pattern}" for pattern in history_filter.search_patterns):
            matches = [
                text
                for text, reasons in reason_lists
                if any(re.search(pattern, reason) for reason in reasons)
            ]
            conditions.append(_REASONS_JSON.in_(matches) | _SEARCHED_TEXT.regexp_match(pattern))
        return conditions

    def _load_reason_lists(self, *conditions: ColumnElement[bool]) -> dict[str, list[str]]:
        """Return each distinct list of reasons, by its stored JSON."""
        texts = self._connection.scalars(select(_REASONS_JSON).where(*conditions).distinct())
        return {text: json.loads(text) for text in texts}
