"""Sweeps: finding the stored runs that time has made due, and doing what each needs."""

import asyncio
import logging
import time
from typing import Protocol

from argi_actions.errors import ArgiError, StoreError
from argi_actions.execution._ledger import KIND, Ledger
from argi_actions.execution._notices import Notifier, change_run
from argi_actions.execution._results import ExecutionResult
from argi_actions.storage import Record, Store
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._ownership import Caller
from argi_actions.tools._runtime import report_crash

logger = logging.getLogger("argi_actions")

_RUNS_AT_ONCE = 8
#: A worker leaves a run alone for this many seconds after an error, so that its log stays readable.
_PAUSE_AFTER_ERROR = 60.0


async def index_older_runs(store: Store) -> None:
    """Give due times and search terms to the runs that version 0.1 stored. With none, this is one query."""

    def describe(record: Record) -> Record:
        return Ledger.from_record(record).to_record(0, whole=True)

    await store.call(store._fill_indexes, KIND, describe)


class _Swept(Protocol):
    """What a sweep needs of a `PlanExecutor`."""

    store: Store
    _notifier: Notifier | None

    async def _load(self, run_id: str) -> Ledger | None: ...

    async def _advance(self, run_id: str, context: Context = None) -> ExecutionResult: ...


class Sweeper:
    """Any number may work on one store: a run's lease and a notice's claim keep them apart."""

    def __init__(self, executor: _Swept, context: Context) -> None:
        self._executor, self._store, self._notifier = executor, executor.store, executor._notifier
        self._context, self._caller = context, Caller.of(context)
        self._room = asyncio.Semaphore(_RUNS_AT_ONCE)
        self._going: dict[str, asyncio.Task[ExecutionResult | None]] = {}
        self._left_until: dict[str, float] = {}
        self._stopping = False

    async def once(self) -> list[ExecutionResult]:
        try:
            results = await asyncio.gather(*await self._start_what_is_due())
        except BaseException:
            await self._stop()
            raise
        if self._notifier:
            await self._notifier.finish()
        return [result for result in results if result]

    async def serve(self, interval: float) -> None:
        """A pass waits for no run and no notice, so a slow one holds back nothing else."""
        store_is_down = False
        try:
            while True:
                try:
                    await self._start_what_is_due()
                    store_is_down = False
                except StoreError as error:
                    if not store_is_down:
                        logger.warning("The worker waits for its store. %s", error)
                    store_is_down = True
                await asyncio.sleep(interval)
        finally:
            await self._stop()

    async def _stop(self) -> None:
        """Start nothing more, and wait for what is under way. Interrupting a write would leave it in doubt."""
        self._stopping = True
        await asyncio.gather(*self._going.values())
        if self._notifier:
            await self._notifier.finish(queued=False)

    async def _start_what_is_due(self) -> list["asyncio.Future[ExecutionResult | None]"]:
        await index_older_runs(self._store)
        now = time.time()
        started: list[asyncio.Future[ExecutionResult | None]] = []
        self._left_until = {key: until for key, until in self._left_until.items() if until > now}
        for run_id in await self._store.call(self._store.list_due, KIND, now):
            if run_id in self._going or run_id in self._left_until:
                continue
            try:
                needs_a_worker = await self._look_at(run_id)
            except StoreError:
                raise
            except ArgiError as error:
                self._leave(run_id, error)
                continue
            if needs_a_worker:
                task = self._going[run_id] = asyncio.create_task(self._advance(run_id))
                started.append(asyncio.shield(task))
        return started

    async def _look_at(self, run_id: str) -> bool:
        """See to the run's notices, and say whether it has other work that is due."""
        ledger = await self._executor._load(run_id)
        if ledger is None or not self._caller.sees(ledger):
            return False
        now = time.time()
        if any(notice.due <= now for notice in ledger.notices.values()):
            if self._notifier:
                self._notifier.soon(run_id)
            elif not ledger.head.settings.notify:
                await self._store.call(change_run, self._store, run_id, _drop_unwanted_notices)
        times = (ledger.goes_on_at(), *(each.expires_at for each in ledger.open_approvals.values()))
        return any(at is not None and at <= now for at in times)

    async def _advance(self, run_id: str) -> ExecutionResult | None:
        try:
            async with self._room:
                return None if self._stopping else await self._executor._advance(run_id, self._context)
        except StoreError as error:
            logger.warning("The run %r is left for the next sweep. %s", run_id, error)
        except Exception as error:
            self._leave(run_id, error)
        finally:
            del self._going[run_id]
        return None

    def _leave(self, run_id: str, error: Exception) -> None:
        self._left_until[run_id] = time.time() + _PAUSE_AFTER_ERROR
        if isinstance(error, ArgiError):
            logger.warning("A sweep left out the run %r. %s", run_id, error)
        else:
            report_crash(f"The sweep of the run {run_id!r}", error, as_context(self._context))


def _drop_unwanted_notices(ledger: Ledger) -> None:
    """No executor with `notify` has had the run, so nobody waits for them."""
    for notice_id in [] if ledger.head.settings.notify else list(ledger.notices):
        ledger.set_notice(notice_id, None)
