"""`Studio`: the ASGI app, with its page, its routes and its headers."""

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

from argi_actions._serving.requests import (
    Authenticate,
    Call,
    check_settings,
    failure,
    json_response,
    require_same_origin,
    signed_in,
    to_the_end,
)
from argi_actions.chat import File
from argi_actions.conversation import ConversationManager
from argi_actions.studio._files import ResultFiles
from argi_actions.studio._runs import RunsApi
from argi_actions.studio._sessions import SessionsApi
from argi_actions.tools import Tool
from argi_actions.tools._parameter import Choices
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

    Every command goes to the executor with the user's name, so its `can_approve` and `can_manage` decide.
    Without them, users may give any command for their own runs. A result with `show_result=False` never
    reaches the browser, and only a reviewer sees an argument that was made from one.

    The API refuses requests from other sites, and takes only JSON. TLS, the `Host` check and rate limits are
    your server's. The page fetches nothing from outside, and never treats a user's or a result's text as markup.

    The studio stores one record of the kind `studio` for each conversation, with its latest plans and their
    prompts. Deleting the conversation in the studio removes it, while `manager.delete()` does not.

    **Results.** A list of objects is shown as a table, and so is an object with `columns` and `rows`. If it
    also has a larger `row_count`, or `truncated`, the table says that it is cut. An object with a `path` is
    a download, and a picture if it is PNG, JPEG, GIF, WebP or SVG. So is text such as `data:image/png;base64,...`.

    **The JSON API** is under `api/`. A POST takes a JSON object. A `?` marks what may be left out.

    | Request | Takes | Gives |
    |---|---|---|
    | `GET app` | | `format` (1), `name`, `examples`, `user`, `actions`, and the limits on `attachments` |
    | `GET caps` | | `caps`, each with its `limits` and what this user has `used` |
    | `GET sessions` | `q?` to search, `after?` | `sessions` (`id`, `title`), and `next`, to give as `after` |
    | `GET sessions/ID` | | `turns`, `transcript`, `current`, `parked`, `plans`, `runs`, `prompts` |
    | `POST sessions/ID/messages` | `text`, `turn_id?` | A turn. The first message makes the session |
    | `POST sessions/ID/attachments` | As `messages`, and `files` (`media_type`, base64 `data`, `name?`) | A turn |
    | `GET sessions/ID/choices/PLAN/STEP` | | The live `choices` of a step of the open plan |
    | `POST sessions/ID/answers` | `plan_id`, `values?`, `drop?`, `turn_id?` | A turn |
    | `POST sessions/ID/execute` | `plan_id`, `not_before?` | The run, once it ends or pauses. Its id is the plan's |
    | `POST sessions/ID/cancel` | `plan_id?` | The `runs` that it cancelled |
    | `GET sessions/ID/prompts/PLAN` | | The prompt's `messages`, for a developer |
    | `DELETE sessions/ID` | | `deleted` |
    | `GET runs` | Filters, `limit?` (50, at most 200), `after?` | `runs`, without results, and `next` |
    | `GET runs/ID` | | The run. Its `short_id` works here too |
    | `POST runs/ID/approve` | `approval_id`, `args?` | The run |
    | `POST runs/ID/approve_all` | `approval_ids` | The run |
    | `POST runs/ID/reject` | `approval_id`, `reason?` | The run |
    | `POST runs/ID/resolve` | `step_id`, `outcome`, `value?`, `attempt?` | The run |
    | `POST runs/ID/reapprove` | `args?` | The run |
    | `POST runs/ID/resume`, `cancel`, `undo` | | The run |
    | `GET runs/ID/choices/APPROVAL` | | The live `choices` of its parameters, up to 500 of each |
    | `GET runs/ID/files/FILE` | | A file, by the `id` in a step's `files` |
    | `GET runs/ID/events` | | Server-sent events: `run` after each change, `progress`, and `end` |

    The filters are `status` (it may repeat), `text`, `action`, `since` and `until` (ISO times with a zone),
    and for a reviewer `owner`. They work as in `executor.runs`. `id` names one run, and replaces them.

    A turn has `plan`, `reply`, `superseded`, and `form`, a JSON Schema of the open questions. A repeated
    `turn_id` gives the recorded turn. `values` answer or change arguments, as in `{"s2.quantity": 6}`.

    A run is `ExecutionResult.to_dict()`, with `short_id`, `request`, `session_id` (for its owner), `batches`
    (the approvals that can be given together), and `files` on each step. A POST to a run may add `session_id`,
    which tells that conversation that its user has seen the outcome.

    An event stream waits 15 seconds for its run to start, so open it before `execute`. It closes after 25
    seconds. `EventSource` then connects again, and loses nothing but progress.

    A refusal by the executor is a 200 whose `status` is `REFUSED`. Other failures are `{"error": "..."}`: 400
    (not JSON), 401, 403 (another site), 404 (not there, or not yours), 409 (decided the other way), 413, 415,
    422 (a wrong field), 500, and 503 (the store is down).

    Args:
        manager: Any `ConversationManager`, with any executor. From an `App`: `app.manager(model, store)`.
        authenticate: Takes Starlette's request, and gives a `User`, or None for a 401. It may be async.
            The page can send only cookies, while other clients may use any header.
        name: The assistant's name on the page.
        examples: Requests to suggest in an empty conversation.
        files: The folders from which a result's own files may be shown. A file is served only if it lies in
            one once links are followed, and was last written while its step ran. Keep only results there.
            Where owners share a folder, do not let an action return a `path` that its caller chose.
        max_body: The largest request, in bytes. Attached files do not count, and have the limits of `File`.
    """

    def __init__(
        self,
        manager: ConversationManager,
        *,
        authenticate: Authenticate,
        name: str = "assistant",
        examples: Sequence[str] = (),
        files: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
        max_body: int = 1_000_000,
    ) -> None:
        check_settings("A Studio", manager, authenticate, max_body)
        self._manager = manager
        self._authenticate = authenticate
        self._about = {"name": name, "examples": list(examples)}
        self._max_body = max_body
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
            ("POST", "sessions/{session:path}/attachments", sessions.converse_with_files),
            ("GET", "sessions/{session:path}/choices/{plan}/{step}", sessions.choices),
            ("POST", "sessions/{session:path}/answers", sessions.answer),
            ("POST", "sessions/{session:path}/execute", sessions.execute),
            ("POST", "sessions/{session:path}/cancel", sessions.cancel),
            ("GET", "sessions/{session:path}/prompts/{plan}", sessions.prompt),
            ("GET", "sessions/{session:path}", sessions.get),
            ("DELETE", "sessions/{session:path}", sessions.delete),
            ("GET", "caps", runs.caps),
            ("GET", "runs", runs.latest),
            ("GET", "runs/{run:path}/choices/{approval}", runs.choices),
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

    def _guarded(self, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            try:
                require_same_origin(request)
                answer = await endpoint(
                    Call(request, await signed_in(self._authenticate, request), self._max_body)
                )
                return answer if isinstance(answer, Response) else json_response(answer)
            except Exception as error:
                return failure(error)

        async def respond_to_the_end(request: Request) -> Response:
            return await to_the_end(respond(request))

        return respond_to_the_end

    async def _page(self, request: Request) -> Response:
        """The page holds no data. A refused visitor gets it too, and it tells them how to sign in."""
        status = 200
        try:
            await signed_in(self._authenticate, request)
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
            "attachments": {
                name.lower(): getattr(File, name)
                for name in ("MEDIA_TYPES", "MAX_BYTES", "MAX_FILES", "MAX_TOTAL_BYTES")
            },
            "actions": [_catalog_entry(tool) for tool in tools],
        }


def _roles(approval: object) -> str | None:
    if isinstance(approval, tuple):
        return " and ".join(approval)
    return approval if isinstance(approval, str) else None


def _labelled(choices: Choices) -> dict[str, Any]:
    return {"choices": choices, "labels": choices.labels_of(choices)} if choices.labels else {}


def _catalog_entry(tool: Tool) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": [
            {
                "name": p.name,
                "schema": p.schema,
                "required": p.required,
                "grounded": p.grounded,
                "live_choices": p.live_choices is not None,
                "labelled": _labelled(p.fixed_choices),
            }
            for p in tool.params.values()
        ],
        "returns": tool.returns,
        "writes": not tool.read_only,
        "approval": "maybe" if callable(tool.approval) else "always" if tool.approval else "never",
        "role": _roles(tool.approval),
        "idempotent": tool.idempotent,
        "undo": tool.undo is not None,
        "examples": list(tool.examples),
    }
