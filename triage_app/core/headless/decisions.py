"""Recording decisions by application id, without a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from triage_app.core.checks.default_policy import select_reasons
from triage_app.core.formatting import format_count
from triage_app.core.headless.loading import create_review_service
from triage_app.core.model_registry import ModelRegistry
from triage_app.core.programme import detect_programme
from triage_app.core.readers import LoadedBatch
from triage_app.core.review import ReviewService
from triage_app.core.review.identity import BatchIdentities
from triage_app.core.review.late_carts import describe_late_carts
from triage_app.core.scoring.batch_scoring import score_batch
from triage_app.core.storage import ReviewStore
from triage_app.core.storage.contents import iter_contents
from triage_app.core.storage.digests import VersionDigest
from triage_app.core.storage.types import sanitize_text
from triage_app.core.team import Membership, open_team_client
from triage_app.core.verdicts import PENDING_STATUSES, Verdict
from triage_model.array_types import IntArray
from triage_model.errors import TriageError
from triage_model.persistence.archive import load_model
from triage_model.progress import NULL_PROGRESS, Progress

if TYPE_CHECKING:
    from triage_app.core.team.client import SharedBatch, TeamClient


@dataclass(frozen=True)
class DecisionRequest:
    """The decision to record on `ids`. See `ReviewService.decide_each` for `note`."""

    ids: Sequence[str]
    verdict: Verdict
    reviewer: str
    reasons: Sequence[str] = ()
    note: str | None = None


def record_decisions(
    loaded_batch: LoadedBatch,
    request: DecisionRequest,
    model_path: Path | None = None,
    progress: Progress = NULL_PROGRESS,
) -> str:
    """Record all the decisions or none, and return a summary for the user."""
    if not sanitize_text(request.reviewer):
        raise TriageError("--reviewer must not be empty.")
    rows = np.unique([loaded_batch.find_row(application_id) for application_id in request.ids])
    if not Membership.load_from_disk():
        return _record_locally(loaded_batch, rows, request, model_path, progress)
    with open_team_client() as team:
        team.sync_if_reachable()
        if published := _find_published_rows(
            team, loaded_batch, rows, progress.create_subrange(0, 0)
        ):
            if model_path:
                raise TriageError("--model does not apply: the team's model scores this batch.")
            return _record_in_team(team, *published, request, progress)
    summary = _record_locally(loaded_batch, rows, request, model_path, progress)
    return f"{summary} They are in your own store: the team has not published these applications."


def _record_locally(
    loaded_batch: LoadedBatch,
    rows: IntArray,
    request: DecisionRequest,
    model_path: Path | None,
    progress: Progress,
) -> str:
    model = load_model(model_path) if model_path else ModelRegistry().load_active()
    scored_batch = score_batch(loaded_batch, model, progress.create_subrange(0, 0.8))
    with ReviewStore.open_practice_store() if scored_batch.is_sample else ReviewStore() as store:
        review = create_review_service(store, loaded_batch, progress.create_subrange(0.8, 0.9))
        review.reviewer = request.reviewer
        review.model_name, review.probabilities = (
            scored_batch.model.card.name,
            scored_batch.probabilities,
        )
        return _apply_request(review, rows, request, progress.create_subrange(0.9, 1))


def _record_in_team(
    team: "TeamClient",
    batch: "SharedBatch",
    rows: IntArray,
    request: DecisionRequest,
    progress: Progress,
) -> str:
    if sanitize_text(request.reviewer) != team.login:
        raise TriageError(
            f"--reviewer must be your login, “{team.login}”, not “{request.reviewer}”: "
            f"the team has published these applications in “{batch.publication.name}”."
        )
    earlier_rejections = team.store.list_rejections()
    summary = _apply_request(batch.review_service, rows, request, progress)
    try:
        team.sync_with_server()
    except TriageError as error:  # committed to the replica, so this is not a failure
        return f"{summary} They will be sent to the team at the next connection. {error}"
    for rejection in team.store.list_rejections():
        if rejection not in earlier_rejections:
            raise TriageError(
                f"The team's server rejected {rejection.description}. {rejection.reason}"
            )
    return f"{summary} The team's server has them."


def _apply_request(
    review: ReviewService, rows: IntArray, request: DecisionRequest, progress: Progress
) -> str:
    # Statistics group reasons by name, so a listed reason keeps the list's spelling.
    names_by_casefold = {
        reason.name.casefold(): reason.name
        for reason in select_reasons(
            review.store.get_send_back_reasons(), detect_programme(review.loaded_batch.batch)
        )
    }
    requested_reasons = filter(None, map(sanitize_text, request.reasons))
    reasons = dict.fromkeys(
        names_by_casefold.get(reason.casefold(), reason) for reason in requested_reasons
    )
    replaced_count = int(np.isin(review.statuses[rows], PENDING_STATUSES, invert=True).sum())
    review.decide_each(rows, request.verdict, reasons, request.note, progress)
    replaced = (
        f", replacing {format_count(replaced_count, 'earlier decision')}" if replaced_count else ""
    )
    summary = f"Recorded {format_count(len(rows), 'application')} as {request.verdict}{replaced}."
    return f"{describe_late_carts(review.find_late_cart_rows())} {summary}".strip()


def _find_published_rows(
    team: "TeamClient", loaded_batch: LoadedBatch, rows: IntArray, progress: Progress
) -> "tuple[SharedBatch, IntArray] | None":
    """Return the published batch that contains `rows` and their indices in it, or None.

    The file may be a part or an export of that batch, so rows are compared individually.
    """
    fingerprint = BatchIdentities(loaded_batch).fingerprint
    contents = list(iter_contents(loaded_batch.batch, rows))
    for publication in sorted(
        team.team_config.publications, key=lambda publication: publication.id != fingerprint
    ):
        batch = team.open_publication(publication, progress)
        table = batch.scored_batch.batch.applications
        candidates = np.flatnonzero(table["id"].isin([content["id"] for content in contents]))
        published = {
            (content["id"], content["teacher"]): (row, VersionDigest.from_content(content))
            for row, content in zip(
                candidates.tolist(),
                iter_contents(batch.scored_batch.batch, candidates),
                strict=True,
            )
        }
        matches = [published.get((content["id"], content["teacher"])) for content in contents]
        matched_rows, mismatched_ids = [], []
        for content, match in zip(contents, matches, strict=True):
            if match and match[1].is_compatible_with(VersionDigest.from_content(content)):
                matched_rows.append(match[0])
            else:
                mismatched_ids.append(content["id"])
        if not mismatched_ids:
            return batch, np.array(matched_rows)
        if matched_rows or publication.id == fingerprint:
            raise TriageError(
                f"“{mismatched_ids[0]}” is missing from the team's batch “{publication.name}”, or "
                f"differs there from {loaded_batch.path.name}. Nothing was recorded."
            )
    return None
