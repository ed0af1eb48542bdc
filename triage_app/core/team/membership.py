"""The saved team membership. Imported at start-up, so it has no heavy dependencies."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from uuid import UUID, uuid5

from pydantic import Field, ValidationError

from triage_app.core.config.json_file import JsonFile
from triage_app.core.config.paths import get_data_directory
from triage_model.errors import TriageError, make_missing_extra_error
from triage_model.serialization import AliasedModel


class Membership(AliasedModel, frozen=True):
    """`address` holds libpq connection parameters, and never a password.

    `role` is the server's name for the user, where a pooler makes it differ from the typed one.
    """

    address: dict[str, str]
    team_id: Annotated[UUID, Field(alias="team")]
    role: str | None = None

    @staticmethod
    def load_from_disk() -> "Membership | None":
        """Return the saved membership, or None if this computer has joined no team."""
        try:
            return _MEMBERSHIP_FILE.load_value()
        except (OSError, ValidationError) as error:
            raise TriageError(
                f"{_MEMBERSHIP_FILE.path} cannot be read: connect to the team again."
            ) from error

    @property
    def login(self) -> str:
        return self.role or self.address["user"]

    @property
    def directory(self) -> Path:
        """The replica's directory. It does not depend on the host, which may change."""
        return get_data_directory() / "teams" / uuid5(self.team_id, self.login).hex

    def save_to_disk(self) -> None:
        _MEMBERSHIP_FILE.save_value(self)

    def delete_from_disk(self) -> None:
        _MEMBERSHIP_FILE.delete_file()


_MEMBERSHIP_FILE = JsonFile("team.json", Membership)


def require_team_extra() -> None:
    """Raise `TriageError` if the `team` extra is missing. Call it before importing the client."""
    if not (find_spec("psycopg") and find_spec("keyring")):
        raise make_missing_extra_error("A team's server needs the team extra", "team")
