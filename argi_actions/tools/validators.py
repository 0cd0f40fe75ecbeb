"""The last word on a value: pydantic for a Python type, jsonschema for a declared schema."""

import dataclasses
import functools
import json
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, Protocol

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import SchemaError
from pydantic_core import SchemaValidator as CoreValidator

from argi_actions._json import to_data
from argi_actions.errors import ActionFailed, UsageError
from argi_actions.tools.coerce import Path, Problem
from argi_actions.tools.schema import Schema, map_children, self_contained

logger = logging.getLogger("argi_actions")

_CONSTRAINT_ERROR = re.compile(
    r"greater_than|less_than|multiple_of|.*too_(short|long)|string_pattern|value_error|assertion_error"
    r"|decimal_(max|whole)|date(time)?_(past|future)|enum|literal_error|uuid_(parsing|version)"
)
_SCHEMA_CONSTRAINTS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "uniqueItems": "must not repeat an item",
    "pattern": "must match the pattern {}",
    "enum": "must be one of {}",
}


class Validator(Protocol):
    @property
    def derived(self) -> Collection[str]:
        """Fields that a value of the type has as a result, and does not take as an argument."""

    def validate(self, data: Any) -> tuple[Any, list[Problem]]:
        """A fresh value to call the function with, or the problems."""


class _SchemaWriter(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def decimal_schema(self, schema: Any) -> Any:
        # pydantic's pattern for this is long, and changes between its releases.
        written = super().decimal_schema(schema)
        for branch in written.get("anyOf", [written]):
            branch.pop("pattern", None)
            if branch.get("type") == "string":
                branch["format"] = "decimal"
        return written


def _closed(schema: Schema) -> Schema:
    """pydantic drops unknown fields in silence. Here they are a mistake worth telling the model."""
    copy = map_children(schema, _closed)
    return {"additionalProperties": False, **copy} if "properties" in copy else copy


class TypeValidator:
    """Validates, and writes the schema of, one Python type."""

    def __init__(self, annotation: Any) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    def _schema(self, mode: JsonSchemaMode) -> Schema:
        written = self.adapter.json_schema(mode=mode, schema_generator=_SchemaWriter)
        return _closed(self_contained(written, written))

    @functools.cached_property
    def input_schema(self) -> Schema:
        return self._schema("validation")

    @functools.cached_property
    def output_schema(self) -> Schema:
        return self._schema("serialization")

    @functools.cached_property
    def derived(self) -> set[str]:
        names: set[str] = set()

        def collect(node: Schema) -> Schema:
            names.update(key for key, member in node.get("properties", {}).items() if member.get("readOnly"))
            return map_children(node, collect)

        with suppress(PydanticUserError):
            collect(self.output_schema)
        return names

    def validate(self, data: Any) -> tuple[Any, list[Problem]]:
        try:
            # JSON mode, so that strict types take a date as text, and nothing is shared with the plan.
            return self.adapter.validate_json(json.dumps(data)), []
        except ValidationError as error:
            found = [_pydantic_problem(detail, data) for detail in error.errors(include_url=False)]
            # Of a union's branches, the one whose type fits says most.
            fitting = {problem.path for problem in found if problem.kind == "constraint"}
            return None, [p for p in found if p.kind == "constraint" or p.path not in fitting]
        except ActionFailed as objection:
            return None, [Problem("constraint", (), str(objection), data)]
        except UsageError:
            raise
        except Exception:
            logger.exception("A parameter's own validator crashed")
            return None, [Problem("invalid", (), "could not be checked", data)]


def _pydantic_problem(detail: Any, data: Any) -> Problem:
    path: list[str | int] = []
    node, in_union = data, False
    for key in detail["loc"]:
        if (isinstance(node, dict) and key in node) or (isinstance(node, list) and key in range(len(node))):
            node = node[key]
            path.append(key)
        else:
            in_union = True
    kind = detail["type"]
    message = re.sub(r"^(Value error, |Assertion failed, )", "", detail["msg"])
    message = re.sub(r"^(Input|String|Value|List|Decimal input) should", "must", message)
    no_such_day = kind.startswith("date") and "outside expected range" in message
    return Problem(
        "constraint" if _CONSTRAINT_ERROR.match(kind) or no_such_day else "invalid",
        tuple(path),
        message,
        node,
        {"x-one-branch": True} if in_union else {},
        kind if kind.startswith("bad_") else "invalid_argument",
    )


def with_made_defaults(data: Any, value: Any) -> Any:
    """`data` plus what default factories made inside `value`, so that the next validation makes no others."""
    if isinstance(data, list) and isinstance(value, list | tuple) and len(data) == len(value):
        return [with_made_defaults(*pair) for pair in zip(data, value, strict=True)]
    if not isinstance(data, dict):
        return data
    filled = dict(data)
    for key, member, made in _members(value):
        if key in data:
            filled[key] = with_made_defaults(data[key], member)
        elif made:
            try:
                filled[key] = to_data(member)
            except ValueError:
                continue
    return filled


def _members(value: Any) -> Iterator[tuple[Any, Any, bool]]:
    if isinstance(value, BaseModel):
        for name, info in type(value).model_fields.items():
            key = info.validation_alias if isinstance(info.validation_alias, str) else name
            yield key, getattr(value, name, None), info.default_factory is not None
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            made = field.init and field.default_factory is not dataclasses.MISSING
            yield field.name, getattr(value, field.name, None), made
    elif isinstance(value, dict):
        for key, member in value.items():
            yield key, member, False


class SchemaValidator:
    """Validates against a declared JSON Schema."""

    derived = ()

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @functools.cached_property
    def _checker(self) -> Any:
        return _checker_class()(_modern(self._schema))

    def validate(self, data: Any) -> tuple[Any, list[Problem]]:
        problems = []
        try:
            errors = list(self._checker.iter_errors(data))
        except (ArithmeticError, RecursionError, SchemaError, re.error):
            return None, [Problem("invalid", (), "could not be checked", data)]
        for error in errors:
            in_union = bool(error.context)
            # Of a union's branches, the one whose type fits says most.
            error = next((e for e in error.context if e.validator in _SCHEMA_CONSTRAINTS), error)
            path: Path = tuple(error.absolute_path)
            wording = _SCHEMA_CONSTRAINTS.get(error.validator)
            message = wording.format(error.validator_value) if wording else error.message
            schema = {"x-one-branch": True} if in_union else {}
            problems.append(
                Problem("constraint" if wording else "invalid", path, message[:300], error.instance, schema)
            )
        return json.loads(json.dumps(data)), problems


@functools.cache
def _checker_class() -> Any:
    """jsonschema, mended where it refuses good values."""
    import jsonschema

    def multiple_of(checker: Any, step: Any, value: Any, _: Any) -> Iterator[Exception]:
        # As written, since in binary 19.99 is no multiple of 0.01.
        if checker.is_type(value, "number") and Fraction(repr(value)) % Fraction(repr(step)):
            yield jsonschema.ValidationError("is not a multiple")

    def pattern(checker: Any, expression: str, value: Any, _: Any) -> Iterator[Exception]:
        if checker.is_type(value, "string") and not _matches(expression, value):
            yield jsonschema.ValidationError("does not match")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, {"multipleOf": multiple_of, "pattern": pattern})


def _matches(expression: str, text: str) -> bool:
    try:
        return bool(re.search(expression, text))
    except re.error:
        # Schemas use JavaScript's syntax. pydantic's engine knows what Python's lacks, such as \p{L}.
        return CoreValidator({"type": "str", "pattern": expression}).isinstance_python(text)


def _modern(schema: Schema) -> Schema:
    """Keywords of older drafts, which servers still send, in their present form."""
    copy = map_children(schema, _modern)
    if isinstance(copy.get("items"), list):
        copy["prefixItems"] = copy.pop("items")
    if isinstance(copy.get("required"), bool):
        del copy["required"]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(copy.get(flag), bool) and copy.pop(flag) and bound in copy:
            copy[flag] = copy.pop(bound)
    return copy
