"""What a calling model is told when it uses an exported tool."""

import json
from dataclasses import dataclass, replace
from typing import Any

from argi_actions._text import quoted
from argi_actions.execution import ExecutionResult, RunStatus, StepStatus
from argi_actions.plans import PendingParam, Plan

_LATER = "It has not ended yet. Do not call again."
_ADVICE = {
    RunStatus.AWAITING_APPROVAL: (
        "That call has not been made. Only a person can approve it, outside this conversation. "
        "Tell the user, and do not call again: it runs once it is approved."
    ),
    RunStatus.IN_DOUBT: "It may have taken effect. Tell the user, and do not call again.",
    RunStatus.REJECTED: "Do not call again.",
    RunStatus.QUEUED: _LATER,
    RunStatus.RUNNING: _LATER,
    RunStatus.STALLED: _LATER,
}
_NOT_ERRORS = ("succeeded", "awaiting_approval", "needs_input", "no_action", "queued", "running")
_CHOICES_TOLD = 30


@dataclass(frozen=True, slots=True)
class Reply:
    """An action that succeeded has only a `result`. `pending` is the plan of one that lacks values."""

    status: str
    message: str | None = None
    result: Any = None
    run: ExecutionResult | None = None
    pending: Plan | None = None
    conversation: str | None = None

    @property
    def is_error(self) -> bool:
        return self.status not in _NOT_ERRORS

    @property
    def data(self) -> Any:
        if self.message is None:
            return self.result
        recorded = self.run and self.run.status is not RunStatus.REFUSED and self.run.run_id
        known = {"run_id": recorded, "results": self.result, "conversation": self.conversation}
        return {"status": self.status, "message": self.message, **{k: v for k, v in known.items() if v}}

    @property
    def text(self) -> str:
        data = self.data
        return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def _reply_to_run(run: ExecutionResult) -> Reply:
    message = "\n".join(filter(None, [run.explain(), _ADVICE.get(run.status)]))
    return Reply(run.status.lower(), message, run=run)


def reply_to_action(run: ExecutionResult) -> Reply:
    # With no result to show, a bare null would leave the model unsure that anything happened.
    if run.status is RunStatus.SUCCEEDED and run.steps[0].shown and run.steps[0].data not in (None, ""):
        return Reply("succeeded", result=run.steps[0].data, run=run)
    return _reply_to_run(run)


def reply_to_request(run: ExecutionResult) -> Reply:
    results = [
        {"action": step.action, "result": step.data}
        for step in run.steps
        if step.status is StepStatus.SUCCEEDED and step.shown and step.data is not None
    ]
    return replace(_reply_to_run(run), result=results)


def reply_to_plan(plan: Plan) -> Reply:
    """For a call that does not bind."""
    if plan.errors:
        return Reply("refused", f"Nothing was run: {plan.errors[0].message}")
    questions = "\n".join(map(_question, plan.pending_params))
    return Reply("refused", f"Nothing was run. Find these out, and call again:\n{questions}", pending=plan)


def _question(asked: PendingParam) -> str:
    choices = ", ".join(map(quoted, asked.choices[:_CHOICES_TOLD]))
    parts = [f"{asked.name}:", asked.reason, asked.question, choices and f"Choices: {choices}."]
    return " ".join(filter(None, parts))
