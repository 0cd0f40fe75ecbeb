"""What the user is told. The library words a plan's status and questions itself, whatever the model says.

Each function gives text that `translate` can word in the user's language.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from argi_actions._text import printable, shorten
from argi_actions.conversation._answers import is_suggestion, offers_a_value
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.language._text import Phrase, Text, join
from argi_actions.language._values import value_text
from argi_actions.plans import PendingParam, Plan, PlanStatus, Source
from argi_actions.plans._choices import chosen
from argi_actions.plans._confirmation import confirmation
from argi_actions.plans._render import show_value
from argi_actions.plans._steps import MASK, CallStep, given_args

EXPIRED = Phrase("reply.expired", "That plan has expired, so please make the request again.")
STALE = Phrase("reply.stale_form", "That form is out of date, so I did not use it.")
DROPPED = Phrase("reply.dropped", "All right, I've dropped that.")
STILL_WAITING = Phrase("reply.still_waiting", "That is still waiting for approval.")
STILL_SCHEDULED = Phrase("reply.still_scheduled", "That is still scheduled.")
TOO_MANY_ASKS = Phrase(
    "reply.too_many_asks", "I still don't have what I need, so I've set that aside. We can come back to it."
)
FILES_GONE = Phrase("reply.files_gone", "I can no longer see {names}. Attach it again if you need it.")

_FAULTS = {
    "model_failed": Phrase(
        "reply.model_failed", "Sorry, I can't work on that just now. Please try again in a moment."
    ),
    "choices_failed": Phrase(
        "reply.choices_failed", "Sorry, I can't check that just now. Please try again in a moment."
    ),
    "file_unread": Phrase(
        "reply.file_unread", "Sorry, I can't read the attached file. Please tell me in words what you need."
    ),
    "too_large": Phrase(
        "reply.too_large", "Sorry, that is too much for one request. Please try it in smaller parts."
    ),
}
_FAULT = Phrase(
    "reply.no_plan", "Sorry, I couldn't make a valid plan for that. Could you put it another way?"
)

_READY = Phrase("reply.ready", "Ready to run: {steps}.")
_THEN = Phrase("reply.then", ", then ")
_READY_LIST = Phrase("reply.ready_list", "Ready to run:")
_DROP = Phrase("reply.drop", "drop {step}")

_ABOUT = Phrase("reply.about", "For {subject}:")
_KEPT = Phrase("reply.kept", "It stays {value} unless you give another.")
_DID_YOU_MEAN = Phrase("reply.did_you_mean", "Did you mean {value}?")
_CHOICES = Phrase("reply.choices", "Choices: {values}.")
_MORE_CHOICES = Phrase("reply.more_choices", "There is {count:,} more.", "There are {count:,} more.")
_OFFER = Phrase("reply.offer", "Say yes to use {value}.")

_PARKED = Phrase("reply.parked", "I've set the earlier plan ({actions}) aside for now.")
_PARKED_WAITING = Phrase(
    "reply.parked_waiting", "I've set the earlier plan ({actions}) aside, and it still waits for approval."
)
_PARKED_SCHEDULED = Phrase("reply.parked_scheduled", "The earlier plan ({actions}) is still scheduled.")
_FORGOTTEN = Phrase("reply.forgotten", "I've dropped the earlier plan ({actions}), as too much is set aside.")
_STARTED = Phrase("reply.started", "The earlier plan ({actions}) has already started.")
_NEWS: dict[RunStatus | None, Phrase] = {
    RunStatus.SUCCEEDED: Phrase("reply.succeeded", "The earlier plan ({actions}) has already run."),
    RunStatus.FAILED: Phrase("reply.failed", "The earlier plan ({actions}) failed."),
    RunStatus.REJECTED: Phrase("reply.rejected", "The earlier plan ({actions}) was rejected."),
    RunStatus.EXPIRED: Phrase(
        "reply.approval_expired", "The earlier plan ({actions}) expired before it was approved."
    ),
    RunStatus.CANCELLED: Phrase("reply.cancelled", "The earlier plan ({actions}) was cancelled."),
    RunStatus.UNDONE: Phrase("reply.undone", "The earlier plan ({actions}) was undone."),
    RunStatus.WAITING: Phrase(
        "reply.waiting", "The earlier plan ({actions}) has already started, and is waiting."
    ),
    RunStatus.IN_DOUBT: Phrase(
        "reply.in_doubt",
        "The earlier plan ({actions}) has already started, and its outcome is being checked.",
    ),
}
_NOTHING_MORE = Phrase("reply.nothing_more", "Nothing more of it will start.")
_TOO_LATE = Phrase("reply.too_late", "It is too late to change it, so I have planned nothing new.")
_NOT_CANCELLED = Phrase(
    "reply.not_cancelled", "You may not cancel the earlier plan ({actions}), so it stays as it is."
)
_HAD_STARTED = Phrase("reply.had_started", "The earlier plan ({actions}) had already started.")
_WITHDRAWN = Phrase("reply.withdrawn", "The earlier request for approval is cancelled.")
_UNSCHEDULED = Phrase("reply.unscheduled", "The scheduled run is cancelled.")
_REPEATS = Phrase("reply.repeats", "This would repeat what has already run: {actions}.")
_ASK_AGAIN = Phrase("reply.ask_again", "If you want it done twice, ask again.")
_STANDS = Phrase("reply.stands", "What has already run stands: {actions}.")

_CHOICES_LISTED, _LABELS_LISTED, _VALUE_CHARS = 10, 20, 200


def lines(*parts: str | None) -> str:
    return join(parts, "\n")


def plain(message: str) -> str:
    """A model's words, with their line breaks and without any other control character."""
    if isinstance(message, Text):
        return _on_one_line(message)
    return "\n".join(map(printable, message.strip().splitlines()))


def _on_one_line(text: str) -> str:
    """`printable`, for text that is yet to be translated."""

    def clean(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(clean, value))
        return _on_one_line(value) if isinstance(value, str) else value

    if isinstance(text, Text):
        return Text(printable(text), text.code, {name: clean(value) for name, value in text.values.items()})
    return printable(text)


def _value(value: object) -> str:
    return value_text(value, show_value(value))


def _argument(step: CallStep, name: str) -> str:
    if name in step.hidden:
        return MASK
    value = step.args[name]
    return step.labels.get(name) or value_text(value, show_value(value), decimal=name in step.decimals)


def _brief(value: object) -> str:
    return shorten(show_value(value), _VALUE_CHARS)


def for_plan(plan: Plan) -> str:
    if plan.status is PlanStatus.PENDING:
        return ask(plan.pending_params, plan)
    if plan.status is PlanStatus.READY:
        ready = _confirmation(plan)
        return join([plain(plan.message), ready, *plan.warnings], "\n" if "\n" in ready else " ")
    if plan.no_action or plan.errors[0].code == "over_budget":
        return plain(plan.message) or plain(plan.errors[0].message) or _FAULT()
    if plan.errors and plan.errors[0].code == "lookup_failed":
        return plain(plan.message) or _FAULTS["choices_failed"]()
    # An app's own rule is written for its users. Any other fault is written for the model.
    rules = [error.message for error in plan.errors if error.code == "rule_broken"]
    return join(rules) or _FAULTS.get(plan.errors[0].code, _FAULT)()


def questions_or_calls(plan: Plan) -> str:
    return ask(plan.pending_params, plan) if plan.pending_params else _confirmation(plan)


def _confirmation(plan: Plan) -> str:
    if plan.locale or plan.program or not all(map(_is_simple, plan.calls)):
        return lines(_READY_LIST(), confirmation(plan.calls, plan.locale))
    calls = []
    for step in plan.calls:
        args = ", ".join(f"{name} {_brief(value)}" for name, value in given_args(step).items())
        calls.append(f"{_label(step.action)} ({args})" if args else _label(step.action))
    return _on_one_line(_READY(steps=join(calls, _THEN())))


def _is_simple(step: CallStep) -> bool:
    """Whether the step's name and values say all that there is to say, so that it fits in a sentence."""
    marked = step.summary or step.labels or step.hidden
    doubtful = not {Source.UNTRUSTED, Source.FILE}.isdisjoint(step.sources.values())
    return not (marked or doubtful or step.depends_on or step.when or step.for_each is not None)


def form(answers: Mapping[str, object], dropped: Iterable[str], plan: Plan) -> str:
    """A form's answers as a line of the transcript. A user who chose a label never saw its id."""
    labelled = {key: q for q in plan.pending_params if q.labels for key in (q.name, f"{q.step_id}.{q.name}")}
    parts = []
    for name, answer in answers.items():
        question = labelled.get(name)
        if question and (choice := chosen(question, answer)) in question.choices:
            parts.append(_on_one_line(question.labels[question.choices.index(choice)]))
        else:
            parts.append(join([f"{name}:", _value(answer)]))
    return join([*parts, *(_DROP(step=step_id) for step_id in dropped)], ", ")


def ask(questions: Sequence[PendingParam], plan: Plan) -> str:
    steps = {step.id: step for step in plan.calls}
    texts = [question.question for question in questions]
    actions = [step.action for step in plan.calls]
    asked = []
    for question in questions:
        step, about = steps[question.step_id], ""
        if texts.count(question.question) > 1 or actions.count(step.action) > 1:
            known = (name for name, value in step.args.items() if isinstance(value, str))
            subject = next((_argument(step, name) for name in known if name not in step.hidden), None)
            about = _ABOUT(subject=subject or _label(step.action))
        kept = ""
        if question.keeps_value and question.name in step.args:
            kept = _KEPT(value=_argument(step, question.name))
        asked += [join([about, question.reason, kept, *_with_choices(question)]), *_menu(question)]
    return lines(*map(_on_one_line, asked))


def _with_choices(question: PendingParam) -> list[str]:
    listed = join(map(_value, question.choices[:_CHOICES_LISTED]), ", ")
    if is_suggestion(question):
        return [_DID_YOU_MEAN(value=question.labels[0] if question.labels else listed)]
    short = 0 < len(question.choices) <= _CHOICES_LISTED and not question.labels
    offer = _OFFER(value=_value(question.suggested)) if offers_a_value(question) else ""
    return [question.question, _CHOICES(values=listed) if short else "", offer]


def _menu(question: PendingParam) -> list[str]:
    """Labelled choices, one to a line. The user may answer with a line's number."""
    if is_suggestion(question):
        return []
    menu: list[str] = [join([f"{n}.", label]) for n, label in enumerate(question.labels[:_LABELS_LISTED], 1)]
    more = len(question.labels) - len(menu)
    return [*menu, _MORE_CHOICES(count=more)] if more else menu


def parked(plan: Plan, run: ExecutionResult | None) -> str:
    """`run` is the plan's, if it has one. It waits for approval or for its time."""
    waiting = _PARKED_SCHEDULED if run and run.status is RunStatus.WAITING else _PARKED_WAITING
    return (waiting if run else _PARKED)(actions=_actions(plan))


def forgotten(plan: Plan) -> str:
    return _FORGOTTEN(actions=_actions(plan))


def news(plan: Plan, run: ExecutionResult | None) -> str:
    """What became of a plan since the user last heard of it."""
    outcome = _NEWS.get(run.status if run else None, _STARTED)(actions=_actions(plan))
    if run is None or run.status is RunStatus.SUCCEEDED:
        return outcome
    return join([outcome, stands([s.action for s in run.steps if s.writes and s.status == "SUCCEEDED"])])


def too_late(plan: Plan, run: ExecutionResult | None) -> str:
    stopping = run and run.stopped and run.status.unfinished
    return join([news(plan, run), _NOTHING_MORE() if stopping else "", _TOO_LATE()])


def not_cancelled(plan: Plan) -> str:
    return _NOT_CANCELLED(actions=_actions(plan))


def rest_cancelled(plan: Plan) -> str:
    return join([_HAD_STARTED(actions=_actions(plan)), _NOTHING_MORE()])


def withdrawn(done: Collection[str], *, scheduled: bool) -> str:
    return join([_UNSCHEDULED() if scheduled else _WITHDRAWN(), stands(done)])


def repeats(done: Collection[str]) -> str:
    return _REPEATS(actions=_listed(done))


def only_repeats(done: Collection[str]) -> str:
    return join([repeats(done), _ASK_AGAIN()])


def stands(done: Collection[str]) -> str:
    return _STANDS(actions=_listed(done)) if done else ""


def _actions(plan: Plan) -> str:
    return _listed(step.action for step in plan.calls)


def _listed(actions: Iterable[str]) -> str:
    return join(dict.fromkeys(map(_label, actions)), ", ")


def _label(action: str) -> str:
    return action.replace("_", " ")
