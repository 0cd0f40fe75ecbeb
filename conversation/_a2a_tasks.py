"""A2A tasks in a `Store`. One that waits for a run takes its state from the ledger whenever it is read."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from argi_actions._json import compact
from argi_actions.conversation._manager import ConversationManager
from argi_actions.errors import FormatError, NotFound, needs_extra
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.execution._ledger import digest
from argi_actions.storage import Record
from argi_actions.storage._repository import Repository, Stored
from argi_actions.tools import ActionContext
from argi_actions.tools._ownership import Caller

with needs_extra("a2a"):
    from a2a.helpers import new_data_part, new_message, new_text_part
    from a2a.server.context import ServerCallContext
    from a2a.server.tasks import TaskStore
    from a2a.types import Artifact, ListTasksRequest, ListTasksResponse, Message, Task, TaskState
    from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError
    from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

CALLER = "argi_context"

_STATES = {
    RunStatus.SUCCEEDED: TaskState.TASK_STATE_COMPLETED,
    RunStatus.AWAITING_APPROVAL: TaskState.TASK_STATE_AUTH_REQUIRED,
    RunStatus.REJECTED: TaskState.TASK_STATE_REJECTED,
    RunStatus.REFUSED: TaskState.TASK_STATE_REJECTED,
    RunStatus.CANCELLED: TaskState.TASK_STATE_CANCELED,
}
_FOLLOWS_ITS_RUN = (TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_AUTH_REQUIRED)
_PAGE = 50
_SECONDS_TO_STORE = 60


def context_of(call: ServerCallContext) -> ActionContext:
    context: ActionContext = call.state[CALLER]
    return context


def identity(caller: ActionContext) -> object:
    """What tells callers apart. Stored keys are made from it, so keep its shape."""
    return caller.owner if caller.tenant is None else [caller.tenant, caller.owner]


def plan_of(task: Task | None) -> str:
    """The id of the task's plan, which is also that of its run."""
    return str(MessageToDict(task.metadata).get("plan_id", "")) if task else ""


def told(task: Task, text: str, data: dict[str, object] | None = None) -> Message:
    parts = [new_text_part(text), *([new_data_part(data)] if data else [])]
    return new_message(parts, task.context_id, task.id)


def report(task: Task, run: ExecutionResult) -> tuple["TaskState", Message, Sequence[Artifact]]:
    """A run as a task's state, its message and its artifacts."""
    other = TaskState.TASK_STATE_WORKING if run.status.unfinished else TaskState.TASK_STATE_FAILED
    approval_ids = [approval.id for approval in run.approvals]
    mask = run._masker().data
    steps = [
        {"id": s.id, "action": s.action, "status": s.status, "value": mask(s.data) if s.shown else None}
        for s in run.steps
    ]
    # JSON in a text part, because a data part would turn every number into a double.
    results = [new_text_part(compact(steps), "application/json")]
    artifacts = [Artifact(artifact_id="results", name="results", parts=results)]
    ended = bool(steps) and not run.status.unfinished
    message = told(task, run.explain(), {"approval_ids": approval_ids} if approval_ids else None)
    return _STATES.get(run.status, other), message, artifacts if ended else []


@dataclass
class _TaskRecord(Stored):
    key: str
    caller: Caller
    task: Task
    version: int = 0

    @classmethod
    def from_record(cls, record: Record) -> Self:
        try:
            task = ParseDict(record.data["task"], Task(), ignore_unknown_fields=True)
        except ParseError as error:
            raise ValueError from error
        return cls(record.key, Caller.owning(record), task, record.version)

    def to_record(self, kind: str) -> Record:
        data, caller = {"task": MessageToDict(self.task)}, self.caller
        return Record(kind, self.key, data, self.version, owner=caller.owner, tenant=caller.tenant)


class StoredTasks(TaskStore):
    def __init__(self, manager: ConversationManager) -> None:
        self._records = Repository(manager.store, "a2a_task", _TaskRecord, "A2A task")
        self._executor = manager.executor

    async def save(self, task: Task, context: ServerCallContext) -> None:
        await self._write(task, context)

    async def start(self, task: Task, plan_id: str, call: ServerCallContext) -> bool:
        """Store the plan's id before it runs, so that a cancel in any process finds it. False if one came first."""
        # The SDK stores a new task in the background, and logs an error if it finds one there already.
        async with asyncio.timeout(_SECONDS_TO_STORE):
            while not await self._find(task.id, call):
                await asyncio.sleep(0.005)
        working = Task()
        working.CopyFrom(task)
        working.status.state = TaskState.TASK_STATE_WORKING
        working.metadata["plan_id"] = plan_id
        return await self._write(working, call)

    async def _write(self, task: Task, call: ServerCallContext) -> bool:
        """False if the stored task is cancelled, which is final."""
        while True:
            stored = await self._find(task.id, call)
            if stored and stored.task.status.state == TaskState.TASK_STATE_CANCELED:
                return False
            if stored and plan_of(stored.task) and _may_be_stale(task, stored.task):
                task.metadata["plan_id"] = plan_of(stored.task)
            version = stored.version if stored else 0
            if await self._records.save(
                _TaskRecord(_key(task.id, call), Caller.of(context_of(call)), task, version)
            ):
                return True

    async def _find(self, task_id: str, call: ServerCallContext) -> _TaskRecord | None:
        return await self._records.find(_key(task_id, call), Caller.of(context_of(call)).owns)

    async def get(self, task_id: str, context: ServerCallContext) -> Task | None:
        record = await self._find(task_id, context)
        return await self._as_it_stands(record.task) if record else None

    async def list(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        if (caller := Caller.of(context_of(context))).owner is None:
            raise UnsupportedOperationError("Only a caller who is known can list tasks.")
        size, after = params.page_size or _PAGE, params.page_token or None
        try:
            records = await self._records.list(
                caller.owns, owner=caller.owner, tenant=caller.tenant, limit=size, after=after
            )
        except NotFound:
            raise InvalidParamsError("That page token is not known.") from None
        current = []
        for record in records:
            with suppress(FormatError):  # A run that cannot be read must not hide the other tasks.
                current.append(await self._as_it_stands(record.task))
        tasks = [
            task
            for task in current
            if params.context_id in ("", task.context_id)
            and params.status in (TaskState.TASK_STATE_UNSPECIFIED, task.status.state)
            and task.status.timestamp.ToNanoseconds() >= params.status_timestamp_after.ToNanoseconds()
        ]
        token = records[-1].key if len(records) == size else ""
        return ListTasksResponse(tasks=tasks, next_page_token=token, page_size=size, total_size=len(tasks))

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        await self._records.delete(_key(task_id, context))

    async def run_of(self, task: Task | None) -> ExecutionResult | None:
        with suppress(NotFound):
            return await self._executor.aget(plan_of(task)) if plan_of(task) else None
        return None

    async def _as_it_stands(self, task: Task) -> Task:
        if task.status.state in _FOLLOWS_ITS_RUN and (run := await self.run_of(task)):
            task.status.state, message, artifacts = report(task, run)
            task.status.message.CopyFrom(message)
            task.artifacts.extend(() if task.artifacts else artifacts)
        return task


def _may_be_stale(task: Task, stored: Task) -> bool:
    """Whether `task` may have been read before its plan started, and so lacks the id that a cancel needs."""
    if task.status.state == TaskState.TASK_STATE_CANCELED:
        return True
    return stored.status.state == TaskState.TASK_STATE_WORKING and task.status.state != stored.status.state


def _key(task_id: str, call: ServerCallContext) -> str:
    return digest(identity(context_of(call)), task_id)
