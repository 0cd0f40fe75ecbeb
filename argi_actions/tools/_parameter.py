"""One parameter that a model can fill."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from argi_actions._json import canonical, paired_parts, to_data
from argi_actions.tools._callback import Callback
from argi_actions.tools._coerce import Hole, Problem, allows_null, coerce, match_choice
from argi_actions.tools._schema import Schema
from argi_actions.tools._validators import Validator, with_defaults

_HOLE_TEXT = "<a value that is not known yet>"
_PLAIN_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_SHAPING = frozenset({"$ref", "anyOf", "oneOf", "enum", "const", "format"})


class Choices(list[Any]):
    """The valid values of a parameter, as JSON. A mapping to text gives each value a label."""

    def __init__(self, offered: Iterable[Any] = ()) -> None:
        super().__init__(
            to_data(sorted(offered, key=repr) if isinstance(offered, set | frozenset) else list(offered))
        )
        labels = list(offered.values()) if isinstance(offered, Mapping) else []
        is_labelled = bool(labels) and all(isinstance(label, str) for label in labels)
        self._labels = dict(zip(map(canonical, self), labels, strict=True)) if is_labelled else {}

    def label_of(self, value: object) -> str | None:
        return self._labels.get(canonical(value)) if self._labels else None

    def labels_of(self, values: Sequence[object]) -> list[str]:
        """A label for each value, or none unless they all have one."""
        labels = [label for value in values if (label := self.label_of(value)) is not None]
        return labels if len(labels) == len(values) else []

    def labels_in(self, name: str, value: object) -> dict[str, str]:
        """The labels of an argument, or of its items, by dotted name."""
        items = value if self._labels and isinstance(value, list) else []
        parts = {name: value} | {f"{name}.{at}": item for at, item in enumerate(items)}
        return {key: label for key, part in parts.items() if (label := self.label_of(part))}

    def alone_matches(self, value: object, test: Callable[[str], bool]) -> bool:
        """Whether this value's label passes the test, and no other label does."""
        label = self.label_of(value)
        return label is not None and test(label) and sum(map(test, self._labels.values())) == 1

    def labelled(self, text: object) -> list[Any]:
        """The values whose label this is."""
        wanted = match_choice(text, self.labels) if self._labels and isinstance(text, str) else []
        return [value for value in self if self.label_of(value) in wanted] if wanted else []

    @property
    def labels(self) -> list[str]:
        """The label of each value, or nothing if they have none."""
        return list(self._labels.values())

    def meant_by(self, given: Any) -> Any:
        """`given`, or each item of it, with a label replaced by the one value that has it."""
        if not self._labels or given in self:
            return given
        if isinstance(given, list):
            return list(map(self.meant_by, given))
        return named[0] if len(named := self.labelled(given)) == 1 else given


class Checked(NamedTuple):
    """`data` is the JSON for the plan, and `value` is for the function."""

    data: Any
    value: Any
    problems: list[Problem]


@dataclass(eq=False)
class Parameter:
    """A parameter's self-contained schema, its validator, and how to ask for it.

    `default` makes the JSON value that a plan records when the model gives none. Without it, an optional
    argument is left to the function.
    """

    name: str
    schema: Schema
    required: bool
    validator: Validator = field(repr=False)
    default: Callable[[], Any] | None = None
    ask: str | None = None
    grounded: bool = False
    live_choices: Callback | None = None
    metadata: tuple[Any, ...] = ()
    #: The choices that `Param` lists.
    fixed_choices: Choices = field(default_factory=Choices)
    sensitive: bool = False

    @property
    def description(self) -> str:
        return str(self.schema.get("description", ""))

    @property
    def examples(self) -> list[Any]:
        return list(self.schema.get("examples", ()))

    @property
    def choices_depend_on(self) -> list[str]:
        """The other arguments that its `choices` callback takes."""
        return list(self.live_choices.arguments) if self.live_choices else []

    @functools.cached_property
    def nullable(self) -> bool:
        return allows_null(self.schema, self.schema.get("$defs", {}))

    @functools.cached_property
    def _plain_type(self) -> type | None:
        """The type of a JSON value that needs no coercion, where the schema is as simple as most are."""
        kind = self.schema.get("type")
        return _PLAIN_TYPES.get(kind) if isinstance(kind, str) and _SHAPING.isdisjoint(self.schema) else None

    def check(self, given: Any, *, computed: bool = False, verbatim: bool = False) -> Checked:
        """Coerce and validate a JSON value. Where it has holes, all the rest of it is checked."""
        if type(given) is self._plain_type:
            return Checked(given, *self.validator.validate(given))
        if type(given) is Hole:
            return Checked(given, None, [Problem("hole", (), value=given, schema=self.schema)])
        data, problems = coerce(
            given, self.schema, computed=computed, verbatim=verbatim, derived=self.validator.derived
        )
        if not problems:
            value, problems = self.validator.validate(data)
            if not problems and _has_merged_keys(value, data):
                value, problems = None, [Problem("invalid", (), "must not give one key twice", data)]
            return Checked(data if problems else with_defaults(data, value, only_made=True), value, problems)
        if all(problem.path and problem.kind in ("hole", "missing") for problem in problems):
            around_holes = {
                problem.path[:end] for problem in problems for end in range(len(problem.path) + 1)
            }
            _, found = self.validator.validate(json.loads(json.dumps(data, default=lambda _: _HOLE_TEXT)))
            problems = problems + [
                problem
                for problem in found
                if "x-one-branch" not in problem.schema and problem.path not in around_holes
            ]
        return Checked(data, None, problems)


def _has_merged_keys(value: Any, data: Any) -> bool:
    """Whether two keys of the JSON, such as "1" and "01", have become one key of another type."""
    return any(
        isinstance(part, dict)
        and isinstance(written, dict)
        and len(part) < len(written)
        and any(type(key) is not str for key in part)
        for part, written in paired_parts(value, data, skip_plain=True)
    )
