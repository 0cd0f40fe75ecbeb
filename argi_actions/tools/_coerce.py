"""Fit a model's JSON to a schema's shape: forgiving where nothing can be lost, and strict elsewhere.

Bounds, patterns and formats are left to the parameter's validator, which runs afterwards.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from argi_actions._json import DECODER, NumberText, depth_exceeds
from argi_actions._text import quoted
from argi_actions.tools._schema import Schema, allowed_values, branches, child_schema, json_type, required_of

Path = tuple[str | int, ...]

_NUMBER = re.compile(r"[+-]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][+-]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3}){2,}(?:\.\d+)?|,\d{3}\.\d+)", re.ASCII)
_THOUSANDS_BY_DOT = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_MAX_TEXT_NESTING = 32
_NOUNS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_MOMENTS = ("date", "date-time", "time")
_NOT_WORDS = (*_MOMENTS, "duration", "decimal", "uuid", "email", "uri")
_NO_FIT: Any = object()


@dataclass(frozen=True, slots=True, eq=False)
class Hole:
    """A placeholder for a value that is not known yet. `form` is the caller's own record of what it stands for."""

    form: Any


@dataclass(slots=True)
class Problem:
    """Something found at `path` inside a value.

    A `constraint` is a value of the right kind that is not allowed. A `hole` is no fault: it tells
    which `schema` the value must have once it is known.
    """

    kind: Literal["missing", "constraint", "invalid", "hole"]
    path: Path
    message: str = ""
    value: Any = None
    schema: Schema = field(default_factory=dict)
    code: str = "invalid_argument"
    #: Which rule is broken, and its bound, so that the problem can be worded in another language.
    rule: str = ""
    limit: object = ""


_Fitted = tuple[Any, list[Problem]]


def coerce(
    value: Any,
    schema: Schema,
    *,
    computed: bool = False,
    verbatim: bool = False,
    derived: Collection[str] = (),
) -> _Fitted:
    """`value` in the shape of a self-contained schema, and whatever does not fit.

    A `computed` value came from a function and not from a model, so the number 1.1 may become text: it was
    never written as "1.10". In a `verbatim` value a null is a value, and never means "use the default".
    `derived` names the fields that the type computes for itself. They are dropped.
    """
    return _Fitter(schema.get("$defs", {}), computed, verbatim, derived).fit(value, schema, ())


def allows_null(schema: Any, definitions: Mapping[str, Any]) -> bool:
    return any(
        branch.get("type", "null") == "null" and None in (allowed_values(branch) or [None])
        for branch in branches(schema, definitions)
    )


def match_choice(value: Any, choices: Sequence[Any]) -> list[Any]:
    """The choices that `value` names: the exact one, or else those equal but for case, spacing or quotes."""
    exact = [c for c in choices if c == value and isinstance(c, bool) == isinstance(value, bool)]
    if exact or isinstance(value, bool | list | dict):
        return exact[:1]

    def plain(item: Any) -> str:
        text = " ".join(str(item).casefold().split())
        # A Decimal's choices are text, and the number 1.5 names "1.50".
        is_amount = not isinstance(value, str) and "." in text and _NUMBER.fullmatch(text)
        return f"{Decimal(text).normalize():f}" if is_amount else text

    wanted = plain(value)
    return list(dict.fromkeys(c for c in choices if isinstance(c, str | int | float) and plain(c) == wanted))


def _convert(value: Any, branch: Schema, computed: bool = False) -> Any:
    """`value` as the branch's type, if that loses nothing."""
    wanted, found = branch.get("type"), json_type(value)
    if found == "string" and branch.get("format") in _NOT_WORDS and value.strip().lower() in ("null", "none"):
        return _NO_FIT
    if wanted not in _NOUNS or wanted == found or (wanted, found) == ("number", "integer"):
        return value
    if (wanted, found) == ("integer", "number"):
        return int(value) if value.is_integer() and abs(value) <= 2**53 else _NO_FIT
    if wanted == "string" and (found == "integer" or (found == "number" and computed)):
        return _NO_FIT if "format" in branch else str(value)
    if found != "string":
        return _NO_FIT
    text = value.strip()
    if wanted in ("integer", "number"):
        # "1,200" alone is 1.2 in much of the world, so only unambiguous grouping is read.
        text = text.replace(",", "") if _GROUPED.fullmatch(text) else text
        if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            return _NO_FIT
        # "1.000" may be a thousand. In a result, it is how a Decimal with three places is written.
        if wanted == "integer" and not computed and _THOUSANDS_BY_DOT.fullmatch(text):
            return _NO_FIT
        number = Decimal(text)
        if number == number.to_integral_value() and (wanted == "integer" or "." not in text):
            return int(number)
        return float(text) if wanted == "number" else _NO_FIT
    if wanted == "boolean":
        return {"true": True, "false": False}.get(text.lower(), _NO_FIT)
    if wanted == "null":
        return None if text.lower() in ("null", "none") else _NO_FIT
    try:
        decoded = DECODER.decode(text)
    except (ValueError, RecursionError):
        return _NO_FIT
    fits = json_type(decoded) == wanted and not depth_exceeds(decoded, _MAX_TEXT_NESTING)
    return decoded if fits else _NO_FIT


def _long_number(text: NumberText, options: list[Schema]) -> str | float:
    """A number with more digits than a float has. It stays text for a type that can keep them all."""
    exact = (
        branch.get("format") == "decimal"
        or (branch.get("type") == "integer" and _convert(str(text), branch) is not _NO_FIT)
        for branch in options
    )
    takes_float = any(branch.get("type", "number") == "number" for branch in options)
    return float(text) if takes_float and not any(exact) else str(text)


class _Fitter:
    def __init__(
        self, definitions: Mapping[str, Any], computed: bool, verbatim: bool, derived: Collection[str]
    ) -> None:
        self.verbatim = verbatim
        self.definitions = definitions
        self.computed = computed
        self.derived = derived
        # Each branch of a recursive union visits the same children: without this, the work would double
        # with every level. The schema is stored too, so that Python cannot reuse its id.
        self.seen: dict[tuple[Path, int], tuple[Any, _Fitted]] = {}

    def fit(self, value: Any, schema: Any, path: Path) -> _Fitted:
        if isinstance(value, Hole):
            return value, [Problem("hole", path, value=value, schema=self._standalone(schema))]
        if (path, id(schema)) not in self.seen:
            self.seen[path, id(schema)] = schema, self._best_branch(value, schema, path)
        return self.seen[path, id(schema)][1]

    def _standalone(self, schema: Any) -> Schema:
        node = schema if isinstance(schema, dict) else {}
        return {**node, "$defs": self.definitions} if self.definitions else node

    def _best_branch(self, value: Any, schema: Any, path: Path) -> _Fitted:
        options = branches(schema, self.definitions)
        if isinstance(value, NumberText):
            value = _long_number(value, options)
        tried = []
        for branch in options:
            converted = _convert(value, branch, self.computed)
            if converted is not _NO_FIT:
                fitted, problems = self._fit_branch(converted, branch, path)
                faults = [problem for problem in problems if problem.kind != "hole"]
                wrong_tag = any(p.kind == "constraint" and "const" in p.schema for p in faults)
                # A Decimal's schema offers a number and a string, and only the string is exact.
                tried.append(((wrong_tag, len(faults), converted is not value), fitted, problems))
        if tried:
            _, fitted, problems = min(tried, key=lambda entry: entry[0])
            return fitted, problems
        types = list(dict.fromkeys(branch.get("type", "string") for branch in options))
        text = next(
            (f"a {b['format']}" for b in options if b.get("type") == "string" and "format" in b), "text"
        )
        nouns = [
            text if name == "string" else _NOUNS[name] for name in types if name != "null" or len(types) == 1
        ]
        fraction = "integer" in types and json_type(_convert(value, {"type": "number"})) == "number"
        kind: Literal["constraint", "invalid"] = "constraint" if fraction else "invalid"
        message, rule = f"must be {' or '.join(nouns)}", types[0] if len(nouns) == 1 else ""
        return value, [Problem(kind, path, message, value, self._standalone(schema), rule=rule)]

    def _fit_branch(self, value: Any, branch: Schema, path: Path) -> _Fitted:
        if (allowed := allowed_values(branch)) is not None and not isinstance(value, list | dict):
            if len(matches := match_choice(value, allowed)) == 1:
                return matches[0], []
            listed = ", ".join(quoted(item) for item in allowed[:20]) + (", ..." if len(allowed) > 20 else "")
            message = f"must be one of {listed}"
            return value, [Problem("constraint", path, message, value, branch, rule="one_of", limit=listed)]
        if isinstance(value, str) and branch.get("format") in _MOMENTS and _NUMBER.fullmatch(value.strip()):
            # pydantic would read "20260301" as seconds since 1970.
            return value, [Problem("invalid", path, f"must be an ISO 8601 {branch['format']}", value, branch)]
        if isinstance(value, str) and branch.get("format") == "decimal" and _GROUPED.fullmatch(value.strip()):
            return value.strip().replace(",", ""), []
        if isinstance(value, list):
            items = [self.fit(item, child_schema(branch, at), (*path, at)) for at, item in enumerate(value)]
            return [item for item, _ in items], [problem for _, found in items for problem in found]
        return self._fit_object(value, branch, path) if isinstance(value, dict) else (value, [])

    def _fit_object(self, value: dict[str, Any], branch: Schema, path: Path) -> _Fitted:
        known = branch.get("properties", {})
        fitted, problems = {}, []
        for key, member in value.items():
            schema = child_schema(branch, key)
            if schema is False and key in self.derived:
                continue
            if schema is False:
                message = f"is not a known field. The fields are: {', '.join(known) or 'none'}"
                problems.append(Problem("invalid", (*path, key), message, member))
            elif (
                member is not None
                or self.verbatim
                or key not in known
                or allows_null(schema, self.definitions)
            ):
                fitted[key], found = self.fit(member, schema, (*path, key))
                problems += found
        for key in required_of(branch):
            if key not in fitted:
                schema = self._standalone(known.get(key))
                problems.append(Problem("missing", (*path, key), "is missing", schema=schema))
        return fitted, problems
