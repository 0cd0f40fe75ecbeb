"""Teams: one loop over actions and agents, with six ways to choose who runs next."""

from argi_actions.agents._teams.members import Member
from argi_actions.agents._teams.result import TeamResult, TeamStatus
from argi_actions.agents._teams.team import Team

__all__ = ["Member", "Team", "TeamResult", "TeamStatus"]
