"""From words to a plan."""

from argi_actions.planning.dialogue import Dialogue
from argi_actions.planning.drafter import Draft, Drafter, DraftRequest
from argi_actions.planning.planner import Planner, PlanningAids
from argi_actions.planning.prompt import Persona, Prompt
from argi_actions.planning.shortlist import tool_search
from argi_actions.planning.tiers import Tier

__all__ = [
    "Dialogue",
    "Draft",
    "DraftRequest",
    "Drafter",
    "Persona",
    "Planner",
    "PlanningAids",
    "Prompt",
    "Tier",
    "tool_search",
]
