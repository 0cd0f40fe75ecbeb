"""A loopback API that records what it gets, and short ways to write a spec."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


@contextmanager
def mock_api():
    """`replies` holds (status, body, headers), or functions of the handler. By default the reply is `{}`."""
    api = SimpleNamespace(seen=[], replies=[], closing=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            api.seen.append(
                SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
            )
            reply = api.replies.pop(0) if api.replies else (200, {})
            if callable(reply):
                return reply(self)
            status, content, headers = (*reply, {})[:3]
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **headers,
            }.items():
                self.send_header(name, value)
            with suppress(OSError):
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield api
        finally:
            api.closing.set()
            server.shutdown()


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def parameter(name, place, schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, **more}


def operation(name, *parameters, body=None, returns=None, media="application/json", encoding=None):
    declared = {"operationId": name, "parameters": list(parameters), "responses": {"200": {}}}
    if body is not None:
        declared["requestBody"] = {
            "required": True,
            "content": {media: {"schema": body, "encoding": encoding}},
        }
    if returns is not None:
        declared["responses"]["200"] = {"content": {"application/json": {"schema": returns}}}
    return declared


def spec_of(routes, **schemas):
    """`routes` maps "get /path" to an operation."""
    paths = {}
    for route, declared in routes.items():
        method, path = route.split()
        paths.setdefault(path, {})[method] = declared
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}
