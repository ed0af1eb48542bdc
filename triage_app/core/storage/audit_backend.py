"""Where a store's fast-track audits are kept. `team.audit_backend` has the team's variant."""

from collections.abc import Iterator
from contextlib import contextmanager

from triage_app.core.storage.database import Database
from triage_app.core.storage.repositories.policies import PolicyRepository
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_model.array_types import IntArray


class AuditBackend:
    """Keeps the audits in the store's own `policies` table."""

    has_shared_queue = False

    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def open_read_transaction(self) -> Iterator[PolicyRepository]:
        with self._database.open_read_transaction() as connection:
            yield PolicyRepository(connection)

    @contextmanager
    def open_write_transaction(self) -> Iterator[tuple[StoreTransaction, PolicyRepository]]:
        """Yield all decisions and the audits' values, while no other writer can change either."""
        with self._database.open_write_transaction() as connection:
            yield StoreTransaction(connection), PolicyRepository(connection)

    def set_queue_ranks(self, values: PolicyRepository, batch_id: str, ranks: IntArray) -> None:
        """Reorder the shared queue in the transaction of `values`. Requires `has_shared_queue`."""
        raise NotImplementedError

    @contextmanager
    def confirm_approval(self) -> Iterator[None]:
        """Raise `TriageError` unless the decisions that the body records are final."""
        yield
