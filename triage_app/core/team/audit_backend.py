"""Keeps a team's audits on its server, in a table that only admins can read or write."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from sqlalchemy import Connection, MetaData, text

from triage_app.core.after_commit import report_as_committed
from triage_app.core.storage.audit_backend import AuditBackend
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.tables import policies_table
from triage_app.core.team import replication
from triage_app.core.team.replica import ReplicaStore
from triage_app.core.team.server import EXTEND_IDLE_TIMEOUT_SQL, TeamServer
from triage_model.array_types import IntArray
from triage_model.errors import TriageError

SET_AUDIT_RANKS_SQL = text("SELECT set_audit_ranks(:batch, CAST(:ranks AS integer[]))")
NOT_SENT_MESSAGE = "The approvals are saved, and will be sent at the next connection."


class _ServerAuditRepository(PolicyRepository):
    table = policies_table.to_metadata(MetaData(), name="audits")

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.connection = connection


class TeamAuditBackend(AuditBackend):
    """Every method needs the server and an admin's login. `sync_lock` is the client's."""

    has_shared_queue = True

    def __init__(self, replica: ReplicaStore, server: TeamServer, sync_lock: RLock) -> None:
        super().__init__(replica.database)
        self._replica, self._server, self._sync_lock = replica, server, sync_lock

    @contextmanager
    def open_read_transaction(self) -> Iterator[PolicyRepository]:
        with self._server.open_read_transaction() as connection:
            yield _ServerAuditRepository(connection)

    @contextmanager
    def open_write_transaction(self) -> Iterator[tuple[StoreTransaction, PolicyRepository]]:
        # `sync_lock` comes first: its other holders may be waiting for the server's write lock.
        with self._sync_lock:
            self._replica.save_team_config(self._server.fetch_team_config())
            self._push_all_changes()
            self._pull_all_changes()
            with self._server.open_admin_transaction() as connection:
                connection.execute(EXTEND_IDLE_TIMEOUT_SQL)
                self._pull_all_changes()  # no entry can follow these until the commit
                with self._replica.open_read_transaction() as transaction:
                    yield transaction, _ServerAuditRepository(connection)

    def set_queue_ranks(self, values: PolicyRepository, batch_id: str, ranks: IntArray) -> None:
        assert isinstance(values, _ServerAuditRepository)
        values.connection.execute(SET_AUDIT_RANKS_SQL, {"batch": batch_id, "ranks": ranks.tolist()})

    @contextmanager
    def confirm_approval(self) -> Iterator[None]:
        with self._sync_lock:
            earlier_rejections = self._replica.list_rejections()
            yield
            with report_as_committed(NOT_SENT_MESSAGE):
                self._push_all_changes()
            for rejection in self._replica.list_rejections():
                if rejection not in earlier_rejections:
                    raise TriageError(f"Nothing was approved. {rejection.reason}")

    def _push_all_changes(self) -> None:
        while replication.push_changes(self._replica, self._server):
            pass

    def _pull_all_changes(self) -> None:
        while replication.pull_changes(self._replica, self._server):
            pass
