"""The seam between the planner and whatever proposes plans."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from argi_actions.chat import File, Message, Usage
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._lookups import LookUps
from argi_actions.planning._prompt import Prompt
from argi_actions.plans import Plan
from argi_actions.tools import Tool


@dataclass(frozen=True, slots=True)
class DraftRequest:
    """What a drafter is given.

    - `text`: the user's request.
    - `tools`: the actions that the plan may use.
    - `dialogue`: what the conversation knows.
    - `choices`: today's valid values, by tool and parameter.
    - `feedback`: this tier's earlier replies, each followed by what was wrong with it.
    - `prompt`: a prompt that asks for a plan document, for a drafter that calls a model of its own.
    - `lookups`: the reads that the drafter may make, or None.
    - `now`: the time on the user's clock.
    - `locale`: the user's, if it is known.
    - `files`: all the attached files, the earlier ones first. A drafter is asked about files only if it has
      `capabilities` that allow them, such as `Capabilities(images=True)`.
    """

    text: str
    tools: Sequence[Tool]
    dialogue: Dialogue = field(default_factory=Dialogue)
    choices: Mapping[tuple[str, str], Sequence[Any]] = field(default_factory=dict)
    feedback: Sequence[Message] = ()
    prompt: Prompt | None = None
    lookups: LookUps | None = None
    now: datetime = field(default_factory=lambda: datetime.now().astimezone())
    locale: str | None = None
    files: Sequence[File] = ()

    @property
    def history(self) -> Sequence[Message]:
        return self.dialogue.history

    @property
    def open_plans(self) -> Sequence[Plan]:
        return self.dialogue.open_plans


@dataclass(frozen=True, slots=True)
class Draft:
    """A plan `document`, or a `reply` to read one from, or the reason why the drafter `abstained`.

    `usage` is the tokens that it took.
    """

    document: Mapping[str, Any] | None = None
    abstained: str | None = None
    reply: str | None = None
    usage: Usage = Usage()


class Drafter(Protocol):
    """Proposes plan documents. Every draft is bound alike, whoever made it.

    Any object with a `name` and a sync or async `draft` can be a planner's model or one of its fallbacks.
    """

    name: str

    def draft(self, request: DraftRequest) -> "Draft | Mapping[str, Any] | Awaitable[Any] | None":
        """Sync or async. A bare document will do for a `Draft`, and None abstains."""
