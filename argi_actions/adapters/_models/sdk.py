"""Calling the openai and anthropic SDKs, which are built alike, in their sync and async forms."""

import asyncio
import copy
import functools
import inspect
import os
import re
import sys
import weakref
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_json, to_jsonable_python

from argi_actions._sync import run_blocking
from argi_actions.adapters._models import provider_rules as _provider_rules
from argi_actions.adapters._models.base import Adapter, Events
from argi_actions.adapters._models.wire import Json, parsed, timeout_of
from argi_actions.chat import ChatRequest
from argi_actions.errors import UsageError, scrub

CONNECT_SECONDS = 10
# The SDKs insist on a key, and would look for one in the environment if given none.
_NO_KEY = "no-key"
_URL = re.compile(r"https?://([^/\s]*@)?([^/:\s\[\]]+|\[[\da-fA-F:.]+\])(:\d+)?(/\S*)?$")
# The names are OpenTelemetry's, where it has one.
_PROVIDER_DOMAINS = {
    "generativelanguage.googleapis.com": "gcp.gemini",
    "openai.azure.com": "azure.ai.openai",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "openrouter.ai": "openrouter",
    "together.xyz": "together",
    "x.ai": "x_ai",
}
_CLOUD_CLIENTS = {"Azure": "azure.ai.openai", "Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where a provider is, and the environment variables that hold its key and move it."""

    url: str
    key_variables: tuple[str, ...]
    url_variable: str = ""

    @property
    def configured_url(self) -> str:
        return os.environ.get(self.url_variable) or self.url

    def is_own_host(self, url: str) -> bool:
        return urlsplit(url)[:2] in (urlsplit(self.url)[:2], urlsplit(self.configured_url)[:2])

    def url_and_key(self, base_url: str | None, api_key: str | None) -> tuple[str, str]:
        """The URL and the key to use. A key from the environment goes only to its own provider."""
        url = base_url or self.configured_url
        if not _URL.match(url):
            raise UsageError(f"The base URL {scrub(url)!r} is not of the form http://host:port/path.")
        if not api_key and self.is_own_host(url):
            api_key = next(filter(None, map(os.environ.get, self.key_variables)), None)
        key = (api_key or "").strip()
        if not key and self.key_variables and urlsplit(url).netloc == urlsplit(self.url).netloc:
            raise UsageError(
                f"No API key for {urlsplit(url).netloc}. Set {self.key_variables[0]}, or pass api_key=."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key holds a line break or a character outside ASCII. Copy it again.")
        return url, key or _NO_KEY


def sdk_of(client: Any) -> ModuleType | None:
    """The package that a client is from, if that is openai or anthropic."""
    for kind in type(client).__mro__:
        if kind.__module__ in ("openai._base_client", "anthropic._base_client"):
            return sys.modules[kind.__module__.partition(".")[0]]
    return None


def provider_at(url: str, default: str) -> str:
    """The name of the provider at a URL, or `default` if its host is not a known one."""
    host = f".{urlsplit(url).hostname}"
    return next((name for domain, name in _PROVIDER_DOMAINS.items() if host.endswith(f".{domain}")), default)


def provider_of(client: Any) -> str:
    """The name of the provider that an openai or anthropic SDK client talks to."""
    sdk = sdk_of(client)
    assert sdk
    cloud = next((name for word, name in _CLOUD_CLIENTS.items() if word in type(client).__name__), None)
    return cloud or provider_at(str(client.base_url), sdk.__name__)


def header_names(variable: str) -> list[str]:
    """The headers that an SDK adds from an environment variable, and would send to any server."""
    return [
        line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n") if ":" in line
    ]


class ClientPerLoop:
    """One async SDK client for each event loop, since connections belong to the loop that opened them."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        # A forked child leaves its parent's entries alone: closing them would disturb shared sockets.
        self._clients: dict[tuple[int, asyncio.AbstractEventLoop], tuple[Any, object]] = {}
        # The finalizer keeps the clients alive. Otherwise the garbage collector could free their sockets
        # before the loop closes them.
        weakref.finalize(self, self._clients.clear).atexit = False

    async def get(self) -> Any:
        key = (os.getpid(), asyncio.get_running_loop())
        if key not in self._clients:
            client = self._build()
            keeper = _close_with_loop(client, functools.partial(self._clients.pop, key, None))
            self._clients[key] = client, keeper
            await anext(keeper)
        return self._clients[key][0]


async def _close_with_loop(client: Any, forget: Callable[[], object]) -> AsyncGenerator[None, None]:
    """A loop closes its async generators when it shuts down, which is the last moment to close a client."""
    try:
        yield
    finally:
        forget()
        await (client.aclose() if hasattr(client, "aclose") else client.close())


class LoopPools:
    """A connection pool for each event loop, for a user's async SDK client.

    The SDK client's own pool works only on the loop that first used it. If the user has set up a transport,
    a proxy or workload identity, the client keeps its own pool.
    """

    def __init__(self, client: Any) -> None:
        own, sdk = getattr(client, "_client", None), sdk_of(client)
        is_standard = type(own).__name__.endswith("AsyncHttpxClientWrapper")
        proxied = any(route.pattern == "all://" for route in getattr(own, "_mounts", ()))
        self._pools = None
        if own and sdk and is_standard and not proxied and not getattr(client, "workload_identity", None):
            self._pools = ClientPerLoop(lambda: sdk.DefaultAsyncHttpxClient(event_hooks=own.event_hooks))

    async def get(self) -> Any:
        """An HTTP client for the running loop, or None to keep the SDK client's own."""
        return await self._pools.get() if self._pools else None


class SdkAdapter(Adapter):
    """An adapter that posts a ready body through an SDK client: the user's own, or one for each loop."""

    _client: Any
    _pools: LoopPools | None = None
    _key = ""

    def _secrets(self) -> list[str]:
        return [self._key, *keys_of(self._client)]

    def _use_own_client(
        self, client: Any, sdk: ModuleType, base_url: str | None, api_key: str | None
    ) -> None:
        if base_url or api_key:
            raise UsageError("Pass either client=, or base_url= and api_key=. A client has its own.")
        if sdk_of(client) is not sdk:
            raise UsageError(
                f"client= takes a client of the {sdk.__name__} package, not {type(client).__name__}."
            )
        self._client, self._pools = client, LoopPools(client)
        self.provider = provider_of(client)

    async def _post(self, wire: ModuleType, body: Json, request: ChatRequest, **options: Any) -> Events:
        """Send `body` to the path of `wire`, and read the reply in its format. `options` are the SDK's."""
        client = await self._client.get() if isinstance(self._client, ClientPerLoop) else self._client
        if self._pools and (pool := await self._pools.get()):
            # A shallow copy is far cheaper than with_options, and picks up a key that the user has rotated.
            client = copy.copy(client)
            client._client = pool
        sdk, path, reader = sdk_of(client), wire.PATH, wire.Reader()
        assert sdk
        body = _provider_rules.applied(path, body, self.provider)
        options["headers"] = _provider_rules.headers_for(body, client, options.get("headers", {}))
        is_async = inspect.iscoroutinefunction(client.post)
        if not is_async and (timeout := timeout_of(request)):
            # A thread cannot be cancelled, so the request has to end by itself.
            options["timeout"] = timeout
        if sdk.__name__ == "openai":
            # Without this, the SDK could send an admin key from the environment in place of the API key.
            options["security"] = {"bearer_auth": True}
        stream_class = sdk.AsyncStream if is_async else sdk.Stream
        arguments = _body_argument(body, client, sdk)
        # A whole reply is read as text, as the SDK's own parsing would round long numbers.
        arguments |= {
            "cast_to": object if body.get("stream") else str,
            "options": {**options, "max_retries": 0},
        }
        if body.get("stream"):
            arguments |= {"stream": True, "stream_cls": stream_class[object]}
        reply = await (
            client.post(path, **arguments) if is_async else run_blocking(client.post, path, **arguments)
        )
        if not body.get("stream"):
            reader.read(parsed(reply))
        else:
            async with aclosing(stream_items(reply)) as events:
                async for event in events:
                    yield reader.feed(event)
        if reader.response:
            yield reader.response


def _body_argument(body: Json, client: Any, sdk: ModuleType) -> Json:
    """Ready bytes where the client takes them, which spares the SDK a slow walk over the body.

    Older SDKs take no bytes, and a cloud's client, such as Azure's, must read the body to find its URL.
    """
    if type(client) in (sdk.Client, sdk.AsyncClient) and "content" in client.post.__code__.co_varnames:
        return {"content": to_json(body, fallback=dict)}
    return {"body": to_jsonable_python(body, fallback=dict)}


async def stream_items(stream: Any) -> AsyncGenerator[Any, None]:
    """The items of an SDK's sync or async stream, which is closed however the reading ends."""
    if hasattr(stream, "__aiter__"):
        async with stream:
            async for item in stream:
                yield item
        return
    try:
        while (item := await run_blocking(next, stream, None)) is not None:
            yield item
    finally:
        # After a cancellation a thread is still reading, and the SDK may object.
        with suppress(Exception):
            stream.close()


def keys_of(holder: Any) -> list[str]:
    """The keys that an SDK client or a framework's model holds in its usual attributes."""
    names = ("api_key", "auth_token", "openai_api_key", "anthropic_api_key", "google_api_key")
    values = [getattr(holder, name, None) for name in names]
    plain = [getattr(value, "get_secret_value", lambda value=value: value)() for value in values]
    return [value for value in plain if isinstance(value, str)]
