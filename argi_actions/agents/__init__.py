"""Agents, for work that cannot be planned in one go: the tool loop, sub-agents and skills."""

from argi_actions.agents._agent import Agent
from argi_actions.agents._interceptors import AgentTurn, Interceptor
from argi_actions.agents._result import AgentResult, AgentStatus
from argi_actions.agents._skills import Skills
from argi_actions.agents._teams import Member, Team, TeamResult, TeamStatus

__all__ = [
    "Agent",
    "AgentResult",
    "AgentStatus",
    "AgentTurn",
    "Interceptor",
    "Member",
    "Skills",
    "Team",
    "TeamResult",
    "TeamStatus",
]
