"""What an executor's calls give: a run as it stands, for programs and for people."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

from argi_actions._json import Inexact, fields_of
from argi_actions._text import printable, quoted
from argi_actions.execution import _wording as wording
from argi_actions.execution._history import HistoryEntry
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.execution._totals import totals_of
from argi_actions.language._text import join, translate
from argi_actions.plans import Plan
from argi_actions.plans._public import masked_step, public_plan
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._steps import CallStep, parent_id, trees_of
from argi_actions.plans._tree import has_form
from argi_actions.tools import Approval
from argi_actions.tools._masking import Masker, masked_args

_LONGEST_VALUE_SHOWN = 500


@dataclass(frozen=True, slots=True)
class StepResult:
    """One step of a run, or one item of a `for_each` step."""

    id: str
    action: str
    status: StepStatus
    #: Its result, in the action's return type.
    value: Any = None
    #: Why it failed, waits or is in doubt. It is safe to show.
    error: str | None = None
    _: KW_ONLY
    #: Its result as JSON.
    data: Any = None
    #: The arguments that it was called with, as JSON.
    args: Mapping[str, Any] | None = None
    #: False for a read-only action.
    writes: bool = True
    #: False where the action says `show_result=False`.
    shown: bool = True
    #: When its latest attempt began.
    started_at: datetime | None = None
    #: When it succeeded or failed.
    finished_at: datetime | None = None
    #: Who settled it, if it was in doubt.
    resolved_by: str | None = None
    #: The number of its latest attempt, or 0 before the first. Pass it to `resolve`.
    attempt: int = 0
    #: Why its result is not in `data`, although it succeeded.
    unstored: str | None = None
    #: The parts of `value` that `data` does not carry exactly, such as a secret.
    inexact: Sequence[Inexact] = field(default=(), repr=False, compare=False)
    #: What the action raised, for the developer. Only the call that ran the step has it.
    exception: BaseException | None = field(default=None, repr=False, compare=False)


class _LazyFields:
    """Lets a result build `steps` and its other long fields when they are first read.

    A caller who approves 1,000 items one by one would otherwise pay for 1,000 steps each time.
    """

    __slots__ = ("_view",)

    @classmethod
    def _lazy(cls, view: object, **known: object) -> Self:
        """Each field that is not `known` comes from the method of `view` that has its name."""
        result = object.__new__(cls)
        for name, value in {"_view": view, **known}.items():
            object.__setattr__(result, name, value)
        return result

    if not TYPE_CHECKING:  # Type checkers would accept any attribute.

        def __getattr__(self, name: str) -> object:
            if name in self.__dataclass_fields__:
                object.__setattr__(self, name, getattr(self._view, name)())
            return object.__getattribute__(self, name)


@dataclass(frozen=True, slots=True)
class ExecutionResult(_LazyFields):
    """A run as it stands."""

    run_id: str
    status: RunStatus
    #: In plan order. A `for_each` step appears as its items.
    steps: Sequence[StepResult] = ()
    #: The approvals that are open.
    approvals: Sequence[Approval] = ()
    #: The approvals that are closed.
    decisions: Sequence[Approval] = ()
    #: Why the run stopped, waits or was refused. It is safe to show.
    error: str | None = None
    _: KW_ONLY
    #: Whose run it is.
    owner: str | None = None
    #: The tenant of the context that started it.
    tenant: str | None = None
    #: The time for which it was scheduled, if it was.
    not_before: datetime | None = None
    #: The ids of the open approvals whose action has changed or gone since. `reapprove` asks again.
    outdated: Sequence[str] = ()
    #: Who did what and when, from the request's words to the undo.
    history: Sequence[HistoryEntry] = field(default=(), repr=False)
    #: The writes that an undo had to leave in place.
    not_undone: Sequence[str] = ()
    #: No more steps will start. A run that was cancelled may still be `RUNNING`, `WAITING` or `IN_DOUBT`.
    stopped: bool = False
    #: When the run was first stored.
    created_at: datetime | None = None
    #: When it was last written.
    updated_at: datetime | None = None
    #: The plan that it runs.
    plan: Plan | None = field(default=None, repr=False)
    #: The JSON result of each finished step, by id.
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: Each context key that steps added, as JSON.
    context: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def refused(cls, run_id: str, message: str) -> Self:
        """The result of a call that recorded nothing and ran nothing."""
        return cls(run_id, RunStatus.REFUSED, [], [], [], message)

    @property
    def totals(self) -> dict[str, Decimal]:
        """The sum of each amount in the calls that wait for approval, such as `{"refund.amount": 600}`."""
        return totals_of(self.approvals)

    def explain(self, locale: str | None = None) -> str:
        """What happened in plain text, for an end user. `locale` defaults to the plan's, or to a refusal's."""
        locale = locale or (self.plan.locale if self.plan else getattr(self.error, "locale", None))
        return self._masker().text("\n".join(printable(translate(line, locale)) for line in self._lines()))

    def __repr__(self) -> str:
        return self._masker().repr_of(self)

    def _masker(self) -> Masker:
        """Masks every value that a sensitive argument has had in this run."""

        def calls() -> Iterator[tuple[str, Mapping[str, Any] | None]]:
            yield from ((step.id, step.args) for step in self.steps)
            for each in (*self.approvals, *self.decisions):
                yield from ((each.step_id, each.args), (each.step_id, each.edited_args))

        return masker_for(self.plan.steps if self.plan else (), calls())

    def _lines(self) -> Iterator[str]:
        scheduled = self.status is RunStatus.WAITING and all(s.status != "WAITING" for s in self.steps)
        yield (heading := wording.SCHEDULED() if scheduled else wording.HEADINGS[self.status]())
        hidden, asked = self._hidden_arguments(), defaultdict(list)
        for approval in (*self.decisions, *self.approvals):
            if approval.status in ("open", "approved"):
                asked[approval.step_id].append(approval)
        masker = self._masker()
        for step in self.steps:
            shown = step.shown and step.data is not None
            detail = step.error or (quoted(masker.data(step.data), _LONGEST_VALUE_SHOWN) if shown else "")
            detail = detail or (wording.UNSTORED(reason=step.unstored) if step.unstored else "")
            yield join([f"{step.id}. {step.action}", wording.status_text(step.status), detail], ": ")
            for approval in asked[step.id]:
                yield join(["    ", wording.approval_text(approval, hidden.get(parent_id(step.id), ()))], "")
        if len({each.step_id for each in self.approvals}) > 1 and not any(hidden.values()):
            yield from (wording.TOTAL(name=name, total=total) for name, total in self.totals.items())
        if self.error and self.error != heading and not any(s.error for s in self.steps):
            yield self.error

    def to_dict(self, *, public: bool = False, reveal: bool = False) -> dict[str, Any]:
        """The run as JSON data, with each step's `value` in its JSON form.

        Use `public` for an end user. It leaves out each result of an action that says `show_result=False`,
        each argument that was made from one, and the history.

        Sensitive values are masked. With `reveal`, for an approver, the steps, approvals and plan have them.
        """
        steps = [
            {**_json_fields(step, "value", "exception", "data", "inexact"), "value": step.data}
            for step in self.steps
        ]
        approvals = [_json_fields(approval, "values") for approval in self.approvals]
        decisions = [_json_fields(approval, "values") for approval in self.decisions]
        plan = self.plan.to_dict() if self.plan else None
        if plan and not reveal:
            self._mask_sensitive(plan, [*steps, *approvals, *decisions])
        if public:
            self._hide_results(steps, approvals + decisions)
        return {
            "format": 1,
            **_json_fields(self, "plan", "data", "context", "history"),
            **({} if public else {"history": [entry.to_dict() for entry in self.history]}),
            "error": self._masker().data(self.error),
            "outdated": list(self.outdated),
            "steps": steps,
            "approvals": approvals,
            "decisions": decisions,
            "not_undone": list(self.not_undone),
            "plan": plan and public_plan(plan) if public else plan,
        }

    def to_json(self, *, public: bool = False) -> str:
        """`to_dict` as text. Use `public` for an end user."""
        return json.dumps(self.to_dict(public=public))

    def _mask_sensitive(self, plan: dict[str, Any], calls: list[dict[str, Any]]) -> None:
        names, masker = {step["id"]: step.get("sensitive", ()) for step in plan["steps"]}, self._masker()
        if not any(names.values()):
            return
        plan["steps"] = [masked_step(step, "sensitive") for step in plan["steps"]]
        plan |= {key: masker.data(plan[key]) for key in plan.keys() & {"request", "message", "program"}}
        for each in calls:
            for key in filter(each.get, ("args", "edited_args")):
                each[key] = masked_args(each[key], names.get(parent_id(each.get("step_id", each["id"])), ()))
            each |= {
                k: masker.data(each[k])
                for k in each.keys() & {"args", "labels", "value", "error", "quote", "reason"}
            }

    def _hidden_arguments(self) -> dict[str, set[str]]:
        """For each step of the plan, the arguments that are made from a result which may not be shown."""
        hidden = {parent_id(step.id) for step in self.steps if not step.shown}

        def is_hidden(call: CallStep, name: str) -> bool:
            trees = trees_of(call)
            from_hidden_item = "for_each" in call.hidden and has_form(trees.args[name], "from_item")
            return name in call.hidden or from_hidden_item or not hidden.isdisjoint(trees.steps_behind(name))

        return {
            call.id: {name for name in call.args if is_hidden(call, name)}
            for call in (self.plan.calls if self.plan else ())
            if hidden or call.hidden
        }

    def _hide_results(self, steps: list[dict[str, Any]], approvals: list[dict[str, Any]]) -> None:
        hidden = self._hidden_arguments()
        for step in steps:
            step["value"] = step["value"] if step["shown"] else None
        for each in (*steps, *approvals):
            names = hidden.get(parent_id(each.get("step_id", each["id"])), ())
            for key in ("args", "edited_args", "labels"):
                if each.get(key):
                    each[key] = {name: value for name, value in each[key].items() if name not in names}


def _json_fields(instance: StepResult | ExecutionResult | Approval, *left_out: str) -> dict[str, object]:
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in fields_of(instance).items()
        if name not in left_out
    } | {"status": str(instance.status)}
