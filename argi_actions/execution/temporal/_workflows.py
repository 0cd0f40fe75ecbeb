"""One run as a Temporal workflow, whose input is its ledger.

A run is at rest when it has ended or waits for someone. The workflow then continues as new. So such a run
can be read from its first event without a worker, and has almost no history for a later release to replay.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from argi_actions.errors import Conflict, NotFound
from argi_actions.execution import _commands as commands
from argi_actions.execution import _progress as progress
from argi_actions.execution._commands import Cancel, Command, Resume, Start
from argi_actions.execution._driver import Driver
from argi_actions.execution._entries import decode, encode
from argi_actions.execution._scheduler import next_moves
from argi_actions.execution._status import Refused, RunStatus, StepStatus
from argi_actions.execution.temporal import _wire as wire
from argi_actions.execution.temporal._host import CHECK_AGAIN, Pause, WorkflowHost
from argi_actions.execution.temporal._notices import NoticesWorkflow, hand_over

# Two types, so that the server can list the unfinished runs with no search attribute to set up.
UNFINISHED, FINISHED = "argi.run", "argi.finished_run"
_MOST_EVENTS_IN_A_REPLY = 200
_LONGEST_CHECK = timedelta(minutes=2)


# Not sandboxed: it runs none of the app's code, and the ledger's rules read no clock and do no I/O.
@workflow.defn(name=UNFINISHED, sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, state: RawValue) -> None:
        self.ledger = wire.ledger_of(wire.unpack(state))
        self._host = WorkflowHost(self.ledger)
        # Noted here, since a decision can be handled before `run` has begun.
        self._first_version, self._begins_at_rest = self.ledger.version, not self.ledger.head.lease
        self._closing = False

    @workflow.run
    async def run(self, state: RawValue) -> None:
        working = asyncio.create_task(self._work())
        while not working.done():
            try:
                await workflow.wait_condition(working.done)
            except asyncio.CancelledError:
                if workflow.cancellation_reason() is None:  # The worker is only evicting it from its cache.
                    raise
                self._apply(Cancel("Temporal"), go_on=False)
                self._go_on_if(bool(self.ledger.having(StepStatus.WAITING)))
        if working.result():
            kind = RunWorkflow if self.ledger.status(0).unfinished else FinishedRunWorkflow
            workflow.continue_as_new(self._state(), workflow=kind.run, memo=wire.summary_of(self.ledger))

    async def _work(self) -> bool:
        if goes_on := await self._wait_and_drive():
            await hand_over(self.ledger)
        return goes_on

    async def _wait_and_drive(self) -> bool:
        """Wait for a command if the run is at rest, then drive it. False means that `keep_for` is over."""
        ledger = self.ledger
        try:
            if self._begins_at_rest:
                if not await self._wait_for_command():
                    return False
                if ledger.version == self._first_version and ledger.starts_at() is not None:
                    # A run that is going needs a new execution, or readers would take it to be at rest.
                    await self._check_again()
                    return True
                if ledger.head.lease:
                    if workflow.info().workflow_type == FINISHED:
                        return True
                    workflow.upsert_memo(wire.summary_of(ledger))
            await self._drive()
            return True
        finally:
            self._closing = True
            ledger.version += 1

    async def _wait_for_command(self) -> bool:
        ledger = self.ledger
        unfinished = ledger.status(0).unfinished
        ends = [entry.expires_at for entry in ledger.open_approvals.values() if entry.expires_at]
        if (start := ledger.starts_at()) is not None:
            ends = [start]
        if not unfinished:
            ends = [ledger.head.updated_at + wire.settings_of(ledger).keep_for]
        try:
            await workflow.wait_condition(
                lambda: ledger.version != self._first_version,
                timeout=max(min(ends) - workflow.time(), 0.001) if ends else None,
            )
        except TimeoutError:
            if ledger.version == self._first_version:
                progress.expire(ledger, max(min(ends), workflow.time()))
                return unfinished
        return True

    async def _check_again(self) -> None:
        """Have a worker check a scheduled run whose time has come. A command that arrives meanwhile wins."""
        ledger = self.ledger
        checking = workflow.start_activity(
            CHECK_AGAIN,
            self._state(),
            result_type=RawValue,
            start_to_close_timeout=_LONGEST_CHECK,
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
        await workflow.wait_condition(lambda: checking.done() or ledger.version != self._first_version)
        if ledger.version == self._first_version:
            try:
                verdict = decode(Start, wire.unpack(await checking))
            except ActivityError:
                verdict = Start(unfit="A worker failed while it checked the run. Its log has the cause.")
            verdict.apply(ledger, workflow.time())
            ledger.set_head(updated_at=workflow.time())
            self._go_on_if(True)

    async def _drive(self) -> None:
        ledger, host = self.ledger, self._host
        with suppress(Pause):
            while ledger.head.lease:
                await Driver(host).drive()
                if host.lost_a_write:
                    host.lost_a_write = False
                    self._go_on_if(Resume().apply(ledger, workflow.time()))
                    if ledger.head.lease:
                        ledger.announce("run_resumed")
        if host.not_taken and ledger.head.lease:
            for step_id, reason in host.not_taken.items():
                progress.wait_for_worker(ledger, step_id, reason)
            ledger.set_head(lease=None)
            ledger.announce("run_paused", status=ledger.status(0).value)

    def _go_on_if(self, wanted: bool) -> None:
        if wanted and not self.ledger.head.lease and next_moves(self.ledger, workflow.time()):
            self.ledger.set_head(lease=wire.LEASE)

    def _apply(self, command: Command, go_on: bool) -> None:
        ledger, told = self.ledger, len(self.ledger.events)
        self._go_on_if(commands.apply(ledger, command, workflow.time()) and go_on)
        del ledger.events[told:]  # The caller that sent the command has announced these.
        ledger.set_head(updated_at=workflow.time())
        ledger.version += 1
        self._host.wake.set()

    def _state(self) -> RawValue:
        state = wire.state_of(self.ledger)
        if self.ledger.stopped_as not in (None, RunStatus.EXPIRED):
            # Drop the items that will never run. They may be what made the ledger too large.
            state["parts"] = {
                name: {k: v for k, v in part.items() if k != "items"} if name.startswith("step:") else part
                for name, part in state["parts"].items()
            }
        return wire.pack(state)

    @workflow.update
    def decide(self, request: RawValue) -> RawValue:
        given = wire.Update.unpacked(request)
        self._apply(given.command, given.go_on)
        going = self.ledger.head.lease is not None
        return wire.pack(encode(wire.Receipt(workflow.info().run_id, len(self.ledger.events), going)))

    @decide.validator
    def _check(self, request: RawValue) -> None:
        """A decision that fails here leaves no trace in the history."""
        given, ledger = wire.Update.unpacked(request), self.ledger
        if self._closing or given.version != ledger.version:
            raise ApplicationError("The run has changed since it was read.", type="Raced")
        trial = ledger.copy()
        try:
            commands.apply(trial, given.command, workflow.time())
            wire.require_room(trial, given.data())
        except (Conflict, NotFound, Refused) as error:
            raise ApplicationError(str(error), type=type(error).__name__) from None

    @workflow.query
    def read(self) -> RawValue:
        return self._state()

    @workflow.query
    def events(self, first: int) -> RawValue:
        """A page of what this execution has announced, and whether there is more."""
        last = first + _MOST_EVENTS_IN_A_REPLY
        return wire.pack([self.ledger.events[first:last], last < len(self.ledger.events)])


@workflow.defn(name=FINISHED, sandboxed=False)
class FinishedRunWorkflow(RunWorkflow):
    """A finished run. It stays open for `keep_for`, so that it can still take an undo or a reapproval."""

    @workflow.run
    async def run(self, state: RawValue) -> None:
        await super().run(state)


WORKFLOWS = [RunWorkflow, FinishedRunWorkflow, NoticesWorkflow]
