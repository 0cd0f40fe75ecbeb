"""What a caller asks of an agent: a new request, a resume, or a decision on an approval."""

import os
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from argi_actions._json import exact_data
from argi_actions._options import require_name
from argi_actions._sync import call_app
from argi_actions.agents._driver import Driver, as_parent, require_may_resume, unless_refused
from argi_actions.agents._result import AgentResult, AgentStatus
from argi_actions.agents._session import Session
from argi_actions.errors import Conflict, NotFound, UsageError
from argi_actions.execution import ExecutionResult
from argi_actions.execution._ledger import digest
from argi_actions.execution._status import Refused
from argi_actions.planning._metering import charged_to
from argi_actions.tools import ActionContext, Approval, Decision
from argi_actions.tools._caller_key import caller_key
from argi_actions.tools._context import Context
from argi_actions.tools._events import emit, listen
from argi_actions.tools._ownership import Caller
from argi_actions.tools._runtime import NotCleared, check_arguments
from argi_actions.tools._tracing import span


async def start(
    driver: Driver,
    text: str,
    session_id: str | None,
    turn_id: str | None,
    context: Context,
    *,
    streamed: bool = False,
    users_words: list[str] | None = None,
) -> AgentResult:
    """Work on a request. `users_words` are given where `text` was written by another agent's model."""
    if not isinstance(text, str):
        raise UsageError(f"A request is text, not {type(text).__name__}.")
    caller = Caller.of(context)
    if turn_id is not None:
        require_name("turn_id", turn_id)
    if session_id is None:
        # A first message that is sent twice must find the session that it made.
        session_id = (
            os.urandom(12).hex()
            if turn_id is None
            else digest(caller_key(caller.owner, caller.tenant), turn_id, text)
        )
    key = require_name("session_id", session_id)

    async def work() -> AgentResult:
        session = await driver.sessions.find(key, caller.may_join) or Session(key, caller.owner)
        latest = session.request
        if turn_id and (turn_id, text) == (latest.turn_id, latest.text) and caller.owns(session):
            if not latest.delegated:
                await require_may_resume(driver.executor, await driver.run_of(session), caller)
            return await driver.drive(session, await driver.context(session, context), streamed)
        _check_request(driver, session, text, turn_id)
        session.owner, session.tenant = caller.owner, caller.tenant
        session.locale = session.timezone = None
        own = await driver.context(session, context)
        session.locale, session.timezone = own.locale, own.timezone
        await _close_last_batch(driver, session, own)
        session.begin(text, turn_id, users_words, driver.max_history)
        if not await driver.sessions.save(session):
            raise Conflict(f"The session {key!r} changed during this call, which did nothing. Try again.")
        return await driver.drive(session, own, streamed)

    return await _reported(driver, key, caller, work())


def _check_request(driver: Driver, session: Session, text: str, turn_id: str | None) -> None:
    if not text.strip():
        raise Refused("The request is empty.")
    if len(text) > (limit := driver.executor.limits.request_chars):
        raise Refused(f"The request has {len(text):,} characters, and the limit is {limit:,}.")
    if turn_id and turn_id in (session.request.turn_id, *session.past_turn_ids):
        raise Refused(f"The turn {turn_id!r} was taken earlier in this session. Give a new turn_id.")


async def _close_last_batch(driver: Driver, session: Session, context: ActionContext) -> None:
    if session.batch:
        run = await driver.run_of(session)
        if run.status.unfinished if run else session.status.unfinished:
            raise Refused("The last request's calls have not ended. Decide, resume or cancel them first.")
        gone = ExecutionResult.refused(session.batch.run_id, "the request was cancelled.")
        await driver.close_batch(session, run or gone, context)


async def resume(
    driver: Driver, session_id: str, context: Context, *, streamed: bool = False, by_team: bool = False
) -> AgentResult:
    caller = Caller.of(context)

    async def work() -> AgentResult:
        session = await driver.load(session_id, caller)
        if not by_team:
            await require_may_resume(driver.executor, await driver.run_of(session), caller)
        if session.status is AgentStatus.FAILED:
            session.end(AgentStatus.RUNNING)
        return await driver.drive(session, await driver.context(session, context), streamed)

    return await _reported(driver, session_id, caller, work())


async def cancel(driver: Driver, session_id: str, by: str | None, context: Context) -> AgentResult:
    session = await driver.load(session_id, Caller.of(context))
    try:
        return await driver.view(await driver.cancel(session, by, context))
    except Refused as refusal:
        return _as_refused(await driver.view(session), refusal)


async def decide(
    driver: Driver, session_id: str, approval_id: str, decision: Decision, context: Context, *, go_on: bool
) -> AgentResult:
    caller = Caller.of(context)

    async def work() -> AgentResult:
        session = await driver.load(session_id, caller)
        own = await driver.context(session, context)
        await _deliver(driver, session, approval_id, decision, own, go_on)
        # With no batch, the decision is a repeat, and whoever gave it first has gone on.
        if go_on and session.batch:
            return await driver.drive(session, own, streamed=False)
        return await driver.view(session)

    return await _reported(driver, session_id, caller, work())


async def _reported(
    driver: Driver, session_id: str, caller: Caller, work: Awaitable[AgentResult]
) -> AgentResult:
    """Do a command inside its span and its listener. `Refused` becomes a result."""
    with listen(driver.on_event), span("invoke_agent", driver.name, {"gen_ai.agent.name": driver.name}):
        try:
            result = await work
        except Refused as refusal:
            result = AgentResult(session_id, AgentStatus.REFUSED)
            with suppress(NotFound):
                result = await driver.view(await driver.load(session_id, caller))
            result = _as_refused(result, refusal)
        emit("agent_stopped", agent=driver.name, session_id=session_id, status=result.status.value)
        return result


def _as_refused(result: AgentResult, refusal: Refused) -> AgentResult:
    return replace(result, status=AgentStatus.REFUSED, error=str(refusal), output="", value=None)


class _Level(NamedTuple):
    """One agent on the way from the caller's agent down to the sub-agent that asked for an approval."""

    driver: Driver
    session: Session
    run: ExecutionResult
    context: ActionContext


async def _deliver(
    driver: Driver,
    session: Session,
    approval_id: str,
    decision: Decision,
    context: ActionContext,
    go_on: bool,
) -> None:
    """Give a decision to the run that asked for it. Raises `Refused` unless every level allows it."""
    async for path in _paths_to_runs(driver, session, context):
        *above, asker = path
        approval = next(
            (a for a in (*asker.run.approvals, *asker.run.decisions) if a.id == approval_id), None
        )
        if approval is None:
            continue
        # Someone who may approve 10 must not edit it to 10,000.
        edits = [_edited(asker.driver, approval, decision.args)] if decision.args and above else []
        for can_approve in filter(None, (level.driver.executor.can_approve for level in above)):
            for judged in (approval, *edits):
                if not await call_app(can_approve, judged, decision.by):
                    raise Refused(f"{decision.by!r} may not decide this approval.")
        for level in path if decision.approved and approval.status == "open" else ():
            batch = level.session.batch
            is_current = level.session.status.unfinished and batch and batch.run_id == level.run.run_id
            if not is_current or level.run.stopped:
                raise Refused("The agent no longer waits for this approval.")
            await level.driver.require_offered(level.session, level.context)
        executor, run_id, by = asker.driver.executor, asker.run.run_id, decision.by
        if decision.approved:
            work = executor.aapprove(
                run_id, approval_id, by=by, args=decision.args, resume=go_on, context=asker.context
            )
        else:
            work = executor.areject(run_id, approval_id, by=by, reason=decision.reason, context=asker.context)
        with as_parent(asker.session), ExitStack() as payers:
            for level in path:  # The approved call may start a sub-agent.
                payers.enter_context(charged_to(level.context, level.driver.budgets))
            unless_refused(await work)
        return
    raise NotFound(f"The session {session.id!r} has no approval {approval_id!r}.")


def _edited(driver: Driver, approval: Approval, changes: Mapping[str, Any]) -> Approval:
    if (tool := driver.executor.registry.get(approval.action)) is None:
        raise Refused(f"The agent {driver.name!r} no longer has the action {approval.action}.")
    try:
        args = check_arguments(tool, exact_data({**approval.args, **changes}), edited=changes)[0]
    except (NotCleared, ValueError) as refusal:
        raise Refused(str(refusal)) from None
    return replace(approval, args=args, values=tool.typed_args(args))


async def _paths_to_runs(
    driver: Driver, session: Session, context: ActionContext
) -> AsyncIterator[list[_Level]]:
    """The way down to each of the session's latest runs, and to those of its sub-agents, the newest first."""
    for run_id in session.latest_run_ids:
        try:
            here = _Level(driver, session, await driver.executor.aget(run_id), context)
        except NotFound:
            continue
        yield [here]
        in_step = context.replace({**session.working, **here.run.context, **context})
        for child in await driver.children(here.run):
            own = await child.tool.driver.context(child.session, child.tool.child_context(in_step))
            async for path in _paths_to_runs(child.tool.driver, child.session, own):
                yield [here, *path]
