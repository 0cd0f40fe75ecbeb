"""The AI SDK's UI message stream: reading what `useChat` sends, and writing its chunks."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal
from uuid import uuid4

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from argi_actions._serving.requests import Call
from argi_actions.errors import UsageError
from argi_actions.web._endpoint import Endpoint
from argi_actions.web._handler import load_thread
from argi_actions.web._incoming import Incoming, Resumption, UserMessage, checked_answer, file_from_url
from argi_actions.web._outgoing import Data, Interrupt, ToolCall
from argi_actions.web._thread import latest_plan_id
from argi_actions.web._writing import Writer

# A client may add "/<chat id>" to an address that ends with a slash.
_RECONNECT = re.compile(r"/+(.+)/stream")
# The client gives a decision to the first part that has its id. So each offer of an interrupt adds its own ending.
_OFFER = "~"


class VercelChat(Endpoint):
    """The UI message stream of Vercel's AI SDK as an ASGI app, for `useChat`. It needs AI SDK 6 or later.

    Mount it with `site.mount("/chat", VercelChat(manager, authenticate=who))`.

    Of a request, only `id` and one message are acted on: the user's closing message, or the responses in the
    assistant's message that is being continued. No other message reaches the model or an action, so a
    client may send that one as `message`, in place of `messages`.
    `GET <chat id>/stream`, which `resumeStream()` sends, tells how the chat stands.

    | Part | Holds | Respond with |
    |---|---|---|
    | `tool-ask_user` | `input.message`, and the missing values as `input.schema` | `addToolOutput`, or a message |
    | `tool-confirm_plan` | `input.message` and `input.plan` | `addToolApprovalResponse` |
    | `tool-<action>` | A step's arguments, and its result or error | `addToolApprovalResponse`, if it asks |
    | `data-plan`, `data-run`, `data-progress` | The plan, each step's status, and what an action reports | |

    An approval's `descriptor` has its `message`, `role`, `quote` and `expiresAt`. An answer or a yes that was not
    taken turns its part into an error that says why.
    """

    _headers: ClassVar[Mapping[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    async def _read(self, call: Call) -> tuple[Incoming, Writer] | None:
        scope = call.request.scope
        reconnect = _RECONNECT.fullmatch(scope["path"].removeprefix(scope.get("root_path", "")))
        if not (reconnect and call.request.method == "GET"):
            return await super()._read(call)
        incoming = Incoming(reconnect[1])
        latest = latest_plan_id(await load_thread(self._service, call.user, incoming.thread_id))
        # With the same id each time, a page that asks at every load replaces this message and adds no more.
        return (incoming, _Chunks(f"latest-{latest}")) if latest else None

    async def _read_post(self, call: Call) -> tuple[Incoming, Writer]:
        given = await call.body(_Request)
        if given.messages is None and given.message is None:
            raise UsageError("The request needs `messages`, or the last of them as `message`.")
        messages = given.messages or ([given.message] if given.message else [])
        named = (each for each in messages if each.id == given.message_id and each.role == "assistant")
        message = next(named, None) if given.trigger == "submit-message" else None
        message = message or next((each for each in reversed(messages) if each.role != "system"), None)
        if message and message.role == "user":
            return Incoming(given.id, _user_message(message)), _Chunks()
        resumptions = list(filter(None, map(_resumption, message.parts if message else ())))
        return Incoming(given.id, None, resumptions), _Chunks()


class _Shape(BaseModel):
    """Other fields are ignored, as an app may add its own to a request."""

    model_config: ClassVar[ConfigDict] = ConfigDict(strict=True, alias_generator=to_camel)


class _Approval(_Shape):
    id: str
    approved: bool | None = None
    reason: str | None = None


class _Part(_Shape):
    type: str
    text: str = ""
    url: str = ""
    filename: str | None = None
    tool_call_id: str = ""
    state: str = ""
    output: Any = None
    provider_executed: bool | None = None
    approval: _Approval | None = None


class _Message(_Shape):
    id: str
    role: Literal["system", "user", "assistant"]
    parts: list[_Part]


class _Request(_Shape):
    id: str
    messages: list[_Message] | None = None
    message: _Message | None = None
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None


def _user_message(message: _Message) -> UserMessage:
    text = "\n".join(part.text for part in message.parts if part.type == "text")
    files = [file_from_url(part.url, part.filename) for part in message.parts if part.type == "file"]
    return UserMessage(message.id, text, files)


def _resumption(part: _Part) -> Resumption | None:
    call_id, approval = part.tool_call_id, part.approval
    if part.state == "approval-responded" and approval and approval.approved is not None:
        offered = approval.id.partition(_OFFER)[0]
        return Resumption(offered, approval.approved, reason=approval.reason, call_id=call_id)
    # The server marks a question as its own once it has taken the answer.
    if part.type == "tool-ask_user" and not part.provider_executed and part.state.startswith("output-"):
        answer = checked_answer(part.output) if part.state == "output-available" else None
        return Resumption(call_id.partition(_OFFER)[0], answer=answer, call_id=call_id)
    return None


class _Chunks(Writer):
    """It marks no steps. A message that is continued is then one step, in which the client updates parts in place."""

    def __init__(self, message_id: str | None = None) -> None:
        super().__init__()
        self._message_id = message_id
        self._calls_written: dict[str, ToolCall] = {}
        self._decided: dict[str, tuple[Resumption, str | None]] = {}

    def start(self) -> None:
        self.send({"type": "start", **({"messageId": self._message_id} if self._message_id else {})})

    def text_start(self, text_id: str) -> None:
        self.send({"type": "text-start", "id": text_id})

    def text_piece(self, text_id: str, piece: str) -> None:
        self.send({"type": "text-delta", "id": text_id, "delta": piece})

    def text_end(self, text_id: str) -> None:
        self.send({"type": "text-end", "id": text_id})

    def data(self, kind: str, key: str, content: Data) -> None:
        self.send({"type": f"data-{kind}", "id": key, "data": content})

    def call_began(self, call: ToolCall) -> None:
        self._calls_written[call.id] = call
        self._tool("input-available", call.id, toolName=call.action, input=call.args)

    def call_ended(self, call: ToolCall) -> None:
        if call.error is None:
            self._tool("output-available", call.id, output=call.result)
        else:
            self._tool("output-error", call.id, errorText=call.error)

    def resumed(self, resumption: Resumption, refusal: str | None = None) -> None:
        if resumption.kind == "approval":
            self._decided[resumption.call_id] = resumption, refusal
        else:
            self._close(resumption, refusal, output={"accepted": not resumption.left})

    def finish(self, interrupts: list[Interrupt]) -> None:
        # A part that is left as "responded" would make the client send it again, without end.
        for call_id, (decision, refusal) in self._decided.items():
            if (call := self._calls_written.get(call_id)) is None:
                self._close(decision, refusal, output={"accepted": True}, preliminary=True)
            elif not (refusal or decision.approved):
                self.call_began(call)  # This clears its error, which a denied part may not have.
                self._close(decision, None)
        for each in interrupts:
            self._ask(each, f"{each.id}{_OFFER}{uuid4().hex[:8]}")
        self.send({"type": "finish", "finishReason": "tool-calls" if interrupts else "stop"})
        self.send("[DONE]")

    def fail(self, message: str) -> None:
        self.send({"type": "error", "errorText": message})
        self.send("[DONE]")

    def _close(self, resumption: Resumption, refusal: str | None, **result: object) -> None:
        if resumption.approved is False:
            self.send({"type": "tool-output-denied", "toolCallId": resumption.call_id})
        elif refusal:
            self._tool("output-error", resumption.call_id, errorText=refusal)
        else:
            self._tool("output-available", resumption.call_id, **result)

    def _ask(self, interrupt: Interrupt, offer_id: str) -> None:
        details = {"message": interrupt.message, **interrupt.details}
        if interrupt.kind == "question":
            return self._tool(
                "input-available", offer_id, toolName="ask_user", input=details, providerExecuted=False
            )
        self.call_began(call := interrupt.call or ToolCall(offer_id, "confirm_plan", details))
        request = {"type": "tool-approval-request", "toolCallId": call.id, "approvalId": offer_id}
        self.send({**request, "approvalDescriptor": details} if interrupt.call else request)

    def _tool(self, event: str, call_id: str, **fields: object) -> None:
        """`providerExecuted` keeps the client from running a tool of the same name."""
        self.send({"type": f"tool-{event}", "toolCallId": call_id, "providerExecuted": True, **fields})
