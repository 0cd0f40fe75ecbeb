"""How much of a cap a call uses, and which calls are known before a run starts."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from argi_actions._json import to_data
from argi_actions._sync import call_app
from argi_actions.errors import ActionFailed, UsageError
from argi_actions.execution._entries import Arguments
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._status import Refused
from argi_actions.language._text import Phrase
from argi_actions.plans._forms import Unresolvable
from argi_actions.plans._steps import CallStep, trees_of
from argi_actions.plans._tree import evaluate, steps_used
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._periods import ZERO, as_amount, total
from argi_actions.tools._policy import _NotKnownYet, _PartlyKnown
from argi_actions.tools._runtime import report_crash
from argi_actions.tools._schema import Schema, branches

#: `what(tool, args, context)`, sync or async, gives the call's amount, or None if the cap does not count it.
AmountOf = Callable[[Tool, Mapping[str, Any], ActionContext], object]

_NO_AMOUNT = Phrase("cap.no_amount", "The cap on {cap} needs an amount of 0 or more, and {action} has none.")
_NOT_MEASURED = Phrase("cap.not_measured", "The cap on {cap} could not be checked, so {action} was not run.")


@dataclass(frozen=True, slots=True)
class Call:
    """A call to measure. `unknown` names the arguments that wait for a result."""

    id: str
    tool: Tool
    args: Arguments
    unknown: Collection[str] = ()

    def values(self) -> dict[str, Any]:
        """The known arguments as the function will get them. An invalid one is None."""
        values = {}
        for name, given in self.args.items():
            if (parameter := self.tool.parameter(name)) and (given is not None or parameter.nullable):
                values[name] = parameter.check(given, computed=True).value
        return {k: v for k, v in self.tool._with_defaults(values).items() if k not in self.unknown}


def require_function_shape(what: AmountOf) -> None:
    try:
        inspect.signature(what, follow_wrapped=False).bind("tool", "args", "context")
    except (TypeError, ValueError):
        raise UsageError(
            "A cap's function takes (tool, args, context), and gives the call's amount or None."
        ) from None


class Measure:
    """A cap's `what`, checked against the executor's actions."""

    def __init__(self, name: str, what: Sequence[str] | AmountOf, tools: Mapping[str, Tool]) -> None:
        self._name = name
        self._function = what if callable(what) else None
        #: By action: the paths to sum. The empty path counts the call.
        self._paths: dict[str, list[list[str]]] = {}
        for each in () if callable(what) else what:
            action, path = _read_path(each, tools)
            self._paths.setdefault(action, []).append(path)

    def names(self, action: str) -> bool:
        return action in self._paths

    def covers(self, action: str) -> bool:
        return self._function is not None or self.names(action)

    async def amount(self, call: Call, context: ActionContext) -> Decimal:
        """As much of the call's amount as is known. Raises `Refused` if it has no valid one."""
        if not self.covers(call.tool.name):
            return ZERO
        values = call.values()
        if self._function:
            given = await self._ask(self._function, call, values, context)
            found = [] if given is None else [given]
        else:
            paths = (path for path in self._paths[call.tool.name] if not path or path[0] not in call.unknown)
            found = [each for path in paths for each in (_values_at(values, path) if path else [1])]
        amounts = [amount for each in found if (amount := as_amount(each)) is not None]
        if len(amounts) < len(found):
            raise Refused(_NO_AMOUNT(cap=self._name, action=call.tool.name))
        return total(amounts)

    async def _ask(
        self, function: AmountOf, call: Call, values: dict[str, Any], context: ActionContext
    ) -> object:
        args = _PartlyKnown(values) if call.unknown else values
        try:
            return await call_app(function, call.tool, args, context)
        except _NotKnownYet:
            return None
        except ActionFailed as objection:
            raise Refused(call.tool._masker(call.args).text(str(objection))) from None
        except Exception as error:
            report_crash(f"The cap on {self._name}", error, context, call.tool._masker(call.args))
            raise Refused(_NOT_MEASURED(cap=self._name, action=call.tool.name)) from None


def _values_at(value: object, path: Sequence[str]) -> Iterator[object]:
    """The values at the end of a path, through every item of each list. A missing one is None."""
    if not isinstance(value, int | float | Decimal | str | dict | list | None):
        value = to_data(value)
    if isinstance(value, list):
        for item in value:
            yield from _values_at(item, path)
    elif not path:
        yield value
    else:
        yield from _values_at(value.get(path[0]), path[1:]) if isinstance(value, dict) else [None]


def _read_path(what: str, tools: Mapping[str, Tool]) -> tuple[str, list[str]]:
    """The action that `what` names, and the path to a number in its arguments."""
    # An action's own name may have dots.
    action = max((name for name in tools if f"{what}.".startswith(f"{name}.")), key=len, default=None)
    if action is None:
        known = ", ".join(sorted(tools)[:20]) or "none"
        raise UsageError(f"The cap {what!r} names no action of this executor. Its actions: {known}.")
    path = what.removeprefix(action).split(".")[1:]
    definitions = tools[action].parameters.get("$defs", {})
    shapes = [tools[action].parameters]
    for key in path:
        fields = [shape.get("properties", {}) for shape in shapes]
        if not any(key in each for each in fields):
            known = ", ".join(name for each in fields for name in each) or "none"
            raise UsageError(f"The cap {what!r} names {key!r}, which {action} lacks. There it has: {known}.")
        shapes = [shape for each in fields if key in each for shape in _shapes(each[key], definitions)]
    if path and not any(map(_may_be_a_number, shapes)):
        raise UsageError(
            f"The cap {what!r} names an argument that is not a number. "
            f"To count calls, use Cap({action!r}, ...). To work an amount out, give a function."
        )
    return action, path


def _shapes(schema: object, definitions: Mapping[str, Any], depth: int = 0) -> Iterator[Schema]:
    """The forms that a value may take. A list stands for its items."""
    for shape in branches(schema, definitions):
        if shape.get("type") != "array":
            yield shape
        elif depth < 5:
            yield from _shapes(shape.get("items", {}), definitions, depth + 1)


def _may_be_a_number(shape: Schema) -> bool:
    kinds = shape.get("type", "number")
    return "number" in kinds or "integer" in kinds or shape.get("format") == "decimal"


def certain_calls(ledger: Ledger, tools: Mapping[str, Tool]) -> Iterator[Call]:
    """The calls that a run which has not started will make, unless it stops.

    A call that a result may skip is left out, since two branches of one condition never both run.
    """
    may_be_skipped: set[str] = set()
    for step in ledger.calls.values():
        trees = trees_of(step)
        if (trees.when and steps_used(trees.when.sides)) or not may_be_skipped.isdisjoint(step.depends_on):
            may_be_skipped.add(step.id)
        elif not steps_used(trees.for_each):
            with suppress(Unresolvable):  # The step will fail when it is due.
                yield from _calls_of(ledger, step, tools[step.action])
            may_be_skipped.update([step.id] if trees.when else [])


def _calls_of(ledger: Ledger, step: CallStep, tool: Tool) -> Iterator[Call]:
    trees = trees_of(step)
    each: dict[str, object] = {step.id: None}
    if step.for_each is not None:
        items = evaluate(trees.for_each, ledger.result_of)
        each = {f"{step.id}[{n}]": item for n, item in enumerate(items if isinstance(items, list) else [])}
    unknown = {name for name, tree in trees.args.items() if steps_used(tree)}
    for call_id, item in each.items():
        if (edited := ledger.step(call_id).edited_args) is not None:
            yield Call(call_id, tool, edited)
        elif not trees.when or trees.when.holds(ledger.result_of, item):
            known = ((name, tree) for name, tree in trees.args.items() if name not in unknown)
            args = {name: evaluate(tree, ledger.result_of, item) for name, tree in known}
            yield Call(call_id, tool, args, unknown)
