"""One member's client: the server connection, the replica and the blob cache."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from threading import RLock
from typing import TYPE_CHECKING, Self

import numpy as np

from triage_app.core.config.preferences import Preferences
from triage_app.core.readers import LoadedBatch
from triage_app.core.review import ReviewService
from triage_app.core.review.session import ReviewSession
from triage_app.core.scoring.batch_scoring import ScoredBatch, rank_applications
from triage_app.core.scoring.cache import compute_cache_key
from triage_app.core.storage.postgres import ServerUnavailableError
from triage_app.core.team import replication
from triage_app.core.team.audit_backend import TeamAuditBackend
from triage_app.core.team.batch_serialization import deserialize_batch, deserialize_probabilities
from triage_app.core.team.blob_store import BlobCache
from triage_app.core.team.connection import delete_password, parse_url, save_password
from triage_app.core.team.keys import PublishedDecisionCache
from triage_app.core.team.membership import Membership
from triage_app.core.team.replica import ReplicaStore
from triage_app.core.team.replica_erasure import apply_erasures
from triage_app.core.team.server import ADMINS_ONLY_MESSAGE, Publication, TeamConfig, TeamServer
from triage_model.errors import TriageError
from triage_model.progress import NULL_PROGRESS, Progress

if TYPE_CHECKING:
    from triage_model.ensemble.model import Model


@dataclass(frozen=True, eq=False)
class SharedBatch:
    """An open published batch. `review_service` writes to the replica, under the login's name."""

    publication: Publication
    scored_batch: ScoredBatch
    review_service: ReviewService


class SharedReviewSession(ReviewSession):
    """The review session of a published batch."""

    def __init__(self, shared_batch: SharedBatch, preferences: Preferences) -> None:
        super().__init__(
            shared_batch.scored_batch,
            preferences,
            shared_batch.review_service.store,
            shared_batch.review_service,
        )
        self.shared_batch = shared_batch
        self._is_audit_running = False
        if isinstance(self.store, ReplicaStore):
            self.apply_audit_state(self.store.team_config)

    def apply_audit_state(self, team_config: TeamConfig) -> bool:
        """Hide all scores during an audit, whose sample is secret. Return whether that changed."""
        is_running = team_config.is_auditing_by_batch.get(self.shared_batch.publication.id, False)
        if is_running == self._is_audit_running:
            return False
        self._is_audit_running = is_running
        self.queue.audit_mask = np.full_like(self.queue.audit_mask, is_running)
        return True


class TeamClient:
    """A thread-safe client. The constructor opens the replica, and does not use the network.

    `store` holds everything that this login may read, as of the last synchronisation. An admin may
    read everything.
    """

    def __init__(self, membership: Membership) -> None:
        self.membership, self.login = membership, membership.login
        self.server = TeamServer(membership.address, login=membership.login)
        self.store = ReplicaStore(membership.directory / "reviews.sqlite", self.server)
        self.blob_cache = BlobCache(membership.directory / "files", self.server)
        self._sync_lock = RLock()
        self.store.audit_backend = TeamAuditBackend(self.store, self.server, self._sync_lock)

    @classmethod
    def join_team(
        cls,
        url: str,
        password: str | None = None,
        *,
        login: str = "",
        initialize: bool = False,
        progress: Progress = NULL_PROGRESS,
    ) -> Self:
        """Join the team at `url` and save the membership; with `initialize`, create it first.

        Raises `AuthenticationError` if `password` is missing or wrong.
        """
        address, url_password = parse_url(url, login)
        password = password or url_password
        server = TeamServer(address, password)
        try:
            server.resolve_login()
            progress.raise_if_cancelled()
            if password:  # it has been accepted by now
                save_password(address, password)
            if initialize:
                server.initialize_database()
            membership = Membership(
                address=address, team_id=server.fetch_team_id(), role=server.login
            )
            team_config = server.fetch_team_config()
        finally:
            server.close()
        progress.raise_if_cancelled()
        team = cls(membership)
        team._apply_team_config(team_config)
        membership.save_to_disk()
        return team

    def disconnect_from_team(self) -> None:
        """Delete the saved address and password. The replica and its unsent operations remain."""
        delete_password(self.membership.address)
        self.membership.delete_from_disk()
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.server.close()
        self.store.close()

    @property
    def team_config(self) -> TeamConfig:
        return self.store.team_config

    @property
    def is_admin(self) -> bool:
        return self.store.is_admin

    def require_admin(self) -> None:
        if not self.is_admin:
            raise TriageError(ADMINS_ONLY_MESSAGE)

    def find_publication(self, name: str | None) -> Publication:
        """Return the publication `name`, which may be None if there is only one."""
        published = self.team_config.publications
        matches = [publication for publication in published if name in (None, publication.name)]
        if len(matches) != 1:
            names = ", ".join(f"“{publication.name}”" for publication in published)
            raise TriageError(f"Name one of the team's batches: {names or 'none is published'}.")
        return matches[0]

    def sync_with_server(self, progress: Progress = NULL_PROGRESS) -> None:
        """Push all unsent operations and pull all new entries. Blocks on the network."""
        self.refresh_team_config()
        for stage, transfer in (("Sending", self.push_changes), ("Fetching", self.pull_changes)):
            while transfer():
                progress.report_stage(f"{stage} decisions", 0)
        if self.store.count_unsent_operations():  # a server restored from a backup lacks some
            self.sync_with_server(progress)

    def sync_if_reachable(self) -> None:
        with suppress(ServerUnavailableError):
            self.sync_with_server()

    def refresh_team_config(self) -> None:
        """Verify the team id, then fetch and apply the team's configuration."""
        with self._sync_lock:
            if self.server.fetch_team_id() != self.membership.team_id:
                raise TriageError(
                    f"{self.server.display_name} is now another team's: connect again."
                )
            self._apply_team_config(self.server.fetch_team_config())

    def _apply_team_config(self, team_config: TeamConfig) -> None:
        # Each step is idempotent and runs every time, so that an interrupted erasure is finished.
        apply_erasures(self.store, team_config)
        self.store.save_team_config(team_config)
        self.blob_cache.delete_unused_blobs(team_config)

    def push_changes(self) -> bool:
        with self._sync_lock:
            return replication.push_changes(self.store, self.server)

    def pull_changes(self) -> bool:
        with self._sync_lock:
            return replication.pull_changes(self.store, self.server)

    def open_publication(
        self, publication: Publication, progress: Progress = NULL_PROGRESS
    ) -> SharedBatch:
        """Open `publication`. Uses the network only for blobs that are not cached."""
        loaded_batch, keys = deserialize_batch(
            self.blob_cache.read_blob(publication.batch_blob_id, progress.create_subrange(0, 0.8))
        )
        scored_batch = self.load_scored_batch(
            loaded_batch, publication, progress.create_subrange(0.8, 0.9)
        )
        progress.report_stage("Finding earlier decisions", 0.9)
        decision_cache = PublishedDecisionCache(loaded_batch, keys, publication.id)
        model, probabilities = scored_batch.model.card.name, scored_batch.probabilities
        review = ReviewService(
            self.store,
            loaded_batch,
            self.login,
            model,
            probabilities,
            decision_cache=decision_cache,
        )
        return SharedBatch(publication, scored_batch, review)

    def load_scored_batch(
        self, loaded_batch: LoadedBatch, publication: Publication, progress: Progress
    ) -> ScoredBatch:
        """Combine `loaded_batch` with the probabilities and the model of `publication`."""
        probabilities = deserialize_probabilities(
            self.blob_cache.read_blob(publication.probabilities_blob_id)
        )
        model = self.load_model(publication.model_blob_id, progress)
        key = compute_cache_key(publication.batch_blob_id, publication.model_blob_id)
        ranks = rank_applications(loaded_batch.batch, probabilities)
        return ScoredBatch(loaded_batch, model, probabilities, ranks, key)

    def load_model(self, blob_id: str, progress: Progress = NULL_PROGRESS) -> "Model":
        from triage_model.persistence.archive import read_model  # slow to import

        return read_model(BytesIO(self.blob_cache.read_blob(blob_id, progress)), "The team's model")
