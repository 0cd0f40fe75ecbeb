"""A Python function, read as a tool: its description, parameters, injected context and return type."""

import copy
import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import (
    BaseModel,
    PydanticInvalidForJsonSchema,
    PydanticSchemaGenerationError,
)
from pydantic.fields import FieldInfo
from typing_extensions import get_type_hints, is_typeddict

from argi_actions._json import canonical, exact_data, to_data
from argi_actions.errors import UsageError
from argi_actions.language._text import variants
from argi_actions.tools._action import Param
from argi_actions.tools._annotations import (
    EMPTY,
    Injection,
    annotate,
    injection_for,
    innermost,
    instance_of,
    is_alias,
    open_parameters,
    resolve_annotation,
    split_metadata,
)
from argi_actions.tools._callback import Callback
from argi_actions.tools._context import FromContext
from argi_actions.tools._parameter import Choices, Parameter
from argi_actions.tools._results import ResultType
from argi_actions.tools._schema import Schema
from argi_actions.tools._validators import NO_SCHEMA, validator_for

_NOT_DATA = (PydanticInvalidForJsonSchema, PydanticSchemaGenerationError)
_SECRET = (
    "a secret would reach the model and the plan. "
    "Take it from the context with Annotated[SecretStr, FromContext('key')]."
)
_LEFT_OUT = object()


@dataclass
class Signature:
    description: str = ""
    params: dict[str, Parameter] = field(default_factory=dict)
    injected: dict[str, Injection] = field(default_factory=dict)
    by_position: dict[str, Any] = field(default_factory=dict)
    #: Makes each parameter's default, for a call whose plan has no value for it.
    defaults: dict[str, Callable[[], Any]] = field(default_factory=dict)
    result: ResultType = field(default_factory=ResultType)
    from_schema: bool = False


def read_signature(function: Callable[..., Any], action: str) -> Signature:
    description, documented = _read_docstring(function)
    read = Signature(description)
    _refuse_missing_self(function, action)
    try:
        parameters, returned = open_parameters(function)
    except ValueError:
        raise UsageError(f"Action {action!r} has no signature to read. Wrap it in a function.") from None
    live: dict[str, Callable[..., Any]] = {}
    for index, parameter in enumerate(_named_parameters(parameters, function)):
        name = parameter.name
        if index == 0 and name in ("self", "cls") and parameter.annotation is EMPTY:
            owner = getattr(function, "__qualname__", "").rpartition(".")[0].rpartition(".")[2]
            example = owner if owner.isidentifier() else "Shop"
            raise UsageError(
                f"Action {action!r} is a method. Register an instance of its class: [{example}()]."
            )
        if parameter.kind is parameter.POSITIONAL_ONLY:
            read.by_position[name] = parameter.default
        annotation, unknown = resolve_annotation(parameter.annotation, function)
        if injection := injection_for(parameter, annotation, unknown):
            read.injected[name] = injection
            continue
        where = f"Action {action!r}, parameter {name!r}"
        if not unknown and _is_secret(annotation):
            if _has_plain_default(parameter):
                continue
            raise UsageError(f"{where}: {_SECRET}")
        if unknown:
            raise UsageError(
                f"{where}: the type {unknown[0]!r} cannot be found at run time. "
                "Import it outside `if TYPE_CHECKING:`, or define it at module level."
            )
        try:
            _refuse_nested_safeguards(split_metadata(annotation)[0])
            read.params[name], choices = _read_parameter(parameter, annotation, documented.get(name), read)
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
        except NO_SCHEMA as error:
            # A parameter such as `clock: Callable[[], float] = time.time` is hidden, and keeps its default.
            if isinstance(error, _NOT_DATA) and _has_plain_default(parameter):
                continue
            raise UsageError(
                f"{where}: a model cannot write a value of type {annotation!r}. Give it a type that has a JSON "
                "form, or take it from the context with Annotated[..., FromContext('key')]. "
                f"({str(error).splitlines()[0].partition('. ')[0]})"
            ) from error
        _refuse_foreign_injection((parameter.default, *read.params[name].metadata), where)
        if choices:
            live[name] = choices
    for name, choices in live.items():
        read.params[name].live_choices = Callback(
            choices,
            f"Action {action!r}: the choices of {name!r}",
            offered=[other for other in read.params if other != name],
            injected=read.injected,
            instance=instance_of(function),
        )
    returned, unknown = resolve_annotation(returned, function)
    read.result = ResultType(Any if unknown else returned)
    return read


def read_injected(function: Callable[..., Any]) -> dict[str, Injection]:
    """The parameters of a function that the context fills."""
    try:
        parameters = open_parameters(function)[0]
    except ValueError:
        return {}
    named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    found = {p.name: injection_for(p, *resolve_annotation(p.annotation, function)) for p in named}
    return {name: injection for name, injection in found.items() if injection}


def _named_parameters(
    parameters: list[inspect.Parameter], function: Callable[..., Any]
) -> Iterator[inspect.Parameter]:
    """The parameters without `*args` and `**kwargs`, but with the fields of `**kwargs: Unpack[SomeTypedDict]`."""
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            annotation, _ = resolve_annotation(parameter.annotation, function)
            for fields in filter(is_typeddict, typing.get_args(annotation)):
                for name, hint in get_type_hints(fields, include_extras=True).items():
                    origin: Any = typing.get_origin(hint)
                    marked = origin in (typing.Required, typing.NotRequired)
                    required = origin is typing.Required if marked else name in fields.__required_keys__
                    yield inspect.Parameter(
                        name,
                        parameter.KEYWORD_ONLY,
                        default=EMPTY if required else _LEFT_OUT,
                        annotation=typing.get_args(hint)[0] if marked else hint,
                    )
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            yield parameter


def _refuse_missing_self(function: Any, action: str) -> None:
    """Python would pass the instance as the first argument, and that parameter would vanish from the tool."""
    if not inspect.ismethod(function) or not inspect.isfunction(function.__func__):
        return
    first = next(iter(open_parameters(function.__func__)[0]), None)
    if first is None or (
        first.kind is first.POSITIONAL_OR_KEYWORD
        and first.name not in ("self", "cls", "this", "_")
        and function.__func__.__qualname__.split(".")[-2:-1] not in ([], ["<locals>"])
    ):
        raise UsageError(f"Action {action!r} is a method with no self. Make self its first parameter.")


def _refuse_nested_safeguards(bare: Any) -> None:
    """Refuse `FromContext`, `grounded` or `choices` inside a type, where they would have no effect."""
    for item in _nested_metadata(bare, set()):
        if isinstance(item, FromContext) or item is FromContext:
            raise UsageError(
                "FromContext is inside its type, where a model would fill it. Make it a parameter."
            )
        if isinstance(item, Param) and (item.grounded or item.choices is not None):
            raise UsageError(
                "a Param with grounded or choices is inside its type, where it has no effect. "
                "Put it on the parameter itself, as in Annotated[list[str], Param(...)]."
            )


def _refuse_foreign_injection(markers: Iterable[Any], where: str) -> None:
    """Another framework would fill such a parameter, often with the user's identity. Here a model would."""
    for marker in markers:
        for kind in (marker if inspect.isclass(marker) else type(marker)).__mro__:
            if kind.__name__ in ("Depends", "InjectedToolArg"):
                raise UsageError(
                    f"{where}: {kind.__name__} has no effect in an action, so a check in it would be skipped. "
                    "Take the value from the context with Annotated[..., FromContext('key')], and put any "
                    "check in a policy."
                )


def _has_plain_default(parameter: inspect.Parameter) -> bool:
    return parameter.default is not EMPTY and not isinstance(parameter.default, FieldInfo | Param)


def _is_secret(annotation: Any) -> bool:
    return hasattr(annotation, "get_secret_value") or any(map(_is_secret, typing.get_args(annotation)))


def _read_docstring(function: Any) -> tuple[str, dict[str, str]]:
    written = innermost(function)
    is_object = getattr(written, "__name__", "") == "__call__" and not written.__doc__
    text = inspect.getdoc(function if is_object else written) or ""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    try:
        parsed = docstring_parser.parse(text)
    except (docstring_parser.ParseError, IndexError):
        return text, {}
    documented = {param.arg_name: " ".join((param.description or "").split()) for param in parsed.params}
    return (parsed.description or "").strip(), documented


def _read_parameter(
    parameter: inspect.Parameter, annotation: Any, documented: str | None, read: Signature
) -> tuple[Parameter, Callable[..., Any] | None]:
    bare, metadata = split_metadata(annotation)
    default = parameter.default
    if isinstance(default, FieldInfo | Param):
        metadata, default = (*metadata, default), EMPTY
    param = next((item for item in reversed(metadata) if isinstance(item, Param)), Param())
    make_default: Callable[[], Any] | None = None if default is EMPTY else lambda: default
    descriptions = [documented]
    constraints: list[Any] = []
    factory = False
    for item in metadata:
        if isinstance(item, FieldInfo):
            descriptions.append(item.description)
            if not item.is_required():
                make_default = functools.partial(
                    item.get_default, call_default_factory=True, validated_data={}
                )
                factory = item.default_factory is not None
            plain = item.discriminator is None and item.json_schema_extra is None and not item.examples
            constraints += item.metadata if plain else [item]
        elif isinstance(item, str):
            descriptions.append(item)
        elif not isinstance(item, Param):
            constraints.append(item)
    validator = validator_for(annotate(bare, constraints))
    schema = dict(validator.input_schema)
    if '"format":"password"' in canonical(schema):
        raise UsageError(_SECRET)
    if description := param.description or next(filter(None, reversed(descriptions)), None):
        schema["description"] = description
    if param.examples:
        schema["examples"] = to_data([param.examples] if isinstance(param.examples, str) else param.examples)
    choices, listed = param.choices, Choices()
    if isinstance(choices, str):
        raise UsageError(f"choices is a list or a function, not the text {choices!r}.")
    if choices is not None and (inspect.isclass(choices) or not callable(choices)):
        listed = Choices(choices)  # type: ignore[arg-type]
        schema, choices = _with_choices(schema, list(listed)), None
    ask = None if param.ask is None else variants(param.ask)
    made = Parameter(parameter.name, schema, make_default is None, validator, None, ask, param.grounded)
    made.fixed_choices = listed
    made.metadata = (*metadata, *_nested_metadata(bare, set()))
    # A sensitive field makes the whole argument sensitive.
    made.sensitive = any(isinstance(item, Param) and item.sensitive for item in made.metadata)
    if make_default and default is not _LEFT_OUT:
        _set_default(made, make_default, factory, read)
    return made, choices


def _nested_metadata(annotation: Any, seen: set[Any]) -> list[Any]:
    """The `Annotated` metadata anywhere in a type, that of its fields included."""
    own, members = list(getattr(annotation, "__metadata__", ())), list(typing.get_args(annotation))
    if (inspect.isclass(annotation) or is_alias(annotation)) and not members and annotation not in seen:
        seen.add(annotation)
        if is_alias(annotation):
            members = [annotation.__value__]
        elif issubclass(annotation, BaseModel):
            own = [item for info in annotation.model_fields.values() for item in info.metadata]
            members = [info.annotation for info in annotation.model_fields.values()]
        elif dataclasses.is_dataclass(annotation) or is_typeddict(annotation):
            with suppress(NameError):
                members = list(get_type_hints(annotation, include_extras=True).values())
    return own + [item for member in members for item in _nested_metadata(member, seen)]


def _with_choices(schema: Schema, values: list[Any]) -> Schema:
    """The schema, held to a fixed list of choices. For a list, they are the choices of each item."""
    if "anyOf" in schema:
        return {**schema, "anyOf": [_with_choices(branch, values) for branch in schema["anyOf"]]}
    if schema.get("type") == "array":
        return {**schema, "items": _with_choices(schema.get("items", {}), values)}
    return schema if schema.get("type") == "null" else {**schema, "enum": values}


def _set_default(parameter: Parameter, make: Callable[[], Any], factory: bool, read: Signature) -> None:
    """Let plans record the default, if its JSON form gives the same value back."""
    if factory:
        parameter.default = lambda: exact_data(make())
        read.defaults[parameter.name] = make
        return
    value = make()
    try:
        data = to_data(value)
        checked = parameter.check(data)
        recordable = not checked.problems and bool(checked.value == value)
    except ValueError:
        recordable = False
    if recordable:
        data = sorted(data, key=repr) if isinstance(value, set | frozenset) else data
        parameter.schema["default"] = data
        parameter.default = lambda: copy.deepcopy(data)
    read.defaults[parameter.name] = (lambda: copy.deepcopy(value)) if recordable else make
