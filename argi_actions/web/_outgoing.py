"""What a client is told, before a protocol words it. It is all fit for an end user to see."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from argi_actions.conversation import _replies as replies
from argi_actions.conversation._turn import form_schema, in_language
from argi_actions.execution import ExecutionResult, StepStatus
from argi_actions.execution import _wording as wording
from argi_actions.language._text import translate
from argi_actions.plans import Plan, PlanStatus
from argi_actions.plans._public import public_plan
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._steps import parent_id
from argi_actions.tools import Approval
from argi_actions.web._incoming import InterruptKind, interrupt_id

_STEP_FIELDS = (
    "id",
    "action",
    "args",
    "missing",
    "for_each",
    "when",
    "summary",
    "labels",
    "sources",
    "writes",
)
_NOT_BEGUN = ("PENDING", "AWAITING_APPROVAL", "SKIPPED", "NOT_RUN")

Data = Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """One step of a run, or one item of a loop."""

    id: str
    action: str
    args: Data
    #: Whether it has a `result` or an `error`.
    ended: bool = False
    result: object = None
    error: str | None = None


@dataclass(frozen=True)
class Interrupt:
    """Something that only the user can give. `details` differ by kind, and an approval has its `call`."""

    kind: InterruptKind
    id: str
    message: str
    details: Data
    call: ToolCall | None = None


def plan_text(plan: Plan, locale: str | None) -> str:
    return masker_for(plan.steps).text(translate(replies.for_plan(plan), locale))


def plan_interrupt(plan: Plan, message: str, locale: str | None) -> Interrupt:
    """An open plan waits for its confirmation, or for its missing values."""
    if plan.status is PlanStatus.READY:
        return Interrupt("confirm", interrupt_id("confirm", plan.id), message, {"plan": plan_data(plan)})
    schema = form_schema(in_language(plan.pending_params, locale))
    return Interrupt("question", interrupt_id("question", plan.id), message, {"schema": schema})


def plan_data(plan: Plan) -> Data:
    steps = public_plan(plan.to_dict())["steps"]
    return {
        "id": plan.id,
        "status": plan.status.value,
        "steps": [{key: step[key] for key in _STEP_FIELDS if key in step} for step in steps],
        "warnings": [masker_for(plan.steps).text(translate(each, plan.locale)) for each in plan.warnings],
    }


class PublicRun:
    """A run, less its sensitive values and hidden results."""

    def __init__(self, run: ExecutionResult, locale: str | None) -> None:
        self._run, self._locale = run, locale
        self._data = run.to_dict(public=True)
        self._open = {each["id"]: each for each in self._data["approvals"]}

    def summary(self) -> Data:
        return {
            "id": self._run.run_id,
            "status": self._data["status"],
            "steps": [{key: step[key] for key in ("id", "action", "status")} for step in self._data["steps"]],
            "approvals": [{"step": each["step_id"], "role": each["role"]} for each in self._open.values()],
        }

    def calls(self) -> list[ToolCall]:
        """The steps that have begun, and those that were put up for approval and now never will."""
        asked, calls = {each["step_id"]: each["args"] for each in self._data["decisions"]}, []
        for step in self._data["steps"]:
            status = step["status"]
            if status in _NOT_BEGUN and not (status == "NOT_RUN" and step["id"] in asked):
                continue
            ended, error = status not in ("RUNNING", "WAITING"), None
            if ended and status != "SUCCEEDED":
                error = translate(step["error"] or wording.status_text(StepStatus(status)), self._locale)
                # Its outcome is not known, and a bare error would read as "it did not happen".
                if status == "IN_DOUBT":
                    doubt = wording.IN_DOUBT(step=step["id"], action=step["action"], reason=error)
                    error = translate(doubt, self._locale)
            args = asked.get(step["id"], {}) if step["args"] is None else step["args"]
            calls.append(
                ToolCall(self.call_id(step["id"]), step["action"], args, ended, step["value"], error)
            )
        return calls

    def shown_args(self, approval_id: str) -> Data:
        return dict(self._open[approval_id]["args"]) if approval_id in self._open else {}

    def interrupt(self, approval: Approval) -> Interrupt:
        shown = self._open[approval.id]
        hidden = self._run._hidden_arguments().get(parent_id(approval.step_id), ())
        return Interrupt(
            "approval",
            interrupt_id("approval", approval.run_id, approval.id),
            self._run._masker().text(translate(wording.approval_text(approval, hidden), self._locale)),
            {"role": shown["role"], "quote": shown["quote"], "expiresAt": shown["expires_at"]},
            ToolCall(self.call_id(approval.step_id), approval.action, shown["args"]),
        )

    def call_id(self, step_id: str) -> str:
        return f"{self._run.run_id}:{step_id}"
