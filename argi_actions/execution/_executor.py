"""`Executor`: every call on a run, written once. An engine says only how a ledger is kept and driven."""

import dataclasses
import functools
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args

from argi_actions._json import exact_data
from argi_actions._options import Duration, as_list, require_count, require_name, seconds
from argi_actions._sync import sync_form
from argi_actions.errors import Conflict, NotFound, StoreError, UsageError
from argi_actions.execution import _checks as checks
from argi_actions.execution import _commands as commands
from argi_actions.execution import _progress as progress
from argi_actions.execution._commands import Approve, Cancel, Command, Reject, Resolve, Resume, Undo
from argi_actions.execution._entries import ContextEntry, ResolvedAs, Settings, StoredValue
from argi_actions.execution._gate import CanApprove, CanManage, Gate
from argi_actions.execution._inline import LoadedRun, ask_inline
from argi_actions.execution._ledger import Ledger, content_of
from argi_actions.execution._results import ExecutionResult
from argi_actions.execution._scheduler import next_moves
from argi_actions.execution._status import Raced, Refused, RunStatus, StepStatus, read_statuses
from argi_actions.execution._threads import RunningThreads
from argi_actions.execution._views import RunView
from argi_actions.execution._worker import ContextFor, Worker, context_of
from argi_actions.plans import Limits, Plan
from argi_actions.storage import MemoryStore, Store
from argi_actions.storage._store import require_store
from argi_actions.tools import Decision
from argi_actions.tools._callback import Callback
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._events import Listener, listen
from argi_actions.tools._ownership import Caller
from argi_actions.tools._policy import Approver, Policy
from argi_actions.tools._registry import as_registry
from argi_actions.tools._runtime import ToolRuntime
from argi_actions.tools._tracing import span

# A run is listed under the status that it was last written with, and time alone can change that.
_WRITTEN_AS = {RunStatus.STALLED: RunStatus.RUNNING, RunStatus.EXPIRED: RunStatus.AWAITING_APPROVAL}
_PAUSED_RUNS_KEPT = 16

#: One try at a call. It may raise `Raced`.
_Attempt = Callable[[], Awaitable[LoadedRun]]


class Executor(ABC):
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
        context_for: `context_for(owner)` rebuilds the context when a run goes on.
        validators: As a planner's. An approver's edit must pass them.
        approval_ttl: How long an approval stays open. The default is for ever.
        ask_upfront: Ask for every approval whose arguments are known before the first step runs.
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
        validators: Iterable[Callable[..., object]] = (),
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
        validators = as_list(validators)
        hooks = {"policy": policy, "approver": approver, "context_for": context_for}
        rules = {"can_approve": can_approve, "can_manage": can_manage}
        for name, hook in (*hooks.items(), *rules.items(), *(("Each of validators", v) for v in validators)):
            if hook is not None and not callable(hook):
                raise UsageError(f"{name} must be a function, not {type(hook).__name__}.")
        self.registry = as_registry(actions)
        self.store = MemoryStore() if store is None else store
        self.context_for = context_for
        self.limits = limits or Limits()
        self._tools = {tool.name: tool for tool in self.registry}
        self._runtime = ToolRuntime(policy)
        self._threads = RunningThreads(self.store)
        self._approver = approver
        callbacks = [Callback(each, "A validator", offered=("plan", "request")) for each in validators]
        self._gate = Gate(self._tools, self.limits, can_approve, can_manage, callbacks)
        self._on_event = on_event
        self._settings = Settings(
            approval_ttl=None if approval_ttl is None else seconds("approval_ttl", approval_ttl),
            ask_upfront=bool(ask_upfront),
            undo_on_failure=bool(undo_on_failure),
            concurrency=require_count("concurrency", concurrency),
            items=self.limits.items,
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
    async def _load(self, run_id: str) -> Ledger | None:
        """A private copy of the run's ledger."""

    @abstractmethod
    async def _list(
        self, statuses: Sequence[str] | None, owner: str | None, limit: int, after: str | None
    ) -> list[Ledger]:
        """The readable runs that were last written with one of these statuses, the newest first."""

    @abstractmethod
    async def _submit(self, ledger: Ledger, command: Command | None, worker: Worker | None) -> Ledger:
        """Record a new run, or a command that `ledger` already shows. With a worker, go on. Or raise `Raced`."""

    async def _save_expiry(self, ledger: Ledger) -> None:  # noqa: B027
        """Record an expiry that a read has found, where the engine has no timer that does so."""

    async def _was_pruned(self, run_id: str) -> bool:
        return False

    async def aexecute(
        self,
        plan: Plan,
        *,
        run_id: str | None = None,
        context: Context = None,
        working: Mapping[str, Any] | None = None,
    ) -> ExecutionResult:
        """Run a READY plan, once: the same `run_id` gives the recorded result. It defaults to the plan's id.

        `working` holds JSON context values that steps may replace. Unlike `context`, they are stored.
        """
        if not isinstance(plan, Plan):
            raise UsageError(f"execute takes a Plan, not {type(plan).__name__}. planner.bind() makes one.")
        key, caller = require_name("run_id", plan.id if run_id is None else run_id), Caller.of(context)

        async def start() -> LoadedRun:
            checks.require_ready(plan)
            if recorded := await self._load(key):
                if recorded.head.digest != content_of(plan) or not caller.sees(recorded):
                    raise Refused(f"The run id {key!r} belongs to another plan or owner. Give a new run_id.")
                return LoadedRun(recorded)
            if await self._was_pruned(key):
                raise Refused(
                    f"The run {key!r} has ended, and was pruned. To run it again, give a new run_id."
                )
            for step in plan.calls:
                checks.require_same_tool(step, self._tools, "Plan the request again.")
            ledger = self._new_ledger(key, caller, plan, checks.rebind(plan, self._tools, self.limits))
            if working:
                ledger.add_context({name: _working_entry(name, value) for name, value in working.items()})
            ledger.announce("run_started", plan_id=plan.id)
            worker = await self._checked_worker(ledger, context)
            after = await self._submit(ledger, None, worker)
            return LoadedRun(after, worker, went_on=True, reusable=after is ledger, tools_checked=True)

        return await self._call(key, context, start)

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
        """
        decision = Decision(True, require_name("by", by), args)
        kept = self._paused.pop(require_name("run_id", run_id), None)
        decide = functools.partial(self._decide, run_id, approval_id, decision, context, resume)
        return await self._call(run_id, context, lambda: decide(kept))

    async def areject(
        self, run_id: str, approval_id: str, *, by: str, reason: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Reject, which is final, and stops whatever has not started. `reason` is shown to the user."""
        decision = Decision(False, require_name("by", by), reason=reason)
        return await self._call(run_id, context, lambda: self._decide(run_id, approval_id, decision, context))

    async def aresume(
        self, run_id: str, *, by: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Go on with a queued, stalled or waiting run. A write in doubt is called again only if idempotent."""
        return await self._command(run_id, by, context, lambda _: Resume())

    async def acancel(
        self, run_id: str, *, by: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Start nothing more, for good. A write that is under way finishes, and is recorded."""
        return await self._command(run_id, by, context, lambda _: Cancel(by and str(by)))

    async def aundo(self, run_id: str, *, by: str | None = None, context: Context = None) -> ExecutionResult:
        """Compensate the finished writes in reverse order. A second call tries those that failed again."""
        return await self._command(run_id, by, context, lambda _: Undo(by and str(by)))

    async def areapprove(
        self, run_id: str, *, by: str | None = None, context: Context = None
    ) -> ExecutionResult:
        """Bind the run to tools that have changed, or revive one that expired, and ask again."""
        return await self._command(
            run_id, by, context, lambda ledger: checks.reapproval(ledger, self._tools, self.limits)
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
        """
        if outcome not in get_args(ResolvedAs):
            raise UsageError(f'outcome must be "succeeded", "failed" or "retry", not {outcome!r}.')
        require_name("by", by)
        if attempt is not None:
            require_count("attempt", attempt, least=0)

        def make(ledger: Ledger) -> Resolve:
            nonlocal attempt
            entry, result, added = commands.find_step(ledger, step_id), StoredValue(), {}
            if attempt is None and entry.current.status is StepStatus.IN_DOUBT:
                if outcome == "retry" and entry.current.resolutions:
                    # This may be the first retry's request, delivered twice.
                    raise Refused(
                        f"{step_id} was already retried, and is in doubt again. "
                        f"To call it once more, pass attempt={entry.attempt}."
                    )
                # If this call loses a race, it must not settle the attempt that the winner started.
                attempt = entry.attempt
            if outcome == "succeeded" and entry.undo is None:
                result = checks.resolved_value(ledger, step_id, value, self._tools, self.limits)
                tool = self._tools[ledger.call_of(step_id).action]
                if tool.context_key:
                    added[tool.context_key] = ContextEntry.of(result, step_id, tool.name)
            return Resolve(step_id, outcome, by, result, added, attempt)

        return await self._command(run_id, by, context, make)

    async def aget(self, run_id: str, *, context: Context = None) -> ExecutionResult:
        """The run as it stands. Raises `NotFound`, also for another owner's run."""
        return await self._read(await self._find(run_id, context))

    async def aruns(
        self,
        *,
        status: RunStatus | str | Sequence[RunStatus | str] | None = None,
        owner: str | None = None,
        limit: int = 100,
        after: str | None = None,
        context: Context = None,
    ) -> list[ExecutionResult]:
        """Up to `limit` runs, the newest first. For the next page, give the last run id as `after`.

        `status` and `owner` filter them. A run that cannot be read is logged and left out.
        """
        wanted, caller = read_statuses(status), Caller.of(context).owner
        if None not in (owner, caller) and owner != caller:
            return []
        written = wanted and sorted({str(s) for each in wanted for s in (each, _WRITTEN_AS.get(each, each))})
        found: list[ExecutionResult] = []
        while True:
            page = [
                await self._read(each)
                for each in await self._list(written or None, caller or owner, limit, after)
            ]
            found += [run for run in page if wanted is None or run.status in wanted]
            if len(found) >= limit or len(page) < limit:
                return found[:limit]
            after = page[-1].run_id

    execute = sync_form(aexecute)
    approve = sync_form(aapprove)
    reject = sync_form(areject)
    resume = sync_form(aresume)
    cancel = sync_form(acancel)
    undo = sync_form(aundo)
    reapprove = sync_form(areapprove)
    resolve = sync_form(aresolve)
    get = sync_form(aget)
    runs = sync_form(aruns)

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
            ledger = self._new_ledger(key, Caller.of(context), plan, plan)
            commands.apply(ledger, Cancel(by), time.time())
            with suppress(Raced):
                return self._view(LoadedRun(await self._submit(ledger, None, None)))
        return await self.acancel(key, by=by, context=context)

    def _adopt_validators(self, validators: Sequence[Callback]) -> None:
        """Hold approvers' edits to a planner's validators too."""
        known = [each.function for each in self._gate.validators]
        self._gate.validators += [each for each in validators if each.function not in known]

    # How a call is made.

    def _new_ledger(self, run_id: str, caller: Caller, given: Plan, bound: Plan) -> Ledger:
        ledger = Ledger.new(run_id, caller.owner, content_of(given), self._settings, time.time())
        ledger.set_plan(bound, {s.id: checks.traits_of(s, self._tools.get(s.action)) for s in bound.calls})
        return ledger

    async def _find(self, run_id: str, context: Context) -> Ledger:
        caller, ledger = Caller.of(context), await self._load(require_name("run_id", run_id))
        if ledger is None or not caller.sees(ledger):
            raise NotFound(f"There is no run {run_id!r}. Check the id, the store and the owner.")
        return ledger

    async def _read(self, ledger: Ledger) -> ExecutionResult:
        progress.expire(ledger, time.time())
        if ledger.changed and not ledger.head.lease:
            # The next read tries again, so a failure here need not fail this one.
            with listen(self._on_event), suppress(Raced, StoreError):
                await self._save_expiry(ledger)
        return self._view(LoadedRun(ledger))

    def _view(self, run: LoadedRun) -> ExecutionResult:
        now = time.time()
        progress.expire(run.ledger, now)
        return RunView(run.ledger, self._tools, run.worker, run.approvals_shown).result(now, run.problem)

    async def _worker(self, owner: str | None, context: Context) -> Worker:
        own = await context_of(owner, context, self.context_for)
        return Worker(self._tools, self._runtime, self._threads, self.limits, own)

    async def _checked_worker(self, ledger: Ledger, context: Context, approved: str | None = None) -> Worker:
        worker = await self._worker(ledger.owner, context)
        await checks.check_ahead(ledger, self._tools, self._runtime, worker.context(ledger.context), approved)
        return worker

    async def _call(self, run_id: str, context: Context, attempt: _Attempt) -> ExecutionResult:
        with listen(self._on_event), span("invoke_workflow", attributes={"argi.run.id": run_id}) as current:
            try:
                run = await _until_not_raced(attempt)
            except Refused as refusal:
                result = ExecutionResult.refused(run_id, str(refusal))
            else:
                if run.went_on and self._approver:
                    decide = functools.partial(self._take_answer, context)
                    run = await ask_inline(self._approver, run, decide, self._tools, as_context(context))
                result = self._view(run)
                self._keep_if_paused(run)
            current.set({"argi.run.status": result.status.value})
            return result

    def _keep_if_paused(self, run: LoadedRun) -> None:
        with self._paused_lock:
            self._paused.pop(run.ledger.run_id, None)
            if run.reusable and run.ledger.open_approvals:
                # Without its worker, which holds this caller's context.
                self._paused[run.ledger.run_id] = dataclasses.replace(run, worker=None, problem=None)
            for run_id in list(self._paused)[:-_PAUSED_RUNS_KEPT]:
                self._paused.pop(run_id, None)

    async def _command(
        self, run_id: str, by: str | None, context: Context, make: Callable[[Ledger], Command]
    ) -> ExecutionResult:
        async def attempt() -> LoadedRun:
            ledger = await self._find(run_id, context)
            command = make(ledger)
            if person := by or as_context(context).owner:
                command = await self._gate.permit(person, command, ledger)
            return await self._apply(LoadedRun(ledger), command, context)

        return await self._call(run_id, context, attempt)

    async def _apply(
        self, run: LoadedRun, command: Command, context: Context, resume: bool = True
    ) -> LoadedRun:
        """Record a command, and take the run as far as it can then go. Every command comes through here."""
        ledger, worker, now = run.ledger, None, time.time()
        had_doubt = ledger.having(StepStatus.IN_DOUBT, StepStatus.RUNNING)
        goes_on = commands.apply(ledger, command, now) and resume
        if goes_on and not ledger.head.lease and next_moves(ledger, now):
            if not run.tools_checked:
                checks.check_tools(ledger, self._tools, self.limits)
            approved = ledger.approvals[command.approval_id].action if isinstance(command, Approve) else None
            worker = run.worker or await self._checked_worker(ledger, context, approved)
            ledger.announce("run_resumed")
        elif ledger.changed and not (status := ledger.status(now)).unfinished:
            ledger.announce("run_finished", status=status.value)
        if had_doubt and (worker or (goes_on and isinstance(command, Resolve))):
            await self._threads.wait_for_end(ledger.run_id)
        after = await self._submit(ledger, command, worker) if worker or ledger.changed else ledger
        if isinstance(command, Cancel | Reject) and after.head.stop and after.having(StepStatus.WAITING):
            # The stop is recorded, and stands even if this executor cannot make the waiting steps' last calls.
            with suppress(Refused):
                return await self._apply(LoadedRun(after.copy()), Resume(), context)
        checked = run.tools_checked or worker is not None
        return LoadedRun(after, worker or run.worker, goes_on, after is ledger, checked, run.approvals_shown)

    async def _decide(
        self,
        run_id: str,
        approval_id: str,
        decision: Decision,
        context: Context,
        resume: bool = True,
        kept: LoadedRun | None = None,
    ) -> LoadedRun:
        """Decide on a ledger that was `kept`, if that works, and otherwise on the stored one."""
        if kept and kept.reusable and Caller.of(context).sees(kept.ledger):
            kept.reusable = False
            if isinstance(approval_id, str) and approval_id in kept.ledger.open_approvals:
                with suppress(Raced, Refused):
                    return await self._apply_decision(kept, approval_id, decision, context, resume)
        run = LoadedRun(await self._find(run_id, context))
        return await self._apply_decision(run, approval_id, decision, context, resume)

    async def _apply_decision(
        self, run: LoadedRun, approval_id: str, decision: Decision, context: Context, resume: bool
    ) -> LoadedRun:
        ledger, by = run.ledger, decision.by
        entry = commands.find_approval(ledger, approval_id)
        await self._gate.require_approver(by, "decide this approval", ledger, approval_id, entry)
        if not decision.approved:
            reason = decision.reason and str(decision.reason)
            return await self._apply(run, Reject(approval_id, by, reason), context)
        edited = None
        if decision.args:
            worker = await self._worker(ledger.owner, context)
            edited = await self._gate.check_edit(decision, ledger, approval_id, worker)
        return await self._apply(run, Approve(approval_id, by, edited), context, resume)

    async def _take_answer(
        self, context: Context, run: LoadedRun, approval_id: str, decision: Decision
    ) -> LoadedRun:
        """Apply an inline approver's decision."""
        run_id, problem = run.ledger.run_id, None
        try:
            return await _until_not_raced(
                lambda: self._decide(run_id, approval_id, decision, context, kept=run)
            )
        except Conflict:
            pass  # Someone else decided while the approver was thinking.
        except Refused as refusal:
            problem = str(refusal)
        return LoadedRun(await self._find(run_id, context), run.worker, problem=problem)


def _working_entry(name: str, value: object) -> ContextEntry:
    try:
        return ContextEntry(exact_data(value))
    except ValueError as error:
        raise UsageError(
            f"The working value {name!r} cannot be stored: {error}. Pass it in context=."
        ) from None


async def _until_not_raced(attempt: _Attempt) -> LoadedRun:
    # This ends: each lost race means that someone else moved the run on, and a run has only so many moves.
    while True:
        with suppress(Raced):
            return await attempt()


def require_executor(given: object) -> None:
    if not isinstance(given, Executor):
        raise UsageError(f"executor must be a PlanExecutor or another Executor, not {type(given).__name__}.")
