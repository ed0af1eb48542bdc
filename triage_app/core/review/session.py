"""The in-memory state of the review of one batch."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from triage_app.core.checks.default_policy import select_checklist, select_reasons
from triage_app.core.checks.rules import DEFAULT_RULES
from triage_app.core.config.preferences import Preferences
from triage_app.core.exposures import ScoreExposures
from triage_app.core.form_fields import get_title
from triage_app.core.letters import DEFAULT_LETTER_WORDING
from triage_app.core.queue.queue import ReviewQueue
from triage_app.core.queue.sampling import sample_rows
from triage_app.core.review import ReviewService
from triage_app.core.review.batch_analyzer import BatchAnalyzer
from triage_app.core.scoring.application import Application, build_application
from triage_app.core.scoring.batch_scoring import ScoredBatch
from triage_app.core.storage import (
    DEFAULT_CHECKLIST,
    DEFAULT_SEND_BACK_REASONS,
    Decision,
    ReviewStore,
)
from triage_app.core.verdicts import PENDING_STATUSES, ReviewStatus, Verdict
from triage_model.array_types import IntArray

MAX_CACHED_APPLICATIONS = 16


class ReviewSession:
    """A scored batch with its queue, decisions, draft notes and score exposures.

    Without a `review_service` the session is read-only, and `read_only_reason` gives the cause.
    `store` holds the reasons, the checklist and the rules. `late_cart_rows` were reopened by a cart
    that arrived after their decision.
    """

    def __init__(
        self,
        scored_batch: ScoredBatch,
        preferences: Preferences,
        store: ReviewStore | None = None,
        review_service: ReviewService | None = None,
        read_only_reason: str = "",
    ) -> None:
        self.scored_batch = scored_batch
        self._get_cached_application = _cache_applications(scored_batch)
        self.store = store
        self.review_service = review_service
        self.read_only_reason = read_only_reason
        self.programme = scored_batch.programme
        _ = scored_batch.is_provisional  # cached now, off the GUI thread
        self.send_back_reasons = select_reasons(
            store.get_send_back_reasons() if store else DEFAULT_SEND_BACK_REASONS, self.programme
        )
        self.checklist = select_checklist(
            store.get_checklist() if store else DEFAULT_CHECKLIST, self.programme
        )
        self.letter_wording = store.get_letter_wording() if store else DEFAULT_LETTER_WORDING
        self.rules = store.get_rules() if store else DEFAULT_RULES
        self.resume_row = review_service.get_resume_row() if review_service else None
        self.exposures = ScoreExposures(scored_batch.loaded_batch)
        self.late_cart_rows = set(review_service.find_late_cart_rows() if review_service else ())
        self.queue = ReviewQueue(scored_batch)
        self._draft_notes: dict[int, str] = {}
        if review_service:
            self.queue.statuses = review_service.statuses
            self.queue.decision_columns = review_service.decision_columns
            self.queue.collect_notes = partial(review_service.collect_notes, self._draft_notes)
            self.exposures.track(review_service.batch_id, review_service.was_opened_here)
        self.sample_blind_rows(preferences.blind_percent)
        self.apply_preferences(preferences)

    @property
    def draft_notes(self) -> Mapping[int, str]:
        """A snapshot of the notes that are typed but not stored, by row."""
        return self._draft_notes.copy()

    def sample_blind_rows(self, percent: int) -> None:
        """Sample the rows to review blind. Slow; takes effect at the next `apply_preferences`."""
        batch = self.scored_batch.batch
        self._blind_sample_mask = (
            sample_rows(batch, percent / 100) if percent else np.zeros(len(batch), bool)
        )

    def apply_preferences(self, preferences: Preferences) -> None:
        self.queue.blind_mask = self._blind_sample_mask | preferences.blind_mode
        self.queue.deadline_days = preferences.deadline_days or None
        if self.review_service:
            self.review_service.reviewer = preferences.reviewer

    def replace_scores(self, scored_batch: ScoredBatch) -> None:
        """Use another model's scores for the same batch, keeping decisions, flags and drafts."""
        queue = ReviewQueue(scored_batch)
        queue.statuses = self.queue.statuses
        queue.decision_columns = self.queue.decision_columns
        queue.collect_notes = self.queue.collect_notes
        queue.flags = self.queue.flags
        queue.blind_mask = self.queue.blind_mask
        queue.audit_mask = self.queue.audit_mask
        queue.deadline_days = self.queue.deadline_days
        self.queue = queue
        self._get_cached_application = _cache_applications(scored_batch)
        self.scored_batch = scored_batch
        if self.review_service:
            self.review_service.model_name = scored_batch.model.card.name
            self.review_service.probabilities = scored_batch.probabilities

    def apply_fast_track(self, lane_rows: IntArray, audit_rows: IntArray) -> bool:
        """Set the queue's fast-track lane and audit rows. Return whether the latter changed."""
        queue = self.queue
        if queue.flags:
            queue.flags = queue.flags.with_fast_track_lane(lane_rows)
        previous_mask, queue.audit_mask = queue.audit_mask, np.zeros_like(queue.audit_mask)
        queue.audit_mask[audit_rows] = True
        return not np.array_equal(previous_mask, queue.audit_mask)

    def create_analyzer(self, costly_line_threshold: float) -> BatchAnalyzer:
        return BatchAnalyzer(
            self.scored_batch.batch,
            self.review_service,
            costly_line_threshold,
            self.rules,
            self.scored_batch.cache_key,
        )

    def get_status(self, row: int) -> ReviewStatus:
        return ReviewStatus(self.queue.statuses.item(row))

    def is_pending(self, row: int) -> bool:
        return self.queue.statuses.item(row) in PENDING_STATUSES

    def is_score_hidden(self, row: int) -> bool:
        return bool(self.queue.is_score_hidden(row))

    def is_overdue(self, row: int) -> bool:
        return bool(self.queue.is_overdue(row))

    def get_days_waiting(self, row: int) -> int | None:
        days = self.queue.get_days_waiting(row)
        return None if np.isnan(days) else int(days)

    def get_application(self, row: int) -> Application:
        return replace(
            self._get_cached_application(row),
            days_waiting=self.get_days_waiting(row),
            is_overdue=self.is_overdue(row),
        )

    def prefetch_application(self, row: int) -> None:
        """Make the next `get_application` of `row` fast. Thread-safe."""
        self._get_cached_application(row)

    def get_title(self, row: int) -> str:
        return get_title(self.scored_batch.batch, row)

    def get_teacher_id(self, row: int) -> str | None:
        teacher_id: str | None = self.scored_batch.batch.applications["teacher"].iloc[row]
        return teacher_id

    def mark_score_seen(self, rows: IntArray | list[int]) -> None:
        """Record that the score or rank of `rows` was shown, so no decision on them is blind."""
        self.exposures.update(rows)

    def get_decision(self, row: int) -> Decision | None:
        """Return the decision on the row's current version, if any."""
        if self.review_service and not self.is_pending(row):
            return self.review_service.get_decision(row)
        return None

    def can_decide(self, row: int) -> bool:
        return self.review_service is not None and self.review_service.store.can_change(
            self.get_decision(row)
        )

    def record_decision(
        self,
        row: int,
        verdict: Verdict,
        reasons: Iterable[str],
        note: str,
        was_score_hidden: bool,
        letter: str | None = None,
    ) -> None:
        """Store a decision. It does disk I/O, so call it on a worker.

        The decision is blind only if the score was hidden when the reviewer decided
        (`was_score_hidden`), has never been exposed, and the row has no earlier decision. An
        audit's rows are selected by score, so their decisions are never marked blind.
        """
        review_service = self.require_review_service()
        is_blind = (
            was_score_hidden
            and self.is_score_hidden(row)
            and not self.queue.audit_mask[row]
            and not self.exposures.is_exposed(row)
            and not review_service.was_decided_before(row)
        )
        review_service.record_decision(row, verdict, reasons, note, letter, is_blind=is_blind)
        self.mark_score_seen([row])

    def require_review_service(self) -> ReviewService:
        if self.review_service is None:
            raise RuntimeError("The session is read-only: it has no review_service.")
        return self.review_service

    def get_note(self, row: int) -> str:
        """Return the row's draft note, or else its stored note."""
        stored_note = self.review_service.get_note(row) if self.review_service else ""
        return self._draft_notes.get(row, stored_note)

    def set_draft_note(self, row: int, text: str, is_write_pending: bool = False) -> None:
        """Keep `text` as the row's draft, unless it equals the stored note.

        With `is_write_pending` the stored note is about to change, so the draft is always kept.
        """
        if is_write_pending or text.strip() != self.require_review_service().get_note(row):
            self._draft_notes[row] = text
        else:
            self._draft_notes.pop(row, None)

    def mark_note_saved(self, row: int, saved_text: str) -> None:
        """Drop the row's draft, unless it was edited after `saved_text` was submitted."""
        if self._draft_notes.get(row) == saved_text:
            del self._draft_notes[row]

    def discard_draft_notes(self, rows: Iterable[int] | None = None) -> None:
        """Drop the drafts of `rows`, by default all."""
        for row in self.draft_notes if rows is None else rows:
            self._draft_notes.pop(row, None)

    def build_decision_table(self) -> pa.Table | None:
        """Return the decisions for export, including draft notes; None if read-only."""
        if self.review_service:
            return self.review_service.build_export_table(self.draft_notes)
        return None


def _cache_applications(scored_batch: ScoredBatch) -> Callable[[int], Application]:
    return lru_cache(MAX_CACHED_APPLICATIONS)(partial(build_application, scored_batch))
