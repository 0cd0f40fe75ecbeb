"""The sensitive values of a plan: which they are, and which arguments repeat them."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from argi_actions.plans._forms import form_of
from argi_actions.plans._steps import MASK, CallStep, PendingActionStep, Step, parent_id
from argi_actions.tools._masking import NOTHING_TO_MASK, Masker, texts_in


def literals(value: object) -> Iterator[str]:
    """The values that are written in an argument. A reference or a question is not one."""
    form = form_of(value)
    if isinstance(value, Mapping) and form in (None, "join"):
        yield from literals(list(value.values()))
    elif isinstance(value, list | tuple):
        yield from (text for member in value for text in literals(member))
    elif form in (None, "literal"):
        yield from texts_in(value)


def holds_a_mask(value: object) -> bool:
    return any(MASK in text for text in literals(value))


def _values_of(step: CallStep) -> Iterator[str]:
    args = step.draft if isinstance(step, PendingActionStep) else step.args
    for name in step.sensitive:
        yield from literals(args.get(name, step.for_each if name == "for_each" else None))


def masker_for(steps: Sequence[Step], calls: Iterable[tuple[str, Mapping[str, Any] | None]] = ()) -> Masker:
    """Masks the steps' sensitive values. `calls` gives step ids with the arguments that they have had in a run."""
    marked = {step.id: step for step in steps if isinstance(step, CallStep) and step.sensitive}
    if not marked:
        return NOTHING_TO_MASK
    values: list[object] = [text for step in marked.values() for text in _values_of(step)]
    for step_id, args in calls:
        if args and (step := marked.get(parent_id(step_id))):
            values += (args.get(name) for name in step.sensitive)
    return Masker(values)


def with_copies_marked(steps: list[Step]) -> list[Step]:
    """An argument that repeats a sensitive value, such as the text of a message, is sensitive too."""
    if not (masker := masker_for(steps)):
        return steps
    masker = Masker(masker.values, shortest=6)  # A shorter one may be equal by chance.

    def marked(step: CallStep) -> Any:
        parts = {**step.args, "for_each": step.for_each, "when": step.when}
        copies = [n for n, part in parts.items() if any(masker.text(t) != t for t in literals(part))]
        if set(copies) <= set(step.sensitive):
            return step
        sensitive, hidden = (tuple(sorted({*names, *copies})) for names in (step.sensitive, step.hidden))
        return dataclasses.replace(step, sensitive=sensitive, hidden=hidden, summary=None)

    return [marked(step) if isinstance(step, CallStep) else step for step in steps]
