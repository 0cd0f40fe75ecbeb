"""The studio on its own: on loopback, behind a token, and only under this machine's own names."""

import hashlib
import re
import secrets
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from argi_actions._serving.requests import User, failure
from argi_actions.conversation import ConversationManager
from argi_actions.studio._server import Studio

# Any port, as an SSH tunnel may change it. Any other name could be a site that points its DNS here.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)


class Standalone:
    """An ASGI app for one user. `options` are those of `Studio`."""

    def __init__(self, manager: ConversationManager, user: User, token: str, **options: Any) -> None:
        self._user = user
        self._token = token
        # Cookies ignore ports, so two studios on one machine need a name each.
        self._cookie = f"argi-studio-{hashlib.sha256(token.encode()).hexdigest()[:8]}"
        self._studio = Studio(manager, authenticate=self._authenticate, **options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        early = self._answer_early(Request(scope)) if scope["type"] == "http" else None
        await (early or self._studio)(scope, receive, send)

    def serve(self, listener: socket.socket, on_ready: Callable[[], object]) -> None:
        """Serve until interrupted. Requests that are under way finish first."""
        studio = self._studio

        class Server(uvicorn.Server):
            async def startup(self, sockets: list[socket.socket] | None = None) -> None:
                await super().startup(sockets)
                on_ready()

            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                studio.end_streams()
                await super().shutdown(sockets)

        # No access log: the first address holds the token.
        config = uvicorn.Config(
            self, log_level="warning", access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        Server(config).run([listener])

    def _answer_early(self, request: Request) -> Response | None:
        if not _OWN_HOST.fullmatch(request.headers.get("host", "")):
            return failure(HTTPException(403, "The studio answers only as 127.0.0.1 or localhost."))
        if request.scope["path"] != "/" or not self._is_token(request.query_params.get("token")):
            return None
        # The token leaves the address bar, where it would end up in screenshots.
        response = RedirectResponse("./", 303, {"cache-control": "no-store"})
        response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
        return response

    async def _authenticate(self, request: Request) -> User:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(self._cookie)):
            return self._user
        raise HTTPException(
            401, "Open the link that argi studio printed in your terminal. It holds the token."
        )

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())
