"""`argi mcp`."""

import asyncio
import ipaddress
import os
import signal
import socket
import sys
from typing import Annotated, Any, TextIO

import typer

from argi_actions.adapters.mcp import export_assistant, export_tools
from argi_actions.cli._loading import load_app
from argi_actions.cli._options import (
    MEMORY,
    AppArgument,
    BaseUrlOption,
    ModelOption,
    OwnerOption,
    StoreOption,
    TenantOption,
    caller_context,
    chosen_model,
    open_executor,
)
from argi_actions.errors import UsageError, needs_extra

with needs_extra("mcp"):
    import anyio
    import uvicorn
    from mcp.server import Server
    from mcp.server.stdio import stdio_server
    from mcp.server.transport_security import TransportSecuritySettings


def command(
    spec: AppArgument,
    http: Annotated[
        bool, typer.Option("--http", help="Serve HTTP, and not standard input and output.")
    ] = False,
    host: Annotated[str | None, typer.Option(help="Implies --http.", show_default="127.0.0.1")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Implies --http.", show_default="8000")
    ] = None,
    assistant: Annotated[
        bool, typer.Option("--assistant", help="Serve one tool that plans and runs a request, with --model.")
    ] = False,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store_url: StoreOption = MEMORY,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
) -> None:
    """Serve an app's actions to MCP clients, under its validation, policy and approval."""
    wire = None if http or host or port is not None else _take_stdout()
    app = load_app(spec, store_url, base_url=base_url)
    context = caller_context(app, owner, tenant)
    with open_executor(app, store_url) as (executor, store):
        if assistant:
            manager = app.manager(chosen_model(app, model), store, executor=executor)
            server = export_assistant(manager, context=context)
        else:
            server = export_tools(executor, name=app.name, context=context)
        if wire:
            # Python's own handler would wait for the thread that reads standard input.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            asyncio.run(_serve_stdio(server, wire))
        else:
            _serve_http(server, host or "127.0.0.1", 8000 if port is None else port)


def _take_stdout() -> TextIO:
    """Keep standard output for the protocol. What the app or its children print goes to standard error."""
    wire = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire


async def _serve_stdio(server: Server[Any], wire: TextIO) -> None:
    async with stdio_server(stdout=anyio.wrap_file(wire)) as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _serve_http(server: Server[Any], host: str, port: int) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Change --host or --port.") from None
    address, port = listener.getsockname()[:2]
    shown = f"[{host}]" if ":" in host else host
    security = None
    if ipaddress.ip_address(address).is_loopback:
        # No web page may reach the server by pointing a name of its own at this machine.
        names = [f"{name}:*" for name in (shown, "127.0.0.1", "localhost", "[::1]")]
        security = TransportSecuritySettings(
            allowed_hosts=names, allowed_origins=[f"http://{name}" for name in names]
        )
    else:
        print("argi: There is no sign-in: whoever reaches this port can call and approve.", file=sys.stderr)
    print(f"Serving MCP at http://{shown}:{port}/mcp", file=sys.stderr, flush=True)
    web_app = server.streamable_http_app(host=host, transport_security=security)
    uvicorn.Server(uvicorn.Config(web_app, log_level="warning", timeout_graceful_shutdown=10)).run([listener])
