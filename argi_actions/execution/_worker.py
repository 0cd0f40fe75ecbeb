"""The side of a run that has the tools: it turns the ledger's JSON into calls, and their results back."""

import functools
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic_core import to_json

from argi_actions._json import to_data
from argi_actions._sync import call_app
from argi_actions.errors import FormatError, StoreError, UsageError
from argi_actions.execution._caps_groups import current_group
from argi_actions.execution._entries import ABSENT, Account, ContextEntry, StoredValue
from argi_actions.execution._ledger import Ledger, digest
from argi_actions.execution._messages import CallResult, CapVerdict, CheckResult, StepCall
from argi_actions.execution._status import RunStatus, Unfit, Waiting, has_waited
from argi_actions.execution._threads import RunningThreads
from argi_actions.plans import Limits
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._annotations import EMPTY
from argi_actions.tools._context import Context, as_context, cancellation
from argi_actions.tools._masking import masking
from argi_actions.tools._results import inexact_parts
from argi_actions.tools._runtime import (
    Clearance,
    NotCleared,
    Outcome,
    ToolRuntime,
    check_arguments,
    report_crash,
)

if TYPE_CHECKING:
    from argi_actions.execution._caps_keeper import CapKeeper

logger = logging.getLogger("argi_actions")

#: `context_for(owner)`, sync or async, gives a dict or an `ActionContext`. It may also take `tenant`.
ContextFor = Callable[..., object]
Tools = Mapping[str, Tool]


async def context_of(
    owner: str | None, given: Context, context_for: ContextFor | None, account: Account | None = None
) -> ActionContext:
    """The context in which a run goes on: always its owner's, whoever made the call.

    The tenant, locale and time zone come from the run's `account`, or else from the owner's own call, or else
    from `context_for`.
    """
    called, account = as_context(given), account or Account()
    tenant, values, rebuilt = account.tenant or called.tenant, dict(called), ActionContext()
    from_owner = called.owner == owner
    if context_for is not None and (owner is not None or given is None):
        rebuilt = await _rebuilt(context_for, owner, tenant, called)
        values = {**rebuilt, **(called if from_owner else {})}
    own = called if from_owner else rebuilt
    return called.replace(
        values,
        owner=owner,
        tenant=tenant or rebuilt.tenant,
        locale=account.locale or own.locale or rebuilt.locale,
        timezone=account.timezone or own.timezone or rebuilt.timezone,
    )


async def _rebuilt(
    context_for: ContextFor, owner: str | None, tenant: str | None, called: ActionContext
) -> ActionContext:
    with suppress(ValueError):  # A built-in function may have no signature.
        if tenant and "tenant" in list(inspect.signature(context_for).parameters)[1:]:
            context_for = functools.partial(context_for, tenant=tenant)
    try:
        rebuilt = await call_app(context_for, owner)
    except Exception as error:
        if owner is None:  # Most such functions look an owner up, and were not written for a run without one.
            return ActionContext()
        report_crash("context_for", error, called)
        raise Unfit("The context of the run's owner could not be built. The log has the cause.") from error
    if rebuilt is not None and not isinstance(rebuilt, Mapping):
        raise UsageError(f"context_for must give a dict or an ActionContext, not {type(rebuilt).__name__}.")
    return as_context(rebuilt)


def stored_form(value: object, tool: Tool | None, limit: int) -> StoredValue:
    """A result of `tool`, or any other value, for the ledger. This never raises, since the call was made."""
    try:
        data = tool.dump_result(value) if tool else to_data(value)
        if len(to_json(data)) <= limit:
            return StoredValue(data, inexact=tuple(inexact_parts(value, data)))
    except Exception:
        return StoredValue(unstored=f"a {type(value).__name__} has no JSON form.")
    return StoredValue(unstored=f"it is larger than the limit of {limit:,} bytes.")


class Worker:
    """Makes the calls of one run. It remembers their live values and exceptions, which JSON cannot hold."""

    def __init__(
        self,
        tools: Tools,
        runtime: ToolRuntime,
        threads: RunningThreads,
        limits: Limits,
        context: ActionContext,
        caps: "CapKeeper | None",
        load: Callable[[str], Awaitable[Ledger | None]],
    ) -> None:
        self.values: dict[str, object] = {}
        self.exceptions: dict[str, BaseException] = {}
        self.cancelled = threading.Event()
        self._tools = tools
        self._runtime = runtime
        self._threads = threads
        self._limit = limits.result_bytes
        self._given = context
        self._caps = caps
        self._load = load
        self._added: dict[str, object] = {}
        self._left_running: list[Future[object]] = []
        self._cleared: dict[str, Clearance] = {}

    def asks_the_app(self, action: str) -> bool:
        """Whether checking a call runs any of the app's code."""
        tool = self._tools[action]
        computed = callable(tool.approval) or tool.quote or any(p.live_choices for p in tool.params.values())
        return bool(computed or self._runtime.policy or (self._caps and self._caps.covers(action)))

    def lacking_cap(self, names: Collection[str]) -> str | None:
        """Why this worker may not go on with a run that these caps hold, or None if it may."""
        known = self._caps.names_on(self._tools) if names and self._caps else ()
        if (lacking := next((name for name in names if name not in known), None)) is None:
            return None
        return (
            f"The run is held to the cap on {lacking}, which this executor lacks. Give it the same caps. "
            "If that cap was removed or renamed on purpose, call reapprove()."
        )

    def context(self, recorded: Mapping[str, ContextEntry]) -> ActionContext:
        """A session's working values, overridden by the caller's context, and then by what steps added."""
        if not recorded:
            return self._given
        values = dict(self._given)
        for key, entry in recorded.items():
            if key not in self._added and entry.data is not ABSENT and (entry.step or key not in values):
                tool = self._typed_by(key, entry)
                self._added[key] = tool.load_result(entry.data) if tool else to_data(entry.data)
        return self._given.replace(values | self._added)

    def _typed_by(self, key: str, entry: ContextEntry) -> Tool | None:
        """The tool whose return type a context value has."""
        if entry.step:
            return self._tools.get(entry.typed_by or "")
        return next((tool for tool in self._tools.values() if tool.context_key == key), None)

    async def check(self, call: StepCall) -> CheckResult:
        tool, context = self._tools[call.action], self.context(call.context)
        try:
            with masking(call.repeats):
                cleared, capped = await self._clear(tool, call, context)
        except NotCleared as refusal:
            needed = (key for key in tool.context_needs if key in call.context and key not in context)
            lost = next((key for key in needed if call.context[key].unstored), None)
            return CheckResult(
                error=f"The context value {lost!r} could not be stored." if lost else str(refusal)
            )
        self._cleared[call.step_id] = cleared
        roles = tuple(dict.fromkeys((*cleared.roles, *call.cap_roles, *capped.roles)))
        shown = cleared.shown if cleared.needs_approval else cleared.args
        return CheckResult(
            to_data(cleared.args),  # A copy, since the function may change the lists that it is given.
            cleared.needs_approval,
            role=roles[0] if roles else None,
            other_roles=roles[1:],
            quote=cleared.quote,
            shown=None if shown == cleared.args else to_data(shown),
            amounts=capped.amounts or None,
        )

    async def _clear(
        self, tool: Tool, call: StepCall, context: ActionContext
    ) -> tuple[Clearance, CapVerdict]:
        if call.cancelled:  # No policy or cap may keep an action from stopping.
            return Clearance(tool, *check_arguments(tool, to_data(call.args))), CapVerdict()
        if problem := self.lacking_cap(call.caps):
            raise NotCleared(problem)

        async def clear(ask: bool) -> Clearance:
            args, again = to_data(call.args), call.again or call.waited
            return await self._runtime.clear(
                tool, args, context, again=again, ask=ask, verbatim=call.verbatim
            )

        cleared = await clear(call.ask or bool(call.cap_roles))
        capped = await self._caps.reserve(call, cleared.args, context) if self._caps else CapVerdict()
        if capped.error:
            raise NotCleared(capped.error)
        if capped.roles and not cleared.needs_approval:
            cleared = await clear(True)  # The approver needs the quote.
        return cleared, capped

    async def call(self, call: StepCall) -> CallResult:
        """Make a call that `check` has cleared."""
        if call.cancelled:
            self.cancelled.set()
        cancellation.set(self.cancelled)
        has_waited.set(call.waited)
        current_group.set(call.group)
        calling = self._runtime.call(
            self._cleared.pop(call.step_id),
            self.context(call.context),
            approved=True,
            run_id=call.run_id,
            step_id=call.step_id,
            idempotency_key=digest(call.run_id, call.step_id),
            fixed=self._given,
            stopped=lambda: self._was_cancelled(call.run_id),
            left_running=self._left_running.append,
        )
        outcome = await self._outcome_of(call, calling)
        if isinstance(outcome.exception, Waiting):
            # An action that still waits after its last call has not ended, and nothing will call it again.
            return CallResult("unknown" if call.cancelled else "waiting", outcome.error)
        if outcome.status != "succeeded":
            return CallResult(outcome.status, outcome.error)
        return self._succeeded(call, outcome.value, outcome.added)

    async def _was_cancelled(self, run_id: str) -> bool:
        """Asked before a retry, since a renewal or a heartbeat brings news of a cancel only later."""
        try:
            ledger = await self._load(run_id)
        except (FormatError, StoreError):
            return False  # The retry is part of a call that is already recorded as started.
        return ledger is not None and ledger.stopped_as is RunStatus.CANCELLED

    async def _outcome_of(self, call: StepCall, calling: Awaitable[Outcome]) -> Outcome:
        try:
            with masking(call.repeats):
                outcome = await calling
        finally:
            if threads := [thread for thread in self._left_running if not thread.done()]:
                await self._threads.watch(call.run_id, threads)
        if outcome.exception and not isinstance(outcome.exception, Waiting):
            self.exceptions[call.step_id] = outcome.exception
        return outcome

    def _succeeded(self, call: StepCall, value: object, added: Mapping[str, object]) -> CallResult:
        tool = self._tools[call.action]
        result = stored_form(value, tool, self._limit)
        self.values[call.step_id] = value
        if result.unstored:
            logger.warning("The result of %s was not stored: %s", tool.name, result.unstored)
        elif isinstance(value, list | dict):
            # Later steps may change the live value, so an equal copy is better.
            with suppress(Exception):
                if (recorded := tool.load_result(result.data)) == value:
                    self.values[call.step_id] = recorded
        context = self._changed_in_place(call, tool)
        for key, member in added.items():
            self._added[str(key)] = member
            context[str(key)] = ContextEntry.of(stored_form(member, None, self._limit), call.step_id)
        if tool.context_key:
            self._added[tool.context_key] = value
            context[tool.context_key] = ContextEntry.of(result, call.step_id, tool.name)
        return CallResult("succeeded", None, result, context)

    def _changed_in_place(self, call: StepCall, tool: Tool) -> dict[str, ContextEntry]:
        """A step may append to a list that it found in the context, and a restart must not lose that."""
        changed = {}
        for key, entry in call.context.items():
            if key in self._added and (tool.takes_whole_context or key in tool.context_needs):
                typed_by = self._typed_by(key, entry)
                value = stored_form(self._added[key], typed_by, self._limit)
                now = ContextEntry.of(value, call.step_id, typed_by.name if typed_by else None)
                if (now.data, now.unstored) != (entry.data, entry.unstored):
                    changed[key] = now
        return changed

    async def undo(self, call: StepCall) -> CallResult:
        tool, known = self._tools.get(call.action), call.step_id in self.values
        # The checks at the start of a run do not cover an undo that follows a failure.
        if tool is None or tool.fingerprint != call.fingerprint:
            return CallResult("failed", f"{call.action} has changed or gone since it ran.")
        if tool.undo is None:
            return CallResult("failed", f"{tool.name} has no undo.")
        if call.unstored and not known and tool.callbacks["undo"].arguments.get("result") is EMPTY:
            return CallResult("failed", f"Its undo needs its result, which was not stored: {call.unstored}")
        undoing = self._runtime.undo(
            tool,
            to_data(call.args),
            self.values[call.step_id] if known else tool.load_result(call.result),
            self.context(call.context),
            run_id=call.run_id,
            step_id=call.step_id,
            idempotency_key=digest(call.run_id, call.step_id, "undo"),
            undoing=digest(call.run_id, call.step_id),
            left_running=self._left_running.append,
        )
        outcome = await self._outcome_of(call, undoing)
        return CallResult(outcome.status, outcome.error)
