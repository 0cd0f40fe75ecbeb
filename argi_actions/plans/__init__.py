"""Plans, their steps, binding and rendering. Nothing here does I/O."""

from argi_actions.plans._limits import Limits
from argi_actions.plans._metrics import Attempt, AttemptOutcome, PlanMetrics
from argi_actions.plans._plan import Plan, PlanStatus
from argi_actions.plans._steps import ActionStep, ErrorStep, PendingActionStep, PendingParam
from argi_actions.plans._tree import Source

__all__ = [
    "ActionStep",
    "Attempt",
    "AttemptOutcome",
    "ErrorStep",
    "Limits",
    "PendingActionStep",
    "PendingParam",
    "Plan",
    "PlanMetrics",
    "PlanStatus",
    "Source",
]
