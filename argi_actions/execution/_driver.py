"""The loop that takes a run as far as it can go. Each engine supplies a `Host`, and all share the rules."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Protocol

from argi_actions._json import Inexact
from argi_actions.execution import _progress as progress
from argi_actions.execution._entries import ABSENT, Arguments
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._messages import CallResult, CheckResult, StepCall
from argi_actions.execution._scheduler import AskUpfront, Move, StartCall, StartUndo, next_moves
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.plans._steps import CallStep, parent_id, trees_of

Change = Callable[[Ledger, float], object]


class Host(Protocol):
    """What an engine gives the driver: a ledger whose lease it holds, a clock, and the tools."""

    ledger: Ledger
    #: Set by the host when someone else has changed the ledger.
    wake: asyncio.Event

    def now(self) -> float: ...

    def record(self, change: Change) -> None:
        """Call `change(ledger, now)`. It becomes durable with the next `save`."""

    async def save(self) -> None:
        """Make the changes durable. Afterwards, `ledger` also has what others decided meanwhile."""

    async def check(self, call: StepCall) -> CheckResult: ...

    async def call(self, call: StepCall) -> CallResult:
        """Make a call that was checked, and recorded as started."""

    async def undo(self, call: StepCall) -> CallResult: ...

    def warn_of_cancellation(self) -> None:
        """Let the running writes know, through `context.cancelled`."""


def step_call(ledger: Ledger, step_id: str, args: Arguments) -> StepCall:
    step, entry = ledger.call_of(step_id), ledger.step(step_id)
    asked = [ledger.approvals[key] for key in ledger.approval_ids(step_id)]
    # A step that once needed approval always does, unless its approver's own edit took the need away.
    ask = any(
        each.status != "approved" or each.edited_args is None or each.fingerprint != step.fingerprint
        for each in asked
    )
    return StepCall(
        ledger.run_id,
        step_id,
        step.action,
        step.fingerprint,
        args,
        ledger.context,
        again=entry.again,
        result=None if entry.data is ABSENT else entry.data,
        unstored=entry.unstored,
        verbatim=_from_results(ledger, step) if ledger.traits[step.id].uses else {},
        ask=ask,
        waited=entry.paused,
        cancelled=entry.paused and ledger.head.stop is not None,
        cap_roles=entry.cap_roles,
        spent=ledger.spent_besides(step_id),
        trial=ledger.head.not_before is not None,
        created_at=ledger.head.created_at,
        edits=_edits_of(ledger, step_id) if entry.edited_args is not None else 0,
        group=ledger.head.group,
        caps=ledger.head.caps,
        repeats=ledger.repeated_in(step_id, args),
    )


def _edits_of(ledger: Ledger, step_id: str) -> int:
    return sum(e.step_id == step_id and e.edited_args is not None for e in ledger.approvals.values())


def _from_results(ledger: Ledger, step: CallStep) -> dict[str, list[Inexact]]:
    """Each argument that is made from results, with the inexact parts of those results."""
    return {
        name: [part for step_id in used for part in ledger.inexact.get(step_id, ())]
        for name in step.args
        if (used := trees_of(step).steps_behind(name))
    }


class Driver:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._running: dict[str, asyncio.Task[CallResult]] = {}
        #: Recorded as started, and to be called once that is durable.
        self._starting: list[
            tuple[StepCall, Callable[[StepCall], Coroutine[object, object, CallResult]]]
        ] = []
        self._interrupted = False

    async def drive(self) -> None:
        """Go on until the run ends or waits. One save holds a step's result and the start of the next."""
        host = self._host
        try:
            while host.ledger.head.lease:
                host.wake.clear()
                self._collect()
                moves = next_moves(host.ledger, host.now())
                for move in moves:
                    await self._make(move)
                if moves and not self._starting:
                    continue
                if not moves and not self._running:
                    host.record(progress.release)
                await host.save()
                alone = any(host.ledger.traits[parent_id(call.step_id)].alone for call, _ in self._starting)
                self._launch()
                self._pass_on_cancellation()
                if self._running and (alone or not moves):
                    await host.wake.wait()
        except BaseException:
            self._collect()
            for call, _ in self._starting:
                self._take_back(call.step_id)
            for task in self._running.values():
                task.cancel()
            raise

    async def _make(self, move: Move) -> None:
        host = self._host
        match move:
            case StartCall(step_id, args):
                call = step_call(host.ledger, step_id, args)
                checked = await host.check(call)
                host.record(lambda ledger, now: progress.begin(ledger, call, checked, now))
                self._starting.append((call, host.call))
            case StartUndo(step_id):
                host.record(lambda ledger, now: progress.begin_undo(ledger, step_id, now))
                call = step_call(host.ledger, step_id, host.ledger.step(step_id).args or {})
                self._starting.append((call, host.undo))
            case _:
                for known in move.calls.items() if isinstance(move, AskUpfront) else ():
                    await self._ask_early(step_call(host.ledger, *known))
                host.record(lambda ledger, now: progress.record_move(ledger, move, now))

    async def _ask_early(self, call: StepCall) -> None:
        """A call that fails its check now may depend on earlier steps, so it is checked again when it is due."""
        if self._host.ledger.step(call.step_id).status is StepStatus.PENDING:
            checked = await self._host.check(call)
            self._host.record(lambda ledger, now: progress.ask_if_needed(ledger, call, checked, now))

    def _take_back(self, step_id: str) -> None:
        self._host.record(lambda ledger, _: progress.never_called(ledger, step_id))

    def _launch(self) -> None:
        for call, make in self._starting:
            if self._host.ledger.step(call.step_id).current.status is StepStatus.RUNNING:
                task = self._running[call.step_id] = asyncio.create_task(make(call))
                task.add_done_callback(lambda _: self._host.wake.set())
        self._starting.clear()

    def _collect(self) -> None:
        for step_id in [step_id for step_id, task in self._running.items() if task.done()]:
            self._end(step_id, self._running.pop(step_id))

    def _end(self, step_id: str, task: asyncio.Task[CallResult]) -> None:
        if not task.cancelled():
            ended = task.result()
        elif self._interrupted or self._host.ledger.call_of(step_id).writes:
            ended = CallResult("unknown", "It was interrupted before it gave a result.")
        else:
            ended = CallResult("failed", "It cancelled itself.")
        self._host.record(lambda ledger, now: progress.end(ledger, step_id, ended, now))

    def _pass_on_cancellation(self) -> None:
        """Reads are interrupted. A write is only told, since interrupting it would leave it in doubt."""
        ledger = self._host.ledger
        cancelled = ledger.stopped_as is RunStatus.CANCELLED
        if cancelled and not ledger.head.undoing and not self._interrupted:
            self._interrupted = True
            self._host.warn_of_cancellation()
            for step_id, task in self._running.items():
                if not ledger.call_of(step_id).writes and not ledger.step(step_id).paused:
                    task.cancel()
