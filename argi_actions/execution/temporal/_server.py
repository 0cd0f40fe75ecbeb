"""Reaching a Temporal server, and reading runs from it. No read needs a worker."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payloads
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowHandle,
    WorkflowHistory,
    WorkflowQueryFailedError,
)
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import ExecuteWorkflowInput, Interceptor, Replayer, WorkflowInboundInterceptor

from argi_actions.errors import FormatError, StoreError, scrub
from argi_actions.execution import _progress as progress
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._status import Raced, Refused, RunStatus
from argi_actions.execution.temporal import _wire as wire
from argi_actions.execution.temporal._codec import encrypting, require_plain
from argi_actions.execution.temporal._workflows import FINISHED, UNFINISHED, WORKFLOWS
from argi_actions.storage._keys import NO_KEYS, Keyring

Handle = WorkflowHandle[Any, Any]

#: How long a read waits for a worker's answer, before it works the answer out from the history.
QUERY_TIMEOUT = timedelta(seconds=2)
#: A worker would otherwise name its build by hashing every loaded module, which takes seconds.
BUILD_ID = "argi-actions"
_MOST_EVENTS_AT_REST = 30
_OPEN = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


class Server:
    """The runs of one task queue."""

    def __init__(
        self,
        target: str | Client,
        namespace: str | None,
        task_queue: str,
        timeout: float,
        keys: Keyring = NO_KEYS,
    ) -> None:
        self._keys = keys
        self.task_queue = task_queue
        self.timeout = timedelta(seconds=timeout)
        self._client = encrypting(target, keys) if isinstance(target, Client) else None
        self._address = target if isinstance(target, str) else target.service_client.config.target_host
        self._namespace = namespace

    async def client(self) -> Client:
        if self._client is None:
            # Temporal's own settings, such as TEMPORAL_API_KEY and TEMPORAL_TLS, apply.
            settings = ClientConfig.load_client_connect_config()
            settings["target_host"] = self._address
            settings["namespace"] = self._namespace or settings.get("namespace") or "default"
            try:
                self._client = encrypting(await Client.connect(**settings), self._keys)
            except (RuntimeError, ValueError) as error:
                cause = "Nothing listens there." if "ConnectionRefused" in str(error) else str(error)
                raise self._failure(cause) from None
        return self._client

    def _failure(self, cause: str) -> StoreError:
        return StoreError(scrub(f"Temporal at {self._address} cannot be used: {cause.rstrip('.')}."))

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            raise self._failure(error.message) from error

    def workflow_id(self, run_id: str) -> str:
        return f"{self.task_queue}/{run_id}"

    async def handle(self, run_id: str, execution: str | None = None) -> Handle:
        return (await self.client()).get_workflow_handle(self.workflow_id(run_id), run_id=execution)

    async def decode(self, payloads: Payloads) -> Any:
        converter = (await self.client()).data_converter
        return wire.unpack((await converter.decode(payloads.payloads[:1], [RawValue]))[0])

    async def load(self, run_id: str) -> Ledger | None:
        handle = await self.handle(run_id)
        try:
            events = await self._first_events(handle)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND and "namespace" not in error.message.lower():
                return None
            raise
        started = events[0].workflow_execution_started_event_attributes
        if started.workflow_type.name not in (UNFINISHED, FINISHED):
            raise FormatError(f"The workflow {handle.id!r} is not a run. Use a task queue of its own.")
        ledger = wire.ledger_of(await self.decode(started.input))
        decided = any(
            event.HasField("workflow_execution_update_accepted_event_attributes") for event in events
        )
        if ledger.head.lease or decided or len(events) == _MOST_EVENTS_AT_REST:
            ledger = await self._load_going(handle)
            terminated = ledger.head.lease and not await self._is_open(handle)
        else:
            terminated = events[-1].HasField("workflow_execution_terminated_event_attributes")
        if terminated and ledger.status(0).unfinished:
            now = time.time()
            ledger.set_head(lease=ledger.head.lease and replace(wire.LEASE, until=now))
            progress.recover(ledger, now)
            progress.stop(ledger, RunStatus.CANCELLED, "Its workflow was terminated.", now)
            ledger.changed.clear()
            ledger.events.clear()
        return ledger

    async def _first_events(self, handle: Handle) -> list[HistoryEvent]:
        events = []
        async for event in handle.fetch_history_events(
            page_size=_MOST_EVENTS_AT_REST, rpc_timeout=self.timeout
        ):
            events.append(event)
            if len(events) == _MOST_EVENTS_AT_REST:
                break
        return events

    async def _load_going(self, handle: Handle) -> Ledger:
        ledger = None
        with suppress(RPCError, WorkflowQueryFailedError):
            state = await handle.query("read", result_type=RawValue, rpc_timeout=QUERY_TIMEOUT)
            ledger = wire.ledger_of(wire.unpack(state))
        if ledger is None:
            history = await handle.fetch_history(rpc_timeout=self.timeout)
            ledger = await self._replayed(history)
            if ledger.head.lease:
                last_heard = history.events[-1].event_time.ToMilliseconds() / 1000
                lease = replace(wire.LEASE, until=last_heard + wire.settings_of(ledger).lease)
                ledger.head = replace(ledger.head, lease=lease)
        return ledger

    async def _is_open(self, handle: Handle) -> bool:
        return (await handle.describe(rpc_timeout=self.timeout)).status in _OPEN

    async def start(self, ledger: Ledger, reuse: WorkflowIDReusePolicy) -> Handle:
        try:
            return await (await self.client()).start_workflow(
                UNFINISHED if ledger.status(0).unfinished else FINISHED,
                wire.pack(wire.state_of(ledger)),
                id=self.workflow_id(ledger.run_id),
                task_queue=self.task_queue,
                id_reuse_policy=reuse,
                memo=wire.summary_of(ledger),
                rpc_timeout=self.timeout,
            )
        except WorkflowAlreadyStartedError:
            raise Raced from None

    async def reopen(self, run_id: str) -> None:
        """See that a run has an open workflow to take decisions.

        A terminated run gets a new one, in which it is at rest, so that it can still be resolved and undone.
        """
        status = (await (await self.handle(run_id)).describe(rpc_timeout=self.timeout)).status
        if status is WorkflowExecutionStatus.TERMINATED:
            if ledger := await self.load(run_id):
                await self.start(ledger, WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY)
        elif status not in _OPEN:
            raise Refused("The run can no longer be changed: it is older than keep_for.")

    async def _replayed(self, history: WorkflowHistory) -> Ledger:
        """What a worker would have answered. A replay runs no activity."""
        started = history.events[0].workflow_execution_started_event_attributes
        if not any(event.HasField("workflow_task_completed_event_attributes") for event in history.events):
            return wire.ledger_of(await self.decode(started.input))
        reader, converter = _ReplayReader(), (await self.client()).data_converter
        replayer = Replayer(
            workflows=WORKFLOWS,
            interceptors=[reader],
            data_converter=converter,
            build_id=BUILD_ID,
            debug_mode=True,
        )
        if (await replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure:
            raise StoreError(
                f"No worker answered for {history.workflow_id!r}, and its history does not replay."
            )
        return wire.ledger_of(reader.state)

    async def summaries(
        self, statuses: Sequence[str] | None, closed: bool
    ) -> AsyncIterator[tuple[str, dict[str, Any], float]]:
        """Each run's id and summary, with an upper bound on its creation time and on those of the runs after it."""
        types = {UNFINISHED if RunStatus(status).unfinished else FINISHED for status in statuses or RunStatus}
        states = ("Completed", "Terminated") if closed else ("Running",)
        query = (
            f"TaskQueue = '{self.task_queue}' "
            f"AND (WorkflowType IN ({', '.join(map(repr, sorted(types)))}) OR ExecutionStatus = 'Terminated') "
            f"AND ExecutionStatus IN ({', '.join(map(repr, states))})"
        )
        async for found in (await self.client()).list_workflows(
            query, page_size=250, rpc_timeout=self.timeout
        ):
            if found.workflow_type not in (UNFINISHED, FINISHED):
                continue
            if not self._keys.ids:
                require_plain(found.raw_info.memo.fields["status"])
            latest = (found.close_time or found.start_time).timestamp()
            run_id, summary = found.id.partition("/")[2], dict(await found.memo())
            yield run_id, summary, latest
            if found.status is WorkflowExecutionStatus.TERMINATED and found.workflow_type == UNFINISHED:
                # It had no chance to update its memo, and only reading it tells which of these it is.
                for status in (RunStatus.CANCELLED, RunStatus.IN_DOUBT):
                    yield run_id, {**summary, "status": status.value}, latest


class _ReplayReader(Interceptor):
    """Copies the ledger after each step of a replay, since the workflow is gone when the replay ends."""

    def __init__(self) -> None:
        self.state: dict[str, Any] = {}

    def workflow_interceptor_class(self, input: object) -> type[WorkflowInboundInterceptor]:
        def note() -> bool:
            self.state = wire.state_of(workflow.instance().ledger)
            return False

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                self._noting = asyncio.create_task(workflow.wait_condition(note))
                return await super().execute_workflow(input)

        return Inbound
