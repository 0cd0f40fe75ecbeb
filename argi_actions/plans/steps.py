"""The three kinds of step."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any, Literal

from argi_actions._text import quoted
from argi_actions.plans.forms import steps_used
from argi_actions.plans.frozen import freeze
from argi_actions.tools.coerce import Path


class Source(StrEnum):
    """Where an argument's value came from."""

    USER = "user"
    DEFAULT = "default"
    RESULT = "result"
    INFERRED = "inferred"


def _freeze_fields(instance: object, *names: str) -> None:
    for name in names:
        object.__setattr__(instance, name, freeze(getattr(instance, name)))


@dataclass(frozen=True, slots=True)
class PendingParam:
    """A question for the user. For a value inside an argument, `name` is dotted: "address.zip".

    `reason` says why a value that was given could not be used. If that was a correction, the step
    keeps its earlier value, and `keeps_value` is true. `path` is where in the step the answer goes.
    `suggested` is the value that the model inferred, under `ask_inferred`, and otherwise None.
    """

    step_id: str
    name: str
    question: str
    schema: Mapping[str, Any] = field(default_factory=dict)
    choices: Sequence[Any] = ()
    reason: str | None = None
    keeps_value: bool = False
    path: Path = ()
    suggested: Any = None

    def __post_init__(self) -> None:
        _freeze_fields(self, "schema", "choices", "suggested")
        object.__setattr__(self, "path", tuple(self.path))


@dataclass(frozen=True, slots=True)
class Call:
    """What complete and pending steps share. `sources` says where each argument came from."""

    id: str
    action: str
    args: Mapping[str, Any]
    for_each: Any = None
    when: Mapping[str, Any] | None = None
    _: KW_ONLY
    sources: Mapping[str, Source] = field(default_factory=dict)
    items_source: Source | None = None
    writes: bool = True
    approval: Literal["never", "maybe", "always"] = "never"
    fingerprint: str = ""

    def __post_init__(self) -> None:
        _freeze_fields(self, "args", "for_each", "when", "sources")

    @property
    def depends_on(self) -> list[str]:
        """The steps whose results this one uses."""
        condition = list(self.when.values()) if self.when else []
        return steps_used([*self.args.values(), self.for_each, *condition])


@dataclass(frozen=True, slots=True)
class ActionStep(Call):
    """A complete and valid call."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingActionStep(Call):
    """A call that waits for answers. `draft` is its arguments with an `ask` wherever one was refused."""

    questions: tuple[PendingParam, ...]
    draft: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _freeze_fields(self, "args", "for_each", "when", "sources", "draft")

    @property
    def missing(self) -> list[str]:
        return [question.name for question in self.questions]


@dataclass(frozen=True, slots=True)
class ErrorStep:
    """Why a step, or the whole reply, could not be used."""

    code: str
    message: str
    id: str = ""
    action: str | None = None


Step = ActionStep | PendingActionStep | ErrorStep


def parent_id(step_id: str) -> str:
    """The id of the plan's step, also for one of its `for_each` items: "s2" for "s2[0]"."""
    return step_id.partition("[")[0]


def given_args(step: Call) -> dict[str, Any]:
    """The arguments without the defaults, which may be made afresh, and so do not tell two calls apart."""
    return {name: value for name, value in step.args.items() if step.sources.get(name) != Source.DEFAULT}


def reason_and_question(asked: PendingParam) -> str:
    suggestion = asked.suggested is not None and f"Suggested: {quoted(asked.suggested, None)}."
    return " ".join(filter(None, [asked.reason, asked.question, suggestion]))
