"""A plan document becomes a `Plan`. The status is computed here, and never taken from the model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from argi_actions._json import DECODER, canonical, compact, depth_exceeds, exact_data
from argi_actions._text import quoted, shorten
from argi_actions.language._text import Phrase, translate
from argi_actions.plans import _flow as flow
from argi_actions.plans._choices import closest
from argi_actions.plans._limits import Limits
from argi_actions.plans._plan import Plan
from argi_actions.plans._scope import BindingFacts, EarlierStep, Scope
from argi_actions.plans._sensitive import with_copies_marked
from argi_actions.plans._step_binding import StepBinder
from argi_actions.plans._steps import ActionStep, CallStep, ErrorStep, Step, call_key, trees_of
from argi_actions.plans._tree import Invented, has_form
from argi_actions.tools._tool import Tool

_STEP_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_STEP_KEYS = ("id", "action", "args", "for_each", "when")
# Any other key may be a misspelt condition or argument list, so it is a fault.
_REMARKS = frozenset({"comment", "description", "explanation", "reasoning", "thought"})
_NOTHING_FITS = Phrase("plan.nothing_fits", "I can't do that with the actions that I have.")
_SAME_STEP = Phrase(
    "warning.same_step", "{step} is a duplicate of {first}: {action} would run twice with the same arguments."
)
_SAME_ITEM = Phrase(
    "warning.same_item", "{step} has a duplicate item: {action} would run twice with the same arguments."
)
_SAME_CALL = Phrase(
    "warning.same_call", "{step} duplicates its call: {action} would get the same arguments for every item."
)
_MOST_NAMES_LISTED = 40
_TEXT = frozenset({str})
_AS_IS = frozenset({str, int})


class BadDocument(Exception):
    """The document as a whole cannot be used."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Document:
    """A document whose outline is sound. Its steps are still as the model wrote them."""

    steps: list[Any]
    message: str = ""
    revises: bool | None = None
    drop: tuple[str, ...] = ()


def _decoded(value: object, levels: int | None = None) -> Any:
    """A container that was sent as JSON text. `levels` is as in `copied`."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return _within(levels, DECODER.decode(value.strip() or "null"))
    return value


class _TooDeep(Exception):
    """A value has more levels than are left for it."""


def copied(value: object, levels: int | None = None) -> Any:
    """A fresh copy as JSON data. Raises `ValueError` if it would differ. Text is left for its parameter to check.

    With `levels`, raises `_TooDeep` if containers nest deeper than that.
    """
    below = None if levels is None else levels - 1
    if levels != 0 and isinstance(value, dict) and _TEXT.issuperset(map(type, value)):
        return {key: each if type(each) in _AS_IS else copied(each, below) for key, each in value.items()}
    if levels != 0 and isinstance(value, (list, tuple)):
        return [each if type(each) in _AS_IS else copied(each, below) for each in value]
    return value if type(value) in _AS_IS else _within(levels, exact_data(_within(levels, value)))


def _within(levels: int | None, value: object) -> object:
    if levels is not None and isinstance(value, (dict, list, tuple)) and depth_exceeds(value, levels):
        raise _TooDeep
    return value


def read_document(given: object, limits: Limits) -> Document:
    """Check the outline and the limits, and copy the document. Raises `BadDocument`."""
    try:
        return _read_document(given, limits)
    except _TooDeep:
        raise BadDocument(
            "too_large", f"The plan nests deeper than the limit of {limits.nesting} levels."
        ) from None


def _read_document(given: object, limits: Limits) -> Document:
    try:
        document = copied(given, limits.nesting)
        size = len(compact(document).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise BadDocument("unreadable", f"The plan holds a value that is not JSON: {error}.") from None
    if size > limits.reply_bytes:
        raise BadDocument("too_large", f"The plan is larger than the limit of {limits.reply_bytes:,} bytes.")
    # A bare message is small talk. With anything else beside it, the steps may be under a wrong key.
    if (
        not isinstance(document, dict)
        or not document
        or not ("steps" in document or document.keys() <= {"message", "revises", "drop"})
    ):
        raise BadDocument("unreadable", 'The plan must be a JSON object with a "steps" list.')
    steps, drop = _decoded(document.get("steps"), limits.nesting - 1), _decoded(document.get("drop")) or []
    steps = [] if steps is None else steps
    if not isinstance(steps, list):
        raise BadDocument("unreadable", '"steps" must be a list.')
    if not isinstance(drop, list) or not all(isinstance(step_id, str) for step_id in drop):
        raise BadDocument("unreadable", '"drop" must be a list of step ids.')
    if len(steps) > limits.steps:
        raise BadDocument(
            "too_large", f"The plan has {len(steps):,} steps, and the limit is {limits.steps:,}."
        )
    steps = [_decoded(step, limits.nesting - 2) for step in steps]
    for step in steps:
        if isinstance(step, dict):
            for key in step.keys() & ("args", "for_each", "when"):
                step[key] = _decoded(step[key], limits.nesting - 3)
            if type(step.get("id")) is int:
                step["id"] = str(step["id"])
    message, revises = document.get("message"), _decoded(document.get("revises"))
    return Document(
        steps,
        message if isinstance(message, str) else "",
        revises if isinstance(revises, bool) else None,
        tuple(drop),
    )


def bind(
    document: Document, tools: Mapping[str, Tool], facts: BindingFacts, revises: str | None = None
) -> Plan:
    """Check every step against the tools that this request may use."""
    if not document.steps:
        nothing = ErrorStep("no_action", document.message or translate(_NOTHING_FITS(), facts.locale))
        return Plan([nothing], document.message, revises=revises, **_background(facts))
    earlier: dict[str, EarlierStep] = {}
    steps: list[Step] = []
    # Tracing what the model invented takes time, and only a grounded parameter needs it.
    named = (tools.get(str(raw.get("action"))) for raw in document.steps[1:] if isinstance(raw, dict))
    traces = any(parameter.grounded for tool in named if tool for parameter in tool.params.values())
    for position, raw in enumerate(document.steps, 1):
        binder = _binder_for(raw, f"s{position}", tools, facts, earlier)
        if isinstance(binder, ErrorStep):
            steps.append(binder)
            earlier.setdefault(binder.id, EarlierStep())
            continue
        steps.append(binder.bind(raw.get("args") or {}, raw.get("for_each"), raw.get("when")))
        returns = binder.tool.returns
        earlier[steps[-1].id] = EarlierStep(
            (returns or {}) if raw.get("for_each") is None else flow.list_of(returns),
            binder.tool.unstorable_result,
            binder.invented() if traces else Invented.NO,
            isinstance(steps[-1], CallStep) and steps[-1].untrusted,
        )
    warnings = [translate(warning, facts.locale) for warning in _repeated_writes(steps, tools)]
    steps = with_copies_marked(steps) if facts.hidden else steps
    for step, grounds in _grounds(steps, tools, facts.limits):
        object.__setattr__(step, "_bound_to", grounds)
    return Plan(steps, document.message, warnings, revises=revises, **_background(facts))


def is_bound_to(plan: Plan, tools: Mapping[str, Tool], limits: Limits) -> bool:
    """Whether binding the plan again would only repeat what `bind` did, with the same result.

    It is false for a plan that was changed, copied or loaded, and for other tools or limits.
    """
    same = [
        getattr(step, "_bound_to", None) == grounds for step, grounds in _grounds(plan.steps, tools, limits)
    ]
    return sum(same) == len(plan.steps)


def _grounds(
    steps: Sequence[Step], tools: Mapping[str, Tool], limits: Limits
) -> Iterator[tuple[Step, tuple[object, ...]]]:
    """Each step with all that its binding rests on, up to the first one that might not bind the same way again."""
    previous = None
    for step in steps:
        if not isinstance(step, ActionStep) or not (tool := tools.get(step.action)) or not tool._binds_alike:
            return
        # An equal step may follow other steps, so the id counts. Holding the step keeps its id in use.
        yield step, (tool, tool.read_only, tool.approval, limits, id(previous), previous)
        previous = step


def _background(facts: BindingFacts) -> dict[str, Any]:
    """How the plan came about. A revision keeps that of the plan that it replaces, and adds its own words."""
    old = facts.revised
    request = "\n".join(filter(None, [old.request if old else None, facts.request]))
    kept = {"model": old.model, "program": old.program, "lookups": old.lookups} if old else {}
    return {"request": shorten(request, facts.limits.request_chars) or None, "locale": facts.locale, **kept}


def _binder_for(
    raw: object,
    default_id: str,
    tools: Mapping[str, Tool],
    facts: BindingFacts,
    earlier: Mapping[str, EarlierStep],
) -> StepBinder | ErrorStep:
    if not isinstance(raw, dict):
        return ErrorStep("bad_step", 'a step must be an object with "action" and "args"', default_id)
    step_id, name, args = raw.get("id") or default_id, raw.get("action"), raw.get("args")
    if not isinstance(step_id, str) or not _STEP_ID.fullmatch(step_id):
        return ErrorStep(
            "bad_step", f'the id {quoted(step_id)} must be a short name such as "s1"', default_id
        )
    if step_id in earlier:
        return ErrorStep("bad_step", f"two steps have the id {step_id}", step_id)
    if unknown := raw.keys() - _STEP_KEYS - _REMARKS:
        message = f"a step cannot have the key {quoted(min(unknown))}; only {', '.join(_STEP_KEYS)}"
        return ErrorStep("bad_step", message, step_id)
    if not isinstance(name, str) or name not in tools:
        return ErrorStep(
            "unknown_action", f"{quoted(name)} is not an action ({_valid_names(name, tools)})", step_id
        )
    if args is not None and not isinstance(args, dict):
        return ErrorStep("bad_step", '"args" must be an object that names each argument', step_id, name)
    return StepBinder(tools[name], Scope(facts, step_id, earlier))


def _valid_names(name: object, tools: Mapping[str, Tool]) -> str:
    if len(tools) <= _MOST_NAMES_LISTED:
        return f"the actions are: {', '.join(tools) or 'none'}"
    near = closest(name, list(tools))
    return f"the closest are: {', '.join(near)}" if near else "use only those that are listed"


def _repeated_writes(steps: list[Step], tools: Mapping[str, Tool]) -> Iterator[str]:
    """The same write twice, with no other kind of write between them that could give it a purpose."""
    seen: dict[str, str] = {}
    last_action = None
    writes = [step for step in steps if isinstance(step, ActionStep) and step.writes]
    if len({step.action for step in writes if step.for_each is None}) == len(writes):
        return
    for step in writes:
        if step.action != last_action:
            seen, last_action = {}, step.action
        if tools[step.action].repeatable:
            continue
        first = seen.setdefault(canonical([call_key(step), step.when]), step.id)
        if first != step.id:
            yield _SAME_STEP(step=step.id, first=first, action=step.action)
        if isinstance(step.for_each, list) and len(set(map(canonical, step.for_each))) < len(step.for_each):
            yield _SAME_ITEM(step=step.id, action=step.action)
        elif step.for_each is not None and not has_form(trees_of(step).args, "from_item"):
            yield _SAME_CALL(step=step.id, action=step.action)
