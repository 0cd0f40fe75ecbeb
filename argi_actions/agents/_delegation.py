"""An agent as a tool.

A sub-agent that pauses leaves its step waiting, so no later write overtakes it. Its session is named by the
step's idempotency key, so calling the step again goes on with the same session.
"""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from argi_actions._text import in_words
from argi_actions.agents import _commands as commands
from argi_actions.agents._driver import AgentTool, Driver, current_parent
from argi_actions.agents._result import AgentResult, AgentStatus
from argi_actions.errors import ActionFailed, InDoubt, NotFound
from argi_actions.execution._status import Waiting, has_waited
from argi_actions.storage import MemoryStore
from argi_actions.tools import ActionContext, Param, Tool, action
from argi_actions.tools._action import OptionArguments
from argi_actions.tools._ownership import APP

_CANCEL_POLL = 0.05


def agent_tool(
    driver: Driver, name: str, description: str, passed_keys: Sequence[str], options: OptionArguments
) -> Tool:
    async def delegate(
        task: Annotated[str, Param("The whole task. The agent sees nothing else of this conversation.")],
        context: ActionContext,
    ) -> Any:
        return _outcome(driver.name, await _call(tool, task, context))

    # A session in memory is gone after a crash, and calling again would then start the task afresh.
    defaults: OptionArguments = {"idempotent": not isinstance(driver.sessions.store, MemoryStore)}
    tool = AgentTool.from_function(action(name=name, description=description, **defaults | options)(delegate))
    tool.driver, tool.passed_keys = driver, passed_keys
    tool._enters_scope = False
    return tool


async def _call(tool: AgentTool, task: str, step: ActionContext) -> AgentResult:
    driver, key = tool.driver, step.idempotency_key or os.urandom(12).hex()
    session = await driver.sessions.find(key, APP.sees)
    if session is None and has_waited.get():
        raise InDoubt(f"The session {key} of the agent {driver.name} is gone, so what it did is not known.")
    if step.cancelled:
        if session is None:
            return AgentResult(key, AgentStatus.CANCELLED)
        return await driver.view(await driver.cancel(session))
    parent = current_parent.get()
    words = list(parent.said) if parent else []
    running = asyncio.ensure_future(
        commands.start(driver, task, key, key, tool.child_context(step), users_words=words)
    )
    try:
        while not (await asyncio.wait([running], timeout=_CANCEL_POLL))[0]:
            if step.cancelled:
                with suppress(NotFound):
                    await driver.cancel(await driver.load(key))
    finally:
        running.cancel()
    result = running.result()
    if parent and result.status is AgentStatus.REFUSED and result.run:
        parent.refusal = result.error
    return result


def _outcome(name: str, result: AgentResult) -> Any:
    if result.status in (AgentStatus.COMPLETED, AgentStatus.NEEDS_INPUT):
        return result.output if result.value is None else result.value
    where = f"The agent {name} (session {result.session_id})"
    told = f"{in_words(result.status)}. {result.error or ''}".strip()
    if result.status is AgentStatus.CANCELLED and result.run:
        raise InDoubt(f"{where} was cancelled during a call, whose outcome is not known yet.")
    if result.status.unfinished or result.run:
        raise Waiting(f"{where} has not ended: {told}")
    begun = " It had already called tools, so part of the task may be done." if result.run_ids else ""
    raise ActionFailed(f"{where} did not finish: {told}{begun}")
