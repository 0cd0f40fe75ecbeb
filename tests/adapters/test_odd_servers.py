"""Replies that ProviderServer does not give: from a proxy, the wrong API, or a cloud's own routes."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import pytest

from argi_actions.adapters.anthropic import AnthropicClient
from argi_actions.chat import (
    ChatRequest,
    File,
    Message,
    ModelUnavailable,
    RateLimited,
    RequestRejected,
    ToolSpec,
    Usage,
    open_model,
)

HELLO = ChatRequest([Message("user", "Hello")])
each_api = pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic"])


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `reply` with its `status`, or what `routes` holds for the path."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        self.server.last_path = self.path
        self.server.bodies[self.path] = body
        status, reply = self.server.routes.get(self.path) or (self.server.status, self.server.reply)
        self.send_response(status)
        self.send_header("content-type", "text/html" if isinstance(reply, str) else "application/json")
        self.end_headers()
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    do_GET = do_POST


@pytest.fixture
def odd():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.status, server.routes, server.bodies = 200, {}, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@each_api
@pytest.mark.parametrize("reply", ["<html>Log in</html>", None, {"candidates": []}])
def test_a_reply_in_another_format_points_at_the_url(provider, reply, odd):
    odd.reply = reply
    with pytest.raises(ModelUnavailable, match=r"the reply failed: .*Check the base URL"):
        open_model(f"{provider}:m", base_url=odd.url).complete(HELLO)


@pytest.mark.parametrize(
    ("ending", "whole"), [({}, True), ({"finish_reason": None}, True), ({"finish_reason": "error"}, False)]
)
def test_a_whole_body_needs_no_finish_reason(ending, whole, odd):
    odd.reply = {"choices": [{"message": {"content": "Hi"}, **ending}]}
    assert open_model("openai:m", base_url=odd.url).complete(HELLO).is_complete is whole


@each_api
def test_a_gateways_error_inside_a_200(provider, odd):
    odd.reply = {"error": {"message": "Upstream is busy", "code": 429}}
    with pytest.raises(RateLimited, match="Upstream is busy"):
        open_model(f"{provider}:m", base_url=odd.url).complete(HELLO)


@pytest.mark.parametrize(
    ("native", "settings", "route"),
    [
        (
            anthropic.AsyncAnthropicVertex,
            {"region": "r", "project_id": "p", "access_token": "t"},
            "/m:rawPredict",
        ),
        (anthropic.AsyncAnthropicBedrock, {"aws_region": "r", "api_key": "t"}, "/model/m/invoke"),
    ],
)
def test_claude_on_a_cloud(native, settings, route, odd):
    odd.reply = {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}
    assert AnthropicClient("m", client=native(base_url=odd.url, **settings)).complete(HELLO).text == "Hi"
    assert odd.last_path.endswith(route)


def test_a_reply_with_no_choices_is_called_empty(odd):
    odd.reply = {"choices": []}
    with pytest.raises(ModelUnavailable, match="sent an empty reply"):
        open_model("openai:m", base_url=odd.url).complete(HELLO)


WITH_TOOL = replace(HELLO, tools=[ToolSpec("pay", "Pay.", {})])


def chat_stream(*deltas):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "stop"}]
    return "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)


def sent_back(client, message, odd):
    odd.reply = {"choices": [{"message": {"content": "Hi"}}]}
    client.complete(replace(WITH_TOOL, messages=[*HELLO.messages, message, Message("user", "And?")]))
    return odd.bodies["/chat/completions"]["messages"][1]


@pytest.mark.parametrize("code", ["tool_use_failed", "json_validate_failed"])
def test_one_bad_generation_on_groq_may_be_tried_again(code, odd):
    odd.status, odd.reply = 400, {"error": {"message": "Adjust your prompt.", "code": code}}
    with pytest.raises(ModelUnavailable) as caught:
        open_model("groq:m", base_url=odd.url).complete(HELLO)
    assert (caught.value.retryable, caught.value.status) == (True, 400)


def test_openrouter_gives_the_upstream_providers_words(odd):
    metadata = {"provider_name": "Acme", "raw": "too many tokens"}
    odd.status, odd.reply = 400, {"error": {"message": "Provider returned error", "metadata": metadata}}
    with pytest.raises(RequestRejected, match="Acme: too many tokens"):
        open_model("openrouter:m", base_url=odd.url).complete(HELLO)


def test_openrouters_streamed_reasoning_goes_back_as_whole_blocks(odd):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    pieces = [text | {"text": "Pay"}, text | {"text": " now."}, text | {"signature": "s"}, sealed, sealed]
    odd.reply = chat_stream(*({"reasoning_details": [piece]} for piece in pieces), {"content": "Hi"})
    client = open_model("openrouter:m", base_url=odd.url)
    sent = sent_back(client, list(client.stream(WITH_TOOL))[-1].message, odd)
    assert sent["reasoning_details"] == [text | {"text": "Pay now.", "signature": "s"}, sealed, sealed]


def test_geminis_streamed_calls_have_no_id_or_index_and_a_signature_on_the_message(odd):
    signature = {"google": {"thought_signature": "s"}}
    calls = [{"id": "", "function": {"name": "pay", "arguments": text}} for text in ('{"n": 1}', '{"n": 2}')]
    odd.reply = chat_stream({"tool_calls": calls, "extra_content": signature})
    client = open_model("gemini:m", base_url=odd.url)
    message = list(client.stream(WITH_TOOL))[-1].message
    assert [call.arguments for call in message.tool_calls] == ['{"n": 1}', '{"n": 2}']
    sent = sent_back(client, message, odd)
    assert sent["extra_content"] == sent["tool_calls"][0]["extra_content"] == signature


def test_reasoning_that_shows_only_in_the_total_is_counted(odd):
    usage = {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 100}
    odd.reply = {"choices": [{"message": {"content": "Hi"}}], "usage": usage}
    assert open_model("gemini:m", base_url=odd.url).complete(HELLO).usage == Usage(30, 70, 0, 60)


def test_a_long_number_in_a_claude_call_is_not_rounded(odd):
    use = '{"type": "tool_use", "id": "t", "name": "pay", "input": {"amount": 12345678901234567.89}}'
    odd.reply = f'{{"content": [{use}], "stop_reason": "tool_use"}}'
    (call,) = open_model("anthropic:m", base_url=odd.url).complete(WITH_TOOL).message.tool_calls
    assert "12345678901234567.89" in call.arguments


def ollama(odd, read, *, written=5, fits=True, text="Hi"):
    """A server with a context of 4,096 tokens, which says that it `read` so many of the prompt."""
    usage = {"prompt_tokens": read, "completion_tokens": written}
    odd.reply = {"choices": [{"message": {"content": text}}], "usage": usage}
    odd.routes["/api/ps"] = 200, {"models": [{"name": "m:latest", "context_length": 4096}]}
    odd.routes["/api/chat"] = (
        (200, {}) if fits else (400, {"error": "the input length exceeds the context length"})
    )
    return open_model("ollama:m", base_url=odd.url)


def after(old_message):
    return ChatRequest([Message("user", old_message), Message("assistant", "OK"), *HELLO.messages])


@pytest.mark.parametrize(
    ("request_", "seen"),
    [
        pytest.param(HELLO, {"read": 4096}, id="the start was cut"),
        pytest.param(HELLO, {"read": 2050, "fits": False}, id="half was kept"),
        pytest.param(HELLO, {"read": 900, "written": 3500}, id="the reply pushed it out"),
        pytest.param(after("7" * 5000), {"read": 20, "fits": False}, id="an old message was dropped"),
    ],
)
def test_a_reply_to_a_prompt_that_ollama_cut_is_refused(request_, seen, odd):
    with pytest.raises(RequestRejected, match=r"context length of 4096.*OLLAMA_CONTEXT_LENGTH=8192"):
        ollama(odd, **seen).complete(request_)


def test_a_prompt_that_is_plainly_too_long_for_ollama_is_not_read(odd):
    with pytest.raises(RequestRejected, match="context length"):
        ollama(odd, 4096, fits=False).complete(after("word " * 5000))
    assert list(odd.bodies) == ["/api/chat"] and odd.bodies["/api/chat"]["truncate"] is False


def test_a_cut_prompt_is_noticed_behind_a_proxy_that_hides_ollamas_own_api(odd):
    client = ollama(odd, 4096)
    odd.routes = dict.fromkeys(odd.routes, (404, "No such page"))
    with pytest.raises(RequestRejected, match="context length"):
        client.complete(after("word " * 5000))


@pytest.mark.parametrize(("read", "is_checked"), [(500, False), (4000, True)])
def test_only_a_long_prompt_that_fits_costs_a_second_request(read, is_checked, odd):
    assert ollama(odd, read).complete(HELLO).text == "Hi"
    assert ("/api/chat" in odd.bodies) is is_checked


def showing(*files):
    return ChatRequest([Message("user", "What is the total?", files=files)])


def test_a_reply_is_refused_if_ollama_left_out_pictures_that_would_fit(odd):
    # These are the counts of Ollama 0.24 with SmolVLM, for five pictures and for six.
    client, request = ollama(odd, 690), showing(*[File(b"\x89PNG", "image/png")] * 6)
    odd.routes["/api/chat"] = 200, {"prompt_eval_count": 825}
    with pytest.raises(RequestRejected, match="OLLAMA_CONTEXT_LENGTH=8192, or send fewer pictures"):
        client.complete(request)
    odd.routes["/api/chat"] = 200, {"prompt_eval_count": 690}
    assert client.complete(request).text == "Hi"


def test_webp_is_kept_from_an_ollama_model_that_it_would_crash(odd):
    client, webp = ollama(odd, 150), showing(File(b"RIFF....WEBP", "image/webp"))
    odd.routes["/api/show"] = 200, {"capabilities": ["vision"], "projector_info": {"general.type": "mmproj"}}
    with pytest.raises(RequestRejected, match="Send PNG or JPEG"):
        client.complete(webp)
    assert list(odd.bodies) == ["/api/show"]
    assert client.complete(showing(File(b"\x89PNG", "image/png"))).text == "Hi"
    odd.routes["/api/show"] = 200, {"capabilities": ["vision"]}
    assert client.complete(webp).text == "Hi"


def test_ollama_calls_tools_at_temperature_zero_and_a_swallowed_call_is_an_empty_reply(odd):
    reply = ollama(odd, 50, text="").complete(WITH_TOOL)
    assert (reply.text, reply.is_complete) == ("", True)
    assert odd.bodies["/v1/chat/completions"]["temperature"] == 0
