"""Starts and continues a batch's audit, and approves its certified lane."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from triage_app.core.after_commit import report_as_committed
from triage_app.core.checks.batch_flags import BatchFlags
from triage_app.core.fast_track import planning, records
from triage_app.core.fast_track.candidates import Candidates, match_covered_rows
from triage_app.core.fast_track.evidence import DecisionSnapshot, find_fast_tracked_rows
from triage_app.core.fast_track.queue_ranks import compute_queue_ranks
from triage_app.core.fast_track.records import Approval, Audit, DrawnHashes, Population
from triage_app.core.fast_track.report import (
    FastTrackReport,
    FastTrackStatus,
    describe_report,
    format_share,
)
from triage_app.core.fast_track.report_builder import build_report
from triage_app.core.fast_track.row_hashes import RowHashes
from triage_app.core.fast_track_marker import REASON_PREFIX
from triage_app.core.review import ReviewService
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_app.core.storage.types import generate_id, sanitize_text
from triage_app.core.verdicts import Verdict
from triage_model.array_types import BoolArray, IntArray
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

DEFAULT_MAX_ERROR = 0.05
MAX_ERROR_LIMIT = 0.5


def validate_max_error(max_error: float) -> None:
    if not 0 < max_error <= MAX_ERROR_LIMIT:
        raise TriageError(
            f"The error limit must be above 0 and at most {MAX_ERROR_LIMIT}, such as 0.05 for 5%; "
            f"got {max_error:g}."
        )


def add_fast_track_lane(flags: BatchFlags, review: ReviewService) -> BatchFlags:
    """Return `flags` for an export, with the fast-tracked approvals in their own lane."""
    return flags.with_fast_track_lane(find_fast_tracked_rows(review))


def find_blind_rows(review: ReviewService) -> IntArray:
    """Return the rows of the local store's incomplete rounds, without waiting for the checks."""
    # An unreadable audit must not prevent reviewing. `update_audit` reports it.
    audits: list[Audit] = []
    with review.store.open_read_transaction() as transaction, suppress(TriageError):
        audits = records.load_audits(transaction.policies)
    return _match_blind_rows(audits, RowHashes(review.loaded_batch.batch, review.identities))


def _match_blind_rows(audits: list[Audit], row_hashes: RowHashes) -> IntArray:
    hashes = [value for audit in audits for value in audit.blind_row_hashes]
    if not hashes:
        return np.zeros(0, np.int64)
    return np.flatnonzero(np.isin(row_hashes.ids_and_dates, hashes))


class FastTrackService:
    """The fast track of one batch. Its methods are slow, and in a team they use the network.

    On a local store they must not overlap a decision. `review` must have its `probabilities`.
    `is_flagged` marks the rows that need attention under the current rules. A `max_error` of None
    means the audit's last limit, or else the default.
    """

    def __init__(self, review: ReviewService) -> None:
        self._review, self._backend = review, review.store.audit_backend
        self._row_hashes = RowHashes(review.loaded_batch.batch, review.identities)
        self._populations: dict[str, Population] = {}

    def preload_audits(self) -> bool:
        """Hash the drawn rows without the write lock. Return whether an audit covers any row."""
        with self._backend.open_read_transaction() as values:
            stored = self._load_audits(values)
        return bool(self._match_audits(stored)[0])

    def update_audit(
        self,
        is_flagged: BoolArray,
        max_error: float | None = None,
        *,
        may_start: bool = False,
        is_preview: bool = False,
    ) -> FastTrackReport:
        """Draw the next round if one is due, and report. Only `may_start` creates an audit.

        Of several audits in one batch, the oldest one with work left continues. With `is_preview`
        nothing is drawn or stored, so the audit keeps its limit.
        """
        if max_error is not None:
            validate_max_error(max_error)
        self.preload_audits()
        # One transaction, so that two processes or admins cannot draw different samples.
        with self._backend.open_write_transaction() as (transaction, values):
            self._review.refresh_decisions()
            snapshot = DecisionSnapshot(self._review, transaction, is_flagged)
            audits, is_new_row = self._match_audits(self._load_audits(values))
            report = None
            for audit, candidates in audits:
                report = self._continue_audit(
                    values, snapshot, audit, candidates, max_error, is_preview
                )
                if report.has_work:
                    break
            if report is None or (not report.has_work and is_new_row.any()):
                proposal = self._propose_audit(
                    values,
                    snapshot,
                    is_new_row,
                    max_error or DEFAULT_MAX_ERROR,
                    may_start and not is_preview,
                )
                if report is None or proposal.status is not FastTrackStatus.IMPOSSIBLE:
                    report = proposal
            # The samples of the audits that are waiting their turn stay blind too.
            others = [
                audit for audit, _ in audits if not report.audit or audit.id != report.audit.id
            ]
            blind_rows = _match_blind_rows(others, self._row_hashes)
            report = replace(report, decoy_rows=np.union1d(report.decoy_rows, blind_rows))
            if not is_preview and (audits or report.audit):
                self._order_shared_queue(values, report)
            return report

    def approve_lane(
        self,
        is_flagged: BoolArray,
        max_error: float | None = None,
        progress: Progress = NULL_PROGRESS,
    ) -> FastTrackReport:
        """Approve the eligible rows in one undo step. Raises `TriageError` unless it is ready.

        A limit above the default applies only if it is passed as `max_error`.
        """
        report = self.update_audit(is_flagged, max_error)
        audit, lane = report.audit, report.lane
        if report.status is not FastTrackStatus.READY or not audit or not lane:
            raise TriageError(f"Nothing was approved. {describe_report(report)}")
        if not len(report.eligible_rows):
            return report
        if max_error is None and report.max_error > DEFAULT_MAX_ERROR:
            raise TriageError(
                f"Nothing was approved: the audit's limit, {format_share(report.max_error)}, is "
                f"looser than the default. To approve at it, add --max-error {report.max_error:g}."
            )
        reason = (
            f"{REASON_PREFIX}{audit.id}: {lane.error_count} of {lane.sample_size} sampled were "
            f"errors, bound {format_share(lane.error_upper_bound)}"
        )
        try:
            with self._backend.confirm_approval():
                self._review.record_bulk_decision(
                    report.eligible_rows,
                    Verdict.APPROVED,
                    [reason],
                    progress=progress,
                    require_undecided=True,
                )
        finally:
            self._review.refresh_decisions()  # a server's rejection reverts the approvals
        fast_tracked_rows = np.union1d(report.fast_tracked_rows, report.eligible_rows)
        # The certificate keeps an earlier, longer lane while approvals beyond `lane` are in force.
        if audit.approval is None or len(fast_tracked_rows) <= lane.unread_count:
            audit.approval = Approval(
                reviewer=sanitize_text(self._review.reviewer),
                approved_at=datetime.now(UTC),
                max_error=report.max_error,
                lane=lane,
            )
        report = replace(
            report, eligible_rows=report.eligible_rows[:0], fast_tracked_rows=fast_tracked_rows
        )
        with report_as_committed(), self._backend.open_write_transaction() as (_, values):
            (stored,) = (item for item in records.load_audits(values) if item.id == audit.id)
            records.save_audit(values, stored.model_copy(update={"approval": audit.approval}))
            self._order_shared_queue(values, report)
        return report

    def _order_shared_queue(self, values: PolicyRepository, report: FastTrackReport) -> None:
        if self._backend.has_shared_queue:
            ranks = compute_queue_ranks(report, len(self._review.statuses))
            self._backend.set_queue_ranks(values, self._review.batch_id, ranks)

    def _load_audits(self, values: PolicyRepository) -> list[tuple[Audit, DrawnHashes]]:
        audits = records.load_audits(values)
        for audit in audits:
            if audit.id not in self._populations:
                self._populations[audit.id] = records.load_population(values, audit.id)
        return [(audit, records.load_drawn_hashes(values, audit.id)) for audit in audits]

    def _match_audits(
        self, stored: list[tuple[Audit, DrawnHashes]]
    ) -> tuple[list[tuple[Audit, Candidates]], BoolArray]:
        """Return the audits that cover any row, and a mask of the rows that none covers."""
        audits, is_new_row = [], np.ones(len(self._review.statuses), bool)
        for audit, drawn_hashes in stored:
            inputs = self._populations[audit.id], drawn_hashes, self._row_hashes
            if (is_covered := match_covered_rows(*inputs)).any():
                audits.append((audit, Candidates.from_hashes(*inputs)))
                is_new_row &= ~is_covered
        return audits, is_new_row

    def _propose_audit(
        self,
        values: PolicyRepository,
        snapshot: DecisionSnapshot,
        is_new_row: BoolArray,
        max_error: float,
        may_start: bool,
    ) -> FastTrackReport:
        probabilities, hashes = self._review.probabilities, self._row_hashes
        assert probabilities is not None
        # A repeated id cannot be decided by id.
        is_repeated = pd.Index(hashes.ids).duplicated(keep=False)
        rows = np.flatnonzero(snapshot.is_approvable & is_new_row & ~is_repeated)
        rows = rows[np.argsort(-probabilities[rows], kind="stable")]
        log_odds = planning.compute_error_log_odds(probabilities[rows])
        bet = planning.choose_bet(log_odds, max_error)
        forecast = planning.forecast_audit(log_odds, planning.create_empty_evidence(bet), max_error)
        if forecast.gain < planning.MIN_EXPECTED_GAIN:
            no_gain = planning.NO_GAIN
            return FastTrackReport(FastTrackStatus.IMPOSSIBLE, max_error, len(rows), no_gain)
        if not may_start:
            return FastTrackReport(FastTrackStatus.NOT_STARTED, max_error, len(rows), forecast)
        audit = Audit(
            id=generate_id()[:8],
            model_name=sanitize_text(self._review.model_name),
            bet=bet,
            max_error=max_error,
        )
        population = Population(
            hashes.identities[rows],
            hashes.titles[rows],
            hashes.compute_checksums(rows),
            log_odds,
            hashes.identities[is_new_row],
        )
        drawn_hashes = DrawnHashes(*np.zeros((2, 0), np.int64))
        records.save_population(values, audit.id, population)
        records.save_drawn_hashes(values, audit.id, drawn_hashes)
        candidates = Candidates.from_hashes(population, drawn_hashes, hashes)
        return self._continue_audit(values, snapshot, audit, candidates, max_error)

    def _continue_audit(
        self,
        values: PolicyRepository,
        snapshot: DecisionSnapshot,
        audit: Audit,
        candidates: Candidates,
        max_error: float | None,
        is_preview: bool = False,
    ) -> FastTrackReport:
        original, log_odds = audit.model_copy(deep=True), candidates.population.error_log_odds
        audit.max_error = max_error or audit.max_error
        evidence, is_round_due = snapshot.build_evidence(audit, candidates.rows), False
        while (
            not evidence.is_awaited.any()
            and (planned := planning.plan_round(log_odds, evidence, audit.max_error))
            and candidates.can_draw(planned, self._row_hashes)
        ):
            if is_round_due := is_preview:
                break
            drawn_round, drawn_hashes = candidates.draw_round(planned, self._row_hashes)
            audit.rounds.append(drawn_round)
            candidates = Candidates.from_hashes(
                candidates.population, drawn_hashes, self._row_hashes
            )
            records.save_drawn_hashes(values, audit.id, drawn_hashes)
            evidence = snapshot.build_evidence(audit, candidates.rows)
        report = build_report(audit, candidates, evidence, snapshot, self._row_hashes, is_round_due)
        if is_preview:
            return replace(report, audit=original)
        # A file that lacks the sample must not clear the hashes for the file that has it.
        if len(report.audit_rows) or not report.unavailable_count:
            audit.blind_row_hashes = sorted(
                self._row_hashes.ids_and_dates[report.mixed_rows].tolist()
            )
        if audit != original:
            records.save_audit(values, audit)
        return report
