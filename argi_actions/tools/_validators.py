"""Validating a value: by pydantic for a Python type, and by jsonschema for a declared schema."""

import dataclasses
import functools
import json
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, Protocol

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, RootModel, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import SchemaError, core_schema
from pydantic_core import SchemaValidator as CoreValidator

from argi_actions._json import as_json, calls_functions, changes_when_reread, exact_data, stable_data, to_data
from argi_actions.errors import ActionFailed, UsageError
from argi_actions.tools._coerce import Path, Problem
from argi_actions.tools._schema import Schema, map_children, self_contained
from argi_actions.tools._typed_dicts import portable

logger = logging.getLogger("argi_actions")

#: What pydantic raises for a type that it cannot describe.
NO_SCHEMA = (PydanticUserError, PydanticUndefinedAnnotation, NameError, TypeError)
_CONSTRAINT_ERROR = re.compile(
    r"greater_than|less_than|multiple_of|.*too_(short|long)|string_pattern|value_error|assertion_error"
    r"|decimal_(max|whole)|date(time)?_(past|future)|enum|literal_error|uuid_(parsing|version)"
)
# In a core schema: a past or future date, a union's own discriminator, an enum's `_missing_`,
# and a named tuple, whose class may have its own `__new__`.
_IMPURE_KEY = re.compile(r"'(?:now_op|discriminator|missing)':|'type': '(?:call|named-tuple)'")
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
        """The computed fields: they appear in a result, but an argument cannot set them."""

    @property
    def is_pure(self) -> bool:
        """Whether it always judges a value alike: it runs none of the app's code, and reads no clock."""

    def validate(self, data: Any) -> tuple[Any, list[Problem]]:
        """A fresh value to call the function with, or the problems."""

    def converts_again(self, value: Any) -> bool:
        """Whether a valid value would change if it were written out and validated again."""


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


def _forbid_unknown_fields(schema: Schema) -> Schema:
    """Forbid unknown fields, so that the model is told of them. pydantic would drop them silently."""
    copy = map_children(schema, _forbid_unknown_fields)
    return {"additionalProperties": False, **copy} if "properties" in copy else copy


class TypeValidator:
    """Validates, and writes the schema of, one Python type."""

    def __init__(self, annotation: Any) -> None:
        self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    def _schema(self, mode: JsonSchemaMode) -> Schema:
        written = self.adapter.json_schema(mode=mode, schema_generator=_SchemaWriter)
        return _forbid_unknown_fields(self_contained(written, written))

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

    def dump(self, value: Any) -> Any:
        """A value as JSON data. Raises `ValueError` if it has no such form."""
        try:
            value = self.adapter.dump_python(value, mode="json", by_alias=True, warnings="error")
        except Exception:  # The value is not of this type, and may still be JSON.
            return to_data(value)
        return to_data(value)

    @functools.cached_property
    def runs_app_code(self) -> bool:
        return calls_functions(self.adapter.core_schema)

    @functools.cached_property
    def is_pure(self) -> bool:
        return not self.runs_app_code and not _IMPURE_KEY.search(repr(self.adapter.core_schema))

    def converts_again(self, value: Any) -> bool:
        return self.runs_app_code and changes_when_reread(self.adapter, value)

    def restore(self, data: Any) -> tuple[Any, bool]:
        """The value that `dump` made `data` from, and whether one was found. It is not converted twice."""
        value, problems = self.validate(data)
        if not problems and self.runs_app_code and self.dump(value) != data:
            with suppress(Exception):
                unconverted = self._without_app_code.validate_json(json.dumps(data), by_name=True)
                if self.dump(unconverted) == data:
                    return unconverted, True
        return value, not problems

    @functools.cached_property
    def _without_app_code(self) -> CoreValidator:
        return CoreValidator(_without_functions(self.adapter.core_schema))

    def validate(self, data: Any) -> tuple[Any, list[Problem]]:
        try:
            # JSON mode, so that strict types take a date as text, and nothing is shared with the plan.
            return self.adapter.validate_json(as_json(data)), []
        except ValidationError as error:
            found = [_pydantic_problem(detail, data) for detail in error.errors(include_url=False)]
            # For a union, report the branch whose type fits. Its error is the most useful.
            fitting = {problem.path for problem in found if problem.kind == "constraint"}
            return None, [p for p in found if p.kind == "constraint" or p.path not in fitting]
        except ActionFailed as objection:
            return None, [Problem("constraint", (), str(objection), data, rule="own_words")]
        except UsageError:
            raise
        except (Exception, SystemExit):
            logger.exception("A parameter's own validator crashed")
            return None, [Problem("invalid", (), "could not be checked", data)]


@functools.lru_cache(maxsize=4096)
def _shared_validator(annotation: Any, _spelling: str) -> TypeValidator:
    return TypeValidator(portable(annotation))


def validator_for(annotation: Any) -> TypeValidator:
    """Most parameters share a few types, so each is compiled once."""
    try:
        hash(annotation)
    except TypeError:
        return TypeValidator(portable(annotation))
    # Unions are equal in any order, but their schemas are not.
    return _shared_validator(annotation, repr(annotation))


def _without_functions(node: Any) -> Any:
    """A pydantic core schema that builds the same types, and calls none of the app's validators."""
    if type(node) in (list, tuple):
        return type(node)(map(_without_functions, node))
    if not isinstance(node, dict):
        return node
    copy = {key: _without_functions(member) for key, member in node.items()}
    kind, name = copy.get("type"), {"ref": copy["ref"]} if "ref" in copy else {}
    if kind in ("function-before", "function-after", "function-wrap"):
        is_the_apps = not str(getattr(copy["function"]["function"], "__module__", "")).startswith("pydantic")
        return {**copy["schema"], **name} if is_the_apps else copy
    if kind not in ("model", "dataclass"):
        return copy

    # Given the class itself, pydantic would use the validator that the class already has.
    def build(fields: Any) -> Any:
        if kind == "dataclass":
            instance = object.__new__(node["cls"])
            for key, member in fields[0].items():
                object.__setattr__(instance, key, member)
            return instance
        if node.get("root_model"):
            return node["cls"].model_construct(fields)
        return node["cls"].model_construct(fields[2], **fields[0], **(fields[1] or {}))

    return {**core_schema.no_info_after_validator_function(build, copy["schema"]), **name}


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
    facts = detail.get("ctx", {})
    return Problem(
        "constraint" if _CONSTRAINT_ERROR.match(kind) or no_such_day else "invalid",
        tuple(path),
        message,
        node,
        {"x-one-branch": True} if in_union else {},
        kind if kind.startswith("bad_") else "invalid_argument",
        "own_words" if isinstance(facts.get("error"), Exception) else kind,
        next((bound for key, bound in facts.items() if key != "field_type"), ""),
    )


def with_defaults(data: Any, value: Any, *, only_made: bool) -> Any:
    """`data`, plus the defaults that validation filled in inside `value`.

    A plan records those that a factory made (`only_made`), so that the next validation makes no others. It
    does not record plain defaults, as the function may ask which fields were set.
    """
    if isinstance(value, RootModel):
        value = value.root
    if isinstance(data, list) and isinstance(value, list | tuple) and len(data) == len(value):
        return [with_defaults(*pair, only_made=only_made) for pair in zip(data, value, strict=True)]
    if not isinstance(data, dict):
        return data
    filled = dict(data)
    for key, member, made in _members(value, data):
        if key in data:
            filled[key] = with_defaults(data[key], member, only_made=only_made)
        elif made if only_made else member is not None:
            with suppress(ValueError):
                filled[key] = exact_data(member) if only_made else stable_data(member)
    return filled


def _members(value: Any, data: dict[str, Any]) -> Iterator[tuple[Any, Any, bool]]:
    """Each member's key in the arguments, its value, and whether its default comes from a factory."""
    if declared := getattr(type(value), "__pydantic_fields__", None):
        for name, info in declared.items():
            aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
            key = next((alias for alias in aliases if isinstance(alias, str)), name)
            yield key, getattr(value, name, None), info.default_factory is not None and info.init is not False
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            made = field.init and field.default_factory is not dataclasses.MISSING
            yield field.name, getattr(value, field.name, None), made
    elif isinstance(value, dict):
        # Validation may change the type of the keys, but keeps their order.
        by_position = len(value) == len(data) and value.keys() != data.keys()
        for key, member in zip(data if by_position else value, value.values(), strict=True):
            yield key, member, False


class SchemaValidator:
    """Validates against a declared JSON Schema."""

    derived = ()
    is_pure = True

    def converts_again(self, value: Any) -> bool:
        return False

    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @functools.cached_property
    def _checker(self) -> Any:
        return _checker_class()(_upgrade_keywords(self._schema))

    def validate(self, data: Any) -> tuple[Any, list[Problem]]:
        problems = []
        try:
            errors = list(self._checker.iter_errors(data))
        except (ArithmeticError, RecursionError, SchemaError, re.error):
            return None, [Problem("invalid", (), "could not be checked", data)]
        for error in errors:
            in_union = bool(error.context)
            # For a union, report the branch whose type fits. Its error is the most useful.
            error = next((e for e in error.context if e.validator in _SCHEMA_CONSTRAINTS), error)
            path: Path = tuple(error.absolute_path)
            wording = _SCHEMA_CONSTRAINTS.get(error.validator)
            message = wording.format(error.validator_value) if wording else error.message
            schema = {"x-one-branch": True} if in_union else {}
            problem = Problem(
                "constraint" if wording else "invalid", path, message[:300], error.instance, schema
            )
            problems.append(dataclasses.replace(problem, rule=error.validator, limit=error.validator_value))
        return json.loads(json.dumps(data)), problems


@functools.cache
def _checker_class() -> Any:
    """jsonschema's validator, with two keywords corrected that refuse valid values."""
    import jsonschema

    def multiple_of(checker: Any, step: Any, value: Any, _: Any) -> Iterator[Exception]:
        # Compare the decimal digits: as binary floats, 19.99 is not a multiple of 0.01.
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


def _upgrade_keywords(schema: Schema) -> Schema:
    """Keywords of older drafts, which servers still send, in their present form."""
    copy = map_children(schema, _upgrade_keywords)
    if isinstance(copy.get("items"), list):
        copy["prefixItems"] = copy.pop("items")
    if isinstance(copy.get("required"), bool):
        del copy["required"]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(copy.get(flag), bool) and copy.pop(flag) and bound in copy:
            copy[flag] = copy.pop(bound)
    return copy
