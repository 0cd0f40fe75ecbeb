"""`argi worker`."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated, Any

import typer

from argi_actions.cli._loading import load_app
from argi_actions.cli._options import AppArgument, temporal_executor
from argi_actions.cli._temporal_url import is_temporal, temporal_options
from argi_actions.errors import UsageError

_EXAMPLE = "temporal://localhost:7233"


def command(
    spec: AppArgument,
    store: Annotated[
        str, typer.Option(envvar="ARGI_STORE", metavar="URL", help=f"The Temporal server, as {_EXAMPLE}")
    ] = "",
    queue: Annotated[
        list[str] | None,
        typer.Option(help="A task queue to serve.", show_default="the URL's own, and those of its routes"),
    ] = None,
) -> None:
    """Run an app's actions for Temporal. Ctrl-C or SIGTERM lets the writes under way finish, and stops."""
    if not is_temporal(store):
        raise UsageError(f"A worker needs a Temporal server. Add --store {_EXAMPLE}, or set ARGI_STORE.")
    server = temporal_options(store)["server"]
    executor = temporal_executor(load_app(spec, store), store)
    print(f"Serving the actions of {spec} for Temporal at {server}. Ctrl-C stops.", file=sys.stderr)
    asyncio.run(_until_signalled(executor.aserve(queue)))


async def _until_signalled(serving: Coroutine[Any, Any, None]) -> None:
    task, stops = asyncio.create_task(serving), (signal.SIGINT, signal.SIGTERM)
    loop = asyncio.get_running_loop()

    def stop(*_: object) -> None:
        for number in stops:  # A second signal ends the process at once.
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(task.cancel)

    for number in stops:
        signal.signal(number, stop)
    with suppress(asyncio.CancelledError):
        await task
