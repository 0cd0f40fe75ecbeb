"""Who may give a command, and which edits an approver may make. `progress.begin` then guards each call."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence

from argi_actions._json import exact_data
from argi_actions._options import as_list
from argi_actions._sync import call_app
from argi_actions.errors import ActionFailed, UsageError
from argi_actions.execution.entries import Arguments
from argi_actions.execution.ledger import Ledger
from argi_actions.execution.results import ExecutionResult
from argi_actions.execution.scheduler import known_calls
from argi_actions.execution.status import Refused
from argi_actions.execution.views import approval_of
from argi_actions.execution.worker import Tools
from argi_actions.plans import Limits, Plan
from argi_actions.plans.binding import BadDocument, read_document
from argi_actions.plans.forms import escape
from argi_actions.tools import ActionContext, Approval, Tool
from argi_actions.tools.callback import Callback
from argi_actions.tools.runtime import NotCleared, check_arguments

#: `can_approve(approval, by)`, sync or async.
CanApprove = Callable[[Approval, str], bool | Awaitable[bool]]
#: `can_manage(run, command, by)`, sync or async.
CanManage = Callable[[ExecutionResult, str, str], bool | Awaitable[bool]]


async def require_approver(can_approve: CanApprove | None, approval: Approval, by: str, deed: str) -> None:
    if can_approve and not await call_app(can_approve, approval, by):
        needed = f" It needs the role {approval.role!r}." if approval.role else ""
        raise Refused(f"{by!r} may not {deed}.{needed}")


async def approvals_beyond(
    can_approve: CanApprove | None, by: str, ledger: Ledger, step_id: str, tools: Tools, deed: str
) -> tuple[str, ...]:
    """The step's approvals that `by` may not give. Raises `Refused` if that is all of them."""
    needed, beyond = ledger.approval_ids(step_id) if can_approve else (), []
    for approval_id in needed:
        entry = ledger.approvals[approval_id]
        as_run = dataclasses.replace(entry, args=entry.final_args, shown=None) if entry.edited_args else entry
        try:
            await require_approver(can_approve, approval_of(ledger, approval_id, as_run, tools), by, deed)
        except Refused:
            beyond.append(approval_id)
            if len(beyond) == len(needed):
                raise
    return tuple(beyond)


def merge_edit(tool: Tool, proposed: Arguments, changes: object, limits: Limits) -> Arguments:
    """The proposed arguments with an approver's changes, if they are valid and within a plan's limits."""
    if not isinstance(changes, Mapping):
        raise UsageError(f"args must be a dict of the arguments to change, not {type(changes).__name__}.")
    try:
        read_document({"steps": [{"action": tool.name, "args": {**proposed, **changes}}]}, limits)
        edit = exact_data(dict(changes))
        return check_arguments(tool, proposed | edit, dict.fromkeys(edit, ()))[0]
    except (BadDocument, NotCleared, ValueError) as refusal:
        raise Refused(str(refusal)) from None


async def validate_edit(
    validators: Sequence[Callback], ledger: Ledger, step_id: str, args: Arguments, context: ActionContext
) -> None:
    """Raise `Refused` if a validator objects to the plan as it would run after this edit."""
    for validator in validators:
        try:
            answer = await validator({"plan": _edited_plan(ledger, step_id, args), "request": ""}, context)
        except ActionFailed as objection:
            answer = str(objection)
        if isinstance(answer, bool):
            raise UsageError("A validator gives a message, a list of them, or None; not a bool.")
        if objections := " ".join(map(str, as_list(answer))).strip():
            raise Refused(objections)


def _edited_plan(ledger: Ledger, edited_id: str, edited: Arguments) -> Plan:
    """The plan with every edit so far. An edited `for_each` step is written out as one step for each item."""
    steps = []
    for step in ledger.plan.calls:
        ids = ledger.expanded(step.id)
        if edited_id not in ids and all(ledger.step(each).edited_args is None for each in ids):
            steps.append(step)
            continue
        known = {**dict(known_calls(ledger, step)), edited_id: edited}
        for each in ids:
            if (args := known.get(each, ledger.step(each).args)) is not None:
                plain = {name: escape(value) for name, value in args.items()}
                steps.append(dataclasses.replace(step, id=each, args=plain, for_each=None, when=None))
    return dataclasses.replace(ledger.plan, steps=steps)
