"""One client's leases on the shared queue: the current row and the prefetched rows."""

import time
from collections import deque
from collections.abc import Callable
from threading import Lock

import numpy as np

from triage_app.core.storage.types import generate_id
from triage_app.core.team.client import SharedBatch
from triage_app.core.team.server import TeamServer
from triage_app.core.verdicts import PENDING_STATUSES
from triage_model.array_types import BoolArray, IntArray

IDLE_TIMEOUT_SECONDS = 30 * 60
# A fast reviewer prefetches about this many seconds of rows, which outlasts a slow sync cycle.
PREFETCH_SECONDS = 8.0
MAX_PREFETCH_COUNT = 6


class LeaseManager:
    """Only the methods that take a server block; `SyncWorker` calls those.

    current_row       the row index being reviewed
    is_exhausted      the last request found no further row for this reviewer
    is_contested      another client leases the current row, selected manually or left idle
    unfinished_count  applications that still need a first or second reviewer, once exhausted
    """

    def __init__(self, shared_batch: SharedBatch) -> None:
        self.shared_batch = shared_batch
        self.current_row: int | None = None
        self.is_exhausted = self.is_contested = False
        self.unfinished_count: int | None = None
        self._client_id = generate_id()
        self._lock = Lock()
        self._prefetched_rows: list[int] = []  # replaced, never mutated: `next_row` takes no lock
        self._decision_times = deque[float](maxlen=MAX_PREFETCH_COUNT + 1)
        self._leased_rows: set[int] = set()
        self._skipped_rows: set[int] = set()
        self._has_skipped = False
        self._last_activity_time = time.monotonic()

    @property
    def next_row(self) -> int | None:
        """The row that `advance_to_next_row` would return."""
        return next(filter(self._is_pending, self._prefetched_rows), None)

    def advance_to_next_row(self) -> int | None:
        """Move to the next prefetched row, if any. An undecided current row counts as skipped."""
        with self._lock:
            if self.current_row is not None and self._is_pending(self.current_row):
                self._skipped_rows.add(self.current_row)
                self.is_exhausted, self._has_skipped = False, True
            elif self.current_row is not None:
                self._decision_times.append(time.monotonic())
            self._set_current_row(row := self.next_row)
            return row

    def guess_next_row(self, member_logins: list[str], is_reversed: bool = False) -> int | None:
        """Return the next row index while offline, or None if no row is pending.

        Ranks are partitioned modulo `len(member_logins)` to reduce collisions, and this member's
        partition comes first. The top ranks come later, because other members may have leased them.
        `is_reversed` starts at the last rank, which keeps away from an audit's lane.
        """
        scored_batch, review = self.shared_batch.scored_batch, self.shared_batch.review_service
        rows = np.flatnonzero(np.isin(review.statuses, PENDING_STATUSES, kind="sort"))
        if not len(rows):
            return None
        with self._lock:
            if (is_skipped := np.isin(rows, list(self._skipped_rows))).all():
                self._skipped_rows.clear()
        ranks = scored_batch.ranks[rows]
        if is_reversed:
            ranks = len(scored_batch.ranks) + 1 - ranks
        is_reserved = ranks % len(member_logins) != member_logins.index(str(review.store.login))
        is_reserved |= _match_top_ranks(ranks, 2 * len(member_logins))
        may_be_prefetched = _match_top_ranks(ranks, (1 + MAX_PREFETCH_COUNT) * len(member_logins))
        penalties = may_be_prefetched + 2 * is_reserved + 4 * is_skipped
        return int(rows[np.argmin(ranks + len(scored_batch.ranks) * penalties)])

    def apply_new_ranking(self, reranked_batch: SharedBatch) -> None:
        """Keep the current row, and prefetch the next one by the new ranking."""
        with self._lock:
            self.shared_batch, self._prefetched_rows = reranked_batch, []

    def select_row(self, row: int) -> None:
        """Move to `row`, which was selected in the list or restored by an undo."""
        with self._lock:
            previous_row = self.current_row
            self._set_current_row(row)
            if (
                previous_row in self._leased_rows
                and previous_row != row
                and previous_row is not None
                and self._is_pending(previous_row)
            ):
                ranks, rows = self.shared_batch.scored_batch.ranks, self._prefetched_rows
                first_rows = sorted([previous_row, *rows[:1]], key=lambda other: ranks[other])
                self._prefetched_rows = (first_rows + rows[1:])[: self._compute_prefetch_count()]

    def renew_leases(
        self,
        server: TeamServer,
        get_unsent_rows: Callable[[], set[int]],
        *,
        is_releasing: bool = False,
    ) -> bool:
        """Lease the current row, the prefetched rows, and leased rows with unsent decisions.

        Returns True if an immediate retry may find a next row.
        """
        is_active = (
            not is_releasing and time.monotonic() - self._last_activity_time < IDLE_TIMEOUT_SECONDS
        )
        with self._lock:
            current = self.current_row
            prefetch_count = self._compute_prefetch_count() if is_active else 0
            prefetched = self._prefetched_rows = self._prefetched_rows[:prefetch_count]
            retained = (
                {current, *prefetched} if is_active and current is not None else {*prefetched}
            )
            requested_count = prefetch_count - len(prefetched)
            skipped = self._skipped_rows.copy()
        # Read after the current row, so that it includes a row that was just decided and left.
        unsent_rows = get_unsent_rows()
        retained |= self._leased_rows & unsent_rows
        skipped |= unsent_rows
        ordered_rows = server.acquire_leases(
            self.shared_batch.publication.id, self._client_id, retained, requested_count, skipped
        )
        leased = set(ordered_rows)
        with self._lock:
            self._leased_rows = leased
            kept = [row for row in self._prefetched_rows if row not in retained - leased]
            known_rows = {*retained, *kept, self.current_row}
            acquired = [row for row in ordered_rows if row not in known_rows]
            self._prefetched_rows = (kept + acquired)[:prefetch_count]
            self.is_contested = self.current_row == current and current in retained - leased
            if requested_count:
                self.is_exhausted = not (leased - retained or prefetched or self._skipped_rows)
            if not requested_count or leased - retained or prefetched:
                return False
            self._skipped_rows.clear()  # skipped rows are offered again once no other remains
            should_retry, self._has_skipped = self._has_skipped, False
            return should_retry

    def update_unfinished_count(self, server: TeamServer) -> None:
        """Fetch the count: only the server knows which decided rows need a second reviewer."""
        self.unfinished_count = (
            server.count_pending_applications(self.shared_batch.publication.id)
            if self.is_exhausted
            else None
        )

    @property
    def is_prefetched_row_decided(self) -> bool:
        """Whether the replica has a decision on any prefetched row."""
        return not all(map(self._is_pending, self._prefetched_rows))

    def skip_decided_prefetched_rows(self) -> bool:
        """Mark the decided prefetched rows as skipped, and return whether there were any."""
        with self._lock:
            decided_rows = {row for row in self._prefetched_rows if not self._is_pending(row)}
            self._skipped_rows |= decided_rows
            self._prefetched_rows = [
                row for row in self._prefetched_rows if row not in decided_rows
            ]
            return bool(decided_rows)

    def _compute_prefetch_count(self) -> int:
        """Return 1, unless the reviewer has decided three rows within `PREFETCH_SECONDS`."""
        start_time = time.monotonic() - PREFETCH_SECONDS
        return max(1, sum(decision_time > start_time for decision_time in self._decision_times) - 1)

    def _set_current_row(self, row: int | None) -> None:
        if row != self.current_row:
            self.is_contested = False
        self._prefetched_rows = [other for other in self._prefetched_rows if other != row]
        self.current_row, self._last_activity_time = row, time.monotonic()

    def _is_pending(self, row: int) -> bool:
        return self.shared_batch.review_service.statuses[row] in PENDING_STATUSES


def _match_top_ranks(ranks: IntArray, count: int) -> BoolArray:
    """Return a mask of the `count` lowest of the distinct `ranks`."""
    index = min(count, len(ranks)) - 1
    mask: BoolArray = ranks <= np.partition(ranks, index)[index]
    return mask
