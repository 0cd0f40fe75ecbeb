"""From a plan to results: approvals, the ledger, and the executors."""

from argi_actions.execution._caps import Cap
from argi_actions.execution._executor import Executor
from argi_actions.execution._history import HistoryEntry
from argi_actions.execution._local import PlanExecutor
from argi_actions.execution._notices import Notice
from argi_actions.execution._results import ExecutionResult, StepResult
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.execution._webhook import Webhook

__all__ = [
    "Cap",
    "ExecutionResult",
    "Executor",
    "HistoryEntry",
    "Notice",
    "PlanExecutor",
    "RunStatus",
    "StepResult",
    "StepStatus",
    "Webhook",
]
