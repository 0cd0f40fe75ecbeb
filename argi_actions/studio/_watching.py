"""A run as server-sent events. The run is read from its executor, so any worker's steps are seen."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from argi_actions._serving.watching import Watchers
from argi_actions.errors import ArgiError, NotFound, scrub
from argi_actions.execution import RunStatus

_SECONDS_TO_START = 15
# A stream ends after this long. The browser then reconnects, and so is authenticated again.
_SECONDS_OPEN = 25


async def stream(
    watchers: Watchers, run_id: str, read: Callable[[], Awaitable[dict[str, Any]]]
) -> AsyncIterator[str]:
    """`read` gives the run, or raises `NotFound` where there is none that this user may see."""
    opened, last = time.monotonic(), None
    with watchers.watch(run_id) as watcher:
        yield "retry: 1000\n\n"
        while not watchers.closed and (age := time.monotonic() - opened) < _SECONDS_OPEN:
            try:
                run = await read()
            except ArgiError as error:
                watcher.progress.clear()
                if not isinstance(error, NotFound):
                    return
                # A page starts to watch as it asks for the run, so that it misses nothing.
                if last or age > _SECONDS_TO_START:
                    yield _event("end", {"error": scrub(str(error))})
                    return
            else:
                while watcher.progress:
                    event = watcher.progress.popleft()
                    yield _event("progress", {"step_id": event.step_id, **event.data})
                if run != last:
                    yield _event("run", last := run)
                if not RunStatus(run["status"]).unfinished:
                    yield _event("end", {})
                    return
            await watcher.pause()


def _event(name: str, data: Any) -> str:
    return f"event: {name}\ndata: {json.dumps(data, default=str)}\n\n"
