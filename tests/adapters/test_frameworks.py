"""What the framework adapters do beyond the conformance suite, above all on other SDKs."""

import asyncio
import gc
import json
from dataclasses import replace

import instructor
import openai
import pytest
from agentscope.credential import GeminiCredential
from agentscope.model import GeminiChatModel
from google import genai
from google.adk.integrations.openai import OpenAIResponsesLlm
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

from argi_actions.adapters.adk import AdkClient
from argi_actions.adapters.agentscope import AgentScopeClient
from argi_actions.adapters.instructor import InstructorClient
from argi_actions.adapters.langchain import LangChainClient
from argi_actions.chat import (
    AuthenticationFailed,
    ChatRequest,
    FinishReason,
    Message,
    ModelUnavailable,
    OutputFormat,
    ToolSpec,
    Unsupported,
    Usage,
)
from argi_actions.errors import UsageError
from argi_actions.testing import Reply
from tests.adapters import clients

HELLO = ChatRequest([Message("user", "Hello")])
SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
TYPED = replace(HELLO, output=OutputFormat(SCHEMA))
KEY = "plain.secret.0123456789"


@pytest.mark.parametrize("adapter", [LangChainClient, AdkClient, AgentScopeClient, InstructorClient])
def test_the_wrong_object_names_the_right_one(adapter):
    with pytest.raises(UsageError, match=r"takes .*\(\.\.\.\).*not str"):
        adapter("gpt-5")


@pytest.mark.parametrize("build", clients.CHAT_COMPLETIONS)
def test_schema_and_options_reach_the_provider_unchanged_even_beside_tools(build, server):
    schema = {"type": "object", "properties": {"labels": {"type": "object", "additionalProperties": True}}}
    request = replace(
        HELLO, output=OutputFormat(schema, "plan", strict=False), options={"top_k": 3}, temperature=0
    )
    server.add({"labels": {}})
    build(server.base_url, "m", KEY).complete(replace(request, tools=[ToolSpec("look", "Look.", SCHEMA)]))
    body = server.requests[0].body
    assert body["response_format"]["json_schema"] == {"name": "plan", "schema": schema, "strict": False}
    assert (body["top_k"], body["temperature"]) == (3, 0)


@pytest.mark.parametrize(
    "build",
    [
        lambda url: LangChainClient(ChatOpenAI(model="m", base_url=url, api_key=KEY, use_responses_api=True)),
        lambda url: AdkClient(OpenAIResponsesLlm(model="m", base_url=url, api_key=KEY)),
        lambda url: InstructorClient(
            instructor.from_openai(
                openai.OpenAI(base_url=url, api_key=KEY), instructor.Mode.RESPONSES_TOOLS, "m"
            )
        ),
    ],
    ids=["langchain", "adk", "instructor"],
)
def test_a_model_on_the_responses_api(build, server):
    client = build(server.base_url)
    server.add({"total": 3}, Reply('{"total": 1', finish_reason=FinishReason.LENGTH))
    assert json.loads(client.complete(TYPED).text) == {"total": 3}
    assert list(client.stream(TYPED))[-1].finish_reason is FinishReason.LENGTH
    assert server.requests[0].body["text"]["format"]["schema"] == SCHEMA


def test_langchain_keeps_its_callbacks_and_the_model_is_unchanged(server):
    class Recorder(BaseCallbackHandler):
        texts = []

        def on_llm_end(self, response, **_):
            self.texts.append(response.generations[0][0].text)

    model = ChatOpenAI(model="m", base_url=server.base_url, api_key=KEY, callbacks=[Recorder()])
    server.add("through us", "on its own")
    LangChainClient(model).complete(replace(TYPED, max_tokens=5))
    model.invoke("Hello")
    assert Recorder.texts == ["through us", "on its own"]
    assert set(server.requests[1].body) == {"messages", "model", "stream"}
    assert model.root_async_client.max_retries == 2


class ToolCallingFake(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def test_langchain_on_another_sdk():
    call = {"id": "1", "name": "output", "args": {"total": 3}}
    cut = AIMessage("Half", response_metadata={"done_reason": "length"})
    client = LangChainClient(
        ToolCallingFake(messages=iter([AIMessage("", tool_calls=[call]), cut, "no ending"]))
    )
    typed = client.complete(TYPED)
    assert (typed.text, typed.finish_reason) == ('{"total": 3}', FinishReason.STOP)
    assert client.complete(HELLO).finish_reason is FinishReason.LENGTH
    with pytest.raises(ModelUnavailable, match="before the end"):
        list(client.stream(HELLO))


def test_a_langchain_model_without_tools_says_so():
    client = LangChainClient(GenericFakeChatModel(messages=iter(["Hi"])))
    with pytest.raises(Unsupported):
        client.complete(TYPED)
    assert client.complete(HELLO).text == "Hi"


def test_gemini_gets_schemas_in_its_own_subset(server):
    rate = {
        "type": "object",
        "properties": {"stars": {"enum": [1, 2, 3], "default": 3}, "const": {"const": "x"}},
    }
    server.add("Hi")
    tools = [ToolSpec("ping", "Ping.", {}), ToolSpec("rate", "Rate.", rate)]
    clients.adk_gemini(server.base_url, "gemini-3-flash", KEY).complete(replace(HELLO, tools=tools))
    declared = server.requests[0].body["tools"][0]["functionDeclarations"]
    ping, rate = (next(v for k, v in function.items() if k.startswith("parameters")) for function in declared)
    assert ping == {"type": "object", "properties": {}}
    assert rate["properties"] == {"stars": {"enum": [1, 2, 3], "default": 3}, "const": {"enum": ["x"]}}


def test_agentscope_on_another_sdk_infers_truncation(server):
    native = GeminiChatModel(
        GeminiCredential(api_key=KEY), "m", client_kwargs={"http_options": {"base_url": server.url}}
    )
    client = AgentScopeClient(native)
    server.add("Whole", Reply("Half", finish_reason=FinishReason.LENGTH), Reply(KEY, status=500))
    assert list(client.stream(HELLO))[-1].text == "Whole"
    assert client.complete(replace(HELLO, max_tokens=5)).finish_reason is FinishReason.LENGTH
    with pytest.raises(ModelUnavailable, match=r"500: \*\*\*"):
        client.complete(HELLO)
    assert len(server.requests) == 3


def test_instructor_keeps_its_defaults_and_its_mode(server):
    native = instructor.from_provider(
        "openai/m", base_url=server.base_url, api_key=KEY, mode=instructor.Mode.JSON, seed=7, max_tokens=50
    )
    client = InstructorClient(native)
    server.add("Hi")
    client.complete(replace(HELLO, max_tokens=9))
    assert (client.name, client.capabilities.json_schema, client.capabilities.json_mode) == ("m", False, True)
    assert server.requests[0].body == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hello"}],
        "seed": 7,
        "max_completion_tokens": 9,
    }


@pytest.mark.parametrize("use_async", [False, True])
def test_instructor_on_another_sdk_asks_once(server, use_async):
    native = genai.Client(api_key=KEY, http_options={"base_url": server.url})
    client = InstructorClient(
        instructor.from_genai(native, instructor.Mode.JSON, use_async=use_async), model="m"
    )
    cut = Reply('{"total": 1', finish_reason=FinishReason.LENGTH)
    server.add({"total": 3}, {"text": "Hi"}, cut, "not JSON", Reply(KEY, status=401))
    reply = client.complete(replace(TYPED, max_tokens=777))
    assert (json.loads(reply.text), reply.usage) == ({"total": 3}, Usage(10, 5))
    assert "total" in str(server.requests[0].body) and "777" in str(server.requests[0].body)
    assert client.complete(HELLO).text == "Hi"
    assert client.complete(TYPED).finish_reason is FinishReason.LENGTH
    assert client.complete(TYPED).finish_reason is FinishReason.INCOMPLETE
    with pytest.raises(AuthenticationFailed, match=r"401: \*\*\*"):
        client.complete(TYPED)
    assert len(server.requests) == 5


@pytest.mark.parametrize("connect", [clients.langchain_openai, clients.langchain_anthropic])
def test_a_cancel_between_any_two_chunks_stops_the_stream_and_hangs_up(connect, server):
    async def cancel_after(ticks):
        server.add(Reply("A long reply that takes its time to come.", delay=60))
        asked = len(server.requests)

        async def read():
            return [event async for event in client.astream(HELLO)]

        task = asyncio.create_task(read())
        while len(server.requests) == asked and not task.done():
            await asyncio.sleep(0)
        # Hold the loop while the server sends the first chunks. Each tick then reads a little further.
        server.requests[asked].abandoned.wait(0.02)
        for _ in range(ticks):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()
        assert await asyncio.to_thread(server.requests[asked].abandoned.wait, 10)

    client = connect(server.base_url, "test-model", "key")
    gc.disable()  # It would close a stream that was left open.
    try:
        for ticks in range(25):
            asyncio.run(cancel_after(ticks))
    finally:
        gc.enable()
