"""Stand-ins for values that exist only once the plan runs, and how they are written in a plan document."""

import ast
import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from argi_actions._json import DECODER, SECRET_MASK, to_data
from argi_actions.plans import _flow as flow
from argi_actions.plans._forms import Unresolvable, form_of
from argi_actions.programs._errors import ProgramError
from argi_actions.programs._operations import QUOTIENT
from argi_actions.programs._values import LATER, Meter, Value, marks_of
from argi_actions.tools._coerce import Path
from argi_actions.tools._schema import Schema, own_branches

_TESTS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_TESTS |= {ast.Is: "eq", ast.IsNot: "ne"}
_OPPOSITES = {"eq": "ne", "lt": "ge", "le": "gt", "empty": "not_empty"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_MOST_ALTERNATIVES = 32
_ALLOWS_EMPTY = re.compile(r"''|\"\"|\b(?:may be|can be|or|leave(?: it)?) (?:empty|blank)\b", re.IGNORECASE)
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


class NotKnownYet(ProgramError):
    """The program needs a step's result now."""


@dataclass(frozen=True, eq=False)
class Result:
    """A part of a step's result, or with no `step` of the `for_each` item. `why` says why it is not known now."""

    step: str | None
    schema: Schema
    why: str
    keys: Path = ()


@dataclass(frozen=True, eq=False)
class EachResult:
    """The result of one call of a `for_each` step. Only `all` of them together can be referred to."""

    all: Result


@dataclass(frozen=True, eq=False)
class Text:
    """Text with a stand-in among its parts."""

    parts: list[Value]


@dataclass(frozen=True, eq=False)
class Asked:
    """What `ask` gives. `key` names that call, for storing its answer."""

    question: str
    key: str


@dataclass(frozen=True, eq=False)
class Length:
    """`len` of a result. It can only be compared with zero."""

    of: Value


@dataclass(frozen=True, eq=False)
class Test:
    """A step's condition."""

    value: Value
    test: str
    to: Value | None = None

    def opposite(self) -> "Test":
        if self.test == "true":
            return Test(self.value, "ne", Value(True))
        return replace(self, test=_OPPOSITES[self.test])


StandIn = Result | EachResult | Text | Asked | Length | Test


def stand_ins(value: Value) -> Iterator[Result | Asked]:
    """The results and answers that a value waits for."""
    data, inside = value.data, list[Value]()
    if isinstance(data, Result | Asked):
        yield data
    elif isinstance(data, EachResult):
        raise ProgramError(
            "inside a `for` over a result that is not known until the plan runs, one call cannot use the result "
            "of another. Write results = [call(...) for item in items], and then loop over results."
        )
    elif isinstance(data, Text):
        inside = data.parts
    elif isinstance(data, Length | Test):
        inside = [data.of] if isinstance(data, Length) else [data.value, *filter(None, [data.to])]
    elif value.parts:
        inside = list(value.parts.values() if isinstance(value.parts, dict) else value.parts)
    for part in inside:
        if LATER in part.marks:
            yield from stand_ins(part)


def known(value: Value) -> Value:
    """The value, if all of it is known now."""
    if LATER not in value.marks or (first := next(stand_ins(value), None)) is None:
        return value
    if isinstance(first, Asked):
        raise ProgramError(
            "the answer to ask(...) is not known yet. Only pass it to a call, or put it in text."
        )
    raise NotKnownYet(
        f"this needs a value that is not known until the plan runs: {first.why}. Such a value can only be "
        "passed to a call, put in an f-string, looped over with `for`, or tested by one simple `if`."
    )


def member_type(schema: Schema, key: str | int) -> Schema:
    """Raises `Unresolvable` if the type has no such member."""
    found = flow.schema_at(schema, (key,), "the result") if schema else {}
    # The alternatives of a union that holds itself would double at every level.
    return found if len(found.get("anyOf", ())) <= _MOST_ALTERNATIVES else {}


def part_of(value: Value, key: object) -> Value:
    result = value.data
    if not isinstance(result, Result) or type(key) not in (str, int):
        known(value)
    assert isinstance(key, str | int)
    try:
        schema = member_type(result.schema, key)
    except Unresolvable as error:
        raise ProgramError(f"{error}.") from None
    return Value(replace(result, schema=schema, keys=(*result.keys, key)), value.marks)


def item_of(value: Value) -> Value:
    """What stands for each item, in a `for` over a result."""
    result = value.data
    if not isinstance(result, Result) or result.step is None:
        known(value)
    try:
        return Value(Result(None, flow.item_of(result.schema), result.why), value.marks)
    except Unresolvable:
        raise ProgramError(
            "a `for` needs a list, and this result is not one. Loop over one of its fields."
        ) from None


def text_of(meter: Meter, parts: list[Value]) -> Value:
    flat = [inner for part in parts for inner in (part.data.parts if isinstance(part.data, Text) else [part])]
    for part in flat:
        if not isinstance(part.data, str | Result | Asked):
            known(part)
            raise ProgramError("+ joins text only with text. Use an f-string.")
    meter.allow(size := sum(map(meter.size_of, flat)))
    meter.spend(len(flat))
    return Value(Text(flat), marks_of(parts), size=size)


def is_text(value: Value) -> bool:
    data = value.data
    return isinstance(data, str | Text) or (isinstance(data, Result) and _kinds(data) == {"string"})


def _kinds(result: Result) -> set[str]:
    options = [option for option in own_branches(result.schema) if option.get("type") != "null"]
    return {"number" if o.get("format") == "decimal" else str(o.get("type")) for o in options}


def comparison(op: ast.cmpop, left: Value, right: Value) -> Value:
    test, marks = _TESTS.get(type(op)), left.marks | right.marks
    if test and LATER not in left.marks:
        left, right, test = right, left, _MIRRORED.get(test, test)
    if isinstance(left.data, Length) and isinstance(right.data, int):
        if (test, right.data) in (("gt", 0), ("ne", 0), ("ge", 1)):
            return Value(Test(left.data.of, "not_empty"), marks)
        if (test, right.data) in (("eq", 0), ("le", 0), ("lt", 1)):
            return Value(Test(left.data.of, "empty"), marks)
    for side in (left, right):
        if not test or not isinstance(side.data, Result):
            known(side)
    assert test
    return Value(Test(left, test, right), marks)


def condition(value: Value) -> Test:
    """What `if value:` tests."""
    data = value.data
    if isinstance(data, Test):
        return data
    if isinstance(data, Length):
        return Test(data.of, "not_empty")
    if not isinstance(data, Result):
        known(value)
    kinds = _kinds(data)
    if kinds == {"boolean"}:
        return Test(value, "true")
    if kinds <= {"array", "object", "string"}:
        return Test(value, "not_empty")
    if kinds <= {"integer", "number"} and "null" not in (flow.types_of(data.schema) or ()):
        return Test(value, "ne", Value(0))
    raise ProgramError(
        "the type of this result does not say what `if` should test. Compare it, as in `== True`, "
        "`is not None` or `len(...) > 0`."
    )


def written(value: Value, schema: Schema, path: Path, leaves: dict[Path, Value]) -> object:
    """A value as it stands in a plan document, for a parameter of this type. Adds its known `leaves`."""
    data = value.data
    if isinstance(data, Result):
        keys = list(data.keys)
        is_plain = all(isinstance(key, int) or key.isidentifier() for key in keys)
        where = ".".join(map(str, keys)) if is_plain else keys
        if data.step is None:
            return {"from_item": where}
        return {"from_step": data.step, **({"path": where} if keys else {})}
    if isinstance(data, Asked):
        return {"ask": data.question}
    if isinstance(data, Text):
        return {
            "join": [written(part, {}, (*path, "join", at), leaves) for at, part in enumerate(data.parts)]
        }
    if isinstance(data, Length | Test | EachResult):
        known(value)
    if isinstance(data, list | tuple) and data:
        return [written(value.at(at), _inner(schema, at), (*path, at), leaves) for at in range(len(data))]
    if isinstance(data, dict) and data:
        if not all(type(key) in (str, int) for key in data) or len(set(map(str, data))) < len(data):
            raise ProgramError("the keys of a dict that is passed to a call must be text.")
        fields = {str(k): written(value.at(k), _inner(schema, str(k)), (*path, str(k)), leaves) for k in data}
        if form_of(fields):
            known(value)
            return {"literal": fields}
        return fields
    if isinstance(data, str) and SECRET_MASK in data and any(mark.kind == "read" for mark in value.marks):
        raise ProgramError("this value holds a secret, of which a look-up gives only a mask. Do without it.")
    leaves[path] = value
    if data == "" and any(_ALLOWS_EMPTY.search(str(o.get("description", ""))) for o in own_branches(schema)):
        # Binding would take bare empty text for a missing value.
        return {"literal": ""}
    return as_json(data, schema)


def _inner(schema: Schema, key: str | int) -> Schema:
    try:
        return member_type(schema, key)
    except Unresolvable:
        return {}


def as_json(data: object, schema: Schema | None = None) -> object:
    """Known data as JSON. A number stays exact: it is text where the parameter is a `Decimal` or text."""
    if isinstance(data, dict):
        return {str(key): as_json(member) for key, member in data.items()}
    if isinstance(data, list | tuple):
        return [as_json(member) for member in data]
    if isinstance(data, datetime.date | datetime.timedelta):
        return to_data(data)
    if not isinstance(data, Decimal):
        return data
    text = format(data, "f")
    options = [option for option in own_branches(schema or {}) if option.get("type") != "null"]
    if any(o.get("format") == "decimal" for o in options) or {o.get("type") for o in options} == {"string"}:
        return text
    # A quotient such as 1/3 has been cut already, so a float loses nothing that was exact.
    return float(data) if len(data.as_tuple().digits) == QUOTIENT.prec else DECODER.decode(text)
