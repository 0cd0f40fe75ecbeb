"""Calling a framework's model, and recovering what the framework loses on the way.

Frameworks retry, rewrite schemas, repair cut-off arguments and drop finish reasons. Most of their models
sit on the openai or anthropic SDK, so each call gives a copy of the model a `Tap`ped copy of that client.
"""

from abc import abstractmethod
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from argi_actions.adapters import _chat_wire, _messages_wire, _provider_rules, _responses_wire, _wire
from argi_actions.adapters._base import Adapter, Events, Settings
from argi_actions.adapters._sdk import Pools, provider_of, sdk_of
from argi_actions.chat import Capabilities, ChatRequest, ChatResponse, Delta


class Tap:
    """Sits on one call. It sets the output format, tool choice and options, and reads the raw reply."""

    def __init__(self, request: ChatRequest, client: Any, pool: Any) -> None:
        self._request, self._client, self._pool = request, client, pool
        self._streamed = False
        self._reasoning: list[str] = []
        self.reader: _wire.Reader | None = None
        self.read_whole = False

    def client(self) -> Any:
        """A copy of the model's SDK client that never retries, and reports here."""
        copy = self._client.with_options(max_retries=0, http_client=self._pool)
        post, process = copy.post, copy._process_response_data

        def tapped_post(path: str, *, body: Any = None, **arguments: Any) -> Any:
            body, options = self._sending(path, body), arguments.pop("options", {})
            headers = _provider_rules.headers_for(body or {}, copy, options.get("headers") or {})
            return post(path, body=body, options={**options, "headers": headers}, **arguments)

        def tapped_process(*, data: Any, **arguments: Any) -> Any:
            self._hearing(data)
            return process(data=data, **arguments)

        copy.post, copy._process_response_data = tapped_post, tapped_process
        return copy

    def _sending(self, path: str, body: Any) -> Any:
        wires = (_chat_wire, _responses_wire, _messages_wire)
        wire = next((wire for wire in wires if path.partition("?")[0] == wire.PATH), None)
        if wire is None:
            return body
        self.reader, self._streamed = wire.Reader(), bool(body.get("stream"))
        body = _wire.with_options(dict(body), wire.output_settings(self._request.output))
        if self._request.tool_choice != "auto" and self._request.tools:
            body["tool_choice"] = wire.tool_choice(self._request.tool_choice)
        body = _wire.with_options(body, self._request.options)
        return _provider_rules.applied(wire.PATH, body, provider_of(self._client))

    def _hearing(self, data: Any) -> None:
        if self.reader and self._streamed:
            self._reasoning.append(self.reader.feed(data).reasoning)
        elif self.reader:
            self.reader.read(data)
            self.read_whole = True

    def new_reasoning(self) -> str:
        pieces, self._reasoning = self._reasoning, []
        return "".join(pieces)

    def settle(self, reply: ChatResponse | None) -> ChatResponse | None:
        """The framework's reply, with the provider's word on how it ended and on each call's arguments."""
        if self.reader is None:
            return reply
        sent = self.reader.response
        if sent is None or not sent.is_complete:
            return sent
        if reply is None:
            return None
        originals = {call.id: call for call in sent.message.tool_calls}
        calls = tuple(originals.get(call.id, call) for call in reply.message.tool_calls)
        message = replace(reply.message, tool_calls=calls, reasoning=sent.message.reasoning)
        return replace(sent, message=message, raw=reply.raw)


class FrameworkAdapter(Adapter):
    """A subclass writes `_call`. With an SDK `client` it must use the tap's, and `untapped` does not apply."""

    def __init__(self, name: str, client: Any, untapped: Capabilities, settings: Settings) -> None:
        sdk = sdk_of(client)
        tapped = _messages_wire.CAPABILITIES if sdk and sdk.__name__ == "anthropic" else Capabilities()
        super().__init__(name, tapped if sdk else untapped, settings)
        self._client = client if sdk else None
        self._pools = Pools(self._client)
        if sdk:
            self.provider = provider_of(client)

    @abstractmethod
    def _call(self, request: ChatRequest, stream: bool, tap: Tap) -> Events: ...

    async def _send(self, request: ChatRequest, stream: bool) -> Events:
        tap, reply = Tap(request, self._client, await self._pools.get()), None
        try:
            async with aclosing(self._call(request, stream, tap)) as events:
                async for event in events:
                    if isinstance(event, ChatResponse):
                        reply = event
                    else:
                        yield Delta(event.text, tap.new_reasoning()) if tap.reader else event
        except Exception:
            # Frameworks raise on a reply that is cut off or empty. The tap knows which it was.
            sent = tap.reader and tap.reader.response
            if sent.is_complete if sent else not tap.read_whole:
                raise
        yield Delta(reasoning=tap.new_reasoning())
        if reply := tap.settle(reply):
            yield reply
