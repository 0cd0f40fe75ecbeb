"""Reading one parameter's annotation, however it was written."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Optional, Union

from argi_actions.tools._action import Param, declaration_of
from argi_actions.tools._context import ActionContext, FromContext

EMPTY: Any = inspect.Parameter.empty

# Names that a module may import for type checkers only.
_WELL_KNOWN = {
    "ActionContext": ActionContext,
    "Annotated": Annotated,
    "Any": Any,
    "FromContext": FromContext,
    "Optional": Optional,
    "Param": Param,
}


class _AnyMember(type):
    def __getattr__(cls, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls


class _Unknown(metaclass=_AnyMember):
    """Stands for a name that exists only for type checkers, and for whatever is taken from it."""

    def __class_getitem__(cls, _: Any) -> type:
        return cls


@dataclass(frozen=True, slots=True)
class Injection:
    """A parameter that the context fills: with one key, or with all of itself if `key` is None."""

    key: str | None
    default: Any = EMPTY

    def take(self, context: ActionContext) -> Any:
        if self.key is None:
            return context
        return context[self.key] if self.default is EMPTY else context.get(self.key, self.default)


def _layers(function: Any) -> Iterator[Any]:
    """A callable, and each partial, bound method, wrapper and callable object beneath it."""
    while True:
        yield function
        if isinstance(function, functools.partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif inspect.isroutine(function) or inspect.isclass(function):
            return
        else:
            function = type(function).__call__


def innermost(function: Any) -> Any:
    """The app's own function, beneath any partial or decorator."""
    return list(_layers(function))[-1]


def name_of(function: Any) -> str:
    """A callable's own name. For a callable object, that of its class."""
    layer = next(layer for layer in _layers(function) if not isinstance(layer, functools.partial))
    return getattr(layer, "__name__", None) or type(layer).__name__


def instance_of(function: Any) -> Any:
    """The object that a method is bound to, if any."""
    return next((layer.__self__ for layer in _layers(function) if inspect.ismethod(layer)), None)


def open_parameters(function: Any) -> tuple[list[inspect.Parameter], Any]:
    """The parameters that no partial has fixed, and the return annotation. Raises `ValueError` for a builtin."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        declared = inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        declared = inspect.signature(function)
    fixed = {
        key for layer in _layers(function) if isinstance(layer, functools.partial) for key in layer.keywords
    }
    return [p for p in declared.parameters.values() if p.name not in fixed], declared.return_annotation


def resolve_annotation(annotation: Any, function: Callable[..., Any]) -> tuple[Any, list[str]]:
    """The annotation as real types, and the names in it that could not be found."""
    if annotation is EMPTY:
        return Any, []
    if isinstance(annotation, type) or not _is_postponed(annotation):
        return annotation, []
    written = innermost(function)
    module = getattr(written, "__globals__", None) or vars(sys.modules[written.__module__])
    scope = {name: value for name, value in _WELL_KNOWN.items() if name not in module}
    if (instance := instance_of(function)) is not None:
        for owner in reversed((instance if inspect.isclass(instance) else type(instance)).__mro__):
            scope |= {k: v for k, v in vars(owner).items() if inspect.isclass(v)} | {owner.__name__: owner}
    if declaration := declaration_of(function):
        scope |= declaration.scope
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    unknown: list[str] = []
    while True:
        try:
            return typing.get_type_hints(holder, module, scope, include_extras=True)["it"], unknown
        except NameError as error:
            if not error.name or error.name in unknown:
                return _Unknown, unknown or [str(annotation)]
            unknown.append(error.name)
            scope[error.name] = _Unknown
        except (AttributeError, SyntaxError, TypeError):
            return _Unknown, [str(annotation)]


def _is_postponed(annotation: Any) -> bool:
    if isinstance(annotation, str | typing.ForwardRef):
        return True
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return False
    return any(map(_is_postponed, members[:1] if origin is Annotated else members))


def is_alias(annotation: Any) -> bool:
    """Whether a `type` statement made it."""
    return type(annotation).__name__ == "TypeAliasType"


def split_metadata(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """The bare type and its `Annotated` metadata. `Annotated[X, ...] | None` counts as annotated too."""
    if is_alias(annotation):
        inner, metadata = split_metadata(annotation.__value__)
        return (inner, metadata) if metadata else (annotation, ())
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        inner, metadata = split_metadata(members[0])
        return inner, (*metadata, *members[1:])
    if origin in (Union, types.UnionType) and len(members) == 2 and type(None) in members:
        inner, metadata = split_metadata(next(member for member in members if member is not type(None)))
        ours = tuple(item for item in metadata if isinstance(item, Param | FromContext))
        if ours:
            return annotate(inner, [item for item in metadata if item not in ours]) | None, ours
    return annotation, ()


def annotate(bare: Any, metadata: list[Any]) -> Any:
    return Annotated[bare, *metadata] if metadata else bare


def injection_for(parameter: inspect.Parameter, annotation: Any, unknown: list[str]) -> Injection | None:
    """How the context fills this parameter, or None if it is the model's to fill."""
    bare, metadata = split_metadata(annotation)
    if isinstance(parameter.default, FromContext):
        return Injection(parameter.default.key or parameter.name)
    for item in metadata:
        if isinstance(item, FromContext) or item is FromContext:
            key = item.key if isinstance(item, FromContext) else None
            return Injection(key or parameter.name, parameter.default)
    if any(map(_is_resource_dependency, (parameter.default, *metadata))):
        is_default = _is_resource_dependency(parameter.default)
        return Injection(parameter.name, EMPTY if is_default else parameter.default)
    is_union = typing.get_origin(bare) in (Union, types.UnionType)
    members = typing.get_args(bare) if is_union else (bare,)
    if any(type(member) is type(ActionContext) and issubclass(member, ActionContext) for member in members):
        return Injection(None)
    named_so = parameter.name in ("ctx", "context") or not {"Context", "ActionContext"}.isdisjoint(unknown)
    if _Unknown in members and named_so:
        return Injection(None)
    if parameter.annotation is EMPTY and parameter.name == "ctx":
        return Injection(None)
    return None


def _is_resource_dependency(marker: Any) -> bool:
    """Whether it is FastAPI's `Depends` on a function that yields, such as one that opens a session.

    Any other dependency may be a check of who is calling, which must not be skipped without a word.
    """
    if type(marker).__name__ != "Depends" or getattr(marker, "dependency", None) is None:
        return False
    opens = innermost(marker.dependency)
    return inspect.isgeneratorfunction(opens) or inspect.isasyncgenfunction(opens)


def bind_call(
    function: Callable[..., Any], by_position: Mapping[str, Any], values: dict[str, Any]
) -> "functools.partial[Any]":
    """The call, ready to make. `by_position` holds each positional-only parameter, with its default."""
    positional = [values.pop(name, default) for name, default in by_position.items()]
    return functools.partial(function, *positional, **values)
