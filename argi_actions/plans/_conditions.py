"""A step's `when`."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Self

from argi_actions._text import quoted
from argi_actions.plans._forms import Unresolvable
from argi_actions.plans._tree import Tree, evaluate, parse

PLAIN_TESTS = ("true", "false", "empty", "not_empty")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


@dataclass(frozen=True, slots=True)
class Condition:
    """A test of one value, or a comparison of two."""

    test: str
    #: The tree of "value", and for a comparison that of "to".
    sides: dict[str, Tree]
    #: Whether two texts are equal when they spell the same number. A `Decimal` is stored as text.
    as_numbers: bool = False

    @classmethod
    def parse(cls, when: Mapping[str, object]) -> Self:
        sides = {key: parse(when[key]) for key in ("value", "to") if key in when}
        return cls(str(when.get("is")).lower(), sides, when.get("as") == "number")

    def holds(self, result_of: Callable[[str], object], item: object = None) -> bool:
        """Values that cannot be compared raise `Unresolvable`, and never count as false."""
        value, to = (evaluate(self.sides.get(key), result_of, item) for key in ("value", "to"))
        return _passes(self.test, value, to, self.as_numbers)


def _passes(test: str, value: object, to: object, as_numbers: bool) -> bool:
    if test in ("empty", "not_empty"):
        return (value is None or value in ("", [], {})) == (test == "empty")
    if test in ("true", "false"):
        if value is not None and not isinstance(value, bool):
            raise Unresolvable(f'The test "{test}" needs true or false, not {quoted(value)}.')
        return value is (test == "true")
    left, right = _as_number(value), _as_number(to)
    both_text = isinstance(value, str) and isinstance(to, str)
    as_text = both_text and test in ("eq", "ne") and not as_numbers
    if left is not None and right is not None and not as_text:
        return bool(getattr(operator, test)(left, right))
    if test in ("eq", "ne"):
        return (value == to and isinstance(value, bool) == isinstance(to, bool)) == (test == "eq")
    if not both_text:
        raise Unresolvable(f"{quoted(value)} and {quoted(to)} cannot be compared.")
    return bool(getattr(operator, test)(value, to))


def _as_number(value: object) -> Decimal | None:
    try:
        number = Decimal(str(value)) if isinstance(value, int | float | str) else None
    except InvalidOperation:
        return None
    return number if number is not None and number.is_finite() else None
