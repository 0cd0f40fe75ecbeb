"""A run as server-sent events. The run is read from its executor, so any worker's steps are seen."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

from argi_actions.errors import ArgiError, NotFound, scrub
from argi_actions.execution import RunStatus
from argi_actions.tools import Event

_SECONDS_BETWEEN_READS = 1.0
_SECONDS_TO_GATHER = 0.05
_SECONDS_TO_START = 15
# A stream ends after this long. The browser then reconnects, and so is authenticated again.
_SECONDS_OPEN = 25


class _Watcher:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.progress: deque[Event] = deque(maxlen=50)
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def wake(self) -> None:
        # A sync action reports progress from its own thread.
        self._loop.call_soon_threadsafe(self._changed.set)

    async def pause(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), _SECONDS_BETWEEN_READS)
        await asyncio.sleep(_SECONDS_TO_GATHER)
        self._changed.clear()


class Watchers:
    """This process's open streams. Each polls its run. A local event wakes it early, and brings progress."""

    def __init__(self) -> None:
        self._open: set[_Watcher] = set()
        self._closed = False

    def hear(self, event: Event) -> None:
        for watcher in list(self._open):
            if watcher.run_id == event.run_id:
                if event.kind == "progress":
                    watcher.progress.append(event)
                watcher.wake()

    def close(self) -> None:
        self._closed = True
        for watcher in list(self._open):
            watcher.wake()

    async def stream(self, run_id: str, read: Callable[[], Awaitable[dict[str, Any]]]) -> AsyncIterator[str]:
        """`read` gives the run, or raises `NotFound` where there is none that this user may see."""
        watcher, opened, last = _Watcher(run_id), time.monotonic(), None
        self._open.add(watcher)
        try:
            yield "retry: 1000\n\n"
            while not self._closed and (age := time.monotonic() - opened) < _SECONDS_OPEN:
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
        finally:
            self._open.discard(watcher)


def _event(name: str, data: Any) -> str:
    return f"event: {name}\ndata: {json.dumps(data, default=str)}\n\n"
