"""`Agent`: a bounded loop for work that cannot be planned in one go."""

import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Unpack

from argi_actions._options import as_list, require_count, require_name
from argi_actions._sync import iterate_sync, sync_form
from argi_actions.agents import _commands as commands
from argi_actions.agents._caps import require_same_caps
from argi_actions.agents._delegation import agent_tool
from argi_actions.agents._driver import AgentTool, Driver
from argi_actions.agents._interceptors import Interceptor
from argi_actions.agents._models import Models
from argi_actions.agents._replanning import Replanning
from argi_actions.agents._result import AgentResult, AgentStatus
from argi_actions.agents._session import Session
from argi_actions.agents._skills import Skills
from argi_actions.agents._tool_loop import ToolLoop
from argi_actions.agents._toolbox import Toolbox
from argi_actions.chat import ChatClient
from argi_actions.errors import FormatError, NotFound, UsageError
from argi_actions.execution import Executor, PlanExecutor
from argi_actions.execution._executor import require_executor
from argi_actions.planning import Budget, Persona, Planner, Tier
from argi_actions.planning._budgets import checked_budgets
from argi_actions.planning._redaction import Redact
from argi_actions.storage import MemoryStore, Store
from argi_actions.storage._repository import Repository
from argi_actions.storage._store import require_store
from argi_actions.tools import (
    Decision,
    Event,
    EventStream,
    Tool,
    ToolRegistry,
    ToolSearch,
)
from argi_actions.tools._action import OptionArguments
from argi_actions.tools._context import Context
from argi_actions.tools._events import Listener
from argi_actions.tools._ownership import Caller
from argi_actions.tools._policy import Policy
from argi_actions.tools._registry import as_registry

ChatModel = str | ChatClient | Tier


class Agent:
    """Calls tools until it has an answer. Each turn's calls are one plan, which its executor runs.

    Given a `Planner` as its model, it plans, runs, looks at the results and plans again. It holds no state
    of a session, so any process with the same `name` and store can go on with one.

    - `model`: a model string, a `ChatClient`, a `Tier`, or a `Planner`.
    - `actions`: what it may call. The default is the executor's actions.
    - `name`: the name under which its sessions are stored. `description` says what it is for, as a tool.
    - `instructions`: the system prompt.
    - `fallbacks`: the models to ask, in order, when `model` fails.
    - `store`: where its sessions are kept. The default is the executor's store, or memory.
    - `executor`: runs its calls. Give your own to set `caps`, `can_approve`, `context_for` and the like.
    - `policy`: hides the tools that a context may not use, and judges each call.
    - `redact`: as a planner's. The models get placeholders for private text, and the tools get the real values.
    - `search`: lets the model search for tools, in place of seeing them all.
    - `skills`: a folder of skills, or a `Skills`.
    - `interceptors`: hooks around each model call and tool call. The first is the outermost.
    - `max_turns`: the most model turns for one request.
    - `max_history`: the most messages kept from earlier requests.
    - `budgets`: limits on the tokens or cost of its model calls, and those of its sub-agents.
    - `raise_errors`: raise a tool's or a model's exception, in place of reporting it.
    - `on_event`: called with each event.

    Every method takes `context`, whose owner says whose sessions the call may reach.

    Give each agent on a store its own `name`. Session ids are shared by all users, and a context with no
    owner reaches every session.

    One invalid call stops its whole batch before anything runs. A `grounded` value must be in the user's last
    20 messages, or be a whole value of a result that the model was shown. The same write twice in one request
    is refused, unless it is `repeatable` or another kind of write came between. Above 100 tools, the model
    searches for tools, and a session keeps the last 60 that it found.
    """

    def __init__(
        self,
        model: ChatModel | Planner,
        actions: Any = None,
        *,
        name: str = "agent",
        description: str = "",
        instructions: Persona | str | None = None,
        fallbacks: Iterable[ChatModel] = (),
        store: Store | None = None,
        executor: Executor | None = None,
        policy: Policy | None = None,
        redact: Redact | None = None,
        search: ToolSearch | None = None,
        skills: Skills | str | os.PathLike[str] | None = None,
        interceptors: Iterable[Interceptor] = (),
        max_turns: int = 20,
        max_history: int = 100,
        budgets: Iterable[Budget] = (),
        raise_errors: bool = False,
        on_event: Listener | None = None,
    ) -> None:
        require_count("max_turns", max_turns)
        require_count("max_history", max_history)
        hooks, fallbacks = as_list(interceptors), as_list(fallbacks)
        if not all(isinstance(hook, Interceptor) for hook in hooks):
            raise UsageError("Each interceptor is an instance of a subclass of Interceptor.")
        limits, scope = None, None
        if isinstance(model, Planner):
            if any([actions, instructions, fallbacks, policy, redact, search, skills, hooks]):
                raise UsageError(
                    "Agent(planner) takes its actions, persona, fallbacks, policy, redact, search and skills from "
                    "the planner, so give them to the Planner. Interceptors are for the tool loop alone."
                )
            actions, limits, scope = model.registry, model.limits, model._scope
            policy = None if executor else model.policy
        if executor is None:
            actions = as_registry(() if actions is None else actions)
            executor = PlanExecutor(actions, store=store, policy=policy, limits=limits, scope=scope)
        else:
            require_executor(executor)
            if policy not in (None, executor.policy):
                raise UsageError(
                    "Give the policy to the executor, which enforces it. The agent will use it too."
                )
        self.name = require_name("name", name)
        self.description = description
        self.executor = executor
        self.store = executor.store if store is None else store
        self.registry = executor.registry if actions is None else _subset_of_executor(actions, executor)
        self._check_stores()
        for tool in self.registry:
            if isinstance(tool, AgentTool):
                require_same_caps(executor, tool.driver.executor, tool.driver.name)
        proposer: ToolLoop | Replanning
        if isinstance(model, Planner):
            proposer, clients = Replanning(model), model.chat_clients
            executor._adopt_validators(model._validators)
        else:
            models, policy = Models([model, *fallbacks], redact), executor.policy
            library = skills if isinstance(skills, Skills | None) else Skills(skills)
            toolbox = Toolbox(self.registry, policy, search, library, hooks)
            binder = Planner(
                models.clients[0],
                self.registry,
                search=toolbox.search,
                policy=policy,
                limits=executor.limits,
                scope=executor._scope,
                redact=redact,
            )
            proposer = ToolLoop(models, binder, toolbox, str(instructions or ""), hooks)
            clients = models.clients
        budgets = checked_budgets(budgets, clients)
        sessions = Repository(self.store, f"agent:{name}", Session, "agent session")
        self._driver = Driver(
            name, sessions, executor, proposer, max_turns, max_history, bool(raise_errors), on_event, budgets
        )

    @property
    def _reads_untrusted(self) -> bool:
        """Its answer may then repeat what an outsider wrote."""
        return any(tool.untrusted for tool in self.registry)

    def _check_stores(self) -> None:
        """A session that outlived the record of its writes would make them again."""
        require_store(self.store)
        below = {
            f"The sub-agent {t.name!r}": t.driver.sessions.store
            for t in self.registry
            if isinstance(t, AgentTool)
        }
        if isinstance(self.executor, PlanExecutor):
            below["The executor"] = self.executor.store
        for label, store in below.items():
            if isinstance(store, MemoryStore) and not isinstance(self.store, MemoryStore):
                raise UsageError(
                    f"{label} would forget its work in a restart. Give it the agent's store= too."
                )

    async def arun(
        self, text: str, session_id: str | None = None, *, turn_id: str | None = None, context: Context = None
    ) -> AgentResult:
        """Work on a request, in a new session unless `session_id` names one.

        `turn_id` names this message. Sending it again starts nothing new, and other text under it is refused.
        """
        return await commands.start(self._driver, text, session_id, turn_id, context)

    async def aresume(self, session_id: str, *, context: Context = None) -> AgentResult:
        """Go on after a crash, a failure, or a decision that was given to the executor itself.

        It gives `RUNNING` until the dead worker's lease has run out. For `IN_DOUBT`, first call
        `agent.executor.resolve(result.run.run_id, ...)`. It is refused if the paused turn's tools have
        changed.
        """
        return await commands.resume(self._driver, session_id, context)

    async def astream(
        self,
        text: str | None,
        session_id: str | None = None,
        *,
        turn_id: str | None = None,
        context: Context = None,
    ) -> AsyncIterator[Event | AgentResult]:
        """The events of `run`, or of `resume` if `text` is None, and then its result.

        `session_id` and `turn_id` are as in `run`.

        Leaving the loop does not stop the agent. Call `cancel` for that.
        """
        if text is None:
            work = commands.resume(
                self._driver, require_name("session_id", session_id), context, streamed=True
            )
        else:
            work = commands.start(self._driver, text, session_id, turn_id, context, streamed=True)
        stream = EventStream(work)
        async for event in stream:
            yield event
        yield await stream.result()

    def stream(
        self,
        text: str | None,
        session_id: str | None = None,
        *,
        turn_id: str | None = None,
        context: Context = None,
    ) -> Iterator[Event | AgentResult]:
        """The sync form of `astream`."""
        return iterate_sync(self.astream(text, session_id, turn_id=turn_id, context=context))

    async def aapprove(
        self,
        session_id: str,
        approval_id: str,
        *,
        by: str,
        args: Mapping[str, Any] | None = None,
        resume: bool = True,
        context: Context = None,
    ) -> AgentResult:
        """Approve a call, also a sub-agent's, and go on. The same decision again repeats nothing.

        `by` names the approver, and `args` changes arguments. `resume=False` only records the approval.
        """
        if not isinstance(args, Mapping | None):
            raise UsageError(f"args must be a dict of the arguments to change, not {type(args).__name__}.")
        decision = Decision(True, by, args)
        return await commands.decide(self._driver, session_id, approval_id, decision, context, go_on=resume)

    async def areject(
        self,
        session_id: str,
        approval_id: str,
        *,
        by: str,
        reason: str | None = None,
        context: Context = None,
    ) -> AgentResult:
        """Reject a call, which stops the rest of its batch. The model is told `reason`, and goes on."""
        decision = Decision(False, by, reason=reason)
        return await commands.decide(self._driver, session_id, approval_id, decision, context, go_on=True)

    async def acancel(
        self, session_id: str, *, by: str | None = None, context: Context = None
    ) -> AgentResult:
        """End the latest request for good, also in a sub-agent. A write that is under way finishes.

        `by` names who cancels, for the run's record and the executor's `can_manage`.
        """
        return await commands.cancel(self._driver, session_id, by, context)

    async def aget(self, session_id: str, *, context: Context = None) -> AgentResult:
        """The session as it stands. Raises `NotFound`, also under the context of another owner."""
        return await self._driver.view(await self._driver.load(session_id, Caller.of(context)))

    async def aunfinished(
        self, *, limit: int = 100, after: str | None = None, context: Context = None
    ) -> list[AgentResult]:
        """The sessions that wait, are at work, or were left by a dead worker. The newest come first.

        It gives up to `limit`. For the next page, give the last session's id as `after`.
        """
        caller, statuses = Caller.of(context), [status.value for status in AgentStatus if status.unfinished]
        sessions = await self._driver.sessions.list(
            caller.sees, owner=caller.owner, tenant=caller.tenant, statuses=statuses, limit=limit, after=after
        )
        results = []
        for session in sessions:
            try:
                results.append(await self._driver.view(session))
            except FormatError as error:  # Its run, or a sub-agent's session, cannot be read.
                results.append(AgentResult(session.id, session.status, error=str(error)))
        return results

    async def adelete(self, session_id: str, *, context: Context = None) -> bool:
        """Cancel the session and remove it. False if it is not there, or the caller may not cancel it."""
        try:
            with suppress(FormatError):  # A damaged session must be deletable too.
                if (await self.acancel(session_id, context=context)).status is AgentStatus.REFUSED:
                    return False
        except NotFound:
            return False
        return await self._driver.sessions.delete(session_id)

    run = sync_form(arun)
    resume = sync_form(aresume)
    approve = sync_form(aapprove)
    reject = sync_form(areject)
    cancel = sync_form(acancel)
    get = sync_form(aget)
    unfinished = sync_form(aunfinished)
    delete = sync_form(adelete)

    def as_tool(
        self,
        name: str | None = None,
        description: str | None = None,
        *,
        pass_context: Iterable[str] = (),
        **options: Unpack[OptionArguments],
    ) -> Tool:
        """This agent as a tool that takes a `task`. Each call has its own session.

        `name` and `description` default to the agent's own, and `options` are those of `@action`. Of the
        caller's context it gets the owner, tenant, locale and time zone, and the keys in `pass_context`.

        Calls count as writes. A `grounded` value is checked against what the user told the parent, and not
        against the task. Give this agent's executor the parent's caps and store.

        When this agent needs approval, its parent pauses, and the `can_approve` of both applies. In an
        ordinary plan, the run is `WAITING`: decide through `unfinished` and `approve`, and then resume the
        run.
        """
        if not (description := description or self.description):
            raise UsageError(f"Say what the agent {self.name!r} is for, with description=.")
        options = {"untrusted": self._reads_untrusted, **options}
        return agent_tool(self._driver, name or self.name, description, as_list(pass_context), options)


def _subset_of_executor(actions: Any, executor: Executor) -> ToolRegistry:
    registry = as_registry(actions)
    if absent := [tool.name for tool in registry if tool.name not in executor.registry]:
        raise UsageError(
            f"The executor does not have the agent's action {absent[0]!r}. Give both the same actions."
        )
    return registry
