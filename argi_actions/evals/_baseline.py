"""Plain tool calling, as a yardstick: the same model and actions, with none of the planner's help."""

import time
from collections.abc import Sequence

from argi_actions.chat import (
    ChatClient,
    ChatRequest,
    ChatResponse,
    Message,
    ModelError,
    ToolCall,
    ToolSpec,
    Usage,
)
from argi_actions.conversation import App
from argi_actions.planning import Tier
from argi_actions.planning._calls import arguments_of
from argi_actions.planning._model_calls import Next, try_tiers, within
from argi_actions.plans import ActionStep, Attempt, AttemptOutcome, ErrorStep, Plan, PlanMetrics
from argi_actions.plans._binding import BadDocument
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._policy import visible_tools
from argi_actions.tools._registry import as_registry

LABEL = "{} (plain tool calling)"
NOTE = (
    "Plain tool calling gets one reply a turn, and nothing is run, so it cannot pass one call's result to "
    "another. Where a question is expected, any reply with no call counts as exact for it."
)


async def plain_plans(tier: Tier, app: App, turns: Sequence[str], context: ActionContext) -> list[Plan]:
    """The calls that the model makes in each turn. They are READY if their arguments have the right types."""
    tools = list(as_registry(app.actions))
    tools = await visible_tools(app.policy, tools, context) if app.policy else tools
    specs = [ToolSpec(tool.name, tool.description, tool.parameters) for tool in tools]
    messages = [Message("system", str(app.persona))] if app.persona else []
    plans: list[Plan] = []
    for text in turns:
        messages.append(Message("user", text))
        response, attempts = await _ask(tier, ChatRequest(tuple(messages), specs, max_tokens=tier.max_tokens))
        if response is None:
            return [
                *plans,
                Plan([ErrorStep("model_failed", attempts[-1].error or "")], metrics=PlanMetrics(attempts)),
            ]
        reply = response.message
        steps = [_step(f"s{n}", call, tools) for n, call in enumerate(reply.tool_calls, 1)]
        if not response.is_complete or not (steps or reply.content.strip()):
            steps = [ErrorStep("unreadable", "The reply is empty or cut off.")]
        plans.append(Plan(steps or [ErrorStep("no_action", reply.content)], metrics=PlanMetrics(attempts)))
        messages += [reply, *(Message("tool", "OK", tool_call_id=call.id) for call in reply.tool_calls)]
    return plans


async def _ask(tier: Tier, request: ChatRequest) -> tuple[ChatResponse | None, tuple[Attempt, ...]]:
    """One reply, with the retries that a provider's SDK would make."""
    client, response, attempts = tier.model, None, list[Attempt]()
    assert isinstance(client, ChatClient)

    async def ask(_: int, seconds: float) -> Next | ModelError:
        nonlocal response
        started, failure = time.perf_counter(), None
        try:
            response = await within(seconds, client.acomplete(request))
        except ModelError as error:
            failure = error
        outcome = AttemptOutcome.MODEL_FAILED if failure else AttemptOutcome.SUCCESS
        problem = f"{client.name} failed ({type(failure).__name__}): {failure}" if failure else None
        duration, usage = time.perf_counter() - started, response.usage if response else Usage()
        attempts.append(Attempt(client.name, 0, len(attempts) + 1, outcome, problem, duration, usage))
        return failure or Next.STOP

    await try_tiers([tier], ask)
    return response, tuple(attempts)


def _step(step_id: str, call: ToolCall, tools: Sequence[Tool]) -> ActionStep | ErrorStep:
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        return ErrorStep("unknown_action", f"{call.name} is not an action", step_id)
    try:
        args = arguments_of(call)
    except BadDocument as fault:
        return ErrorStep(fault.code, str(fault), step_id, tool.name)
    wrong = [name for name, parameter in tool.params.items() if parameter.required and name not in args]
    for name, value in args.items():
        parameter = tool.parameter(name)
        checked = parameter.check(value) if parameter else None
        if checked is None or checked.problems:
            wrong.append(name)
        else:
            args[name] = checked.data
    if wrong:
        return ErrorStep("invalid_argument", f"{wrong[0]} is missing or not valid", step_id, tool.name)
    return ActionStep(step_id, tool.name, args)
