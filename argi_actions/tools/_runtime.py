"""The tool runtime: the only code that calls a tool.

`clear` validates a call and applies policy and approval rules. `call` takes only what `clear` gave.
"""

import asyncio
import contextvars
import functools
import logging
import traceback
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from argi_actions._json import INEXACT_NOUNS, Inexact, compact, stable_data, to_data
from argi_actions._sync import Exited, LeftRunning, invoke
from argi_actions._text import quoted
from argi_actions.errors import ActionFailed, InDoubt, UsageError, scrub
from argi_actions.language._text import Phrase, join
from argi_actions.tools._action import roles_of
from argi_actions.tools._coerce import match_choice
from argi_actions.tools._context import ActionContext, MissingContext, StepContext
from argi_actions.tools._events import emit
from argi_actions.tools._masking import NOTHING_TO_MASK, Masker, collect, masked_args
from argi_actions.tools._parameter import Choices, Parameter
from argi_actions.tools._policy import Policy, Verdict, check_policy_shape, consult
from argi_actions.tools._problems import describe_problem
from argi_actions.tools._results import inexact_parts, why_inexact
from argi_actions.tools._scoping import NotCommitted, Prepare, invoke_in_scope
from argi_actions.tools._tool import Tool
from argi_actions.tools._tracing import span

logger = logging.getLogger("argi_actions")

_FIRST_BACKOFF = 0.1
_LONGEST_BACKOFF = 5.0

_INVALID = Phrase("call.invalid", "Invalid arguments for {action}: {problems}.")
_UNCHECKED = Phrase("call.unchecked", "{action} could not be checked, so it was not run.")
_DENIED = Phrase("call.denied", "{action} is denied by policy.")
_DENIED_BECAUSE = Phrase("call.denied_because", "{action} is denied by policy: {reason}")
_NO_CHOICE = Phrase("call.no_choice", "{value} is not one of today's choices for {name} in {action}.")
_UNAPPROVED = Phrase("call.unapproved", "{action} needs approval, so it was not run.")
_UNDO = Phrase("call.undo", "The undo of {action}")
_FAILED = Phrase("call.failed", "{action} failed.")
_TIMED_OUT = Phrase("call.timed_out", "{action} gave no result within {seconds} s.")
_EXITED = Phrase("call.exited", "{action} exited, and gave no result.")
_UNSAVED = Phrase(
    "call.unsaved", "{action} ran, but saving its work failed, so it may not have taken effect."
)
_CRASHED = Phrase("call.crashed", "{action} failed with an unexpected error.")

#: The arguments that came from a result or an edit, each with the inexact parts of those results. They must
#: arrive as they are. In any other argument, a null asks for the default.
Verbatim = Mapping[str, Sequence[Inexact]]


class NotCleared(Exception):
    """The call may not be made. The message is safe to show."""

    def __str__(self) -> str:
        # The message itself, so that a `Text` keeps its code.
        message: str = self.args[0]
        return message


@dataclass(slots=True)
class Clearance:
    """A valid call that policy allows. `args` is its JSON, and `values` is what the function will get.

    Each of `roles` must approve the call. If it needs approval and there is no role, anyone may approve.
    """

    tool: Tool
    args: dict[str, Any]
    values: dict[str, Any]
    needs_approval: bool = False
    roles: tuple[str, ...] = ()
    quote: Any = None

    @property
    def shown(self) -> dict[str, Any]:
        """`args` for an approver to read, with the defaults inside them."""
        return self.tool.shown_args(self.args)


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


def check_arguments(
    tool: Tool, args: Mapping[str, Any], verbatim: Verbatim | None = None, *, edited: Collection[str] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments as JSON and as Python values, or `NotCleared` with all that is wrong.

    A person typed those that are `edited`, so what depends on their country, such as "1.000", is refused.
    """
    data, values, faults = {}, {}, []
    verbatim = verbatim or {}
    for name, given in args.items():
        parameter = tool.parameter(name)
        if parameter is None:
            faults.append(f"{quoted(name)} is not a parameter")
        elif given is not None or parameter.nullable or name in verbatim:
            data[name], values[name], problems = parameter.check(
                given, computed=name not in edited, verbatim=name in verbatim
            )
            if problems and parameter.sensitive:
                faults.append(f"{name} is not valid")
            else:
                faults += [describe_problem(name, problem) for problem in problems]
            if name in verbatim and not problems:
                loss = why_inexact(data[name], values[name], parameter.validator, verbatim[name])
                faults += [f"{name} would not arrive as it was given: it holds {loss}"] if loss else []
    faults += [f"{name} is missing" for name, p in tool.params.items() if p.required and name not in data]
    faults = faults or [describe_problem("the arguments", problem) for problem in tool.check_together(data)]
    if faults:
        told = _INVALID(action=tool.name, problems=join(faults[:10], "; "))
        raise NotCleared(tool._masker(args).text(told))
    return data, values


async def live_choices(parameter: Parameter, values: Mapping[str, Any], context: ActionContext) -> Choices:
    """The values that a parameter's `choices` callback allows now, as JSON."""
    assert parameter.live_choices is not None
    offered = await parameter.live_choices(values, context)
    if offered is None or isinstance(offered, str):
        raise UsageError(f"The choices of {parameter.name!r} must give a list, not {type(offered).__name__}.")
    return Choices(offered)


def report_crash(
    what: str, error: BaseException, context: ActionContext, masker: Masker = NOTHING_TO_MASK
) -> None:
    """Log an exception. The context's text values are blanked, as they are often secrets."""
    text = masker.text("".join(traceback.format_exception(error)))
    logger.error("%s failed:\n%s", what, scrub(text, *(v for v in context.values() if isinstance(v, str))))


@contextmanager
def _failing_closed(tool: Tool, args: Mapping[str, Any], context: ActionContext) -> Iterator[None]:
    """Turn any error in a check into `NotCleared`, so that the call is not made."""
    try:
        yield
    except (ActionFailed, MissingContext) as error:
        raise NotCleared(tool._masker(args).text(str(error))) from None
    except NotCleared as refusal:
        raise NotCleared(tool._masker(args).text(refusal.args[0])) from None
    except Exception as error:
        report_crash(f"A check before {tool.name}", error, context, tool._masker(args))
        raise NotCleared(_UNCHECKED(action=tool.name)) from error


async def _quote(tool: Tool, values: Mapping[str, Any], context: ActionContext) -> Any:
    if not tool.quote:
        return None
    quote = await tool.callbacks["quote"](values, context)
    for part in inexact_parts(quote, to_data(quote)):
        if part["kind"] in ("secret", "not_finite"):
            raise UsageError(
                f"The quote of {tool.name!r} holds {INEXACT_NOUNS[part['kind']]}, so a change in it would go "
                "unnoticed. Give plain text or a finite number."
            )
    return stable_data(quote)


class ToolRuntime:
    """Validates, applies policy and approval rules, and calls with a timeout, retries and events."""

    def __init__(self, policy: Policy | None = None) -> None:
        if policy is not None:
            check_policy_shape(policy)
        self.policy = policy

    async def clear(
        self,
        tool: Tool,
        args: Mapping[str, Any],
        context: ActionContext,
        *,
        again: bool = False,
        ask: bool = False,
        verbatim: Verbatim | None = None,
    ) -> Clearance:
        """Check a call, or raise `NotCleared`. Nothing is changed.

        `again` skips the live choices, since an earlier try of the call may have changed them. `ask` requires
        approval even where no rule does.
        """
        if tool.sensitive:
            collect(tool._masker(args))
        data, values = check_arguments(tool, args, verbatim)
        absent = [key for key, required in tool.context_needs.items() if required and key not in context]
        if absent and not context._scope:
            raise NotCleared(f"{tool.name} needs the context key {absent[0]!r}. Pass it in context=.")
        app_sees_values = self.policy or tool.callbacks or any(p.live_choices for p in tool.params.values())
        if not (app_sees_values or tool.approval or ask or tool._signature.defaults.keys() - values):
            return Clearance(tool, data, values)
        with _failing_closed(tool, data, context):
            values = tool._with_defaults(values)
            verdict = await self.check_policy(tool, values, context)
            if not again:
                await self._check_choices(tool, data, values, context)
            callbacks = tool.callbacks
            rule = await callbacks["approval"](values, context) if "approval" in callbacks else tool.approval
            own_roles = roles_of(tool.name, rule)
            needs_approval = bool(rule or ask) or verdict.kind != "allow"
            quote = await _quote(tool, values, context) if needs_approval else None
        if app_sees_values and any(isinstance(given, list | dict) for given in data.values()):
            # The policy or a callback may have changed the lists and objects that it was given.
            values |= check_arguments(tool, data)[1]
        if not needs_approval:
            return Clearance(tool, data, values)
        roles = dict.fromkeys(role for role in (*own_roles, verdict.role) if role and isinstance(role, str))
        return Clearance(tool, data, values, True, tuple(roles), quote)

    async def foresee(
        self, tool: Tool, known: Mapping[str, Any], context: ActionContext, *, complete: bool, choices: bool
    ) -> None:
        """Check a later call ahead of time, and raise `NotCleared` if it is already ruled out.

        `complete` says that `known` holds all its arguments. `choices` checks the live choices as well as the policy.
        """
        checked = {name: p.check(given) for name, given in known.items() if (p := tool.parameter(name))}
        values = {name: each.value for name, each in checked.items()}
        with _failing_closed(tool, known, context):
            values = tool._with_defaults(values) if complete else values
            await self.check_policy(tool, values, context, complete=complete)
            if choices and all(
                p.live_choices.may_run(context) for p in tool.params.values() if p.live_choices
            ):
                with suppress(MissingContext):  # An earlier step may yet give the key.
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
            denied = _DENIED_BECAUSE if verdict.reason else _DENIED
            raise NotCleared(denied(action=tool.name, reason=verdict.reason))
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
                    raise NotCleared(_NO_CHOICE(value=quoted(item), name=name, action=tool.name))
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
        left_running: LeftRunning | None = None,
        stopped: Callable[[], Awaitable[bool]] | None = None,
    ) -> Outcome:
        """Make a cleared call. `fixed` names the context keys that it may not change: all, by default.

        `left_running` is told of a write whose thread goes on after a timeout or a cancellation. `stopped` is
        asked before each retry whether the call's run has been cancelled.
        """
        tool = cleared.tool
        if cleared.needs_approval and not approved:
            return Outcome("failed", error=_UNAPPROVED(action=tool.name))
        fixed = set(context if fixed is None else fixed).difference(tool.provides)
        masker = tool._masker(cleared.args)
        view = StepContext(context, fixed, idempotency_key, _progress_reporter(run_id, step_id, masker))
        tries = _Tries(tool, tool._function, tool.name, view, left_running, masker)

        def fresh_values() -> dict[str, Any]:
            # An earlier try may have changed the lists and objects that it was given.
            return cleared.values | check_arguments(tool, cleared.args)[1] if tool.retries else cleared.values

        def prepare(seen: ActionContext) -> "functools.partial[Any]":
            return tool._prepare_call(fresh_values(), seen)

        async def same_quote() -> bool:
            with suppress(NotCleared), _failing_closed(tool, cleared.args, context):
                return (
                    not cleared.needs_approval or await _quote(tool, fresh_values(), context) == cleared.quote
                )
            return False

        attributes = {"gen_ai.tool.name": tool.name, "gen_ai.tool.call.id": step_id}
        with span("execute_tool", tool.name, attributes) as current:
            current.content(
                "gen_ai.tool.call.arguments", lambda: compact(masked_args(cleared.args, tool.sensitive))
            )
            emit("tool_called", run_id, step_id, action=tool.name)
            outcome = await tries.make(prepare)
            for retry in range(tool.retries):
                if outcome.status == "succeeded" or isinstance(outcome.exception, ActionFailed):
                    break
                await asyncio.sleep(min(_FIRST_BACKOFF * 2 ** min(retry, 10), _LONGEST_BACKOFF))
                if not await tries.wait_for_last() or not await same_quote() or view.cancelled:
                    break
                if stopped and await stopped():
                    break
                emit("tool_retried", run_id, step_id, action=tool.name, attempt=retry + 2)
                earlier, outcome = outcome, await tries.make(prepare)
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
        undoing: str,
        left_running: LeftRunning | None = None,
    ) -> Outcome:
        """Call a tool's `undo` with the arguments that it ran with, and its result."""
        masker = tool._masker(args)
        view = StepContext(
            context, set(context), idempotency_key, _progress_reporter(run_id, step_id, masker)
        )
        view.undoing = undoing
        undo = tool.callbacks["undo"]

        def prepare(seen: ActionContext) -> "functools.partial[Any]":
            values = {"result": result, **tool._with_defaults(check_arguments(tool, args)[1])}
            return undo.prepare(values, seen)

        with span("execute_tool", f"undo {tool.name}", {"gen_ai.tool.name": tool.name}):
            return await _Tries(
                tool, undo.function, _UNDO(action=tool.name), view, left_running, masker
            ).make(prepare)


def _progress_reporter(run_id: str | None, step_id: str | None, masker: Masker) -> Callable[..., None]:
    """Listeners are called on the event loop, whichever thread the action reports from."""
    loop, variables = asyncio.get_running_loop(), contextvars.copy_context()

    def report(**data: Any) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(
                functools.partial(emit, "progress", run_id, step_id, **masker.data(data)), context=variables
            )

    return report


@dataclass(slots=True)
class _Tries:
    """The tries of one call, or of its undo. `label` names the call in messages."""

    tool: Tool
    function: Callable[..., Any]
    label: str
    view: StepContext
    left_running: LeftRunning | None
    masker: Masker
    _thread: "Future[Any] | None" = None

    async def make(self, prepare: Prepare) -> Outcome:
        """Make one try, within the tool's timeout. Only the caller's own cancellation is raised."""
        tool, label = self.tool, self.label
        cut_short: Literal["failed", "unknown"] = "failed" if tool.read_only else "unknown"
        deadline = asyncio.timeout(tool.timeout)
        view = self.view
        # An agent's tool passes the scope on to the agent. Its undo is the app's own function.
        is_scoped = view._scope and (tool._enters_scope or self.function is not tool._function)
        try:
            async with deadline:
                start: Callable[..., Awaitable[Any]] = invoke_in_scope if is_scoped else invoke
                value = await start(
                    *((self.function, prepare, view) if is_scoped else (prepare(view),)),
                    abandonable=tool.timeout is not None,
                    must_finish=tool.timeout is None and not tool.read_only,
                    left_running=None if tool.read_only else self._note_thread,
                )
        except (ActionFailed, MissingContext) as error:
            return Outcome(
                "failed", error=self.masker.text(str(error)) or _FAILED(action=label), exception=error
            )
        except InDoubt as error:
            return Outcome(cut_short, error=self.masker.text(str(error)), exception=error)
        except (Exception, asyncio.CancelledError) as error:
            # An action that awaits a cancelled task has failed. Only a cancelled caller stops the run.
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            if deadline.expired():
                return Outcome(
                    cut_short, error=_TIMED_OUT(action=label, seconds=f"{tool.timeout:g}"), exception=error
                )
            report_crash(label, error, view, self.masker)
            if isinstance(error, NotCommitted) and not tool.read_only:
                # The commit may have arrived and lost its answer, and the function may have done more besides.
                return Outcome("unknown", error=_UNSAVED(action=label), exception=error.__cause__)
            if isinstance(error, Exited):
                # A command-line program exits when it has succeeded, too.
                return Outcome(cut_short, error=_EXITED(action=label), exception=error)
            return Outcome("failed", error=_CRASHED(action=label), exception=error)
        return Outcome("succeeded", value, added=self.view.added)

    def _note_thread(self, thread: "Future[Any]") -> None:
        self._thread = thread
        if self.left_running:
            self.left_running(thread)

    async def wait_for_last(self) -> bool:
        """Whether the last try has ended. A write that timed out gets one more timeout to do so."""
        if self._thread is None or self._thread.done():
            return True
        ended = asyncio.wrap_future(self._thread)
        await asyncio.wait([ended], timeout=self.tool.timeout)
        if not ended.cancel():
            ended.exception()  # Marks it as seen. The try was already reported as a timeout.
        return self._thread.done()
