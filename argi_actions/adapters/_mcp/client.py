"""An MCP server's tools as actions."""

import asyncio
import functools
import inspect
import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

from argi_actions._options import Duration, seconds
from argi_actions._sync import run_blocking, run_sync
from argi_actions.adapters._mcp.connection import Connection, Opener
from argi_actions.adapters._mcp.server import STATUS_KEY
from argi_actions.adapters._tools.importing import Foreign, Options, as_tools, decoded, logger, require_known
from argi_actions.errors import ActionFailed, ArgiError, InDoubt, UsageError, needs_extra, scrub
from argi_actions.tools import Tool, ToolRegistry
from argi_actions.tools._action import OptionArguments

with needs_extra("mcp"):
    import httpx2
    from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
    from mcp.client.streamable_http import streamable_http_client
    from mcp.server import Server
    from mcp.server.mcpserver import MCPServer
    from mcp.types.methods import validate_server_result

# With these codes a server says that it did not take the call. Any other failure may have come after it.
_NOT_TAKEN = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
_MOST_PAGES = 10_000


class McpTools(ToolRegistry):
    """A server's tools. Close it, or use it in `with` or `async with`, to end the connection."""

    def __init__(self, tools: list[Tool], namespace: str | None, remote: "_Remote") -> None:
        super().__init__(tools, namespace=namespace)
        self._remote = remote

    def close(self) -> None:
        """End the connection, and the server's process if this started it."""
        self._remote.close()

    async def aclose(self) -> None:
        """The async form of `close`."""
        await run_blocking(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


async def aimport_tools(
    server: Any,
    *,
    namespace: str | None = None,
    options: Options | None = None,
    only: Collection[str] | None = None,
    trust_hints: bool = False,
    timeout: Duration = 60.0,
    headers: Mapping[str, str] | None = None,
    **client_options: Any,
) -> McpTools:
    """A server's tools as actions. One that cannot be imported is left out, with a warning in the log.

    The registry holds the connection, so close it or use it in a `with` block. Its tools work from any thread
    and event loop. A command inherits only a few environment variables: pass others with
    `StdioServerParameters(env=...)`.

    A step's value is the structured result, or else the text, which is decoded if it is a JSON object or
    list. A result with images or resources is a list of content blocks.

    The tools are listed again before each write. If the server cannot be reached, or the tool has changed,
    the write fails and is not sent. An error result fails it too. If the server dies or hangs, the write is
    in doubt. A read whose answer is lost is sent once more.

    Args:
        server: A URL, a command as a list, `StdioServerParameters` or a server object.
        namespace: Names each action `namespace.name`.
        options: Options of `@action` by a tool's own name, and under "*" for all. By default a tool is a write.
        only: The names of the tools to import. By default, all.
        trust_hints: Believe the server's hints that a tool is read-only or idempotent.
        timeout: How long to wait for the connection, and for each call.
        headers: HTTP headers for a URL, such as `Authorization`.
        **client_options: Go to the SDK's `Client`.
    """
    timeout = seconds("timeout", timeout)
    remote = _Remote(_opener(server, headers, client_options), list((headers or {}).values()))
    try:
        try:
            async with asyncio.timeout(timeout):
                found = await remote.connection().use(_list_tools)
        except TimeoutError:
            raise ArgiError(f"The MCP server did not list its tools within {timeout:g} seconds.") from None
        except Exception as error:
            raise ArgiError(
                f"The MCP server's tools could not be listed: {remote.cause(error)}. "
                "Check its command or its URL, and its own log."
            ) from None
        wanted = found.keys() if only is None else [only] if isinstance(only, str) else only
        require_known("only", wanted, found)
        convert = functools.partial(_foreign, remote=remote, trust_hints=trust_hints, timeout=timeout)
        tools = as_tools([found[name] for name in wanted], convert, options)
        remote.reads = {tool.name for tool in tools if tool.read_only}
        return McpTools(tools, namespace, remote)
    except BaseException:
        await run_blocking(remote.close)
        raise


def import_tools(server: Any, **settings: Any) -> McpTools:
    """The sync form of `aimport_tools`, with the same keywords."""
    return run_sync(aimport_tools(server, **settings))


def _opener(server: Any, headers: Mapping[str, str] | None, client_options: Mapping[str, Any]) -> Opener:
    if isinstance(server, list | tuple) and server:
        server = StdioServerParameters(command=os.fspath(server[0]), args=[str(each) for each in server[1:]])
    is_url = isinstance(server, str) and server.startswith(("http://", "https://"))
    if not is_url and not isinstance(server, StdioServerParameters | Server | MCPServer):
        raise UsageError(
            'An MCP server is a URL such as "http://localhost:8000/mcp", a command such as '
            '["python", "server.py"], StdioServerParameters, or a server object.'
        )
    if unknown := client_options.keys() - inspect.signature(Client).parameters.keys():
        raise UsageError(
            f"{min(unknown)!r} is a keyword of neither import_tools nor mcp.Client. "
            'The options of a tool go in options={"its_name": {"read_only": True}}.'
        )
    # A result that breaks its schema must not make a write that was done look failed.
    settings = {"validate_tool_results": False, **client_options}
    auth = settings.pop("auth", None)
    if (headers or auth) and not is_url:
        raise UsageError("headers and auth are for a URL. For a command, use StdioServerParameters(env=...).")

    reported: set[str] = set()

    @asynccontextmanager
    async def opened() -> AsyncIterator[Client]:
        async with AsyncExitStack() as stack:
            target = server
            if is_url:
                # Each call has its own time limit.
                http = httpx2.AsyncClient(headers=headers, auth=auth, timeout=httpx2.Timeout(30, read=None))
                await stack.enter_async_context(http)
                target = streamable_http_client(server, http_client=http, keep_open_on_network_error=True)
            elif isinstance(server, StdioServerParameters):
                # In a notebook, sys.stderr is not a file that a child could write to.
                target = stdio_client(server, errlog=sys.__stderr__ or sys.stderr)
            drop = functools.partial(_drop_malformed_tools, lambda: client.protocol_version, reported)
            middleware = [*(settings.get("middleware") or ()), drop]
            client: Client = Client(target, **{**settings, "middleware": middleware})
            yield await stack.enter_async_context(client)

    return opened


async def _drop_malformed_tools(
    version: Callable[[], str],
    reported: set[str],
    message: Any,
    send: Callable[[Any], Awaitable[dict[str, Any]]],
) -> dict[str, Any]:
    """The SDK refuses a whole list if one tool in it breaks the protocol, as by having no input schema."""
    result = await send(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    kept = []
    for tool in result["tools"]:
        try:
            validate_server_result("tools/list", version(), {**result, "tools": [tool]})
            kept.append(tool)
        except ValueError:
            name = repr(tool.get("name") if isinstance(tool, dict) else tool)[:130]
            if name not in reported:
                reported.add(name)
                logger.warning("The tool %s is not declared as MCP requires. It was left out.", name)
    # If nothing passes, the fault may be the list's own, and the SDK reports it.
    return {**result, "tools": kept} if kept else result


async def _list_tools(client: Client) -> dict[str, types.Tool]:
    found: dict[str, types.Tool] = {}
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors and len(cursors) < _MOST_PAGES:
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        found |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return found
    raise ConnectionError("its list of tools never ends")


class _Remote:
    """A server, across the connections that are made to it."""

    def __init__(self, opener: Opener, secrets: list[str]) -> None:
        self.reads: set[str] = set()
        self._opener = opener
        self._secrets = secrets
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._closed = False

    def connection(self) -> Connection:
        with self._lock:
            if self._closed:
                raise ActionFailed("The connection to the MCP server has been closed.")
            if self._connection is None or self._connection.ended:
                self._connection = Connection(self._opener)
            return self._connection

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._connection:
            self._connection.close()

    def cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return scrub(str(error) or type(error).__name__, *self._secrets).rstrip(".")

    async def call(self, tool: types.Tool, args: dict[str, Any]) -> Any:
        if tool.name in self.reads:
            # A read can be tried on a connection that may have died, and needs no check first.
            with suppress(InDoubt):
                return await self._send(self.connection(), tool, args)
        return await self._send(await self._checked(tool), tool, args)

    async def _send(self, connection: Connection, tool: types.Tool, args: dict[str, Any]) -> Any:
        try:
            result = await connection.use(lambda client: client.call_tool(tool.name, args))
        except Exception as error:
            if isinstance(error, MCPError) and error.code in _NOT_TAKEN:
                raise ActionFailed(f"The MCP server refused the call: {self.cause(error)}.") from error
            raise InDoubt(f"The MCP server gave no result for {tool.name}.") from error
        return _value(tool, result)

    async def _checked(self, tool: types.Tool) -> Connection:
        """A live connection on which the tool is still what was approved. Nothing has been sent if it fails."""
        for last in (False, True):
            connection = self.connection()
            try:
                now = (await connection.use(_list_tools)).get(tool.name)
                break
            except Exception as error:
                await run_blocking(connection.close)
                if last:
                    raise ActionFailed(f"The MCP server of {tool.name} cannot be reached.") from error
        if now is None or (now.description, now.input_schema) != (tool.description, tool.input_schema):
            raise ActionFailed(f"The MCP server has changed {tool.name}. Import its tools again.")
        return connection


def _foreign(tool: types.Tool, remote: _Remote, trust_hints: bool, timeout: float) -> Foreign:
    defaults: OptionArguments = {"timeout": timeout}
    if trust_hints and (hints := tool.annotations):
        defaults |= {"read_only": bool(hints.read_only_hint), "idempotent": bool(hints.idempotent_hint)}
    returns = tool.output_schema
    if returns and _wraps_result(tool):
        wrapped = returns["properties"]["result"]
        returns = {**wrapped, "$defs": returns.get("$defs", {})} if isinstance(wrapped, dict) else None
    call = functools.partial(remote.call, tool)
    return Foreign(tool.name, tool.description or "", tool.input_schema, call, returns, defaults)


def _wraps_result(tool: types.Tool) -> bool:
    """Servers put a result that is not an object under "result"."""
    return tool.output_schema is None or tool.output_schema.get("properties", {}).keys() == {"result"}


def _value(tool: types.Tool, result: types.CallToolResult) -> Any:
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.is_error:
        # One of our own servers says when the call may yet take effect, or may have.
        status = (result.meta or {}).get(STATUS_KEY)
        unsettled = status in ("in_doubt", "awaiting_approval", "queued", "running", "stalled")
        raise (InDoubt if unsettled else ActionFailed)("\n".join(texts))
    if (data := result.structured_content) is not None:
        wrapped = isinstance(data, dict) and data.keys() == {"result"} and _wraps_result(tool)
        return data["result"] if wrapped else data
    if len(texts) < len(result.content):
        return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    values = [decoded(text) for text in texts]
    return values[0] if len(values) == 1 else values or None
