"""A caller's wait for a run to come to rest: it passes events on, and gives up if no worker is there."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from temporalio.api.enums.v1 import PendingActivityState, PendingWorkflowTaskState, TaskQueueType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, DescribeWorkflowExecutionResponse
from temporalio.client import WorkflowHistoryEventFilterType, WorkflowQueryFailedError
from temporalio.common import RawValue
from temporalio.service import RPCError

from argi_actions.errors import NotFound, StoreError
from argi_actions.execution._ledger import Ledger
from argi_actions.execution.temporal import _wire as wire
from argi_actions.execution.temporal._server import QUERY_TIMEOUT, Handle, Server
from argi_actions.tools._events import emit, listening

_LOOK_EVERY = 0.5


def no_worker(queue: str, seconds: float, outlook: str) -> StoreError:
    return StoreError(
        f"No worker on the task queue {queue!r} answered within {seconds:g} seconds. {outlook} "
        "Start one with `argi worker APP`, or with the executor's serve()."
    )


class RunWatcher:
    def __init__(self, server: Server, run_id: str, events_told: int) -> None:
        self._server = server
        self._run_id = run_id
        self._timeout = server.timeout.total_seconds()
        self._told = events_told
        self._keys_told: set[str] = set()
        self._reached = ("", 0)
        self._heard_at = time.monotonic()
        #: When each task that no worker has taken was first seen.
        self._untaken: dict[tuple[str, int, int], float] = {}

    async def until_rest(self, execution: str | None) -> Ledger:
        while True:
            handle = await self._server.handle(self._run_id, execution)
            last = (await self._until_closed(handle)).workflow_execution_continued_as_new_event_attributes
            await self._relay_events(handle)
            if not last.new_execution_run_id:  # It was terminated.
                if ledger := await self._server.load(self._run_id):
                    return ledger
                raise NotFound(f"The run {self._run_id!r} was deleted while it was going.")
            ledger = wire.ledger_of(await self._server.decode(last.input))
            if not ledger.head.lease:
                return ledger
            execution, self._told = last.new_execution_run_id, 0

    async def _until_closed(self, handle: Handle) -> HistoryEvent:
        closing = asyncio.create_task(self._last_event(handle))
        try:
            interval = _LOOK_EVERY if listening() else min(self._timeout / 4, 2.5)
            while not (await asyncio.wait([closing], timeout=interval))[0]:
                await self._check_progress(handle)
            return closing.result()
        finally:
            closing.cancel()

    async def _last_event(self, handle: Handle) -> HistoryEvent:
        only_last = WorkflowHistoryEventFilterType.CLOSE_EVENT
        while True:
            # The server may be restarting, and `_check_progress` says when that has taken too long.
            with suppress(RPCError):
                async for event in handle.fetch_history_events(
                    wait_new_event=True, event_filter_type=only_last
                ):
                    return event
            await asyncio.sleep(_LOOK_EVERY)

    async def _check_progress(self, handle: Handle) -> None:
        try:
            described = (await handle.describe(rpc_timeout=self._server.timeout)).raw_description
            await self._require_workers(described)
        except RPCError as error:
            if time.monotonic() - self._heard_at > self._timeout:
                raise StoreError(
                    f"Temporal stopped answering: {error.message.rstrip('.')}. "
                    f"The run {self._run_id!r} is recorded, and goes on when the server is back."
                ) from error
            return
        # Temporal Cloud bills each query, and there is no new event unless the history has grown.
        info = described.workflow_execution_info
        if (reached := (info.execution.run_id, info.history_length)) != self._reached:
            self._reached = reached
            await self._relay_events(handle)
        for pending in described.pending_activities:
            if listening() and pending.heartbeat_details.payloads:
                self._tell(await self._server.decode(pending.heartbeat_details))
        self._heard_at = time.monotonic()

    async def _require_workers(self, described: DescribeWorkflowExecutionResponse) -> None:
        now, main = time.monotonic(), self._server.task_queue
        untaken = [
            (each.activity_options.task_queue.name or main, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY)
            for each in described.pending_activities
            if each.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        ]
        if (
            described.pending_workflow_task.state
            == PendingWorkflowTaskState.PENDING_WORKFLOW_TASK_STATE_SCHEDULED
        ):
            untaken.append((main, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW))
        length = described.workflow_execution_info.history_length
        self._untaken = {(*task, length): self._untaken.get((*task, length), now) for task in untaken}
        for (queue, kind, _), since in self._untaken.items():
            if now - since >= self._timeout and not await self._is_polled(queue, kind):
                outlook = f"The run {self._run_id!r} is recorded, and goes on as soon as one does."
                raise no_worker(queue, self._timeout, outlook)

    async def _is_polled(self, queue: str, kind: Any) -> bool:
        """Whether a worker has polled the queue lately. If so, it is only busy, and the caller keeps waiting."""
        client = await self._server.client()
        request = DescribeTaskQueueRequest(
            namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=kind
        )
        described = await client.workflow_service.describe_task_queue(request, timeout=self._server.timeout)
        return any(
            time.time() - each.last_access_time.ToSeconds() < self._timeout for each in described.pollers
        )

    async def _relay_events(self, handle: Handle) -> None:
        # Events are optional, so do not wait for them if no worker answers.
        with suppress(RPCError, WorkflowQueryFailedError):
            while listening():
                page = await handle.query(
                    "events", self._told, result_type=RawValue, rpc_timeout=QUERY_TIMEOUT
                )
                events, more = wire.unpack(page)
                self._told += len(events)
                self._tell(events)
                if not more:
                    return

    def _tell(self, events: list[Any]) -> None:
        for kind, step_id, data, *key in events:
            if self._keys_told.isdisjoint(key):
                self._keys_told.update(key)
                emit(kind, self._run_id, step_id, **data)
