"""How a model call fails. Messages never hold a key, or the bytes of a file."""

import re
from datetime import timedelta

from argi_actions._options import Duration
from argi_actions.errors import ArgiError, scrub

# A server or an SDK may quote the request that it refuses: as base64, from its start or not, or as Python's bytes.
_FILE_DATA = re.compile(
    r"(?:iVBORw|/9j/|R0lGOD|UklGR|JVBER)[A-Za-z0-9+/=]*(?:\.\.\.[A-Za-z0-9+/=]+)?|[A-Za-z0-9+/]{80,}=*"
    r"""|\bb['"](?:\\x89PNG|\\xff\\xd8|GIF8|RIFF|%PDF).*"""
)


def safe_to_show(text: str) -> str:
    return scrub(_FILE_DATA.sub("[file data]", text))


class ModelError(ArgiError):
    """A model call failed. `retryable` says whether the same request may succeed later.

    Args:
        message: What went wrong. Anything in it that looks like a key is blanked.
        status: The HTTP status, if there was one.
        retry_after: How long the provider asks to wait before the next request. It is kept in seconds.
    """

    retryable = False

    def __init__(self, message: str = "", *, status: int | None = None, retry_after: Duration | None = None):
        super().__init__(safe_to_show(message))
        self.status = status
        self.retry_after = retry_after.total_seconds() if isinstance(retry_after, timedelta) else retry_after


class AuthenticationFailed(ModelError):
    """The key is missing or wrong, or may not use this model."""


class RateLimited(ModelError):
    """The provider asks for fewer requests."""

    retryable = True


class ModelTimeout(ModelError):
    """No reply came in time."""

    retryable = True


class ModelUnavailable(ModelError):
    """The server is down or overloaded, broke off a stream, or could not produce a usable reply this time."""

    retryable = True


class RequestRejected(ModelError):
    """The server refuses this request as it stands: its schema, its size or one of its options."""


class Unsupported(RequestRejected):
    """The client cannot represent this request, and sent nothing."""


def error_for_status(status: int, message: str, retry_after: float | None = None) -> ModelError:
    """The neutral error for an HTTP status."""
    kinds: dict[int, type[ModelError]] = {
        400: RequestRejected,
        401: AuthenticationFailed,
        403: AuthenticationFailed,
        408: ModelTimeout,
        409: ModelUnavailable,
        413: RequestRejected,
        422: RequestRejected,
        429: RateLimited,
        501: RequestRejected,
    }
    kind = kinds.get(status, ModelUnavailable if status >= 500 else ModelError)
    return kind(message, status=status, retry_after=retry_after)
