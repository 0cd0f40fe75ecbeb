"""What every endpoint shares: who is calling, the JSON body, and how a failure is told."""

import json
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from argi_actions._json import DECODER
from argi_actions.errors import Conflict, FormatError, NotFound, StoreError, UsageError, scrub
from argi_actions.tools import ActionContext
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._ownership import Caller
from argi_actions.tools._runtime import report_crash

_STATUSES = {NotFound: 404, Conflict: 409, UsageError: 422, FormatError: 500}


@dataclass(frozen=True)
class User:
    """Who made a request. `name` is recorded with their decisions, and `context` is given to their calls.

    They see the sessions and runs of `owner`, which is None in an app that has no owners. A `reviewer` also
    sees and decides everyone's runs. A `developer` also sees the prompts of their own turns.
    With a `tenant`, all of that stops at the tenant's own sessions and runs. The tenant, locale and time zone
    of an `ActionContext` in `context` count too.
    """

    name: str
    _: KW_ONLY
    owner: str | None
    tenant: str | None = None
    context: Context = field(default=None, repr=False)
    reviewer: bool = False
    developer: bool = False


def context_of(user: User) -> ActionContext:
    given = as_context(user.context)
    return given.replace(owner=user.owner, tenant=user.tenant or given.tenant)


def caller_of(user: User) -> Caller:
    return Caller(user.owner, context_of(user).tenant)


class Body(BaseModel):
    """A request's JSON. A misspelt field is refused, since ignoring it could approve the wrong thing."""

    model_config: ClassVar[ConfigDict] = ConfigDict(extra="forbid", strict=True)


B = TypeVar("B", bound=Body)


@dataclass(frozen=True)
class Call:
    """One authenticated request to the API."""

    request: Request
    user: User
    max_body: int

    def __getitem__(self, name: str) -> str:
        return str(self.request.path_params[name])

    @property
    def context(self) -> ActionContext:
        return context_of(self.user)

    async def body(self, shape: type[B]) -> B:
        # A form on another site cannot send this type, and a script there must ask first.
        if self.request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        try:
            data = DECODER.decode((await self._bytes()).decode("utf-8-sig") or "{}")
        except (ValueError, RecursionError, ClientDisconnect) as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
        if not isinstance(data, dict):
            raise UsageError("The body must be a JSON object.")
        try:
            return shape.model_validate(data)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            raise UsageError(
                f"{problems}. The fields are: {', '.join(shape.model_fields) or 'none'}."
            ) from None

    async def _bytes(self) -> bytearray:
        received = bytearray()
        async for chunk in self.request.stream():
            received += chunk
            if len(received) > self.max_body:
                raise HTTPException(413, f"The request is larger than {self.max_body:,} bytes. Send less.")
        return received


def require_same_origin(request: Request) -> None:
    """A browser sends the user's cookies whichever page makes the request, so other pages are refused."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    # Behind a proxy that rewrites Host, the browser's own verdict is the only one to go by.
    if site == "same-origin":
        return
    try:
        foreign = origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        foreign = True
    if foreign or site not in (None, "none"):
        raise HTTPException(403, "This request came from another site. Use the studio's own page.")


def json_response(data: Any, status: int = 200) -> Response:
    # ASCII, so that a lone surrogate in someone's text cannot break the reply.
    return Response(json.dumps(data), status, media_type="application/json")


def failure(error: Exception) -> Response:
    """An error as a response. If it is not one of the library's own, its text goes only to the log."""
    if isinstance(error, HTTPException):
        response = json_response({"error": error.detail}, error.status_code)
        response.headers.update(error.headers or {})
        return response
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return json_response({"error": scrub(str(error))}, status)
    report_crash("A request to the studio", error, ActionContext())
    if isinstance(error, StoreError):
        return json_response({"error": "The store cannot be reached. Try again in a moment."}, 503)
    return json_response({"error": "Something went wrong on the server. Its log has the cause."}, 500)
