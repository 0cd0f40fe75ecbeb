"""`PlanExecutor`: runs plans in this process, with the ledger in a store."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from argi_actions._options import Duration, seconds
from argi_actions._sync import sync_form
from argi_actions.errors import Conflict, FormatError, NotFound, StoreError
from argi_actions.execution import _progress as progress
from argi_actions.execution._caps import Cap
from argi_actions.execution._commands import Command, Resume
from argi_actions.execution._driver import Driver
from argi_actions.execution._executor import Executor
from argi_actions.execution._gate import CanApprove, CanManage
from argi_actions.execution._inline import LoadedRun
from argi_actions.execution._lease import LeaseLost, StoreHost, announce
from argi_actions.execution._ledger import KIND, Ledger
from argi_actions.execution._notices import Notifier, Notify
from argi_actions.execution._results import ExecutionResult
from argi_actions.execution._status import Raced, Refused, Unfit
from argi_actions.execution._sweep import Sweeper, index_older_runs
from argi_actions.execution._worker import ContextFor, Worker
from argi_actions.plans import Limits
from argi_actions.storage import Query, Store
from argi_actions.storage._store import MARKER_KINDS
from argi_actions.tools._context import Context
from argi_actions.tools._events import Listener
from argi_actions.tools._policy import Approver, Policy
from argi_actions.tools._scoping import Scope

logger = logging.getLogger("argi_actions")

# A step that kills its process must not kill one worker after another for ever.
_MOST_STALLS = 10


class PlanExecutor(Executor):
    """Runs plans with approval and a durable record. Any process on the same store can go on with a run.

    `lease` is how long a run stays with a worker that has gone silent.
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
        lease: Duration = 30.0,
        ask_upfront: bool = False,
        undo_on_failure: bool = False,
        concurrency: int = 16,
        limits: Limits | None = None,
        on_event: Listener | None = None,
    ) -> None:
        super().__init__(
            actions,
            store=store,
            policy=policy,
            approver=approver,
            can_approve=can_approve,
            can_manage=can_manage,
            context_for=context_for,
            scope=scope,
            validators=validators,
            caps=caps,
            notify=notify,
            self_approval=self_approval,
            approval_ttl=approval_ttl,
            ask_upfront=ask_upfront,
            undo_on_failure=undo_on_failure,
            concurrency=concurrency,
            limits=limits,
            on_event=on_event,
        )
        self._lease = seconds("lease", lease)
        self._notifier = (
            Notifier(notify, self.store, self._tools, self._lease) if notify is not None else None
        )
        #: Results that the store would not take, kept until the run is next used.
        self._unsaved: dict[str, StoreHost] = {}

    async def asweep(self, *, context: Context = None) -> list[ExecutionResult]:
        return await Sweeper(self, context).once()

    async def aserve(self, *, interval: Duration = 1.0, context: Context = None) -> None:
        """Sweep every `interval` until cancelled, and then let the runs under way end or pause."""
        await Sweeper(self, context).serve(seconds("interval", interval))

    serve = sync_form(aserve)

    async def _load(self, run_id: str) -> Ledger | None:
        if host := self._unsaved.pop(run_id, None):
            await self._give_up_lease(host)
        record = await self.store.call(self.store.get, KIND, run_id)
        return None if record is None else Ledger.from_record(record)

    async def _list(self, query: Query, limit: int, after: str | None) -> list[Ledger]:
        if query.is_search:
            await index_older_runs(self.store)
        ledgers: list[Ledger] = []
        while True:
            records = await self.store.call(self.store.list_matching, KIND, query, limit=limit, after=after)
            for record in records:
                try:
                    ledgers.append(Ledger.from_record(record))
                except FormatError as error:
                    logger.warning("A listing left out a run. %s", error)
            if len(ledgers) >= limit or len(records) < limit:
                return ledgers[:limit]
            after = records[-1].key

    async def _was_pruned(self, run_id: str) -> bool:
        return await self.store.call(self.store.get, MARKER_KINDS[KIND], run_id) is not None

    async def _save_expiry(self, ledger: Ledger) -> None:
        if not (status := ledger.status(time.time())).unfinished:
            ledger.announce("run_finished", status=status.value)
        self._take_charge_of_notices(ledger)
        self._deliver(await self._put(ledger))  # Nobody changed the run, so `updated_at` stays.

    def _take_charge_of_notices(self, ledger: Ledger) -> None:
        if self._notifier and not ledger.head.settings.notify:
            ledger.set_head(settings=replace(ledger.head.settings, notify=True))

    def _deliver(self, ledger: Ledger) -> Ledger:
        if self._notifier and ledger.notices:
            self._notifier.soon(ledger.run_id)
        return ledger

    async def _start_if_due(self, ledger: Ledger, context: Context, now: float) -> None:
        if (start := ledger.starts_at()) is not None and start <= now:
            verdict = await self._verdict(ledger, context)
            if verdict.unfit:
                raise Unfit(verdict.unfit)
            verdict.apply(ledger, now)

    async def _advance(self, run_id: str, context: Context = None) -> ExecutionResult:
        """For a sweep: do what time alone has made due. If the run cannot go on here, record why."""

        async def attempt() -> LoadedRun:
            ledger, now = await self._find(run_id, None), time.time()
            if (at := ledger.goes_on_at()) is None or now < at:
                progress.expire(ledger, now)
                if ledger.changed:
                    await self._save_expiry(ledger)
                return LoadedRun(ledger)
            try:
                _require_few_stalls(ledger)
                return await self._apply(LoadedRun(ledger.copy()), Resume(), context)
            except Refused as refusal:
                progress.recover(ledger, now)
                progress.block(ledger, str(refusal), now)
                return LoadedRun(await self._submit(ledger, None, None))

        return await self._call(run_id, context, attempt)

    async def _submit(self, ledger: Ledger, command: Command | None, worker: Worker | None) -> Ledger:
        self._take_charge_of_notices(ledger)
        if worker:
            return self._deliver(await self._drive(StoreHost(self.store, ledger, worker, self._lease)))
        ledger.set_head(updated_at=time.time())
        return self._deliver(await self._put(ledger))

    async def _put(self, ledger: Ledger) -> Ledger:
        try:
            ledger.version = await self.store.call(self.store.put, ledger.to_record(time.time()))
        except Conflict:
            raise Raced from None
        ledger.changed.clear()
        announce(ledger)
        return ledger

    async def _drive(self, host: StoreHost) -> Ledger:
        run_id = host.ledger.run_id
        host.keep_renewing()
        try:
            await Driver(host).drive()
            return host.ledger
        except LeaseLost:
            if not host.claimed:
                raise Raced from None
            logger.warning(
                "The run %r was taken over after its lease ran out, so this worker stopped.", run_id
            )
        except StoreError as error:
            if not host.claimed:
                raise
            self._unsaved[run_id] = host
            raise StoreError(
                f"{error} The run {run_id!r} stopped. Resume it when the store is back."
            ) from error
        except BaseException:
            host.stop_renewing()
            with suppress(StoreError):
                await self._give_up_lease(host)
            raise
        finally:
            host.stop_renewing()
        if taken_over := await self._load(run_id):
            return taken_over
        raise NotFound(f"The run {run_id!r} was deleted while it was going.")

    async def _give_up_lease(self, host: StoreHost) -> None:
        try:
            await host.give_up_lease()
        except BaseException:
            self._unsaved[host.ledger.run_id] = host
            raise


def _require_few_stalls(ledger: Ledger) -> None:
    stalls = 0
    for _, note in sorted(ledger.notes.items()):
        stalls = 0 if note.kind == "resumed" else stalls + (note.kind == "run_stalled")
    if stalls >= _MOST_STALLS:
        raise Refused(f"Its worker has stopped {stalls} times. Find the cause, and then resume the run.")
