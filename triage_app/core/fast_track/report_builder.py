"""Derives an audit's `FastTrackReport` from its evidence."""

import numpy as np

from triage_app.core.fast_track import planning
from triage_app.core.fast_track.bound import Evidence, compute_share_bounds, find_certified_lane
from triage_app.core.fast_track.candidates import Candidates
from triage_app.core.fast_track.evidence import DecisionSnapshot
from triage_app.core.fast_track.records import Audit
from triage_app.core.fast_track.report import FastTrackReport, FastTrackStatus
from triage_app.core.fast_track.row_hashes import RowHashes, combine_hashes
from triage_model.array_types import FloatArray
from triage_model.data.hashing import hash_strings


def _forecast_open_round(
    error_log_odds: FloatArray, evidence: Evidence, max_error: float
) -> planning.Forecast:
    """Forecast from the first awaited outcome. `sample_size` excludes the sample already drawn."""
    length = evidence.complete_length
    complete = Evidence(
        evidence.bet,
        evidence.sampling_rates[:length],
        evidence.is_sampled[:length],
        evidence.is_error[:length],
        evidence.is_awaited[:length],
        evidence.is_unread[:length],
    )
    forecast = planning.forecast_audit(error_log_odds, complete, max_error)
    drawn_count = int(evidence.is_sampled[length:].sum())
    return forecast._replace(sample_size=max(forecast.sample_size - drawn_count, 0))


def build_report(
    audit: Audit,
    candidates: Candidates,
    evidence: Evidence,
    snapshot: DecisionSnapshot,
    row_hashes: RowHashes,
    is_round_due: bool = False,
) -> FastTrackReport:
    population, candidate_rows = candidates.population, candidates.rows
    rows, undrawn_rows = np.split(candidate_rows, [len(evidence.is_sampled)])
    lane = find_certified_lane(evidence, audit.max_error)
    unread_rows = rows[np.flatnonzero(evidence.is_unread[: lane.length if lane else 0])]
    # A decoy is read, so it is not taken from the lane or from its likely extension.
    reserved_count = max(len(rows), len(candidate_rows) // 2)
    if is_round_due or evidence.is_awaited.any():
        status = FastTrackStatus.AUDITING
        forecast = _forecast_open_round(population.error_log_odds, evidence, audit.max_error)
    else:
        status = FastTrackStatus.READY if lane else FastTrackStatus.IMPOSSIBLE
        forecast = planning.NO_GAIN
    return FastTrackReport(
        status,
        audit.max_error,
        len(candidate_rows),
        forecast,
        audit,
        lane,
        lane.error_upper_bound if lane else float(compute_share_bounds(evidence).min(initial=1)),
        audited_count=int(np.sum(evidence.is_sampled & ~evidence.is_awaited)),
        error_count=int(evidence.is_error.sum()),
        unavailable_count=int(np.sum(rows < 0)),
        audit_rows=np.sort(rows[evidence.is_awaited]),
        eligible_rows=np.sort(unread_rows[snapshot.is_approvable[unread_rows]]),
        fast_tracked_rows=snapshot.find_fast_tracked_rows(audit.id),
        decoy_rows=snapshot.choose_decoy_rows(
            int(evidence.is_awaited.sum()),
            candidate_rows[:reserved_count],
            # The audit's id is secret until approval, so reviewers cannot compute the decoys.
            combine_hashes(row_hashes.ids, hash_strings([audit.id])),
        ),
        unread_rows=rows[evidence.is_unread],
        undrawn_rows=undrawn_rows[undrawn_rows >= 0],
    )
