"""pydantic-ai: an `Agent` with plain tools, and a `ConversationStore`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic_ai import Agent, Conversation, ConversationTypeAdapter, DeferredToolRequests, Tool
from pydantic_ai.capabilities import ToolSearch
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import RequestUsage

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


def _agent(
    functions: Functions,
    url: str | None,
    setup: Setup,
    capabilities: Sequence[Any],
    approved: Sequence[str],
    next_calls: Callable[[str], list[script.Call]] = script.next_calls,
) -> Agent[Any, Any]:
    async def fake(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        await script.think()
        calls = next_calls(str(messages[-1].parts[-1].content))
        parts = [ToolCallPart(call.name, call.args, call.new_id()) for call in calls]
        # Without a usage, FunctionModel spends time on estimating one.
        return ModelResponse(
            parts or [TextPart(script.ANSWER)], usage=RequestUsage(input_tokens=10, output_tokens=5)
        )

    model = (
        OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key=KEY))
        if url
        else FunctionModel(fake)
    )
    sequential = setup.setting == "sequential"
    return Agent(
        model,
        name="shop",
        instructions=setup.instructions,
        tools=[Tool(f, requires_approval=f.__name__ in approved, sequential=sequential) for f in functions],
        output_type=[str, DeferredToolRequests] if approved else str,
        capabilities=[*capabilities, *([ToolSearch(tools="all")] if setup.setting == "search" else [])],
    )


def build(
    functions: Functions,
    url: str | None,
    setup: Setup = DEFAULTS,
    capabilities: Sequence[Any] = (),
    next_calls: Callable[[str], list[script.Call]] = script.next_calls,
) -> Turn:
    approved = [function.__name__ for function in functions] if setup.setting == "approval" else []
    agent = _agent(functions, url, setup, capabilities, approved, next_calls)
    store = InMemoryConversationStore()

    async def turn(text: str, session: str | None = None) -> object:
        if session is None:
            return await agent.run(text)
        conversation = await store.load(session) or Conversation(conversation_id=session)
        return await store.save(await agent.run(text, conversation=conversation))

    return turn


class Durable:
    """Load, run and save. Its guide advises the `claim`, and `durable` is the harness's `StepPersistence`."""

    saved = Path("conversation.json")

    def __init__(
        self, functions: Functions, url: str, setup: Setup, capabilities: Sequence[Any] = ()
    ) -> None:
        self.claims, self.steps = setup.setting == "claim", None
        if setup.setting == "durable":
            # Imported here, so that it adds nothing to the cold start.
            from pydantic_ai_harness.step_persistence import SqliteStepStore, StepPersistence

            self.steps = SqliteStepStore(database="steps.db")
            capabilities = [*capabilities, StepPersistence(store=self.steps, run_id="run")]
        self.agent = _agent(functions, url, setup, capabilities, approved=["charge"])

    async def start(self, text: str | None, **options: object) -> str:
        result = await self.agent.run(text, **options)
        self.saved.write_bytes(ConversationTypeAdapter.dump_json(result.conversation))
        return "paused" if isinstance(result.output, DeferredToolRequests) else "finished"

    async def approve(self) -> str:
        try:
            paused = self.saved.rename("claimed.json") if self.claims else self.saved
        except FileNotFoundError:
            return "claimed"
        conversation = ConversationTypeAdapter.validate_json(paused.read_bytes())
        if not (waiting := conversation.deferred_tool_requests):
            return "finished"
        results = waiting.build_results(approve_all=True)
        return await self.start(None, conversation=conversation, deferred_tool_results=results)

    async def recover(self) -> str:
        if self.steps and await self.steps.list_unresolved_tool_effects(run_id="run"):
            return "unresolved"
        return "finished" if self.saved.exists() else "no record"
