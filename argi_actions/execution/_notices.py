"""Notices, and their delivery from a store. A notice stays in its run's record until it is taken."""

import asyncio
import inspect
import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from argi_actions._json import fields_of
from argi_actions._sync import call_app, start_on
from argi_actions.errors import ArgiError, Conflict
from argi_actions.execution._entries import NoticeEntry, NoticeKind
from argi_actions.execution._ledger import KIND, Ledger
from argi_actions.execution._views import approval_of, copied
from argi_actions.execution._worker import Tools
from argi_actions.storage import Store
from argi_actions.tools import ActionContext
from argi_actions.tools._runtime import report_crash

logger = logging.getLogger("argi_actions")

_RUNS_AT_ONCE = 8
#: In seconds: how long the callback may take, and how long a process that is ending waits for deliveries.
_TIMEOUT, _WAIT_AT_EXIT = 30.0, 3.0
#: A claim is renewed while the callback runs, so this is only how long a dead process holds a notice back.
_LONGEST_CLAIM = 3.0
_LONGEST_PAUSE = 3600.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """Something about a run that needs a person. It may arrive more than once, and late.

    Attributes:
        id: The same each time that this notice is delivered.
        kind: "approval_requested", "approval_expired", "step_in_doubt" or "run_stalled".
        at: When it happened.
        owner: The owner of the run.
        tenant: The tenant of the run.
        step_id: The step that it is about, if any.
        action: That step's action.
        args: The arguments of that call, as JSON, with a mask for each sensitive one.
        approval_id: The approval that it is about, if any.
        role: Who must decide the approval. None means anyone.
        quote: What the action's `quote` gave for the approval.
        expires_at: When the approval can no longer be given.
        reason: Why the step is in doubt, or the run stalled.
    """

    id: str
    kind: NoticeKind
    at: datetime
    run_id: str
    owner: str | None = None
    tenant: str | None = None
    step_id: str | None = None
    action: str | None = None
    args: Mapping[str, Any] | None = None
    approval_id: str | None = None
    role: str | None = None
    quote: Any = None
    expires_at: datetime | None = None
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The notice as JSON data."""
        return {k: v.isoformat() if isinstance(v, datetime) else v for k, v in fields_of(self).items()}


Notify = Callable[[Notice], object]


def notice_of(ledger: Ledger, notice_id: str, entry: NoticeEntry, tools: Tools) -> Notice:
    notice = Notice(
        id=notice_id,
        kind=entry.kind,
        at=datetime.fromtimestamp(entry.at, UTC),
        run_id=ledger.run_id,
        owner=ledger.owner,
        tenant=ledger.tenant,
        step_id=entry.step_id,
        approval_id=entry.approval_id,
        reason=entry.reason,
    )
    if entry.approval_id:
        asked = approval_of(ledger, entry.approval_id, ledger.approvals[entry.approval_id], tools)
        call = replace(notice, action=asked.action, args=ledger.masked(asked.step_id, asked.args))
        return replace(
            call, role=asked.role, quote=ledger.masker().data(asked.quote), expires_at=asked.expires_at
        )
    if entry.step_id:
        args = ledger.masked(entry.step_id, copied(ledger.step(entry.step_id).args))
        return replace(notice, action=ledger.call_of(entry.step_id).action, args=args)
    return notice


def _pause_after(tries: int) -> float:
    """The next sweep makes the second try. After that the pauses are 1, 2, 4 seconds and so on."""
    return 0.0 if tries < 2 else min(2.0 ** min(tries - 2, 20), _LONGEST_PAUSE)


def change_run(store: Store, run_id: str, change: Callable[[Ledger], object]) -> Ledger | None:
    """Make a change to the stored run, again if someone else wrote first. Its worker catches up by itself."""
    while record := store.get(KIND, run_id):
        ledger = Ledger.from_record(record)
        change(ledger)
        with suppress(Conflict):
            if ledger.changed:
                store.put(ledger.to_record(time.time()))
            return ledger
    return None


class Notifier:
    """Delivers notices on threads of its own, so that no run and no event loop waits for the callback."""

    def __init__(self, notify: Notify, store: Store, tools: Tools, lease: float = _LONGEST_CLAIM) -> None:
        self._notify, self._store, self._tools = notify, store, tools
        self._claim = min(lease, _LONGEST_CLAIM)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process, self._lock, self._threads = os.getpid(), threading.Lock(), 0
        self._queued: dict[str, tuple[Future[None], asyncio.AbstractEventLoop]] = {}
        self._unfinished: set[Future[None]] = set()
        self._stop_at = math.inf

    def soon(self, run_id: str) -> None:
        """Start to deliver the run's notices that are due. An async callback runs on this event loop."""
        if self._process != os.getpid():
            self._start_afresh()  # A fork copies no thread.
        with self._lock:
            if run_id not in self._queued:
                done: Future[None] = Future()
                done.set_running_or_notify_cancel()
                self._queued[run_id] = done, asyncio.get_running_loop()
                self._unfinished.add(done)
            if self._threads < _RUNS_AT_ONCE:
                # Not a daemon, so that a script which ends at once still tells of its approval.
                with suppress(RuntimeError):  # No thread can be started. A sweep will deliver it.
                    threading.Thread(target=self._serve, name="argi-notices", daemon=False).start()
                    self._threads += 1

    async def finish(self, *, queued: bool = True) -> None:
        """Wait for the deliveries under way. Unless `queued`, leave those that have not begun to a sweep."""
        if self._process != os.getpid():
            return
        with self._lock:
            if not queued or not self._threads:
                self._unfinished -= {done for done, _ in self._queued.values()}
                for done, _ in self._queued.values():
                    done.set_result(None)
                self._queued.clear()
            unfinished = list(self._unfinished)
        await asyncio.gather(*map(asyncio.wrap_future, unfinished))

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._queued:
                    self._threads -= 1
                    return
                run_id = next(iter(self._queued))
                done, loop = self._queued.pop(run_id)
            try:
                if not self._must_stop():
                    self._deliver(run_id, loop)
            except Exception as error:
                logger.warning("The notices of the run %r are left for a sweep. %s", run_id, error)
            with self._lock:
                self._unfinished.discard(done)
            done.set_result(None)

    def _must_stop(self) -> bool:
        if not threading.main_thread().is_alive():
            self._stop_at = min(self._stop_at, time.monotonic() + _WAIT_AT_EXIT)
        return time.monotonic() > self._stop_at

    def _deliver(self, run_id: str, loop: asyncio.AbstractEventLoop) -> None:
        """Claim the notices that are due, and hand them over in order. A claim moves `due` a little on."""
        held: dict[str, NoticeEntry] = {}
        taken: dict[str, bool] = {}

        def claim(ledger: Ledger) -> None:
            held.clear()
            now = time.time()
            held.update((key, entry) for key, entry in ledger.notices.items() if entry.due <= now)
            if held and not ledger.head.settings.notify:
                ledger.set_head(settings=replace(ledger.head.settings, notify=True))
            record(ledger)

        def record(ledger: Ledger) -> None:
            for key in held.keys() & ledger.notices.keys():
                if key not in taken:
                    ledger.set_notice(key, replace(held[key], due=time.time() + self._claim))
                elif taken[key]:
                    ledger.set_notice(key, None)
                else:
                    tries = held[key].tries + 1
                    due = time.time() + _pause_after(tries)
                    ledger.set_notice(key, replace(held[key], tries=tries, due=due))

        if not (ledger := change_run(self._store, run_id, claim)) or not held:
            return
        began = renewed = time.monotonic()
        # The least tried go first, so that a notice which is always refused holds back no other.
        for key, entry in sorted(held.items(), key=lambda pair: (pair[1].tries, pair[1].at)):
            for outcome in self._tell(notice_of(ledger, key, entry, self._tools), loop):
                if outcome is not None:
                    taken[key] = outcome
                if time.monotonic() > renewed + self._claim / 3:
                    change_run(self._store, run_id, record)
                    renewed = time.monotonic()
                    for settled in taken.keys() & held.keys():
                        del held[settled]
            if self._must_stop() or (not taken[key] and time.monotonic() > began + _TIMEOUT):
                break  # The claims on the rest run out.
        change_run(self._store, run_id, record)

    def _tell(self, notice: Notice, loop: asyncio.AbstractEventLoop) -> Iterator[bool | None]:
        """Gives None now and then while the callback runs, and at last whether it took the notice."""
        give_up = time.monotonic() + _TIMEOUT
        own_loop = loop if _is_async(self._notify) and loop.is_running() else None
        call = start_on(own_loop, call_app(self._notify, notice))
        while True:
            wait([call], min(0.1, self._claim / 6))
            if own_loop and (call.cancelled() or not (call.done() or own_loop.is_running())):
                # The caller's loop has ended, as that of `asyncio.run` does.
                own_loop, call = None, start_on(None, call_app(self._notify, notice))
            elif call.done() or time.monotonic() > give_up or self._must_stop():
                break
            yield None
        what = f"The notice {notice.id} of the run {notice.run_id!r}"
        if call.cancel():
            logger.warning("%s was not taken in time, and will be tried again.", what)
        elif isinstance(error := call.exception(), ArgiError):
            logger.warning("%s will be tried again. %s", what, error)
        elif error:
            report_crash(f"{what} will be tried again, since notify", error, ActionContext())
        yield not call.cancelled() and call.exception() is None


def _is_async(function: object) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
