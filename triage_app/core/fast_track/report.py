"""The state of a batch's fast track, and its description for the user."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from triage_app.core.fast_track.bound import CertifiedLane
from triage_app.core.fast_track.planning import Forecast
from triage_app.core.fast_track.records import Audit
from triage_app.core.formatting import format_count
from triage_model.array_types import IntArray


class FastTrackStatus(StrEnum):
    NOT_STARTED = "not-started"
    AUDITING = "auditing"
    READY = "ready"
    IMPOSSIBLE = "impossible"


def _create_empty_rows() -> IntArray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class FastTrackReport:
    """`audit_rows` await a decision. `eligible_rows` are in `lane`, and may be approved once ready.

    `error_upper_bound` is that of `lane` or, if no lane is certified, the lowest of any lane.
    `forecast` covers the rest of the audit. `unavailable_count` drawn candidates were edited or are
    not in the batch. `decoy_rows` are ordinary work that the window mixes with `audit_rows`.
    `unread_rows` were drawn but not sampled. `undrawn_rows` are the other candidates, best first.
    `max_error` differs from that of `audit` only in a preview.
    """

    status: FastTrackStatus
    max_error: float
    candidate_count: int
    forecast: Forecast
    audit: Audit | None = None
    lane: CertifiedLane | None = None
    error_upper_bound: float = 1.0
    audited_count: int = 0
    error_count: int = 0
    unavailable_count: int = 0
    audit_rows: IntArray = field(default_factory=_create_empty_rows)
    eligible_rows: IntArray = field(default_factory=_create_empty_rows)
    fast_tracked_rows: IntArray = field(default_factory=_create_empty_rows)
    decoy_rows: IntArray = field(default_factory=_create_empty_rows)
    unread_rows: IntArray = field(default_factory=_create_empty_rows)
    undrawn_rows: IntArray = field(default_factory=_create_empty_rows)

    @property
    def has_work(self) -> bool:
        """Whether anything is left to decide or to approve."""
        return self.status is FastTrackStatus.AUDITING or len(self.eligible_rows) > 0

    @property
    def round_count(self) -> int:
        return len(self.audit.rounds) if self.audit else 0

    @property
    def lane_rows(self) -> IntArray:
        """The rows to show in the fast-track lane. During an audit that would reveal its sample."""
        if self.status is FastTrackStatus.READY:
            return np.union1d(self.fast_tracked_rows, self.eligible_rows)
        return self.fast_tracked_rows

    @property
    def mixed_rows(self) -> IntArray:
        return np.union1d(self.audit_rows, self.decoy_rows)

    def contains_eligible_row(self, rows: list[int]) -> bool:
        return bool(np.isin(rows, self.eligible_rows).any())

    @property
    def expected_audit_size(self) -> int:
        return self.audited_count + len(self.audit_rows) + round(self.forecast.sample_size)

    @property
    def expected_saving(self) -> int:
        """The expected number of unread approvals at the end of the audit."""
        return round(self.forecast.gain) + (self.lane.unread_count if self.lane else 0)


def format_share(share: float) -> str:
    return f"{share * 100:.3g}%"


def describe_report(report: FastTrackReport) -> str:
    """Return a few sentences that describe the audit's status. They name no application."""
    limit = format_share(report.max_error)
    candidates = format_count(report.candidate_count, "undecided, unflagged application")
    forecast = (
        f"Expect an audit of about {report.expected_audit_size:,} applications, and about "
        f"{report.expected_saving:,} approved unread. This is an estimate: the audit may certify "
        "more, or none."
    )
    if report.status is FastTrackStatus.NOT_STARTED:
        return f"This batch has {candidates}. {forecast}"
    if report.audit is None:
        return (
            f"Nothing can be certified at {limit}: with {candidates}, this batch is too small to "
            "gain from an audit, or their scores are too low."
        )
    errors = format_count(report.error_count, "error")
    sentences = [f"Audited so far: {report.audited_count:,}, with {errors}."]
    if report.status is FastTrackStatus.AUDITING:
        if len(report.audit_rows):
            sentences.append(f"Decisions needed in this round: {len(report.audit_rows):,}.")
        sentences.append(forecast)
    elif report.status is FastTrackStatus.IMPOSSIBLE:
        sentences.append(f"Nothing can be certified at {limit}. Review the rest as usual.")
    else:
        if len(report.eligible_rows):
            eligible = format_count(len(report.eligible_rows), "application")
            sentences.append(f"{eligible} can be approved unread.")
        sentences.append(
            f"With 95% confidence, a reviewer would send back at most "
            f"{format_share(report.error_upper_bound)} of the unread."
        )
    if len(report.fast_tracked_rows):
        sentences.append(f"Fast-tracked: {len(report.fast_tracked_rows):,}.")
    if report.unavailable_count:
        sentences.append(
            f"Edited or missing since the audit began: {report.unavailable_count:,}. These are not "
            "approved unread, and any that are sampled and undecided count as errors. If that is "
            "unexpected, check that the file and its resources are the ones audited."
        )
    return " ".join(sentences)
