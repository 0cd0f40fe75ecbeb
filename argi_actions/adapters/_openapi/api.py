"""Calling the API, and telling a clean failure from a write that may have happened."""

import base64
import functools
import json
import re
import ssl
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote

from argi_actions._json import exact_data, refuse_constant
from argi_actions._sync import call_app
from argi_actions._text import printable, shorten
from argi_actions.adapters._openapi.operation import PLACEHOLDER, Operation, essence, is_json
from argi_actions.adapters._openapi.request import Draft
from argi_actions.adapters._openapi.styles import Slot, Unsendable
from argi_actions.errors import ActionFailed, InDoubt, UsageError, needs_extra, scrub
from argi_actions.tools import ActionContext, FromContext, Tool

with needs_extra("openapi"):
    import httpx

#: A value that the app gives: itself, a key of the context, or a function of the context.
Supplied = str | int | FromContext | Callable[[ActionContext], Any]

_LARGEST_ANSWER = 10_000_000
_MOST_REDIRECTS = 5
_SECONDS_TO_CONNECT = 10.0
_TRY_LATER = (408, 429)


@dataclass(frozen=True, slots=True, repr=False)
class Api:
    """What all the operations of one import share. `routes` are the spec's methods and paths."""

    base_url: str
    headers: Mapping[str, Supplied]
    parameters: Mapping[str, Supplied]
    idempotency_header: str | None
    transport: httpx.AsyncBaseTransport | None
    routes: list[tuple[str, str]]
    is_the_apps: Callable[[str, str], bool]

    def sources(self, operation: Operation) -> list[tuple[Slot, Supplied]]:
        """What the app gives to each call of an operation."""
        headers = [(Slot(name, "header", "simple", False), source) for name, source in self.headers.items()]
        return headers + [(slot, self.parameters[slot.name]) for slot in operation.supplied]

    async def call(
        self, operation: Operation, tool: Tool, args: dict[str, Any], context: ActionContext
    ) -> Any:
        draft = Draft(operation)
        for name, value in args.items():
            draft.put(operation.arguments[name].slot, value)
        if taken := [name for place, name in draft.names() if self.is_the_apps(place, name)]:
            raise ActionFailed(f"{tool.name} was not sent, as only the app may set {taken[0]!r}.")
        secrets = await self._supply(draft, tool, context)
        if self.idempotency_header and context.idempotency_key and not tool.read_only:
            draft.headers[self.idempotency_header.lower()] = context.idempotency_key
        if self._is_another_route(operation, draft.path()):
            raise ActionFailed(f"{tool.name} was not sent, as its path would name another operation.")
        target, headers, body = draft.finish()
        request = httpx.Request(operation.method, self.base_url + target, headers=headers, content=body)
        response, content = await self._exchange(request, tool)
        if not response.is_success:
            raise _failure(tool, response, content, secrets)
        return _value(response, content)

    async def _supply(self, draft: Draft, tool: Tool, context: ActionContext) -> list[str]:
        """Put in the app's own values, and give their texts, which no error may show."""
        secrets = []
        for slot, source in self.sources(draft.operation):
            try:
                value = await _supplied(source, slot.name, context)
                draft.put(slot, value)
            except Unsendable as error:
                raise ActionFailed(f"{tool.name} was not sent: the app's {slot.name} {error}.") from None
            secrets += [str(value), *re.split(r"[\s;=]", str(value))[1:]]
        return secrets

    def _is_another_route(self, operation: Operation, path: str) -> bool:
        """Whether a value has made, say, `/orders/{id}` into the spec's own `/orders/all`."""
        fixed = len(PLACEHOLDER.sub("", operation.path))
        return any(
            re.fullmatch("[^/]+".join(map(re.escape, PLACEHOLDER.split(other)[::2])), unquote(path))
            for method, other in self.routes
            if method == operation.method and len(PLACEHOLDER.sub("", other)) > fixed
        )

    async def _exchange(self, request: httpx.Request, tool: Tool) -> tuple[httpx.Response, bytes | None]:
        """The last response and its body. The body is None if a failure's could not be read."""
        # Connecting ends before the tool's timeout does, so that a server that is down leaves no doubt.
        limits = {"timeout": {"connect": min(_SECONDS_TO_CONNECT, (tool.timeout or float("inf")) / 2)}}
        try:
            async with AsyncExitStack() as stack:
                # A client would log each URL, and would carry one user's cookies into another's call.
                transport = self.transport or await stack.enter_async_context(
                    httpx.AsyncHTTPTransport(verify=_tls_context())
                )
                for _ in range(_MOST_REDIRECTS + 1):
                    request.extensions = limits
                    response = await transport.handle_async_request(request)
                    stack.push_async_callback(response.aclose)
                    if not (tool.read_only and (following := _redirected(request, response))):
                        break
                    request = following
                return response, await _content(response, tool)
        except InDoubt:
            raise
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            # For a read, `InDoubt` is a failure that `retries` may try again.
            kind = InDoubt if tool.read_only else ActionFailed
            cause = scrub(str(error)) or type(error).__name__
            raise kind(f"{tool.name} was not sent, as the API cannot be reached: {cause}") from None
        except Exception as error:
            raise InDoubt(f"The API gave no whole answer to {tool.name} ({type(error).__name__}).") from None


def checked_base_url(given: object) -> str:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(str(given))
        if (
            url.scheme in ("http", "https")
            and url.host
            and not url.userinfo
            and not re.search("[?#{]", str(given))
        ):
            return str(url).rstrip("/")
    raise UsageError(
        "The base URL must be like https://api.example.com/v1, with no password or query. "
        "Sign-in goes in the headers."
    )


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


async def _supplied(source: Supplied, name: str, context: ActionContext) -> Any:
    try:
        if isinstance(source, FromContext):
            value = context[source.key or name]
        else:
            value = await call_app(source, context) if callable(source) else source
    except KeyError as error:
        raise Unsendable(f"needs the context key {scrub(str(error))}") from None
    if value is None or value == "":
        raise Unsendable("has no value")
    return exact_data(value.get_secret_value() if hasattr(value, "get_secret_value") else value)


def _redirected(request: httpx.Request, response: httpx.Response) -> httpx.Request | None:
    """The request that a redirect asks for, if that is to the same scheme, host and port."""
    if not response.has_redirect_location or (request.method != "GET" and response.status_code < 307):
        return None
    old, new = request.url, request.url.join(response.headers["location"])
    if (old.scheme, old.netloc) != (new.scheme, new.netloc):
        return None
    return httpx.Request(request.method, new, headers=request.headers, content=request.content)


async def _content(response: httpx.Response, tool: Tool) -> bytes | None:
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > _LARGEST_ANSWER:
                raise InDoubt(f"The API's answer to {tool.name} is larger than {_LARGEST_ANSWER:,} bytes.")
    except (InDoubt, httpx.HTTPError):
        if response.is_success:
            raise
        return None
    return bytes(content)


def _failure(tool: Tool, response: httpx.Response, content: bytes | None, secrets: list[str]) -> Exception:
    code = response.status_code
    status = f"{code} {httpx.codes.get_reason_phrase(code)}".strip()
    if response.is_redirect:
        # A server may redirect after it has done the write.
        return InDoubt(f"The API answered {tool.name} with a redirect ({status}), which was not followed.")
    if not response.is_client_error or (tool.read_only and code in _TRY_LATER):
        return InDoubt(f"The API answered {tool.name} with {status}.")
    # A 401 often quotes a part of the key.
    text = "" if code == 401 else (content or b"").decode(errors="replace")
    with suppress(ValueError, RecursionError):
        text = json.dumps(json.loads(text), ensure_ascii=False)  # Undoes escapes, such as \/, in a secret.
    forms = {form for each in secrets for form in (each, quote(each, safe=""), json.dumps(each)[1:-1])}
    text = " ".join(scrub(text, *sorted(forms, key=len, reverse=True)).split())
    detail = f": {printable(shorten(text, 500))}" if text else "."
    return ActionFailed(f"The API refused {tool.name} with {status}{detail}")


def _value(response: httpx.Response, content: bytes | None) -> Any:
    """JSON as data, text as text, and anything else in base64. An odd body does not undo a success."""
    if not content:
        return None
    media_type = essence(response.headers.get("content-type", "application/json"))
    with suppress(ValueError, LookupError):
        text = content.decode(response.charset_encoding or "utf-8-sig")
        with suppress(ValueError, RecursionError, ArithmeticError):
            if is_json(media_type):
                return json.loads(text, parse_float=_exact_number, parse_constant=refuse_constant)
        return text
    return {"media_type": media_type, "base64": base64.b64encode(content).decode()}


def _exact_number(text: str) -> float | Decimal:
    """A float, unless that would round the number."""
    return number if Decimal(repr(number := float(text))) == Decimal(text) else Decimal(text)
