"""Calling a framework's model, and recovering what the framework loses on the way.

Frameworks retry, rewrite schemas, repair cut-off arguments and drop finish reasons. Most of their models use
the openai or anthropic SDK. So each call gives a copy of the model an intercepted copy of its SDK client.
"""

from abc import abstractmethod
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import messages_wire as _messages_wire
from argi_actions.adapters._models import provider_rules as _provider_rules
from argi_actions.adapters._models import responses_wire as _responses_wire
from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.base import Adapter, Events, Settings
from argi_actions.adapters._models.sdk import LoopPools, provider_of, sdk_of
from argi_actions.chat import Capabilities, ChatRequest, ChatResponse, Delta


class Interceptor:
    """Stands between a framework and its SDK client for one call.

    It puts the output format, tool choice and options into the request, and reads the provider's raw reply.
    """

    def __init__(self, request: ChatRequest, client: Any, pool: Any) -> None:
        self._request, self._client, self._pool = request, client, pool
        self._streamed = False
        self._reasoning: list[str] = []
        self._replies: list[Any] = []
        self.reader: _wire.Reader | None = None
        self.read_whole = False

    def client(self) -> Any:
        """A copy of the model's SDK client that never retries, and passes its traffic through this object."""
        copy = self._client.with_options(max_retries=0, http_client=self._pool)
        post, process = copy.post, copy._process_response_data

        async def intercepted_post(path: str, *, body: Any = None, **arguments: Any) -> Any:
            body, options = self._adjusted_body(path, body), arguments.pop("options", {})
            headers = _provider_rules.headers_for(body or {}, copy, options.get("headers") or {})
            reply = await post(path, body=body, options={**options, "headers": headers}, **arguments)
            self._replies += [reply] if arguments.get("stream") else []
            return reply

        def intercepted_process(*, data: Any, **arguments: Any) -> Any:
            self._read_raw(data)
            return process(data=data, **arguments)

        copy.post, copy._process_response_data = intercepted_post, intercepted_process
        return copy

    async def aclose(self) -> None:
        """Hang up. A framework that is stopped between two chunks may leave its stream to the garbage collector."""
        for reply in self._replies:
            await (getattr(reply, "http_response", None) or reply.response).aclose()

    def _adjusted_body(self, path: str, body: Any) -> Any:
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

    def _read_raw(self, data: Any) -> None:
        if self.reader and self._streamed:
            self._reasoning.append(self.reader.feed(data).reasoning)
        elif self.reader:
            self.reader.read(data)
            self.read_whole = True

    def new_reasoning(self) -> str:
        pieces, self._reasoning = self._reasoning, []
        return "".join(pieces)

    def corrected(self, reply: ChatResponse | None) -> ChatResponse | None:
        """The framework's reply, with the finish reason, usage and call arguments that the provider sent."""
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


def client_attribute(model: object, candidates: tuple[str, ...]) -> str:
    """The attribute of `model` that holds an openai or anthropic client, or "" if none does."""
    return next((name for name in candidates if sdk_of(getattr(model, name, None))), "")


class FrameworkAdapter(Adapter):
    """The base of the clients for frameworks. A subclass writes `_call`.

    If the model has an openai or anthropic `client`, `_call` must put `interceptor.client()` in its place.
    For any other model, the adapter has the `fallback` capabilities.
    """

    def __init__(self, name: str, client: Any, fallback: Capabilities, settings: Settings) -> None:
        sdk = sdk_of(client)
        is_anthropic = sdk and sdk.__name__ == "anthropic"
        direct = _messages_wire.capabilities(name) if is_anthropic else Capabilities(images=True, pdfs=True)
        if not self._can_send_files:
            direct = replace(direct, images=False, pdfs=False)
        super().__init__(name, direct if sdk else fallback, settings)
        self._client = client if sdk else None
        self._pools = LoopPools(self._client)
        if sdk:
            self.provider = provider_of(client)

    @abstractmethod
    def _call(self, request: ChatRequest, stream: bool, interceptor: Interceptor) -> Events: ...

    async def _send(self, request: ChatRequest, stream: bool) -> Events:
        interceptor, reply = Interceptor(request, self._client, await self._pools.get()), None
        try:
            async with aclosing(interceptor), aclosing(self._call(request, stream, interceptor)) as events:
                async for event in events:
                    if isinstance(event, ChatResponse):
                        reply = event
                    else:
                        yield Delta(event.text, interceptor.new_reasoning()) if interceptor.reader else event
        except Exception:
            # Frameworks raise on a reply that is cut off or empty. The raw reply says which.
            sent = interceptor.reader and interceptor.reader.response
            if sent.is_complete if sent else not interceptor.read_whole:
                raise
        yield Delta(reasoning=interceptor.new_reasoning())
        if reply := interceptor.corrected(reply):
            yield reply
