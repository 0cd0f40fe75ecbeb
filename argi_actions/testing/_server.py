"""A model provider on loopback, so that real SDKs can be tested with no key and no network."""

import json
import selectors
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from argi_actions._options import Duration
from argi_actions.testing._anthropic_format import Messages
from argi_actions.testing._formats import Format, Reply
from argi_actions.testing._gemini_format import Gemini
from argi_actions.testing._openai_formats import ChatCompletions, Responses

Scripted = Reply | str | Mapping[str, Any]

_BY_PATH = {
    "/chat/completions": ChatCompletions(),
    "/responses": Responses(),
    "/messages": Messages(),
    "generatecontent": Gemini(),
}


@dataclass(frozen=True, slots=True)
class ReceivedRequest:
    """One HTTP request. Header names are in lower case.

    `abandoned` is set if the client hung up during the reply's delay, or the reply could not be written.
    """

    path: str
    headers: Mapping[str, str]
    body: dict[str, Any]
    abandoned: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)


class ProviderServer:
    """Speaks Chat Completions, Responses, Anthropic Messages and Gemini, plain and streamed.

    `replies` are given in order: a string as text, a dict as JSON text, or a `Reply`. A function of the
    `ReceivedRequest` may stand in for the list. Like a provider, it answers a malformed request with a 400.
    """

    def __init__(self, replies: Iterable[Scripted] | Callable[[ReceivedRequest], Scripted] = ()) -> None:
        self.requests: list[ReceivedRequest] = []
        self._respond = replies if callable(replies) else None
        self._replies = deque(() if callable(replies) else replies)
        self._http = _HttpServer(self)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.base_url = f"{self.url}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, *replies: Scripted) -> None:
        """Queue more replies."""
        self._replies.extend(replies)

    def close(self) -> None:
        """Stop the server, and drop its open connections."""
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reply_to(self, request: ReceivedRequest) -> Reply:
        try:
            reply = self._respond(request) if self._respond else self._replies.popleft()
        except Exception as error:
            # A status that no client retries, and that no planner takes for a refused schema.
            cause = f"its reply function raised {error!r}" if self._respond else "it ran out of replies"
            return Reply(f"ProviderServer cannot answer request {len(self.requests)}: {cause}.", status=410)
        if isinstance(reply, Reply):
            return reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, provider: ProviderServer) -> None:
        self.provider = provider
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _HttpServer

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = ReceivedRequest(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.provider.requests.append(request)
        try:
            self._answer(request)
        except ConnectionError:
            request.abandoned.set()
            self.close_connection = True

    def _answer(self, request: ReceivedRequest) -> None:
        body = request.body
        wire = _format_for(self.path)
        if wire is None:
            return self._send(404, json.dumps({"error": {"message": f"No such path: {self.path}"}}))
        fault = wire.fault(body)
        reply = Reply(fault, status=400) if fault else self.server.provider._reply_to(request)
        if reply.status != 200:
            self._send(reply.status, json.dumps(wire.error(reply)), reply.headers)
        elif body.get("stream") or "streamGenerateContent" in self.path:
            self._stream(list(wire.events(reply, body)), reply)
        else:
            self._wait(reply.delay)
            text = json.dumps(wire.whole(reply, body))
            self._send(200, text, reply.headers, cut=reply.broken is not None)

    def _wait(self, delay: Duration) -> None:
        """Wait, and raise if the client hangs up meanwhile."""
        seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
        if seconds > 0:
            with selectors.DefaultSelector() as selector:
                selector.register(self.connection, selectors.EVENT_READ)
                if selector.select(seconds):
                    raise ConnectionAbortedError

    def _head(self, status: int, headers: Mapping[str, str]) -> bytes:
        lines = [f"HTTP/1.1 {status} Scripted", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def _send(
        self, status: int, text: str, headers: Mapping[str, str] | None = None, cut: bool = False
    ) -> None:
        data = text.encode()
        usual = {"content-type": "application/json", "content-length": str(len(data))}
        head = self._head(status, {**usual, **(headers or {})})
        self.wfile.write(head + (data[: len(data) // 2] if cut else data))
        self.close_connection |= cut

    def _stream(self, events: list[Any], reply: Reply) -> None:
        usual = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self.wfile.write(self._head(200, {**usual, **reply.headers}))
        for index, event in enumerate(events):
            if index == len(events) // 2:
                self._wait(reply.delay)
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.broken == "dropped":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _format_for(path: str) -> Format | None:
    route = path.partition("?")[0].lower()
    return next((wire for ending, wire in _BY_PATH.items() if route.endswith(ending)), None)
