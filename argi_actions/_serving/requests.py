"""What every endpoint shares: who is calling, the JSON body, and how a failure is told."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from argi_actions._json import DECODER
from argi_actions._options import require_count
from argi_actions._sync import call_app
from argi_actions.chat import File
from argi_actions.conversation import ConversationManager
from argi_actions.errors import BadFile, Conflict, FormatError, NotFound, StoreError, UsageError, scrub
from argi_actions.execution._gate import SignedInName
from argi_actions.tools import ActionContext
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._ownership import Caller
from argi_actions.tools._runtime import report_crash

_STATUSES = {NotFound: 404, Conflict: 409, UsageError: 422, FormatError: 500}
_under_way: set["asyncio.Future[Any]"] = set()

T = TypeVar("T")


@dataclass(frozen=True)
class User:
    """Who made a request. `name` is recorded with their decisions, and `context` is given to their calls.

    They see the sessions and runs of `owner`, which is None in an app that has no owners. A `reviewer` also
    sees and decides everyone's runs. A `developer` also sees the prompts of their own turns.
    With a `tenant`, all of that stops at the tenant's own sessions and runs. The tenant, locale and time zone
    of an `ActionContext` in `context` count too.

    In your own endpoints, give `by=user.name` as it is. `self_approval=False` then knows the user by their `owner`.
    """

    name: str
    _: KW_ONLY
    owner: str | None
    tenant: str | None = None
    context: Context = field(default=None, repr=False)
    reviewer: bool = False
    developer: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.name, str):
            # Having no owner does not make an operator the one who asked for the runs that have none.
            name = SignedInName.of(self.name, self.owner) if self.owner else str(self.name)
            object.__setattr__(self, "name", name)


Authenticate = Callable[[Request], User | Awaitable[User | None] | None]


def check_settings(app: str, manager: object, authenticate: object, max_body: int) -> None:
    """Refuse a mistake in the arguments that every app takes. `app` names it, as in "A Studio"."""
    if not isinstance(manager, ConversationManager):
        raise UsageError(
            f"{app} takes a ConversationManager, not {type(manager).__name__}. "
            "From an App, use app.manager(model, store)."
        )
    if not callable(authenticate):
        raise UsageError("`authenticate` is a function that takes the request and gives a User or None.")
    require_count("max_body", max_body)


async def signed_in(authenticate: Authenticate, request: Request) -> User:
    user = await call_app(authenticate, request)
    if user is None:
        raise HTTPException(401, "You are not signed in.")
    if not isinstance(user, User):
        raise TypeError(f"`authenticate` must give a studio User or None, not {type(user).__name__}.")
    return user


def to_the_end(call: Awaitable[T]) -> "asyncio.Future[T]":
    """Start `call`, and let it finish even if whoever awaits it is cancelled.

    Some servers cancel a request whose client has gone, which would leave a write in doubt.
    """
    work = asyncio.ensure_future(call)
    _under_way.add(work)
    work.add_done_callback(_under_way.discard)
    return asyncio.shield(work)


def moment(text: str | None, name: str) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"`{name}` is a time such as 2031-02-03T09:00:00Z, with its zone.") from None


def file_from_base64(text: str, media_type: str, name: object) -> File:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise BadFile("An attachment's data is not valid base64.") from None
    return File(data, media_type, name if isinstance(name, str) else "")


def context_of(user: User) -> ActionContext:
    given = as_context(user.context)
    return given.replace(owner=user.owner, tenant=user.tenant or given.tenant)


def caller_of(user: User) -> Caller:
    return Caller(user.owner, context_of(user).tenant)


class Body(BaseModel):
    """A request's JSON. A misspelt field is refused, since ignoring it could approve the wrong thing."""

    model_config: ClassVar[ConfigDict] = ConfigDict(extra="forbid", strict=True)


B = TypeVar("B", bound=BaseModel)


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
            fields = ", ".join(each.alias or name for name, each in shape.model_fields.items())
            raise UsageError(f"{problems}. The fields are: {fields or 'none'}.") from None

    async def _bytes(self) -> bytearray:
        received = bytearray()
        async for chunk in self.request.stream():
            received += chunk
            if len(received) > self.max_body:
                raise HTTPException(413, f"The request is larger than {self.max_body:,} bytes. Send less.")
        return received


def require_same_origin(
    request: Request, allowed: Collection[str] = (), advice: str = "Use the studio's own page."
) -> None:
    """A browser sends the user's cookies whichever page makes the request, so other pages are refused."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    # Behind a proxy that rewrites Host, the browser's own verdict is the only one to go by.
    if site == "same-origin" or origin in allowed:
        return
    try:
        foreign = origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        foreign = True
    if foreign or site not in (None, "none"):
        raise HTTPException(403, f"This request came from another site. {advice}")


def json_response(data: Any, status: int = 200) -> Response:
    # ASCII, so that a lone surrogate in someone's text cannot break the reply.
    return Response(json.dumps(data), status, media_type="application/json")


def failure(error: Exception) -> Response:
    status, message = status_and_message(error)
    response = json_response({"error": message}, status)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def status_and_message(error: Exception) -> tuple[int, str]:
    """What a client is told of an error. If it is not one of the library's own, its text goes only to the log."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, scrub(str(error))
    report_crash("A web request", error, ActionContext())
    if isinstance(error, StoreError):
        return 503, "The store cannot be reached. Try again in a moment."
    return 500, "Something went wrong on the server. Its log has the cause."
