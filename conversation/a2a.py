"""An app served over A2A. A context is a session, and a task is one request with its questions and its run."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress

from argi_actions._json import DECODER
from argi_actions._sync import call_app
from argi_actions.agents._reports import repeats
from argi_actions.conversation._a2a_tasks import (
    CALLER,
    StoredTasks,
    context_of,
    identity,
    plan_of,
    report,
    told,
)
from argi_actions.conversation._manager import ConversationManager
from argi_actions.conversation._turn import Turn
from argi_actions.errors import Conflict, NotFound, UsageError, needs_extra
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.execution._ledger import digest
from argi_actions.plans import PlanStatus
from argi_actions.tools import ActionContext
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._runtime import report_crash

with needs_extra("a2a"):
    from a2a.helpers import new_task, new_text_part
    from a2a.server.agent_execution import AgentExecutor, RequestContext, RequestContextBuilder
    from a2a.server.context import ServerCallContext
    from a2a.server.events import Event, EventQueue
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import (
        DefaultServerCallContextBuilder,
        create_agent_card_routes,
        create_jsonrpc_routes,
    )
    from a2a.server.tasks import TaskUpdater
    from a2a.types import (
        AgentCapabilities,
        AgentCard,
        AgentInterface,
        AgentSkill,
        CancelTaskRequest,
        HTTPAuthSecurityScheme,
        Message,
        SecurityScheme,
        SendMessageRequest,
        Task,
        TaskState,
    )
    from a2a.utils.task import apply_history_length
    from google.protobuf.json_format import MessageToDict
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import PlainTextResponse, Response
    from starlette.routing import Route

__all__ = ["a2a_app"]

_LARGEST_BODY = 1_048_576
# A task that waits is let go from memory, and read from the store when it is next used.
_IDLE_SECONDS = 60.0
_DATA = "argi_data"
_UNKNOWN_CALLER = "A2A caller"
_AT_WORK = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


def a2a_app(
    manager: ConversationManager,
    *,
    url: str,
    name: str,
    description: str,
    authenticate: Callable[[Request], object] | None = None,
    security_scheme: SecurityScheme | None = None,
    context: Context = None,
    caller_may_approve: bool = False,
) -> Starlette:
    """An ASGI app that serves `manager`. A READY plan runs at once, as far as its first approval.

    It speaks version 1.0 of the protocol, with no push notifications. A context id is a session. A message
    that is sent again with the same `messageId` runs nothing, and gets its task back.

    A pending plan is `input-required`, with the question and a JSON Schema. A run that waits for approval is
    `auth-required`, with its `approval_ids`. A run that is going, stalled or in doubt is `working`. With
    `caller_may_approve`, the caller sends the data part `{"approval_id": "...", "approve": true}`, and
    `can_approve` still applies.

    A run that succeeded is `completed`, and its artifact has each step's result as JSON text. A task is
    `rejected` if no action fits, or if its run was refused or rejected.

    Args:
        url: Where callers reach this app.
        name: The agent's name on its public card.
        description: What the card says that the agent does.
        authenticate: Takes the request, and gives the caller's `ActionContext`, or None to refuse. It may be
            async. Without it, anyone may call.
        security_scheme: The credentials that `authenticate` expects, for the card. The default is a bearer token.
        context: Values for every caller.
        caller_may_approve: Whether a caller may decide the approvals of its own tasks.
    """
    if not isinstance(manager, ConversationManager):
        raise UsageError(f"a2a_app takes a ConversationManager, not {type(manager).__name__}.")
    if not isinstance(url, str) or not url.startswith(("http://", "https://")):
        raise UsageError("`url` is where callers reach this app, such as https://example.com/a2a/.")
    if security_scheme is not None and not (authenticate and isinstance(security_scheme, SecurityScheme)):
        raise UsageError(
            "`security_scheme` is an a2a.types.SecurityScheme, and needs `authenticate` to check it."
        )
    scheme = security_scheme or SecurityScheme(
        http_auth_security_scheme=HTTPAuthSecurityScheme(scheme="Bearer")
    )
    modes = ["text/plain", "application/json"]
    card = AgentCard(
        name=name,
        description=description,
        version="1",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=modes,
        default_output_modes=modes,
        # The card is public, so it does not list the actions, which a policy may hide from a caller.
        skills=[AgentSkill(id=name, name=name, description=description, tags=["actions"])],
    )
    if authenticate:
        card.security_schemes["default"].CopyFrom(scheme)
        card.security_requirements.add().schemes["default"].SetInParent()
    tasks = StoredTasks(manager)
    handler = _Handler(_Service(manager, tasks, caller_may_approve is True), tasks, card)
    (rpc,) = create_jsonrpc_routes(handler, "/", _WithCaller())

    async def guarded(request: Request) -> Response:
        caller = await call_app(authenticate, request) if authenticate else as_context(context)
        if caller is None or caller is False:
            return PlainTextResponse("Not authorised.", 401, {"www-authenticate": _challenge(scheme)})
        # A page in a browser can post plain text to any address, but not JSON.
        if not request.headers.get("content-type", "").partition(";")[0].strip().endswith("json"):
            return PlainTextResponse("Send application/json.", 415)
        if not (length := request.headers.get("content-length", "")).isdigit() or int(length) > _LARGEST_BODY:
            return PlainTextResponse(f"Send a Content-Length of at most {_LARGEST_BODY:,} bytes.", 413)
        own, shared = as_context(caller), as_context(context)
        request.scope[CALLER] = own.replace(
            {**shared, **own},
            tenant=own.tenant or shared.tenant,
            locale=own.locale or shared.locale,
            timezone=own.timezone or shared.timezone,
        )
        request.scope[_DATA] = _data_parts(await request.body())
        response: Response = await rpc.endpoint(request)
        return response

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await handler.aclose()

    routes = [*create_agent_card_routes(card), Route("/", guarded, methods=["POST"])]
    return Starlette(routes=routes, lifespan=lifespan)


class _WithCaller(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        call = super().build(request)
        call.state.update({key: request.scope[key] for key in (CALLER, _DATA)})
        return call


class _StableIds(RequestContextBuilder):
    """Derives new ids from the message, so that a message which is sent again meets its own session and task."""

    def __init__(self, tasks: StoredTasks) -> None:
        self._tasks = tasks

    async def build(
        self,
        context: ServerCallContext,
        params: SendMessageRequest | None = None,
        task_id: str | None = None,
        context_id: str | None = None,
        task: Task | None = None,
    ) -> RequestContext:
        if params and not task_id:
            derived = _first_task_id(params.message, context)
            context_id = context_id or digest("context", derived)
            # If the first copy is still at work, or its worker died, this one follows the same turn in a new task.
            task_id = None if await self._tasks.get(derived, context) else derived
        return RequestContext(context, params, task_id, context_id, task)


class _Handler(DefaultRequestHandler):
    def __init__(self, service: "_Service", tasks: StoredTasks, card: AgentCard) -> None:
        super().__init__(
            service,
            tasks,
            card,
            request_context_builder=_StableIds(tasks),
            interrupted_task_timeout=_IDLE_SECONDS,
        )
        self._service = service
        self._tasks = tasks

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Message | Task:
        answer: Message | Task = await self._answered(params, context) or await super().on_message_send(
            params, context
        )
        return answer

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        if task := await self._answered(params, context):
            yield task
            return
        async with aclosing(super().on_message_send_stream(params, context)) as events:
            async for event in events:
                yield event

    async def _answered(self, params: SendMessageRequest, call: ServerCallContext) -> Task | None:
        """The task, if this very message has been sent before and has had its answer."""
        message = params.message
        task = await self._tasks.get(message.task_id or _first_task_id(message, call), call)
        if task is None or task.status.state in _AT_WORK:
            return None
        if message.task_id and _content(message) not in map(_content, task.history):
            return None
        return apply_history_length(task, params.configuration)

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task | None:
        """The SDK tells its executor only if this process holds the task, and the run must stop in any case."""
        task: Task | None = await super().on_cancel_task(params, context)
        if (stored := await self._tasks.get(params.id, context)) and plan_of(stored):
            await self._service.drop_plan(stored, plan_of(stored), context_of(context))
        return task


class _Service(AgentExecutor):
    def __init__(self, manager: ConversationManager, tasks: StoredTasks, caller_may_approve: bool) -> None:
        self._manager = manager
        self._tasks = tasks
        self._caller_may_approve = caller_may_approve

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task, caller = context.current_task, context_of(context.call_context)
        if task is None:
            task = new_task(context.task_id or "", context.context_id or "", TaskState.TASK_STATE_SUBMITTED)
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        try:
            if run := await self._tasks.run_of(task):
                run = await self._decide(task, run, context, caller)
            else:
                run = await self._converse(task, context, caller, updater)
        except Conflict as error:
            return await updater.failed(told(task, str(error)))
        except Exception as error:  # The SDK would pass its text to the caller.
            report_crash("An A2A request", error, caller)
            return await updater.failed(told(task, "The request failed with an unexpected error."))
        if run:
            state, message, artifacts = report(task, run)
            for artifact in artifacts:
                await updater.add_artifact(list(artifact.parts), artifact.artifact_id, artifact.name)
            await updater.update_status(state, message)

    async def _converse(
        self, task: Task, request: RequestContext, caller: ActionContext, updater: TaskUpdater
    ) -> ExecutionResult | None:
        assert request.message is not None
        manager, session_id = self._manager, _session_id(task, caller)
        turn_id = digest(request.message.message_id)
        if any(part.raw or part.url for part in request.message.parts):
            refuse = updater.requires_input if plan_of(task) else updater.reject
            await refuse(
                told(task, "This agent takes no files, so the message was not read. Send text or data.")
            )
            return None
        if (values := request.call_context.state[_DATA]) and plan_of(task):
            try:
                turn = await manager.aanswer(
                    session_id, values, plan_id=plan_of(task), turn_id=turn_id, context=caller
                )
            except UsageError as mistake:
                await updater.requires_input(told(task, str(mistake)))
                return None
        else:
            turn = await manager.aconverse(
                request.get_user_input(), session_id, turn_id=turn_id, context=caller
            )
        plan = turn.plan
        if plan.status is not PlanStatus.READY:
            state = _state_without_a_run(turn)
            form: dict[str, object] | None = {"schema": turn.form_schema()} if turn.pending_params else None
            noted = {"plan_id": plan.id} if plan.status is PlanStatus.PENDING else None
            if plan.is_answer:
                await updater.add_artifact([new_text_part(plan.message)], "answer", "answer")
            await updater.update_status(state, told(task, turn.reply, form), metadata=noted)
            return None
        for _, problem in repeats(plan, (), manager.planner.registry):
            await manager.acancel(session_id, plan_id=plan.id, context=caller)
            return ExecutionResult.refused(plan.id, problem)
        if not await self._tasks.start(task, plan.id, request.call_context):
            await self.drop_plan(task, plan.id, caller)
            await updater.cancel()
            return None
        await updater.update_status(TaskState.TASK_STATE_WORKING, metadata={"plan_id": plan.id})
        # The SDK cancels this coroutine with its task, which would leave a running write in doubt.
        return await asyncio.shield(manager.aexecute(session_id, plan.id, context=caller))

    async def _decide(
        self, task: Task, run: ExecutionResult, request: RequestContext, caller: ActionContext
    ) -> ExecutionResult:
        """Words never decide an approval. Data does, where the app allows it."""
        data, manager = request.call_context.state[_DATA], self._manager
        approval_id, approve = data.get("approval_id"), data.get("approve")
        if not (self._caller_may_approve and isinstance(approval_id, str) and isinstance(approve, bool)):
            return run
        decide = manager.aapprove if approve else manager.areject
        with suppress(Conflict, NotFound):
            by, session_id = caller.owner or _UNKNOWN_CALLER, _session_id(task, caller)
            decided = await asyncio.shield(
                decide(run.run_id, approval_id, by=by, session_id=session_id, context=caller)
            )
            return run if decided.status is RunStatus.REFUSED else decided
        return await manager.executor.aget(run.run_id)

    async def drop_plan(self, task: Task, plan_id: str, caller: ActionContext) -> None:
        manager, by, cancelled = self._manager, caller.owner or _UNKNOWN_CALLER, []
        with suppress(NotFound):
            cancelled = await manager.acancel(
                _session_id(task, caller), plan_id=plan_id, by=by, context=caller
            )
        if not cancelled:  # A run may outlive its session.
            with suppress(NotFound):
                await manager.executor.acancel(plan_id, by=by, context=caller)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id is not None and context.context_id is not None
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def _session_id(task: Task, caller: ActionContext) -> str:
    """Callers choose context ids, and must not reach each other's sessions or the app's own."""
    return f"a2a-{digest(identity(caller), task.context_id)}"


def _content(message: Message) -> str:
    return digest(message.message_id, [MessageToDict(part) for part in message.parts])


def _first_task_id(message: Message, call: ServerCallContext) -> str:
    return digest(identity(context_of(call)), message.context_id, _content(message))


def _challenge(scheme: SecurityScheme) -> str:
    """The WWW-Authenticate header. OAuth and OpenID Connect use bearer tokens too."""
    if scheme.HasField("api_key_security_scheme"):
        return "ApiKey"
    return scheme.http_auth_security_scheme.scheme or "Bearer"


def _state_without_a_run(turn: Turn) -> "TaskState":
    if turn.pending_params:
        return TaskState.TASK_STATE_INPUT_REQUIRED
    if turn.plan.is_answer:
        return TaskState.TASK_STATE_COMPLETED
    return TaskState.TASK_STATE_REJECTED if turn.plan.no_action else TaskState.TASK_STATE_FAILED


def _data_parts(body: bytes) -> dict[str, object]:
    """A message's data parts, merged. They are read here, as the SDK would round each number to a double."""
    try:
        parts = DECODER.decode(body.decode("utf-8-sig"))["params"]["message"]["parts"]
        return {
            key: value
            for part in parts
            if isinstance(part.get("data"), dict)
            for key, value in part["data"].items()
        }
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return {}  # It is not a message, or the SDK will say what is wrong with it.
