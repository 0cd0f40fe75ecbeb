"""Before Python 3.12 pydantic refuses `typing.TypedDict`, which is the one that people write."""

import functools
import operator
import sys
import types
import typing
from typing import Annotated, Any

import typing_extensions


def portable(annotation: Any, _made: dict[Any, Any] | None = None) -> Any:
    """The annotation, with each `typing.TypedDict` in it rebuilt as the kind that pydantic takes."""
    if sys.version_info >= (3, 12):
        return annotation
    made = {} if _made is None else _made
    if typing.is_typeddict(annotation):
        if annotation not in made:
            _rebuild(annotation, made)
        return made[annotation]
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is None or origin is typing.Literal:
        return annotation
    if origin is Annotated:
        inner = portable(members[0], made)
        return annotation if inner is members[0] else Annotated[inner, *members[1:]]
    changed = tuple(portable(member, made) for member in members)
    if all(map(operator.is_, changed, members)):
        return annotation
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, changed)
    return origin[changed[0] if len(changed) == 1 else changed]


def _rebuild(original: Any, made: dict[Any, Any]) -> None:
    make: Any = typing_extensions.TypedDict
    # Registered before its fields are read, so that a field can refer back to it.
    twin = made[original] = make(original.__name__, {})
    hints = typing.get_type_hints(original, localns={original.__name__: original}, include_extras=True)
    twin.__annotations__ = {name: portable(hint, made) for name, hint in hints.items()}
    twin.__required_keys__ = original.__required_keys__
    twin.__optional_keys__ = original.__optional_keys__
    twin.__doc__ = original.__doc__
