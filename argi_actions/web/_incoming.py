"""What a client asks for, in any protocol. Nothing else in its request is believed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from argi_actions._serving.requests import file_from_base64
from argi_actions.chat import File
from argi_actions.chat._files import checked_files, digest_of
from argi_actions.errors import BadFile, UsageError
from argi_actions.execution._ledger import digest

_LONGEST_ID = 200

InterruptKind = Literal["question", "confirm", "approval"]


def interrupt_id(kind: InterruptKind, plan_id: str, approval_id: str = "") -> str:
    """Names the very plan or approval that is shown. A revision or a new quote has another id."""
    return ":".join(filter(None, (kind, plan_id, approval_id)))


@dataclass(frozen=True)
class UserMessage:
    id: str
    text: str
    files: Sequence[File] = ()

    def __post_init__(self) -> None:
        checked_files(self.files)
        if not (self.text.strip() or self.files):
            raise UsageError("The last message is empty. Send text, a file or both.")
        try:
            self.text.encode()
        except UnicodeEncodeError:
            raise UsageError("The last message is not valid Unicode: it has half of a character.") from None

    def turn_id(self, earlier_tries: int) -> str:
        return f"{self._digest}:{earlier_tries}"

    @cached_property
    def _digest(self) -> str:
        """An edited message keeps its id in the client, and is a new turn."""
        return digest(self.id, self.text, [[digest_of(file), file.name] for file in self.files])


@dataclass(frozen=True)
class Resumption:
    """The user's response to one interrupt. With neither `approved` nor `answer`, they have left it."""

    interrupt_id: str
    approved: bool | None = None
    #: For a question: the form's values, or words.
    answer: Mapping[str, object] | str | None = None
    reason: str | None = None
    edited_args: Mapping[str, object] | None = None
    #: The client's id for the tool call that showed the interrupt, where the protocol has one.
    call_id: str = ""

    @property
    def kind(self) -> str:
        return self.interrupt_id.partition(":")[0]

    @property
    def plan_id(self) -> str:
        return self.interrupt_id.partition(":")[2].partition(":")[0]

    @property
    def approval_id(self) -> str:
        return self.interrupt_id.partition(":")[2].partition(":")[2]

    @property
    def left(self) -> bool:
        return self.approved is None and self.answer is None


@dataclass(frozen=True)
class Incoming:
    """One request. With no message and no resumption, it asks how the thread stands."""

    thread_id: str
    message: UserMessage | None = None
    resumptions: Sequence[Resumption] = ()
    #: Why the closing message was not taken, in a request whose responses still count.
    notice: str = ""

    def __post_init__(self) -> None:
        if not (0 < len(self.thread_id) <= _LONGEST_ID and self.thread_id.isprintable()):
            raise UsageError(f"A thread's id is 1 to {_LONGEST_ID} printable characters.")
        if len({each.interrupt_id for each in self.resumptions}) < len(self.resumptions):
            raise UsageError("The request responds twice to one interrupt. Send one response for each.")


def checked_answer(answer: object) -> Mapping[str, object] | str:
    if isinstance(answer, Mapping) or (isinstance(answer, str) and answer.strip()):
        return answer
    raise UsageError("The answer to a question is an object that fits its schema, or the user's words.")


def file_from_url(url: str, name: object) -> File:
    """The file inside a `data:` URL. Any other could make the server call an address of the client's choice."""
    head, _, data = url.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise BadFile("This server never fetches a file. Send its content inline, as base64 in a data: URL.")
    return file_from_base64(data, head.removeprefix("data:"), name)
