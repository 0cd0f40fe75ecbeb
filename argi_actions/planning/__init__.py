"""From words to a plan."""

from argi_actions.planning._aids import PlanningAids
from argi_actions.planning._budgets import Budget
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._drafter import Draft, Drafter, DraftRequest
from argi_actions.planning._planner import Planner
from argi_actions.planning._prompt import Persona, Prompt
from argi_actions.planning._redaction import Redact
from argi_actions.planning._shortlist import tool_search
from argi_actions.planning._tiers import Tier

__all__ = [
    "Budget",
    "Dialogue",
    "Draft",
    "DraftRequest",
    "Drafter",
    "Persona",
    "Planner",
    "PlanningAids",
    "Prompt",
    "Redact",
    "Tier",
    "tool_search",
]
