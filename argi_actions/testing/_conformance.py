"""The checks that every chat adapter must pass, with its real SDK talking to a `ProviderServer`."""

import asyncio
import json
import traceback
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import pytest

from argi_actions._options import Duration
from argi_actions.chat import (
    AuthenticationFailed,
    ChatClient,
    ChatRequest,
    ChatResponse,
    Delta,
    FinishReason,
    Message,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
    OutputFormat,
    RateLimited,
    RequestRejected,
    ToolCall,
    ToolSpec,
    Unsupported,
    Usage,
)
from argi_actions.testing._formats import SIGNATURE, Reply
from argi_actions.testing._server import ProviderServer

_HELLO = ChatRequest([Message("user", "Hello")])
_TEXT = "Good morning, Zoë. Your basket holds 3 × pears."
_SCHEMA = {
    "type": "object",
    "properties": {"amount_due": {"type": "integer"}},
    "required": ["amount_due"],
    "additionalProperties": False,
}
_PAY = ToolSpec("pay", "Pay an invoice.", _SCHEMA)
_WITH_TOOL = replace(_HELLO, tools=[_PAY])
_CALL = ToolCall("call_1", "pay", '{"amount_due": 1250}')


def _ask(client: ChatClient, request: ChatRequest, streamed: bool) -> ChatResponse:
    if not streamed:
        return client.complete(request)
    *deltas, reply = client.stream(request)
    assert isinstance(reply, ChatResponse), "A stream ends with the whole reply"
    pieces = [delta for delta in deltas if isinstance(delta, Delta)]
    assert len(pieces) == len(deltas), "Only the last item of a stream is a reply"
    if reply.is_complete:
        assert "".join(piece.text for piece in pieces) == reply.text, "Deltas add up to the text"
        assert "".join(piece.reasoning for piece in pieces) == reply.message.reasoning
    return reply


def _sent(server: ProviderServer) -> str:
    return json.dumps(server.requests[-1].body, ensure_ascii=False)


def _need(client: ChatClient, capability: str) -> None:
    if not getattr(client.capabilities, capability):
        pytest.skip(f"The client does not declare {capability}")


class ChatConformance:
    """Subclass it in a pytest file, under a name that starts with `Test`, and write `connect`."""

    api_key = "conformance.secret.0123456789"
    # A sync SDK cannot be cancelled, and hangs up only when its request times out. Set this for one.
    hang_up_seconds: Duration | None = None

    def connect(self, server: ProviderServer) -> ChatClient:
        """A client aimed at `server.base_url` (or `server.url`), with the key `self.api_key`."""
        raise NotImplementedError("Write connect(self, server) in your subclass of ChatConformance.")

    @pytest.fixture
    def server(self) -> Iterator[ProviderServer]:
        """A new scripted provider for each test."""
        with ProviderServer() as server:
            yield server

    @pytest.fixture
    def client(self, server: ProviderServer) -> ChatClient:
        """The client under test."""
        return self.connect(server)

    @pytest.fixture(params=[False, True], ids=["plain", "streamed"])
    def streamed(self, request: pytest.FixtureRequest) -> bool:
        """Runs a test twice: with a whole reply, and with a stream."""
        return bool(request.param)

    def test_text_reasoning_and_usage(
        self, client: ChatClient, server: ProviderServer, streamed: bool
    ) -> None:
        server.add(Reply(_TEXT, reasoning="They want a greeting.", usage=Usage(100, 30, 60, 20)))
        reply = _ask(client, _HELLO, streamed)
        assert (reply.text, reply.message.reasoning) == (_TEXT, "They want a greeting."), reply
        assert (reply.finish_reason, reply.usage) == (FinishReason.STOP, Usage(100, 30, 60, 20)), reply
        assert reply.raw is None, "The provider's own object is opt-in"
        assert len(server.requests) == 1, server.requests

    def test_the_dialogue_arrives_in_order(self, client: ChatClient, server: ProviderServer) -> None:
        roles: list[Any] = ["system", "system", "user", "assistant", "user", "user"]
        messages = [Message(role, f"part {index}: {{{{ x }}}} {{y}} é") for index, role in enumerate(roles)]
        server.add("Fine.")
        client.complete(ChatRequest(messages, max_tokens=777))
        sent = _sent(server)
        assert all(sent.count(message.content) == 1 for message in messages), sent
        places = [sent.index(message.content) for message in messages]
        assert places[0] < places[1] and places[2:] == sorted(places[2:]), sent
        assert ": 777" in sent, sent

    def test_output_schema(self, client: ChatClient, server: ProviderServer, streamed: bool) -> None:
        request = replace(_HELLO, output=OutputFormat(_SCHEMA))
        server.add({"amount_due": 12})
        if client.capabilities.json_schema:
            assert json.loads(_ask(client, request, streamed).text) == {"amount_due": 12}
            assert "amount_due" in _sent(server), _sent(server)
        else:
            with pytest.raises(Unsupported):
                _ask(client, request, streamed)
            assert not server.requests

    def test_json_mode(self, client: ChatClient, server: ProviderServer) -> None:
        request = replace(_HELLO, output=OutputFormat())
        server.add({"any": "thing"})
        if client.capabilities.json_mode:
            assert json.loads(client.complete(request).text) == {"any": "thing"}
            assert "json" in _sent(server), _sent(server)
        else:
            with pytest.raises(Unsupported):
                client.complete(request)
            assert not server.requests

    def test_tool_loop(self, client: ChatClient, server: ProviderServer, streamed: bool) -> None:
        _need(client, "tools")
        second = ToolCall("call_2", "pay", '{"amount_due": 7}')
        server.add(Reply("Paying both.", [_CALL, second], reasoning="Two invoices are due."), "One is paid.")
        first = _ask(client, _WITH_TOOL, streamed)
        calls = first.message.tool_calls
        assert first.finish_reason is FinishReason.TOOL_CALLS, first
        assert [(call.name, json.loads(call.arguments)["amount_due"]) for call in calls] == [
            ("pay", 1250),
            ("pay", 7),
        ]
        assert "Pay an invoice." in _sent(server), _sent(server)
        # A session stores its history as JSON between turns.
        stored = replace(first.message, replay=json.loads(json.dumps(asdict(first.message)))["replay"])
        results = [
            Message("tool", "receipt 41", tool_call_id=calls[0].id),
            Message("tool", "card declined", tool_call_id=calls[1].id, is_error=True),
        ]
        last = _ask(client, replace(_WITH_TOOL, messages=[*_HELLO.messages, stored, *results]), streamed)
        sent = _sent(server)
        assert (last.text, last.finish_reason) == ("One is paid.", FinishReason.STOP), last
        assert all(text in sent for text in ("Paying both.", "1250", "receipt 41", "card declined")), sent
        assert "error" in sent.lower(), sent
        if "/chat/completions" not in server.requests[-1].path:
            assert SIGNATURE in sent, f"Signed reasoning goes back with the results: {sent}"

    @pytest.mark.parametrize("choice", ["none", "required", "pay"])
    def test_tool_choice(self, client: ChatClient, server: ProviderServer, choice: str) -> None:
        _need(client, "tools")
        server.add("Fine.", "Fine.")
        client.complete(_WITH_TOOL)
        client.complete(replace(_WITH_TOOL, tool_choice=choice))
        assert server.requests[0].body != server.requests[1].body, "The choice reaches the provider"

    def test_forbidden_tool_names_are_mapped_back(self, client: ChatClient, server: ProviderServer) -> None:
        _need(client, "tools")
        names = ["shop/pay now", "shop_pay_now", "9" * 130]
        request = replace(_HELLO, tools=[replace(_PAY, name=name) for name in names])
        server.add("Ready.")
        client.complete(request)
        sent_names = list(_names_in(server.requests[0].body["tools"]))
        server.add(
            Reply(tool_calls=[ToolCall(f"c{i}", name, "{}") for i, name in enumerate(sent_names)]), "Done."
        )
        message = client.complete(request).message
        assert [call.name for call in message.tool_calls] == names, message
        results = [Message("tool", "ok", tool_call_id=call.id) for call in message.tool_calls]
        assert (
            client.complete(replace(request, messages=[*request.messages, message, *results])).text == "Done."
        )

    def test_cut_off_text(self, client: ChatClient, server: ProviderServer, streamed: bool) -> None:
        server.add(Reply('{"amount_due": 12', finish_reason=FinishReason.LENGTH))
        output = OutputFormat(_SCHEMA) if client.capabilities.json_schema else None
        reply = _ask(client, replace(_HELLO, output=output, max_tokens=5), streamed)
        assert (reply.finish_reason, reply.text) == (FinishReason.LENGTH, '{"amount_due": 12'), reply

    @pytest.mark.parametrize("ending", [FinishReason.LENGTH, FinishReason.INCOMPLETE])
    def test_cut_off_call(
        self, client: ChatClient, server: ProviderServer, streamed: bool, ending: FinishReason
    ) -> None:
        _need(client, "tools")
        server.add(Reply(tool_calls=[replace(_CALL, arguments='{"amount_due": 12')], finish_reason=ending))
        reply = _ask(client, _WITH_TOOL, streamed)
        assert (reply.finish_reason, reply.message.tool_calls) == (ending, ()), reply

    def test_broken_arguments_are_not_repaired(
        self, client: ChatClient, server: ProviderServer, streamed: bool
    ) -> None:
        _need(client, "tools")
        server.add(Reply(tool_calls=[replace(_CALL, arguments='{"amount_due": 12')]))
        try:
            (call,) = _ask(client, _WITH_TOOL, streamed).message.tool_calls
        except ModelUnavailable:
            return  # Refusing the whole reply is as safe.
        # The other formats carry arguments as objects, which cannot be broken.
        as_text = server.requests[0].path.partition("?")[0].endswith(("/completions", "/responses"))
        assert call.arguments == '{"amount_due": 12' or (not as_text and call.arguments == "{}"), call

    @pytest.mark.parametrize("how", ["closed", "dropped", "error"])
    def test_a_broken_stream_raises(self, client: ChatClient, server: ProviderServer, how: Any) -> None:
        _need(client, "streaming")
        tools = client.capabilities.tools
        server.add(Reply(_TEXT, [_CALL] if tools else [], broken=how))
        with pytest.raises(ModelUnavailable):
            for event in client.stream(_WITH_TOOL if tools else _HELLO):
                assert isinstance(event, Delta), event
        assert len(server.requests) == 1, server.requests

    def test_a_dropped_connection_raises(self, client: ChatClient, server: ProviderServer) -> None:
        server.add(Reply(_TEXT, broken="dropped"))
        with pytest.raises(ModelUnavailable):
            client.complete(_HELLO)
        assert len(server.requests) == 1, server.requests

    def test_refusal(self, client: ChatClient, server: ProviderServer, streamed: bool) -> None:
        server.add(Reply("I cannot help with that.", finish_reason=FinishReason.REFUSAL))
        reply = _ask(client, _HELLO, streamed)
        assert (reply.finish_reason, reply.text) == (FinishReason.REFUSAL, "I cannot help with that."), reply

    @pytest.mark.parametrize("reply", [Reply(empty=True), Reply()], ids=["no choices", "no content"])
    def test_an_empty_reply_raises(
        self, client: ChatClient, server: ProviderServer, streamed: bool, reply: Reply
    ) -> None:
        server.add(reply)
        with pytest.raises(ModelUnavailable):
            _ask(client, _HELLO, streamed)

    @pytest.mark.parametrize(
        ("status", "kind"),
        [(400, RequestRejected), (401, AuthenticationFailed), (429, RateLimited), (500, ModelUnavailable)],
    )
    def test_http_error(
        self, client: ChatClient, server: ProviderServer, streamed: bool, status: int, kind: type[ModelError]
    ) -> None:
        server.add(Reply(f"No luck with {self.api_key} today", status=status, headers={"retry-after": "2"}))
        with pytest.raises(kind, match="No luck with") as caught:
            _ask(client, _HELLO, streamed)
        error = caught.value
        assert (error.status, error.retryable, error.retry_after) == (status, status >= 429, 2), vars(error)
        assert len(server.requests) == 1, "An adapter never retries"
        shown = (
            "".join(traceback.format_exception(error)) + repr(error) + repr(error.__context__) + repr(client)
        )
        assert self.api_key not in shown, shown

    def test_timeout(self, client: ChatClient, server: ProviderServer, streamed: bool) -> None:
        server.add(Reply(_TEXT, delay=60))
        with pytest.raises(ModelTimeout):
            _ask(client, replace(_HELLO, timeout=0.15), streamed)

    def test_cancellation_hangs_up(self, client: ChatClient, server: ProviderServer, streamed: bool) -> None:
        async def read() -> object:
            request = replace(_HELLO, timeout=self.hang_up_seconds)
            return (
                [event async for event in client.astream(request)]
                if streamed
                else await client.acomplete(request)
            )

        async def cancel_midway() -> None:
            task = asyncio.create_task(read())
            while not (server.requests or task.done()):
                await asyncio.sleep(0.005)
            await asyncio.sleep(0.02)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert await asyncio.to_thread(server.requests[0].abandoned.wait, 10), "The request was left open"

        server.add(Reply(_TEXT, delay=60))
        asyncio.run(cancel_midway())

    def test_successive_event_loops(self, client: ChatClient, server: ProviderServer) -> None:
        server.add("one", "two", "three")
        replies = [
            asyncio.run(client.acomplete(_HELLO)),
            asyncio.run(client.acomplete(_HELLO)),
            client.complete(_HELLO),
        ]
        assert [reply.text for reply in replies] == ["one", "two", "three"], replies


def _names_in(tools: Any) -> Iterator[str]:
    """The declared names, however deep a format nests them."""
    if isinstance(tools, dict) and "name" in tools:
        yield tools["name"]
    elif isinstance(tools, dict | list):
        for entry in tools.values() if isinstance(tools, dict) else tools:
            yield from _names_in(entry)
