"""`Plan`: frozen data, whose status is computed from its steps."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from types import UnionType
from typing import Any, Self

from argi_actions._json import fields_of
from argi_actions._text import printable
from argi_actions.chat import Usage
from argi_actions.errors import FormatError
from argi_actions.language._text import Text, text_from_data, text_to_data, translate
from argi_actions.plans import _render as render
from argi_actions.plans._confirmation import confirmation
from argi_actions.plans._frozen import FrozenList, freeze, thaw
from argi_actions.plans._metrics import Attempt, AttemptOutcome, PlanMetrics
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._steps import (
    ActionStep,
    CallStep,
    ErrorStep,
    PendingActionStep,
    PendingParam,
    Step,
    trees_of,
)
from argi_actions.plans._tree import Reference, Source, holes

#: Format 2 adds untrusted and hidden values, those from files, labelled choices and waiting programs.
#: Other plans keep format 1.
FORMATS = (1, 2)
_FORMAT_2_SOURCES = frozenset({Source.UNTRUSTED, Source.FILE})
#: The fields that are stored only when they are set, with their types.
_PLAN_EXTRAS: dict[str, type] = {
    "request": str,
    "model": str,
    "locale": str,
    "is_answer": bool,
    "program": str,
    "lookups": list,
    "program_state": dict,
}
_STEP_EXTRAS = ("origins", "labels", "summary", "untrusted", "decimals", "hidden", "sensitive")


class PlanStatus(StrEnum):
    """Whether a plan can run (`READY`), waits for answers (`PENDING`), or cannot run (`ERROR`)."""

    READY = "READY"
    PENDING = "PENDING"
    ERROR = "ERROR"


def new_id() -> str:
    return os.urandom(12).hex()


@dataclass(frozen=True, slots=True)
class Plan:
    """A model's proposal, checked."""

    steps: Sequence[Step]
    #: What the model said to the user.
    message: str = ""
    #: What a person should see before the plan runs, such as a duplicated write.
    warnings: Sequence[str] = ()
    #: What planning cost.
    metrics: PlanMetrics = field(default_factory=PlanMetrics)
    #: The id of the plan that this one replaces.
    revises: str | None = None
    #: New for every plan and every revision. It is also the default id of the run.
    id: str = field(default_factory=new_id)
    _: KW_ONLY
    #: The user's words. A revision adds its own on a new line.
    request: str | None = None
    #: The name of the model that wrote the plan.
    model: str | None = None
    #: The user's locale, in which the plan is worded.
    locale: str | None = None
    #: Whether the plan only answers, in `message`. It is then `no_action` too, as there is nothing to run.
    is_answer: bool = False
    #: The program that the plan was made from, if any.
    program: str | None = None
    #: The look-ups that the program made, as JSON.
    lookups: Sequence[Mapping[str, Any]] = ()
    #: What a program that waits for an answer needs to go on. Only the planner reads it.
    program_state: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", FrozenList(self.steps))
        object.__setattr__(self, "warnings", freeze(list(self.warnings)))
        object.__setattr__(self, "lookups", freeze(list(self.lookups)))
        object.__setattr__(self, "program_state", freeze(self.program_state))

    def __repr__(self) -> str:
        return masker_for(self.steps).repr_of(self)

    def __hash__(self) -> int:
        return hash(self.id)

    @classmethod
    def failed(cls, code: str, problem: str, message: str = "") -> Self:
        """An ERROR plan for a fault of the whole reply. `problem` is the error, and `message` is for the user."""
        return cls([ErrorStep(code, problem)], message)

    @classmethod
    def answering(cls, message: str) -> Self:
        """A plan that only answers, and has nothing to run."""
        return cls([ErrorStep("no_action", message)], message, is_answer=True)

    @property
    def status(self) -> PlanStatus:
        """Computed from the steps, and never taken from the model."""
        if not self.steps or self.errors:
            return PlanStatus.ERROR
        waiting = any(isinstance(step, PendingActionStep) for step in self.steps)
        return PlanStatus.PENDING if waiting else PlanStatus.READY

    @property
    def errors(self) -> list[ErrorStep]:
        """The steps that could not be used."""
        return [step for step in self.steps if isinstance(step, ErrorStep)]

    @property
    def calls(self) -> list[ActionStep | PendingActionStep]:
        """The steps that are not errors."""
        return [step for step in self.steps if not isinstance(step, ErrorStep)]

    @property
    def no_action(self) -> bool:
        """Small talk, or nothing fits: an answer, and not a fault."""
        return any(error.code == "no_action" for error in self.errors)

    @property
    def pending_params(self) -> list[PendingParam]:
        """The open questions of every step."""
        return [q for step in self.steps if isinstance(step, PendingActionStep) for q in step.questions]

    def explain(self, locale: str | None = None) -> str:
        """The plan in plain text, with the source of every value. `locale` defaults to the plan's own."""
        return render.explain(self, locale or self.locale)

    def confirmation(self, locale: str | None = None) -> str:
        """What will run, for a customer: a line for each call, with its values or its action's `summary`.

        A plan that cannot run has no calls to confirm, and gives empty text.
        """
        if self.errors:
            return ""
        locale = locale or self.locale
        return "\n".join(
            [confirmation(self.calls, locale), *(printable(translate(w, locale)) for w in self.warnings)]
        )

    def to_mermaid(self) -> str:
        """The steps and their data flow, as a Mermaid flowchart."""
        return render.mermaid(self)

    def __rich__(self) -> Any:
        return render.rich_panel(self)

    def _repr_html_(self) -> str:
        return render.html(self)

    def to_dict(self) -> dict[str, Any]:
        """What `to_json` writes."""
        attempts = [
            {**fields_of(a), "outcome": a.outcome.value, "usage": fields_of(a.usage)}
            for a in self.metrics.attempts
        ]
        data = {
            "format": self._format(),
            "id": self.id,
            "status": self.status.value,
            "message": str(self.message),
            "steps": [step_to_dict(step) for step in self.steps],
            "warnings": list(map(str, self.warnings)),
            "revises": self.revises,
            "metrics": {"attempts": attempts, "prompt_tokens": dict(self.metrics.prompt_tokens)},
        }
        # Each sentence is stored as finished text, and its code is stored here.
        texts = {str(text): text_to_data(text) for text in self._sentences() if isinstance(text, Text)}
        return data | _extras(self, _PLAN_EXTRAS) | ({"texts": list(texts.values())} if texts else {})

    def _format(self) -> int:
        marked = any(
            s.hidden or not _FORMAT_2_SOURCES.isdisjoint((*s.sources.values(), s.items_source))
            for s in self.calls
        )
        return 2 if marked or self.program_state or any(q.labels for q in self.pending_params) else 1

    def _sentences(self) -> list[str | None]:
        asked = [text for q in self.pending_params for text in (q.question, q.reason, *q.labels)]
        return [self.message, *self.warnings, *(error.message for error in self.errors), *asked]

    def to_json(self) -> str:
        """The plan as JSON text, with a format version. `from_json` reads it."""
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, stored: str | bytes | Mapping[str, Any]) -> Self:
        """Read what `to_json` or `to_dict` gave. The stored status is not trusted, and is computed again."""
        try:
            data = stored if isinstance(stored, Mapping) else json.loads(stored)
            if _typed(data["format"], int) not in FORMATS:
                raise FormatError(
                    f"This plan has format {data['format']}, and this release reads up to {FORMATS[-1]}. "
                    "Upgrade argi-actions."
                )
            metrics = data.get("metrics") or {}
            attempts = tuple(
                Attempt(**{**a, "outcome": AttemptOutcome(a["outcome"]), "usage": Usage(**a["usage"])})
                for a in metrics.get("attempts", ())
            )
            texts = {stored["text"]: text_from_data(stored) for stored in data.get("texts", ())}

            def coded(sentence: object) -> Any:
                return texts.get(_typed(sentence, str), sentence)

            return cls(
                [_step_from_dict(step, coded) for step in _typed(data["steps"], list)],
                coded(data.get("message", "")),
                [coded(warning) for warning in data.get("warnings", ())],
                PlanMetrics(attempts, dict(metrics.get("prompt_tokens", {}))),
                _typed(data.get("revises"), str | None),
                _typed(data["id"], str),
                **{name: _typed(data[name], kind) for name, kind in _PLAN_EXTRAS.items() if name in data},
            )
        except FormatError:
            raise
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise FormatError(
                f"This is not a stored plan ({type(error).__name__}: {error}). Give the text of plan.to_json(). "
                "A model's plan document goes to planner.bind()."
            ) from None


def _extras(holder: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: thaw(value) for name in names if (value := getattr(holder, name))}


def step_to_dict(step: Step) -> dict[str, object]:
    if isinstance(step, ErrorStep):
        return {"kind": "error", **fields_of(step), "message": str(step.message)}
    data: dict[str, object] = {
        "kind": "action",
        "id": step.id,
        "action": step.action,
        "args": thaw(step.args),
        "for_each": thaw(step.for_each),
        "when": thaw(step.when),
        "sources": {name: source.value for name, source in step.sources.items()},
        "items_source": step.items_source and step.items_source.value,
        "writes": step.writes,
        "approval": step.approval,
        "fingerprint": step.fingerprint,
        **_extras(step, _STEP_EXTRAS),
    }
    if isinstance(step, PendingActionStep):
        data |= {
            "kind": "pending",
            "missing": step.missing,
            "questions": [_question_to_dict(question) for question in step.questions],
            "draft": thaw(step.draft),
        }
    return data


def _question_to_dict(asked: PendingParam) -> dict[str, Any]:
    data: dict[str, Any] = thaw(fields_of(asked))
    data["question"], data["reason"] = str(asked.question), asked.reason and str(asked.reason)
    data["labels"] = list(map(str, asked.labels))
    if asked.suggested is None:
        del data["suggested"]
    if not asked.labels:
        del data["labels"]
    return data


def _question_from_dict(data: Mapping[str, Any], coded: Callable[[object], str]) -> PendingParam:
    worded: dict[str, Any] = {key: coded(data[key]) for key in ("question", "reason") if data.get(key)}
    worded["labels"] = list(map(coded, _typed(data.get("labels", []), list)))
    question = PendingParam(**{**data, **worded})
    if question.labels and len(question.labels) != len(question.choices):
        raise ValueError("a question must have one label for each choice")
    return question


def _step_from_dict(data: Mapping[str, Any], coded: Callable[[object], str]) -> Step:
    kind = data.get("kind", "action")
    if kind == "error":
        code, message, step_id = (_typed(data[key], str) for key in ("code", "message", "id"))
        return ErrorStep(code, coded(message), step_id, _typed(data["action"], str | None))
    shared = {name: data[name] for name in CallStep.__dataclass_fields__ if name in data}
    shared |= {
        "id": _typed(data["id"], str),
        "action": _typed(data["action"], str),
        "args": _typed(data.get("args", {}), dict),
        "when": _typed(data.get("when"), dict | None),
        "approval": _typed(data.get("approval", "never"), str),
        "fingerprint": _typed(data.get("fingerprint", ""), str),
        "sources": {name: Source(source) for name, source in data.get("sources", {}).items()},
        "items_source": data.get("items_source") and Source(data["items_source"]),
        "origins": {name: [_typed(n, str) for n in names] for name, names in data.get("origins", {}).items()},
        "labels": {name: _typed(label, str) for name, label in data.get("labels", {}).items()},
        "summary": _typed(data.get("summary"), str | None),
        "untrusted": _typed(data.get("untrusted", False), bool),
        "hidden": tuple(_typed(data.get("hidden", []), list)),
        "sensitive": tuple(_typed(data.get("sensitive", []), list)),
        "decimals": tuple(_typed(data.get("decimals", []), list)),
    }
    step: ActionStep | PendingActionStep
    if kind == "pending":
        questions = tuple(_question_from_dict(question, coded) for question in data["questions"])
        step = PendingActionStep(**shared, questions=questions, draft=_typed(data["draft"], dict))
    elif kind == "action":
        step = ActionStep(**shared)
    else:
        raise ValueError(f"unknown kind of step {kind!r}")
    for hole in holes(trees_of(step).whole):
        if isinstance(hole, Reference) and hole.fault:
            raise ValueError(hole.fault)
    return step


def _typed(value: object, kind: type | UnionType) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {getattr(kind, '__name__', kind)}, found {type(value).__name__}")
    return value
