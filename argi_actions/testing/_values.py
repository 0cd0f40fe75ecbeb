"""Whether a value in a plan is the one that a test expects."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from argi_actions._json import to_data
from argi_actions._text import printable, quoted
from argi_actions.errors import UsageError
from argi_actions.tools._parameter import Parameter
from argi_actions.tools._problems import describe_problem

_MATCHERS = {"one_of": (list, "a list"), "contains": (str | int, "text"), "any": (bool, "true")}
_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
# "007" is a code, and not seven.
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][+-]?\d{1,3})?")


def expected_value(value: Any) -> Any:
    """A value in a plan's terms. One with no JSON form, such as `mock.ANY`, is kept for its `==`."""
    if isinstance(value, Mapping):
        for name, (kind, noun) in _MATCHERS.items():
            if value.keys() == {name} and (not isinstance(value[name], kind) or value[name] is False):
                raise UsageError(f"{name} takes {noun}, not {quoted(value[name])}.")
        if value.keys() == {"literal"}:
            return dict(value)
        return {str(key): expected_value(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [expected_value(member) for member in value]
    if isinstance(value, Decimal):
        return value
    try:
        return to_data(value)
    except ValueError:
        return value


def matches(wanted: Any, found: Any, parameter: Parameter | None = None) -> bool:
    """`found` is None where the plan has no value. A `parameter` also equates two spellings of one value."""
    if isinstance(wanted, dict) and len(wanted) == 1:
        match wanted:
            case {"one_of": options}:
                return any(matches(option, found, parameter) for option in options)
            case {"contains": part}:
                return isinstance(found, str) and _as_read(str(part)).casefold() in _as_read(found).casefold()
            case {"any": _}:
                return found is not None
            case {"literal": data}:
                return bool(found in (wanted, data))
    return _same_data(wanted, found) or (parameter is not None and _same_once_read(wanted, found, parameter))


def why_impossible(wanted: Any, parameter: Parameter) -> str | None:
    """Why no plan can hold this single value, such as 31/01/2026 for a date."""
    if not isinstance(wanted, str | int | float):
        return None
    readings = [wanted, str(wanted), _TRUTH.get(str(wanted).lower(), wanted)]
    problems = [parameter.check(reading).problems for reading in readings]
    if not all(problems):
        return None
    is_a_date = '"format": "date' in quoted(parameter.schema, None)
    hint = ". Write a date as 2026-01-31." if is_a_date else ""
    return describe_problem(parameter.name, problems[0][0]) + hint


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{printable(key)}: {shown(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return quoted(value, None) if isinstance(value, str | int | float | None) else printable(str(value))


def _as_read(text: str) -> str:
    """Without the differences that nobody can see: how an accent is stored, and the kind of space."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _same_data(wanted: Any, found: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(
            matches(wanted.get(key), found.get(key)) for key in wanted.keys() | found.keys()
        )
    if isinstance(wanted, list):
        return isinstance(found, list) and len(wanted) == len(found) and all(map(matches, wanted, found))
    if not isinstance(wanted, str | int | float | Decimal):
        return bool(wanted == found)
    if isinstance(wanted, str) and isinstance(found, str):
        return _as_read(wanted) == _as_read(found)
    if isinstance(found, bool):
        return _TRUTH.get(str(wanted).lower()) is found
    # A plan holds a Decimal as text, and a case file may hold 19.50 as text.
    sides = [str(wanted), str(found)]
    return all(map(_NUMBER.fullmatch, sides)) and Decimal(sides[0]) == Decimal(sides[1])


def _same_once_read(wanted: Any, found: Any, parameter: Parameter) -> bool:
    try:
        one, other = parameter.check(to_data(wanted)), parameter.check(to_data(found))
        # Python takes true for 1, so `==` is trusted only where a type has made something of the JSON.
        return (
            not one.problems
            and not other.problems
            and (
                _same_data(one.data, other.data) or (one.value != one.data and bool(one.value == other.value))
            )
        )
    except ValueError:
        return False
