"""The functions and methods that a program may call on known values. A name that is not here does not exist."""

import ast
import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from argi_actions.programs._errors import NotFound, ProgramError, suggestion, too_large
from argi_actions.programs._operations import as_text, calculate, check_format, member
from argi_actions.programs._values import (
    MOST_DIGITS,
    NO_MARKS,
    TOO_MANY_DIGITS,
    Meter,
    Value,
    kind_of,
    marks_of,
)

Key = Callable[[list[Value]], list[Value]]

_TEXT_METHODS = (
    *(
        "lower",
        "upper",
        "casefold",
        "title",
        "capitalize",
        "strip",
        "lstrip",
        "rstrip",
        "split",
        "splitlines",
    ),
    *("startswith", "endswith", "removeprefix", "removesuffix", "replace", "join", "count", "find"),
    *("isdigit", "isalpha"),
)
METHODS: dict[type, tuple[str, ...]] = {
    str: _TEXT_METHODS,
    dict: ("get", "keys", "values", "items"),
    list: ("count", "index"),
    tuple: ("count", "index"),
    datetime.date: ("isoformat", "weekday", "isoweekday", "strftime"),
    datetime.datetime: ("isoformat", "weekday", "isoweekday", "strftime", "date"),
    datetime.timedelta: ("total_seconds",),
}
_LONGEST_STRIPPED = 200


def call_method(meter: Meter, holder: Value, name: str, args: list[Value]) -> Value:
    data, given = holder.data, [arg.data for arg in args]
    if name not in (methods := METHODS.get(type(data), ())):
        raise ProgramError(f"{kind_of(data)} has no method {name} ({suggestion(name, methods)}).")
    if isinstance(data, dict):
        return _mapping_method(meter, holder, name, *args)
    meter.read(holder, *args)
    if name == "replace" and len(given) > 1:
        meter.allow(len(data) + data.count(given[0]) * len(given[1]))
    elif name == "join" and args:
        meter.allow(meter.size_of(args[0]) + len(data) * len(given[0]))
    elif name == "strftime" and args:
        check_format(given[0])
    elif name.endswith("strip") and args and len(given[0] or "") > _LONGEST_STRIPPED:
        raise too_large(f"{name} takes at most {_LONGEST_STRIPPED} characters.")
    elif name in ("startswith", "endswith", "count", "index") and args and not isinstance(given[0], str):
        meter.spend(meter.size_of(args[0]) // 8)
    result = getattr(data, name)(*given)
    if isinstance(result, list):
        meter.spend(len(result) // 4)
    # What is searched for or cut off does not become part of the result.
    kept = args[name == "replace" :] if name in ("replace", "join") else []
    marks = holder.marks.union(marks_of(kept), *(arg.influence for arg in args))
    return meter.made(Decimal(repr(result)) if isinstance(result, float) else result, marks)


def _mapping_method(meter: Meter, holder: Value, name: str, *args: Value) -> Value:
    if name == "get":
        if len(args) not in (1, 2):
            raise TypeError
        key, default = (*args, Value(None))[:2]
        meter.read(key)
        if (str(key.data) if holder.parts is None and type(key.data) is int else key.data) in holder.data:
            return member(holder, key)
        return default.marked(holder.influence | key.influence)
    if args:
        raise TypeError
    keys = meter.items(holder)
    if name == "items":
        keys = [meter.sequence([key, holder.at(key.data)], tuple) for key in keys]
    found = [holder.at(key.data) for key in keys] if name == "values" else keys
    return meter.sequence(found).marked(holder.influence)


def _sort_keys(meter: Meter, items: list[Value], key: Key | None) -> list[Value]:
    keys = key(items) if key else items
    meter.spend(len(keys))
    meter.read(*keys)
    return keys


def _extreme(choose: Callable[..., int]) -> Callable[..., Value]:
    def extreme(meter: Meter, *args: Value, key: Key | None = None, default: Value | None = None) -> Value:
        items = meter.items(args[0]) if len(args) == 1 else list(args)
        influence = NO_MARKS.union(*(arg.influence for arg in args))
        if not items:
            if default is not None:
                return default.marked(influence)
            for mark in marks_of(args):
                if mark.kind == "unfound":
                    raise NotFound(mark.detail)
            raise ProgramError(
                f"{choose.__name__} got an empty list. Test the list first, or widen its filter."
            )
        keys = _sort_keys(meter, items, key)
        best = choose(range(len(items)), key=lambda at: keys[at].data)
        return items[best].marked(influence.union(*(each.influence for each in keys)))

    return extreme


def _sorted(meter: Meter, values: Value, /, *, key: Key | None = None, reverse: Value | None = None) -> Value:
    items, reverse = meter.items(values), reverse or Value(False)
    keys = _sort_keys(meter, items, key)
    order = sorted(range(len(items)), key=lambda at: keys[at].data, reverse=bool(reverse.data))
    influence = values.influence.union(reverse.influence, *(each.influence for each in keys))
    return meter.sequence([items[at] for at in order]).marked(influence)


def _sum(meter: Meter, values: Value, /, start: Value | None = None) -> Value:
    total = start or Value(0)
    if isinstance(total.data, str):
        raise TypeError
    for item in meter.items(values):
        meter.spend()
        total = calculate(meter, ast.Add(), total, item)
    return total.marked(values.marks)


def _round(meter: Meter, number: Value, /, ndigits: Value | None = None) -> Value:
    if ndigits is None or ndigits.data is None:
        return meter.made(round(number.data), number.marks)
    if abs(ndigits.data) > MOST_DIGITS:
        raise too_large(TOO_MANY_DIGITS)
    return meter.made(round(number.data, ndigits.data), number.marks | ndigits.influence)


def _number(kind: type) -> Callable[[Meter, Value], Value]:
    def convert(meter: Meter, value: Value, /) -> Value:
        if not isinstance(value.data, str | int | Decimal) or meter.size_of(value) > 2 * MOST_DIGITS:
            raise TypeError
        return meter.made(kind(value.data), value.marks)

    return convert


def _plain(function: Callable[..., Any]) -> Callable[..., Value]:
    def call(meter: Meter, /, *args: Value, **options: Value) -> Value:
        given = [*args, *options.values()]
        if function is not len:
            meter.read(*given)
        result = function(*(arg.data for arg in args), **{name: v.data for name, v in options.items()})
        return meter.made(result, marks_of(given))

    return call


def _range(meter: Meter, /, *args: Value) -> Value:
    numbers = range(*(arg.data for arg in args))
    meter.allow(len(numbers[: meter.limits.value_size + 1]))
    meter.spend(len(numbers) // 4)
    return meter.made(list(numbers), marks_of(args))


def _zip(meter: Meter, /, *lists: Value) -> Value:
    rows = zip(*map(meter.items, lists), strict=False)
    influence = NO_MARKS.union(*(each.influence for each in lists))
    return meter.sequence([meter.sequence(list(row), tuple) for row in rows]).marked(influence)


def _enumerate(meter: Meter, values: Value, /, start: Value | None = None) -> Value:
    start = start or Value(0)
    numbers = [Value(n, start.marks) for n, _ in enumerate(meter.items(values), start.data)]
    return _zip(meter, meter.sequence(numbers), values)


def _date(*parts: Any) -> datetime.date:
    if len(parts) == 1:
        return datetime.datetime.fromisoformat(str(parts[0])).date()
    return datetime.date(*parts)


def _timedelta(days: int | Decimal = 0, **more: int | Decimal) -> datetime.timedelta:
    return datetime.timedelta(float(days), **{unit: float(count) for unit, count in more.items()})


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "min": _extreme(min),
    "max": _extreme(max),
    "sorted": _sorted,
    "sum": _sum,
    "round": _round,
    "len": _plain(len),
    "any": _plain(any),
    "all": _plain(all),
    "abs": _plain(abs),
    "bool": _plain(bool),
    "int": _number(int),
    "float": _number(Decimal),
    "str": lambda meter, value, /: meter.made(as_text(meter, value), value.marks),
    "list": lambda meter, values, /: meter.sequence(meter.items(values)).marked(values.influence),
    "range": _range,
    "zip": _zip,
    "enumerate": _enumerate,
    "date": _plain(_date),
    "timedelta": _plain(_timedelta),
}
#: The functions that plan, and do not only compute, with their parameters. Those after the "?" are optional.
PLANNING = {
    "one": "items ? what",
    "pick": "items criterion ?",
    "pick_all": "items criterion ?",
    "ask": "question ?",
    "attempt": "look_up ?",
    "say": "text ?",
    "result": "id ?",
    "today": "?",
    "revise": "?",
}
