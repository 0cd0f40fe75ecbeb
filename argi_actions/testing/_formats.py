"""A scripted reply, and what every provider's way of writing one shares."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from argi_actions._options import Duration
from argi_actions.chat import FinishReason, ToolCall, Usage

Json = dict[str, Any]

SIGNATURE = "c2lnbmF0dXJl"


@dataclass(frozen=True, slots=True)
class Reply:
    """What a `ProviderServer` answers, in whichever format it was asked.

    Attributes:
        text: What the model says. With a `status` other than 200, it is the error's message.
        tool_calls: The calls that the model makes.
        reasoning: The model's reasoning, signed in the formats that sign it.
        finish_reason: Why the reply ends.
        usage: The token counts to report.
        status: The HTTP status.
        headers: More HTTP headers, such as "retry-after".
        empty: Whether to send no choices at all.
        delay: How long to hold back a plain reply, or the second half of a stream.
        broken: How a stream ends before its finish reason: "closed" cleanly, "dropped" with the connection,
            or with an "error" event.
    """

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    finish_reason: FinishReason = FinishReason.STOP
    usage: Usage = field(default=Usage(10, 5))
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    empty: bool = False
    delay: Duration = 0
    broken: Literal["closed", "dropped", "error"] | None = None


def pieces(text: str) -> list[str]:
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


class Format(ABC):
    name_pattern = r"[A-Za-z0-9_-]{1,64}"
    endings: Mapping[FinishReason, str]

    @abstractmethod
    def whole(self, reply: Reply, body: Json) -> Json: ...

    @abstractmethod
    def opening(self, reply: Reply, body: Json) -> Iterator[Json]:
        """The events of a stream before its finish reason."""

    @abstractmethod
    def closing(self, reply: Reply, body: Json) -> Iterator[Json | str]: ...

    @abstractmethod
    def tool_use(self, body: Json) -> tuple[list[str], list[str], list[str]]:
        """The tool names in a request, the calls in its history, and the calls that it answers."""

    def ending(self, reply: Reply) -> str:
        calls = reply.tool_calls and reply.finish_reason is FinishReason.STOP
        return self.endings[FinishReason.TOOL_CALLS if calls else reply.finish_reason]

    def error(self, reply: Reply) -> Json:
        return {"error": {"message": reply.text or "Scripted failure", "type": "error", "code": None}}

    def error_event(self) -> Json:
        return {"error": {"message": "Overloaded", "type": "server_error"}}

    def events(self, reply: Reply, body: Json) -> Iterator[Json | str]:
        if reply.empty:
            return
        yield from self.opening(reply, body)
        if reply.broken == "error":
            yield self.error_event()
        elif not reply.broken:
            yield from self.closing(reply, body)

    def fault(self, body: Json) -> str | None:
        names, calls, answers = self.tool_use(body)
        if bad := [name for name in names if not re.fullmatch(self.name_pattern, name)]:
            return f"Tool names must match {self.name_pattern}: {bad}"
        if sorted(calls) != sorted(answers):
            return f"The tool calls {calls} do not match the tool results {answers}"
        return None
