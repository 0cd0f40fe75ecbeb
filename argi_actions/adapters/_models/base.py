"""What every chat adapter does alike: capabilities, tool names, deadlines, errors and endings."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from dataclasses import fields, replace
from typing import Any, TypedDict

from argi_actions._options import Duration, seconds
from argi_actions.adapters._models import tool_schemas as _tool_schemas
from argi_actions.adapters._models.failures import neutral_error
from argi_actions.adapters._models.tool_names import ToolNames, portable_name
from argi_actions.adapters._models.wire import SEARCH_TOOL, timeout_of
from argi_actions.chat import (
    Capabilities,
    ChatClient,
    ChatRequest,
    ChatResponse,
    Delta,
    FinishReason,
    Message,
    ModelUnavailable,
    ToolSpec,
    Unsupported,
)
from argi_actions.chat._client import lacking_for
from argi_actions.chat._messages import files_in
from argi_actions.errors import UsageError

Events = AsyncGenerator[Delta | ChatResponse, None]

_DEFAULT_TIMEOUT = 300.0
_TOOL_CHOICES = ("auto", "none", "required")


class Settings(TypedDict, total=False):
    """The keywords that every chat adapter takes."""

    #: What the client may send, or only the changes, such as `{"json_schema": False}`.
    capabilities: Capabilities | Mapping[str, Any]
    #: The provider's own request fields, sent with every request.
    options: Mapping[str, Any]
    #: How long to wait for a reply, or for each piece of a stream. The default is 300 seconds.
    timeout: Duration | None
    #: Whether to keep the provider's own reply in `ChatResponse.raw`.
    keep_raw: bool


class Adapter(ChatClient):
    """The base of the built-in clients. A subclass writes `_send`.

    `_send` gets only requests that the client's capabilities allow, with names and schemas that providers take.
    """

    # Whether the API has deferred tools. An older model may still lack them.
    _can_defer = False
    # Whether files are known to arrive. Some frameworks leave out a part that they do not know, with no error.
    _can_send_files = True
    # Whether the server sends an empty reply for a tool call that it cannot parse. That is the model's
    # mistake, which the caller can correct, and not an outage.
    _swallows_bad_calls = False

    def __init__(self, name: str, capabilities: Capabilities, settings: Settings) -> None:
        _refuse_unknown(settings, list(Settings.__annotations__), f"{type(self).__name__} has no option")
        if not isinstance(name, str):
            raise UsageError(
                f"The model is a name such as 'gpt-5', not {type(name).__name__}. An SDK's client goes in client=."
            )
        if not name:
            raise UsageError("The model has no name. Write it after the provider, as in 'openai:gpt-5'.")
        chosen = settings.get("capabilities", {})
        if not isinstance(chosen, Capabilities):
            _refuse_unknown(chosen, [field.name for field in fields(Capabilities)], "There is no capability")
            chosen = replace(capabilities, **chosen)
        if chosen.deferred_tools and not self._can_defer:
            raise UsageError("This client cannot defer tools. Only OpenAI Responses and Anthropic can.")
        if (chosen.images or chosen.pdfs) and not self._can_send_files:
            raise UsageError(
                f"{type(self).__name__} cannot send files to this model. Use OpenAIClient or AnthropicClient."
            )
        self.name = name
        if capabilities.schema_dialect == "gemini":
            self.provider = "gcp.gemini"
        self.capabilities = chosen
        self._options = dict(settings.get("options", {}))
        timeout = settings.get("timeout", _DEFAULT_TIMEOUT)
        self._timeout = None if timeout is None else seconds("timeout", timeout, allow_infinite=True)
        self._keep_raw = settings.get("keep_raw", False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    def _send(self, request: ChatRequest, stream: bool) -> Events:
        """Make one request. Yield its deltas if it streams, and then the reply, unless the stream broke off."""

    def _secrets(self) -> list[str]:
        """The keys to blank in errors, beside those in the failed request's own headers."""
        return []

    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        events = [event async for event in self._events(request, stream=False)]
        assert isinstance(events[-1], ChatResponse)
        return events[-1]

    def astream(self, request: ChatRequest) -> AsyncIterator[Delta | ChatResponse]:
        if not self.capabilities.streaming:
            return super().astream(request)
        return self._events(request, stream=True)

    async def _events(self, request: ChatRequest, stream: bool) -> Events:
        self._check(request)
        sent, names = self._outgoing(request)
        try:
            async with aclosing(self._send(sent, stream)) as events:
                response = None
                while True:
                    async with asyncio.timeout(timeout_of(sent)):
                        event = await anext(events, None)
                    if event is None:
                        break
                    if isinstance(event, ChatResponse):
                        response = event
                    elif event.text or event.reasoning:
                        yield event
            if response is None:
                fault = "stopped before the end of its reply" if stream else "sent an empty reply"
                raise ModelUnavailable(f"{self.name}: the server {fault}.")
            response = self._incoming(response, request, names)
        except Exception as error:
            failure = neutral_error(error, self.name, sent, self._secrets())
        else:
            yield response
            return
        # Raised outside the `except`, so that its traceback omits the SDK's error, which may hold the key.
        raise failure

    def _check(self, request: ChatRequest) -> None:
        allowed, output = self.capabilities, request.output
        for wanted, possible, what in (
            (request.tools, allowed.tools, "tools"),
            (output and output.schema is not None, allowed.json_schema, "json_schema"),
            (output and output.schema is None, allowed.json_mode, "json_mode"),
        ):
            if wanted and not possible:
                raise Unsupported(f"{self.name}: the request needs the capability {what!r}, which is off.")
        if lacking := lacking_for(files_in(request), allowed):
            raise Unsupported(
                f"{self.name}: the attached files need the capability {lacking!r}, which is off."
            )
        if request.tools and all(tool.deferred for tool in request.tools):
            raise Unsupported(f"Deferred tools need a tool named {SEARCH_TOOL!r} that is not deferred.")
        choice = request.tool_choice
        if choice not in _TOOL_CHOICES and all(tool.name != choice for tool in request.tools):
            raise UsageError(
                f"tool_choice is {choice!r}. Name one of the request's tools, or {_TOOL_CHOICES}."
            )
        if choice == "required" and not request.tools:
            raise UsageError("tool_choice is 'required', but the request has no tools.")
        if any(message.role == "tool" and not message.tool_call_id for message in request.messages):
            raise UsageError("A tool message needs the tool_call_id of the call that it answers.")

    def _declared_tool(self, tool: ToolSpec) -> ToolSpec:
        parameters = _tool_schemas.for_any_provider(tool.parameters)
        if self.capabilities.schema_dialect == "gemini":
            parameters = _tool_schemas.for_gemini(parameters)
        return ToolSpec(
            tool.name, tool.description, parameters, tool.deferred and self.capabilities.deferred_tools
        )

    def _outgoing(self, request: ChatRequest) -> tuple[ChatRequest, ToolNames]:
        """The request as the provider gets it, and the names to restore in the reply."""
        offered = request.tools if self.capabilities.deferred_tools else _loaded_tools(request)
        tools = [self._declared_tool(tool) for tool in offered]
        # Claude and Gemini limit the names of parameters, also behind a gateway such as OpenRouter.
        is_limited = self.capabilities.schema_dialect != "openai" or bool(
            re.search("claude|gemini", self.name)
        )
        names = ToolNames([*request.tools, *tools], rename_parameters=is_limited)
        messages = [_portable_message(message, names) for message in request.messages]
        if self.provider != "openai":
            # Many models take system messages only at the start.
            messages.sort(key=lambda message: message.role != "system")
        choice = request.tool_choice
        sent = replace(
            request,
            messages=messages,
            tools=[names.sent_tool(tool) for tool in tools],
            tool_choice=choice if choice in _TOOL_CHOICES else portable_name(choice),
            timeout=self._timeout if request.timeout is None else request.timeout,
            options={**self._options, **request.options},
        )
        return sent, names

    def _incoming(self, response: ChatResponse, request: ChatRequest, names: ToolNames) -> ChatResponse:
        message, finish = response.message, response.finish_reason
        if not response.is_complete:
            # Cut-off arguments can parse, and mean something else.
            message = replace(message, tool_calls=(), replay=None)
        elif message.tool_calls:
            calls = tuple(map(names.received_call, message.tool_calls))
            message, finish = replace(message, tool_calls=calls), FinishReason.TOOL_CALLS
        elif message.content or (request.messages and request.messages[-1].role == "tool"):
            # A model may have nothing to add to a tool's result.
            finish = FinishReason.STOP
        elif self._swallows_bad_calls and response.usage.output_tokens:
            finish = FinishReason.STOP
        else:
            raise ModelUnavailable(f"{self.name}: the server sent an empty reply.")
        return ChatResponse(message, finish, response.usage, response.raw if self._keep_raw else None)


def _refuse_unknown(given: Mapping[str, Any], known: list[str], complaint: str) -> None:
    if unknown := [key for key in given if key not in known]:
        raise UsageError(f"{complaint} {unknown[0]!r}. Choose from: {', '.join(known)}.")


def _loaded_tools(request: ChatRequest) -> list[ToolSpec]:
    """For a provider with no deferred tools: declare a deferred tool only once a search has found it."""
    found = {request.tool_choice, *(name for message in request.messages for name in message.found_tools)}
    return [tool for tool in request.tools if not tool.deferred or tool.name in found]


def _portable_message(message: Message, names: ToolNames) -> Message:
    if not message.content.isascii():
        # Cutting text in a browser can leave half an emoji, which cannot be sent and would fail every later turn.
        mended = message.content.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        message = replace(message, content=mended)
    if not (message.tool_calls or message.found_tools):
        return message
    return replace(
        message,
        tool_calls=tuple(map(names.sent_call, message.tool_calls)),
        found_tools=tuple(map(portable_name, message.found_tools)),
    )
