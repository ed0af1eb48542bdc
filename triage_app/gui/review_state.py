"""The window's shared state. Controllers change it, and views subscribe to its signals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from triage_app.core.checks.default_policy import select_checklist, select_reasons

if TYPE_CHECKING:
    from triage_app.core.checks.batch_flags import BatchFlags
    from triage_app.core.checks.findings import ApplicationFindings, Finding
    from triage_app.core.config.preferences import Preferences, QueueFiles
    from triage_app.core.review import ReviewService
    from triage_app.core.review.batch_analyzer import BatchAnalyzer
    from triage_app.core.review.session import ReviewSession
    from triage_app.core.scoring.application import Application
    from triage_app.core.scoring.batch_scoring import ScoredBatch
    from triage_app.core.storage import Decision
    from triage_app.core.storage.store import Policy
    from triage_model.array_types import BoolArray
    from triage_model.explanation.types import Explanation

MAX_CACHED_ANALYSES = 64


@dataclass(frozen=True)
class ApplicationAnalysis:
    """The model's explanation of one application, and the results of its checks."""

    explanation: Explanation
    findings: ApplicationFindings
    duplicate_finding: Finding | None

    def list_findings(self) -> list[Finding]:
        """Return all findings by descending priority."""
        findings = [*self.findings.findings, *filter(None, [self.duplicate_finding])]
        return sorted(findings, key=lambda finding: finding.flag)


@dataclass(frozen=True)
class DecisionEvent:
    """A stored change to the decisions on `rows`, with a `message` for the status bar.

    `reveals_scores` is False for another reviewer's decisions on rows that are not displayed.
    """

    rows: list[int]
    message: str = ""
    advances_queue: bool = False
    is_undo: bool = False
    reveals_scores: bool = True


class ReviewState(QObject):
    """Owns the open session, the current row and the results of the checks.

    Read the attributes directly, and change them only through the methods. `source_files` is None
    for a batch that was not opened from a file. `priority_rows` holds the current row, then the
    rows likely to follow. `is_queue_exhausted` means that the queue is listed but has no current
    row.
    """

    session_about_to_change = Signal()
    session_changed = Signal(object)  # ReviewSession | None
    current_row_changed = Signal()
    application_changed = Signal()  # same row, but its status, analysis or display options changed
    decisions_changed = Signal(object)  # DecisionEvent
    notes_changed = Signal()  # other than by typing in the note field
    scores_changed = Signal()
    analyzer_changed = Signal()
    analysis_changed = Signal()
    flags_changed = Signal()
    policy_changed = Signal()
    preferences_changed = Signal()
    status_changed = Signal()  # the status bar or the enabled actions may be out of date
    applicant_erased = Signal(object)  # ErasurePlan
    prefetch_requested = Signal(int)

    def __init__(self, preferences: Preferences, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session: ReviewSession | None = None
        self.source_files: QueueFiles | None = None
        self.analyzer: BatchAnalyzer | None = None
        self._preferences = preferences
        self._cached_analyses: dict[int, ApplicationAnalysis] = {}
        self.priority_rows: list[int] = []
        self.current_row: int | None = None
        self.current_application: Application | None = None
        self.analysis: ApplicationAnalysis | None = None
        self.is_queue_exhausted = False

    @property
    def scored_batch(self) -> ScoredBatch | None:
        return self.session.scored_batch if self.session else None

    @property
    def is_score_hidden(self) -> bool:
        row = self.current_row
        return row is not None and self.require_session().is_score_hidden(row)

    @property
    def explanation(self) -> Explanation | None:
        """The current row's explanation, if it is loaded and the reviewer may see it."""
        return self.analysis.explanation if self.analysis and not self.is_score_hidden else None

    def has_session(self) -> bool:
        return self.session is not None

    def has_store(self) -> bool:
        return self.session is not None and self.session.review_service is not None

    def has_flags(self) -> bool:
        """Return whether the checks of the whole batch have finished."""
        return self.session is not None and self.session.queue.flags is not None

    def has_carts(self) -> bool:
        """Return whether the open batch's programme has carts, or True if no batch is open."""
        return self.session is None or self.session.scored_batch.programme.has_carts

    def has_current_row(self) -> bool:
        return self.current_row is not None

    def has_visible_score(self) -> bool:
        return self.has_current_row() and not self.is_score_hidden

    def get_earlier_decision(self) -> Decision | None:
        """Return the decision on an earlier version of the current row, if that row is pending."""
        if self.current_row is None or not self.has_store():
            return None
        return self.require_review_service().get_earlier_decision(self.current_row)

    def has_cached_analysis(self, row: int) -> bool:
        return row in self._cached_analyses

    def can_decide(self) -> bool:
        row = self.current_row
        return row is not None and self.require_session().can_decide(row)

    def can_undo(self) -> bool:
        return self.has_store() and self.require_review_service().undoable_operation is not None

    def can_redo(self) -> bool:
        return self.has_store() and self.require_review_service().redoable_operation is not None

    def can_edit_policy(self) -> bool:
        return self.has_store() and self.require_review_service().store.is_admin

    def can_erase(self) -> bool:
        return self.can_decide() and not self.require_review_service().store.login

    def require_session(self) -> ReviewSession:
        if self.session is None:
            raise RuntimeError("No batch is open: session is None.")
        return self.session

    def require_review_service(self) -> ReviewService:
        return self.require_session().require_review_service()

    def set_session(
        self,
        session: ReviewSession | None,
        source_files: QueueFiles | None = None,
    ) -> None:
        self.session_about_to_change.emit()
        self.session = session
        self.source_files = source_files
        self.is_queue_exhausted = False
        self._assign_rows([])
        if session:
            session.apply_preferences(self._preferences)
        self.reset_analyzer()
        self.session_changed.emit(session)
        self._notify_current_row_changed()

    def set_current_rows(self, priority_rows: list[int]) -> None:
        """Make the first of `priority_rows` current. An empty list means the end of the queue."""
        self.is_queue_exhausted = not priority_rows
        self._assign_rows(priority_rows)
        self._notify_current_row_changed()

    def replace_scores(self, scored_batch: ScoredBatch) -> None:
        """Use another model's scores, and drop the previous model's explanations."""
        self.require_session().replace_scores(scored_batch)
        self._cached_analyses.clear()
        self._assign_rows(self.priority_rows[:1])
        self.scores_changed.emit()
        self._notify_current_row_changed()

    def reset_analyzer(self) -> None:
        """Drop all check results, so that they are computed again."""
        threshold = self._preferences.costly_line_threshold
        self.analyzer = self.session.create_analyzer(threshold) if self.session else None
        self._discard_check_results()

    def store_analysis(self, row: int, analysis: ApplicationAnalysis) -> None:
        self._cached_analyses[row] = analysis
        if len(self._cached_analyses) > MAX_CACHED_ANALYSES:
            del self._cached_analyses[next(iter(self._cached_analyses))]
        if row == self.current_row:
            self.analysis = analysis
            self.refresh_application()
            self.analysis_changed.emit()

    def set_flags(self, flags: BatchFlags, stale_mask: BoolArray) -> None:
        """Store the batch's flags, and drop the cached analyses of the rows in `stale_mask`."""
        self.require_session().queue.flags = flags
        self._cached_analyses = {
            row: analysis for row, analysis in self._cached_analyses.items() if not stale_mask[row]
        }
        self.flags_changed.emit()

    def set_policy(self, policy: Policy) -> None:
        """Apply `policy`. A new checklist emits `policy_changed`; new rules restart the checks."""
        session = self.require_session()
        session.send_back_reasons = select_reasons(policy.send_back_reasons, session.programme)
        session.letter_wording = policy.letter_wording
        checklist = select_checklist(policy.checklist, session.programme)
        if checklist != session.checklist:
            session.checklist = checklist
            self.policy_changed.emit()
        if self.analyzer and policy.rules != session.rules:
            session.rules = self.analyzer.rules = policy.rules
            self._discard_check_results()

    def apply_preferences(self) -> None:
        if self.session:
            self.session.apply_preferences(self._preferences)
        self.refresh_application()
        self.preferences_changed.emit()

    def notify_decisions_changed(self, event: DecisionEvent) -> None:
        if event.reveals_scores:
            self.require_session().mark_score_seen(event.rows)
        self.decisions_changed.emit(event)
        if event.reveals_scores and not event.advances_queue:
            self.notes_changed.emit()
            self.refresh_application()
        else:
            self.status_changed.emit()

    def refresh_application(self) -> None:
        """Reload the current application, whose waiting time depends on its status."""
        if self.current_row is not None:
            self.current_application = self.require_session().get_application(self.current_row)
            self.application_changed.emit()
        self.status_changed.emit()

    def _discard_check_results(self) -> None:
        self._cached_analyses.clear()
        self.analyzer_changed.emit()
        if self.session and self.session.queue.flags:
            self.session.queue.flags = None
            self.flags_changed.emit()

    def _assign_rows(self, priority_rows: list[int]) -> None:
        self.priority_rows = priority_rows
        self.current_row = self.current_application = self.analysis = None
        if priority_rows:
            self.current_row = priority_rows[0]
            self.current_application = self.require_session().get_application(self.current_row)
            self.analysis = self._cached_analyses.get(self.current_row)

    def _notify_current_row_changed(self) -> None:
        self.current_row_changed.emit()
        self.status_changed.emit()
