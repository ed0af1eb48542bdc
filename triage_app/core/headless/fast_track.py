"""Running the fast track without a window."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from triage_app.core.checks.rules import RuleSet
from triage_app.core.fast_track.report import FastTrackReport
from triage_app.core.fast_track.row_hashes import RowHashes
from triage_app.core.fast_track.service import (
    FastTrackService,
    validate_max_error,
)
from triage_app.core.headless.checks import create_analyzer, load_local_rules
from triage_app.core.headless.loading import create_review_service
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import LoadedBatch
from triage_app.core.review import ReviewService
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.scoring.batch_scoring import score_batch
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.types import sanitize_text
from triage_app.core.team import Membership, open_team_client
from triage_model.errors import TriageError
from triage_model.persistence.archive import load_model
from triage_model.progress import Progress

if TYPE_CHECKING:
    from triage_app.core.team.client import SharedBatch, TeamClient


@dataclass(frozen=True)
class FastTrackRequest:
    """With an `approver`, the certified lane is approved. Construction validates the request."""

    max_error: float | None
    may_start: bool
    approver: str | None
    is_preview: bool = False

    def __post_init__(self) -> None:
        if self.max_error is not None:
            validate_max_error(self.max_error)
        if self.approver is not None and not sanitize_text(self.approver):
            raise TriageError("--approve needs --reviewer NAME.")


def apply_fast_track_request(
    loaded_batch: LoadedBatch,
    model_path: Path | None,
    request: FastTrackRequest,
    progress: Progress,
) -> tuple[FastTrackReport, LoadedBatch]:
    """Return the report, and the batch that its rows refer to: the team's, if it is published."""
    scoring_progress, audit_progress = (
        progress.create_subrange(0, 0.3),
        progress.create_subrange(0.3, 1),
    )
    if Membership.load_from_disk():
        with open_team_client() as team:
            team.sync_if_reachable()
            if shared_batch := _open_published_batch(team, loaded_batch, scoring_progress):
                team.require_admin()
                if model_path:
                    raise TriageError("--model does not apply: the team's model scores this batch.")
                if request.approver is not None and sanitize_text(request.approver) != team.login:
                    raise TriageError(f"--reviewer must be your login, “{team.login}”.")
                review = shared_batch.review_service
                return _run_service(review, team.store.get_rules(), request, audit_progress)
    model = load_model(model_path) if model_path else ModelRegistry().load_active()
    scored_batch = score_batch(loaded_batch, model, scoring_progress)
    with ReviewStore.open_practice_store() if scored_batch.is_sample else ReviewStore() as store:
        review = create_review_service(store, loaded_batch, audit_progress.create_subrange(0, 0))
        review.model_name, review.probabilities = model.card.name, scored_batch.probabilities
        return _run_service(review, load_local_rules(), request, audit_progress)


def _run_service(
    review: ReviewService, rules: RuleSet, request: FastTrackRequest, progress: Progress
) -> tuple[FastTrackReport, LoadedBatch]:
    flags = create_analyzer(review.loaded_batch.batch, review, rules).compute_batch_flags(
        progress.create_subrange(0, 0.8), in_foreground=True
    )
    service = FastTrackService(review)
    if request.approver is None:
        report = service.update_audit(
            flags.attention_mask,
            request.max_error,
            may_start=request.may_start,
            is_preview=request.is_preview,
        )
    else:
        review.reviewer = request.approver
        report = service.approve_lane(
            flags.attention_mask, request.max_error, progress.create_subrange(0.8, 1)
        )
    return report, review.loaded_batch


def _open_published_batch(
    team: "TeamClient", loaded_batch: LoadedBatch, progress: Progress
) -> "SharedBatch | None":
    """Return the published batch of the file, or None if the team has none of its applications."""
    identities = BatchIdentities(loaded_batch)
    for publication in team.team_config.publications:
        if publication.id == identities.fingerprint:
            return team.open_publication(publication, progress)
    # `triage decide` records such a file's decisions in the team, where a local audit misses them.
    row_hashes = RowHashes(loaded_batch.batch, identities)
    for publication in team.team_config.publications:
        review = team.open_publication(publication, progress).review_service
        published_hashes = RowHashes(review.loaded_batch.batch, review.identities)
        if np.isin(row_hashes.identities, published_hashes.identities).any():
            raise TriageError(
                f"{loaded_batch.path.name} has applications of the team's batch "
                f"“{publication.name}”. Give the file that was published, or use the window."
            )
    return None
