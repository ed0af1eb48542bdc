"""An admin's erasure of one applicant from the server. `replica_erasure` applies it on clients."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection, text

from triage_app.core.config.unsent_note import delete_unsent_note
from triage_app.core.model_registry.provenance import has_learned_from
from triage_app.core.readers import LoadedBatch
from triage_app.core.review.erasure import ErasurePlan, build_plan
from triage_app.core.scoring.batch_scoring import compute_ranks
from triage_app.core.snapshots import erase_from_snapshots
from triage_app.core.storage.contents import (
    ApplicationContent,
    build_batch_from_contents,
    iter_contents,
)
from triage_app.core.storage.repositories.erasure import StoredApplication
from triage_app.core.storage.types import generate_id
from triage_app.core.team import batch_serialization, publishing
from triage_app.core.team.blob_store import DELETE_UNUSED_BLOBS_SQL, upload_blob
from triage_app.core.team.client import TeamClient
from triage_app.core.team.keys import PublishedKeys
from triage_app.core.team.replica_erasure import compute_digest
from triage_app.core.team.server import (
    EXTEND_IDLE_TIMEOUT_SQL,
    Erasure,
    Publication,
    list_publications,
)
from triage_model.data.teacher_ids import is_placeholder_id
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

RECORD_ERASURE_SQL = text(
    "SELECT record_erasure(:id, :applications, :teacher_digest, :label_digests)"
)
REMOVE_QUEUE_ROWS_SQL = text("SELECT remove_queue_rows(:id, CAST(:positions AS integer[]))")
ERASURE_SCOPE = (
    "The text leaves the server now, and each member's computer at its next sync. The applications "
    "leave the published batches, so later exports omit them. Source files, earlier exports, "
    "backups and members' own review stores are not touched."
)


def plan_teacher_erasure(
    team: TeamClient, teacher_id: str, progress: Progress = NULL_PROGRESS
) -> ErasurePlan:
    """Plan the erasure of exactly `teacher_id`, in every published batch and decision."""
    if is_placeholder_id(teacher_id := teacher_id.strip()):
        raise TriageError(
            f"The teacher_id “{teacher_id}” is a placeholder or a rounded number, which unrelated "
            "applicants share: give an application's id, and name its batch with --batch."
        )
    return _build_team_plan(team, teacher_id, set(), progress)


def plan_row_erasure(
    team: TeamClient, publication: Publication, row: int, progress: Progress = NULL_PROGRESS
) -> ErasurePlan:
    """Plan the erasure of the applicant of `row`, or of that row if its teacher id is unusable."""
    loaded_batch, keys = batch_serialization.deserialize_batch(
        team.blob_cache.read_blob(publication.batch_blob_id)
    )
    teacher_id = loaded_batch.batch.applications["teacher"].iloc[row]
    teacher_id = None if is_placeholder_id(teacher_id) else teacher_id
    return _build_team_plan(team, teacher_id, {keys.application_keys[row].decode()}, progress)


def execute_erasure(
    team: TeamClient, plan: ErasurePlan, progress: Progress = NULL_PROGRESS
) -> None:
    """Erase from the server in one transaction, and then from this computer."""
    team.sync_with_server(progress.create_subrange(0, 0))
    team.require_admin()
    erasure = Erasure(
        id=generate_id(),
        applications=sorted(plan.keys),
        teacher_digest=plan.teacher_id and compute_digest(plan.teacher_id),
        label_digests=sorted(compute_digest(*label) for label in plan.labels),
    )
    publications, replacements = team.team_config.publications, []
    with team.server.open_transaction() as connection:
        connection.execute(EXTEND_IDLE_TIMEOUT_SQL)
        for publication, loaded_batch, keys in _read_batches(team, publications, progress):
            is_erased = keys.match_applications(plan.keys)
            if (loaded_batch.batch.applications["teacher"][~is_erased] == plan.teacher_id).any():
                raise TriageError("The applicant has a newly published application: erase again.")
            if is_erased.any():
                probabilities_blob = team.blob_cache.read_blob(publication.probabilities_blob_id)
                probabilities = batch_serialization.deserialize_probabilities(probabilities_blob)[
                    ~is_erased
                ]
                batch_blob = batch_serialization.serialize_batch(
                    *batch_serialization.remove_rows(loaded_batch, keys, is_erased)
                )
                parameters = publication.model_dump() | {
                    "size": len(probabilities),
                    "batch_file": upload_blob(connection, batch_blob),
                    "chances_file": upload_blob(
                        connection, batch_serialization.serialize_probabilities(probabilities)
                    ),
                    "positions": np.flatnonzero(is_erased).tolist(),
                    "ranks": compute_ranks(probabilities).tolist(),
                }
                replacements.append(parameters)
        progress.raise_if_cancelled()
        team.server.acquire_admin_lock(connection)
        if list_publications(connection) != publications:
            raise TriageError(
                "A batch was published meanwhile, and nothing was erased: erase again."
            )
        for parameters in replacements:
            _replace_publication(connection, parameters)
        connection.execute(RECORD_ERASURE_SQL, erasure.model_dump())
        connection.execute(DELETE_UNUSED_BLOBS_SQL)
    if plan.includes_unsent_note:
        delete_unsent_note()
    erase_from_snapshots(plan.identifiers)
    team.sync_if_reachable()


def _replace_publication(connection: Connection, parameters: dict[str, object]) -> None:
    if parameters["size"]:
        for statement in (
            publishing.UPSERT_PUBLICATION_SQL,
            REMOVE_QUEUE_ROWS_SQL,
            publishing.RERANK_SQL,
        ):
            connection.execute(statement, parameters)
    else:
        connection.execute(publishing.WITHDRAW_SQL, parameters)


def _build_team_plan(
    team: TeamClient, teacher_id: str | None, selected_keys: set[str], progress: Progress
) -> ErasurePlan:
    team.sync_with_server(progress.create_subrange(0, 0))
    team.require_admin()
    keys = selected_keys | (team.store.find_keys_by_teacher(teacher_id) if teacher_id else set())
    published: dict[str, StoredApplication] = {}
    batch_ids: set[str] = set()
    for publication, loaded_batch, row_keys in _read_batches(
        team, team.team_config.publications, progress
    ):
        table = loaded_batch.batch.applications
        batch_ids.update(table["id"].tolist())
        is_match = row_keys.match_applications(keys) | (table["teacher"] == teacher_id).to_numpy()
        rows = np.flatnonzero(is_match)
        for row, content in zip(rows, iter_contents(loaded_batch.batch, rows), strict=True):
            key = row_keys.application_keys[row].decode()
            published[key] = _describe_application(key, publication.name, content)

    contents = [application.versions[0] for application in published.values()]
    plan = build_plan(
        team.store, teacher_id, keys | published.keys(), dict(enumerate(contents)), batch_ids
    )
    applications = {application.key: application for application in plan.applications} | published
    contents += [content for application in plan.applications for content in application.versions]
    model_names = list(plan.model_names)
    model, match_teacher = team.team_config.model, teacher_id is not None
    batch = build_batch_from_contents(contents)
    if (
        model
        and contents
        and has_learned_from(team.load_model(model.blob_id), batch, match_teacher)
    ):
        model_names.append(f"{model.name} (the team's model)")
    sorted_applications = sorted(
        applications.values(),
        key=lambda application: (application.batch_name, application.source_id),
    )
    return replace(plan, applications=sorted_applications, rows=[], model_names=model_names)


def _read_batches(
    team: TeamClient, publications: list[Publication], progress: Progress
) -> Iterator[tuple[Publication, LoadedBatch, PublishedKeys]]:
    for index, publication in enumerate(publications):
        progress.report_stage("Reading the published batches", index / len(publications))
        yield (
            publication,
            *batch_serialization.deserialize_batch(
                team.blob_cache.read_blob(publication.batch_blob_id)
            ),
        )


def _describe_application(
    key: str, batch_name: str, content: ApplicationContent
) -> StoredApplication:
    seconds = content["submitted"]
    submitted = None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return StoredApplication(key, content["id"], batch_name, submitted, [content])
