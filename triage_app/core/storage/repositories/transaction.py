"""The repositories of one database transaction."""

from sqlalchemy import Connection

from triage_app.core.storage.repositories.applications import ApplicationRepository
from triage_app.core.storage.repositories.batches import BatchRepository
from triage_app.core.storage.repositories.decisions import DecisionRepository
from triage_app.core.storage.repositories.erasure import ErasureRepository
from triage_app.core.storage.repositories.event_log import EventLogRepository
from triage_app.core.storage.repositories.history import HistoryRepository
from triage_app.core.storage.repositories.policies import PolicyRepository


class StoreTransaction:
    """Gives access to the store's data. Only storage and team code use `connection` directly."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.batches = BatchRepository(connection)
        self.applications = ApplicationRepository(connection)
        self.decisions = DecisionRepository(connection)
        self.log = EventLogRepository(connection)
        self.history = HistoryRepository(connection)
        self.policies = PolicyRepository(connection)
        self.erasure = ErasureRepository(connection)

    def roll_back(self) -> None:
        """Discard every write. The transaction must not be used afterwards."""
        self.connection.rollback()
