"""A chat model that says what the test tells it to."""

import json
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from argi_actions._json import to_data
from argi_actions.chat import Capabilities, ChatClient, ChatRequest, ChatResponse, FinishReason, Message

Reply = Mapping[str, Any] | str | Message | ChatResponse | BaseException | type[BaseException]


class ScriptedClient(ChatClient):
    """Gives its replies in order: a dict as JSON, a string as it is, and an exception raised.

    A `Message` or `ChatResponse` scripts tool calls, usage or a finish reason. `requests` holds what was
    asked, and `replies` what is left. Running out fails the test, and is never taken for a model's fault.
    `name` appears in a plan's metrics, and `capabilities` say what the client claims to support.
    By default it takes files, which are in the `files` of a request's messages.
    """

    #: A scripted error with no HTTP status means "this model is down", so it gets no default retry.
    is_scripted = True

    def __init__(
        self,
        replies: Iterable[Reply] = (),
        *,
        name: str = "scripted",
        capabilities: Capabilities | None = None,
    ) -> None:
        self.replies: list[Reply] = [replies] if isinstance(replies, Mapping | str) else list(replies)
        self.requests: list[ChatRequest] = []
        self.name = name
        self.capabilities = capabilities or Capabilities(images=True, pdfs=True)
        self._lock = threading.Lock()

    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        with self._lock:
            self.requests.append(request)
            if not self.replies:
                raise AssertionError(
                    f"The ScriptedClient has no reply left for request {len(self.requests)}."
                )
            reply = self.replies.pop(0)
        if isinstance(reply, BaseException | type):
            raise reply
        if isinstance(reply, ChatResponse):
            return reply
        if not isinstance(reply, Message):
            reply = Message("assistant", reply if isinstance(reply, str) else _as_json(reply))
        return ChatResponse(reply, FinishReason.TOOL_CALLS if reply.tool_calls else FinishReason.STOP)


def _as_json(reply: Any) -> str:
    try:
        return json.dumps(reply, default=to_data)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"A reply of the ScriptedClient has no JSON form: {error}") from None
