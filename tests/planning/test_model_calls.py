"""The span of a model call. Retries and fallback are tested through the planner, in test_tiers.py."""

import json

from opentelemetry.trace import SpanKind

from argi_actions.agents import Agent
from tests.agents.support import Shop, call, model
from tests.test_observing import CAPTURE, spans  # noqa: F401


def test_a_chat_span_names_its_provider_and_holds_tool_calls_as_parts(spans, monkeypatch):  # noqa: F811
    monkeypatch.setenv(CAPTURE, "true")
    client = model(call("note", text="a"), "Done.")
    client.provider = "anthropic"
    Agent(client, Shop()).run("Go")
    first, second = (span for span in spans() if span.name == "chat scripted")
    assert (first.kind, first.attributes["gen_ai.provider.name"]) == (SpanKind.CLIENT, "anthropic")
    made = {"type": "tool_call", "id": "call0", "name": "note", "arguments": {"text": "a"}}
    assert json.loads(first.attributes["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [made], "finish_reason": "tool_call"}
    ]
    assert json.loads(second.attributes["gen_ai.input.messages"])[-1] == {
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": "call0", "response": '"noted"'}],
    }
