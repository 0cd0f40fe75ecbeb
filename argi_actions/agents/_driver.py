"""The loop that takes an agent's session as far as it can go. It never calls a tool: the executor does."""

import contextvars
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from argi_actions._json import compact
from argi_actions._options import require_name
from argi_actions._sync import call_app
from argi_actions.agents._masking import mask_earlier_requests
from argi_actions.agents._models import why_no_reply
from argi_actions.agents._replanning import Replanning
from argi_actions.agents._result import AgentResult, AgentStatus
from argi_actions.agents._session import Batch, Session
from argi_actions.agents._tool_loop import ToolLoop
from argi_actions.chat import Message, ModelError
from argi_actions.errors import ActionFailed, Conflict, NotFound
from argi_actions.execution import ExecutionResult, Executor, RunStatus, StepResult, StepStatus
from argi_actions.execution._caps_groups import as_one_run
from argi_actions.execution._entries import Account
from argi_actions.execution._ledger import digest
from argi_actions.execution._status import Refused
from argi_actions.execution._worker import context_of
from argi_actions.planning._budgets import Budget
from argi_actions.planning._metering import charged_to
from argi_actions.storage._repository import Repository
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._context import Context
from argi_actions.tools._events import Listener, emit
from argi_actions.tools._ownership import APP, Caller

_PAUSES = {
    RunStatus.AWAITING_APPROVAL: AgentStatus.AWAITING_APPROVAL,
    RunStatus.IN_DOUBT: AgentStatus.IN_DOUBT,
}


class AgentTool(Tool):
    """A tool that hands a task to a sub-agent."""

    driver: "Driver"
    passed_keys: Sequence[str]

    def child_context(self, parent: ActionContext) -> ActionContext:
        values = {key: parent[key] for key in self.passed_keys if key in parent}
        return parent.replace(values)


@dataclass(frozen=True)
class Child:
    """A sub-agent's session, and the step of the parent's run that started it."""

    step: StepResult
    tool: AgentTool
    session: Session


@dataclass
class Parent:
    """What an agent shares with the sub-agents that its batch calls."""

    #: The user's own words. A sub-agent's task is only the words of its parent's model.
    said: Sequence[str]
    #: Set by a sub-agent that may not go on, so that the parent's call is refused too.
    refusal: str | None = None


current_parent: contextvars.ContextVar[Parent | None] = contextvars.ContextVar("argi_parent", default=None)


@contextmanager
def as_parent(session: Session) -> Iterator[Parent]:
    token = current_parent.set(parent := Parent(session.said))
    try:
        with as_one_run(session.group):
            yield parent
    finally:
        current_parent.reset(token)


@dataclass(frozen=True)
class Driver:
    name: str
    sessions: Repository[Session]
    executor: Executor
    proposer: ToolLoop | Replanning
    max_turns: int
    max_history: int
    raise_errors: bool
    on_event: Listener | None
    budgets: Sequence[Budget]

    async def load(self, session_id: str, caller: Caller = APP) -> Session:
        return await self.sessions.load(require_name("session_id", session_id), caller.sees)

    async def context(self, session: Session, given: Context) -> ActionContext:
        """A session always goes on as its owner, whoever makes the call."""
        account = Account(session.tenant, session.locale, session.timezone)
        return await context_of(session.owner, given, self.executor.context_for, account)

    async def drive(self, session: Session, context: ActionContext, streamed: bool) -> AgentResult:
        """Take turns until the request ends or pauses. Raises `Refused` if a paused batch may not go on."""
        with charged_to(context, self.budgets):
            return await self._drive(session, context, streamed)

    async def _drive(self, session: Session, context: ActionContext, streamed: bool) -> AgentResult:
        while session.status.unfinished:
            batch, paused = session.batch, None
            failure: BaseException | None = None
            if batch is None:
                failure = await self._take_turn(session, context, streamed)
            elif (run := await self._run_batch(session, context)).status.unfinished:
                paused = await self.view(session, run)
                # A stored pause also shows that the run has started, so RUNNING never replaces it.
                if paused.status in (session.status, AgentStatus.RUNNING):
                    return paused
                session.status = paused.status
            else:
                failure = await self.close_batch(session, run, context)
            if not await self.sessions.save(session):
                session = await self._reload(session)
                # The other writer has taken over, unless it only recorded a pause of this same batch.
                if batch and session.batch and session.batch.run_id == batch.run_id:
                    continue
                break
            if paused:
                return paused
            if failure and self.raise_errors:
                raise failure
        return await self.view(session)

    async def _reload(self, stale: Session) -> Session:
        session = await self.load(stale.id)
        if (session.run_prefix, session.request.number) != (stale.run_prefix, stale.request.number):
            raise Conflict(f"A later message took over the session {session.id!r}, so this request stopped.")
        return session

    async def _take_turn(self, session: Session, context: ActionContext, streamed: bool) -> Exception | None:
        if session.request.turns >= self.max_turns:
            error = f"The agent had no answer after {self.max_turns} turns, which is its max_turns."
            session.end(AgentStatus.LIMIT_REACHED, error=error)
            return None
        tools = self.executor.registry
        if tools._has_sensitive and not session.request.turns:
            mask_earlier_requests(session, tools)
        session.request.turns += 1
        emit("agent_turn", agent=self.name, session_id=session.id, number=session.request.turns)
        try:
            await self.proposer.propose(session, context, streamed)
        except ModelError as error:
            session.request.turns -= 1
            session.end(AgentStatus.FAILED, error=why_no_reply("The model", error))
            return error
        return None

    async def run_of(self, session: Session) -> ExecutionResult | None:
        with suppress(NotFound):
            return await self.executor.aget(session.batch.run_id) if session.batch else None
        return None

    async def require_offered(self, session: Session, context: ActionContext) -> None:
        if gone := await self.proposer.withdrawn(session, context):
            raise Refused(
                f"This turn calls {gone[0]}, which is no longer one of its tools. Cancel the session."
            )

    async def _run_batch(self, session: Session, context: ActionContext) -> ExecutionResult:
        batch, run = session.batch, await self.run_of(session)
        assert batch is not None
        if run is None and await self._has_started(session, batch):
            raise Refused(f"The run {batch.run_id} is gone, so what it did is not known. Cancel the session.")
        with as_parent(session) as parent:
            if run is None:
                return await self.executor.aexecute(
                    batch.plan,
                    run_id=batch.run_id,
                    context=context,
                    working=session.working,
                    request=session.request.text,
                    session_id=session.id,
                )
            if run.status.unfinished and run.status is not RunStatus.RUNNING:
                await self.require_offered(session, context)
                run = unless_refused(await self._resume(run, context))
        if parent.refusal:
            raise Refused(parent.refusal)
        return run

    async def _has_started(self, session: Session, batch: Batch) -> bool:
        """Whether a batch that has no run did have one."""
        return session.status is not AgentStatus.RUNNING or await self.executor._was_pruned(batch.run_id)

    async def _resume(self, run: ExecutionResult, context: Context) -> ExecutionResult:
        # A sub-agent's session records what it did, so its step can be called again after a crash.
        in_doubt = [child.step.id for child in await self.children(run, StepStatus.IN_DOUBT)]
        return await self.executor._resume(run.run_id, context, paused=in_doubt)

    async def children(self, run: ExecutionResult, *statuses: StepStatus) -> list[Child]:
        """The sub-agents' sessions that a run's steps have started. `statuses` narrows it to such steps."""
        found = []
        for step in run.steps:
            tool = self.executor.registry.get(step.action)
            if isinstance(tool, AgentTool) and step.started_at and (not statuses or step.status in statuses):
                # The session's id is the step's idempotency key.
                session = await tool.driver.sessions.find(digest(run.run_id, step.id), APP.sees)
                found += [Child(step, tool, session)] if session else []
        return found

    async def close_batch(
        self, session: Session, run: ExecutionResult, context: ActionContext
    ) -> BaseException | None:
        """Tell the model how the batch ended. Returns a tool's error, if there was one."""
        if session.status is not AgentStatus.CANCELLED:
            session.status = AgentStatus.RUNNING
        if run.status is RunStatus.EXPIRED:
            # The model may ask again, so nobody must revive this run with `reapprove`.
            await self.executor.acancel(run.run_id)
        session.keep_results(run)
        await self.proposer.report(session, run, context)
        session.batch = None
        if session.status is AgentStatus.CANCELLED:
            return None
        tools = self.executor.registry
        failed = next((step for step in run.steps if step.status is StepStatus.FAILED), None)
        direct = [s for s in run.steps if s.id in run.data and (t := tools.get(s.action)) and t.return_direct]
        if run.status is RunStatus.CANCELLED:
            session.end(AgentStatus.CANCELLED, error=run.error)
        elif failed and self.raise_errors:
            session.end(AgentStatus.FAILED, error=run.error)
        elif direct and run.status is RunStatus.SUCCEEDED:
            value = session.request.value = direct[-1].data
            session.end(AgentStatus.COMPLETED, value if isinstance(value, str) else compact(value))
            session.messages.append(
                Message("assistant", f"(The user was given the result of {direct[-1].action}.)")
            )
        return (failed.exception or ActionFailed(failed.error)) if failed else None

    async def cancel(self, session: Session, by: str | None = None, context: Context = None) -> Session:
        """End the latest request for good. Raises `Refused` if the executor does not let `by` cancel."""
        while True:
            # The run stops first, so that a crash in between leaves no approval open.
            await self._cancel_batch(session, by, context)
            if not session.can_go_on:
                return session
            session.open_plan = None
            session.end(AgentStatus.CANCELLED, error="The request was cancelled.")
            if await self.sessions.save(session):
                return session
            stale, session = session, await self.load(session.id)
            if session.request.number != stale.request.number:  # A later message is not this cancel's.
                return session

    async def _cancel_batch(self, session: Session, by: str | None, context: Context) -> None:
        if (batch := session.batch) is None:
            return
        if not await self.run_of(session):
            if await self._has_started(session, batch):
                return
            # A worker may be about to start the run.
            as_owner = ActionContext(owner=session.owner, tenant=session.tenant)
            await self.executor._cancel_before_start(batch.plan, run_id=batch.run_id, by=by, context=as_owner)
        run = unless_refused(await self.executor.acancel(batch.run_id, by=by, context=context))
        children = await self.children(run, StepStatus.RUNNING, StepStatus.WAITING, StepStatus.IN_DOUBT)
        for child in children:
            await child.tool.driver.cancel(child.session)
        if any(child.step.status is not StepStatus.RUNNING for child in children):
            await self._resume(run, context)

    async def view(self, session: Session, run: ExecutionResult | None = None) -> AgentResult:
        """The session as it stands. Its run is read again, since anyone may have decided on that."""
        request, status, run = session.request, session.status, run or await self.run_of(session)
        if run and status.unfinished:
            status = _PAUSES.get(run.status, AgentStatus.RUNNING)
            for child in await self.children(run, StepStatus.WAITING, StepStatus.IN_DOUBT):
                below = await child.tool.driver.view(child.session)
                status = below.status if below.status.unfinished else AgentStatus.RUNNING
                run = below.run or run
        return AgentResult(
            session.id,
            status,
            request.output,
            run.approvals if run else [],
            run.error if run and status is AgentStatus.IN_DOUBT else request.error,
            value=request.value,
            turns=request.turns,
            usage=request.usage,
            run_ids=request.run_ids,
            run=run if run and run.status.unfinished else None,
            messages=session.messages,
        )


async def require_may_resume(executor: Executor, run: ExecutionResult | None, caller: Caller) -> None:
    """Apply `can_manage` to a user's own resume. The library's, after a decision, needs no permission."""
    may, user = executor.can_manage, caller.owner
    if may and user and run and run.status.unfinished and not await call_app(may, run, "resume", user):
        raise Refused(f"{user!r} may not resume this run.")


def unless_refused(run: ExecutionResult) -> ExecutionResult:
    if run.status is RunStatus.REFUSED:
        raise Refused(run.error)
    return run
