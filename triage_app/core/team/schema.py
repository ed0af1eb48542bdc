"""Creating and upgrading a team's database. Both run the same scripts, so the results are equal."""

from pathlib import Path

from psycopg import sql
from sqlalchemy import Connection, text

from triage_app.core.storage.database import get_current_revision, list_revisions
from triage_app.core.storage.postgres import PostgresDatabase, get_driver_connection
from triage_model.errors import TriageError

FORMAT = 2  # of `tables.sql`, `rules.sql` and the published files
SCRIPT_DIRECTORY = Path(__file__).parent


def install_schema(database: PostgresDatabase, connection: Connection) -> None:
    """Bring an empty or older database to the current format, in the caller's transaction."""
    is_upgrade = _is_prepared(connection)
    if is_upgrade:
        if not _is_outdated(connection, database.display_name):
            raise TriageError(f"{database.display_name} is prepared already: connect to it.")
        _set_owner_role(connection, database.display_name)
        _run_script(connection, "drop_rules.sql")
    database.create_tables(connection)
    _run_script(connection, "tables.sql")
    _run_script(connection, "rules.sql")
    if is_upgrade:
        connection.execute(text("UPDATE team SET format = :format"), {"format": FORMAT})
    else:
        connection.execute(text("INSERT INTO team (format) VALUES (:format)"), {"format": FORMAT})
        connection.execute(text("INSERT INTO members VALUES (session_user, true)"))


def require_current_schema(connection: Connection, database_name: str) -> None:
    """Raise `TriageError` if the database is uninitialised, or has an older or newer format."""
    if not _is_prepared(connection):
        raise TriageError(f"{database_name} is not prepared: an admin must run `triage team init`.")
    if _is_outdated(connection, database_name):
        raise TriageError(
            f"{database_name} has an older format: “{_get_owner(connection)}” must upgrade it by "
            "running `triage team init URL` with its address. Unsent decisions are kept."
        )


def _is_prepared(connection: Connection) -> bool:
    return bool(connection.scalar(text("SELECT to_regclass('triage.team') IS NOT NULL")))


def _is_outdated(connection: Connection, database_name: str) -> bool:
    """Return whether an upgrade is needed. Raises `TriageError` if the database is newer."""
    stored_format = connection.execute(text("SELECT format FROM team")).scalar_one()
    revision = get_current_revision(connection)
    if stored_format > FORMAT or revision not in list_revisions():
        raise TriageError(f"{database_name} was prepared by a newer Triage: update Triage.")
    return (stored_format, revision) != (FORMAT, list_revisions()[0])


def _get_owner(connection: Connection) -> str:
    query = "SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'triage.team'::regclass"
    return str(connection.scalar(text(query)))


def _set_owner_role(connection: Connection, database_name: str) -> None:
    """Switch to the tables' owner, so that SECURITY DEFINER functions are not a superuser's."""
    owner = _get_owner(connection)
    if not connection.scalar(text("SELECT pg_has_role(:owner, 'MEMBER')"), {"owner": owner}):
        raise TriageError(f"Only “{owner}”, who owns its tables, can upgrade {database_name}.")
    set_role = sql.SQL("SET LOCAL ROLE {}").format(sql.Identifier(owner))
    get_driver_connection(connection).execute(set_role)


def _run_script(connection: Connection, file_name: str) -> None:
    get_driver_connection(connection).execute((SCRIPT_DIRECTORY / file_name).read_bytes())
