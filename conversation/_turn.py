"""What a conversation gives back: a turn, and the state of a session."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from argi_actions.language._text import translate
from argi_actions.plans import PendingParam, Plan
from argi_actions.plans._frozen import thaw
from argi_actions.tools._schema import object_schema


@dataclass(frozen=True, slots=True)
class Turn:
    """The outcome of one message or form. `plan` is the plan made from it. `reply` is fit to show for any status.

    `pending_params` are the questions now open, which small talk leaves as they were. `superseded` is the
    id of the plan that this turn replaced or dropped. If that plan waited for approval, its run is cancelled.
    """

    plan: Plan
    reply: str
    pending_params: Sequence[PendingParam]
    superseded: str | None = None

    def form_schema(self) -> dict[str, Any]:
        """The open questions as one JSON Schema. An object that fits it is what `answer()` takes.

        Where two steps wait for one name, the keys are like "s1.quantity". Labelled choices are in `oneOf`,
        each with a `const` and a `title`. After a near miss they are in `x-suggestions` instead.
        """
        return form_schema(self.pending_params)


@dataclass(frozen=True, slots=True)
class TranscriptEntry:
    """A message. `plan_id` names the plan that it proposed, and `run_id` the run that it reports.

    `files` are the names of the files that the user attached. With them, `text` may be empty.
    """

    role: Literal["user", "assistant"]
    text: str
    plan_id: str | None = None
    run_id: str | None = None
    files: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SessionState:
    """A session as it stands. `plan` is the current one until its run ends, and `parked` are set aside.

    `transcript` and `run_ids` hold the latest, oldest first. `turns` counts all that there have been.
    It belongs to `owner` and `tenant`. A turn whose context names no `locale` or `timezone` uses those here.
    """

    session_id: str
    owner: str | None
    plan: Plan | None
    parked: Sequence[Plan]
    transcript: Sequence[TranscriptEntry]
    run_ids: Sequence[str]
    working: Mapping[str, Any]
    turns: int
    _: KW_ONLY
    tenant: str | None = None
    locale: str | None = None
    timezone: str | None = None

    @property
    def pending_params(self) -> list[PendingParam]:
        return in_language(self.plan.pending_params, self.locale) if self.plan else []

    def form_schema(self) -> dict[str, Any]:
        """The open questions as one JSON Schema. An object that fits it is what `answer()` takes."""
        return form_schema(self.pending_params)


def in_language(questions: Sequence[PendingParam], locale: str | None) -> list[PendingParam]:
    return [
        replace(q, question=translate(q.question, locale), reason=q.reason and translate(q.reason, locale))
        for q in questions
    ]


def form_schema(questions: Sequence[PendingParam]) -> dict[str, Any]:
    names = [question.name for question in questions]
    keyed = {q.name if names.count(q.name) == 1 else f"{q.step_id}.{q.name}": q for q in questions}
    required = [key for key, question in keyed.items() if not question.keeps_value]
    return object_schema({key: _field(question) for key, question in keyed.items()}, required)


def _field(question: PendingParam) -> dict[str, Any]:
    field: dict[str, Any] = thaw(question.schema) | {"title": question.question}
    if question.reason:
        field["description"] = question.reason
    if question.suggested is not None:
        field["default"] = thaw(question.suggested)
    if question.choices:
        holder = field["items"] if isinstance(field.get("items"), dict) else field
        # After a near miss the choices are only the closest, and others are valid too.
        holder.setdefault("examples" if question.reason else "enum", thaw(question.choices))
        if question.labels:
            labelled = zip(thaw(question.choices), question.labels, strict=True)
            options = [{"const": value, "title": label} for value, label in labelled]
            holder.update({"x-suggestions": options} if question.reason else {"oneOf": options})
    return field
