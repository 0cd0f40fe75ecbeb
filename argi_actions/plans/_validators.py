"""Asking the app's validators about a plan. A planner does so for a model's plan, and an executor for an edit."""

from collections.abc import Mapping, Sequence

from argi_actions.errors import ActionFailed, UsageError
from argi_actions.plans._plan import Plan
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._callback import Callback


async def messages_from(
    callbacks: Sequence[Callback],
    plan: Plan,
    request: str,
    context: ActionContext,
    tools: Mapping[str, Tool] | None = None,
) -> list[str]:
    found: list[str] = []
    offered: dict[str, object] = {"plan": plan, "request": request}
    # Making the typed values runs the parameters' validators, so it is done only on request.
    if tools and any("typed_args" in callback.arguments for callback in callbacks):
        offered["typed_args"] = {s.id: tools[s.action].typed_args(s.args) for s in plan.calls}
    for callback in callbacks:
        try:
            answer = await callback(offered, context)
        except ActionFailed as objection:
            answer = str(objection)
        if isinstance(answer, bool):
            raise UsageError(
                "A validator or a correction gives a message, a list of them, or None; not a bool."
            )
        found += [answer] if isinstance(answer, str) else map(str, answer or ())
    return [message for message in found if message]
