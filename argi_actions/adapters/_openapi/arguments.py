"""Checking an argument against the whole of its schema, without rounding its numbers."""

import dataclasses
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from argi_actions._json import DECODER, compact
from argi_actions.adapters._openapi.schemas import Whole
from argi_actions.adapters._openapi.styles import Unsendable
from argi_actions.tools._coerce import Path, Problem
from argi_actions.tools._parameter import Checked, Parameter
from argi_actions.tools._schema import branches, child_schema
from argi_actions.tools._validators import SchemaValidator


class ApiParameter(Parameter):
    """Its `schema` is the outline that a prompt shows. Values are checked against the `whole` schema.

    `write` raises `Unsendable` for a value that the request cannot carry, so that the plan does not bind.
    """

    def __init__(self, shown: Parameter, whole: Whole, write: Callable[[Any], object]) -> None:
        validator: Any = SchemaValidator(whole.schema)
        # A record that was read may be sent back. The server's own fields are then left out.
        validator.derived = whole.left_out
        vars(self).update(vars(shown), validator=validator)
        self._whole = Parameter(shown.name, whole.schema, shown.required, validator)
        self._write = write

    def check(self, given: Any, *, computed: bool = False, verbatim: bool = False) -> Checked:
        data, value, problems = self._whole.check(given, computed=computed, verbatim=verbatim)
        for path, text in _rounded(given, data, ()):
            types = self._types_at(path)
            if "number" not in types:
                message = "has more digits than a field with no declared type can keep. Give it as text"
                problems = [*problems, Problem("invalid", path, message, text)]
            # A plan holds such a number as text. Where the API takes text too, that is what it gets.
            data = _replaced(data, path, text)
            if not problems:
                value = _replaced(value, path, text if "string" in types else Decimal(text))
        if not problems:
            try:
                self._write(value)
            except Unsendable as error:
                problems = [Problem("constraint", (), str(error), data)]
        return Checked(data, None if problems else value, [_without_unused_types(each) for each in problems])

    def _types_at(self, path: Path) -> set[str | None]:
        definitions = self._whole.schema.get("$defs", {})
        options = branches(self._whole.schema, definitions)
        for key in path:
            options = [
                each for option in options for each in branches(child_schema(option, key), definitions)
            ]
        return {option.get("type") for option in options}


def _rounded(given: Any, data: Any, path: Path) -> list[tuple[Path, str]]:
    """The numbers that were `given` as text, and lost digits when they became floats in `data`."""
    if isinstance(given, str) and isinstance(data, float):
        exact = Decimal(given.strip().replace(",", ""))
        return [] if exact == Decimal(repr(data)) else [(path, str(exact))]
    if not isinstance(data, list | dict):
        return []
    given = DECODER.decode(given.strip()) if isinstance(given, str) else given
    keys = data if isinstance(data, dict) else range(len(data))
    return [found for key in keys for found in _rounded(given[key], data[key], (*path, key))]


def _replaced(data: Any, path: Path, new: object) -> Any:
    if not path:
        return new
    copy = data.copy()
    copy[path[0]] = _replaced(data[path[0]], path[1:], new)
    return copy


def _without_unused_types(problem: Problem) -> Problem:
    """A question stores its schema in the plan, and one about a plain value needs none of the `$defs`."""
    own = {key: value for key, value in problem.schema.items() if key != "$defs"}
    return problem if '"$ref"' in compact(own) else dataclasses.replace(problem, schema=own)
