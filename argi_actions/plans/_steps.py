"""The three kinds of step."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from argi_actions._text import quoted
from argi_actions.language._text import Phrase, Text, join
from argi_actions.plans._conditions import Condition
from argi_actions.plans._frozen import freeze
from argi_actions.plans._tree import Source, Tree, has_form, parse, steps_used
from argi_actions.tools._coerce import Path

#: What is shown in place of a hidden value.
MASK = "**********"
_SUGGESTED = Phrase("question.suggested", "Suggested: {value}.")
_STEP_CONTAINERS = ("args", "for_each", "when", "sources", "origins", "labels")


def _freeze_fields(instance: object, *names: str) -> None:
    for name in names:
        if (value := getattr(instance, name)) is not None:
            object.__setattr__(instance, name, freeze(value))


@dataclass(frozen=True, slots=True)
class PendingParam:
    """A question for the user. For a value inside an argument, `name` is dotted: "address.zip"."""

    step_id: str
    name: str
    question: str
    #: The JSON Schema that the answer must fit.
    schema: Mapping[str, Any] = field(default_factory=dict)
    #: The valid answers. With a `reason`, they are only the closest ones.
    choices: Sequence[Any] = ()
    #: Why a value that was given could not be used.
    reason: str | None = None
    #: Whether that value was a correction, so that the step still has its earlier value.
    keeps_value: bool = False
    #: Where in the step the answer goes.
    path: Path = ()
    #: The value that the model inferred, under `ask_inferred`. Otherwise None.
    suggested: Any = None
    #: What to show for each of `choices`, in the same order. Empty if the choices speak for themselves.
    labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        _freeze_fields(self, "schema", "choices", "suggested", "labels")
        object.__setattr__(self, "path", tuple(self.path))


class StepTrees:
    """A step's arguments, items and condition, parsed."""

    def __init__(self, step: "CallStep") -> None:
        self.args = {
            name: parse(value, step.sources.get(name, Source.INFERRED)) for name, value in step.args.items()
        }
        self.for_each: Tree = None
        if step.for_each is not None:
            self.for_each = parse(step.for_each, step.items_source or Source.INFERRED)
        self.when = Condition.parse(step.when) if step.when else None
        #: All of the above, as one tree.
        self.whole: Tree = [self.args, self.for_each, self.when and self.when.sides]
        self.depends_on = steps_used(self.whole)

    def steps_behind(self, name: str) -> list[str]:
        """The steps whose results one argument is made from, directly or through the `for_each` item."""
        tree = self.args[name]
        return steps_used([tree, self.for_each] if self.for_each and has_form(tree, "from_item") else tree)


class _Unstored:
    # Slots that are not dataclass fields, so that they are never compared, copied or stored.
    __slots__ = ("_bound_to", "_trees")
    _trees: StepTrees
    #: What `bind` checked this very object against.
    _bound_to: tuple[object, ...]


@dataclass(frozen=True, slots=True)
class CallStep(_Unstored):
    """What complete and pending steps share."""

    id: str
    action: str
    #: The arguments as JSON, with forms such as `from_step` where a value is not known yet.
    args: Mapping[str, Any]
    #: A list, or a reference to one. The action runs once for each item.
    for_each: Any = None
    #: A condition. The step is skipped unless it holds.
    when: Mapping[str, Any] | None = None
    _: KW_ONLY
    #: Where each argument came from.
    sources: Mapping[str, Source] = field(default_factory=dict)
    #: Where the `for_each` items came from.
    items_source: Source | None = None
    #: False for a read-only action.
    writes: bool = True
    #: Whether the call needs approval. "maybe" means that a rule or a policy decides when it is due.
    approval: Literal["never", "maybe", "always"] = "never"
    #: Identifies the action's definition at planning. An executor refuses the step if that has changed.
    fingerprint: str = ""
    #: For each argument that was made from look-ups, their names.
    origins: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Readable names for ids, by the argument's name. For a value inside one, the key is dotted: "items.0".
    labels: Mapping[str, str] = field(default_factory=dict)
    #: The call in the words of the action's `summary`, with one line for each `for_each` item that is known.
    summary: str | None = None
    #: Whether the step's result is untrusted, because its action or one of its arguments is.
    untrusted: bool = False
    #: The values that are numbers written as text, named as in `labels`. They are shown in the user's form.
    decimals: tuple[str, ...] = ()
    #: The arguments, or "when" and "for_each", that hold a look-up's result whose `show_result` is False.
    hidden: tuple[str, ...] = ()
    #: Those that hold the value of a sensitive parameter. They are in `hidden` too.
    sensitive: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _freeze_fields(self, *_STEP_CONTAINERS)

    @property
    def depends_on(self) -> list[str]:
        """The steps whose results this one uses."""
        return list(trees_of(self).depends_on)


@dataclass(frozen=True, slots=True)
class ActionStep(CallStep):
    """A complete and valid call."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingActionStep(CallStep):
    """A call that waits for answers. `draft` is its arguments with an `ask` wherever one was refused."""

    questions: tuple[PendingParam, ...]
    draft: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _freeze_fields(self, *_STEP_CONTAINERS, "draft")

    @property
    def missing(self) -> list[str]:
        """The names that are asked for."""
        return [question.name for question in self.questions]


@dataclass(frozen=True, slots=True)
class ErrorStep:
    """Why a step, or the whole reply, could not be used."""

    code: str
    message: str
    #: The step's id. Empty for a fault of the whole reply.
    id: str = ""
    #: The action that the step named, if there is such an action.
    action: str | None = None

    @property
    def args(self) -> Mapping[str, Any]:
        """Always empty, so that every kind of step has `args`."""
        return {}

    @property
    def sources(self) -> Mapping[str, Source]:
        """Always empty."""
        return {}


Step = ActionStep | PendingActionStep | ErrorStep


def parent_id(step_id: str) -> str:
    """The id of the plan's step, also for one of its `for_each` items: "s2" for "s2[0]"."""
    return step_id.partition("[")[0]


def labels_of_call(step: CallStep, index: int | None) -> dict[str, str]:
    """The labels of one call, by dotted name. Those of a `for_each` item are stored under names like "to[0]"."""
    mark = f"[{index}]"
    return {
        key.replace(mark, "", 1): label for key, label in step.labels.items() if "[" not in key or mark in key
    }


def trees_of(step: CallStep) -> StepTrees:
    """The step's syntax trees. They are parsed on first use, and kept."""
    if not hasattr(step, "_trees"):
        object.__setattr__(step, "_trees", StepTrees(step))
    return step._trees


def call_key(step: CallStep, *, exact: bool = False) -> tuple[object, ...]:
    """What two steps must share to be the same call. Stored digests are made from this, so keep its shape.

    Defaults and the condition do not change which call is made, so only an `exact` key has them.
    """
    if exact:
        return step.action, step.args, step.for_each, step.when
    return step.action, given_args(step), step.for_each


def same_call(one: CallStep, other: CallStep) -> bool:
    """Like comparing `call_key`s, but a value that one step gives also matches the other's default."""
    given = {*given_args(one), *given_args(other)}
    same_args = all(one.args.get(name) == other.args.get(name) for name in given)
    return same_args and (one.action, one.for_each) == (other.action, other.for_each)


def given_args(step: CallStep) -> dict[str, object]:
    """The arguments without the defaults, which may be made afresh, and so do not tell two calls apart."""
    return {name: value for name, value in step.args.items() if step.sources.get(name) != Source.DEFAULT}


def only_asks(step: CallStep) -> bool:
    """Whether the step stands for a program that waits for a choice, and so is no call yet."""
    return isinstance(step, PendingActionStep) and not step.draft and not any(q.path for q in step.questions)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def reason_and_question(asked: PendingParam) -> Text:
    suggestion = None if asked.suggested is None else _SUGGESTED(value=quoted(asked.suggested, None))
    return join([asked.reason, asked.question, suggestion])
