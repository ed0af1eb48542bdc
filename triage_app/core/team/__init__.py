"""A team's shared queue on PostgreSQL. The submodules need the `team` extra."""

from triage_app.core.team.factory import open_team_client
from triage_app.core.team.membership import Membership, require_team_extra

__all__ = ["Membership", "open_team_client", "require_team_extra"]
