"""The driver's host inside a workflow: tools are reached by activities, and history makes it durable.

Temporal retries nothing here. Every activity has one attempt, and the ledger's rules say what follows.
"""

import asyncio
from collections import Counter
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

from argi_actions.execution._driver import Change
from argi_actions.execution._entries import decode, encode
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._messages import CallResult, CheckResult, StepCall
from argi_actions.execution._wording import restored
from argi_actions.execution.temporal import _wire as wire

ACTIVITY, CHECK_AGAIN = "argi.step", "argi.check_again"

# A step that crashes its worker must not crash one worker after another for ever.
_MOST_LOST_TRIES = 5
# Temporal takes 4 MiB in one message, and ends a workflow at 51,200 events or 50 MiB of history.
_MOST_BYTES_IN_FLIGHT = 2_500_000
_MOST_EVENTS, _MOST_HISTORY_BYTES = 30_000, 20_000_000
_NO_TIME_LIMIT = timedelta(days=3650)
_NOT_CALLED = CallResult("not_called")


class Pause(Exception):
    """Leaves the driver, at a moment when no call is under way."""


class WorkflowHost:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.wake = asyncio.Event()
        #: The steps that no worker would take, each with the reason. They get a `Wait` when the driver pauses.
        self.not_taken: dict[str, str] = {}
        #: Whether a worker was lost in a write, which `resume` may then call again.
        self.lost_a_write = False
        self._lost_tries: Counter[str] = Counter()
        self._checked: dict[str, CheckResult] = {}
        self._cancelled = False
        self._calls_open = self._bytes_in_flight = 0
        #: Start a new history only after some progress, or the run could restart at the same point for ever.
        self._made_progress = False
        self._sizes: dict[str, int] = {}
        ledger.changed.update(ledger.parts)

    def now(self) -> float:
        return workflow.time()

    def record(self, change: Change) -> None:
        change(self.ledger, workflow.time())
        self.ledger.set_head(updated_at=workflow.time())

    async def save(self) -> None:
        # Temporal commits the state with the very commands that start the next activities.
        await self._pause_if_due()

    def warn_of_cancellation(self) -> None:
        self._cancelled = True

    async def check(self, call: StepCall) -> CheckResult:
        head, info = self.ledger.head, workflow.info()
        if head.settings.ask_upfront and not head.asked_upfront:
            self._made_progress = True  # Asking up front cannot be paused halfway.
        else:
            await self._pause_if_due()
        # Arguments are kept with the step, and again with its approval.
        if self._size() + 2 * wire.size_of(call.args) > wire.ROOM_FOR_CALLS:
            return CheckResult(error=wire.TOO_LARGE)
        if (
            info.get_current_history_length() > _MOST_EVENTS
            or info.get_current_history_size() > _MOST_HISTORY_BYTES
        ):
            return CheckResult(error="Too much is sent at once for Temporal's history. Lower concurrency=.")
        while (reply := await self._ask("prepare", call)) is None and self._may_try_again(call):
            pass
        if reply and reply.notifies and not self.ledger.head.settings.notify:
            self.ledger.set_head(settings=replace(self.ledger.head.settings, notify=True))
        if reply and reply.prepared:
            self._checked[call.step_id] = reply.prepared
            fits = self._size() + wire.size_of(encode(reply)) <= wire.ROOM_FOR_CALLS
            return reply.prepared if fits else CheckResult(error=wire.TOO_LARGE)
        if self.not_taken:
            await self._pause_if_due()
        return CheckResult(error=f"{call.action} could not be checked, as its workers kept stopping.")

    async def call(self, call: StepCall) -> CallResult:
        return await self._make("call", call, self._checked.pop(call.step_id))

    async def undo(self, call: StepCall) -> CallResult:
        return await self._make("undo", call, None)

    async def _make(self, kind: wire.Task, call: StepCall, cleared: CheckResult | None) -> CallResult:
        self._calls_open += 1
        try:
            reply = await self._ask(kind, call, cleared)
        finally:
            self._calls_open -= 1
            self._made_progress = True
        if reply is None:
            again = self._may_try_again(call)
            if self.ledger.call_of(call.step_id).writes:
                self.lost_a_write = again
            elif not again:
                return CallResult("failed", f"Its worker stopped, {_MOST_LOST_TRIES} times over.")
            return CallResult("unknown")
        if reply.ended is None:
            if reply.changed and not self._may_try_again(call):
                self.not_taken[call.step_id] = (
                    f"Workers disagree on the arguments, quote or role of {call.step_id}."
                )
            return CallResult("unknown", "No worker could stop it.") if call.cancelled else _NOT_CALLED
        self.ledger.events += reply.events or ()
        ended = wire.fitted(reply.ended, wire.ROOM_FOR_RESULTS - self._size())
        # Several results may arrive before the driver has recorded the first.
        self._sizes[""] = self._sizes.get("", 0) + wire.size_of(encode((ended.result, ended.context)))
        return ended

    async def _ask(
        self, kind: wire.Task, call: StepCall, cleared: CheckResult | None = None
    ) -> wire.Reply | None:
        """A worker's reply: empty if no worker took the request, and None if the one that did was lost."""
        writes = kind != "prepare" and self.ledger.call_of(call.step_id).writes
        request = wire.Request(kind, call, self.ledger.owner, cleared, writes, self.ledger.account)
        give_up, pause = workflow.time() + wire.settings_of(self.ledger).lease, 0.05
        # In the middle of a deployment, the next worker may have the tool that this one lacks.
        while (reply := await self._send(request)) and reply.unfit:
            if workflow.time() >= give_up:
                self.not_taken[call.step_id] = reply.unfit
                return wire.Reply()
            await workflow.sleep(pause)
            pause = min(1.5 * pause, 1.0)
        return reply

    async def _send(self, request: wire.Request) -> wire.Reply | None:
        call, payload, options = request.call, request.packed(), wire.settings_of(self.ledger)
        size, kinds = len(payload.payload.data), workflow.ActivityCancellationType
        while self._bytes_in_flight and self._bytes_in_flight + size > _MOST_BYTES_IN_FLIGHT:
            await workflow.wait_condition(lambda: not self._bytes_in_flight)
        if self.ledger.head.stop and request.kind != "undo" and not call.cancelled:
            return wire.Reply()
        self._bytes_in_flight += size
        handle = workflow.start_activity(
            ACTIVITY,
            payload,
            result_type=RawValue,
            task_queue=options.routes.get(call.action),
            start_to_close_timeout=_NO_TIME_LIMIT,
            heartbeat_timeout=timedelta(seconds=options.lease),
            retry_policy=RetryPolicy(maximum_attempts=1),
            cancellation_type=kinds.WAIT_CANCELLATION_COMPLETED if request.writes else kinds.TRY_CANCEL,
            summary=f"{request.kind} {call.step_id} {call.action}"[:200],
        )
        try:
            # The driver cancels reads. Checks and writes are cancelled here, after testing whether a result
            # has arrived, because a cancel would discard that result.
            if request.kind == "prepare" or request.writes:
                await workflow.wait_condition(lambda: handle.done() or self._unwanted(request))
                if not handle.done():
                    handle.cancel()
            reply = decode(wire.Reply, wire.unpack(await handle))
            if (told := reply.prepared or reply.ended) and told.error:
                told.error = restored(told.error, reply.worded)
            return reply
        except ActivityError as error:
            # A write that has begun never ends as cancelled: its worker finishes it.
            return wire.Reply() if isinstance(error.cause, CancelledError) else None
        finally:
            self._bytes_in_flight -= size

    @property
    def _stopped(self) -> bool:
        return bool(self.ledger.head.stop and not self.ledger.head.undoing)

    def _unwanted(self, request: wire.Request) -> bool:
        if request.call.cancelled:
            return False
        return self._stopped if request.kind == "prepare" else request.kind == "call" and self._cancelled

    def _may_try_again(self, call: StepCall) -> bool:
        self._lost_tries[call.step_id] += 1
        return self._lost_tries[call.step_id] < _MOST_LOST_TRIES

    def _size(self) -> int:
        """The ledger's size in bytes. The entry "" counts the results that are not recorded yet."""
        for name in self.ledger.changed:
            self._sizes[name] = len(name) + wire.size_of(self.ledger.parts.get(name)) if name else 0
        self.ledger.changed.clear()
        return sum(self._sizes.values())

    async def _pause_if_due(self) -> None:
        history_is_full = self._made_progress and workflow.info().is_continue_as_new_suggested()
        if self.ledger.head.lease and (self.not_taken or history_is_full):
            await workflow.wait_condition(lambda: not self._calls_open or self._stopped)
            if not self._stopped:
                raise Pause
