"""Following a run. It is read from its executor, so any worker's steps are seen."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from argi_actions.tools import Event

_SECONDS_BETWEEN_READS = 1.0
_SECONDS_TO_GATHER = 0.05


class Watcher:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.progress: deque[Event] = deque(maxlen=50)
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def wake(self) -> None:
        # A sync action reports progress from its own thread.
        self._loop.call_soon_threadsafe(self._changed.set)

    async def pause(self) -> None:
        """Wait until the run is worth reading again."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_BETWEEN_READS):
                await self._changed.wait()
        await asyncio.sleep(_SECONDS_TO_GATHER)
        self._changed.clear()


class Watchers:
    """This process's open streams. Each polls its run. A local event wakes it early, and brings progress."""

    def __init__(self) -> None:
        self.closed = False
        self._open: set[Watcher] = set()

    @contextmanager
    def watch(self, run_id: str) -> Iterator[Watcher]:
        self._open.add(watcher := Watcher(run_id))
        try:
            yield watcher
        finally:
            self._open.discard(watcher)

    def hear(self, event: Event) -> None:
        for watcher in list(self._open):
            if watcher.run_id == event.run_id:
                if event.kind == "progress":
                    watcher.progress.append(event)
                watcher.wake()

    def close(self) -> None:
        self.closed = True
        for watcher in list(self._open):
            watcher.wake()
