"""openai-agents: `Runner.run` over Chat Completions, and an in-memory `SQLiteSession`."""

import functools
import json
from typing import Any

from agents import (
    Agent,
    Model,
    ModelResponse,
    OpenAIChatCompletionsModel,
    RunConfig,
    Runner,
    SQLiteSession,
    ToolExecutionConfig,
    function_tool,
)
from agents.usage import Usage
from openai import AsyncOpenAI
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


class Fake(Model):
    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> ModelResponse:
        await script.think()
        output: list[Any] = [
            ResponseFunctionToolCall(
                type="function_call", call_id=call.new_id(), name=call.name, arguments=json.dumps(call.args)
            )
            for call in script.next_calls(input[-1].get("output") or input[-1]["content"])
        ]
        if not output:
            text = ResponseOutputText(type="output_text", text=script.ANSWER, annotations=[])
            output.append(
                ResponseOutputMessage(
                    id="m", type="message", role="assistant", status="completed", content=[text]
                )
            )
        return ModelResponse(output, Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError


def build(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=url, api_key=KEY)) if url else Fake()
    tools = [function_tool(f, needs_approval=setup.setting == "approval") for f in functions]
    agent = Agent("shop", instructions=setup.instructions, model=model, tools=tools)
    one_by_one = RunConfig(tool_execution=ToolExecutionConfig(max_function_tool_concurrency=1))
    config = one_by_one if setup.setting == "sequential" else None
    sessions = functools.cache(SQLiteSession)

    async def turn(text: str, session: str | None = None) -> object:
        if session is None:
            return await Runner.run(agent, text, run_config=config)
        # Runs that share one Agent slow each other down, so each gets a shallow copy.
        return await Runner.run(agent.clone(), text, session=sessions(session))

    return turn
