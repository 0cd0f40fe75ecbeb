"""What single providers demand, beyond the format that they speak."""

import json
from dataclasses import replace
from datetime import timedelta

import anthropic
import pytest

from argi_actions.adapters.anthropic import AnthropicClient
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import ChatRequest, Message, ModelTimeout, ToolCall, ToolSpec, open_model
from argi_actions.testing import Reply
from tests.adapters import clients

PAY = ToolSpec("pay", "Pay.", {"type": "object", "properties": {"amount": {"type": "number"}}})
CALL = ToolCall("c1", "pay", "{}")
ASK = ChatRequest([Message("user", "Pay it")], [PAY])
PAID = Message("tool", "paid", tool_call_id="c1")
THANKS = Message("user", "Thanks")


def second_request(client, server, reply, answer=PAID):
    server.add(reply, "Done.")
    client.complete(replace(ASK, messages=[*ASK.messages, client.complete(ASK).message, answer]))
    return server.requests[-1]


def sent_body(model, server, request):
    server.add("Fine.")
    open_model(model, base_url=server.base_url).complete(request)
    return server.requests[-1].body


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("openai:m", "openai"),
        ("anthropic:m", "anthropic"),
        ("gemini:m", "gcp.gemini"),
        ("xai:m", "x_ai"),
        ("groq:m", "groq"),
        ("ollama:m", "ollama"),
    ],
)
def test_a_client_names_its_provider(model, name, server):
    assert open_model(model, base_url=server.base_url).provider == name


@pytest.mark.parametrize(
    ("model", "effort", "tools", "path"),
    [
        ("gpt-5.6-sol", None, [PAY], "/v1/responses"),
        ("gpt-6", None, [PAY], "/v1/responses"),
        ("gpt-5.4", "low", [PAY], "/v1/responses"),
        ("gpt-5.4", None, [PAY], "/v1/chat/completions"),
        ("gpt-5.6-sol", "none", [PAY], "/v1/chat/completions"),
        ("gpt-5.6-sol", None, [], "/v1/chat/completions"),
        ("gpt-35-turbo", None, [PAY], "/v1/chat/completions"),
    ],
)
def test_tools_go_to_the_api_where_a_gpt_model_takes_them(model, effort, tools, path, server):
    options = {"reasoning_effort": effort} if effort else {}
    body = sent_body(f"openai:{model}", server, replace(ASK, tools=tools, options=options))
    assert server.requests[0].path == path
    assert (
        body.get("reasoning", {}).get("effort") if "input" in body else body.get("reasoning_effort")
    ) == effort


def chat_only(url, model, key):
    return OpenAIClient(model, base_url=url, api_key=key, api="chat")


@pytest.mark.parametrize("build", [chat_only, clients.instructor_openai, clients.agentscope_openai])
def test_a_client_that_is_bound_to_chat_turns_reasoning_off_for_tools(build, server):
    server.add("Fine.")
    build(server.base_url, "gpt-5.6-sol", "key").complete(ASK)
    assert server.requests[0].body["reasoning_effort"] == "none"


@pytest.mark.parametrize("build", clients.MESSAGES)
def test_claude_is_asked_to_drop_thinking_whose_prompt_has_changed(build, server):
    client = build(server.base_url, "claude-fable-5-1", "key")
    sent = second_request(client, server, Reply(tool_calls=[CALL], reasoning="It is due."))
    assert sent.body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert "thinking-binding-controls" in sent.headers["anthropic-beta"]
    assert "block_binding" not in str(server.requests[0].body)


@pytest.mark.parametrize(
    "model", ["claude-sonnet-4-5", "claude-opus-5-20260901", "claude-3-7-sonnet", "glm-5.1"]
)
def test_other_models_are_not_sent_the_binding_option(model, server):
    client = clients.anthropic(server.base_url, model, "key")
    sent = second_request(client, server, Reply(tool_calls=[CALL], reasoning="It is due."))
    assert "thinking" not in sent.body and "anthropic-beta" not in sent.headers


def test_the_users_own_thinking_settings_and_betas_are_kept(server):
    own = anthropic.Anthropic(base_url=server.url, api_key="k", default_headers={"anthropic-beta": "mine"})
    thinking = {"type": "enabled", "budget_tokens": 2000}
    client = AnthropicClient("claude-opus-5-5", client=own, options={"thinking": thinking})
    sent = second_request(client, server, Reply(tool_calls=[CALL], reasoning="It is due."))
    assert sent.body["thinking"].items() > thinking.items()
    assert sent.headers["anthropic-beta"].startswith("mine,thinking-binding")


def test_claude_caches_the_tools_and_a_dialogue_that_goes_on(server):
    second_request(clients.anthropic(server.base_url, "m", "key"), server, Reply(tool_calls=[CALL]))
    first, second = (request.body for request in server.requests)
    assert "cache_control" in first["tools"][-1] and "cache_control" not in str(first["messages"])
    assert ["cache_control" in turn["content"][-1] for turn in second["messages"]] == [False, False, True]


def test_deepseek_gets_reasoning_back_on_every_turn(server):
    client = open_model("deepseek:m", base_url=server.base_url)
    sent = second_request(client, server, Reply("Which one?", reasoning="Unclear."), THANKS)
    assert sent.body["messages"][1]["reasoning_content"] == "Unclear."
    written = replace(ASK, messages=[*ASK.messages, Message("assistant", "No."), THANKS])
    assert sent_body("deepseek:m", server, written)["messages"][1]["reasoning_content"] == ""
    assert "reasoning_content" not in str(sent_body("deepseek:m", server, replace(written, tools=())))


def test_a_history_from_another_provider_suits_groq_and_gemini(server):
    server.add(Reply(tool_calls=[CALL], reasoning="It is due."))
    called = open_model("deepseek:m", base_url=server.base_url).complete(ASK).message
    request = replace(ASK, messages=[*ASK.messages, called, PAID])
    assert sent_body("groq:m", server, request)["messages"][1].keys() == {"role", "content", "tool_calls"}
    (call,) = sent_body("gemini:m", server, request)["messages"][1]["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}


def test_system_messages_become_one_at_the_start(server):
    messages = [Message("system", "a"), Message("user", "b"), Message("system", "c")]
    sent = sent_body("together:m", server, ChatRequest(messages))["messages"]
    assert [(message["role"], message["content"]) for message in sent] == [
        ("system", "a\n\nc"),
        ("user", "b"),
    ]


def test_a_timeout_may_be_a_timedelta(server):
    brief = timedelta(milliseconds=50)
    server.add(Reply("Late", delay=60), Reply("Late", delay=60))
    with pytest.raises(ModelTimeout):
        OpenAIClient("m", base_url=server.base_url, timeout=brief).complete(ASK)
    with pytest.raises(ModelTimeout):
        OpenAIClient("m", base_url=server.base_url).complete(replace(ASK, timeout=brief))


TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def with_schema(schema):
    return replace(ASK, tools=[replace(PAY, parameters=schema)])


def sent_schema(provider, server, schema):
    return sent_body(f"{provider}:m", server, with_schema(schema))["tools"][0]["function"]["parameters"]


@pytest.mark.parametrize(
    ("array", "items"),
    [
        ({"type": "array"}, {}),
        ({"type": ["array", "null"]}, {}),
        ({"type": "array", "prefixItems": [NUMBER, NUMBER]}, NUMBER),
        ({"type": "array", "items": [NUMBER, TEXT]}, {"anyOf": [NUMBER, TEXT]}),
    ],
)
def test_every_array_has_items(array, items, server):
    schema = {"properties": {"items": {"anyOf": [array, TEXT]}}, "$defs": {"Row": array}}
    sent = sent_schema("openai", server, schema)
    assert sent["properties"]["items"]["anyOf"][0]["items"] == sent["$defs"]["Row"]["items"] == items


def test_branches_at_the_root_become_one_object(server):
    by_id = {"properties": {"id": NUMBER, "note": TEXT}, "required": ["id", "note"]}
    by_url = {"properties": {"url": TEXT, "note": TEXT}, "required": ["url", "note"]}
    sent = sent_schema("openai", server, {"oneOf": [{"$ref": "#/$defs/Id"}, by_url], "$defs": {"Id": by_id}})
    assert "oneOf" not in sent and sent["type"] == "object"
    assert (sent["properties"], sent["required"]) == ({"id": NUMBER, "note": TEXT, "url": TEXT}, ["note"])
    assert '[["id", "note"], ["url", "note"]]' in sent["description"]


def test_ollama_is_shown_what_it_would_drop(server):
    node = {"type": "object", "properties": {"kind": {"const": "leaf"}, "next": {"$ref": "#/$defs/Node"}}}
    day = {"type": "string", "format": "date", "description": "When."}
    schema = {"properties": {"tree": {"$ref": "#/$defs/Node"}, "day": day}, "$defs": {"Node": node}}
    assert sent_schema("ollama", server, schema)["properties"] == {
        "tree": {"type": "object", "properties": {"kind": {"enum": ["leaf"]}, "next": {"type": "object"}}},
        "day": {"type": "string", "description": "When. (format: date)"},
    }


def test_a_parameter_name_that_claude_refuses_is_mapped_back(server):
    request = with_schema({"properties": {"$filter": TEXT, "größe": NUMBER}, "required": ["$filter"]})
    schema = sent_body("anthropic:m", server, request)["tools"][0]["input_schema"]
    first, second = schema["properties"]
    assert first.isidentifier() and second.isascii() and schema["required"] == [first]
    server.add(Reply(tool_calls=[replace(CALL, arguments=json.dumps({first: "$filter", second: 2}))]))
    called = open_model("anthropic:m", base_url=server.base_url).complete(request).message
    assert json.loads(called.tool_calls[0].arguments) == {"$filter": "$filter", "größe": 2}
    again = sent_body("anthropic:m", server, replace(request, messages=[*ASK.messages, called, PAID]))
    assert again["messages"][1]["content"][0]["input"] == {first: "$filter", second: 2}
