"""Actions and assistants as another framework's tools. Every call is a plan that an executor runs."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

from argi_actions._json import exact_data, to_data
from argi_actions._sync import call_app
from argi_actions.adapters._models.replies import Reply, reply_to_action, reply_to_plan, reply_to_request
from argi_actions.errors import ActionFailed, NotFound, UsageError
from argi_actions.execution import ExecutionResult, Executor
from argi_actions.execution._ledger import digest
from argi_actions.execution._status import Refused
from argi_actions.execution._worker import context_of
from argi_actions.planning._checker import Checker
from argi_actions.planning._dialogue import Dialogue
from argi_actions.plans import Plan, PlanStatus, Source
from argi_actions.plans._binding import BadDocument, read_document
from argi_actions.plans._forms import escape
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._caller_key import caller_key
from argi_actions.tools._coerce import Path
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._policy import visible_tools
from argi_actions.tools._runtime import NotCleared, report_crash

#: The app's context, or a function that makes it from what the framework knows of a call.
ContextSource = Context | Callable[[Any], Any]

#: Awaits a run that is about to start. It is also given the run's id and its context.
Supervisor = Callable[[Awaitable[ExecutionResult], str, ActionContext], Awaitable[ExecutionResult]]


@dataclass(frozen=True, slots=True)
class Caller:
    """What a framework knows of a call. `native` is its own object, for the app's context function."""

    native: Any = None
    call_id: str | None = None
    conversation: str | None = None
    supervise: Supervisor = lambda running, run_id, context: running


class Exported(ABC):
    """One tool, in no framework's terms."""

    name: str
    description: str
    parameters: dict[str, Any]
    read_only = False
    idempotent = False

    def __init__(self, executor: Executor, context: ContextSource) -> None:
        self.executor = executor
        self._context = context if callable(context) or context is None else as_context(context)

    async def context(self, native: Any) -> ActionContext:
        """The caller's context. Raises `Refused` if the app's function fails."""
        try:
            given = await call_app(self._context, native) if callable(self._context) else self._context
        except ActionFailed as error:
            raise Refused(str(error)) from None
        except Exception as error:
            # Some frameworks would show the model its text.
            report_crash("The context function", error, ActionContext())
            raise Refused("Nothing was run: the context could not be built. The log has the cause.") from None
        return as_context(given)

    async def call(self, args: Mapping[str, Any], caller: Caller) -> Reply:
        try:
            context = await self.context(caller.native)
        except Refused as refusal:
            return Reply("refused", str(refusal))
        return await self.call_as(context, args, caller)

    @abstractmethod
    async def call_as(self, context: ActionContext, args: Mapping[str, Any], caller: Caller) -> Reply: ...

    @abstractmethod
    def report(self, run: ExecutionResult) -> Reply:
        """What the calling model is told of a run."""


class ExportedAction(Exported):
    def __init__(self, executor: Executor, tool: Tool, context: ContextSource) -> None:
        super().__init__(executor, context)
        self.name, self.description = tool.name, tool.description
        self.parameters = {"type": "object", "properties": {}, **to_data(tool.parameters)}
        self.read_only, self.idempotent = tool.read_only, tool.idempotent
        self.tool = tool

    async def call_as(self, context: ActionContext, args: Mapping[str, Any], caller: Caller) -> Reply:
        try:
            draft = {name: escape(exact_data(value)) for name, value in args.items()}
        except (ValueError, RecursionError) as error:
            return Reply("refused", f"Nothing was run. An argument cannot be passed on as it is: {error}.")
        return await self.run(context, draft, (), caller)

    async def run(
        self, context: ActionContext, draft: Mapping[str, Any], answered: Sequence[Path], caller: Caller
    ) -> Reply:
        """Run a step's arguments. The values at the `answered` paths came from a person."""
        try:
            document = read_document({"steps": [{"action": self.name, "args": draft}]}, self.executor.limits)
            run_id = self._run_id(document.steps, caller, context)
            # Before binding, since a call that has run may have changed its own choices.
            if run_id and (recorded := await self._recorded(run_id, context)):
                return self.report(recorded)
            checker = await self._checker(context)
        except (BadDocument, NotCleared, Refused) as refusal:
            return Reply("refused", str(refusal))
        # The user's words are not known here, so no value can be held to them.
        settled: dict[Path, Source] = {("s1", "args"): Source.INFERRED}
        settled |= {("s1", *path): Source.USER for path in answered}
        plan = await checker.bind(document, replace(checker.facts(None), known_sources=settled), None)
        if plan.status is not PlanStatus.READY:
            return reply_to_plan(plan)
        running = self.executor.aexecute(plan, run_id=run_id, context=context)
        return self.report(await caller.supervise(running, run_id or plan.id, context))

    def report(self, run: ExecutionResult) -> Reply:
        return reply_to_action(run)

    def _run_id(self, steps: Any, caller: Caller, context: ActionContext) -> str | None:
        """The same for a replay. Some servers number their calls from 0 each time, so an id is not enough."""
        if not caller.call_id or (self.read_only and not self.tool.approval):
            return None
        return digest(caller_key(context.owner, context.tenant), caller.conversation, caller.call_id, steps)

    async def _recorded(self, run_id: str, context: ActionContext) -> ExecutionResult | None:
        try:
            return await self.executor.aget(run_id, context=context)
        except NotFound:
            return None

    async def _checker(self, given: ActionContext) -> Checker:
        executor = self.executor
        context = await context_of(given.owner, given, executor.context_for)
        context._scope = executor._scope or context._scope
        # First, so that a caller who may not use the action is not shown its choices.
        await executor._runtime.foresee(self.tool, {}, context, complete=False, choices=False)
        has_policy = executor.policy is not None
        return Checker("", {self.name: self.tool}, Dialogue(), context, (), executor.limits, has_policy)


def exported_actions(executor: Executor, context: ContextSource) -> list[ExportedAction]:
    if not isinstance(executor, Executor):
        raise UsageError(
            f"export_tools takes an executor, not {type(executor).__name__}. "
            "Use export_tools(PlanExecutor(actions)), and keep the executor to approve with."
        )
    return [ExportedAction(executor, tool, context) for tool in executor.registry]


async def allowed(exported: Sequence[Exported], native: Any) -> Sequence[Exported]:
    """Without the actions that the policy denies this caller outright."""
    actions = {each.name: each for each in exported if isinstance(each, ExportedAction)}
    if not actions or (policy := exported[0].executor.policy) is None:
        return exported
    given = await exported[0].context(native)
    context = await context_of(given.owner, given, exported[0].executor.context_for)
    tools = await visible_tools(policy, [action.tool for action in actions.values()], context)
    return [actions[tool.name] for tool in tools]


class _Turn(Protocol):
    @property
    def plan(self) -> Plan: ...

    @property
    def reply(self) -> str: ...


@runtime_checkable
class Manager(Protocol):
    """The part of a `ConversationManager` that is needed here."""

    executor: Executor

    async def aconverse(
        self, text: str, session_id: str, *, turn_id: str | None = None, context: Context = None
    ) -> _Turn: ...

    async def aexecute(
        self, session_id: str, plan_id: str, *, context: Context = None
    ) -> ExecutionResult: ...


class ExportedAssistant(Exported):
    def __init__(self, manager: Manager, name: str, description: str | None, context: ContextSource) -> None:
        if not isinstance(manager, Manager):
            raise UsageError(f"export_assistant takes a ConversationManager, not {type(manager).__name__}.")
        super().__init__(manager.executor, context)
        self._manager = manager
        self.name = name
        self.description = description or _describe([tool.name for tool in self.executor.registry])
        self.parameters = {
            "type": "object",
            "properties": {
                "request": {"type": "string", "description": "The user's request or answer, in their words."},
                "conversation": {"type": "string", "description": "Only if an earlier result gave one."},
            },
            "required": ["request"],
        }

    async def call_as(self, context: ActionContext, args: Mapping[str, Any], caller: Caller) -> Reply:
        request = args.get("request")
        if not isinstance(request, str) or not request.strip():
            return Reply("refused", "request must be text that says what the user wants.")
        turn_id = digest(caller.call_id, ascii(request)) if caller.call_id else None
        # Where the framework knows no conversation, the model carries a handle from call to call.
        handle = None if caller.conversation else str(args.get("conversation") or turn_id or uuid.uuid4().hex)
        # Hashed, so that no handle can name one of the app's own sessions, or another owner's.
        session_id = digest(
            self.name, caller_key(context.owner, context.tenant), caller.conversation, ascii(handle)
        )
        turn = await self._manager.aconverse(request, session_id, turn_id=turn_id, context=context)
        if turn.plan.status is PlanStatus.READY:
            running = self._manager.aexecute(session_id, turn.plan.id, context=context)
            reply = self.report(await caller.supervise(running, turn.plan.id, context))
        elif turn.plan.status is PlanStatus.PENDING:
            reply = Reply("needs_input", turn.reply)
        else:
            reply = Reply("no_action" if turn.plan.no_action else "refused", turn.reply)
        return replace(reply, conversation=handle)

    def report(self, run: ExecutionResult) -> Reply:
        return reply_to_request(run)


def _describe(names: list[str], most: int = 40) -> str:
    return (
        "Plans and carries out a request, which may take several steps, and asks for what is missing. "
        f"It can: {', '.join(names[:most])}{', and more' if len(names) > most else ''}."
    )
