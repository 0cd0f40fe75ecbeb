"""The app's own arguments, checked early, so that each kind of mistake is told in the same words."""

import inspect
import math
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from argi_actions.errors import UsageError

#: A number of seconds, or a `timedelta`.
Duration = float | timedelta


def require_count(name: str, given: object, *, least: int = 1) -> int:
    if type(given) is not int or given < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {given!r}.")
    return given


def require_name(name: str, given: object) -> str:
    if not isinstance(given, str) or not given.strip():
        # An object that was passed in place of its id may hold private values, so only its type is named.
        shown = repr(given) if isinstance(given, str | int | None) else type(given).__name__
        hint = f" Pass its .{name}." if hasattr(given, name) else ""
        raise UsageError(f"{name} must be a non-empty string, not {shown}.{hint}")
    return given


def takes_arguments(function: Callable[..., object], count: int) -> bool:
    """Whether `function` can be called with this many positional arguments."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # A built-in function may have no signature.
        pass
    return True


def seconds(name: str, given: Duration, *, allow_infinite: bool = False) -> float:
    """A positive duration in seconds. Allow an infinite one only for a time limit that is never stored."""
    value = given.total_seconds() if isinstance(given, timedelta) else given
    if allow_infinite and value == math.inf:
        return math.inf
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise UsageError(f"{name} must be a positive number of seconds, or a timedelta, not {given!r}.")
    # At most a century, so that adding it to the present always gives a valid date.
    return float(min(value, 3.2e9))


def as_list(given: Any) -> list[Any]:
    """One thing will do where a list is taken, so that a string is never read letter by letter."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
