"""What the wire formats share. They work on plain JSON, which costs far less than an SDK's own types."""

import json
import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from argi_actions._json import DECODER
from argi_actions.adapters._models.failures import ErrorInReply
from argi_actions.chat import ChatRequest, ChatResponse, Delta, Message, ToolCall, ToolSpec

Json = dict[str, Any]

SEARCH_TOOL = "tool_search"
_EXACT = json.JSONDecoder(parse_float=DECODER.parse_float)


class Reader(ABC):
    """Reads one reply: `read` takes it whole, and `feed` event by event. `response` is set once it ends."""

    response: ChatResponse | None = None

    @abstractmethod
    def read(self, reply: Json) -> None: ...

    @abstractmethod
    def feed(self, event: Json) -> Delta: ...


def parsed(text: str) -> Any:
    """JSON with no number rounded, or the text itself if it is not JSON."""
    try:
        return _EXACT.decode(text)
    except ValueError:
        return text


def require_success(reply: Any, *keys: str) -> Json:
    """Return a reply or an event. Raise if it reports a failure, or has none of the `keys` of its format."""
    if isinstance(reply, dict) and (reply.get("error") or reply.get("type") == "error"):
        raise ErrorInReply(reply)
    if not isinstance(reply, dict) or (keys and reply.keys().isdisjoint(keys)):
        raise ErrorInReply("It is not in this API's format. Check the base URL.")
    return reply


def token_count(holder: Any, *path: str) -> int:
    """A token count, which servers may leave out or set to null at any level."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, Mapping) else None
    return holder if isinstance(holder, int) else 0


def tool_call(call_id: str | None, name: str | None, arguments: Any) -> ToolCall:
    """A call from a server that may give no id, or arguments that are already parsed."""
    return ToolCall(call_id or f"call_{uuid.uuid4().hex[:24]}", name or "", arguments_text(arguments) or "{}")


def arguments_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)


def arguments_object(call: ToolCall) -> Json:
    """A past call's arguments, for a format whose history takes only objects."""
    arguments = parsed(call.arguments)
    return arguments if isinstance(arguments, dict) else {"invalid_json": call.arguments}


def result_text(message: Message) -> str:
    """A tool's result, for a format that has no flag for errors."""
    unmarked = message.is_error and not message.content.startswith("Error")
    return f"Error: {message.content}" if unmarked else message.content


def function_of(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}


def system_texts(messages: Sequence[Message]) -> list[str]:
    return [message.content for message in messages if message.role == "system" and message.content.strip()]


def merge_neighbours(messages: Sequence[Message]) -> list[Message]:
    """Neighbouring system or user messages as one, since many chat templates insist on taking turns."""
    result: list[Message] = []
    for message in messages:
        if result and message.role == result[-1].role and message.role in ("system", "user"):
            content, files = f"{result[-1].content}\n\n{message.content}", (*result[-1].files, *message.files)
            result[-1] = replace(message, content=content, files=files)
        else:
            result.append(message)
    return result


def original_form(message: Message, key: str, read: Callable[[Any], Message]) -> Any:
    """The provider's own form of a past reply, unless the message has been edited since."""
    kept = (message.replay or {}).get(key)
    if not kept:
        return None
    original = read(kept)
    same_calls = [call.name for call in original.tool_calls] == [call.name for call in message.tool_calls]
    return kept if same_calls and original.content == message.content else None


def limits(request: ChatRequest, max_tokens_key: str) -> Json:
    """The length limit and the temperature, where the request sets them."""
    values = {max_tokens_key: request.max_tokens, "temperature": request.temperature}
    return {key: value for key, value in values.items() if value is not None}


def timeout_of(request: ChatRequest) -> float | None:
    """The request's time limit in seconds, or None if it has none."""
    limit = request.timeout.total_seconds() if isinstance(request.timeout, timedelta) else request.timeout
    return None if limit == math.inf else limit


def with_options(body: Json, options: Mapping[str, Any]) -> Json:
    """Add the user's options. Objects merge, so that an effort setting does not push out the schema."""
    for key, value in options.items():
        both = isinstance(value, Mapping) and isinstance(body.get(key), dict)
        body[key] = {**body[key], **value} if both else value
    return body
