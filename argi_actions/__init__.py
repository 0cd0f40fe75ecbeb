"""Real actions from natural language, safely."""

import importlib
from typing import TYPE_CHECKING, Any

from argi_actions.errors import ActionFailed, ArgiError, Conflict, InDoubt, NotFound, UsageError
from argi_actions.tools import (
    ActionContext,
    Approval,
    Approver,
    Context,
    ContextKey,
    Decision,
    Event,
    FromContext,
    Listener,
    Param,
    Policy,
    Tool,
    ToolRegistry,
    Verdict,
    action,
)

if TYPE_CHECKING:
    from argi_actions.chat import File
    from argi_actions.execution import ExecutionResult, PlanExecutor, RunStatus, StepStatus
    from argi_actions.planning import Drafter, Persona, Planner, Tier
    from argi_actions.plans import (
        ActionStep,
        ErrorStep,
        Limits,
        PendingActionStep,
        PendingParam,
        Plan,
        PlanStatus,
    )

__all__ = [
    "ActionContext",
    "ActionFailed",
    "ActionStep",
    "Approval",
    "Approver",
    "ArgiError",
    "Conflict",
    "Context",
    "ContextKey",
    "Decision",
    "Drafter",
    "ErrorStep",
    "Event",
    "ExecutionResult",
    "File",
    "FromContext",
    "InDoubt",
    "Limits",
    "Listener",
    "NotFound",
    "Param",
    "PendingActionStep",
    "PendingParam",
    "Persona",
    "Plan",
    "PlanExecutor",
    "PlanStatus",
    "Planner",
    "Policy",
    "RunStatus",
    "StepStatus",
    "Tier",
    "Tool",
    "ToolRegistry",
    "UsageError",
    "Verdict",
    "action",
]

if not TYPE_CHECKING:
    # A module that only declares actions should not pay for loading the planner and the executor.
    def __getattr__(name: str) -> Any:
        for package in ("plans", "chat", "planning", "execution") if name in __all__ else ():
            if hasattr(module := importlib.import_module(f"{__name__}.{package}"), name):
                return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
