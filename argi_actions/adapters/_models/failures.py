"""Turning any SDK's exception into a `ModelError`.

A framework may use any SDK, so this looks at an exception's attributes and class names, and imports none.
"""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from argi_actions.chat import ChatRequest, ModelError, ModelTimeout, ModelUnavailable, RequestRejected
from argi_actions.chat._errors import error_for_status
from argi_actions.chat._messages import files_in
from argi_actions.errors import ArgiError, scrub

_MAX_DETAIL = 600
_SECRET_HEADER = re.compile(r"auth|key|token|secret", re.IGNORECASE)
_CONNECTION_ERROR = re.compile(
    r"Connect|Transport|Protocol|Payload|IncompleteStream|JSONDecode|ResponseValidation"
)
_ABOUT_FORMAT = re.compile(r"schema|grammar|response_format", re.IGNORECASE)
_ABOUT_FILES = re.compile(r"image|multi.?modal|mmproj|vision|\bpdf\b", re.IGNORECASE)
# Groq answers 400 when one sample is bad. The request is fine, and the next sample may be too.
_BAD_GENERATION = ("tool_use_failed", "json_validate_failed", "output_parse_failed")
# An error inside a stream, or in the body of a 200, has only its type to go by.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
}


class ErrorInReply(Exception):
    """The server reported a failure inside a reply whose status was 200."""

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        self.body = body


def neutral_error(error: Exception, model: str, request: ChatRequest, secrets: list[str]) -> ArgiError:
    """The library's error for `error`, with `secrets` and the failed request's keys blanked."""
    if isinstance(error, ArgiError):
        return error
    chain = list(_causes(error))
    secrets = [*secrets, *(secret for cause in chain for secret in _sent_secrets(cause))]

    def describe(what: str, detail: object = "") -> str:
        text = " ".join(scrub(str(detail), *secrets).split())[:_MAX_DETAIL]
        return f"{model}: {what}: {text}" if text else f"{model}: {what}."

    for cause in chain:
        if "Payload" in type(cause).__name__:
            # aiohttp reports a dropped connection as a payload error whose cause has the status 400.
            break
        body = _error_body(cause)
        stated = _stated_status(cause, body)
        if not (stated or body):
            continue
        status = stated or _status_of_type(body)
        detail = " ".join(filter(None, [str(body.get("message") or cause), _upstream_error(body)]))
        message = describe(f"the server answered {stated}" if stated else "the reply failed", detail)
        if status in (404, 415, 500) and files_in(request) and _ABOUT_FILES.search(detail):
            # Local servers and gateways report a model that cannot see in these ways too.
            return RequestRejected(message, status=status)
        if status == 404:
            message += " (Check the model's name, and the base URL, which usually ends in /v1.)"
        if "/v1/responses" in detail:
            message += " (Use the model string 'openai-responses:NAME', or pass api='responses'.)"
        if body.get("code") in _BAD_GENERATION or any(code in detail for code in _BAD_GENERATION):
            return ModelUnavailable(message, status=status)
        if status == 500 and request.output and _ABOUT_FORMAT.search(detail):
            # Some local servers report a schema that they cannot compile as a fault of their own.
            return RequestRejected(message, status=status)
        failure = error_for_status(status, message, _retry_after(cause))
        if "insufficient_quota" in (body.get("code"), body.get("type")):
            failure.retryable = False
        return failure
    kinds = " ".join(kind.__name__ for cause in chain for kind in type(cause).__mro__)
    if "Timeout" in kinds:
        return ModelTimeout(describe("no reply came in time"))
    if _CONNECTION_ERROR.search(kinds):
        url = getattr(_request_of(error), "url", None)
        where = f" from {url.netloc.decode()}" if url is not None and hasattr(url, "netloc") else ""
        return ModelUnavailable(describe(f"no readable reply came{where}", str(chain[-1]) or error))
    kind = ModelUnavailable if getattr(error, "is_retryable", False) else ModelError
    return kind(describe(type(error).__name__, error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _request_of(error: BaseException) -> Any:
    for holder in (error, getattr(error, "response", None)):
        # On httpx's objects this is a property that raises when it is unset.
        with suppress(AttributeError, RuntimeError):
            return holder.request  # type: ignore[union-attr]
    return None


def _sent_secrets(error: BaseException) -> list[str]:
    headers = getattr(_request_of(error), "headers", {})
    return [value.rpartition(" ")[2] for name, value in headers.items() if _SECRET_HEADER.search(name)]


def _error_body(error: BaseException) -> Mapping[str, Any]:
    body = getattr(error, "body", None) or getattr(error, "details", None)
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, Mapping):
        body = body.get("error") or body
    return body if isinstance(body, Mapping) else {"message": body} if isinstance(body, str) else {}


def _upstream_error(body: Mapping[str, Any]) -> str:
    """The words of the provider behind a gateway. OpenRouter's own message is only "Provider returned error"."""
    metadata = body.get("metadata")
    if not isinstance(metadata, Mapping) or not metadata.get("raw"):
        return ""
    return f"({metadata.get('provider_name') or 'upstream'}: {metadata['raw']})"


def _stated_status(error: BaseException, body: Mapping[str, Any]) -> int | None:
    response = getattr(error, "response", None)
    stated = [getattr(error, name, None) for name in ("status_code", "code", "status")]
    for status in (*stated, getattr(response, "status_code", None), body.get("code")):
        if isinstance(status, int) and 300 <= status < 600:
            return status
    return None


def _status_of_type(body: Mapping[str, Any]) -> int:
    return _STATUS_OF_TYPE.get(str(body.get("code"))) or _STATUS_OF_TYPE.get(str(body.get("type")), 503)


def _retry_after(error: BaseException) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(seconds, 0)
    with suppress(KeyError, TypeError, ValueError):
        return max(
            (parsedate_to_datetime(str(headers["retry-after"])) - datetime.now(UTC)).total_seconds(), 0
        )
    return None
