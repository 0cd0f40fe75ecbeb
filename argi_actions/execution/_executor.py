"""`Executor`: every call on a run, written once. An engine says only how a ledger is kept and driven."""

import functools
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

from argi_actions._options import Duration, as_list, require_count, require_name, seconds, takes_arguments
from argi_actions._sync import sync_form
from argi_actions.errors import UsageError
from argi_actions.execution import _checks as checks
from argi_actions.execution import _commands as commands
from argi_actions.execution import _search as search
from argi_actions.execution._approvers import deciding_context
from argi_actions.execution._caps import Cap
from argi_actions.execution._commands import ApproveAll, Cancel, Resolve, Resume, Undo
from argi_actions.execution._engine import Engine
from argi_actions.execution._entries import Origin, ResolvedAs, Settings
from argi_actions.execution._gate import CanApprove, CanManage, Gate
from argi_actions.execution._inline import LoadedRun
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._notices import Notify
from argi_actions.execution._results import ExecutionResult
from argi_actions.execution._starting import new_ledger, origin_of, start_run
from argi_actions.execution._status import Raced, RunStatus, read_statuses
from argi_actions.execution._threads import RunningThreads
from argi_actions.execution._worker import ContextFor
from argi_actions.plans import Limits, Plan
from argi_actions.storage import MemoryStore, Query, Store
from argi_actions.storage._store import require_store
from argi_actions.tools import Decision
from argi_actions.tools._callback import Callback
from argi_actions.tools._context import Context
from argi_actions.tools._events import Listener
from argi_actions.tools._ownership import Caller
from argi_actions.tools._policy import Approver, Policy
from argi_actions.tools._registry import as_registry
from argi_actions.tools._runtime import ToolRuntime
from argi_actions.tools._scoping import Scope, checked_scope

# A run is listed under the status that it was last written with, and time alone can change that.
_WRITTEN_AS = {RunStatus.STALLED: RunStatus.RUNNING, RunStatus.EXPIRED: RunStatus.AWAITING_APPROVAL}
#: What each of the app's functions is called with.
_HOOKS = {
    "approver": ("approval",),
    "can_approve": ("approval", "by"),
    "can_manage": ("run", "command", "by"),
    "notify": ("notice",),
}


class Executor(Engine):
    """Runs plans. One executor can serve many threads and tasks.

    Each call takes a `context`: its values go to the actions, and its owner reaches only their own runs.
    `by` names the person who gives a command. Where it is optional, it defaults to the context's owner.

    Args:
        actions: The actions that plans may call.
        store: Where runs are kept. The default is in memory.
        policy: `policy(tool, args, context)` allows a call, denies it, or asks for approval.
        approver: `approver(approval)` decides inline. Without one, a run pauses for approval.
        can_approve: `can_approve(approval, by)` says who may approve or reject a call, or retry it.
        can_manage: `can_manage(run, command, by)` says who may "cancel", "undo", "resolve", "resume" and
            "reapprove". Without it, only those who may approve a write may undo it.
        context_for: `context_for(owner)` rebuilds the context when a run goes on. It may take `tenant` too.
        scope: `scope(context)` is entered around each call of an action or its callbacks, and left before
            the result is recorded. The dict that it yields is added to that call's context.
        validators: As a planner's. An approver's edit must pass them.
        caps: Each `Cap` bounds an amount or a number of calls, for a run or over time.
        notify: `notify(notice)` is told, at least once, of whatever needs a person.
        self_approval: False keeps a run's owner from approving it. It knows them by `by`, which must be
            their owner id, or the `name` of their `User`.
        approval_ttl: How long an approval stays open. The default is for ever.
        ask_upfront: Ask for every approval whose arguments are known before the first step runs, and for
            all the items of a loop once they are known.
        undo_on_failure: Undo the finished writes when a step fails.
        concurrency: How many reads of one run go at once.
        limits: The largest plan, edit and result that are accepted.
        on_event: Called with each `Event` of this executor's calls.
    """

    def __init__(
        self,
        actions: Any,
        *,
        store: Store | None = None,
        policy: Policy | None = None,
        approver: Approver | None = None,
        can_approve: CanApprove | None = None,
        can_manage: CanManage | None = None,
        context_for: ContextFor | None = None,
        scope: Scope | None = None,
        validators: Iterable[Callable[..., object]] = (),
        caps: Iterable[Cap] = (),
        notify: Notify | None = None,
        self_approval: bool = True,
        approval_ttl: Duration | None = None,
        ask_upfront: bool = False,
        undo_on_failure: bool = False,
        concurrency: int = 16,
        limits: Limits | None = None,
        on_event: Listener | None = None,
    ) -> None:
        if store is not None:
            require_store(store)
        if not isinstance(limits, Limits | None):
            raise UsageError(
                f"limits must be a Limits, such as Limits(steps=3), not {type(limits).__name__}."
            )
        if not isinstance(self_approval, bool):
            raise UsageError(f"self_approval must be True or False, not {self_approval!r}.")
        validators = as_list(validators)
        hooks = {"policy": policy, "approver": approver, "context_for": context_for, "notify": notify}
        rules = {"can_approve": can_approve, "can_manage": can_manage}
        for name, hook in (*hooks.items(), *rules.items(), *(("Each of validators", v) for v in validators)):
            if hook is not None and not callable(hook):
                raise UsageError(f"{name} must be a function, not {type(hook).__name__}.")
            if hook is not None and (given := _HOOKS.get(name)) and not takes_arguments(hook, len(given)):
                raise UsageError(f"{name} must be a function of ({', '.join(given)}).")
        self.registry = as_registry(actions)
        self.store = MemoryStore() if store is None else store
        self.context_for = context_for
        self.limits = limits or Limits()
        self._tools = {tool.name: tool for tool in self.registry}
        self._runtime = ToolRuntime(policy)
        self._scope = checked_scope(scope)
        self._threads = RunningThreads(self.store)
        self._approver = approver
        callbacks = [
            Callback(each, "A validator", offered=("plan", "request", "typed_args")) for each in validators
        ]
        self._gate = Gate(self._tools, self.limits, can_approve, can_manage, callbacks, self_approval)
        caps = as_list(caps)
        self._caps = None
        if caps:
            # Imported here, so that an app without caps does not load them.
            from argi_actions.execution._caps_keeper import CapKeeper

            self._caps = CapKeeper(caps, self._tools, self.store, self._load)
        self._on_event = on_event
        self._notify = notify
        self._settings = Settings(
            approval_ttl=None if approval_ttl is None else seconds("approval_ttl", approval_ttl),
            ask_upfront=bool(ask_upfront),
            undo_on_failure=bool(undo_on_failure),
            concurrency=require_count("concurrency", concurrency),
            items=self.limits.items,
            self_approval=self_approval,
            notify=notify is not None,
            ask_for_loops=bool(ask_upfront),
        )
        # The latest runs that paused for approval, so that an approval need not read a long run again.
        # One that is out of date does no harm: the store refuses its write.
        self._paused: dict[str, LoadedRun] = {}
        self._paused_lock = threading.Lock()

    @property
    def policy(self) -> Policy | None:
        """The policy that every call of this executor must pass."""
        return self._runtime.policy

    @property
    def can_approve(self) -> CanApprove | None:
        """The rule for who may decide an approval."""
        return self._gate.can_approve

    @can_approve.setter
    def can_approve(self, rule: CanApprove | None) -> None:
        self._gate.can_approve = rule

    @property
    def can_manage(self) -> CanManage | None:
        """The rule for who may give the other commands."""
        return self._gate.can_manage

    @abstractmethod
    async def _list(self, query: Query, limit: int, after: str | None) -> list[Ledger]:
        """The readable runs that may match, by the status that they were last written with. The newest first."""

    async def aexecute(
        self,
        plan: Plan,
        *,
        run_id: str | None = None,
        context: Context = None,
        working: Mapping[str, Any] | None = None,
        not_before: datetime | None = None,
        request: str | None = None,
        session_id: str | None = None,
    ) -> ExecutionResult:
        """Run a READY plan, once: the same `run_id` gives the recorded result. It defaults to the plan's id.

        `working` holds JSON context values that steps may replace. Unlike `context`, they are stored.
        With `not_before`, the run waits for that time, and is then checked again. `request` and `session_id`
        are for the history. The request's words default to the plan's.

        The same `run_id` with another plan is refused, and so is the id of a pruned run.

        A `not_before` with no time zone is in the context's. If the policy, the choices or a cap forbid the
        run when it is due, it fails and no step runs. If its action has changed, or its context cannot be
        built, it stays `WAITING` and is tried again at most 15 minutes apart. Its approvals are asked for
        when it is due, unless the executor has `ask_upfront`.
        """
        if not isinstance(plan, Plan):
            raise UsageError(f"execute takes a Plan, not {type(plan).__name__}. planner.bind() makes one.")
        key = require_name("run_id", plan.id if run_id is None else run_id)
        origin = origin_of(plan.request if request is None else request, session_id, not_before, context)

        return await self._call(key, context, lambda: start_run(self, key, plan, origin, working, context))

    async def aapprove(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        args: Mapping[str, Any] | None = None,
        resume: bool = True,
        context: Context = None,
    ) -> ExecutionResult:
        """Approve, once, and go on. `args` are merged into the proposed arguments, and checked again.

        With `resume` false, the run is left `QUEUED` for a worker.

        Edited arguments must pass validation, the limits, the policy, the validators and `can_approve`. The
        record keeps both versions, and any other role is asked again. The opposite of an earlier decision
        raises `Conflict`.

        Names that differ only in case or in the spaces around them are one person. An approver may pass
        their own context if the run is in their tenant, `by` is their name, the approval has a role, and
        `can_approve` allows it. The run still goes on as its owner.
        """
        decision = Decision(True, require_name("by", by), args)
        context = await deciding_context(self, run_id, [approval_id], by, context)
        kept = self._paused.pop(require_name("run_id", run_id), None)
        decide = functools.partial(self._decide, run_id, approval_id, decision, context, resume)
        return await self._call(run_id, context, lambda: decide(kept))

    async def aapprove_all(
        self,
        run_id: str,
        approval_ids: Iterable[str],
        *,
        by: str,
        resume: bool = True,
        context: Context = None,
    ) -> ExecutionResult:
        """Approve all of these, or none, and go on. Give the ids that the person saw: no other is approved.

        With `resume` false, the run is left `QUEUED` for a worker.
        """
        require_name("by", by)
        listed = isinstance(approval_ids, Iterable) and not isinstance(approval_ids, str)
        ids = tuple(approval_ids) if listed else ()
        if not ids or not all(isinstance(each, str) for each in ids):
            raise UsageError("approval_ids must list at least one id, such as [a.id for a in run.approvals].")
        context = await deciding_context(self, run_id, ids, by, context)

        async def attempt() -> LoadedRun:
            ledger = await self._find(run_id, context)
            for each in ids:
                entry = commands.find_approval(ledger, each)
                await self._gate.require_approver(by, f"approve {entry.step_id}", ledger, each, entry)
            self._gate.require_new_person(by, ledger, ids)
            return await self._apply(LoadedRun(ledger), ApproveAll(ids, str(by)), context, resume)

        return await self._call(run_id, context, attempt)

    async def areject(
        self, run_id: str, approval_id: str, *, by: str, reason: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Reject, which is final, and stops whatever has not started. `reason` is shown to the user."""
        decision = Decision(False, require_name("by", by), reason=reason)
        context = await deciding_context(self, run_id, [approval_id], by, context)
        return await self._call(run_id, context, lambda: self._decide(run_id, approval_id, decision, context))

    async def aresume(
        self, run_id: str, *, by: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Go on with a queued, stalled or waiting run. A write in doubt is called again only if idempotent."""
        return await self._command(run_id, by, context, lambda _, person: Resume(by=person, asked=True))

    async def acancel(
        self, run_id: str, *, by: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Start nothing more, for good. A write that is under way finishes, and is recorded."""
        return await self._command(run_id, by, context, lambda _, person: Cancel(person))

    async def aundo(self, run_id: str, *, by: str | None = None, context: Context = None) -> ExecutionResult:
        """Compensate the finished writes in reverse order. A second call tries those that failed again.

        An undo is recorded and resumed like any write. If a write has no `undo`, or its undo fails, the
        status is `FAILED` and `not_undone` lists what is left. The policy does not apply. A run whose tools
        have changed needs `reapprove` first.
        """
        return await self._command(run_id, by, context, lambda _, person: Undo(person))

    async def areapprove(
        self,
        run_id: str,
        *,
        by: str | None = None,
        args: Mapping[str, Mapping[str, Any]] | None = None,
        context: Context = None,
    ) -> ExecutionResult:
        """Bind the run to tools or caps that have changed, or revive one that expired, and ask again.

        `args` gives each step the arguments that its tool now requires, as in `{"s1": {"reason": "late"}}`.

        They cannot replace a value that was planned. A run that passes an argument which its action no longer
        takes can only be cancelled.
        """
        return await self._command(
            run_id,
            by,
            context,
            lambda run, person: checks.reapproval(
                run, self._tools, self.limits, self._caps_on(run), person, args
            ),
        )

    async def aresolve(
        self,
        run_id: str,
        step_id: str,
        *,
        outcome: ResolvedAs,
        by: str,
        value: object = None,
        attempt: int | None = None,
        context: Context = None,
    ) -> ExecutionResult:
        """Settle a step in doubt, and go on. `value` is its result, if it succeeded.

        `attempt` is the `StepResult.attempt` that the person saw. With it, a repeated request does nothing.
        A step that was already retried needs it for another retry.

        `value` must fit the action's return type, and may be left out if no later step uses it. A retry of an
        approved step needs someone who may approve it, and counts as one role's approval. If a plain function
        that timed out is still running, this waits up to ten seconds for it, and is then refused.
        """
        if outcome not in get_args(ResolvedAs):
            raise UsageError(f'outcome must be "succeeded", "failed" or "retry", not {outcome!r}.')
        require_name("by", by)
        if attempt is not None:
            require_count("attempt", attempt, least=0)

        def make(ledger: Ledger, _: object) -> Resolve:
            nonlocal attempt
            command = checks.resolution(
                ledger, step_id, outcome, str(by), value, attempt, self._tools, self.limits
            )
            # If this call loses a race, it must not settle the attempt that the winner started.
            attempt = command.attempt
            return command

        return await self._command(run_id, by, context, make)

    async def aget(self, run_id: str, *, context: Context = None) -> ExecutionResult:
        """The run as it stands. Raises `NotFound`, also for another owner's run."""
        return await self._read(await self._find(run_id, context))

    async def aruns(
        self,
        *,
        status: RunStatus | str | Sequence[RunStatus | str] | None = None,
        owner: str | None = None,
        tenant: str | None = None,
        action: str | None = None,
        text: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        limit: int = 100,
        after: str | None = None,
        context: Context = None,
    ) -> list[ExecutionResult]:
        """Up to `limit` runs that match every filter, the newest first. An unreadable run is logged and left out.

        Args:
            status: One status, or several.
            owner: Whose runs.
            tenant: Whose tenant's runs.
            action: The name of an action in the plan.
            text: Whole words, in any order and case, that are all in the request or in the arguments.
                If the run's id is a plan's or a UUID, its first 8 characters count as a word.
            since: The earliest time at which the run was created. A duration means that long ago.
            until: The time before which it was created.
            limit: The size of a page.
            after: For the next page: the last run id of this one.
            context: An owner or a tenant in it bounds what is found.
        """
        wanted, caller = read_statuses(status), Caller.of(context)
        owner, tenant = caller.owner if owner is None else owner, caller.tenant if tenant is None else tenant
        if caller.owner not in (None, owner) or caller.tenant not in (None, tenant):
            return []
        written = {str(s) for each in wanted or () for s in (each, _WRITTEN_AS.get(each, each))}
        query = search.query_of(sorted(written) or None, owner, tenant, action, text, since, until)
        found: list[ExecutionResult] = []
        while True:
            page = await self._list(query, limit, after)
            matching = (x for x in page if search.matches(query, x.tenant, x.head.created_at, x.terms))
            runs = [await self._read(each) for each in matching if caller.sees(each)]
            found += [run for run in runs if wanted is None or run.status in wanted]
            if len(found) >= limit or len(page) < limit:
                return found[:limit]
            after = page[-1].run_id

    async def asweep(self, *, context: Context = None) -> list[ExecutionResult]:
        """Start what is due, resume what stalled, expire approvals and deliver notices. Any number may run at once.

        It gives the runs that were due, as they now stand. Temporal's own timers do all this, so there it
        does nothing. A run goes on with the values of `context` if there is no `context_for`.
        """
        return []

    execute = sync_form(aexecute)
    approve = sync_form(aapprove)
    approve_all = sync_form(aapprove_all)
    reject = sync_form(areject)
    resume = sync_form(aresume)
    cancel = sync_form(acancel)
    undo = sync_form(aundo)
    reapprove = sync_form(areapprove)
    resolve = sync_form(aresolve)
    get = sync_form(aget)
    runs = sync_form(aruns)
    sweep = sync_form(asweep)

    # For conversations and agents.

    async def _resume(self, run_id: str, context: Context, paused: Sequence[str] = ()) -> ExecutionResult:
        """Go on for the library itself, so `can_manage` is not asked. `Resume` describes `paused`."""

        async def attempt() -> LoadedRun:
            run = LoadedRun(await self._find(run_id, context))
            return await self._apply(run, Resume(tuple(paused)), context)

        return await self._call(run_id, context, attempt)

    async def _cancel_before_start(
        self, plan: Plan, *, run_id: str | None = None, by: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Cancel a plan's run. If it has not been stored yet, store it as cancelled, so that it never starts."""
        key = run_id or plan.id
        if await self._load(key) is None and not await self._was_pruned(key):
            ledger = new_ledger(self, key, context, plan, plan, Origin(plan.request))
            commands.apply(ledger, Cancel(by), time.time())
            with suppress(Raced):
                return self._view(LoadedRun(await self._submit(ledger, None, None)))
        return await self.acancel(key, by=by, context=context)

    def _adopt_validators(self, validators: Sequence[Callback]) -> None:
        """Hold approvers' edits to a planner's validators too."""
        known = [each.function for each in self._gate.validators]
        self._gate.validators += [each for each in validators if each.function not in known]


def require_executor(given: object) -> None:
    if not isinstance(given, Executor):
        raise UsageError(f"executor must be a PlanExecutor or another Executor, not {type(given).__name__}.")
