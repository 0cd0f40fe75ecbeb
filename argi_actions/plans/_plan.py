"""`Plan`: frozen data, whose status is computed from its steps."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from types import UnionType
from typing import Any, Self

from argi_actions._json import fields_of
from argi_actions.chat import Usage
from argi_actions.errors import FormatError
from argi_actions.plans import _render as render
from argi_actions.plans._frozen import freeze, thaw
from argi_actions.plans._metrics import Attempt, AttemptOutcome, PlanMetrics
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

FORMAT = 1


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", freeze(list(self.steps)))
        object.__setattr__(self, "warnings", freeze(list(self.warnings)))

    def __hash__(self) -> int:
        return hash(self.id)

    @classmethod
    def failed(cls, code: str, problem: str, message: str = "") -> Self:
        """An ERROR plan for a fault of the whole reply. `problem` is the error, and `message` is for the user."""
        return cls([ErrorStep(code, problem)], message)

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

    def explain(self) -> str:
        """The plan in plain text, for an end user."""
        return render.explain(self)

    def to_mermaid(self) -> str:
        """The steps and their data flow, as a Mermaid flowchart."""
        return render.mermaid(self)

    def __rich__(self) -> object:
        return render.rich_panel(self)

    def _repr_html_(self) -> str:
        return render.html(self)

    def to_dict(self) -> dict[str, Any]:
        """What `to_json` writes."""
        attempts = [
            {**fields_of(a), "outcome": a.outcome.value, "usage": fields_of(a.usage)}
            for a in self.metrics.attempts
        ]
        return {
            "format": FORMAT,
            "id": self.id,
            "status": self.status.value,
            "message": self.message,
            "steps": [step_to_dict(step) for step in self.steps],
            "warnings": list(self.warnings),
            "revises": self.revises,
            "metrics": {"attempts": attempts, "prompt_tokens": dict(self.metrics.prompt_tokens)},
        }

    def to_json(self) -> str:
        """The plan as JSON text, with a format version. `from_json` reads it."""
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, stored: str | bytes | Mapping[str, Any]) -> Self:
        """Read what `to_json` or `to_dict` gave. The stored status is not trusted, and is computed again."""
        try:
            data = stored if isinstance(stored, Mapping) else json.loads(stored)
            if _typed(data["format"], int) != FORMAT:
                raise FormatError(
                    f"This plan has format {data['format']}, and this release reads {FORMAT}. Upgrade argi-actions."
                )
            metrics = data.get("metrics") or {}
            attempts = tuple(
                Attempt(**{**a, "outcome": AttemptOutcome(a["outcome"]), "usage": Usage(**a["usage"])})
                for a in metrics.get("attempts", ())
            )
            return cls(
                [_step_from_dict(step) for step in _typed(data["steps"], list)],
                _typed(data.get("message", ""), str),
                [_typed(warning, str) for warning in data.get("warnings", ())],
                PlanMetrics(attempts, dict(metrics.get("prompt_tokens", {}))),
                _typed(data.get("revises"), str | None),
                _typed(data["id"], str),
            )
        except FormatError:
            raise
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise FormatError(
                f"This is not a stored plan ({type(error).__name__}: {error}). Give the text of plan.to_json(). "
                "A model's plan document goes to planner.bind()."
            ) from None


def step_to_dict(step: Step) -> dict[str, object]:
    if isinstance(step, ErrorStep):
        return {"kind": "error", **fields_of(step)}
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
    }
    if isinstance(step, PendingActionStep):
        questions = [thaw(fields_of(question)) for question in step.questions]
        for question in questions:
            if question["suggested"] is None:
                del question["suggested"]
        data |= {
            "kind": "pending",
            "missing": step.missing,
            "questions": questions,
            "draft": thaw(step.draft),
        }
    return data


def _step_from_dict(data: Mapping[str, Any]) -> Step:
    kind = data.get("kind", "action")
    if kind == "error":
        code, message, step_id = (_typed(data[key], str) for key in ("code", "message", "id"))
        return ErrorStep(code, message, step_id, _typed(data["action"], str | None))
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
    }
    step: ActionStep | PendingActionStep
    if kind == "pending":
        questions = tuple(PendingParam(**question) for question in data["questions"])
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
