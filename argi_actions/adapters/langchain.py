"""Any LangChain chat model, and tools in both directions."""

import json
import sys
from dataclasses import replace
from typing import Any, Unpack

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.base import Events, Settings
from argi_actions.adapters._models.framework import FrameworkAdapter, Interceptor, client_attribute
from argi_actions.adapters._models.sdk import keys_of
from argi_actions.adapters._models.wire import token_count
from argi_actions.adapters._tools.langchain import export_assistant, export_tools, import_tools
from argi_actions.chat import (
    Capabilities,
    ChatRequest,
    ChatResponse,
    Delta,
    FinishReason,
    Message,
    Unsupported,
    Usage,
)
from argi_actions.chat._files import base64_of, is_pdf, pdf_name
from argi_actions.errors import UsageError, needs_extra

with needs_extra("langchain"):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import (
        AIMessage,
        AIMessageChunk,
        BaseMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
    )
    from langchain_core.messages.ai import add_ai_message_chunks

__all__ = ["LangChainClient", "export_assistant", "export_tools", "import_tools"]

_REPLAY = "langchain.v1"
# Each integration has its own names for these.
_CLIENT_ATTRIBUTES = ("root_async_client", "_async_client")
_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


class LangChainClient(FrameworkAdapter):
    """A `BaseChatModel`, with its callbacks and rate limiter. The model itself is left unchanged.

    Pass the model before any `bind()` or `with_...()`. On the `openai` or `anthropic` SDK, the client turns
    retries off through private attributes, so run your tests when you upgrade that SDK. On another SDK, turn
    the integration's retries off yourself. Where a provider sends arguments as an object, LangChain reads a
    fraction as a float, which keeps about 16 digits. On Python 3.11, this client's `timeout` takes the place
    of the model's `stream_chunk_timeout`.
    """

    def __init__(self, model: BaseChatModel, **settings: Unpack[Settings]) -> None:
        if not isinstance(model, BaseChatModel):
            raise UsageError(
                f"LangChainClient takes a chat model such as ChatOpenAI(...), not {type(model).__name__}. "
                "Pass the model before any bind() or with_...() call."
            )
        self._model = model
        self._client_attribute = client_attribute(model, _CLIENT_ATTRIBUTES)
        tools = type(model).bind_tools is not BaseChatModel.bind_tools
        generic = Capabilities(tools=tools, json_schema=tools, json_mode=False)
        if "google" in model._llm_type:
            generic = replace(generic, schema_dialect="gemini")
        names = (
            getattr(model, field, None) for field in ("model_name", "model", "model_id", "deployment_name")
        )
        name = next((name for name in names if name and isinstance(name, str)), type(model).__name__)
        super().__init__(name, getattr(model, self._client_attribute, None), generic, settings)

    def _secrets(self) -> list[str]:
        return keys_of(self._model)

    def _configured(self, request: ChatRequest, stream: bool, interceptor: Interceptor) -> BaseChatModel:
        fields = type(self._model).model_fields
        wanted = {"max_retries": 0, "stream_usage": True, "temperature": request.temperature}
        wanted |= dict.fromkeys(_LIMIT_FIELDS, request.max_tokens)
        if sys.version_info < (3, 12):
            # It uses `wait_for`, which here drops a cancel that comes with a chunk. Our own timeout remains.
            wanted["stream_chunk_timeout"] = 0
        if not stream:
            # LangChain would stream by itself for some callbacks, and repair the arguments as it merges.
            wanted["disable_streaming"] = True
        model = self._model.model_copy(
            update={k: v for k, v in wanted.items() if k in fields and v is not None}
        )
        if self._client_attribute:
            client = vars(model)[self._client_attribute] = interceptor.client()
            if self._client_attribute == "root_async_client":
                vars(model)["async_client"] = client.chat.completions
            if model.cache is not False and (request.output or request.options):
                # The interceptor adds these after LangChain has made its cache key.
                model.cache = False
        return model

    async def _call(self, request: ChatRequest, stream: bool, interceptor: Interceptor) -> Events:
        model = self._configured(request, stream, interceptor)
        messages = [_native(message) for message in _wire.merge_neighbours(request.messages)]
        options = {} if self._client_attribute else dict(request.options)
        if request.output and not self._client_attribute:
            yield await _structured(model, messages, request)
            return
        runnable: Any = model
        if request.tools:
            choice = {"auto": None, "required": "any"}.get(request.tool_choice, request.tool_choice)
            runnable = model.bind_tools(
                _chat_wire.tools(request), tool_choice=None if self._client_attribute else choice
            )
        if not stream:
            yield _response(await runnable.ainvoke(messages, **options))
            return
        chunks, events = [], runnable.astream(messages, **options)
        try:
            async for chunk in events:
                chunks.append(chunk)
                yield Delta(str(chunk.text), _reasoning(chunk))
        except ValueError as error:
            # LangChain's way to say that the stream was empty.
            if chunks or "No generation" not in str(error):
                raise
            return
        finally:
            await events.aclose()
        if not isinstance(chunks[0], AIMessageChunk):
            yield _response(chunks[0])
        elif _ending(merged := add_ai_message_chunks(*chunks)) or interceptor.reader:
            yield _response(merged)


async def _structured(
    model: BaseChatModel, messages: list[BaseMessage], request: ChatRequest
) -> ChatResponse:
    """Ask in the integration's own way, and take the raw reply, since its parsers repair broken JSON."""
    output = request.output
    if output is None or output.schema is None or request.tools or request.options:
        raise Unsupported(f"{type(model).__name__} takes a schema only on its own, with no tools or options.")
    schema = {"description": "The reply.", **output.schema, "title": output.name}
    try:
        runnable = model.with_structured_output(schema, include_raw=True)
    except (NotImplementedError, ValueError) as error:
        raise Unsupported(f"{type(model).__name__} cannot take this schema: {error}") from None
    result: Any = await runnable.ainvoke(messages)
    reply = _response(result["raw"])
    calls = reply.message.tool_calls
    return replace(reply, message=Message("assistant", calls[0].arguments)) if calls else reply


def _native(message: Message) -> BaseMessage:
    if message.role == "system":
        return SystemMessage(message.content)
    if message.role == "user":
        return HumanMessage(_blocks(message) if message.files else message.content)
    if message.role == "tool":
        status = "error" if message.is_error else "success"
        return ToolMessage(_wire.result_text(message), tool_call_id=message.tool_call_id, status=status)
    calls = [{"id": c.id, "name": c.name, "args": _wire.arguments_object(c)} for c in message.tool_calls]
    kept = _wire.original_form(message, _REPLAY, lambda fields: _response(AIMessage(**fields)).message)
    return AIMessage(**{**(kept or {"content": message.content}), "tool_calls": calls})


def _blocks(message: Message) -> list[str | dict[Any, Any]]:
    """A user's files and text, as LangChain's standard content blocks."""
    blocks: list[str | dict[Any, Any]] = [
        {"base64": base64_of(file), "mime_type": file.media_type}
        | ({"type": "file", "filename": pdf_name(file)} if is_pdf(file) else {"type": "image"})
        for file in message.files
    ]
    return [*blocks, {"type": "text", "text": message.content}] if message.content.strip() else blocks


def _reasoning(message: AIMessage) -> str:
    blocks = [block.get("reasoning", "") for block in message.content_blocks if block["type"] == "reasoning"]
    return "".join(map(str, blocks))


def _ending(message: AIMessage) -> str | None:
    return next(filter(None, map(message.response_metadata.get, _ENDING_KEYS)), None)


def _replay(message: AIMessage) -> dict[str, Any] | None:
    """Signed reasoning sits in the content blocks or the extra fields, and goes back with tool results."""
    if not message.tool_calls:
        return None
    origin = {k: v for k, v in message.response_metadata.items() if k in ("model_provider", "output_version")}
    fields = {"content": message.content, "tool_calls": message.tool_calls, "response_metadata": origin}
    try:
        return {_REPLAY: json.loads(json.dumps({**fields, "additional_kwargs": message.additional_kwargs}))}
    except TypeError:
        return None


def _response(message: AIMessage) -> ChatResponse:
    # Merged chunks repair their arguments, and only the fragments hold the text as it came.
    entries: list[Any] = getattr(message, "tool_call_chunks", None) or [
        *message.tool_calls,
        *message.invalid_tool_calls,
    ]
    calls = tuple(_wire.tool_call(entry.get("id"), entry.get("name"), entry.get("args")) for entry in entries)
    ending, refusal = _ending(message), message.additional_kwargs.get("refusal")
    finish = FinishReason.REFUSAL if refusal else _chat_wire.finish_reason(ending or "stop")
    usage = Usage(
        token_count(message.usage_metadata, "input_tokens"),
        token_count(message.usage_metadata, "output_tokens"),
        token_count(message.usage_metadata, "input_token_details", "cache_read"),
        token_count(message.usage_metadata, "output_token_details", "reasoning"),
    )
    text = str(message.text) or refusal or ""
    neutral = Message("assistant", text, calls, reasoning=_reasoning(message), replay=_replay(message))
    return ChatResponse(neutral, finish, usage, message)
