"""The HTTP side that both protocols share: guards, the event stream, and work that outlives its client."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import ClassVar

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from argi_actions._options import as_list
from argi_actions._serving.requests import (
    Authenticate,
    Call,
    check_settings,
    failure,
    require_same_origin,
    signed_in,
    status_and_message,
    to_the_end,
)
from argi_actions.conversation import ConversationManager
from argi_actions.errors import UsageError
from argi_actions.web._handler import Handler, Service, load_thread
from argi_actions.web._incoming import Incoming
from argi_actions.web._writing import Writer

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*\sA-Z]+")
_HEADERS = {
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
    "x-content-type-options": "nosniff",
}


class Endpoint(ABC):
    """An ASGI app that serves a `ConversationManager` in one protocol."""

    _headers: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self,
        manager: ConversationManager,
        *,
        authenticate: Authenticate,
        origins: Iterable[str] = (),
        confirm_reads: bool = True,
        respond: bool = False,
        max_body: int = 30_000_000,
    ) -> None:
        """Serve `manager`. A thread's id is the id of the user's session.

        Args:
            manager: Holds the sessions and runs the plans. With a durable store, any process can take any request.
            authenticate: Takes the request, and gives a `User`, or None to refuse it. It may be async.
            origins: Other sites whose pages may call, such as `"http://localhost:3000"`. They get CORS headers,
                and may send cookies. By default only the app's own pages and other servers may call.
            confirm_reads: False runs a plan that only reads without asking. A write is always confirmed.
            respond: True has the model word each run's outcome, as `stream_response` does, at the cost of one
                more call. By default the reply is the run's `explain()`.
            max_body: The largest request, in bytes. The default holds the most files that one message may have.
        """
        check_settings(type(self).__name__, manager, authenticate, max_body)
        self._origins = as_list(origins)
        for origin in self._origins:
            if not (isinstance(origin, str) and _ORIGIN.fullmatch(origin)):
                raise UsageError(
                    f"{origin!r} is not an origin. Name each site in lower case, with no path and no "
                    'wildcard, as in origins=["https://shop.example"].'
                )
        self._service = Service(manager, confirm_reads, respond)
        self._authenticate, self._max_body = authenticate, max_body
        self._app: ASGIApp = self._serve
        if self._origins:
            self._app = CORSMiddleware(
                self._serve, self._origins, ["GET", "POST"], allow_headers=["*"], allow_credentials=True
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:  # The lifespan, when this is the server's whole app.
            for stage in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{stage}.complete"})

    @abstractmethod
    async def _read_post(self, call: Call) -> tuple[Incoming, Writer]: ...

    async def _read(self, call: Call) -> tuple[Incoming, Writer] | None:
        """What the request asks for, and the writer of its response. None means that there is nothing to send."""
        if call.request.method != "POST":
            raise HTTPException(405, "Send a POST with the protocol's JSON.", {"allow": "POST"})
        return await self._read_post(call)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            require_same_origin(request, self._origins, "If that site is yours, name it in origins=[...].")
            user = await signed_in(self._authenticate, request)
            if read := await self._read(Call(request, user, self._max_body)):
                incoming, writer = read
                session = await load_thread(self._service, user, incoming.thread_id)
        except Exception as error:
            return await failure(error)(scope, receive, send)
        if read is None:
            return await Response(status_code=204, headers=_HEADERS)(scope, receive, send)
        work = to_the_end(_answer(Handler(self._service, user, session, writer), incoming, writer))
        response = StreamingResponse(writer.lines(), 200, {**_HEADERS, **self._headers}, "text/event-stream")
        try:
            with suppress(ClientDisconnect):
                await response(scope, receive, send)
        finally:
            writer.closed = True
        await work  # A server that is shutting down then waits for it, even if the client has gone.


async def _answer(handler: Handler, incoming: Incoming, writer: Writer) -> None:
    try:
        writer.start()
        await handler.take(incoming)
    except Exception as error:
        writer.fail(status_and_message(error)[1])
    finally:
        writer.end()
