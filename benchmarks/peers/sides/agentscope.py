"""AgentScope: an `Agent` holds one conversation, and the agents share a model and a toolkit."""

import functools
import json
from typing import Any

from agentscope.agent import Agent
from agentscope.credential import OpenAICredential
from agentscope.message import Msg, TextBlock, ToolCallBlock, UserMsg
from agentscope.model import ChatResponse, OpenAIChatModel
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool, Toolkit

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


class Fake(OpenAIChatModel):
    async def _call_api(self, model_name: str, messages: list[Msg], *_: Any, **__: Any) -> ChatResponse:
        await script.think()
        results = messages[-1].get_content_blocks("tool_result")
        calls = script.next_calls(str(results[-1].output) if results else script.ORDER)
        blocks = [
            ToolCallBlock(id=call.new_id(), name=call.name, input=json.dumps(call.args)) for call in calls
        ]
        return ChatResponse(blocks or [TextBlock(text=script.ANSWER)], is_last=True)


def build(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    # No side streams, and the context is large enough that 1,000 tools do not set off a compression.
    model = (OpenAIChatModel if url else Fake)(
        OpenAICredential(api_key=KEY, base_url=url), MODEL, stream=False, context_size=1_000_000
    )
    allowed = PermissionDecision(behavior=PermissionBehavior.ALLOW, message="Allowed.")
    options = {
        "permission": None if setup.setting == "approval" else allowed,
        "is_concurrency_safe": setup.setting != "sequential",
    }
    toolkit = Toolkit([FunctionTool(function, **options) for function in functions])

    def new_agent(session: str | None) -> Agent:
        return Agent("shop", setup.instructions, model, toolkit)

    kept_agent = functools.cache(new_agent)

    async def turn(text: str, session: str | None = None) -> object:
        return await (kept_agent if session else new_agent)(session).reply(UserMsg("ann", text))

    return turn
