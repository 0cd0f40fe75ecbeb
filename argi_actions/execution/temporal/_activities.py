"""The activities that need the app's tools. One checks, calls or undoes a step; one checks a scheduled run."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from argi_actions._json import canonical, to_data
from argi_actions.errors import StoreError
from argi_actions.execution._commands import Start
from argi_actions.execution._entries import encode
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._messages import CallResult, CheckResult
from argi_actions.execution._status import Refused
from argi_actions.execution._wording import worded
from argi_actions.execution._worker import Worker
from argi_actions.execution.temporal import _wire as wire
from argi_actions.execution.temporal._host import ACTIVITY, CHECK_AGAIN
from argi_actions.tools import ActionContext, Event
from argi_actions.tools._events import listen
from argi_actions.tools._runtime import report_crash

#: A heartbeat is also how a worker hears of a cancellation, and how a caller hears of progress. But Temporal
#: Cloud bills each one, so the pause starts at this many seconds, and doubles up to a third of the lease.
FIRST_HEARTBEAT = 1.0
_EVENTS_KEPT, _LARGEST_EVENT = 20, 2_000

WorkerFor = Callable[[wire.Request], Awaitable[Worker]]


class CheckAgainActivity:
    """Checks a scheduled run whose time has come."""

    def __init__(self, verdict: Callable[[Ledger, None], Awaitable[Start]]) -> None:
        self._verdict = verdict

    @activity.defn(name=CHECK_AGAIN)
    async def run(self, state: RawValue) -> RawValue:
        try:
            return wire.pack(encode(await self._verdict(wire.ledger_of(wire.unpack(state)), None)))
        except Exception as error:
            report_crash("The check of a scheduled run", error, ActionContext())
            raise ApplicationError("The check failed. The worker's log has the cause.") from None


class StepActivity:
    def __init__(self, worker_for: WorkerFor, notifies: bool) -> None:
        """`worker_for(request)` raises `Refused` if this process is not fit to make the call."""
        self._worker_for = worker_for
        self._notifies = notifies

    @activity.defn(name=ACTIVITY)
    async def run(self, payload: RawValue) -> RawValue:
        attempt = _Attempt(wire.Request.unpacked(payload))
        with listen(attempt.note):
            working = asyncio.create_task(attempt.reply(self._worker_for))
        silence = activity.info().heartbeat_timeout
        longest = silence.total_seconds() / 3 if silence else FIRST_HEARTBEAT
        interval = min(FIRST_HEARTBEAT, longest)
        while not working.done():
            try:
                await asyncio.wait([working], timeout=interval)
            except asyncio.CancelledError:
                if not attempt.writes:
                    working.cancel()
                    raise
                # Finish a write even if the worker shuts down. Tell it only when its run is cancelled.
                details = activity.cancellation_details()
                if attempt.worker and details and details.cancel_requested:
                    attempt.worker.cancelled.set()
            if not working.done():
                activity.heartbeat(wire.pack(list(attempt.events)))
                interval = min(2 * interval, longest)
        try:
            reply = working.result()
            told = reply.prepared or reply.ended
            return wire.pack(
                encode(replace(reply, notifies=self._notifies, worded=told and worded(told.error)))
            )
        except (Exception, asyncio.CancelledError) as error:
            # Temporal would put the exception's own text in the history.
            report_crash(f"The worker of {attempt.call.action}", error, ActionContext())
            raise ApplicationError("The worker failed. Its log has the cause.") from None


class _Attempt:
    def __init__(self, request: wire.Request) -> None:
        self.call = request.call
        self.writes = request.writes
        self.worker: Worker | None = None
        self.events: deque[object] = deque(maxlen=_EVENTS_KEPT)
        self._request = request

    def note(self, event: Event) -> None:
        # A caller may get an event from a heartbeat and again with the result, so each has a key.
        if (event.run_id, event.step_id) == (self.call.run_id, self.call.step_id):
            data = to_data(event.data)
            if wire.size_of(data) <= _LARGEST_EVENT:
                self.events.append([event.kind, event.step_id, data, os.urandom(6).hex()])

    async def reply(self, worker_for: WorkerFor) -> wire.Reply:
        call, kind = self.call, self._request.kind
        try:
            worker = self.worker = await worker_for(self._request)
        except Refused as refusal:
            return wire.Reply(unfit=str(refusal))
        if kind != "undo":
            try:
                checked = _bounded(await worker.check(call))
            except (
                StoreError
            ) as error:  # The caps could not be read. Nothing was called, so nothing is in doubt.
                return wire.Reply(unfit=str(error))
            if kind == "prepare":
                return wire.Reply(prepared=checked)
            # Time has passed since the call was cleared, and that may have been on another worker.
            if checked.error:
                return await self._ended(CallResult("unknown" if call.waited else "failed", checked.error))
            if not call.waited and canonical(encode(checked)) != canonical(encode(self._request.cleared)):
                return wire.Reply(changed=True)
        if activity.is_cancelled():
            return wire.Reply()
        return await self._ended(await (worker.undo(call) if kind == "undo" else worker.call(call)))

    async def _ended(self, ended: CallResult) -> wire.Reply:
        await asyncio.sleep(0)  # The last report of progress may still be on its way to the loop.
        return wire.Reply(ended=wire.fitted(ended, wire.ROOM_FOR_RESULTS), events=list(self.events))


def _bounded(checked: CheckResult) -> CheckResult:
    if checked.error:
        return CheckResult(error=wire.clipped(checked.error))
    fits = wire.size_of(encode(checked)) <= wire.ROOM_FOR_CALLS
    return checked if fits else CheckResult(error=wire.TOO_LARGE)
