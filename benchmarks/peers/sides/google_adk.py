"""Google ADK: an `LlmAgent` in an `InMemoryRunner`, which always needs a session."""

import uuid
from collections.abc import AsyncIterator

from google.adk.agents import LlmAgent
from google.adk.features import FeatureName, override_feature_enabled
from google.adk.integrations.openai import OpenAILlm
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types

from benchmarks.peers import script
from benchmarks.peers.sides import DEFAULTS, KEY, MODEL, Functions, Setup, Turn


class Fake(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncIterator[LlmResponse]:
        await script.think()
        last = llm_request.contents[-1].parts[-1]
        calls = script.next_calls(last.text or str(last.function_response.response))
        parts = [types.Part.from_function_call(name=call.name, args=call.args) for call in calls]
        yield LlmResponse(
            content=types.Content(role="model", parts=parts or [types.Part(text=script.ANSWER)]),
            # Without a usage, ADK logs a warning for each call.
            usage_metadata=types.GenerateContentResponseUsageMetadata(total_token_count=15),
        )


def build(functions: Functions, url: str | None, setup: Setup = DEFAULTS) -> Turn:
    model = OpenAILlm(model=MODEL, base_url=url, api_key=KEY) if url else Fake(model=MODEL)
    override_feature_enabled(FeatureName.FUNCTION_TOOL_ARG_VALIDATION, setup.setting == "strict")
    tools = [FunctionTool(f, require_confirmation=setup.setting == "approval") for f in functions]
    runner = InMemoryRunner(LlmAgent(name="shop", model=model, instruction=setup.instructions, tools=tools))
    known: set[str] = set()

    async def turn(text: str, session: str | None = None) -> object:
        session = session or uuid.uuid4().hex
        if session not in known:
            known.add(session)
            await runner.session_service.create_session(
                app_name=runner.app_name, user_id="ann", session_id=session
            )
        message = types.Content(role="user", parts=[types.Part(text=text)])
        return [
            event async for event in runner.run_async(user_id="ann", session_id=session, new_message=message)
        ]

    return turn
