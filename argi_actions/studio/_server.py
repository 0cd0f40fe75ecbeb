"""`Studio`: the ASGI app, with its page, its routes and its headers."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from argi_actions._options import require_count
from argi_actions._sync import call_app
from argi_actions.conversation import ConversationManager
from argi_actions.errors import UsageError
from argi_actions.studio._files import ResultFiles
from argi_actions.studio._runs import RunsApi
from argi_actions.studio._sessions import SessionsApi
from argi_actions.studio._web import Call, User, failure, json_response, require_same_origin
from argi_actions.tools import Tool
from argi_actions.tools._policy import visible_tools

_STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows may call a script plain text.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

Endpoint = Callable[[Call], Awaitable[Any]]


class Studio:
    """The studio as an ASGI app: `site.mount("/studio", Studio(manager, authenticate=who))`.

    Args:
        authenticate: Takes the request, and gives a `User`, or None to refuse it. It may be async.
        name: The assistant's name on the page.
        examples: Requests to suggest in an empty conversation.
        files: The folders from which a result's own files may be shown.
        max_body: The largest request, in bytes.
    """

    def __init__(
        self,
        manager: ConversationManager,
        *,
        authenticate: Callable[[Request], User | Awaitable[User | None] | None],
        name: str = "assistant",
        examples: Sequence[str] = (),
        files: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
        max_body: int = 1_000_000,
    ) -> None:
        if not isinstance(manager, ConversationManager):
            raise UsageError(
                f"A Studio takes a ConversationManager, not {type(manager).__name__}. "
                "From an App, use app.manager(model, store)."
            )
        if not callable(authenticate):
            raise UsageError("`authenticate` is a function that takes the request and gives a User or None.")
        require_count("max_body", max_body)
        self._manager = manager
        self._authenticate = authenticate
        self._about = {"name": name, "examples": list(examples)}
        self._max_body = max_body
        self._under_way: set[asyncio.Future[Response]] = set()
        self._assets = {
            path.relative_to(_STATIC).as_posix(): path
            for path in _STATIC.rglob("*")
            if path.suffix in _MEDIA_TYPES
        }
        self._runs = runs = RunsApi(manager, ResultFiles(files))
        sessions = SessionsApi(manager, runs)
        # An id may hold a slash, so the routes that end in one come last.
        endpoints: list[tuple[str, str, Endpoint]] = [
            ("GET", "app", self._describe),
            ("GET", "sessions", sessions.latest),
            ("POST", "sessions/{session:path}/messages", sessions.converse),
            ("POST", "sessions/{session:path}/answers", sessions.answer),
            ("POST", "sessions/{session:path}/execute", sessions.execute),
            ("POST", "sessions/{session:path}/cancel", sessions.cancel),
            ("GET", "sessions/{session:path}/prompts/{plan}", sessions.prompt),
            ("GET", "sessions/{session:path}", sessions.get),
            ("DELETE", "sessions/{session:path}", sessions.delete),
            ("GET", "runs", runs.latest),
            ("GET", "runs/{run:path}/events", runs.events),
            ("GET", "runs/{run:path}/files/{file}", runs.file),
            ("POST", "runs/{run:path}/{command}", runs.command),
            ("GET", "runs/{run:path}", runs.get),
        ]
        self._app = Starlette(
            routes=[
                Route("/", self._page),
                Route("/static/{name:path}", self._asset),
                *(Route(f"/api/{path}", self._guarded(run), methods=[verb]) for verb, path, run in endpoints),
            ],
            exception_handlers={HTTPException: lambda _, error: failure(error)},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)

    def end_streams(self) -> None:
        """End the event streams, which a server that is shutting down would otherwise wait for."""
        self._runs.watchers.close()

    async def _user(self, request: Request) -> User:
        user = await call_app(self._authenticate, request)
        if user is None:
            raise HTTPException(401, "You are not signed in.")
        if not isinstance(user, User):
            raise TypeError(f"`authenticate` must give a studio User or None, not {type(user).__name__}.")
        return user

    def _guarded(self, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            try:
                require_same_origin(request)
                answer = await endpoint(Call(request, await self._user(request), self._max_body))
                return answer if isinstance(answer, Response) else json_response(answer)
            except Exception as error:
                return failure(error)

        async def respond_to_the_end(request: Request) -> Response:
            # Some servers cancel a request whose page is reloaded, which would leave a write in doubt.
            work = asyncio.ensure_future(respond(request))
            self._under_way.add(work)
            work.add_done_callback(self._under_way.discard)
            return await asyncio.shield(work)

        return respond_to_the_end

    async def _page(self, request: Request) -> Response:
        """The page holds no data. A refused visitor gets it too, and it tells them how to sign in."""
        status = 200
        try:
            await self._user(request)
        except HTTPException as refusal:
            if refusal.status_code not in (401, 403):
                raise
            status = refusal.status_code
        return Response((_STATIC / "index.html").read_bytes(), status, media_type="text/html")

    async def _asset(self, request: Request) -> Response:
        if (path := self._assets.get(request.path_params["name"])) is None:
            raise HTTPException(404)
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])

    async def _describe(self, call: Call) -> dict[str, Any]:
        planner, user = self._manager.planner, call.user
        tools = list(planner.registry)
        if policy := planner.policy:
            tools = await visible_tools(policy, tools, call.context)
        return {
            "format": 1,
            **self._about,
            "user": {key: getattr(user, key) for key in ("name", "owner", "reviewer", "developer")},
            "actions": [_catalog_entry(tool) for tool in tools],
        }


def _roles(approval: object) -> str | None:
    if isinstance(approval, tuple):
        return " and ".join(approval)
    return approval if isinstance(approval, str) else None


def _catalog_entry(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": [
            {"name": p.name, "schema": p.schema, "required": p.required, "grounded": p.grounded}
            for p in tool.params.values()
        ],
        "writes": not tool.read_only,
        "approval": "maybe" if callable(tool.approval) else "always" if tool.approval else "never",
        "role": _roles(tool.approval),
        "idempotent": tool.idempotent,
        "undo": tool.undo is not None,
        "examples": list(tool.examples),
    }
