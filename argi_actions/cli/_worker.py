"""`argi worker`."""

import asyncio
import logging
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated, Any

import typer

from argi_actions._options import seconds
from argi_actions._text import printable
from argi_actions.cli._keys import missing_file, open_records
from argi_actions.cli._loading import load_app
from argi_actions.cli._options import (
    MEMORY,
    AppArgument,
    StoreOption,
    TenantOption,
    operator_context,
    temporal_executor,
)
from argi_actions.cli._temporal_url import is_temporal, temporal_options
from argi_actions.errors import UsageError
from argi_actions.execution import PlanExecutor
from argi_actions.tools import ActionContext

logger = logging.getLogger("argi_actions")


def command(
    spec: AppArgument,
    store: StoreOption = "",
    once: Annotated[bool, typer.Option("--once", help="Make one sweep, and exit.")] = False,
    interval: Annotated[
        float | None, typer.Option(help="Seconds from one sweep to the next.", show_default="1")
    ] = None,
    tenant: TenantOption = None,
    queue: Annotated[
        list[str] | None,
        typer.Option(help="A Temporal task queue to serve.", show_default="the URL's own, and its routes'"),
    ] = None,
) -> None:
    """Sweep a store, or run steps for Temporal. Ctrl-C or SIGTERM lets the work under way finish, and stops."""
    if not store or store.startswith(MEMORY):
        raise UsageError(
            "A worker needs the store that has the runs. Add --store sqlite:///shop.db, postgresql://... "
            "or temporal://localhost:7233, or set ARGI_STORE."
        )
    if is_temporal(store):
        if once or interval is not None or tenant is not None:
            raise UsageError("Temporal needs no sweeps. Leave out --once, --interval and --tenant.")
        server = temporal_options(store)["server"]
        app = load_app(spec, store)
        with open_records(store) as records:
            serving = temporal_executor(app, store, records).aserve(queue)
            asyncio.run(_until_signalled(serving, f"Serving the actions of {spec} for Temporal at {server}."))
        return
    if queue:
        raise UsageError("Only Temporal has task queues. Leave out --queue.")
    new_file = missing_file(store)  # Loading the app may make it.
    pause, app = seconds("--interval", 1 if interval is None else interval), load_app(spec, store)
    if new_file:  # It is no error, because a worker may start before its service.
        logger.warning("Made the new, empty store %s. If your runs are elsewhere, check --store.", new_file)
    with open_records(store) as records:
        executor, context = app.executor(records), operator_context(app, tenant)
        if once:
            asyncio.run(_until_signalled(_sweep(executor, context)))
        else:
            sweeping = executor.aserve(interval=pause, context=context)
            asyncio.run(_until_signalled(sweeping, f"Sweeping the runs of {spec} every {pause:g} s."))


async def _sweep(executor: PlanExecutor, context: ActionContext) -> None:
    for run in await executor.asweep(context=context):
        print(printable(f"{run.run_id}: {run.status}" + (f". {run.error}" if run.error else "")))


async def _until_signalled(serving: Coroutine[Any, Any, None], greeting: str = "") -> None:
    task, stops = asyncio.create_task(serving), (signal.SIGINT, signal.SIGTERM)
    loop = asyncio.get_running_loop()

    def stop(*_: object) -> None:
        for number in stops:  # A second signal ends the process at once.
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(task.cancel)

    before = {number: signal.signal(number, stop) for number in stops}
    if greeting:  # Only now, so that whoever waits for this line can send a signal.
        print(f"{greeting} Ctrl-C stops.", file=sys.stderr)
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
