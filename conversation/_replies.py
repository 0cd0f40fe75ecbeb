"""What the user is told. The library words a plan's status and questions itself, whatever the model says."""

from collections.abc import Collection, Sequence

from argi_actions._text import printable, shorten
from argi_actions.conversation._answers import is_suggestion, offers_a_value
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.plans import PendingParam, Plan, PlanStatus
from argi_actions.plans._render import show_value
from argi_actions.plans._steps import given_args

EXPIRED = "That plan has expired, so please make the request again."
STALE = "That form is out of date, so I did not use it."
DROPPED = "All right, I've dropped that."
STILL_WAITING = "That is still waiting for approval."
TOO_MANY_ASKS = "I still don't have what I need, so I've set that aside. We can come back to it."

_CHOICES_LISTED, _VALUE_CHARS = 10, 200
_FAULTS = {
    "model_failed": "Sorry, I can't work on that just now. Please try again in a moment.",
    "choices_failed": "Sorry, I can't check that just now. Please try again in a moment.",
    "too_large": "Sorry, that is too much for one request. Please try it in smaller parts.",
}
_FAULT = "Sorry, I couldn't make a valid plan for that. Could you put it another way?"
_NEWS: dict[RunStatus | None, str] = {
    RunStatus.SUCCEEDED: "has already run",
    RunStatus.FAILED: "failed",
    RunStatus.REJECTED: "was rejected",
    RunStatus.EXPIRED: "expired before it was approved",
    RunStatus.CANCELLED: "was cancelled",
    RunStatus.UNDONE: "was undone",
    RunStatus.WAITING: "has already started, and is waiting",
    RunStatus.IN_DOUBT: "has already started, and its outcome is being checked",
}


def plain(message: str) -> str:
    """A model's words, with their line breaks and without any other control character."""
    return "\n".join(map(printable, message.strip().splitlines()))


def _brief(value: object) -> str:
    return shorten(show_value(value), _VALUE_CHARS)


def for_plan(plan: Plan) -> str:
    if plan.status is PlanStatus.PENDING:
        return ask(plan.pending_params, plan)
    if plan.status is PlanStatus.READY:
        return _proposal(plan)
    if plan.no_action:
        return plain(plan.message) or plain(plan.errors[0].message) or _FAULT
    # An app's own rule is written for its users. Any other fault is written for the model.
    rules = [error.message for error in plan.errors if error.code == "rule_broken"]
    return " ".join(rules) or _FAULTS.get(plan.errors[0].code, _FAULT)


def _proposal(plan: Plan) -> str:
    calls = []
    for step in plan.calls:
        args = ", ".join(f"{name} {_brief(value)}" for name, value in given_args(step).items())
        each = "" if step.for_each is None else f" for each of {_brief(step.for_each)}"
        condition = " if its condition holds" if step.when else ""
        calls.append(f"{_label(step.action)}{f' ({args})' if args else ''}{each}{condition}")
    ready = printable(f"Ready to run: {', then '.join(calls)}.")
    return " ".join(filter(None, [plain(plan.message), ready, *plan.warnings]))


def ask(questions: Sequence[PendingParam], plan: Plan) -> str:
    steps = {step.id: step for step in plan.calls}
    texts = [question.question for question in questions]
    actions = [step.action for step in plan.calls]
    lines = []
    for question in questions:
        step, about = steps[question.step_id], ""
        if texts.count(question.question) > 1 or actions.count(step.action) > 1:
            known = next((value for value in step.args.values() if isinstance(value, str)), None)
            about = f"For {_label(step.action) if known is None else show_value(known)}:"
        kept = ""
        if question.keeps_value and question.name in step.args:
            kept = f"It stays {show_value(step.args[question.name])} unless you give another."
        parts = [about, question.reason, kept, *_with_choices(question)]
        lines.append(printable(" ".join(filter(None, parts))))
    return "\n".join(lines)


def _with_choices(question: PendingParam) -> list[str]:
    listed = ", ".join(show_value(choice) for choice in question.choices[:_CHOICES_LISTED])
    if is_suggestion(question):
        return [f"Did you mean {listed}?"]
    short = 0 < len(question.choices) <= _CHOICES_LISTED
    offer = f"Say yes to use {show_value(question.suggested)}." if offers_a_value(question) else ""
    return [question.question, f"Choices: {listed}." if short else "", offer]


def parked(plan: Plan, *, waiting: bool) -> str:
    return f"I've set {_name(plan)} aside{', and it still waits for approval' if waiting else ' for now'}."


def forgotten(plan: Plan) -> str:
    return f"I've dropped {_name(plan)}, as too much is set aside."


def news(plan: Plan, run: ExecutionResult | None) -> str:
    """What became of a plan since the user last heard of it."""
    outcome = f"The earlier plan ({_actions(plan)}) {_NEWS.get(run.status if run else None, 'has already started')}."
    if run is None or run.status is RunStatus.SUCCEEDED:
        return outcome
    done = [step.action for step in run.steps if step.writes and step.status == "SUCCEEDED"]
    return f"{outcome} {stands(done)}" if done else outcome


def too_late(plan: Plan, run: ExecutionResult | None) -> str:
    what = news(plan, run)
    if run and run.stopped and run.status.unfinished:
        what += " Nothing more of it will start."
    return f"{what} It is too late to change it, so I have planned nothing new."


def not_cancelled(plan: Plan) -> str:
    return f"You may not cancel {_name(plan)}, so it stays as it is."


def rest_cancelled(plan: Plan) -> str:
    return f"The earlier plan ({_actions(plan)}) had already started. Nothing more of it will start."


def withdrawn(done: Collection[str]) -> str:
    return f"The earlier request for approval is cancelled.{f' {stands(done)}' if done else ''}"


def repeats(done: Collection[str]) -> str:
    return f"This would repeat what has already run: {', '.join(map(_label, dict.fromkeys(done)))}."


def stands(done: Collection[str]) -> str:
    return f"What has already run stands: {', '.join(map(_label, dict.fromkeys(done)))}."


def _name(plan: Plan) -> str:
    return f"the earlier plan ({_actions(plan)})"


def _actions(plan: Plan) -> str:
    return ", ".join(dict.fromkeys(_label(step.action) for step in plan.calls))


def _label(action: str) -> str:
    return action.replace("_", " ")
