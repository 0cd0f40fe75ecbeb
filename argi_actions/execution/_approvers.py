"""A tenant's manager deciding a colleague's run, under the context that they signed in with."""

from collections.abc import Iterable
from contextlib import suppress

from argi_actions.errors import NotFound
from argi_actions.execution._engine import Engine
from argi_actions.execution._status import Refused
from argi_actions.tools._context import ActionContext, Context, as_context


async def deciding_context(
    executor: Engine, run_id: str, approval_ids: Iterable[str], by: str, context: Context
) -> Context:
    """The tenant's operator, if `can_approve` gives the caller the role of each approval. Otherwise `context`.

    An approval with no role stays its owner's, since a rule that looks only at roles would let anyone give it.
    """
    given = as_context(context)
    if not (
        given.tenant
        and given.owner == by
        and executor._gate.can_approve
        and isinstance(approval_ids, Iterable)
    ):
        return context
    operator = ActionContext(tenant=given.tenant)
    with suppress(NotFound, Refused):
        ledger = await executor._find(run_id, operator)
        entries = [(key, ledger.approvals.get(str(key))) for key in approval_ids]
        if ledger.owner == by or not entries:
            return context
        for key, entry in entries:
            if entry is None or entry.role is None:
                return context
            await executor._gate.require_approver(by, "decide this approval", ledger, key, entry)
        # The run goes on with its owner's values, where the executor can build them.
        return operator if executor.context_for else given.replace(owner=None)
    return context
