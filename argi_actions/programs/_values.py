"""A program's values: plain data, with where it came from and how large it is."""

import datetime
import decimal
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from argi_actions._text import printable, shorten
from argi_actions.plans import Limits
from argi_actions.programs._errors import ProgramError, too_large
from argi_actions.tools._schema import Schema, branches, child_schema

MOST_DIGITS = 100
TOO_MANY_DIGITS = f"a number may have at most {MOST_DIGITS} digits."
_LARGEST = 10**MOST_DIGITS
_ITEMS_PER_STEP = 50


class Mark(NamedTuple):
    """One fact about where a value came from.

    - "read": the look-up `detail` gave it. "untrusted" and "hidden" say more about that look-up.
    - "literal": the model wrote `detail`, which is part of it.
    - "query": the model wrote `detail` as an argument of a look-up that gave it.
    - "answer": the user gave it, in answer to a question.
    - "later": some of it is not known until the plan runs.
    - "unfound": a pick for `detail` found nothing.
    """

    kind: Literal["read", "untrusted", "hidden", "literal", "query", "answer", "later", "unfound"]
    detail: Any = None


Marks = frozenset[Mark]
NO_MARKS: Marks = frozenset()
UNTRUSTED, HIDDEN, LATER, ANSWER = Mark("untrusted"), Mark("hidden"), Mark("later"), Mark("answer")
# These also pass to whatever is chosen because of the value, as by an `if` or a filter.
_INFLUENCE = frozenset({UNTRUSTED, HIDDEN})


@dataclass(slots=True, eq=False)
class Value:
    """`data` is None, a bool, an int, a `Decimal`, text, a date, or a list, tuple or dict of those.

    A container that the program built has `parts`, each with its own marks, and `chosen_by` is added to a
    part that is taken out. `field_of` is the record and the key that a value was read from.
    """

    data: Any
    marks: Marks = NO_MARKS
    parts: "list[Value] | dict[Any, Value] | None" = None
    chosen_by: Marks = NO_MARKS
    field_of: "tuple[Value, Any] | None" = None
    size: int = 0
    depth: int = 0

    def marked(self, marks: Marks) -> "Value":
        if marks <= (self.marks if self.parts is None else self.chosen_by):
            return self
        chosen_by = self.chosen_by | marks
        return Value(
            self.data, self.marks | marks, self.parts, chosen_by, self.field_of, self.size, self.depth
        )

    def at(self, key: Any) -> "Value":
        if self.parts is not None:
            return self.parts[key].marked(self.chosen_by)
        return Value(self.data[key], self.marks, field_of=(self, key))

    @property
    def influence(self) -> Marks:
        return self.marks & _INFLUENCE

    def shown(self) -> str:
        """For an error. A model must not see a hidden result, nor read what an outsider wrote."""
        if self.influence or isinstance(self.data, list | tuple | dict):
            return kind_of(self.data)
        return printable(shorten(repr(self.data) if isinstance(self.data, str) else str(self.data), 60))


def marks_of(values: Iterable[Value]) -> Marks:
    return NO_MARKS.union(*{value.marks for value in values})


def is_too_long(data: object) -> bool:
    if isinstance(data, Decimal):
        return not data.is_finite() or abs(data.adjusted()) >= MOST_DIGITS
    return isinstance(data, int) and abs(data) >= _LARGEST


def kind_of(data: object) -> str:
    kinds = {str: "text", bool: "True or False", int: "a number", Decimal: "a number", type(None): "None"}
    return kinds.get(type(data)) or f"a {type(data).__name__}"


class Meter:
    """Counts the work of one evaluation, and makes its values, within the limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.steps = 0
        # By id. Each entry keeps its data alive, so that the id is not used again.
        self._sizes: dict[int, tuple[int, object]] = {}

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self.limits.program_steps:
            raise too_large(
                f"it takes more than the limit of {self.limits.program_steps:,} steps. Use fewer or smaller loops."
            )

    def read(self, *values: Value) -> None:
        """Pay for one pass over these values."""
        self.spend(sum(map(self.size_of, values)) // _ITEMS_PER_STEP)

    def allow(self, size: int) -> None:
        """Pay for a value of this size, before it is made."""
        if size > self.limits.value_size:
            raise too_large(f"this value would be larger than the limit of {self.limits.value_size:,}.")
        self.spend(size // _ITEMS_PER_STEP)

    def size_of(self, value: Value) -> int:
        if not value.size:
            value.size = self._measure(value.data)
        return value.size

    def _measure(self, data: object) -> int:
        if not isinstance(data, (list, tuple, dict)):
            return len(data) + 1 if isinstance(data, str) else 1
        if id(data) not in self._sizes:
            members = (*data, *data.values()) if isinstance(data, dict) else data
            sizes = [len(each) + 1 if type(each) is str else self._measure(each) for each in members]
            self._sizes[id(data)] = 1 + sum(sizes), data
        return self._sizes[id(data)][0]

    def made(self, data: Any, marks: Marks) -> Value:
        """A value that was computed, all of whose parts have the same marks."""
        if isinstance(data, (str, list, tuple)):
            self.allow(self._measure(data))
        elif is_too_long(data):
            raise too_large(TOO_MANY_DIGITS)
        self.spend(len(marks) // 8)
        return Value(data, marks)

    def sequence(self, parts: list[Value], kind: type = list) -> Value:
        return self._container(kind([part.data for part in parts]), parts, parts)

    def mapping(self, pairs: Iterable[tuple[Value, Value]]) -> Value:
        parts: dict[Any, Value] = {}
        keys, others = [], 0
        for key, part in pairs:
            if isinstance(key.data, list | dict) or LATER in key.marks:
                raise ProgramError("a key must be text or a number that is known now.")
            self.read(key)
            # Numbers can be chosen to hash alike, and each is then compared with all before it.
            others += not isinstance(key.data, str)
            self.spend(others // 100)
            parts[key.data] = part.marked(key.influence)
            keys.append(key)
        return self._container(
            {key: part.data for key, part in parts.items()}, parts, [*keys, *parts.values()]
        )

    def _container(self, data: object, parts: list[Value] | dict[Any, Value], members: list[Value]) -> Value:
        size, depth = 1 + sum(map(self.size_of, members)), 1 + max((m.depth for m in members), default=0)
        if size > self.limits.value_size:
            self.allow(size)
        if depth > self.limits.nesting:
            raise too_large(f"this value nests deeper than the limit of {self.limits.nesting} levels.")
        marks = marks_of(members)
        self.spend((len(members) + len(marks)) // 8)
        return Value(data, marks, parts, size=size, depth=depth)

    def items(self, value: Value) -> list[Value]:
        """What a `for` over the value gives."""
        data = value.data
        if not isinstance(data, list | tuple | dict | str):
            raise ProgramError(f"{value.shown()} is not a list. Give a list here, or test the value first.")
        self.spend(len(data) // 4)
        if isinstance(data, dict | str):
            return [Value(member, value.marks - {LATER}) for member in data]
        return [value.at(index) for index in range(len(data))]


def from_result(data: Any, schema: Schema, original: object = None, definitions: Schema | None = None) -> Any:
    """A result's JSON as a program's data, with exact numbers and real dates.

    JSON holds a `Decimal` or a date as text. The declared type tells which text is one, and so does the
    `original`, which is the app's own object.
    """
    if isinstance(data, float):
        return Decimal(repr(data))
    if not isinstance(data, str | list | dict):
        return data
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    options = branches(schema, definitions) if schema else []
    if isinstance(data, str):
        formats = {option.get("format") for option in options if option.get("type") == "string"}
        return _from_text(
            data, _FORMAT_OF.get(type(original)) or (formats.pop() if len(formats) == 1 else None)
        )

    def member(key: Any, inner: object) -> Any:
        found = [
            child for option in options if isinstance(child := child_schema(option, key), dict) and child
        ]
        typed = found[0] if len(found) == 1 else {"anyOf": found} if found else {}
        return from_result(data[key], typed, inner, definitions)

    if isinstance(data, list):
        same = original if isinstance(original, list | tuple) and len(original) == len(data) else None
        return [member(at, same[at] if same else None) for at in range(len(data))]
    if isinstance(original, Mapping):
        return {key: member(key, original.get(key)) for key in data}
    fields = getattr(original, "__dict__", {})
    return {key: member(key, fields.get(key)) for key in data}


_FORMAT_OF: dict[type, str] = {Decimal: "decimal", datetime.date: "date", datetime.datetime: "date-time"}


def _from_text(text: str, form: str | None) -> object:
    try:
        if form == "decimal" and not is_too_long(number := Decimal(text)):
            return number
        # A `datetime` would drop the digits past a microsecond.
        if form in ("date", "date-time") and not re.search(r"\.\d{7}", text):
            return (datetime.date if form == "date" else datetime.datetime).fromisoformat(text)
    except (ValueError, decimal.InvalidOperation):
        pass
    return text
