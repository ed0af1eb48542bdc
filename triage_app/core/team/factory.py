"""Opens the saved team's client, importing the `team` extra only when it is needed."""

from typing import TYPE_CHECKING

from triage_app.core.team.membership import Membership, require_team_extra
from triage_model.errors import TriageError

if TYPE_CHECKING:
    from triage_app.core.team.client import TeamClient


def open_team_client() -> "TeamClient":
    """Return a client for the saved membership, without using the network."""
    if not (membership := Membership.load_from_disk()):
        raise TriageError("This computer has joined no team: use `triage team connect` first.")
    require_team_extra()
    from triage_app.core.team.client import TeamClient

    return TeamClient(membership)
