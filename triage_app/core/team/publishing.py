"""Admin operations that publish and withdraw batches, and publish the team's model."""

import time
from io import BytesIO

from sqlalchemy import text

from triage_app.core.model_registry import ModelRegistry
from triage_app.core.readers import LoadedBatch
from triage_app.core.scoring.batch_scoring import score_batch
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_app.core.storage.tables import batches_table
from triage_app.core.storage.types import sanitize_text
from triage_app.core.team.batch_serialization import (
    deserialize_batch,
    remove_rows,
    serialize_batch,
    serialize_probabilities,
)
from triage_app.core.team.blob_store import DELETE_UNUSED_BLOBS_SQL, upload_blob
from triage_app.core.team.client import TeamClient
from triage_app.core.team.keys import compute_published_keys
from triage_app.core.team.row_transfer import insert_missing_rows
from triage_app.core.team.server import (
    EXTEND_IDLE_TIMEOUT_SQL,
    Publication,
    TeamModel,
    list_publications,
)
from triage_model.ensemble.model import Model
from triage_model.errors import TriageError
from triage_model.persistence.archive import write_model
from triage_model.progress import NULL_PROGRESS, Progress

UPSERT_PUBLICATION_SQL = text("""
    INSERT INTO publications
    VALUES (:id, :name, :size, :share, :batch_file, :chances_file, :model_file)
    ON CONFLICT (id) DO UPDATE SET (name, size, share, batch_file, chances_file, model_file)
        = (:name, :size, :share, :batch_file, :chances_file, :model_file)
""")
ENQUEUE_SQL = text("SELECT enqueue(:id, :applications, :versions, :ranks, :share)")
RERANK_SQL = text("SELECT rerank(:id, :ranks)")
WITHDRAW_SQL = text("DELETE FROM publications WHERE id = :id")


def publish_batch(
    team_client: TeamClient,
    loaded_batch: LoadedBatch,
    double_review_fraction: float = 0.1,
    progress: Progress = NULL_PROGRESS,
) -> Publication:
    """Score `loaded_batch` with the team's model, and add it to the shared queue.

    `double_review_fraction` (0 to 1) of it goes to two reviewers. If the team has no model, the
    active one is published. Republishing applications replaces their text and keeps their
    decisions. Erased applications are omitted.
    """
    _sync_and_require_admin(team_client, progress)
    if not team_client.team_config.model:
        publish_model(team_client, ModelRegistry().load_active(), progress.create_subrange(0, 0))
    team_config = team_client.team_config
    assert team_config.model
    batch_id, keys = compute_published_keys(
        team_client.store, loaded_batch, progress.create_subrange(0, 0.2)
    )
    if (is_erased := keys.match_applications(team_config.erased_keys)).any():
        if is_erased.all():
            raise TriageError(
                f"Every application in {loaded_batch.path.name} was erased from the team."
            )
        loaded_batch, keys = remove_rows(loaded_batch, keys, is_erased)
    # A joined queue has its first file's id, so that file alone would replace the whole queue.
    for published in team_config.publications:
        if published.id == batch_id and published.application_count > len(loaded_batch.batch):
            raise TriageError(
                f"The team's batch “{published.name}” joins {loaded_batch.path.name} with more "
                "applications. Publish the whole queue again, or withdraw that batch first."
            )
    scored_batch = score_batch(
        loaded_batch,
        team_client.load_model(team_config.model.blob_id),
        progress.create_subrange(0.2, 0.8),
    )
    name = sanitize_text(loaded_batch.path.name)
    if any(
        publication.name == name and publication.id != batch_id
        for publication in team_config.publications
    ):
        name = f"{name} ({batch_id[:6]})"
    payload = serialize_batch(loaded_batch, keys)
    queue_parameters = {
        column: key_array.astype(str).tolist() for column, key_array in keys.to_columns().items()
    } | {
        "ranks": scored_batch.ranks.tolist(),
        "share": float(double_review_fraction),
    }
    with team_client.server.open_transaction() as connection:
        connection.execute(EXTEND_IDLE_TIMEOUT_SQL)
        batch_blob_id = upload_blob(connection, payload, progress.create_subrange(0.8, 0.95))
        publication = Publication(
            id=batch_id,
            name=name,
            application_count=len(loaded_batch.batch),
            double_review_fraction=double_review_fraction,
            batch_blob_id=batch_blob_id,
            probabilities_blob_id=upload_blob(
                connection, serialize_probabilities(scored_batch.probabilities)
            ),
            model_blob_id=team_config.model.blob_id,
        )
        progress.report_stage("Filling the queue", 0.95)
        connection.execute(
            ENQUEUE_SQL, queue_parameters | {"id": batch_id}
        )  # acquires the write lock
        if TeamModel(**PolicyRepository(connection).get_value("model")) != team_config.model:
            raise TriageError("The team's model was changed meanwhile: publish the batch again.")
        row = {"id": batch_id, "name": name, "series": batch_id, "opened_at": time.time()}
        insert_missing_rows(connection, batches_table, [row])
        connection.execute(UPSERT_PUBLICATION_SQL, publication.model_dump())
        connection.execute(DELETE_UNUSED_BLOBS_SQL)
    team_client.sync_with_server()
    return publication


def publish_model(
    team_client: TeamClient, model: Model, progress: Progress = NULL_PROGRESS
) -> None:
    """Make `model` the team's model and rerank every published batch, in one transaction."""
    _sync_and_require_admin(team_client, progress)
    published, scores = team_client.team_config.publications, {}
    for index, publication in enumerate(published):
        batch_progress = progress.create_subrange(
            index / len(published), (index + 1) / len(published)
        )
        loaded_batch, _ = deserialize_batch(
            team_client.blob_cache.read_blob(
                publication.batch_blob_id, batch_progress.create_subrange(0, 0.1)
            )
        )
        scored_batch = score_batch(loaded_batch, model, batch_progress.create_subrange(0.1, 1))
        scores[publication] = (
            serialize_probabilities(scored_batch.probabilities),
            scored_batch.ranks.tolist(),
        )
    write_model(model, payload := BytesIO())
    with team_client.server.open_transaction() as connection:
        connection.execute(EXTEND_IDLE_TIMEOUT_SQL)
        model_blob_id = upload_blob(connection, payload.getvalue(), progress.create_subrange(1, 1))
        blob_ids = {
            publication: upload_blob(connection, probabilities_blob)
            for publication, (probabilities_blob, _) in scores.items()
        }
        team_client.server.acquire_admin_lock(connection)
        if list_publications(connection) != published:
            raise TriageError("A batch was published meanwhile: publish the model again.")
        PolicyRepository(connection).set_value(
            "model", {"name": model.card.name, "file": model_blob_id}
        )
        for publication, (_, ranks) in scores.items():
            blob_columns = {"chances_file": blob_ids[publication], "model_file": model_blob_id}
            connection.execute(UPSERT_PUBLICATION_SQL, publication.model_dump() | blob_columns)
            connection.execute(RERANK_SQL, {"id": publication.id, "ranks": ranks})
        connection.execute(DELETE_UNUSED_BLOBS_SQL)
    team_client.sync_with_server()


def withdraw_batch(team_client: TeamClient, publication: Publication) -> None:
    """Remove `publication` from the queue. Its decisions and decided applications remain."""
    with team_client.server.open_admin_transaction() as connection:
        connection.execute(WITHDRAW_SQL, {"id": publication.id})
        connection.execute(DELETE_UNUSED_BLOBS_SQL)
    team_client.sync_with_server()


def _sync_and_require_admin(team_client: TeamClient, progress: Progress) -> None:
    team_client.sync_with_server(progress.create_subrange(0, 0))
    team_client.require_admin()
