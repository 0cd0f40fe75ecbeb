"""What the library raises. A model's mistakes are never raised: they are data in a plan or a result."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = [
    "ActionFailed",
    "ArgiError",
    "BadFile",
    "Conflict",
    "FormatError",
    "InDoubt",
    "MissingExtra",
    "NotFound",
    "StoreError",
    "UsageError",
]


class ArgiError(Exception):
    """The base of every error that the library raises."""


class UsageError(ArgiError, ValueError, TypeError):
    """A mistake in the app's own code or settings. The message names the fix."""


class MissingExtra(UsageError, ImportError):
    """An optional dependency is not installed."""


class BadFile(UsageError):
    """An attachment is too large, or of a kind that is not taken. The message is fit to show to its sender."""


class NotFound(ArgiError, LookupError):
    """No such run, session or approval, or it belongs to another owner."""


class Conflict(ArgiError):
    """Someone else changed the record first, or decided the other way."""


class StoreError(ArgiError):
    """The store cannot be reached or written."""


class FormatError(ArgiError, ValueError):
    """Stored data is damaged, or was written by a newer release. It is left untouched."""


class ActionFailed(ArgiError):
    """Raised by an action to say that nothing happened. Its message is shown to users and models."""


class InDoubt(ArgiError):
    """Raised by an action that cannot tell whether it took effect. Its message is safe to show."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that a missing one names its install command."""
    try:
        yield
    except MissingExtra:
        raise
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"The package {error.name!r} is not installed. Run: pip install 'argi-actions[{extra}]'"
        ) from error


SECRET_SHAPES = re.compile(
    r"(?<=://)[^/\s:@]*:[^/\s]*(?=@)"
    r"|(?<=Bearer )\S+"
    r"|\b(?:sk|rk|gsk|xai|hf)[-_][\w*-]{8,}"
    r"|\bAIza[\w-]{20,}"
    r"|(?i:(?<=key=)|(?<=password=)|(?<=pwd=)|(?<=secret=)|(?<=token=))[^\s&]+"
)


def scrub(text: str, *secrets: str | None) -> str:
    """Blank the given secrets in `text`, and whatever has the shape of a key or a password."""
    for secret in secrets:
        # A dummy key such as "x" would blank ordinary letters.
        if secret and len(secret) >= 6:
            text = text.replace(secret, "***")
    return SECRET_SHAPES.sub("***", text)
