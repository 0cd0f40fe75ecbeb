"""How a call on a run is carried out: load the ledger, apply a command, go on, and try again after a race."""

import dataclasses
import functools
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from argi_actions._options import require_name
from argi_actions.errors import Conflict, NotFound, StoreError
from argi_actions.execution import _checks as checks
from argi_actions.execution import _commands as commands
from argi_actions.execution import _progress as progress
from argi_actions.execution._commands import (
    Approve,
    Cancel,
    Command,
    Reapprove,
    Reject,
    Resolve,
    Resume,
    Start,
    Undo,
)
from argi_actions.execution._entries import Account, Settings
from argi_actions.execution._gate import Gate, SignedInName
from argi_actions.execution._inline import UNNAMED_YES, LoadedRun, ask_inline
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._results import ExecutionResult
from argi_actions.execution._scheduler import next_moves
from argi_actions.execution._status import Raced, Refused, StepStatus, Unfit
from argi_actions.execution._threads import RunningThreads
from argi_actions.execution._views import RunView
from argi_actions.execution._worker import ContextFor, Worker, context_of
from argi_actions.language._text import translate
from argi_actions.plans import Limits
from argi_actions.tools import Decision, Tool
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._events import Listener, listen
from argi_actions.tools._ownership import Caller
from argi_actions.tools._policy import Approver
from argi_actions.tools._runtime import ToolRuntime
from argi_actions.tools._scoping import Scope
from argi_actions.tools._tracing import span

if TYPE_CHECKING:
    from argi_actions.execution._caps_keeper import CapKeeper

logger = logging.getLogger("argi_actions")

_PAUSED_RUNS_KEPT = 16

#: One try at a call. It may raise `Raced`.
_Attempt = Callable[[], Awaitable[LoadedRun]]


class Engine(ABC):
    """The private half of `Executor`, which sets these attributes. A subclass says how a ledger is kept."""

    context_for: ContextFor | None
    limits: Limits
    _tools: dict[str, Tool]
    _runtime: ToolRuntime
    _scope: Scope | None
    _threads: RunningThreads
    _approver: Approver | None
    _gate: Gate
    _caps: "CapKeeper | None"
    _on_event: Listener | None
    _settings: Settings
    _paused: dict[str, LoadedRun]
    _paused_lock: threading.Lock

    @abstractmethod
    async def _load(self, run_id: str) -> Ledger | None:
        """A private copy of the run's ledger."""

    @abstractmethod
    async def _submit(self, ledger: Ledger, command: Command | None, worker: Worker | None) -> Ledger:
        """Record a new run, or a command that `ledger` already shows. With a worker, go on. Or raise `Raced`."""

    async def _save_expiry(self, ledger: Ledger) -> None:  # noqa: B027
        """Record an expiry that a read has found, where the engine has no timer that does so."""

    async def _was_pruned(self, run_id: str) -> bool:
        return False

    async def _start_if_due(self, ledger: Ledger, context: Context, now: float) -> None:  # noqa: B027
        """Apply the `_verdict` on a scheduled run whose time has come, where no timer does so."""

    async def _verdict(self, ledger: Ledger, context: Context) -> Start:
        """Check a scheduled run again, as if it were new."""
        try:
            checks.check_tools(ledger, self._tools, self.limits)
            worker = await self._checked_worker(ledger, context)
            return Start(cap_roles=await self._admit(ledger, worker))
        except Unfit as refusal:
            return Start(unfit=str(refusal))
        except Refused as refusal:
            return Start(error=str(refusal))

    async def _admit(
        self, ledger: Ledger, worker: Worker, reserve: bool = True
    ) -> dict[str, tuple[str, ...]]:
        """Hold a run's known amounts to the caps. Gives the roles that must approve calls which pass one."""
        if self._caps is None:
            return {}
        return await self._caps.admit(ledger, worker.context(ledger.context), reserve=reserve)

    def _caps_on(self, ledger: Ledger) -> tuple[str, ...]:
        """The names of this executor's caps that may count the run's calls."""
        return self._caps.names_on({step.action for step in ledger.calls.values()}) if self._caps else ()

    async def _settle(self, ledger: Ledger) -> None:
        """Give back the room that the run no longer needs under the caps."""
        if self._caps:
            try:
                await self._caps.settle(ledger)
            except StoreError as error:
                logger.warning("The run %r keeps its room under the caps for now. %s", ledger.run_id, error)

    async def _find(self, run_id: str, context: Context) -> Ledger:
        caller, ledger = Caller.of(context), await self._load(require_name("run_id", run_id))
        if ledger is None or not caller.sees(ledger):
            raise NotFound(f"There is no run {run_id!r}. Check the id, the store and the owner.")
        return ledger

    async def _read(self, ledger: Ledger) -> ExecutionResult:
        now = time.time()  # One moment for both, or a run could be shown as expired and not be stored so.
        progress.expire(ledger, now)
        if ledger.changed and not ledger.head.lease:
            # The next read tries again, so a failure here need not fail this one.
            with listen(self._on_event), suppress(Raced, StoreError):
                await self._save_expiry(ledger)
                await self._settle(ledger)
        return self._view(LoadedRun(ledger), now)

    def _view(self, run: LoadedRun, now: float | None = None) -> ExecutionResult:
        now = now or time.time()
        progress.expire(run.ledger, now)
        return RunView(run.ledger, self._tools, run.worker, run.approvals_shown).result(now, run.problem)

    async def _worker(self, owner: str | None, account: Account, context: Context) -> Worker:
        own = await context_of(owner, context, self.context_for, account)
        if self._scope:
            own._scope = self._scope
        return Worker(self._tools, self._runtime, self._threads, self.limits, own, self._caps, self._load)

    async def _checked_worker(self, ledger: Ledger, context: Context, approved: str | None = None) -> Worker:
        worker = await self._worker(ledger.owner, ledger.account, context)
        # A stopped run spends nothing more, but its undo must give room back.
        if (ledger.head.undoing or not ledger.head.stop) and (
            problem := worker.lacking_cap(ledger.head.caps)
        ):
            raise Unfit(problem)
        await checks.check_ahead(ledger, self._tools, self._runtime, worker.context(ledger.context), approved)
        return worker

    async def _call(self, run_id: str, context: Context, attempt: _Attempt) -> ExecutionResult:
        with listen(self._on_event), span("invoke_workflow", attributes={"argi.run.id": run_id}) as current:
            try:
                run = await _until_not_raced(attempt)
            except Refused as refusal:
                reason, locale = str(refusal), as_context(context).locale
                result = ExecutionResult.refused(run_id, translate(reason, locale) if locale else reason)
            else:
                if run.went_on and self._approver:
                    decide = functools.partial(self._take_answer, context)
                    run = await ask_inline(self._approver, run, decide, self._tools, as_context(context))
                await self._settle(run.ledger)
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
        self, run_id: str, by: str | None, context: Context, make: Callable[[Ledger, str | None], Command]
    ) -> ExecutionResult:
        """`make(ledger, person)` gives the command."""
        person = str(by) if by else as_context(context).owner
        asking = by if isinstance(by, SignedInName) else person

        async def attempt() -> LoadedRun:
            ledger = await self._find(run_id, context)
            command = make(ledger, person)
            if asking:
                command = await self._gate.permit(asking, command, ledger)
            if isinstance(command, Reapprove) and command.added:
                worker = await self._worker(ledger.owner, ledger.account, context)
                await self._gate.check_additions(command, worker.context(ledger.context))
            return await self._apply(LoadedRun(ledger), command, context)

        return await self._call(run_id, context, attempt)

    async def _apply(
        self, run: LoadedRun, command: Command, context: Context, resume: bool = True
    ) -> LoadedRun:
        """Record a command, and take the run as far as it can then go. Every command comes through here."""
        ledger, worker, now = run.ledger, None, time.time()
        had_doubt = ledger.having(StepStatus.IN_DOUBT, StepStatus.RUNNING)
        goes_on = commands.apply(ledger, command, now) and resume
        if self._caps and isinstance(command, Undo):
            await self._caps.before_undo(ledger)
        if goes_on and ledger.head.not_before is not None:
            await self._start_if_due(ledger, context, now)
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
            reason = decision.reason and ledger.masker().text(str(decision.reason))
            return await self._apply(run, Reject(approval_id, str(by), reason), context)
        # A plain True answers for each role in turn, unless the action itself asks for several people.
        tool = self._tools.get(entry.action)
        if decision is not UNNAMED_YES or (tool and isinstance(tool.approval, tuple)):
            self._gate.require_new_person(by, ledger, [approval_id])
        edited = None
        if decision.args:
            worker = await self._worker(ledger.owner, ledger.account, context)
            edited = await self._gate.check_edit(decision, ledger, approval_id, worker)
        return await self._apply(run, Approve(approval_id, str(by), edited), context, resume)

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


async def _until_not_raced(attempt: _Attempt) -> LoadedRun:
    # This ends: each lost race means that someone else moved the run on, and a run has only so many moves.
    while True:
        with suppress(Raced):
            return await attempt()
