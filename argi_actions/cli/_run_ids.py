"""A run's short id, which the studio shows. As there, it can name a run to read, but not a run to change."""

from argi_actions.errors import NotFound, UsageError
from argi_actions.execution import ExecutionResult, Executor
from argi_actions.execution._search import short_id
from argi_actions.tools import ActionContext


def find_run(executor: Executor, given: str, tenant: str | None) -> ExecutionResult:
    """The run with this id, or this short id."""
    context = ActionContext(tenant=tenant)
    try:
        return executor.get(given, context=context)
    except NotFound:
        found = executor.runs(text=given, context=context) if given.isalnum() else []
        runs = [run for run in found if short_id(run.run_id) == given.lower()]
        if not runs:
            raise
    if len(runs) > 1:
        raise UsageError(f"Several runs start with {given!r}: {', '.join(run.run_id for run in runs)}.")
    return runs[0]


def require_full_id(executor: Executor, given: str, tenant: str | None) -> None:
    if (full := find_run(executor, given, tenant).run_id) != given:
        raise UsageError(f"To change a run, give its whole id: {full}.") from None
