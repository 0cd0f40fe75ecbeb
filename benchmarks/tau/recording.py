"""Replies that a model wrote, and the clients that count what is sent to a model.

A reply is kept under its task and its place in that task. No prompt is kept, so a recording holds none of
the data set's prose, and still plays after the library's wording changes.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from argi_actions.chat import ChatClient, ChatRequest, ChatResponse, FinishReason, Message, ToolCall

FORMAT = 1


@dataclass(frozen=True)
class Reply:
    """`to` is "turn" or "pick". Each of `calls` is a tool's name, and its arguments as the model wrote them."""

    task: int
    to: str
    text: str
    calls: Sequence[Sequence[str]]


class Recording:
    """A file with one reply on each line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.replies: dict[int, list[Reply]] = defaultdict(list)
        for line in path.read_text("utf-8").splitlines() if path.exists() else ():
            fields = json.loads(line)
            if fields.pop("format") != FORMAT:
                raise SystemExit(f"{path} is not a recording of format {FORMAT}.")
            self.replies[fields["task"]].append(Reply(**fields))

    def add(self, reply: Reply) -> None:
        self.replies[reply.task].append(reply)
        # One unbuffered write at the end of the file, so that several relays can share it.
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps({"format": FORMAT, **asdict(reply)}).encode() + b"\n")


class NoReply(AssertionError):
    """The library lets an AssertionError through, and does not take it for a model's fault."""


class Exchange:
    """One task's model calls, answered by a live model or else from the kept replies."""

    def __init__(self, replies: Sequence[Reply] = (), live: ChatClient | None = None) -> None:
        self.calls = 0
        self.picks = 0
        self.request_bytes = 0
        self.unanswered: tuple[str, ChatRequest] | None = None
        self.live = live
        self._left = list(replies)

    async def answer(self, to: str, request: ChatRequest) -> ChatResponse:
        response = await self.live.acomplete(request) if self.live else self._kept(to, request)
        self.calls += 1
        self.picks += to == "pick"
        self.request_bytes += size(request)
        return response

    def _kept(self, to: str, request: ChatRequest) -> ChatResponse:
        # A program that now stops sooner than it did leaves the replies to its picks unused.
        while to == "turn" and self._left and self._left[0].to == "pick":
            self._left.pop(0)
        if self.unanswered or not self._left or self._left[0].to != to:
            self.unanswered = self.unanswered or (to, request)
            raise NoReply
        reply = self._left.pop(0)
        calls = tuple(ToolCall(f"call_{self.calls}_{n}", *call) for n, call in enumerate(reply.calls, 1))
        reason = FinishReason.TOOL_CALLS if calls else FinishReason.STOP
        return ChatResponse(Message("assistant", reply.text, calls), reason)


class Client(ChatClient):
    """The model as the library sees it, for one kind of call."""

    def __init__(self, exchange: Exchange, to: str) -> None:
        self._exchange = exchange
        self._to = to
        if exchange.live:
            self.name, self.capabilities = exchange.live.name, exchange.live.capabilities

    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        return await self._exchange.answer(self._to, request)


def size(request: ChatRequest) -> int:
    """The bytes of a request's messages, tools and reply schema, as compact JSON."""
    messages = [
        {key: value for key, value in asdict(message).items() if value and key != "replay"}
        for message in request.messages
    ]
    tools = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools
    ]
    body = [messages, tools, request.output and request.output.schema]
    return len(json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode())
