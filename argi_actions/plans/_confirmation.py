"""A plan for a customer: each call with its real values, or in the app's own words."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from argi_actions._text import printable
from argi_actions.errors import UsageError
from argi_actions.language._text import Phrase, join, number_text, translate
from argi_actions.plans._conditions import Condition
from argi_actions.plans._forms import Unresolvable, locate
from argi_actions.plans._steps import CallStep, PendingActionStep, dotted, labels_of_call, only_asks, trees_of
from argi_actions.plans._tree import (
    Constant,
    Join,
    Reference,
    Source,
    Tree,
    holes,
    joined,
    parse,
    rewrite,
    unwrapped,
)
from argi_actions.plans._wording import Wording
from argi_actions.tools._callback import Callback
from argi_actions.tools._coerce import Path
from argi_actions.tools._context import ActionContext
from argi_actions.tools._runtime import report_crash
from argi_actions.tools._summary import fill
from argi_actions.tools._tool import Tool

_DOUBTS = {
    Source.INFERRED: Phrase("confirmation.inferred", "{value} [inferred]"),
    Source.UNTRUSTED: Phrase("confirmation.untrusted", "{value} [from an untrusted source]"),
    Source.FILE: Phrase("confirmation.file", "{value} [read from a file]"),
}


def confirmation(steps: Sequence[CallStep], locale: str | None) -> str:
    """One line for each call. Where there are several steps, each line has its step's number."""
    steps = [step for step in steps if not only_asks(step)]
    if len(steps) == 1:
        return describe(steps[0], locale)
    numbers = {step.id: number for number, step in enumerate(steps, 1)}
    lines = ((step.id, line) for step in steps for line in describe(step, locale, numbers).split("\n"))
    return "\n".join(f"{numbers[step_id]}. {line}" for step_id, line in lines)


def describe(step: CallStep, locale: str | None = None, numbers: Mapping[str, int] | None = None) -> str:
    """One line for each call that a step makes. A summary cannot hide a condition or a doubtful value."""
    calls = _calls_of(step)
    summaries = step.summary.split("\n") if step.summary else []
    lines = []
    for at, call in enumerate(calls):
        wording = Wording(_with_labels_of_item(step, at, call), locale, True, numbers or {})
        summary = summaries[at] if len(summaries) == len(calls) else None
        values = translate(join(_values(call.args, step, wording, only_doubts=bool(summary)), ", "), locale)
        if summary:
            line = f"{summary} ({values})" if values else summary
        else:
            name = _in_words(step.action)
            line = name[:1].upper() + name[1:] + (f": {values}" if values else "")
        each = None if call.items is None else wording.for_each(call.items)
        parts = [line, each, wording.condition(call.when) if call.when else None]
        lines.append(printable(translate(join(parts, "; "), locale)))
    return "\n".join(lines)


def _with_labels_of_item(step: CallStep, index: int, call: "_Call") -> CallStep:
    is_item = step.labels and step.for_each is not None and call.items is None
    return dataclasses.replace(step, labels=labels_of_call(step, index)) if is_item else step


def _in_words(name: str) -> str:
    return name.replace("_", " ")


def _values(
    args: Mapping[str, Tree], step: CallStep, wording: Wording, *, only_doubts: bool
) -> Iterator[str]:
    for name, tree in args.items():
        source = step.sources.get(name)
        shown = f"{_in_words(name)} {wording.value(tree, (name,))}"
        if source is not None and source in _DOUBTS:
            yield _DOUBTS[source](value=shown)
        elif not only_doubts and not (source is Source.DEFAULT and tree is None):
            yield shown


@dataclasses.dataclass(frozen=True, slots=True)
class _Call:
    """One call, with plain data wherever a value is known. `items` is a `for_each` that is not known yet."""

    args: dict[str, Tree]
    when: Condition | None
    items: Tree = None


def _calls_of(step: CallStep) -> list[_Call]:
    """A `for_each` over a list that is written out gives one call for each item."""
    trees = trees_of(step)
    args = {n: parse(v) for n, v in step.draft.items()} if isinstance(step, PendingActionStep) else trees.args
    items = trees.for_each.data if isinstance(trees.for_each, Constant) else None
    if isinstance(items, list) and items and "for_each" not in step.hidden:
        with suppress(Unresolvable):
            return [_for_item(args, trees.when, item) for item in items]
    return [
        _Call({name: rewrite(tree, unwrapped) for name, tree in args.items()}, trees.when, trees.for_each)
    ]


def _for_item(args: Mapping[str, Tree], when: Condition | None, item: object) -> _Call:
    def filled(node: Tree, _: Path) -> Tree:
        if isinstance(node, Reference) and node.form == "from_item":
            return locate(item, node.keys, "The item")[0]
        return joined(node.parts) if isinstance(node, Join) and not holes(node) else unwrapped(node)

    if when:
        when = dataclasses.replace(
            when, sides={key: rewrite(side, filled) for key, side in when.sides.items()}
        )
    return _Call({name: rewrite(tree, filled) for name, tree in args.items()}, when)


def summary_of(step: CallStep, tool: Tool, context: ActionContext) -> str | None:
    """The app's wording of each call, one to a line. None where it cannot be made, so the library words the call."""
    own, lines = tool._own_wording, []
    for at, call in enumerate(_calls_of(step)):
        if isinstance(own, Callback):
            line = _from_callback(own, call, tool, context)
        else:
            wording = Wording(_with_labels_of_item(step, at, call), context.locale, True)
            line = _from_template(translate(own or "", context.locale), call, wording)
        if not line:
            return None
        lines.append(printable(line))
    return "\n".join(lines)


def _from_callback(callback: Callback, call: _Call, tool: Tool, context: ActionContext) -> str | None:
    needed = [call.args.get(name) for name in (call.args if callback.takes_all else callback.arguments)]
    if holes(needed) or not callback.can_run(context):
        return None
    try:
        known = {name: value for name, value in call.args.items() if not holes(value)}
        line = callback.prepare(tool._with_defaults(tool.typed_args(known)), context)()
    except Exception as error:
        report_crash(f"The summary of {tool.name}", error, context)
        return None
    if line is not None and not isinstance(line, str):
        raise UsageError(f"The summary of {tool.name!r} must give text or None, not {type(line).__name__}.")
    return line


def _from_template(template: str, call: _Call, wording: Wording) -> str | None:
    def show(field: str, spec: str) -> str:
        value, path = locate(call.args, tuple(field.split(".")), "The call")
        if spec == "label":
            label = wording.step.labels.get(dotted(path)) if wording.step else None
            if label:
                return label
        elif spec and (amount := _amount(value, spec)):
            return translate(amount, wording.locale)
        return (
            wording.single(value, value, path) if isinstance(value, str) else wording.unlabelled(value, path)
        )

    try:
        return fill(template, show)
    except Unresolvable:
        return None


def _amount(value: object, spec: str) -> str | None:
    """A number as money, or with at least the decimal places that `spec` asks for. None for any other value."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    if not number.is_finite() or abs(number.adjusted()) > 60:
        return None
    if spec.isalpha():
        return number_text(number, currency=spec)
    padded = Decimal(format(number, spec.lstrip(",")))
    shown = padded if padded == number else number
    return number_text(shown, format(shown, ",f" if "," in spec else "f"))
