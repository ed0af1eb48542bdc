"""The team's PostgreSQL server: set-up, members and leases. `rules.sql` enforces the rules."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any
from uuid import UUID

import psycopg
from psycopg import sql
from pydantic import BaseModel, Field
from sqlalchemy import Connection, select, text

from triage_app.core.storage.postgres import PostgresDatabase, get_driver_connection
from triage_app.core.storage.tables import policies_table
from triage_app.core.team.connection import ConnectionParameters, describe_database, open_connection
from triage_app.core.team.schema import install_schema, require_current_schema
from triage_model.errors import TriageError
from triage_model.serialization import AliasedModel

MAX_LOGIN_BYTES = 63
CREATE_LOGIN_ELSEWHERE_HINT = (
    "Create it in your host's SQL editor, with CREATE ROLE name LOGIN PASSWORD '…', and then add "
    "it without --new."
)
EXTEND_IDLE_TIMEOUT_SQL = text("SET LOCAL idle_in_transaction_session_timeout = '10min'")
ADMINS_ONLY_MESSAGE = "Only one of the team's admins can do that."


class Publication(AliasedModel, frozen=True):
    """A published batch, and the ids of the blobs that hold its rows, probabilities and model."""

    id: str
    name: str
    application_count: Annotated[int, Field(alias="size")]
    double_review_fraction: Annotated[float, Field(alias="share")]
    batch_blob_id: Annotated[str, Field(alias="batch_file")]
    probabilities_blob_id: Annotated[str, Field(alias="chances_file")]
    model_blob_id: Annotated[str, Field(alias="model_file")]


class TeamModel(AliasedModel, frozen=True):
    """The name and blob id of the team's published model."""

    name: str
    blob_id: Annotated[str, Field(alias="file")]


class Erasure(BaseModel, frozen=True):
    """One erased applicant. `applications` are the keys known to the admin's client.

    The digests, of the teacher id and of each application's id and title, let a member's client
    find data that only it has stored.
    """

    id: str
    applications: list[str]
    teacher_digest: str | None
    label_digests: list[str]


class TeamConfig(AliasedModel, frozen=True):
    """The state that admins control, which every client fetches and caches."""

    is_admin_by_login: Annotated[dict[str, bool], Field(alias="members")] = Field(
        default_factory=dict
    )
    publications: list[Publication] = Field(default_factory=list)
    model: TeamModel | None = None
    send_back_reasons: Annotated[list[list[str]] | None, Field(alias="reasons")] = None
    checklist: list[str] | None = None
    letter_wording: Annotated[list[str] | None, Field(alias="letter")] = None
    rules: dict[str, Any] | None = None
    erasures: list[Erasure] = Field(default_factory=list)
    # False for a batch whose audit has ended, and whose lane awaits approval.
    is_auditing_by_batch: Annotated[dict[str, bool], Field(alias="audits")] = Field(
        default_factory=dict
    )

    @property
    def erased_keys(self) -> set[str]:
        return {key for erasure in self.erasures for key in erasure.applications}


class TeamServer(PostgresDatabase):
    """A connection to the team's database. Every method blocks on the network."""

    WRITE_LOCK_SQL = "SELECT take_turn()"

    def __init__(
        self,
        address: ConnectionParameters,
        password: str | None = None,
        *,
        login: str | None = None,
    ) -> None:
        super().__init__(partial(open_connection, address, password), describe_database(address))
        self.login = login or address["user"]

    def resolve_login(self) -> None:
        """Set `login` to the server's name for the user, which a pooler may have changed."""
        with self.open_transaction() as connection:
            self.login = str(connection.scalar(text("SELECT session_user")))

    def initialize_database(self) -> None:
        """Create the team's schema with this login as the first admin, or upgrade it."""
        with self.open_transaction() as connection:
            install_schema(self, connection)

    def fetch_team_id(self) -> UUID:
        """Return the team's id. Raises `TriageError` if the schema is not this release's."""
        with self.open_transaction() as connection:
            require_current_schema(connection, self.display_name)
            return UUID(connection.scalar(text("SELECT id::text FROM team")))

    def fetch_team_config(self) -> TeamConfig:
        with self.open_read_transaction() as connection:
            members = connection.execute(text("SELECT login, admin FROM members ORDER BY login"))
            erasures = connection.execute(text("SELECT * FROM erasures ORDER BY id"))
            audits = connection.execute(text("SELECT batch, is_auditing FROM audited_batches"))
            team_config = TeamConfig(
                is_auditing_by_batch=dict(audits.all()),
                erasures=[Erasure(**row) for row in erasures.mappings()],
                is_admin_by_login=dict(members.all()),
                publications=list_publications(connection),
                **dict(connection.execute(select(policies_table)).all()),
            )
        if self.login not in team_config.is_admin_by_login:
            raise TriageError(
                f"“{self.login}” is not a member of this team: ask an admin to add you."
            )
        return team_config

    def count_pending_applications(self, batch_id: str) -> int:
        """Return the number of applications in `batch_id` that still need a reviewer."""
        query = text("SELECT applications FROM waiting WHERE batch = :batch")
        with self.open_transaction() as connection:
            return connection.scalar(query, {"batch": batch_id}) or 0

    def acquire_leases(
        self,
        batch_id: str,
        client_id: str,
        retained_rows: Collection[int],
        requested_count: int,
        skipped_rows: Collection[int],
    ) -> list[int]:
        """Renew `retained_rows`, lease `requested_count` more, and return all leased rows.

        The client's other leases are released. See `hold` in `rules.sql`.
        """
        query = text("SELECT hold(:batch, :client, :retained, :count, :skipped)")
        values = {"batch": batch_id, "client": client_id, "count": requested_count}
        with self.open_transaction() as connection:
            rows = {"retained": list(retained_rows), "skipped": list(skipped_rows)}
            return list(connection.scalars(query, values | rows))

    @contextmanager
    def open_admin_transaction(self) -> Iterator[Connection]:
        with self.open_transaction() as connection:
            self.acquire_admin_lock(connection)
            yield connection

    def acquire_admin_lock(self, connection: Connection) -> None:
        """Acquire the write lock, or raise `TriageError` if the login is not an admin.

        The check is explicit because row policies silently ignore some of a non-admin's writes.
        """
        connection.exec_driver_sql(self.WRITE_LOCK_SQL)
        _require_admin(connection)

    def has_login(self, login: str) -> bool:
        with self.open_transaction() as connection:
            return _has_login(connection, login)

    def add_member(
        self, login: str, *, is_admin: bool = False, password: str | None = None
    ) -> None:
        """Add `login`, or change its rights. With a `password`, create its role first."""
        if not (login.isprintable() and 0 < len(login.encode()) <= MAX_LOGIN_BYTES):
            raise TriageError(f"A login needs from 1 to {MAX_LOGIN_BYTES} ordinary characters.")
        self._reject_own_login(login)
        with self.open_admin_transaction() as connection:
            if _has_login(connection, login) == bool(password):
                raise TriageError(
                    f"The server {'already has a' if password else 'has no'} login “{login}”."
                )
            if password:
                _create_role(connection, login, password)
            upsert = (
                "INSERT INTO members VALUES (:login, :admin) "
                "ON CONFLICT (login) DO UPDATE SET admin = excluded.admin"
            )
            connection.execute(text(upsert), {"login": login, "admin": is_admin})

    def remove_member(self, login: str) -> None:
        """Remove `login` from the team. Its decisions remain, as does its PostgreSQL role."""
        self._reject_own_login(login)
        # Without the write lock, which `login` may be holding.
        with self.open_transaction() as connection:
            _require_admin(connection)
            # Of two admins who remove each other at once, only one succeeds.
            connection.execute(text("SELECT FROM members WHERE admin ORDER BY login FOR UPDATE"))
            _require_admin(connection)
            delete = text("DELETE FROM members WHERE login = :login")
            if not connection.execute(delete, {"login": login}).rowcount:
                raise TriageError(f"“{login}” is not a member of this team.")
        with self.open_transaction() as connection:
            terminate = text("SELECT terminate_transactions(:login)")
            process_ids = connection.scalar(terminate, {"login": login})
        if process_ids:
            calls = ", ".join(f"pg_terminate_backend({process_id})" for process_id in process_ids)
            raise TriageError(
                f"“{login}” was removed, but has an open transaction that may block the team. "
                f"To end it, a superuser must run `SELECT {calls}`."
            )

    def _reject_own_login(self, login: str) -> None:
        if login == self.login:  # guarantees that one admin remains
            raise TriageError("Your own rights can only be changed by another admin.")


def list_publications(connection: Connection) -> list[Publication]:
    """Return the published batches, sorted by name."""
    rows = connection.execute(text("SELECT * FROM publications ORDER BY name, id"))
    return [Publication(**row) for row in rows.mappings()]


def _create_role(connection: Connection, login: str, password: str) -> None:
    driver = get_driver_connection(connection)
    # Hash on the client, so that the password never appears in the server's log.
    password_hash = driver.pgconn.encrypt_password(
        password.encode(), login.encode(), b"scram-sha-256"
    )
    create = sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}")
    try:
        driver.execute(create.format(sql.Identifier(login), password_hash.decode()))
    except psycopg.Error as error:
        if driver.broken:
            raise
        raise TriageError(
            f"The server did not create the login “{login}”: {error.diag.message_primary}. "
            f"{CREATE_LOGIN_ELSEWHERE_HINT}"
        ) from None


def _require_admin(connection: Connection) -> None:
    if not connection.scalar(text("SELECT is_admin()")):
        raise TriageError(ADMINS_ONLY_MESSAGE)


def _has_login(connection: Connection, login: str) -> bool:
    query = text("SELECT true FROM pg_roles WHERE rolname = :login")
    return bool(connection.scalar(query, {"login": login}))
