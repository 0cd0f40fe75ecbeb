"""A follow-up changes a plan. Whatever it does not mention stays as it was, with its source."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from argi_actions._json import canonical
from argi_actions._text import quoted
from argi_actions.errors import UsageError
from argi_actions.plans._binding import BadDocument, Document, copied
from argi_actions.plans._choices import chosen
from argi_actions.plans._forms import Unresolvable, escape, form_of, locate
from argi_actions.plans._frozen import thaw
from argi_actions.plans._plan import Plan
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._steps import MASK, ActionStep, PendingActionStep, PendingParam
from argi_actions.plans._tree import (
    GUESSED,
    Reference,
    Source,
    Tree,
    has_form,
    parse,
    rewrite,
    steps_used,
    unparse,
)
from argi_actions.plans._words import Words
from argi_actions.tools._coerce import Path
from argi_actions.tools._tool import Tool

_Call = ActionStep | PendingActionStep
#: A step as a model writes it.
_RawStep = dict[str, Any]


def step_document(step: _Call) -> _RawStep:
    """A bound step as a model would write it, with an `ask` for each open question."""
    args = step.draft if isinstance(step, PendingActionStep) else step.args
    optional = {
        key: thaw(value)
        for key, value in (("for_each", step.for_each), ("when", step.when))
        if value is not None
    }
    return {"id": step.id, "action": step.action, "args": thaw(args), **optional}


def shown_document(step: _Call) -> _RawStep:
    """A step as a model may see it: with a mask for each hidden value, and each that an untrusted look-up gave."""
    document = step_document(step)
    document["args"] |= {
        name: MASK
        for name in document["args"].keys() & step.origins.keys()
        if step.sources.get(name) is Source.UNTRUSTED
    }
    document["args"] |= {name: MASK for name in step.hidden if name in document["args"]}
    document |= {key: MASK for key in ("when", "for_each") if key in step.hidden and key in document}
    return document


def plan_revised_by(document: Document, open_plans: Sequence[Plan]) -> Plan | None:
    """Which of the session's open plans a follow-up changes, if any. The current one comes first."""
    if document.revises is False or not open_plans or not (document.steps or document.drop):
        return None
    if not document.steps:
        return open_plans[0]
    named = {str(step.get("action")) for step in document.steps if isinstance(step, dict)}
    # Without the flag, only a plan that waits for answers is revised: "add 2 limes" after "add 5 pears"
    # must not replace the pears. And a parked plan returns only when the model says so.
    candidates = open_plans if document.revises else [plan for plan in open_plans[:1] if plan.pending_params]
    for plan in candidates:
        if named & {step.action for step in plan.calls}:
            return plan
    return open_plans[0] if document.revises or document.drop else None


def giver_needed(
    plan: Plan, actions: Iterable[str], tools: Mapping[str, Tool], overtaken: Iterable[str]
) -> bool:
    """Whether one of the actions reads a context key that the plan gives, and that no action before it gives.

    The `overtaken` keys have a newer value than the plan would give, so they do not count.
    """
    awaited = {key for step in plan.calls if step.action in tools for key in tools[step.action].context_gives}
    awaited.difference_update(overtaken)
    for tool in (tools[name] for name in actions if awaited and name in tools):
        if not awaited.isdisjoint(tool.context_needs):
            return True
        awaited.difference_update(tool.context_gives)
    return False


def merge(
    previous: Plan,
    document: Document,
    tools: Mapping[str, Tool],
    facts: BindingFacts,
    *,
    append: bool = False,
) -> Document:
    """The whole revised document. What carries over is recorded in `facts`. Raises `BadDocument`.

    With `append`, the document's steps change no earlier step, and go at the end.
    """
    facts.revised = previous
    old = {step.id: step for step in previous.calls}
    if unknown := [step_id for step_id in document.drop if step_id not in old]:
        raise BadDocument(
            "bad_step", f"There is no step {quoted(unknown[0])} to drop (there are: {', '.join(old)})."
        )
    kept = {step_id: step for step_id, step in old.items() if step_id not in document.drop}
    matches = {} if append else _match(document.steps, kept, tools)
    given_ids = {str(raw.get("id")) for raw in document.steps if isinstance(raw, dict)}
    fresh = (f"s{n}" for n in itertools.count(1) if f"s{n}" not in old and f"s{n}" not in given_ids)
    merged = {step_id: step_document(step) for step_id, step in kept.items()}
    before: dict[str | None, list[object]] = {}
    waiting: list[object] = []
    renamed: dict[str, str] = {}
    for position, raw in enumerate(document.steps):
        if not isinstance(raw, dict):
            waiting.append(raw)
            continue
        own_id = str(raw.get("id") or f"s{position + 1}")
        raw = _with_new_ids(raw, renamed)
        if position in matches:
            step_id = matches[position]
            merged[step_id] = _overlay(merged[step_id], raw, tools.get(raw["action"]), facts.words)
            before[step_id], waiting = waiting, []
        else:
            step_id = own_id if raw.get("id") and own_id not in old else next(fresh)
            waiting.append({**raw, "id": step_id})
        # A step with no id is referred to by its position, unless an existing step has that id.
        if append or raw.get("id") or own_id not in kept:
            renamed[own_id] = step_id
    # New steps that nothing places go after the last step of their own action, or else at the end:
    # one more item belongs before the checkout.
    after: dict[str | None, list[object]] = {}
    last_of = {} if append else {step.action: step_id for step_id, step in kept.items()}
    for raw in waiting:
        place = None
        if isinstance(raw, dict) and not after.get(None) and not steps_used(parse(raw)):
            place = last_of.get(str(raw.get("action")))
        after.setdefault(place, []).append(raw)
    steps = [
        s
        for step_id, step in merged.items()
        for s in (*before.get(step_id, ()), step, *after.get(step_id, ()))
    ]
    steps += after.get(None, [])
    if len(steps) > facts.limits.steps:
        raise BadDocument(
            "too_large", f"The plan has {len(steps)} steps, and the limit is {facts.limits.steps}."
        )
    for step_id, step in kept.items():
        _carry_over(step, merged[step_id], facts)
        _carry_marks(step, merged[step_id], facts)
    return Document(steps, document.message)


def _with_new_ids(raw: _RawStep, renamed: Mapping[str, str]) -> _RawStep:
    """A step of a follow-up, whose references use the ids that its earlier steps got in the revised plan."""

    def rename(node: Tree, _: Path) -> Tree:
        if isinstance(node, Reference) and node.form == "from_step" and node.name in renamed:
            return dataclasses.replace(node, written={**node.written, "from_step": renamed[node.name]})
        return node

    def changed(value: object) -> object:
        tree = parse(value)
        return value if renamed.keys().isdisjoint(steps_used(tree)) else unparse(rewrite(tree, rename))

    return {key: changed(value) for key, value in raw.items()}


def _match(raws: list[object], kept: Mapping[str, _Call], tools: Mapping[str, Tool]) -> dict[int, str]:
    """Which old step each new one continues: by id, then the closest pairs first, then in order."""
    matches: dict[int, str] = {}
    steps = {
        at: raw for at, raw in enumerate(raws) if isinstance(raw, dict) and isinstance(raw.get("action"), str)
    }
    free = dict(kept)
    for at, raw in steps.items():
        if any(step.id == raw.get("id") and step.action == raw["action"] for step in free.values()):
            matches[at] = free.pop(raw["id"]).id
    pairs = [
        (_distance(raw, step, tools.get(step.action)), at, place, step.id)
        for at, raw in steps.items()
        # An id that the plan does not have asks for a new step.
        if at not in matches and str(raw.get("id") or "") in ("", *kept)
        for place, step in enumerate(free.values())
        if step.action == raw["action"]
    ]
    for _, at, _, step_id in sorted(pairs):
        if at not in matches and step_id in free:
            matches[at] = free.pop(step_id).id
    return matches


def _distance(raw: _RawStep, step: _Call, tool: Tool | None) -> tuple[int, ...]:
    """How unlike an old step a new one is. The first parameter usually names what a call is about."""
    args = raw["args"] if isinstance(raw.get("args"), dict) else {}
    shared = {name for name in args if name in step.args and step.sources.get(name) is not Source.DEFAULT}
    changed = {
        name for name in shared if canonical(args[name]).casefold() != canonical(step.args[name]).casefold()
    }
    subject = next(iter(tool.params), "") if tool else ""
    asked = {question.name for question in step.questions} if isinstance(step, PendingActionStep) else set()
    names_another_thing = subject in changed and isinstance(args[subject], str)
    is_bare_answer = subject not in args and not asked.isdisjoint(args)
    agreeing = len(shared - changed)
    return names_another_thing, len(changed), subject in changed, not is_bare_answer, -agreeing, not asked


def _overlay(old: _RawStep, raw: _RawStep, tool: Tool | None, words: Words) -> _RawStep:
    changes = {key: value for key, value in raw.items() if value not in (None, MASK) and key != "id"}
    if isinstance(changes.get("args"), dict):
        # Null clears a value only where None is one. Elsewhere it is a model's way to say nothing.
        nullable = {name for name, parameter in tool.params.items() if parameter.nullable} if tool else set()
        given = {
            name: value
            for name, value in changes["args"].items()
            if value != MASK
            and (value is not None or name in nullable)
            and (value != "" or words.asks_for_empty(name))
        }
        changes["args"] = old["args"] | {
            name: _filled(old["args"].get(name), new) for name, new in given.items()
        }
    return old | changes


def _filled(old: object, new: object) -> object:
    """An object that waits for some of its fields keeps the others."""
    if not (isinstance(old, dict) and isinstance(new, dict) and _fills_fields(old, new)):
        return new
    return old | {key: _filled(old.get(key), value) for key, value in new.items()}


def _fills_fields(old: object, new: object) -> bool:
    both_objects = all(isinstance(value, dict) and not form_of(value) for value in (old, new))
    return both_objects and has_form(parse(old), "ask")


def _carry_over(step: _Call, now: _RawStep, facts: BindingFacts) -> None:
    was, args = step_document(step), now["args"] if isinstance(now["args"], dict) else {}
    for question in step.questions if isinstance(step, PendingActionStep) else ():
        if question.suggested is not None:
            facts.suggested[step.id, *question.path] = question.suggested
    for name, source in step.sources.items():
        if name not in was["args"]:
            continue
        if canonical(args.get(name)) == canonical(was["args"][name]):
            facts.known_sources[step.id, "args", name] = source
            if now.get("for_each") == was.get("for_each"):
                facts.unchanged.add((step.id, name))
            if name in step.origins:
                facts.origins[step.id, name] = list(step.origins[name])
        elif not has_form(parse(was["args"][name]), "ask"):
            facts.replaced[step.id, name] = was["args"][name], source
            _carry_items(step.id, name, was["args"][name], args.get(name), source, facts)
    if step.items_source and step.items_source not in GUESSED and now.get("for_each") == was.get("for_each"):
        facts.known_sources[step.id, "for_each"] = step.items_source


def _carry_marks(step: _Call, now: _RawStep, facts: BindingFacts) -> None:
    """A label stays only with the value that it names. A value stays hidden until a person replaces it."""
    facts.hidden |= {
        (step.id, name)
        for name in step.hidden
        if facts.known_sources.get((step.id, "args", name)) is not Source.USER
    }
    for name, label in step.labels.items():
        with suppress(Unresolvable):
            old, new = (locate(args, tuple(name.split(".")), "")[0] for args in (step.args, now["args"]))
            if canonical(old) == canonical(new):
                facts.labels.setdefault(step.id, {})[name] = label


def _carry_items(
    step_id: str, name: str, old: object, new: object, source: Source, facts: BindingFacts
) -> None:
    """A list that grows keeps the source of the items that it had."""
    if isinstance(old, list) and isinstance(new, list):
        had = set(map(canonical, old))
        facts.known_sources |= {
            (step_id, "args", name, at): source for at, item in enumerate(new) if canonical(item) in had
        }


def edit(
    previous: Plan,
    values: Mapping[str, object],
    drop: Iterable[str],
    tools: Mapping[str, Tool],
    facts: BindingFacts,
) -> Document:
    """The document after a person's own changes, which count as the user's words.

    A key is a name such as "quantity", or "s2.quantity" where several steps have that name.
    """
    if previous.errors:
        raise UsageError("An ERROR plan cannot be revised. Plan the request again.")
    facts.revised = previous
    questions = {(question.step_id, question.path): question for question in previous.pending_params}
    dropped = {drop} if isinstance(drop, str) else set(drop)
    if unknown := dropped - {step.id for step in previous.calls}:
        raise UsageError(
            f"There is no step {min(unknown)!r}. The steps are: {', '.join(s.id for s in previous.calls)}."
        )
    kept = {step.id: step for step in previous.calls if step.id not in dropped}
    documents = {step_id: step_document(step) for step_id, step in kept.items()}
    answered: list[Path] = []
    for key, value in values.items():
        step_id, path = _place_of(key, kept, tools)
        try:
            asked = questions.get((step_id, path))
            data = escape(chosen(asked, copied(value)) if asked else copied(value))
            answered += [(step_id, *place) for place in _put_answer(documents[step_id], path, data)]
        except (ValueError, RecursionError) as error:
            raise UsageError(f"The value for {key!r} has no JSON form that is exact: {error}.") from None
        except (LookupError, TypeError):
            raise UsageError(
                f"{key!r} is inside an argument that is replaced too. Give one of the two."
            ) from None
    for step_id, step in kept.items():
        # The values around an answer were checked before. Record their sources as they were without it.
        _carry_over(step, step_document(step), facts)
        _carry_over(step, documents[step_id], facts)
        # Inferred items need no new check either, as an edit cannot make another argument use them.
        if step.items_source:
            facts.known_sources[step_id, "for_each"] = step.items_source
    facts.known_sources |= dict.fromkeys(answered, Source.USER)
    for step_id, step in kept.items():
        _carry_marks(step, documents[step_id], facts)
    return Document(list(documents.values()), previous.message if documents else "")


def _put_answer(document: _RawStep, path: Path, data: object) -> list[Path]:
    """Write an answer, and give the places written. An object that waits for fields keeps the others."""
    holder: Any = document
    for part in path[:-1]:
        holder = holder[part]
    if isinstance(holder, dict) and isinstance(data, dict) and _fills_fields(holder.get(path[-1]), data):
        return [at for key, value in data.items() for at in _put_answer(document, (*path, key), value)]
    holder[path[-1]] = data
    return [path]


def _place_of(key: str, steps: Mapping[str, _Call], tools: Mapping[str, Tool]) -> tuple[str, Path]:
    questions: list[PendingParam] = [
        q for s in steps.values() if isinstance(s, PendingActionStep) for q in s.questions
    ]
    places = [(q.step_id, q.path) for q in questions if key in (q.name, f"{q.step_id}.{q.name}")]
    step_id, _, name = key.partition(".")
    if not places and name and step_id in steps:
        places = [(step_id, ("args", name))]
    places = places or [
        (s.id, ("args", key)) for s in steps.values() if s.action in tools and key in tools[s.action].params
    ]
    if len(places) == 1:
        return places[0]
    if places:
        raise UsageError(
            f"Several steps take {key!r}. Say which: {' or '.join(f'{s}.{key}' for s, _ in places)}."
        )
    waiting = ", ".join(f"{q.step_id}.{q.name}" for q in questions) or "nothing"
    raise UsageError(f"The plan has no value named {key!r}. It waits for: {waiting}.")
