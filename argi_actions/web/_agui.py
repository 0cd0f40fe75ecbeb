"""AG-UI 1.0: reading a `RunAgentInput`, and writing its events."""

from collections.abc import Mapping, Sequence
from typing import Any

from ag_ui import core as ui
from pydantic import BaseModel, Field, ValidationError

from argi_actions._serving.requests import Body, Call, file_from_base64
from argi_actions.chat import File
from argi_actions.conversation import TranscriptEntry
from argi_actions.errors import BadFile, UsageError
from argi_actions.execution._ledger import digest
from argi_actions.web._endpoint import Endpoint
from argi_actions.web._incoming import (
    Incoming,
    Resumption,
    UserMessage,
    checked_answer,
    file_from_url,
)
from argi_actions.web._outgoing import Data, Interrupt, ToolCall
from argi_actions.web._writing import Writer, as_json

_YES_OR_NO = {"approved": {"type": "boolean"}}
_FOR_APPROVAL = {"reason": {"type": "string"}, "editedArgs": {"type": "object"}}


class AgUi(Endpoint):
    """AG-UI 1.0 as an ASGI app, for CopilotKit and `@ag-ui/client`.

    Mount it with `site.mount("/agui", AgUi(manager, authenticate=who))`.

    Of a request, only `threadId`, `resume` and a closing user message are acted on. Earlier messages, `state`,
    `tools`, `context` and `forwardedProps` never reach the model or an action. A request with neither a closing
    user message nor `resume` is told how the thread stands. With `resume`, a closing message that the thread
    already has counts as history. A request with no messages and no `resume`, as after a reload, first gets the
    session's transcript as a `MESSAGES_SNAPSHOT`.

    Each step is a tool call. Its result is JSON, and is `{"error": ...}` if the step did not succeed. The activities
    `plan`, `run` and `progress` hold the plan, each step's status, and what an action reports.
    A run that needs the user ends with interrupts:

    | `reason` | Asks for | `payload` |
    |---|---|---|
    | `input_required` | Missing values | An object that fits `responseSchema`, or the user's words |
    | `confirmation` | Consent to run the plan in `metadata.plan` | `{"approved": true}` |
    | `tool_call` | Approval of one call | `{"approved": true}`, and perhaps `editedArgs` or a `reason` |

    The status `cancelled` drops the plan, or cancels its run. Sent with a new message, it only leaves the
    interrupt, so that the message can answer or correct the plan. A response that was not taken gets the
    custom event `refused`, with `interruptId` and `reason`.
    """

    async def _read_post(self, call: Call) -> tuple[Incoming, Writer]:
        given = await call.body(ui.RunAgentInput)
        resumptions = [_resumption(entry) for entry in given.resume or ()]
        try:
            message, notice = _closing_message(given), ""
        except UsageError as mistake:
            # A refused message stays in the client's history. It must not block the interrupts that are open.
            if all(each.left for each in resumptions):
                raise
            message, notice = None, str(mistake)
        return Incoming(given.thread_id, message, resumptions, notice), _Events(given)


class _Decision(Body):
    approved: bool
    reason: str | None = None
    edited_args: dict[str, Any] | None = Field(None, alias="editedArgs")


def _resumption(entry: ui.ResumeEntry) -> Resumption:
    bare, payload = Resumption(entry.interrupt_id), entry.payload
    if entry.status == "cancelled":
        return bare
    if bare.kind not in ("confirm", "approval"):
        # An id that the server never gave is refused later, with the reason.
        return Resumption(
            entry.interrupt_id, answer=checked_answer(payload) if bare.kind == "question" else {}
        )
    try:
        decision = _Decision.model_validate({"approved": payload} if isinstance(payload, bool) else payload)
    except ValidationError:
        decision = None
    if decision is None or (decision.edited_args and bare.kind == "confirm"):
        raise UsageError(
            'The payload of a decision is {"approved": true} or {"approved": false}. '
            'That of a tool call may also have "editedArgs" and "reason".'
        )
    return Resumption(entry.interrupt_id, decision.approved, None, decision.reason, decision.edited_args)


def _closing_message(given: ui.RunAgentInput) -> UserMessage | None:
    last = next(
        (each for each in reversed(given.messages) if each.role in ("user", "assistant", "tool")), None
    )
    if not isinstance(last, ui.UserMessage):
        return None
    if isinstance(last.content, str):
        # A restored message was taken under another id. Unless it has been edited, it is not a new one.
        return None if last.id.endswith(_restored(last.content)) else UserMessage(last.id, last.content)
    text = "\n".join(part.text for part in last.content if isinstance(part, ui.TextPart))
    files = [_file(part.source, part.metadata) for part in last.content if not isinstance(part, ui.TextPart)]
    return UserMessage(last.id, text, files)


def _restored(text: str) -> str:
    """How the id of a message from the transcript ends."""
    return f":restored:{digest(text)}"


def _file(source: ui.DataSource | ui.UrlSource | ui.FileSource, metadata: object) -> File:
    name = metadata.get("filename") if isinstance(metadata, Mapping) else None
    if isinstance(source, ui.DataSource):
        return file_from_base64(source.value, source.mime_type, name)
    if isinstance(source, ui.UrlSource):
        return file_from_url(source.value, name)
    raise BadFile(
        'This server never fetches a file. Send its content inline, in a source of the type "data".'
    )


class _Events(Writer):
    def __init__(self, given: ui.RunAgentInput) -> None:
        super().__init__()
        self._thread_id, self._run_id = given.thread_id, given.run_id
        self._has_messages = bool(given.messages)
        # What the client already shows is not sent again. A call that it has altered is.
        replies = [each for each in given.messages if isinstance(each, ui.AssistantMessage)]
        self.last_reply = next((each.content for each in reversed(replies) if each.content), "")
        self._arguments = {
            call.id: call.function.arguments for reply in replies for call in reply.tool_calls or ()
        }
        self._results = {m.tool_call_id: m.content for m in given.messages if isinstance(m, ui.ToolMessage)}

    def start(self) -> None:
        self._emit(
            ui.RunStartedEvent(
                thread_id=self._thread_id, run_id=self._run_id, protocol_version=ui.PROTOCOL_VERSION
            )
        )

    def restore(self, transcript: Sequence[TranscriptEntry]) -> None:
        if self._has_messages or not transcript:
            return
        messages: list[ui.Message] = []
        for at, entry in enumerate(transcript):
            text = entry.text or ", ".join(entry.files)
            kind = ui.UserMessage if entry.role == "user" else ui.AssistantMessage
            messages.append(kind(id=f"{at}{_restored(text)}", content=text))
        self._emit(ui.MessagesSnapshotEvent(messages=messages))
        self.last_reply = transcript[-1].text

    def text_start(self, text_id: str) -> None:
        self._emit(ui.TextMessageStartEvent(message_id=text_id, role="assistant"))

    def text_piece(self, text_id: str, piece: str) -> None:
        self._emit(ui.TextMessageContentEvent(message_id=text_id, delta=piece))

    def text_end(self, text_id: str) -> None:
        self._emit(ui.TextMessageEndEvent(message_id=text_id))

    def data(self, kind: str, key: str, content: Data) -> None:
        self._emit(
            ui.ActivitySnapshotEvent(message_id=f"{kind}:{key}", activity_type=kind, content=dict(content))
        )

    def call_began(self, call: ToolCall) -> None:
        if self._arguments.get(call.id) != (arguments := as_json(call.args)):
            self._arguments[call.id] = arguments
            self._emit(ui.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=call.action))
            self._emit(ui.ToolCallArgsEvent(tool_call_id=call.id, delta=arguments))
            self._emit(ui.ToolCallEndEvent(tool_call_id=call.id))

    def call_ended(self, call: ToolCall) -> None:
        content = as_json(call.result if call.error is None else {"error": call.error})
        if self._results.get(call.id) != content:
            self._results[call.id] = content
            self._emit(
                ui.ToolCallResultEvent(
                    message_id=f"result:{call.id}", tool_call_id=call.id, content=content, role="tool"
                )
            )

    def resumed(self, resumption: Resumption, refusal: str | None = None) -> None:
        if refusal:
            value = {"interruptId": resumption.interrupt_id, "reason": refusal}
            self._emit(ui.CustomEvent(name="refused", value=value))

    def finish(self, interrupts: list[Interrupt]) -> None:
        for each in interrupts:
            if each.call:
                self.call_began(each.call)
        outcome = (
            ui.RunFinishedInterruptOutcome(interrupts=list(map(_interrupt, interrupts)))
            if interrupts
            else ui.RunFinishedSuccessOutcome()
        )
        self._emit(ui.RunFinishedEvent(thread_id=self._thread_id, run_id=self._run_id, outcome=outcome))

    def fail(self, message: str) -> None:
        self._emit(ui.RunErrorEvent(message=message))

    def _emit(self, event: BaseModel) -> None:
        # Not the package's encoder, which fails on a lone surrogate.
        self.send(event.model_dump(by_alias=True))


def _interrupt(interrupt: Interrupt) -> ui.Interrupt:
    details, call = dict(interrupt.details), interrupt.call
    if interrupt.kind == "question":
        reason, schema = "input_required", details.pop("schema")
    else:
        properties = _YES_OR_NO | _FOR_APPROVAL if call else _YES_OR_NO
        reason = "tool_call" if call else "confirmation"
        schema = {"type": "object", "properties": properties, "required": ["approved"]}
    return ui.Interrupt(
        id=interrupt.id,
        reason=reason,
        message=interrupt.message,
        tool_call_id=call.id if call else None,
        response_schema=schema,
        expires_at=details.pop("expiresAt", None),
        metadata=details or None,
    )
