"""What goes to a chat model and what comes back, in no provider's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from argi_actions._options import Duration
from argi_actions.chat._files import File, checked_files
from argi_actions.errors import UsageError


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request for a tool. `arguments` is its JSON text, never repaired."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as a model sees it. A `deferred` one is loaded only once a tool search has found it."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    deferred: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a dialogue.

    Attributes:
        role: Who speaks. A "tool" message gives the result of one call.
        content: The text.
        tool_calls: The calls that an assistant message asks for.
        tool_call_id: In a tool message, the id of the call that it answers.
        is_error: In a tool message, whether the call failed.
        found_tools: In the result of a tool search, the names of the tools that it found.
        reasoning: What the model thought before it answered, where the provider shows that.
        replay: JSON that the provider needs back unchanged in later requests, such as signed reasoning.
        files: In a user message, the pictures and PDFs that come before its text.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    is_error: bool = False
    found_tools: tuple[str, ...] = ()
    reasoning: str = ""
    replay: Mapping[str, Any] | None = None
    files: Sequence[File] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.content, str):
            raise UsageError(
                f"A Message's content is one string, not {type(self.content).__name__}. "
                "Join its text parts, or make a Message of each."
            )
        if self.files != ():
            object.__setattr__(self, "files", checked_files(self.files))
            if self.files and self.role != "user":
                raise UsageError(f"Only a user message can hold files, and this one's role is {self.role!r}.")


@dataclass(frozen=True, slots=True)
class OutputFormat:
    """Asks the model to reply in JSON.

    Attributes:
        schema: The JSON Schema that the reply must match. With None, any object will do.
        name: A name for the schema, which some providers require.
        strict: Whether OpenAI's APIs enforce the schema, or only show it to the model.
    """

    schema: Mapping[str, Any] | None = None
    name: str = "output"
    strict: bool = True


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """One model call.

    Attributes:
        messages: The dialogue so far. Keep the first system message the same from call to call, as providers
            cache the prompt up to its end.
        tools: The tools that the model may call.
        tool_choice: "auto", "none", "required", or the name of the tool that the model must call.
        output: The JSON to reply in. With None, the reply is free text.
        max_tokens: The most tokens in the reply. With None, the client's default applies.
        temperature: How random the reply is. With None, the client's default applies.
        timeout: How long to wait for the reply, or for each piece of a stream. With None, the client's applies.
        options: The provider's own request fields, sent as given.
    """

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    tool_choice: str = "auto"
    output: OutputFormat | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    timeout: Duration | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.messages, str | Message | Mapping) or (
            isinstance(self.messages, Sequence) and not all(isinstance(m, Message) for m in self.messages)
        ):
            raise UsageError("A ChatRequest's messages are a list such as [Message('user', 'Hello')].")


def files_in(request: ChatRequest) -> list[File]:
    return [file for message in request.messages for file in message.files]


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts, which mean the same for every provider.

    Attributes:
        input_tokens: The whole prompt, with the cached part.
        output_tokens: The whole reply, with the reasoning.
        cached_tokens: The part of the prompt that was read from the provider's cache.
        reasoning_tokens: The part of the reply that was reasoning.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        """The prompt and the reply together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )


class FinishReason(StrEnum):
    """Why a reply ended. Only `STOP` and `TOOL_CALLS` mean that it is whole."""

    STOP = "stop"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    REFUSAL = "refusal"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True, slots=True)
class ChatResponse:
    """A model's reply.

    Attributes:
        message: What the model said. Put it in the history as it is.
        finish_reason: Why the reply ended.
        usage: The tokens that the call took.
        raw: The provider's own object, if the client was made with `keep_raw=True`.
    """

    message: Message
    finish_reason: FinishReason = FinishReason.STOP
    usage: Usage = Usage()
    raw: Any = field(default=None, repr=False, compare=False)

    @property
    def text(self) -> str:
        """The message's content."""
        return self.message.content

    @property
    def is_complete(self) -> bool:
        """False if the reply was cut off or refused."""
        return self.finish_reason in (FinishReason.STOP, FinishReason.TOOL_CALLS)


@dataclass(frozen=True, slots=True)
class Delta:
    """The next piece of a stream's `text` or `reasoning`. Tool calls come only in the closing `ChatResponse`."""

    text: str = ""
    reasoning: str = ""
