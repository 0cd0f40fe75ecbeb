"""Holding a run in a store. The record's version fences every write, and a lease says who may go on."""

import asyncio
import os
import time
from contextlib import suppress

from argi_actions.errors import Conflict, StoreError
from argi_actions.execution._driver import Change
from argi_actions.execution._entries import Lease
from argi_actions.execution._ledger import KIND, Ledger
from argi_actions.execution._messages import CallResult, CheckResult, StepCall
from argi_actions.execution._worker import Worker
from argi_actions.storage import Store
from argi_actions.tools._events import emit

_RETRY_AFTER = (0.1, 0.4)
# A worker learns of a cancel when it renews its lease, so it renews often even if the lease is long.
_RENEW_AT_LEAST_EVERY = 1.0


class LeaseLost(Exception):
    """Another worker has the run. Nothing more may be started or written."""


def announce(ledger: Ledger, count: int | None = None) -> None:
    """Tell listeners of the first `count` events, which are now durable."""
    for kind, step_id, data in ledger.events[:count]:
        emit(kind, ledger.run_id, step_id, **data)
    del ledger.events[:count]


class StoreHost:
    """The driver's host in this process. Its first save takes the lease."""

    def __init__(self, store: Store, ledger: Ledger, worker: Worker, lease: float) -> None:
        self.ledger = ledger
        self.wake = asyncio.Event()
        #: Whether any save has succeeded.
        self.claimed = False
        self._store = store
        self._worker = worker
        self._lease = lease
        self._holder = os.urandom(8).hex()
        self._unsaved: list[Change] = []
        self._saving = asyncio.Lock()
        self._writes = 0
        #: For each write that got no answer from the store: how many of the unsaved changes it held.
        self._unanswered: dict[int, int] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._renewal: asyncio.Task[None] | None = None
        ledger.set_head(lease=Lease(self._holder, time.time() + lease))

    def now(self) -> float:
        return time.time()

    def record(self, change: Change) -> None:
        self._unsaved.append(change)
        change(self.ledger, time.time())

    async def save(self) -> None:
        for pause in (*_RETRY_AFTER, None):
            try:
                return await self.flush(self._lease)
            except StoreError:
                if pause is None or not self._store.blocking:
                    raise
                await asyncio.sleep(pause)

    async def flush(self, lease: float) -> None:
        """One try at saving, with the lease set to end that many seconds from now."""
        async with self._saving:
            while self.ledger.changed:
                try:
                    await self._write(lease)
                except Conflict:
                    await self._catch_up()

    async def _write(self, lease: float) -> None:
        ledger, now = self.ledger, time.time()
        self._writes += 1
        held = ledger.head.lease and Lease(self._holder, now + lease)
        ledger.set_head(lease=held, updated_at=now, last_write=(self._holder, self._writes))
        record, changes, events = ledger.to_record(now), len(self._unsaved), len(ledger.events)
        changed, ledger.changed = ledger.changed, set()
        try:
            ledger.version = await self._store.call(self._store.put, record)
        except BaseException:
            ledger.changed |= changed
            self._unanswered[self._writes] = changes
            raise
        self.claimed = True
        self._unanswered.clear()
        del self._unsaved[:changes]
        announce(ledger, events)

    async def _catch_up(self) -> None:
        """Someone else wrote the run. Read their version, and make the unsaved changes again on it."""
        record = await self._store.call(self._store.get, KIND, self.ledger.run_id)
        if record is None:
            raise LeaseLost
        fresh = Ledger.from_record(record)
        holder, number = fresh.head.last_write or (None, 0)
        # A write that raised may have been committed all the same, and must not be made twice.
        landed = holder == self._holder and number in self._unanswered
        if landed:
            del self._unsaved[: self._unanswered[number]]
            self.claimed = True
        self._unanswered.clear()
        released = landed and not self.ledger.head.lease and not fresh.head.lease
        if not released and not (fresh.head.lease and fresh.head.lease.holder == self._holder):
            raise LeaseLost
        for change in self._unsaved:
            change(fresh, time.time())
        if fresh.head.lease:
            fresh.set_head()
        self.ledger = fresh
        self.wake.set()

    def keep_renewing(self) -> None:
        delay = min(self._lease / 3, _RENEW_AT_LEAST_EVERY)
        self._timer = asyncio.get_running_loop().call_later(delay, self._start_renewal)

    def _start_renewal(self) -> None:
        self._renewal = asyncio.create_task(self._renew())

    async def _renew(self) -> None:
        # If this fails, the driver gets the same error at its next save.
        with suppress(Exception):
            if self.claimed and self.ledger.head.lease:
                self.ledger.set_head()
                await self.flush(self._lease)
        self.keep_renewing()

    def stop_renewing(self) -> None:
        for pending in (self._timer, self._renewal):
            if pending:
                pending.cancel()

    async def give_up_lease(self) -> None:
        """Save what is known, and end the lease now, so that nobody has to wait for it."""
        self.ledger.set_head()
        self._saving = asyncio.Lock()  # Nothing else is saving now, and this may be another event loop.
        with suppress(LeaseLost):
            await self.flush(0)

    async def check(self, call: StepCall) -> CheckResult:
        # Save the results so far first: the app's checks may be slow, or may crash the process.
        if self._worker.asks_the_app(call.action):
            await self.save()
        return await self._worker.check(call)

    async def call(self, call: StepCall) -> CallResult:
        return await self._worker.call(call)

    async def undo(self, call: StepCall) -> CallResult:
        return await self._worker.undo(call)

    def warn_of_cancellation(self) -> None:
        self._worker.cancelled.set()
