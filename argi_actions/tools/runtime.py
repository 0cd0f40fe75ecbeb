"""The tool runtime: the only code that calls a tool.

`clear` validates a call and applies policy and approval rules. `call` takes only what `clear` gave.
"""

import asyncio
import contextvars
import functools
import logging
import traceback
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from argi_actions._json import compact, to_data
from argi_actions._sync import invoke
from argi_actions._text import quoted
from argi_actions.errors import ActionFailed, InDoubt, UsageError, scrub
from argi_actions.tools.coerce import Problem, match_choice
from argi_actions.tools.context import ActionContext, StepContext
from argi_actions.tools.events import emit
from argi_actions.tools.parameter import Parameter
from argi_actions.tools.policy import Policy, Verdict, check_policy_shape, consult
from argi_actions.tools.tool import Tool
from argi_actions.tools.tracing import span

logger = logging.getLogger("argi_actions")

_FIRST_BACKOFF = 0.1
_LONGEST_BACKOFF = 5.0


class NotCleared(Exception):
    """The call may not be made. The message is safe to show."""


@dataclass(slots=True)
class Clearance:
    """A valid call that policy allows. `args` is its JSON, and `values` is what the function will get."""

    tool: Tool
    args: dict[str, Any]
    values: dict[str, Any]
    needs_approval: bool = False
    role: str | None = None
    quote: Any = None


@dataclass(slots=True)
class Outcome:
    """How a call ended. `error` is safe to show, and `exception` is for the developer.

    "unknown" means that a write timed out or lost its answer, and may or may not have happened.
    """

    status: Literal["succeeded", "failed", "unknown"]
    value: Any = None
    error: str | None = None
    exception: BaseException | None = None
    added: Mapping[str, Any] = field(default_factory=dict)


def describe_problem(name: str, problem: Problem) -> str:
    """One line that says where a value is wrong, and how."""
    where = ".".join(map(str, (name, *problem.path)))
    if problem.kind == "missing":
        return f"{where} is missing"
    if problem.code != "invalid_argument":
        return f"{where}: {problem.message}"
    joint = " " if problem.message.startswith(("must ", "is ", "could ")) else ": "
    return f"{where}{joint}{problem.message} (got {quoted(problem.value)})"


def check_arguments(tool: Tool, args: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Known arguments as JSON and as Python values, or `NotCleared` with all that is wrong."""
    data, values, faults = {}, {}, []
    for name, given in args.items():
        parameter = tool.parameter(name)
        if parameter is None:
            faults.append(f"{quoted(name)} is not a parameter")
        elif given is not None or parameter.nullable:
            data[name], values[name], problems = parameter.check(given, computed=True)
            faults += [describe_problem(name, problem) for problem in problems]
    faults += [f"{name} is missing" for name, p in tool.params.items() if p.required and name not in data]
    faults = faults or [describe_problem("the arguments", problem) for problem in tool.check_together(data)]
    if faults:
        raise NotCleared(f"Invalid arguments for {tool.name}: {'; '.join(faults[:10])}.")
    return data, values


async def live_choices(parameter: Parameter, values: Mapping[str, Any], context: ActionContext) -> list[Any]:
    """Today's valid values for a parameter, as JSON."""
    assert parameter.live_choices is not None
    offered = await parameter.live_choices(values, context)
    if offered is None or isinstance(offered, str):
        raise UsageError(f"The choices of {parameter.name!r} must give a list, not {type(offered).__name__}.")
    choices: list[Any] = to_data(sorted(offered, key=repr) if isinstance(offered, set) else list(offered))
    return choices


def report_crash(what: str, error: BaseException, context: ActionContext) -> None:
    """Tell the developer, with the context's text values blanked, as they are often secrets."""
    text = "".join(traceback.format_exception(error))
    logger.error("%s failed:\n%s", what, scrub(text, *(v for v in context.values() if isinstance(v, str))))


@contextmanager
def _failing_closed(tool: Tool, context: ActionContext) -> Iterator[None]:
    """A check that cannot be made forbids the call."""
    try:
        yield
    except ActionFailed as error:
        raise NotCleared(str(error)) from None
    except NotCleared:
        raise
    except Exception as error:
        report_crash(f"A check before {tool.name}", error, context)
        raise NotCleared(f"{tool.name} could not be checked, so it was not run.") from error


class ToolRuntime:
    """Validates, applies policy and approval rules, and calls with a timeout, retries and events."""

    def __init__(self, policy: Policy | None = None) -> None:
        if policy is not None:
            check_policy_shape(policy)
        self.policy = policy

    async def clear(
        self, tool: Tool, args: Mapping[str, Any], context: ActionContext, *, again: bool = False
    ) -> Clearance:
        """Check a call, or raise `NotCleared`. Nothing is changed.

        `again` is for a call that may have happened already, and so may have changed its own choices
        and its own quote.
        """
        data, values = check_arguments(tool, args)
        if absent := [key for key, required in tool.context_needs.items() if required and key not in context]:
            raise NotCleared(f"{tool.name} needs the context key {absent[0]!r}. Pass it in context=.")
        with _failing_closed(tool, context):
            values = tool._with_defaults(values)
            verdict = await self.check_policy(tool, values, context)
            if again:
                return Clearance(tool, data, values)
            await self._check_choices(tool, data, values, context)
            callbacks = tool.callbacks
            rule = await callbacks["approval"](values, context) if "approval" in callbacks else tool.approval
            if not isinstance(rule, bool | str):
                raise UsageError(f"The approval of {tool.name!r} must give a bool or a role, not {rule!r}.")
            if not rule and verdict.kind == "allow":
                return Clearance(tool, data, values)
            quote = to_data(await callbacks["quote"](values, context)) if "quote" in callbacks else None
        role = verdict.role or (rule if isinstance(rule, str) and rule else None)
        return Clearance(tool, data, values, True, role, quote)

    async def foresee(
        self, tool: Tool, known: Mapping[str, Any], context: ActionContext, *, complete: bool, choices: bool
    ) -> None:
        """Raise `NotCleared` if the policy, or today's `choices`, already rule out a call that comes later."""
        checked = {name: p.check(given) for name, given in known.items() if (p := tool.parameter(name))}
        values = {name: each.value for name, each in checked.items()}
        with _failing_closed(tool, context):
            values = tool._with_defaults(values) if complete else values
            await self.check_policy(tool, values, context, complete=complete)
            if choices and all(
                p.live_choices.can_run(context) for p in tool.params.values() if p.live_choices
            ):
                await self._check_choices(
                    tool, {name: each.data for name, each in checked.items()}, values, context
                )

    async def check_policy(
        self, tool: Tool, values: Mapping[str, Any], context: ActionContext, *, complete: bool = True
    ) -> Verdict:
        """The policy's verdict, or `NotCleared` if it denies the call."""
        if self.policy is None:
            return Verdict.allow()
        verdict = await consult(self.policy, tool, values, context, complete=complete)
        if verdict.kind == "deny":
            raise NotCleared(
                f"{tool.name} is denied by policy" + (f": {verdict.reason}" if verdict.reason else ".")
            )
        return verdict

    async def _check_choices(
        self, tool: Tool, data: dict[str, Any], values: dict[str, Any], context: ActionContext
    ) -> None:
        for name, parameter in tool.params.items():
            given = data.get(name)
            if parameter.live_choices is None or given is None or given == parameter.schema.get("default"):
                continue
            choices = await live_choices(parameter, values, context)
            matched = []
            for item in given if isinstance(given, list) else [given]:
                if len(matches := match_choice(item, choices)) != 1:
                    raise NotCleared(
                        f"{quoted(item)} is not one of today's choices for {name} in {tool.name}."
                    )
                matched += matches
            data[name], values[name], _ = parameter.check(matched if isinstance(given, list) else matched[0])

    async def call(
        self,
        cleared: Clearance,
        context: ActionContext,
        *,
        approved: bool = False,
        run_id: str | None = None,
        step_id: str | None = None,
        idempotency_key: str | None = None,
        fixed: Collection[str] | None = None,
    ) -> Outcome:
        """Make a cleared call. `fixed` names the context keys that it may not change: all, by default."""
        tool = cleared.tool
        if cleared.needs_approval and not approved:
            return Outcome("failed", error=f"{tool.name} needs approval, so it was not run.")
        fixed = set(context if fixed is None else fixed).difference(tool.provides)
        view = StepContext(context, fixed, idempotency_key, _progress_reporter(run_id, step_id))

        def attempt() -> Awaitable[Any]:
            # Made afresh where there may be retries, as an earlier try may have changed what it was given.
            values = (
                cleared.values | check_arguments(tool, cleared.args)[1] if tool.retries else cleared.values
            )
            return invoke(tool._prepare_call(values, view), abandonable=tool.timeout is not None)

        attributes = {"gen_ai.tool.name": tool.name, "gen_ai.tool.call.id": step_id}
        with span("execute_tool", tool.name, attributes) as current:
            current.content("gen_ai.tool.call.arguments", lambda: compact(cleared.args))
            emit("tool_called", run_id, step_id, action=tool.name)
            outcome = await _guarded(attempt, tool, tool.name, view)
            for retry in range(tool.retries):
                if outcome.status == "succeeded" or isinstance(outcome.exception, ActionFailed):
                    break
                emit("tool_retried", run_id, step_id, action=tool.name, attempt=retry + 2)
                await asyncio.sleep(min(_FIRST_BACKOFF * 2 ** min(retry, 10), _LONGEST_BACKOFF))
                earlier, outcome = outcome, await _guarded(attempt, tool, tool.name, view)
                # A later failure does not show that the call which timed out had no effect.
                if earlier.status == "unknown" and outcome.status == "failed":
                    outcome = earlier
            if outcome.status != "succeeded":
                current.fail(type(outcome.exception).__name__)
            return outcome

    async def undo(
        self,
        tool: Tool,
        args: Mapping[str, Any],
        result: Any,
        context: ActionContext,
        *,
        run_id: str,
        step_id: str,
        idempotency_key: str,
    ) -> Outcome:
        """Call a tool's `undo` with the arguments that it ran with, and its result."""
        view = StepContext(context, set(context), idempotency_key, _progress_reporter(run_id, step_id))

        def attempt() -> Awaitable[Any]:
            values = {"result": result, **tool._with_defaults(check_arguments(tool, args)[1])}
            return tool.callbacks["undo"](values, view, abandonable=tool.timeout is not None)

        with span("execute_tool", f"undo {tool.name}", {"gen_ai.tool.name": tool.name}):
            return await _guarded(attempt, tool, f"The undo of {tool.name}", view)


def _progress_reporter(run_id: str | None, step_id: str | None) -> Callable[..., None]:
    """Listeners are called on the event loop, whichever thread the action reports from."""
    loop, variables = asyncio.get_running_loop(), contextvars.copy_context()

    def report(**data: Any) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(
                functools.partial(emit, "progress", run_id, step_id, **data), context=variables
            )

    return report


async def _guarded(
    attempt: Callable[[], Awaitable[Any]], tool: Tool, label: str, view: StepContext
) -> Outcome:
    deadline = asyncio.timeout(tool.timeout)
    try:
        async with deadline:
            value = await attempt()
    except ActionFailed as error:
        return Outcome("failed", error=str(error) or f"{label} failed.", exception=error)
    except InDoubt as error:
        return Outcome("failed" if tool.read_only else "unknown", error=str(error), exception=error)
    except (Exception, asyncio.CancelledError) as error:
        # An action that awaits a task which was cancelled has failed. Only a cancelled caller stops the run.
        if (
            isinstance(error, asyncio.CancelledError)
            and (task := asyncio.current_task())
            and task.cancelling()
        ):
            raise
        if deadline.expired():
            message = f"{label} gave no result within {tool.timeout:g} s."
            return Outcome("failed" if tool.read_only else "unknown", error=message, exception=error)
        report_crash(label, error, view)
        return Outcome("failed", error=f"{label} failed with an unexpected error.", exception=error)
    return Outcome("succeeded", value, added=view.added)
