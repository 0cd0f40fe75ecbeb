"""`TemporalExecutor`: the calls of `PlanExecutor`, with each run in a workflow and each step on a worker."""

import asyncio
import contextvars
import logging
import re
import threading
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from temporalio import worker as temporal_worker
from temporalio.client import Client, WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from argi_actions._options import Duration, seconds
from argi_actions._sync import sync_form
from argi_actions.errors import Conflict, FormatError, NotFound, StoreError, UsageError
from argi_actions.execution import _checks as checks
from argi_actions.execution import _search as search
from argi_actions.execution._commands import Command, name_of
from argi_actions.execution._entries import TemporalSettings, decode
from argi_actions.execution._executor import Executor
from argi_actions.execution._lease import announce
from argi_actions.execution._ledger import KIND, Ledger
from argi_actions.execution._status import Raced, Refused
from argi_actions.execution._threads import RunningThreads
from argi_actions.execution._worker import Worker
from argi_actions.execution.temporal import _wire as wire
from argi_actions.execution.temporal._activities import FIRST_HEARTBEAT, CheckAgainActivity, StepActivity
from argi_actions.execution.temporal._notices import NotifyActivity
from argi_actions.execution.temporal._server import BUILD_ID, Server
from argi_actions.execution.temporal._waiting import RunWatcher, no_worker
from argi_actions.execution.temporal._workflows import WORKFLOWS
from argi_actions.storage import Query
from argi_actions.storage._keys import Keyring
from argi_actions.storage._rules import check_name, check_query, nothing_to_list_after
from argi_actions.tools._context import Context

logger = logging.getLogger("argi_actions")

_REJECTIONS = {error.__name__: error for error in (Conflict, NotFound, Raced, Refused)}
_RUNS_REMEMBERED, _READS_AT_ONCE = 200, 25
# A run's creation is timed by its caller's clock, and its workflow by the server's.
_CLOCKS_DIFFER_BY = 5.0


class TemporalExecutor(Executor):
    """Runs plans on Temporal workers, which `serve()` or `argi worker` starts.

    `Executor` describes the other options. Its `store` holds sessions and the counts of caps, and no run.

    Give each app its own task queue, which at least one worker must serve. Give callers and workers the same
    actions, policy, caps, limits, `context_for` and keys. Give `notify` to the workers. `can_approve` and
    `can_manage` are asked in the caller's process. With an address, Temporal's own settings apply, such as
    `TEMPORAL_API_KEY` and `TEMPORAL_TLS`.

    When something fails:

    - If a worker is lost in a read or an idempotent write, another makes the call after `lease`, up to five
      times. Any other write, or an undo, is in doubt.
    - If no worker has the plan's version of a tool, or can build the context, the run is `QUEUED` with the
      reason in `error`. Call `resume` or `reapprove`.
    - If no worker is up, `execute` records the run and raises `StoreError` after `timeout`. The run starts
      when a worker does. A decision may still take effect too, and is safe to repeat.
    - If the workflow is cancelled or terminated with Temporal's tools, the run is `CANCELLED`, or `IN_DOUBT`
      if a write was under way. Never reset a workflow, because that repeats its writes.

    Temporal Cloud bills each heartbeat, so a step sends one after 1, 3, 7 and 15 seconds, and then once in
    each third of `lease`. They come from the worker's event loop, so an async action must not block it for as
    long as `lease`. A cancel reaches a step at its next heartbeat. The writes of a `for_each` take two
    activities each, so for a long list let one action take the whole list.

    Whoever may write to the namespace can decide approvals. `on_event` is called in the caller's process, and
    only while its call waits. The spans of steps are made on workers, and are not linked to the caller's.

    Temporal's history holds the request, plan, arguments, results, quotes and decisions. It never holds the
    caller's context values. The text of an unexpected exception goes to the worker's log, so `step.exception`
    is None. A history cannot be encrypted again, so keep an old key until its runs have left Temporal.

    `runs()` can lag a moment behind, and is slow for a rare owner or word. After `keep_for` and the
    namespace's retention, a run's id is free, and the same plan would run again.

    Args:
        server: "host:port", or a connected `temporalio.client.Client`.
        namespace: The Temporal namespace. The default comes from the client, or from Temporal's settings.
        task_queue: The queue that holds these runs, and that their workers serve.
        routes: Maps a tag to the task queue of the actions that have it.
        lease: How long a step stays with a worker that has gone silent.
        timeout: How long a call waits for an absent server or worker.
        keep_for: How long a finished run can be undone.
        keys: Encrypt what Temporal carries, as `open_store` does. The default is the keys of `store`.
    """

    def __init__(
        self,
        actions: Any,
        server: str | Client,
        *,
        namespace: str | None = None,
        task_queue: str = "argi",
        routes: Mapping[str, str] | None = None,
        lease: Duration = 30.0,
        timeout: Duration = 15.0,
        keep_for: Duration = timedelta(days=30),
        keys: Sequence[bytes] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(actions, **options)
        if self._caps and self._caps.needs_store and options.get("store") is None:
            raise UsageError(
                "A cap over time is counted in a store. Give this executor and its workers the same store=."
            )
        if isinstance(server, Client):
            if namespace not in (None, server.namespace):
                raise UsageError(
                    f"The client is for the namespace {server.namespace!r}. Leave namespace= out."
                )
        elif not isinstance(server, str) or not re.fullmatch(r"[\w.:\[\]-]+:[0-9]{1,5}", server):
            raise UsageError('server must be "host:port", such as "localhost:7233", or a temporalio Client.')
        if not isinstance(routes, Mapping | None):
            raise UsageError(
                'routes must be a dict from a tag to a task queue, such as {"gpu": "gpu-steps"}.'
            )
        self._routes = self._queues_of_actions(routes or {})
        keyring = self.store._keys if keys is None else Keyring(keys)
        self._server = Server(
            server, namespace, _queue_name(task_queue), seconds("timeout", timeout), keyring
        )
        self._lease, self._keep_for = seconds("lease", lease), seconds("keep_for", keep_for)
        self._threads = RunningThreads(self.store, shared=self.store.blocking)
        #: The summaries of this executor's latest runs, since Temporal's listing lags behind them.
        self._latest: dict[str, dict[str, Any]] = {}
        self._latest_lock = threading.Lock()

    def _queues_of_actions(self, routes: Mapping[str, str]) -> dict[str, str]:
        queues: dict[str, str] = {}
        for tag, queue in routes.items():
            tagged = [tool.name for tool in self.registry if tag in tool.tags]
            if self._tools and not tagged:
                raise UsageError(
                    f"No action has the tag {tag!r} that routes names. Add tags=[{tag!r}] to one."
                )
            queues = dict.fromkeys(tagged, _queue_name(queue)) | queues
        return queues

    async def aserve(self, queues: Sequence[str] | None = None) -> None:
        """Be a worker until cancelled, and then finish the writes that are under way.

        It serves the executor's task queue and those of its routes, or else only `queues`.
        """
        main = self._server.task_queue
        names = [queues] if isinstance(queues, str) else queues or [main, *self._routes.values()]
        names = list(dict.fromkeys(map(_queue_name, names)))
        with self._server.errors():
            await self._server.load("")  # A wrong address or namespace should fail here, and clearly.
        client, beat = await self._server.client(), timedelta(seconds=FIRST_HEARTBEAT)
        workers = [
            temporal_worker.Worker(
                client,
                task_queue=name,
                workflows=WORKFLOWS if name == main else [],
                activities=[
                    StepActivity(self._worker_for, self._notify is not None).run,
                    CheckAgainActivity(self._verdict).run,
                    NotifyActivity(self._notify).run,
                ],
                build_id=BUILD_ID,
                max_heartbeat_throttle_interval=min(beat, timedelta(seconds=self._lease / 3)),
                # How long the runs that a dead worker had in memory wait for it.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            )
            for name in names
        ]
        # An empty context, so that steps do not inherit this caller's listeners or thread.
        running = [asyncio.create_task(each.run(), context=contextvars.Context()) for each in workers]
        try:
            for ended in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            await asyncio.gather(
                *(w.shutdown() for w, task in zip(workers, running, strict=True) if not task.done())
            )

    serve = sync_form(aserve)

    async def _worker_for(self, request: wire.Request) -> Worker:
        call = request.call
        tool = self._tools.get(call.action)
        if tool is None or tool.fingerprint != call.fingerprint:
            raise Refused(
                f"No worker has {call.action} as it was when {call.step_id} was planned. Start one that has, "
                "and call resume(). Or call reapprove() to bind the run to today's tools."
            )
        return await self._worker(request.owner, request.account, None)

    async def _checked_worker(self, ledger: Ledger, context: Context, approved: str | None = None) -> Worker:
        """The run must pass both under the caller's context and under the one that workers will build."""
        worker = await super()._checked_worker(ledger, context, approved)
        if context and len(context):
            rebuilt = (await self._worker(ledger.owner, ledger.account, None)).context(ledger.context)
            needs = (key for step_id in ledger.unfinished() for key in ledger.traits[step_id].needs)
            if lost := [key for key in needs if key in context and key not in rebuilt]:
                raise Refused(
                    f"The context key {lost[0]!r} would not reach the workers, as only a run's owner is sent. "
                    "Give the executor and its workers context_for=, to build it from the owner."
                )
            await checks.check_ahead(ledger, self._tools, self._runtime, rebuilt, approved)
        return worker

    async def _load(self, run_id: str) -> Ledger | None:
        check_name("run id", run_id)
        with self._server.errors():
            return await self._server.load(run_id)

    async def _list(self, query: Query, limit: int, after: str | None) -> list[Ledger]:
        check_query(KIND, query, limit, after)
        start = (float("inf"), "")
        if after is not None:
            if (last := await self._load(after)) is None:
                raise nothing_to_list_after(KIND, after)
            start = (last.head.created_at, after)
        unreadable: set[str] = set()
        while True:
            ids, ledgers = await self._newest(query, limit, start, unreadable), []
            for first in range(0, len(ids), _READS_AT_ONCE):
                batch = ids[first : first + _READS_AT_ONCE]
                ledgers += await asyncio.gather(*(self._load_or_note(each, unreadable) for each in batch))
            if unreadable.isdisjoint(ids):
                return [ledger for ledger in ledgers if ledger]

    async def _load_or_note(self, run_id: str, unreadable: set[str]) -> Ledger | None:
        try:
            return await self._load(run_id)
        except FormatError as error:
            logger.warning("A listing left out a run. %s", error)
            unreadable.add(run_id)
            return None

    async def _newest(
        self,
        query: Query,
        limit: int,
        start: tuple[float, str],
        left_out: set[str],
    ) -> list[str]:
        """The ids of the newest matching runs that were created before `start`."""
        found: set[tuple[float, str]] = set()
        may_match = search.summary_filter(query)

        def consider(run_id: str, summary: Mapping[str, Any]) -> None:
            if may_match(summary) and (summary["created"], run_id) < start and run_id not in left_out:
                found.add((summary["created"], run_id))
                if len(found) > limit:
                    found.remove(min(found))

        for run_id, summary in self._latest.copy().items():
            consider(run_id, summary)
        with self._server.errors():
            for closed in (False, True):
                async for run_id, summary, newest_to_come in self._server.summaries(query.statuses, closed):
                    if query.since is not None and newest_to_come + _CLOCKS_DIFFER_BY < query.since:
                        break
                    if len(found) == limit and all(
                        newest_to_come + _CLOCKS_DIFFER_BY < at for at, _ in found
                    ):
                        break
                    consider(run_id, summary)
        return [run_id for _, run_id in sorted(found, reverse=True)]

    async def _submit(self, ledger: Ledger, command: Command | None, worker: Worker | None) -> Ledger:
        with self._server.errors():
            began = await (
                self._update(ledger, command, bool(worker)) if command else self._start(ledger, bool(worker))
            )
            announce(ledger)
            self._remember(ledger)
            if worker or (command and not began.going):
                ledger = await RunWatcher(self._server, ledger.run_id, began.events).until_rest(
                    began.execution
                )
            else:
                ledger = await self._server.load(ledger.run_id) or ledger
        self._remember(ledger)
        return ledger

    def _remember(self, ledger: Ledger) -> None:
        with self._latest_lock:
            self._latest.pop(ledger.run_id, None)
            self._latest[ledger.run_id] = wire.summary_of(ledger)
            if len(self._latest) > _RUNS_REMEMBERED:
                del self._latest[next(iter(self._latest))]

    async def _start(self, ledger: Ledger, go_on: bool) -> wire.Receipt:
        if ledger.owner is not None:
            check_name("owner", ledger.owner)
        wire.require_room(ledger, ledger.parts)
        used = {step.action for step in ledger.calls.values()}
        routes = {name: queue for name, queue in self._routes.items() if name in used}
        ledger.set_head(temporal=TemporalSettings(self._lease, self._keep_for, routes))
        ledger.set_head(lease=wire.LEASE if go_on else None)
        handle = await self._server.start(ledger, WorkflowIDReusePolicy.REJECT_DUPLICATE)
        return wire.Receipt(handle.result_run_id, 0, go_on)

    async def _update(self, ledger: Ledger, command: Command, go_on: bool) -> wire.Receipt:
        request = wire.Update(command, ledger.version, go_on).data()
        wire.require_room(ledger, request)
        handle, timeout = await self._server.handle(ledger.run_id), self._server.timeout
        try:
            async with asyncio.timeout(timeout.total_seconds()):
                receipt = await handle.execute_update("decide", wire.pack(request), result_type=RawValue)
                return decode(wire.Receipt, wire.unpack(receipt))
        except WorkflowUpdateFailedError as error:
            cause = error.cause
            if isinstance(cause, ApplicationError) and cause.type in _REJECTIONS:
                raise _REJECTIONS[cause.type](cause.message) from None
            raise StoreError(f"The workflow of the run {ledger.run_id!r} failed: {cause}") from error
        except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            outlook = (
                f"The {name_of(type(command))} may still take effect when one does, and is safe to repeat."
            )
            raise no_worker(self._server.task_queue, timeout.total_seconds(), outlook) from None
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        await self._server.reopen(ledger.run_id)
        raise Raced


def _queue_name(given: object) -> str:
    if not isinstance(given, str) or not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", given):
        raise UsageError(
            f"A task_queue is named by up to 100 letters, digits, '_', '.' and '-', not {given!r}."
        )
    return given
