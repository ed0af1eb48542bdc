"""A member's local copy of the team's store. Writes go to it first, so they never block."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import JSON, Column, MetaData, Table, Text, func, select

from triage_app.core.cancellable_call import call_cancellable
from triage_app.core.storage import OperationType, ReviewStore
from triage_app.core.storage.postgres import ServerUnavailableError
from triage_app.core.storage.repositories.policies import RULES_POLICY, PolicyRepository
from triage_app.core.storage.repositories.transaction import StoreTransaction
from triage_app.core.storage.tables import entries_table
from triage_app.core.storage.types import LogEntry
from triage_app.core.team.server import ADMINS_ONLY_MESSAGE, TeamConfig, TeamServer
from triage_model.errors import TriageError

POLICY_TIMEOUT_SECONDS = 6

# Operations that the server has not confirmed. A rejected one remains, with its `Rejection`.
outbox_table = Table(
    "outbox",
    MetaData(),
    Column("step", Text, primary_key=True),
    Column("rejection", JSON(none_as_null=True)),
)
UNSENT_CONDITION = outbox_table.c.rejection.is_(None)
CREATE_OUTBOX_TRIGGER_SQL = """
    CREATE TRIGGER IF NOT EXISTS unsent AFTER INSERT ON steps
    BEGIN INSERT INTO outbox (step) VALUES (NEW.id); END
"""


class Rejection(NamedTuple):
    """An operation that the server rejected permanently. `description` includes any note."""

    operation_id: str
    description: str
    reason: str


class ReplicaStore(ReviewStore):
    """Only setting the `Policy` uses the network, and requires an admin."""

    def __init__(self, path: Path, server: TeamServer) -> None:
        super().__init__(path)
        self.login, self._server = server.login, server
        with self.database.open_write_transaction() as connection:
            outbox_table.create(connection, checkfirst=True)
            connection.exec_driver_sql(CREATE_OUTBOX_TRIGGER_SQL)
            self.team_config = TeamConfig(**PolicyRepository(connection).get_value("roster") or {})

    @property
    def can_erase(self) -> bool:
        """False: a team's applicants are erased on the server, by `team.erasure`."""
        return False

    @property
    def is_admin(self) -> bool:
        return self.team_config.is_admin_by_login.get(self._server.login, False)

    def save_team_config(self, team_config: TeamConfig) -> None:
        if team_config == self.team_config:
            return
        with self.database.open_write_transaction() as connection:
            PolicyRepository(connection).set_value("roster", team_config.model_dump())
            PolicyRepository(connection).set_value("reasons", team_config.send_back_reasons)
            PolicyRepository(connection).set_value("checklist", team_config.checklist)
            PolicyRepository(connection).set_value("letter", team_config.letter_wording)
            PolicyRepository(connection).set_value(RULES_POLICY, team_config.rules)
        self.team_config = team_config

    def count_unsent_operations(self) -> int:
        with self.database.open_read_transaction() as connection:
            return connection.scalar(select(func.count()).where(UNSENT_CONDITION)) or 0

    def get_unsent_application_keys(self) -> set[str]:
        is_unsent = entries_table.c.step.in_(select(outbox_table.c.step).where(UNSENT_CONDITION))
        with self.database.open_read_transaction() as connection:
            return set(connection.scalars(select(entries_table.c.application).where(is_unsent)))

    def list_rejections(self) -> list[Rejection]:
        with self.database.open_read_transaction() as connection:
            rejections = connection.scalars(
                select(outbox_table.c.rejection).where(~UNSENT_CONDITION)
            )
            return [Rejection(*fields) for fields in rejections]

    def dismiss_rejection(self, rejection: Rejection) -> None:
        with self.database.open_write_transaction() as connection:
            connection.execute(outbox_table.delete().filter_by(step=rejection.operation_id))

    def authorize_operation(
        self,
        transaction: StoreTransaction,
        operation_type: OperationType,
        log_entries: Sequence[LogEntry],
    ) -> None:
        """Raise `TriageError` for an operation that the server would reject."""
        if operation_type in (OperationType.UNDO, OperationType.REDO):
            return
        if operation_type is OperationType.RESOLVE and not self.is_admin:
            raise TriageError(ADMINS_ONLY_MESSAGE)
        entries = [
            entry for entry in log_entries if entry.decision_id != entry.previous_decision_id
        ]
        decisions = transaction.decisions.get_by_ids(
            {decision_id for _, *ids in entries for decision_id in ids if decision_id}
        )
        for _, decision_id, previous_id in entries:
            decision, previous = decisions.get(decision_id or ""), decisions.get(previous_id or "")
            if decision and decision.reviewer != self.login:
                raise TriageError(
                    f"Only {decision.reviewer} can write in {decision.reviewer}'s name."
                )
            if not previous or previous.reviewer == self.login or self.is_admin:
                continue
            if not decision or decision.version_id == previous.version_id:
                raise TriageError(
                    f"{previous.reviewer} has decided “{previous.source_id}”, "
                    "and only an admin can change someone else's decision."
                )

    def _set_policy(self, name: str, value: object) -> None:
        deadline = time.monotonic() + POLICY_TIMEOUT_SECONDS

        def send_policy() -> TeamConfig:
            with self._server.open_admin_transaction() as connection:
                PolicyRepository(connection).set_value(name, value)
            return self._server.fetch_team_config()

        def raise_if_timed_out() -> None:
            if time.monotonic() > deadline:
                raise ServerUnavailableError(f"{self._server.display_name} is not answering.")

        self.save_team_config(call_cancellable(send_policy, raise_if_timed_out))
