"""LangGraph: LangChain's `create_agent`, with a checkpointer for sessions."""

import functools
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolSearchMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


class Fake(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return MODEL

    def bind_tools(self, tools: Any, **options: Any) -> "Fake":
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        calls = script.next_calls(messages[-1].text)
        tool_calls = [{"name": call.name, "args": call.args, "id": call.new_id()} for call in calls]
        message = AIMessage("" if calls else script.ANSWER, tool_calls=tool_calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        await script.think()
        return self._generate(messages)


def _agent_maker(functions: Functions, url: str | None, setup: Setup) -> Any:
    model = ChatOpenAI(model=MODEL, base_url=url, api_key=KEY) if url else Fake()
    return functools.partial(
        create_agent, model, [tool(f) for f in functions], system_prompt=setup.instructions
    )


def _asking(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def build(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    make, names = _agent_maker(functions, url, setup), [function.__name__ for function in functions]
    if setup.setting == "search":
        make = functools.partial(make, middleware=[ToolSearchMiddleware(searchable_tools=names)])
    if setup.setting == "approval":
        make = functools.partial(make, middleware=[HumanInTheLoopMiddleware(dict.fromkeys(names, True))])
    limits = {"max_concurrency": 1} if setup.setting == "sequential" else None
    agent = functools.cache(lambda remembers: make(checkpointer=InMemorySaver() if remembers else None))

    async def turn(text: str, session: str | None = None) -> object:
        config = {"configurable": {"thread_id": session}} if session else limits
        return await agent(bool(session)).ainvoke(_asking(text), config)

    return turn


class Durable:
    def __init__(self, functions: Functions, url: str, setup: Setup) -> None:
        self.make = _agent_maker(functions, url, setup)
        self.durability = "sync" if setup.setting == "durable" else None

    async def _invoke(self, given: object) -> str:
        # Imported here, so that it adds nothing to the cold start.
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
            agent = self.make(checkpointer=saver, middleware=[HumanInTheLoopMiddleware({"charge": True})])
            state = await agent.ainvoke(
                given, {"configurable": {"thread_id": "run"}}, durability=self.durability
            )
        return "paused" if "__interrupt__" in state else "finished"

    async def start(self, text: str) -> str:
        return await self._invoke(_asking(text))

    async def approve(self) -> str:
        return await self._invoke(Command(resume={"decisions": [{"type": "approve"}]}))

    async def recover(self) -> str:
        return await self._invoke(None)
