"""Operators and text formatting on known values. Each refuses a large result before it is made."""

import ast
import datetime
import decimal
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from argi_actions.programs._errors import ProgramError, suggestion, too_large
from argi_actions.programs._values import MOST_DIGITS, TOO_MANY_DIGITS, Meter, Value, kind_of

#: Sums and products are exact, or they fail. Only a quotient or a root is cut, at 28 digits.
EXACT = decimal.Context(prec=2 * MOST_DIGITS, rounding=decimal.ROUND_HALF_EVEN)
QUOTIENT = decimal.Context(prec=28, rounding=decimal.ROUND_HALF_EVEN)

_ARITHMETIC: dict[type[ast.operator], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
}
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_DATE_FIELDS = ("year", "month", "day", "hour", "minute", "second", "days", "seconds")
_MOMENTS = datetime.date | datetime.timedelta
_LONGEST_FORMAT = 100
_STEPS_OF_A_POWER = 200


def calculate(meter: Meter, op: ast.operator, left: Value, right: Value) -> Value:
    a, b, marks = left.data, right.data, left.marks | right.marks
    sign, apply = _ARITHMETIC[type(op)]
    if isinstance(a, int | Decimal) and isinstance(b, int | Decimal):
        meter.spend(_STEPS_OF_A_POWER if sign == "**" else 0)
        return meter.made(_arithmetic(sign, apply, a, b), marks)
    if sign == "+" and isinstance(a, list | tuple) and type(a) is type(b):
        joined = meter.sequence([*meter.items(left), *meter.items(right)], type(a))
        joined.marks |= left.influence | right.influence
        return joined
    if sign == "+" and isinstance(a, str) and isinstance(b, str):
        return meter.made(a + b, marks)
    if sign == "*" and isinstance(a, int) and isinstance(b, str | list | tuple):
        return calculate(meter, op, right, left)
    if sign == "*" and isinstance(a, str | list | tuple) and isinstance(b, int):
        times = max(b, 0) if a else 0
        meter.allow((meter.size_of(left) - 1) * times)
        if isinstance(a, str):
            return meter.made(a * times, marks)
        meter.spend(len(a) * times // 4)
        return meter.sequence(meter.items(left) * times, type(a)).marked(right.influence)
    if isinstance(a, _MOMENTS) or isinstance(b, _MOMENTS):
        try:
            result = apply(*_comparable(a, b))
            return meter.made(Decimal(repr(result)) if isinstance(result, float) else result, marks)
        except TypeError:
            pass
    raise ProgramError(
        f"{sign} cannot take {kind_of(a)} and {kind_of(b)}. Make text with an f-string, and a number with float(...)."
    )


def _arithmetic(sign: str, apply: Callable[[Any, Any], Any], a: Any, b: Any) -> object:
    if (sign in ("/", "//", "%") and not b) or (sign == "**" and not a and b < 0):
        raise ProgramError("this divides by zero. Test the divisor first.")
    if sign == "**":
        if abs(b) > 10 * MOST_DIGITS:
            raise too_large(TOO_MANY_DIGITS)
        if b < 0 or b != int(b):
            return QUOTIENT.power(Decimal(a), Decimal(b))
        if not b:
            return 1
    if sign == "/":
        return QUOTIENT.divide(Decimal(a), Decimal(b))
    if sign in ("//", "%") and Decimal in (type(a), type(b)):
        # A Decimal rounds towards zero here, where an int and a float round down.
        whole, rest = divmod(Decimal(a), Decimal(b))
        if rest and (rest < 0) != (b < 0):
            whole, rest = whole - 1, rest + b
        return whole if sign == "//" else rest
    return apply(a, b)


def _comparable(a: Any, b: Any) -> tuple[Any, Any]:
    """A date beside text or a time of day, both as the same kind."""
    if isinstance(b, datetime.date) and isinstance(a, str):
        return _comparable(b, a)[::-1]
    if isinstance(a, datetime.date) and isinstance(b, str):
        try:
            b = (datetime.date if len(b) <= 10 else datetime.datetime).fromisoformat(b)
        except ValueError:
            return a, b
    if isinstance(a, datetime.datetime) and isinstance(b, datetime.datetime):
        return a.replace(tzinfo=a.tzinfo or b.tzinfo), b.replace(tzinfo=b.tzinfo or a.tzinfo)
    if isinstance(a, datetime.date) and isinstance(b, datetime.date):
        return datetime.date(a.year, a.month, a.day), datetime.date(b.year, b.month, b.day)
    return a, b


def compare(meter: Meter, op: ast.cmpop, left: Value, right: Value) -> bool:
    a, b = left.data, right.data
    if isinstance(op, ast.Is | ast.IsNot):
        if not any(side is None or isinstance(side, bool) for side in (a, b)):
            raise ProgramError("`is` takes only None, True or False. Use == instead.")
        return (a is b) == isinstance(op, ast.Is)
    try:
        if isinstance(op, ast.In | ast.NotIn):
            meter.read(left, *([] if isinstance(b, dict) else [right]))
            if isinstance(a, datetime.date) and isinstance(b, list | tuple):
                meter.spend(len(b))
                return any(operator.eq(*_comparable(a, item)) for item in b) == isinstance(op, ast.In)
            return (a in b) == isinstance(op, ast.In)
        meter.read(left, right)
        if isinstance(a, datetime.date) or isinstance(b, datetime.date):
            a, b = _comparable(a, b)
        if isinstance(op, ast.Eq | ast.NotEq):
            return bool(a == b) == isinstance(op, ast.Eq)
        return bool(_ORDER[type(op)](a, b))
    except TypeError:
        raise ProgramError(
            f"{kind_of(a)} and {kind_of(b)} cannot be compared like this. Convert one, or test for None first."
        ) from None


def member(holder: Value, key: Value) -> Value:
    """`holder[key]`."""
    data, wanted = holder.data, key.data
    if isinstance(data, dict):
        if isinstance(wanted, list | dict):
            raise ProgramError("a key must be text or a number.")
        # JSON has turned a result's number keys into text.
        if holder.parts is None and type(wanted) is int:
            wanted = str(wanted)
        if wanted not in data:
            hint = (
                "" if holder.influence or key.influence else f" ({suggestion(str(wanted), map(str, data))})"
            )
            raise ProgramError(
                f"there is no field {key.shown()}{hint}. Use .get(...) where one may be absent."
            )
    elif not isinstance(data, list | tuple | str) or not isinstance(wanted, int):
        raise ProgramError(f"{kind_of(data)} has nothing at {key.shown()}. {_how_to_read(data)}")
    elif not -len(data) <= wanted < len(data):
        count = "" if holder.influence else f", as there are {len(data)} items"
        raise ProgramError(f"there is nothing at position {key.shown()}{count}. Filter, and take one(...).")
    # Text that is put together from single characters is the model's own.
    return holder.at(wanted).marked(key.marks if isinstance(data, str) else key.influence)


def attribute(holder: Value, name: str) -> Value:
    """`holder.name`."""
    data = holder.data
    if isinstance(data, dict):
        return holder.at(name) if name in data else member(holder, Value(name))
    if isinstance(data, _MOMENTS) and name in _DATE_FIELDS and hasattr(data, name):
        return Value(getattr(data, name), holder.marks)
    raise ProgramError(f"{kind_of(data)} has no field {name}. {_how_to_read(data)}")


def _how_to_read(data: object) -> str:
    if isinstance(data, list | tuple):
        return "Loop over it, or take one(...) of it."
    return "Test the value with `if` first." if data is None else "Use the value itself."


def as_text(meter: Meter, value: Value, spec: str = "", conversion: int = -1) -> str:
    """What `str` or an f-string makes of a value."""
    data = value.data
    meter.allow(meter.size_of(value))
    if isinstance(data, list | tuple | dict) or conversion in (ord("r"), ord("a")):
        meter.spend(meter.size_of(value) // 4)
        data = _written(data, ascii if conversion == ord("a") else repr)
    elif conversion == ord("s") or not spec:
        data = format(data, "f") if isinstance(data, Decimal) else str(data)
    if not spec:
        return str(data)
    check_format(spec)
    try:
        return format(data, spec)
    except (ValueError, TypeError):
        raise ProgramError(f"this format does not suit {kind_of(data)}. For money, use :.2f.") from None


def check_format(spec: str) -> None:
    if len(spec) > _LONGEST_FORMAT or any(int(digits) > 999 for digits in re.findall(r"\d+", spec)):
        raise too_large("a format's width and precision may be at most 999.")


def _written(data: Any, quote: Callable[[object], str]) -> str:
    if isinstance(data, dict):
        return "{" + ", ".join(f"{_written(k, quote)}: {_written(v, quote)}" for k, v in data.items()) + "}"
    if isinstance(data, list | tuple):
        inner = ", ".join(_written(item, quote) for item in data)
        return f"[{inner}]" if isinstance(data, list) else f"({inner}{',' * (len(data) == 1)})"
    return quote(data) if isinstance(data, str) else str(data)
