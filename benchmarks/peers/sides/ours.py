"""argi-actions: one plan, checked and then run, with its record in a store."""

import asyncio
import itertools
import json

from argi_actions import ExecutionResult, PlanExecutor, Planner, RunStatus, action
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import ChatClient, ChatRequest, ChatResponse, Message, ToolCall
from argi_actions.conversation import ConversationManager
from argi_actions.storage import open_store
from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


class NotRun(Exception):
    """The library reports this as a status. Raising lets the harness treat every side alike."""


class Fake(ChatClient):
    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        await script.think()
        if not request.tools:
            return ChatResponse(Message("assistant", script.ANSWER))
        call = script.Call("argi_plan", {"steps": script.steps(script.ORDER)})
        calls = [ToolCall(call.new_id(), call.name, json.dumps(call.args))]
        return ChatResponse(Message("assistant", "", tool_calls=calls))


def _planner(functions: Functions, url: str | None, setup: Setup, approved: str | None = None) -> Planner:
    model = OpenAIClient(MODEL, base_url=url, api_key=KEY) if url else Fake()
    actions = [action(read_only=f in setup.reads, approval=f.__name__ == approved)(f) for f in functions]
    return Planner(model, actions, persona=setup.instructions, lookups=bool(setup.reads))


def _succeeded(result: ExecutionResult) -> ExecutionResult:
    if result.status is not RunStatus.SUCCEEDED:
        raise NotRun(result.explain())
    return result


async def _converse(manager: ConversationManager, text: str, session: str) -> ExecutionResult:
    turn = await manager.aconverse(text, session)
    return _succeeded(await manager.aexecute(session, turn.plan.id))


def build(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    manager = ConversationManager(_planner(functions, url, setup))

    async def turn(text: str, session: str | None = None) -> ExecutionResult:
        if session:
            return await _converse(manager, text, session)
        return _succeeded(await manager.executor.aexecute(await manager.planner.aplan(text)))

    return turn


def build_responding(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    """As `build`, and a second model call words an answer, as a tool loop's last call does."""
    manager = ConversationManager(_planner(functions, url, setup))
    numbers = itertools.count()

    async def turn(text: str, session: str | None = None) -> str:
        session = session or f"new {next(numbers)}"
        answer = await manager.arespond(session, (await _converse(manager, text, session)).run_id)
        # Without a model's answer, respond() falls back on explain().
        assert answer == script.ANSWER, answer
        return answer

    return turn


class Durable:
    def __init__(self, functions: Functions, url: str, setup: Setup) -> None:
        self.planner = _planner(functions, url, setup, approved="charge")
        # A short lease only shortens the wait for a dead worker.
        self.executor = PlanExecutor(self.planner.registry, store=open_store("sqlite:///runs.db"), lease=3)

    async def start(self, text: str) -> str:
        return (await self.executor.aexecute(await self.planner.aplan(text), run_id="run")).status.value

    async def approve(self) -> str:
        run = await self.executor.aget("run")
        for approval in run.approvals:
            run = await self.executor.aapprove("run", approval.id, by="ann")
        return run.status.value

    async def recover(self) -> str:
        while (await self.executor.aget("run")).status is RunStatus.RUNNING:
            await asyncio.sleep(0.1)
        return (await self.executor.aresume("run")).status.value
