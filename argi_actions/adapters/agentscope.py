"""Any AgentScope chat model, and tools in both directions."""

import asyncio
import copy
from contextlib import aclosing
from typing import Any, Unpack

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.base import Events, Settings
from argi_actions.adapters._models.framework import FrameworkAdapter, Interceptor
from argi_actions.adapters._models.sdk import keys_of
from argi_actions.adapters._tools.agentscope import export_assistant, export_tools, import_tools
from argi_actions.chat import Capabilities, ChatRequest, ChatResponse, Delta, FinishReason, Message, Usage
from argi_actions.errors import UsageError, needs_extra

with needs_extra("agentscope"):
    from agentscope.message import (
        Msg,
        TextBlock,
        ThinkingBlock,
        ToolCallBlock,
        ToolResultBlock,
        ToolResultState,
    )
    from agentscope.model import ChatModelBase
    from agentscope.tool import ToolChoice

__all__ = ["AgentScopeClient", "export_assistant", "export_tools", "import_tools"]

_REPLAY = "agentscope.v1"
# AgentScope reports no finish reason, so without an interceptor a stream that broke off would look whole.
_WITHOUT_INTERCEPTOR = Capabilities(streaming=False, json_schema=False, json_mode=False)


class AgentScopeClient(FrameworkAdapter):
    """A `ChatModelBase`, whatever its own `stream` and `max_retries`. The model itself is left unchanged.

    On the `openai` or `anthropic` SDK, the client reads the provider's reply through private attributes, so
    run your tests when you upgrade that SDK. On another SDK it has no streaming, schema or JSON mode. It then
    recognises a cut-off reply only by `max_tokens`, so set that.
    """

    _can_send_files = False

    def __init__(self, model: ChatModelBase, **settings: Unpack[Settings]) -> None:
        if not isinstance(model, ChatModelBase):
            raise UsageError(
                f"AgentScopeClient takes a model such as OpenAIChatModel(...), not {type(model).__name__}."
            )
        self._model = model
        super().__init__(model.model, getattr(model, "client", None), _WITHOUT_INTERCEPTOR, settings)

    def _secrets(self) -> list[str]:
        return keys_of(self._model.credential)

    async def _call(self, request: ChatRequest, stream: bool, interceptor: Interceptor) -> Events:
        model: Any = copy.copy(self._model)
        model.stream, model.max_retries = stream, 0
        # AgentScope would log each failure that it could have retried as a warning.
        model._get_retryable_exceptions = tuple
        model.parameters = model.parameters.model_copy(update=_wire.limits(request, "max_tokens"))
        if self._client:
            model.client = interceptor.client()
        reply = await model(
            _messages(request),
            tools=_chat_wire.tools(request) or None,
            tool_choice=ToolChoice(mode=request.tool_choice) if request.tools else None,
            **{} if self._client else request.options,
        )
        # Not hasattr: a reply is a dict that answers any attribute with a KeyError.
        if not isinstance(reply, dict):
            async with aclosing(reply) as chunks:
                async for reply in chunks:
                    if not reply.is_last:
                        said = _message(reply.content)
                        yield Delta(said.content, said.reasoning)
        if reply.finished_reason == "interrupted":
            # AgentScope swallows a cancellation, and a timeout is one too.
            raise asyncio.CancelledError
        if reply.content or reply.usage:
            yield _response(reply, getattr(model.parameters, "max_tokens", None))


def _messages(request: ChatRequest) -> list[Msg]:
    names: dict[str | None, str] = {}
    result: list[Msg] = []
    for message in _wire.merge_neighbours(request.messages):
        names |= {call.id: call.name for call in message.tool_calls}
        if message.role == "tool":
            block = ToolResultBlock(
                id=message.tool_call_id or "",
                name=names.get(message.tool_call_id, ""),
                output=_wire.result_text(message),
                state=ToolResultState.ERROR if message.is_error else ToolResultState.SUCCESS,
            )
            # A result belongs in the assistant message that made the call.
            if not result or result[-1].role != "assistant":
                result.append(Msg(name="assistant", role="assistant", content=[]))
            result[-1].content.append(block)
            continue
        blocks: list[Any] = [ThinkingBlock(**block) for block in (message.replay or {}).get(_REPLAY, ())]
        blocks += [TextBlock(text=message.content)] if message.content else []
        blocks += [
            ToolCallBlock(id=call.id, name=call.name, input=call.arguments) for call in message.tool_calls
        ]
        result.append(Msg(name=message.role, role=message.role, content=blocks))
    return result


def _message(blocks: list[Any]) -> Message:
    thoughts = [block for block in blocks if isinstance(block, ThinkingBlock)]
    calls = [_wire.tool_call(b.id, b.name, b.input) for b in blocks if isinstance(b, ToolCallBlock)]
    return Message(
        "assistant",
        "".join(block.text for block in blocks if isinstance(block, TextBlock)),
        tuple(calls),
        reasoning="".join(block.thinking for block in thoughts),
        replay={_REPLAY: [block.model_dump(mode="json") for block in thoughts]}
        if thoughts and calls
        else None,
    )


def _response(reply: Any, limit: int | None) -> ChatResponse:
    counts = reply.usage
    usage = (
        Usage(counts.input_tokens, counts.output_tokens, counts.cache_input_tokens or 0)
        if counts
        else Usage()
    )
    finish = FinishReason.LENGTH if limit and usage.output_tokens >= limit else FinishReason.STOP
    return ChatResponse(_message(reply.content), finish, usage, reply)
