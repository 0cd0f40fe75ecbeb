"""Actions, tools, the registry, context, policy, search and events."""

from argi_actions.tools._action import Param, action
from argi_actions.tools._context import ActionContext, Context, ContextKey, FromContext
from argi_actions.tools._events import Event, EventKind, EventStream, Listener, listen
from argi_actions.tools._policy import Approval, ApprovalStatus, Approver, Decision, Policy, Verdict
from argi_actions.tools._registry import ToolRegistry
from argi_actions.tools._scoping import Scope
from argi_actions.tools._search import KeywordSearch, ToolSearch
from argi_actions.tools._tool import Tool

__all__ = [
    "ActionContext",
    "Approval",
    "ApprovalStatus",
    "Approver",
    "Context",
    "ContextKey",
    "Decision",
    "Event",
    "EventKind",
    "EventStream",
    "FromContext",
    "KeywordSearch",
    "Listener",
    "Param",
    "Policy",
    "Scope",
    "Tool",
    "ToolRegistry",
    "ToolSearch",
    "Verdict",
    "action",
    "listen",
]
